"""Study and trainer files: what is refused, which key the error names, and what they resolve to."""

import json
import random

import pytest

from linux_support import planned
from mlagents_bench import assets
from mlagents_bench.errors import BadInput
from mlagents_bench.study import yamlfile
from mlagents_bench.study.factors import Factors
from mlagents_bench.study.model import Study
from refusals import refusal_of
from support import ROLLERBALL, cli, rollerball, write

HEAD = f"environment: {{example: rollerball}}\ntrainer: {ROLLERBALL['trainer']}\n"
ONE = "configurations: {a: {}}\n"


@pytest.mark.parametrize(
    ("text", "line", "key", "named"),
    [
        ("seed: 3\n" + ONE, 3, "seed", "'seeds'"),
        ("configurations:\n  a: {area: 9}", 4, "configurations.a.area", "'areas'"),
        (
            "configurations: {a: {trainer: {network_settings: {hiden_units: 8}}}}",
            3,
            "configurations.a.trainer.network_settings.hiden_units",
            "'hidden_units'",
        ),
        (
            "configurations: {a: {trainer.hyperparameters.tau: 0.1}}",
            3,
            "configurations.a.trainer.hyperparameters.tau",
            "ppo",
        ),
        ("matrix: {env: [1, 2]}", 3, "matrix.env", "'envs'"),
        ("matrix: {envs: 2}", 3, "matrix.envs", "list"),
        ("matrix: {envs: [2, 2]}", 3, "matrix", "'envs=2'"),
        ("configurations: {a: {envs: many}}", 3, "configurations.a.envs", "'many'"),
        ("configurations: {a: {envs: true}}", 3, "configurations.a.envs", "True"),
        ("configurations: {a: {envs: 0}}", 3, "configurations.a.envs", " 1,"),
        ("configurations: {a: {time_scale: 0.5}}", 3, "configurations.a.time_scale", " 1,"),
        ("configurations: {a: {player_args: --fast}}", 3, "configurations.a.player_args", "list"),
        ("configurations: {a: {player_args: [-nographics]}}", 3, "configurations.a.player_args", "`graphics`"),
        (
            "configurations: {a: {environment_parameters: {forse: 3}}}",
            3,
            "configurations.a.environment_parameters.forse",
            "'force'",
        ),
        ("configurations: {a: 9}", 3, "configurations.a", "{key: value}"),
        ("configurations:\n  a: {}\n  a: {envs: 2}", 5, "", '"a"'),
        ("configurations:\n\ta: {}", 4, "", "tab"),
        ("baseline: b\nconfigurations: {bb: {}}", 3, "baseline", "'bb'"),
        ("configurations: {a: {mode: editor, envs: 2}}", 3, "configurations.a.envs", "mode: player"),
        ("seeds: [1, 1]\n" + ONE, 3, "seeds", "[1, 1]"),
        ("seeds: 0\n" + ONE, 3, "seeds", " 1,"),
        ("budget: {}\n" + ONE, 3, "budget", "steps, episodes and seconds"),
        ("goal: {reward: .nan}\n" + ONE, 3, "goal.reward", "nan"),
        ("goal: {reward: 1, behavior: Rollerball}\n" + ONE, 3, "goal.behavior", "'RollerBall'"),
        ("goal: {reward: 1, lesson: 2}\n" + ONE, 3, "goal.lesson", "'2'"),
        ("goal: {reward: 1}\nmatrix: {trainer.summary_freq: [500, 1000]}", 3, "goal", "summary_freq"),
        ("scaling: true\n" + ONE, 3, "scaling", "configurations"),
        ("configurations: {}\n", 3, "configurations", "`plain: {}`"),
        (
            f"matrix: {json.dumps({key: list(range(1, 201)) for key in ('envs', 'areas', 'width')})}",
            3,
            "matrix",
            "10,000",
        ),
    ],
)
def test_a_bad_study_is_refused_with_its_line_and_key(tmp_path, text, line, key, named):
    refusal = refusal_of(study := write(tmp_path / "study.yaml", HEAD + text))
    assert (refusal.place, refusal.key) == (f"{study}:{line}", key)
    assert named in str(refusal).removeprefix(f"{study}:{line}: {key}")


def test_the_wording_of_several_errors_in_one_study(tmp_path):
    study = write(tmp_path / "study.yaml", HEAD + "configurations:\n  a: {envs: many}\n  b: {area: 9}")
    assert str(refusal_of(study)).splitlines() == [
        f"{study}:5: configurations.b.area: unknown key.",
        "Fix: did you mean 'areas'?",
        f"{study}:4: configurations.a.envs: must be a valid integer, but it is 'many'.",
        "Fix: correct the value.",
        "About `envs`: The number of players (--num-envs).",
    ]


def test_bad_input_exits_2_and_writes_nothing(tmp_path):
    rollerball(tmp_path, trainer="gone.yaml")
    assert "study.yaml:1: trainer: " in cli(tmp_path, "run", "study.yaml", "--runtime", "local", status=2)
    assert "Error: none.yaml: " in cli(tmp_path, "run", "none.yaml", "--runtime", "local", status=2)
    assert "mlagents-bench init" in cli(tmp_path, "run", status=2)
    assert [path.name for path in tmp_path.iterdir()] == ["study.yaml"]


@pytest.mark.parametrize("name", ["report", ".hidden"])
def test_a_study_cannot_take_another_folder(tmp_path, name):
    assert refusal_of(rollerball(tmp_path, name)).place == str(tmp_path / f"{name}.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_typed_equals_a_clean_one(tmp_path, encoding):
    clean = {"01": {"graphics": True, "player_args": ["--level", "1.10"]}, "日本語": {}}
    expected = planned(rollerball(tmp_path, configurations=clean, budget={"steps": 50000}, baseline="01"))
    typed = (
        HEAD
        + "budget: {steps: 5e4}  \nbaseline: 01\nconfigurations:\n  01: {graphics: yes, player_args: [--level, 1.10]}\n  日本語:"
    )
    (tmp_path / "study.yaml").write_bytes(typed.replace("\n", "\r\n").encode(encoding))
    assert planned(tmp_path / "study.yaml").manifest.runs == expected.manifest.runs


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"title: caf\xe9\n", "UTF-8"),
        ("a:\u00a01\nb: 2\n".encode(), "a.yaml:1: .*no-break"),
        (b"```yaml\na: 1\n```", "a.yaml:1: .*Markdown"),
        (b"", "`key: value`"),
        (b"a: &a [*a]", "200,000"),
        (b"a: " + b"[" * 5000, "not valid YAML"),
        (b"#" * 1_000_001, "1,000,000"),
        (b"a0: &a0 [x]\n" + b"".join(b"a%d: &a%d [*a%d, *a%d]\n" % (n + 1, n + 1, n, n) for n in range(60)), "200,000"),
        (
            b"a0: &a0 {x: 1}\n" + b"".join(b"a%d: &a%d {<<: [*a%d, *a%d]}\n" % (n + 1, n + 1, n, n) for n in range(60)),
            "200,000",
        ),
    ],
    ids=range(9),
)
def test_unreadable_yaml(tmp_path, content, words):
    (tmp_path / "a.yaml").write_bytes(content)
    with pytest.raises(BadInput, match=words):
        yamlfile.read(tmp_path / "a.yaml")


def test_a_mangled_study_is_planned_or_refused_but_never_crashes(tmp_path):
    text = (assets.CONFIG / "studies" / "rollerball-speedups.yaml").read_text().replace("..", str(assets.CONFIG))
    generator, refused = random.Random(1), 0
    for _ in range(150):
        place = generator.randrange(len(text))
        junk = generator.choice(["", " ", ":", "{", "]", "-", "\n", "null", "1e9", "&x ", "*", "? ", ".", "'", "!t "])
        try:
            planned(write(tmp_path / "study.yaml", text[:place] + junk + text[place + generator.randrange(6) :]))
        except BadInput as refusal:
            assert "Fix: " in str(refusal)
            refused += 1
    assert 30 < refused < 150


def test_a_factor_comes_from_the_configuration_then_defaults_then_the_trainer_file(tmp_path):
    write(
        tmp_path / "t.yaml",
        """
        default_settings: &shared {threaded: no, max_steps: 5.0e5, hyperparameters: {learning_rate: 1e-5, batch_size: 8}}
        behaviors: {RollerBall: {<<: *shared, time_horizon: 5}}
        env_settings: {num_envs: 4, num_areas: 2, timeout_wait: 99, seed: 3, env_path: x, max_lifetime_restarts: 5}
        engine_settings: {no_graphics: false, quality_level: 1}
        checkpoint_settings: {resume: true}
        """,
    )
    own = {"envs": 2, "threaded": True, "trainer.hyperparameters.batch_size": 16}
    defaults = {"envs": 3, "areas": 5, "trainer": {"hyperparameters": {"buffer_size": 64}}}
    made = planned(rollerball(tmp_path, trainer="t.yaml", defaults=defaults, configurations={"own": own, "plain": {}}))
    trainer, plain = (configuration.trainer for configuration in made.manifest.configurations)
    env = {"num_envs": 2, "num_areas": 5, "timeout_wait": 99, "max_lifetime_restarts": 0, "env_args": []}
    assert trainer["env_settings"] == env
    assert trainer["engine_settings"] == {
        "no_graphics": True,
        "quality_level": 1,
        "time_scale": 20,
        "width": 84,
        "height": 84,
    }
    behavior = trainer["behaviors"]["RollerBall"]
    assert behavior["hyperparameters"] == {"learning_rate": 1e-5, "batch_size": 16, "buffer_size": 64}
    assert (behavior["threaded"], plain["behaviors"]["RollerBall"]["threaded"]) == (True, False)
    assert behavior["max_steps"] == 500_000
    assert "checkpoint_settings" not in trainer
    assert "env_settings.env_path, env_settings.seed" in made.loaded.notices[0]


def test_null_in_a_behavior_cancels_a_default_setting(tmp_path):
    default = {"self_play": {"window": 5}, "network_settings": {"memory": {"memory_size": 8}, "num_layers": 1}}
    own = {"self_play": None, "network_settings": {"memory": None}, "init_path": None}
    write(tmp_path / "t.yaml", {"default_settings": default, "behaviors": {"RollerBall": own}})
    manifest = planned(rollerball(tmp_path, trainer="t.yaml", goal={"reward": 1})).manifest
    resolved = manifest.configurations[0].trainer["behaviors"]["RollerBall"]
    assert (resolved["self_play"], resolved["network_settings"]) == (None, {"num_layers": 1, "memory": None})
    assert "init_path" not in resolved
    assert not manifest.notes


def test_changing_the_algorithm_drops_the_other_ones_hyperparameters(tmp_path):
    made = planned(rollerball(tmp_path, configurations={"sac": {"trainer": {"trainer_type": "sac"}}}))
    kept = made.manifest.configurations[0].trainer["behaviors"]["RollerBall"]["hyperparameters"]
    assert sorted(kept) == ["batch_size", "buffer_size", "learning_rate", "learning_rate_schedule"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("torch_settings: {device: 'cuda:1'}", "CUDA_VISIBLE_DEVICES"),
        ("checkpoint_settings: {initialize_from: old}", "init_path: 'results/old/RollerBall/checkpoint.pt'"),
        ("default_settings: {hyperparameters: {batchsize: 1}}", "batchsize: .*'batch_size'"),
        ("default_settings: {init_path: gone.pt}", "init_path: 'gone.pt'"),
    ],
)
def test_bad_trainer_file(tmp_path, text, words):
    write(tmp_path / "t.yaml", f"behaviors: {{RollerBall: {{}}}}\n{text}")
    with pytest.raises(BadInput, match=rf"(?s)t\.yaml.*{words}"):
        planned(rollerball(tmp_path, trainer="t.yaml"))


def test_a_key_that_the_trainer_would_ignore_gets_a_warning(tmp_path):
    write(tmp_path / "t.yaml", "behaviors:\n  RollerBall:\n    network_settings: {vis_encoder_type: simple}")
    (notice,) = planned(rollerball(tmp_path, trainer="t.yaml")).loaded.notices
    assert "t.yaml:3" in notice
    assert "network_settings.vis_encoder_type: " in notice
    assert "'vis_encode_type'" in notice


def test_goal_in_a_curriculum_and_under_self_play(tmp_path):
    lessons = [{"name": name, "value": 1} for name in ("easy", "fair", "hard")]
    behavior = {"trainer_type": "poca", "self_play": {}}
    write(
        tmp_path / "t.yaml",
        {"behaviors": {"RollerBall": behavior}, "environment_parameters": {"reach": {"curriculum": lessons}}},
    )
    for lesson, number in ((None, 2), ("fair", 1), (0, 0)):
        made = planned(rollerball(tmp_path, trainer="t.yaml", goal={"reward": 1, "lesson": lesson}))
        assert made.to_train[0].spec.goal.lessons == {"reach": number}
    assert ["Self-play/ELO" in note for note in made.manifest.notes] == [True, False]
    assert "Environment/Group Cumulative Reward" in made.manifest.notes[1]
    assert not planned(
        rollerball(tmp_path, trainer="t.yaml", goal={"reward": 1300, "tag": "Self-play/ELO"})
    ).manifest.notes


def test_the_schema_file_and_the_reference_page_are_up_to_date():
    assert json.loads((assets.CONFIG / "study.schema.json").read_text()) == Study.model_json_schema()
    page = (assets.CONFIG / "README.md").read_text()
    assert [key for key in (*Study.model_fields, *Factors.model_fields) if f"`{key}`" not in page] == []
