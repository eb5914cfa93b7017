"""Most users' checkpoints come from a GPU, which a study hides unless it is asked to use it."""

from accelerator_support import PPO, learn, summaries
from linux_support import in_stack
from support import cli, matching, table


def test_a_gpus_checkpoint_starts_a_study_and_resumes_without_one(tmp_path, local_stack):
    own = tmp_path / "own"
    learn(own, "fast", "--seed=1", "--num-areas=4", steps=2000)
    checkpoint = own / "results/run/Match/checkpoint.pt"
    assert "Policy" in in_stack("as_if_from_gpu.py", checkpoint)
    assert b"cuda:0" in checkpoint.read_bytes()

    warm = {"behaviors": {"Match": PPO | {"init_path": str(checkpoint)}}}
    study = matching(tmp_path, settings=warm, configurations={"stock": {}}, goal={"reward": 0.7})
    cli(tmp_path, "run", study, "--runtime", "local")
    assert table(tmp_path)["steps_to_goal"].tolist() == [200]  # a fresh model starts at a third

    status, log, _, _ = learn(own, "fast", "--resume", steps=2400)
    assert status == 0, log
    assert min(summaries(log)) > 2000 and min(summaries(log).values()) > 0.7
