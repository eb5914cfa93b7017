"""Every input is imported once, or named with the reason why not."""

import random
import shutil
import sys

import pytest

from import_support import START, events, imported, learning, log, run
from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.errors import BadInput
from mlagents_bench.importing import logs, readers
from mlagents_bench.store import events as event_files
from support import write

LINKS = pytest.mark.skipif(sys.platform != "linux", reason="needs links")
LFS = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 123456\n"


def times(runs):
    return runs["seconds_to_goal"].to_dict()


def test_logs_that_share_a_stem_with_each_other_or_with_a_run(tmp_path):
    write(tmp_path / "runs" / "train.log", log(learning(10)))
    write(tmp_path / "runs" / "train.txt", log(learning(5)))
    write(tmp_path / "runs" / "train.log.1", log(learning(2)))
    run(tmp_path / "runs" / "train", learning(7))
    assert sorted(times(imported(tmp_path)[0]).values()) == [23, 53, 70, 103]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: (text + "ł").encode()[:-1],
        lambda text: (text + "...").encode("utf-16")[:-1],
        lambda text: text.encode("utf-8-sig"),
        lambda text: b"caf\xe9\n" + text.encode(),
        lambda text: text.encode().replace(b"ka. Step: 3000", b"k\xffa. Step: 3000"),
        lambda text: text.replace("[INFO]", "\x1b[32m[INFO]\x1b[0m").replace("Step: ", "Step: \x1b[1;36m").encode(),
        lambda text: text.replace("\n", "\r").encode() + bytes(4096),
    ],
)
def test_a_log_as_it_is_really_saved(tmp_path, saved):
    (tmp_path / "a.log").write_bytes(saved(log(learning(10), "Piłka")))
    assert imported(tmp_path, tmp_path / "a.log")[0][["behavior", "seconds_to_goal"]].to_numpy().tolist() == [
        ["Piłka", 103]
    ]


def test_a_cut_or_a_stray_byte_anywhere_never_gives_a_wrong_number():
    generator = random.Random(5)
    points = [(REWARD_TAG, 1000 * n, 10.5 * n, round(generator.uniform(-20, 20), 3)) for n in range(1, 6)]
    text, right = log(points), {step: (seconds + 3, value) for _, step, seconds, value in points}
    for at in range(len(text)):
        for damaged, least in ((text[:at], text[:at].count("\n")), (f"{text[:at]}\ufffd{text[at + 1 :]}", 3)):
            read = [point for record in logs.parse(damaged).values() for point in zip(*record.scalars, strict=True)]
            assert len(read) >= least
            assert all(
                value == right[step][1] and not abs(seconds - right[step][0]) > 0 for _, step, seconds, value in read
            )


def test_a_log_of_an_imported_run_is_that_run_wherever_it_lies(tmp_path):
    run(tmp_path / "runs" / "solo", learning(10))
    write(tmp_path / "runs" / "logs" / "console.log", log(learning(10)))
    write(tmp_path / "runs" / "same-seed.log", log(learning(9)))
    write(tmp_path / "runs" / "solo" / "first-try.log", log(learning(1)[:2]))
    runs, _, notes = imported(
        tmp_path, tmp_path / "runs", tmp_path / "runs" / "solo", tmp_path / "runs" / "same-seed.log"
    )
    assert times(runs) == {"same-seed": 93, "solo": 100}
    assert "runs/logs/console.log" in notes and "runs/solo/first-try.log" in notes


@LINKS
def test_a_link_renames_nothing_and_counts_nothing_twice(tmp_path):
    run(tmp_path / "runs" / "ppo", learning(10))
    write(tmp_path / "runs" / "sac.log", log(learning(5)))
    for name, target in (("latest", "ppo"), ("latest.log", "sac.log")):
        (tmp_path / "runs" / name).symlink_to(target)
    for paths in ([tmp_path / "runs"], sorted((tmp_path / "runs").iterdir())):
        assert times(imported(tmp_path, *paths)[0]) == {"ppo": 100, "sac": 53}
    assert "runs/latest and runs/latest.log" in imported(tmp_path)[2]


def test_only_unitys_own_library_is_skipped(tmp_path):
    for name in ("Library", "levels/Library/v1", ".old"):
        run(tmp_path / "runs" / name, learning(10))
    (tmp_path / "runs" / "game" / "ProjectSettings").mkdir(parents=True)
    run(tmp_path / "runs" / "game" / "Library" / "PackageCache" / "sample", learning(10))
    assert set(imported(tmp_path)[0].index) == {"Library", "v1", ".old"}


def test_what_is_skipped_is_named(tmp_path, monkeypatch):
    run(tmp_path / "runs" / "a", learning(10))
    monkeypatch.setattr(readers, "MAX_TEXT_BYTES", 2000)
    contents = {"crash.log": "[INFO] Connected", "b.zip": "PK", "costs.csv": "a,b", "big.csv": "x" * 2001, "c.log": LFS}
    for name, content in contents.items():
        write(tmp_path / "runs" / name, content)
    (tmp_path / "runs" / "wide.log").write_bytes(log(learning(1)).encode("utf-16-le"))
    notes = imported(tmp_path)[2]
    reasons = ("holds no summary", "is an archive", "is not a table", "is larger than", "is a Git LFS", "is not UTF-8")
    for name, reason in zip([*contents, "wide.log"], reasons, strict=True):
        assert f"Not imported: runs/{name}. It {reason}" in notes
    with pytest.raises(BadInput, match=r"holds no run.*no byte-order mark"):
        imported(tmp_path, tmp_path / "runs" / "wide.log")


def test_companions_and_copies_of_an_event_file_change_nothing(tmp_path):
    path = run(tmp_path / "runs" / "a", learning(10))
    write(path.with_name(f"{path.name}.meta"), "fileFormatVersion: 2\nguid: 0a1b\n")
    write(path.with_name(f"._{path.name}"), "\0\5\26\7 Mac OS X resource fork")
    write(path.with_name(f"{path.name}\uf03aZone.Identifier"), "[ZoneTransfer]\nZoneId=3\n")
    path.with_name(f"{path.name} 2").write_bytes(path.read_bytes()[:200])
    shutil.copy(path, f"{path}.orig")
    runs, _, _ = imported(tmp_path)
    assert runs.loc["a", ["outcome", "seconds_to_goal", "steps_per_second"]].tolist() == ["reached", 100, 100]
    assert runs[["warnings", "not_ranked"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("{}", LFS, "is a Git LFS pointer; run `git lfs pull`"),
        ("{}", "/annex/objects/SHA256E-s1--ab\n", "git annex get"),
        (".{}.icloud", "bplist00", "iCloud's placeholder"),
        ("{}.meta", "fileFormatVersion: 2\n", "the event file that it goes with is not"),
    ],
)
def test_what_stands_in_place_of_an_event_file_is_no_damage(tmp_path, name, content, words):
    (path := run(tmp_path / "runs" / "a", learning(10))).unlink()
    write(path.with_name(name.format(path.name)), content)
    runs, summary, _ = imported(tmp_path)
    assert words in runs.loc["a", "reason"]
    assert summary.loc["a", "failed"] == 0 and runs["outcome"].isna().all()
    write(tmp_path / "runs" / "a" / "console.log", log(learning(10)))
    assert times(imported(tmp_path)[0])["console"] == 103


def test_a_run_with_one_of_its_files_missing_is_not_ranked(tmp_path):
    write(run(tmp_path / "runs" / "a", learning(10)).with_name("events.out.tfevents.1.host"), LFS)
    assert imported(tmp_path)[0].loc["a", "record_flags"] == "incomplete"


def test_zeros_from_any_place_to_the_end_are_a_cut(tmp_path):
    content = (path := events(tmp_path, learning(1)[:3])).read_bytes()
    for at in range(len(content) + 1):
        path.write_bytes(content[:at])
        cut = event_files.read(path, "e")
        path.write_bytes(content[:at] + bytes(5000))
        zeroed = event_files.read(path, "e")
        assert not zeroed.damaged and "is cut off" in zeroed.problem
        assert zeroed.scalars.step.tolist() == cut.scalars.step.tolist()
    path.write_bytes(content[:100] + bytes(20) + content[120:])
    assert event_files.read(path, "e").damaged


def test_an_old_run_with_no_timers_is_split_as_its_sibling_is(tmp_path):
    events(tmp_path / "runs" / "summaries" / "one_red_car", learning(10))
    write(tmp_path / "runs" / "summaries" / "one_timers.json", {})
    events(tmp_path / "runs" / "summaries" / "two_red_car", learning(5), START + 500)
    runs, summary, _ = imported(tmp_path)
    assert runs["behavior"].to_dict() == {"one": "red_car", "two": "red_car"}
    assert summary.loc["two", "speedup"] == 2


@pytest.mark.parametrize(
    "settings",
    [
        *(f"env_settings: {{{key}: {value}}}" for key in ("num_envs", "seed") for value in (".inf", "9" * 400, "[]")),
        *("engine_settings: {time_scale: .nan}", "behaviors: {Bot: {max_steps: .inf}}", "default_settings: 3"),
        *("behaviors: {Bot: 3}", "checkpoint_settings: [resume]", "%YAML 1.3\n---\na: !!bool maybe"),
    ],
)
def test_settings_that_ml_agents_did_not_write_cost_only_the_factors(tmp_path, settings):
    write(run(tmp_path / "runs" / "a", learning(10)).parents[1] / "configuration.yaml", settings)
    runs, _, _ = imported(tmp_path, goal=None)
    assert runs.loc["a", "steps_per_second"] == 100 and "configuration.yaml" in runs.loc["a", "warnings"]
