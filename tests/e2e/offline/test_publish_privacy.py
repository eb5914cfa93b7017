"""What `publish` leaves out. Each test searches every byte of the site."""

import base64
import json
import re
import shutil
import sys

import pandas as pd
import pyarrow.parquet
import pytest

from mlagents_bench import files, store
from mlagents_bench.collect import schema, stored
from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.errors import BadInput
from mlagents_bench.publish import publish
from mlagents_bench.publish.public_study import PublicStudy
from mlagents_bench.report.tables import refresh
from mlagents_bench.store import animation, search
from support import MATCHING, TESTS, gymnasium, import_runs, matching, rollerball, table, write, write_events

if sys.platform == "linux":
    from linux_support import planned, store_runs
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="planning needs Linux")

PIN = "73914862057"
# Every secret but the PIN holds "zq", and a number of its own.
FORMS = [
    ["--key", "zq01"],
    ["--key=zq02"],
    ["-k", "zq03"],
    ["-pzq04"],
    ["zq05"],
    ["--zq06"],
    ["--url", "https://example.org/a?key=zq07&x=1"],
    ["https://example.org/hooks/zq08"],
    ["https://zq09:zq10@example.org"],
    ["--header", "Authorization: Bearer zq11"],
    ["--config", '{"auth": {"k": "zq12"}}'],
    ["--password", PIN],
    ["--db", "Server=a;Uid=b;Pwd=zq13;"],
    ["--jwt", "eyJhbGciOi.zq14.c2ln"],
    ["/auth:zq15"],
    ["+login", "zq16", "zq17"],
    ["--cookie", "sid=zq18; theme=dark"],
    ["--pem", "-----BEGIN KEY-----\nzq19\n-----END KEY-----"],
    ["--phrase", "correct zq20 battery"],
    ["--合言葉", "ひみつzq21"],
    ["--note", "a, envs=zq22, areas=zq23"],
    ["--level=/mnt/zq24/x", "D:\\zq25\\y", "relative/zq26"],
    ["--quote", 'it\'s "zq27" <b>'],
]
ARGUMENTS = [argument for form in FORMS for argument in form]
SECRET = re.compile(rf"zq\d\d|{PIN}|73,914,862,057")
EMBEDDED = re.compile(r"data:image/(?:svg\+xml|webp);base64,([\w+/=]+)")


def contents(site):
    """Each file's name and text: tables decompressed, and a page with the pictures in it decoded."""
    for name, path in files.walk(site):
        text = path.read_bytes().decode("latin-1")
        if name.endswith(".parquet"):
            text = pd.read_parquet(path).to_csv() + str(pyarrow.parquet.read_metadata(path).metadata.get(b"pandas"))
        elif name.endswith(".png"):
            text = text[: text.index("IDAT")] + text[text.rindex("IEND") :]  # its pixels show what its SVG says
        pictures = "".join(base64.b64decode(data).decode("latin-1") for data in EMBEDDED.findall(text))
        text = re.sub(r"sha256-[\w+/=]+", "", EMBEDDED.sub("", text))
        yield name, f"{name}\n{text}\n{pictures}"


def leaks(site, *words):
    found = {name: {*SECRET.findall(text), *(w for w in words if w in text)} for name, text in contents(site)}
    assert "index.html" in found
    return {name: secrets for name, secrets in found.items() if secrets}


def published(folder, **options):
    refresh(folder / "results")
    publish(folder / "results", folder / "site", None, "", False, **options)
    return folder / "site"


def failing_with_its_arguments(spec):
    said = f"cannot log in with {spec.trainer['env_settings']['env_args']}"
    failure = {"outcome": "failed", "reason": said, "log_end": said, "traceback": said}
    return failure if spec.seed == 2000 else {"model": "trainer/RollerBall.onnx"}


@needs_linux
def test_no_form_of_a_secret_in_a_players_arguments_reaches_the_site(tmp_path):
    levels = [ARGUMENTS, ["--key", "zq30"]]
    baseline = f"player_args={json.dumps(ARGUMENTS, ensure_ascii=False)}, accelerate=true"
    study = matching(
        tmp_path,
        settings={
            "behaviors": {"RollerBall": {"behavioral_cloning": {"demo_path": "zq31/zq32.demo"}}},
            "env_settings": {"env_args": ["--key", "zq33"]},
        },
        seeds=2,
        working_folder="zq34",
        configurations={"from-trainer-file": {}, "own": {"player_args": ["zq35"], "environment_parameters.a": "zq36"}},
        matrix={"player_args": levels, "accelerate": [True]},
        baseline=baseline,
        require={"reward": 0.5, "seconds": 100, "configurations": [baseline]},
        published={"source": "a paper", "figures": {baseline: {"steps": 1, "seconds": 1}}},
        evaluation={"episodes": 2},
        tune={"space": {"player_args": [["--key", "zq37"]]}},
    )
    write(tmp_path / "zq31" / "zq32.demo", "")
    made = store_runs(study, failing_with_its_arguments)
    folder = tmp_path / "results" / "study"
    for slot, attempt in zip(
        made.manifest.runs, store.match(made.manifest.runs, store.attempts(folder), ""), strict=True
    ):
        write(attempt.evaluation_folder(slot.evaluation) / "evaluation.json", {"format": 1, "reason": "bad key zq38"})
        write(attempt.folder / "Player-0.log", "zq39")
    account = {
        "format": 1,
        "runs": search.digest(made.manifest),
        "answer": f"Keep {baseline}.",
        "recommended": baseline,
    }
    account |= {"changes": {"player_args": [["zq40"], ["zq41"]]}, "commands": ["x zq42"], "fast_commands": ["x zq43"]}
    account |= {"seconds": 9.0, "trials": 1, "points": [{"at": 1.0, "value": 2.0}], "leaders": [], "importances": {}}
    write(folder / search.ACCOUNT, account)
    for name in (search.BEST, search.DIFF, search.TRIALS, search.STORAGE):
        write(folder / name, "zq44")

    hashes = [digest for slot in made.manifest.runs for digest in (slot.key, slot.evaluation)]
    site = published(tmp_path)
    assert leaks(site, *hashes, files.digest(baseline)[:8], tmp_path.name, str(TESTS.parent)) == {}
    assert files.read_json(site / "study" / search.ACCOUNT)["points"][0]["value"] == 2
    ours, theirs = table(tmp_path), table(tmp_path, results="site")
    pd.testing.assert_frame_equal(ours.select_dtypes("number"), theirs.select_dtypes("number"))
    assert theirs["configuration"].nunique() == theirs["player_args"].nunique() == 4

    asked = set().union(*leaks(published(tmp_path, with_arguments=True)).values())
    assert asked >= {PIN, *(f"zq{number:02}" for number in range(1, 28))}
    assert not asked & {"zq31", "zq32", "zq34", "zq38", "zq39", "zq42", "zq43", "zq44"}


@needs_linux
def test_nor_does_an_environments_keyword_argument_of_any_type(tmp_path):
    write(tmp_path / "zq01" / "maze.py", "")
    arguments = {"pin": int(PIN), "url": "https://example.org/zq02", "headers": {"zq03": ["zq04"]}}
    study = gymnasium(
        tmp_path,
        {"gymnasium": "zq01/maze.py:Maze", "arguments": arguments},
        configurations={
            "dotted": {"environment.arguments.url": "zq05"},
            "nested": {"environment": {"arguments": {"a": "zq06"}}},
        },
        matrix={"environment.arguments.a": ["zq07, envs=zq08", 7], "environment": [{"arguments": {"b": "zq09"}}]},
    )
    made = store_runs(study)
    site = published(tmp_path)
    assert leaks(site, *(run.spec.player for run in made.to_train)) == {}
    assert table(tmp_path, results="site")["environment"].str.startswith("maze.py:Maze(").all()
    assert table(tmp_path, results="site")["environment"].nunique() == 4


def test_nor_do_an_imported_runs_settings_or_the_names_of_the_user_and_the_host(tmp_path, monkeypatch):
    monkeypatch.setenv("USER", "zebulon")
    monkeypatch.setattr("platform.node", lambda: "quokka.lan")
    behavior = {"init_path": "C:\\Users\\zq50\\m.pt", "hyperparameters": {"batch_size": 64, "tracker_login": "zq51"}}
    env = {"env_args": ARGUMENTS, "env_path": "/mnt/zq52/Game.x86_64"}
    settings = {
        "on-quokka_1": {"behaviors": {"B": behavior}, "env_settings": env},
        "on-quokka_2": {"behaviors": {"B": behavior}, "env_settings": env | {"env_args": ["zq53"]}},
        "other": {"behaviors": {"B": behavior | {"init_path": "zq54"}}, "env_settings": env},
        store.slug('envs=2, player_args=["--key", "zq56"]'): {"behaviors": {"B": {}}},
        "unreadable": "env_settings: {env_args: [*zq55]}",
    }
    for name, content in settings.items():
        run = tmp_path / "zebulon" / "runs" / name
        events = write_events(run / "B" / "events.out.tfevents.1.wombat.7", [(REWARD_TAG, n, n, n) for n in (1, 2, 3)])
        events.write_bytes(events.read_bytes()[:-2])
        write(run / "configuration.yaml", content)
    import_runs([tmp_path / "zebulon" / "runs"], "s", 1, None, r"(.+)_\d", tmp_path / "results")
    site = published(tmp_path)
    assert leaks(site, "zebulon", "quokka", "wombat", tmp_path.name) == {}
    other = next(one for one in store.read_manifest(site / "s").configurations if one.name == "other")
    assert other.trainer["behaviors"]["B"]["hyperparameters"]["batch_size"] == 64


def test_configurations_that_differ_only_in_private_words_are_not_pooled(tmp_path, monkeypatch):
    monkeypatch.setenv("USER", "zebulon")
    monkeypatch.setattr("platform.node", lambda: "quokka")
    for name in ("by-zebulon", "by-quokka"):
        write_events(tmp_path / "runs" / name / "events.out.tfevents.1.h", [("x", 1, 1, 1)])
    import_runs([tmp_path / "runs"], "s", None, None, None, tmp_path / "results")
    with pytest.raises(BadInput, match=r"by-\*\*\*"):
        published(tmp_path)
    assert not (tmp_path / "site").exists()


@needs_linux
def test_a_site_with_stand_ins_plans_its_configurations_and_can_be_published_again(tmp_path):
    matrix = {"player_args": [["--level", "zq01"], ["--level", "zq02"]], "envs": [2], "threaded": ["yes"]}
    store_runs(rollerball(tmp_path, matrix=matrix, seeds=1))
    site = published(tmp_path)
    names = ["plain", *(f'player_args=["withheld-1", "withheld-{number}"], envs=2, threaded=yes' for number in (2, 3))]
    assert table(tmp_path, results="site")["configuration"].tolist() == names
    again = planned(site / "config" / "studies" / "study.yaml").manifest
    assert [configuration.name for configuration in again.configurations] == names
    publish(site, tmp_path / "again", None, "", False)
    assert table(tmp_path, results="again")["configuration"].tolist() == names


@needs_linux
@pytest.mark.parametrize(
    ("environment", "is_public"),
    [
        ({"example": "rollerball"}, True),
        ({"gymnasium": "CartPole-v1"}, True),
        ({"gymnasium": "FrozenLake-v1", "arguments": {"desc": ["SG"]}}, False),
        ({"gymnasium": "maze.py:Maze"}, False),
        ({"build": str(MATCHING)}, False),
    ],
)
def test_only_a_public_scene_is_shown_unasked(tmp_path, environment, is_public):
    write(tmp_path / "maze.py", "")
    store_runs(rollerball(tmp_path, configurations={"a": {"environment": environment}}, seeds=1))
    refresh(tmp_path / "results")
    study = tmp_path / "results" / "study"
    (run,) = stored.read_collected_runs(study).to_dict("records")
    write(study / animation.FOLDER / animation.RECORD, animation.Animation(run=animation.run_digest(run)).model_dump())
    for clip in animation.clips(study):
        write(clip, "zq01")
    if not is_public:
        assert "study/index.html" in leaks(published(tmp_path, with_footage=True))
    assert bool(leaks(published(tmp_path))) == is_public


def test_text_in_a_column_that_publish_does_not_know_stays_behind_and_every_known_one_is_kept(tmp_path):
    study = shutil.copytree(TESTS / "stored" / "cartpole", tmp_path / "cartpole")
    texts = [name for name, kind in schema.RUNS.items() if kind == schema.TEXT]
    runs = stored.read_collected_runs(study).assign(later=pd.Series(["zq01"] * 2, dtype="string"))
    runs[texts] = runs[texts].fillna('["text"]')
    public = PublicStudy(study, store.read_manifest(study), with_arguments=False).runs(runs)
    assert "later" not in public
    assert [name for name in texts if public[name].isna().any()] == []
