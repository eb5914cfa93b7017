"""Any trainer file that mlagents-learn accepts is accepted, and the files that it names are found."""

import pytest

from linux_support import planned
from mlagents_bench.commands.init import init
from mlagents_bench.errors import BadInput
from mlagents_bench.study import trainer_file
from support import MATCHING, cli, matching, rollerball, write

DEMO = "behaviors:\n  Bot:\n    trainer_type: ppo\n    behavioral_cloning: {demo_path: Demos/lap.demo}\n"


def named(study, **options):
    return list(planned(study, **options).to_train[0].setup.files.values())


def notices(study, **options):
    return "\n".join(planned(study, **options).loaded.notices)


def test_a_named_file_is_looked_for_in_a_fixed_order(tmp_path):
    trainer = write(tmp_path / "project" / "config" / "ppo" / "t.yaml", DEMO)
    study = rollerball(tmp_path / "bench" / "studies", trainer=str(trainer), working_folder="../../stated")
    with pytest.raises(BadInput, match=r"(?s)t\.yaml:4: demo_path: 'Demos/lap.demo'.*working_folder"):
        named(study, folder=tmp_path / "here")
    for folder in ("here", "bench", "project", "project/config", "stated", "project/config/ppo"):
        demo = write(tmp_path / folder / "Demos" / "lap.demo", folder)
        assert named(study, folder=tmp_path / "here") == [demo]


def test_a_notice_says_when_the_working_folder_matters(tmp_path):
    study = rollerball(tmp_path / "bench", trainer=str(write(tmp_path / "project" / "config" / "t.yaml", DEMO)))
    here = write(tmp_path / "here" / "Demos" / "lap.demo", "one")
    assert "`working_folder: ../here`" in notices(study, folder=tmp_path / "here")
    above = write(tmp_path / "project" / "Demos" / "lap.demo", "another")
    assert named(study, folder=tmp_path / "here") == [above]
    assert all(str(path) in notices(study, folder=tmp_path / "here") for path in (above, here))
    assert notices(study, folder=tmp_path / "project") == ""


def test_only_what_the_trainer_could_load_is_found_further_up(tmp_path):
    settings = {"init_path": r"results\old\Bot\checkpoint.pt", "behavioral_cloning": {"demo_path": "Demos"}}
    write(tmp_path / "a" / "b" / "t.yaml", {"behaviors": {"Bot": settings}})
    write(tmp_path / "a" / "Demos" / "notes.txt", "")
    demos = write(tmp_path / "Demos" / "lap.demo", "").parent
    model = write(tmp_path / "results" / "old" / "Bot" / "checkpoint.pt", "")
    assert set(named(rollerball(tmp_path / "a" / "b", trainer="t.yaml"))) == {demos, model}
    write(tmp_path / "t.yaml", {"behaviors": {"Bot": {"init_path": "checkpoint.pt"}}})
    with pytest.raises(BadInput, match=r"results/RUN/BEHAVIOR/checkpoint\.pt"):
        planned(rollerball(tmp_path, trainer="t.yaml"))


@pytest.mark.parametrize("trainer", ["project/config/t.yaml", "elsewhere/t.yaml"])
def test_what_init_found_is_found_from_any_folder(tmp_path, monkeypatch, trainer):
    demo = write(tmp_path / "project" / "Demos" / "lap.demo", "")
    monkeypatch.chdir(tmp_path / "project")
    study = init(tmp_path / "bench", MATCHING, write(tmp_path / trainer, DEMO))[0]
    monkeypatch.chdir(tmp_path / "bench")
    assert named(study) == [demo]
    assert ("working_folder" in study.read_text()) == trainer.startswith("elsewhere")


def test_snakemake_plans_from_the_folder_that_the_command_was_given_in(tmp_path):
    write(tmp_path / "here" / "Demos" / "lap.demo", "")
    study = rollerball(tmp_path / "bench", trainer=str(write(tmp_path / "bench" / "t.yaml", DEMO)), seeds=1)
    options = ["--runtime", "local", "--results", tmp_path / "out", "--", "--dry-run"]
    output = cli(tmp_path / "here", "run", study, *options, "--default-resources", "slurm_partition=all")
    assert "rule train:" in output
    assert "slurm_partition=all" in output


@pytest.mark.parametrize(
    ("text", "key"),
    [
        (DEMO, "demo_path"),
        ("behaviors: {Bot: {trainer_type: ppo, hyperparameters: {tau: 1}}}", "hyperparameters.tau"),
        ("behaviors: {A: {}, B: {trainer_type: tf_agents_dqn}}", "matrix.trainer"),
    ],
)
def test_init_refuses_what_run_would_and_writes_nothing(tmp_path, text, key):
    with pytest.raises(BadInput) as refusal:
        init(tmp_path / "bench", MATCHING, write(tmp_path / "t.yaml", text))
    assert refusal.value.key == key
    assert not (tmp_path / "bench").exists()


def test_init_gives_one_player_to_a_trainer_that_takes_no_more(tmp_path):
    study = init(tmp_path, MATCHING, write(tmp_path / "t.yaml", "default_settings: {trainer_type: tf_agents_dqn}"))[0]
    assert [configuration.name for configuration in planned(study).manifest.configurations] == ["envs=1"]


def test_initialize_from_loads_each_named_behaviors_checkpoint_and_its_content_is_in_the_identity(tmp_path):
    own = {"A": {}, "B": {"init_path": "B-500.pt"}, "C": {"init_path": "other/c.pt"}}
    write(
        tmp_path / "t.yaml",
        {"behaviors": own, "checkpoint_settings": {"initialize_from": "1.10", "results_dir": "out"}},
    )
    models = [
        write(tmp_path / name, name) for name in ("out/1.10/A/checkpoint.pt", "out/1.10/B/B-500.pt", "other/c.pt")
    ]
    study = rollerball(tmp_path, trainer="t.yaml")
    assert named(study) == models
    before = planned(study).manifest.runs[0].key
    write(models[0], "trained further")
    assert planned(study).manifest.runs[0].key != before


def test_what_mlagents_learn_writes_when_it_had_no_trainer_file_trains_with_its_defaults(tmp_path):
    write(tmp_path / "t.yaml", "default_settings: null\nbehaviors: {}\ntorch_settings: {device: null}\ndebug: false")
    (configuration,) = planned(rollerball(tmp_path, trainer="t.yaml")).manifest.configurations
    assert configuration.trainer["default_settings"]["trainer_type"] == "ppo"


def test_each_configuration_yaml_of_the_corpus_plans(tmp_path, corpus):
    paths = sorted(corpus.glob("runs/*/configuration.yaml"))
    assert len(paths) >= 10
    for path in paths:
        assert planned(matching(tmp_path, trainer=str(path))).to_train, path


def test_a_repeated_key_takes_its_last_value_whole(tmp_path):
    text = """\
behaviors:
  Bot:
    network_settings: {num_layers: 3}
    time_horizon: 64
    time_horizon: 48
    network_settings: {hidden_units: 8}
"""
    read = trainer_file.read(path := write(tmp_path / "t.yaml", text))
    assert read.settings["behaviors"]["Bot"] == {"time_horizon": 48, "network_settings": {"hidden_units": 8}}
    assert [notice.split(": ")[:2] for notice in read.notices] == [
        [f"{path}:5", "behaviors.Bot.time_horizon"],
        [f"{path}:6", "behaviors.Bot.network_settings"],
    ]
    assert ["line 4" in read.notices[0], "line 3" in read.notices[1]] == [True, True]


@pytest.mark.parametrize(
    ("typed", "meant", "in_notice"),
    [
        ("time_horizon: 1_000, threaded: Off", {"time_horizon": 1000, "threaded": False}, None),
        ("time_horizon: 64.0, max_steps: 5.0e5", {"time_horizon": 64, "max_steps": 500_000}, None),
        ("time_horizon: 64.9", {"time_horizon": 64}, "64.9"),
        ("time_horizon: 1:30", {"time_horizon": 90}, None),
        ("time_horizon: true", {"time_horizon": 1}, "True"),
        ("max_steps: '5e5'", {"max_steps": 500_000}, None),
        ("max_steps: 1e20", {"max_steps": 10**20}, None),
        ("threaded: flase", {"threaded": True}, "'flase'"),
        ("self_play: None", {"self_play": {}}, "'None'"),
        ("self_play: {swap_steps: 0}", {"self_play": {"swap_steps": 0}}, None),
    ],
)
def test_values_as_the_trainer_takes_them(tmp_path, typed, meant, in_notice):
    read = trainer_file.read(write(tmp_path / "t.yaml", f"behaviors:\n  Bot: {{{typed}}}"))
    assert read.settings["behaviors"]["Bot"] == meant
    assert len(read.notices) == (1 if in_notice else 0)
    assert all(in_notice in notice and "t.yaml:2" in notice for notice in read.notices)


@pytest.mark.parametrize(
    ("text", "line", "readings"),
    [
        ("behaviors:\n  Bot: {time_horizon: 020}", 2, ("20", "16")),
        ("behaviors: {Bot: {}}\nenv_settings:\n  env_args: [--level, 010]", 3, ("10", "8")),
        ("behaviors: {Bot: {}}\nenvironment_parameters: {gap: -0100}", 2, ("-100", "-64")),
        ("behaviors:\n  Bot: {threaded: 'false'}", 2, ("false", "true")),
        ("default_settings:\n  network_settings: {normalize: n}", 2, ("false", "true")),
        ("default:\n  batch_size: 8\n  use_recurrent: 'False'", 3, ("false", "true")),
        ("default:\n  batch_size: 8\n  normalize: 'no'", 3, ("false", "true")),
        (
            "behaviors: {Bot: {}}\nenvironment_parameters:\n"
            "  gap: {curriculum: [{completion_criteria: {signal_smoothing: 'off'}}]}",
            3,
            ("false", "true"),
        ),
    ],
)
def test_a_value_with_two_readings_is_refused_and_both_are_named(tmp_path, text, line, readings):
    with pytest.raises(BadInput, match=rf"(?s)t\.yaml:{line}: .*Fix: write {readings[0]} or {readings[1]}\b"):
        trainer_file.read(write(tmp_path / "t.yaml", text))


def test_two_readings_do_not_matter_in_a_setting_that_each_run_replaces(tmp_path):
    text = "behaviors: {Bot: {time_horizon: 007}}\ncheckpoint_settings: {run_id: 020, resume: 'false'}"
    assert trainer_file.read(write(tmp_path / "t.yaml", text)).settings == {"behaviors": {"Bot": {"time_horizon": 7}}}


def test_a_word_for_false_in_a_studys_own_lesson_is_refused(tmp_path):
    lesson = {"name": "a", "value": 1, "completion_criteria": {"behavior": "RollerBall", "signal_smoothing": "no"}}
    with pytest.raises(BadInput, match="signal_smoothing"):
        planned(rollerball(tmp_path, defaults={"environment_parameters": {"reach": {"curriculum": [lesson]}}}))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("behaviors:\n\xa0\xa0Bot:\n\xa0\xa0\xa0\xa0trainer_type: ppo\n", 2, "no-break"),
        ("behaviors:\n  Bot:\n    trainer_type:\xa0ppo\n", 3, "no-break"),
        ("behaviors:\n  Bot:\n    threaded: false\xa0\n", 3, "no-break"),
        ("behaviors:\n  Bot:\n    network_settings:\n      \u3000normalize: true\n", 4, "full-width"),
        ("Bot:\n  trainer_type: ppo\n  hyperparameters:\n    batch_size: 512\n", 1, "Bot: `behaviors:`"),
        ("behaviors:\nBot:\n  trainer_type: ppo\n", 2, "Bot: .*`behaviors:`"),
        ("behaviors:\n  trainer_type: ppo\n", 1, "behaviors: "),
        ("behaviors: {Bot: {}}\nenv_settings:\n  env_args: [2024-13-45]", 3, "'2024-13-45'"),
    ],
)
def test_a_pasted_file_gets_its_cause_and_its_line(tmp_path, text, line, words):
    with pytest.raises(BadInput, match=rf"t\.yaml:{line}: .*{words}"):
        trainer_file.read(write(tmp_path / "t.yaml", text))


def test_arguments_reach_the_player_as_from_mlagents_learn(tmp_path):
    text = "behaviors: {Bot: {}}\nenv_settings: {env_args: [1.10, no, 0x10, '1.10', 1e3, ~, 2024-01-05]}"
    read = trainer_file.read(write(tmp_path / "t.yaml", text))
    assert read.settings["env_settings"]["env_args"] == ["1.1", "False", "16", "1.10", "1e3", "None", "2024-01-05"]
    assert len(read.notices) == 4


def test_the_other_sections_as_the_trainer_takes_them(tmp_path):
    text = """\
%YAML 1.3
---
behaviors: {Bot: {}}
env_settings: {env_path: 7, env_args: [-logFile, a.log, --level, 3, -nographics]}
engine_settings: {time_scale: 0.5}
torch_settings: {device: "cpu:0"}
environment_parameters: {wind: yes, gap: {curriculum: [{name: first, value: off}]}}
"""
    read = trainer_file.read(write(tmp_path / "t.yaml", text))
    assert read.settings == {
        "behaviors": {"Bot": {}},
        "env_settings": {"env_args": ["--level", "3"]},
        "engine_settings": {"time_scale": 1},
        "environment_parameters": {"wind": 1, "gap": {"curriculum": [{"name": "first", "value": 0}]}},
    }
    assert "-logFile in env_settings.env_args, -nographics in" in read.notices[-1]


def test_a_word_for_false_in_a_lesson_is_false(tmp_path):
    lesson = "{name: a, value: on, completion_criteria: {behavior: Bot, signal_smoothing: no, require_reset: yes}}"
    text = f"behaviors: {{Bot: {{}}}}\nenvironment_parameters:\n  gap: {{curriculum: [{lesson}]}}"
    read = trainer_file.read(write(tmp_path / "t.yaml", text))
    (lesson,) = read.settings["environment_parameters"]["gap"]["curriculum"]
    assert lesson["value"] == 1
    assert [bool(lesson["completion_criteria"][key]) for key in ("signal_smoothing", "require_reset")] == [False, True]
    assert read.notices == []
