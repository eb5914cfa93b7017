"""Which folder the results go to, and that none of the user's files there is ever replaced."""

import shutil
import sys

import pytest

from mlagents_bench import files, importing, store
from mlagents_bench.commands import reporting
from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.errors import BadInput
from mlagents_bench.report import section
from mlagents_bench.store import ownership
from mlagents_bench.store.location import results_folder
from support import TESTS, cli, import_runs, portable_cli, rollerball, write, write_events

LINUX = pytest.mark.skipif(sys.platform != "linux", reason="needs training, or links")


def a_run(folder):
    points = [(REWARD_TAG, 1000 * n, n, n / 4) for n in range(1, 5)]
    write_events(folder / "ppo" / "Bot" / "events.out.tfevents.1.h", points)
    write(folder / "ppo" / "configuration.yaml", "behaviors: {Bot: {}}")
    return folder


def contents(folder):
    return {name: path.read_bytes() for name, path in files.walk(folder)}


@pytest.mark.parametrize(
    "theirs",
    [
        *("report/index.html", "report/summary.md", "report/figures/notes/ranking.png", "report", "report/figures"),
        *("notes/runs.csv", "notes/summary.csv", "notes/study.json", "notes/analysis.json", "notes"),
    ],
)
def test_a_file_of_the_users_is_never_replaced(tmp_path, theirs):
    write(tmp_path / "u" / theirs, '{"format": "A4"}')
    before = contents(tmp_path / "u")
    with pytest.raises(BadInput, match="--results") as refusal:
        reporting.import_runs([a_run(tmp_path / "runs")], importing.Options("notes"), tmp_path / "u")
    assert refusal.value.place == str(tmp_path / "u" / theirs)
    if sys.platform == "linux":
        from refusals import refusal_of

        assert refusal_of(rollerball(tmp_path, "notes"), results=tmp_path / "u").place == refusal.value.place
    assert contents(tmp_path / "u") == before


def test_files_of_the_users_beside_ours_stay_and_an_earlier_releases_report_is_ours(tmp_path, monkeypatch):
    results = tmp_path / "u"
    names = ("report/figures/ch1/plot.png", "report/figures/ch1/time.png", "report/figures/quick/ranking-v1.png")
    theirs = [write(results / name, "mine") for name in (*names, "notes/todo.txt", "other/study.json")]
    shutil.copytree(TESTS.parent / "results" / "reference" / "quick", results / "quick")
    (results / "quick" / "index.html").rename(results / "report" / "index.html")
    old = [write(results / "report" / "figures" / "quick" / f"{name}.png", "old") for name in ("ranking", "scaling")]
    monkeypatch.setattr(section, "FIGURES", section.FIGURES[:4])
    reporting.import_runs([a_run(tmp_path / "runs")], importing.Options("notes"), results)
    assert old[0].read_bytes().startswith(b"\x89PNG") and not old[1].exists()

    shutil.rmtree(results / "quick")
    (results / "report" / "index.html").unlink()
    reporting.report(results)
    assert not old[0].exists()
    assert [path.read_text() for path in theirs] == ["mine"] * 5
    write(results / "report" / "index.html", "<h1>Mine</h1>")
    with pytest.raises(BadInput, match=r"index\.html: "):
        reporting.report(results)


def test_every_figure_has_a_name_that_is_checked_beforehand():
    source = "".join(path.read_text() for path in (TESTS.parent / "workflow/mlagents_bench/report").glob("*.py"))
    assert len(ownership.FIGURES) == len(section.FIGURES)
    assert [name for name in ownership.FIGURES if f'"{name}"' not in source] == []


def test_from_a_unity_projects_root_every_command_finds_the_same_folder(tmp_path):
    before = contents(a_run(tmp_path / "results"))
    notice = "Note: results is ML-Agents' own folder, so the results folder is bench-results.\n"
    for arguments in (["import", "results"], ["report"], ["publish", "--to", "site"]):
        assert portable_cli(tmp_path, *arguments).startswith(notice)
    assert (tmp_path / "bench-results" / "results" / "runs.csv").exists()
    if sys.platform == "linux":
        assert cli(tmp_path, "run", rollerball(tmp_path), "--dry-run", "--runtime", "local").startswith(notice)
        assert cli(tmp_path, "doctor").startswith(notice)
    assert contents(tmp_path / "results") == before


def test_the_usual_folder_stays_where_it_holds_a_study_or_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [str(part) for part in results_folder(None)] == ["results", "None"]
    a_run(tmp_path / "results")
    assert results_folder(tmp_path / "results") == (tmp_path / "results", None)
    shutil.copytree(TESTS / "stored" / "imported", tmp_path / "results" / "imported")
    assert [str(part) for part in results_folder(None)] == ["results", "None"]


def test_a_name_that_was_not_chosen_replaces_only_an_import_of_the_same_folder(tmp_path):
    one, other = (a_run(tmp_path / game / "results") for game in ("one", "other"))
    for _ in range(2):
        import_runs([one], None, None, None, None, tmp_path / "out")
    with pytest.raises(BadInput, match="--name"):
        import_runs([other], None, None, None, None, tmp_path / "out")
    import_runs([other], "results", None, None, None, tmp_path / "out")
    assert "other/results/ppo" in (tmp_path / "out" / "results" / "runs.csv").read_text()


@LINUX
@pytest.mark.parametrize(
    "arguments",
    [
        ["import", "runs", "--results", "loop"],
        ["report", "--results", "loop/inner"],
        ["run", "study.yaml", "--results", "loop"],
        ["doctor", "--results", "loop"],
        ["publish", "--to", "loop"],
    ],
)
def test_a_link_that_loops(tmp_path, arguments):
    a_run(tmp_path / "runs")
    rollerball(tmp_path)
    (tmp_path / "loop").symlink_to("loop")
    assert "Error: loop: --" in cli(tmp_path, *arguments, status=2)


@pytest.mark.parametrize("name", ["con", "NUL", "aux.v2", "com1", "why?", "a:b", "end."])
def test_names_that_windows_cannot_hold(tmp_path, name):
    (notice,) = store.windows_notices(name)
    assert repr(name) in notice
    assert store.windows_notices(store.slug(name)) == store.windows_notices("console") == []
    if sys.platform == "linux":
        from linux_support import planned

        assert notice == planned(rollerball(tmp_path, name)).loaded.notices[-1]
