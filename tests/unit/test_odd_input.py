"""Whatever is typed into a file or after `--`, the answer is a plan or a message."""

import json
import random
import re

import pytest

from linux_support import planned
from mlagents_bench.errors import BadInput
from mlagents_bench.planning import describe
from mlagents_bench.runtimes import slurm
from mlagents_bench.scheduling import snakemake_args
from mlagents_bench.study import trainer_yaml, yamlfile
from refusals import refusal_of
from support import cli, rollerball, write

HUGE = "9" * 400
ODD = [
    *(HUGE, f"-{HUGE}", f"{HUGE}.0", "9" * 25, "9" * 5000, "0x" + "f" * 5000, "9:" * 200 + "9", "1e400", ".nan", "0x"),
    *("!!bool maybe", "!!int ''", "!!float x", "!!binary aGk=", "!!set {a}", "!!omap [{a: 1}, {a: 2}]", "!!map a"),
    *("!x y", "{[a]: 1}", "{~: 1}", "{<<: 1}", "=", "<<", "_", "[]", "{}", "~", "''", "true", "2024-13-45", "0", "-1"),
    *(r'"\ud800"', r'"a\0b"', "~no-such-user/x", "a" * 300, "loop"),
]
STUDY = """\
title: t
environment: {example: rollerball}
trainer: t.yaml
working_folder: x
goal: {reward: 1, hold: 1}
budget: {steps: 900, seconds: 600, episodes: 100}
require: {steps: 500, episodes: 10, seconds: 5}
evaluation: {episodes: 2, max_episode_steps: 5}
seeds: [1]
defaults: {heatup_steps: 1, cpus: 1, smt: false, timeout_wait: 1}
configurations: {a: {trainer.max_steps: 5, player_args: [a]}, b: {environment: {gymnasium: A-v1, files: [t.yaml]}}}
matrix: {trainer.time_horizon: [1]}
published: {source: s, figures: {a: {steps: 1, seconds: 1}}}
"""
TRAINER = """\
default_settings: {trainer_type: sac, max_steps: 1000, summary_freq: 100, threaded: true, init_path: t.yaml}
behaviors: {Bot: {hyperparameters: {buffer_init_steps: 1, tau: 0.5}, network_settings: {memory: {memory_size: 8}}}}
env_settings: {num_envs: 1, env_args: [a], seed: 1}
engine_settings: {time_scale: 2}
"""


def test_any_value_under_any_key_is_planned_or_refused(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    texts = {"study.yaml": STUDY, "t.yaml": TRAINER}
    places = [(name, found) for name, text in texts.items() for found in re.finditer(r": \[?([\w.-]+)", text)]
    generator, refused = random.Random(4), 0
    cases = [(place, value) for place in places for value in (HUGE, *generator.sample(ODD, 5))]
    for (changed, found), value in cases:
        for name, text in texts.items():
            write(tmp_path / name, text[: found.start(1)] + value + text[found.end(1) :] if name == changed else text)
        try:
            made = planned(tmp_path / "study.yaml")
        except BadInput as refusal:
            assert b"\nFix: " in str(refusal).encode()
            refused += 1
        else:
            words = [*describe.notices([made], None), *describe.dry_run([made], "docker")]
            resources = [slurm.for_run(run.spec) for run in made.to_train]
            assert json.dumps([made.manifest.model_dump(), words, resources], ensure_ascii=False).encode()
    assert 20 < len(cases) - refused < refused


def test_what_we_write_is_read_back_alike_as_a_trainer_file(tmp_path):
    generator = random.Random(6)
    texts = ["020", "089", "1.10", "1e3", "1:30", "no", "y", "Off", "null", "0x10", "0o17", "2024-01-05", "a\xa0", *ODD]
    for _ in range(50):
        numbers = [generator.choice([1, -1]) * 10.0 ** generator.randint(-20, 20), generator.random(), 7, True]
        data = {"env_args": [text[:50] for text in generator.sample(texts, 8)], "numbers": numbers}
        assert trainer_yaml.parse(tmp_path, yamlfile.dump(data).encode()).data == data


def test_any_bytes_are_read_or_refused(tmp_path):
    generator, outcomes = random.Random(5), set()
    pieces = [
        *ODD,
        *"\n\n\n :,-?[]{}&*|>%#'\"\t\x07",
        "a: ",
        "a: ",
        "&a ",
        "*a",
        "<<: ",
        "%YAML 1.0\n",
        "---\n",
        "%TAG ",
    ]
    for _ in range(1000):
        text = generator.choice(["", "a: "]) + "".join(generator.choices(pieces, k=generator.randint(1, 5)))
        try:
            data = generator.choice([yamlfile, trainer_yaml]).parse(tmp_path, text.encode()).data
        except BadInput as refusal:
            assert "\nFix: " in str(refusal)
            outcomes.add("refused")
        else:
            assert json.dumps(data, ensure_ascii=False).encode().startswith(b"{")
            outcomes.add("read")
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize(
    ("text", "place", "named"),
    [
        ("%YAML 1.3\n---\na: 1", "a.yaml:1", "1.3"),
        ("a: 1\nb: !!bool maybe", "a.yaml:2", "'maybe'"),
        ("a: " + "9" * 5000, "a.yaml:1", "'9999"),
        ("a: \x07", "a.yaml", "U+0007"),
        ("a: 1\n[b]: 2", "a.yaml:2", "brackets"),
        ("a: 1\na: 2", "a.yaml:2", '"a"'),
        ("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(300)), "a.yaml", " 80 "),
    ],
    ids=range(7),
)
def test_the_message_names_the_line_and_the_cause(tmp_path, text, place, named):
    with pytest.raises(BadInput, match=re.escape(named)) as refusal:
        yamlfile.read(write(tmp_path / "a.yaml", text))
    assert refusal.value.place == str(tmp_path / place)


@pytest.mark.parametrize("reader", [yamlfile, trainer_yaml])
def test_an_emoji_that_json_wrote_as_two_escapes_is_one_character(tmp_path, reader):
    data = {"\U0001f600": ["\U0001f680"]}
    assert reader.parse(tmp_path, json.dumps(data).encode()).data == data


@pytest.mark.parametrize("key", ["timeout_wait", "cpus", "heatup_steps", "trainer.max_steps"])
def test_a_number_that_no_table_could_hold_is_refused(tmp_path, key):
    assert refusal_of(rollerball(tmp_path, defaults={key: int(HUGE)})).key == f"defaults.{key}"


def test_a_key_given_both_dotted_and_nested_gets_a_warning(tmp_path):
    dotted, nested = {"trainer.time_horizon": 8}, {"trainer": {"time_horizon": 16}}
    configurations = {"a": dotted | nested, "b": nested | dotted, "c": nested | {"trainer.max_steps": 5}}
    matrix = {"trainer.time_horizon": [4], "trainer": [{"time_horizon": 2}]}
    made = planned(rollerball(tmp_path, configurations=configurations, defaults=dotted))
    used = [c.trainer["behaviors"]["RollerBall"]["time_horizon"] for c in made.manifest.configurations]
    assert used == [16, 8, 16]
    a, b = made.loaded.notices
    assert re.search(r"configurations\.a: trainer\.time_horizon .* 16 .* 8\.", a)
    assert re.search(r"configurations\.b: trainer\.time_horizon .* 8 .* 16\.", b)
    assert refusal_of(rollerball(tmp_path, matrix=matrix)).key == "matrix.trainer"


@pytest.mark.parametrize(
    ("given", "passed"),
    [
        ("--default-resources slurm_partition=all x=max", "--default-resources slurm_partition='all' x='max'"),
        ("--set-resources train:slurm_account=007", "--set-resources train:slurm_account='007'"),
        ("--default-resources=constraint=a&b --config x=all", "--default-resources=constraint='a&b' --config x=all"),
        ("--default-resources slurm_partition='all' qos=wildcards.batch slurm_account=12 mem_mb=attempt", None),
    ],
)
def test_only_plain_names_among_snakemakes_resources_are_quoted(given, passed):
    assert snakemake_args.quoted(given.split()) == (passed or given).split()


def test_an_argument_that_snakemake_trips_over_gets_a_message(tmp_path):
    arguments = ["--runtime", "local", "--", "--default-resources", "slurm_partition"]
    output = cli(tmp_path, "run", rollerball(tmp_path), *arguments, status=1)
    assert "ValueError" in output
    assert re.search(r"Fix: .* --", output)
