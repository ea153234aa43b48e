"""A sweep on Ray Tune that is killed three times, each time at a bad moment."""

import json
import signal

import pytest
import yaml
from mlflow import MlflowClient

import commands
import denoisemt
from bare import records
from sweeping import small_space

OPEN = "starting", "running"
IDLE = {"train.learning_rate": 1e-9, "train.muon_rate": 1e-9}
# Only `good` learns. ASHA stops `poor`, and lets `lucky` pass at the new, lower median.
SPACE = small_space(
    settings={"train.steps": 120, "train.validate_every": 60},
    variants={"idle": IDLE, "good": {}, "poor": IDLE, "lucky": IDLE},
    asha={"grace_steps": 60, "reduction_factor": 2},
    max_concurrent=1,
)


@pytest.mark.slow
def test_a_sweep_killed_before_it_hears_of_a_trials_end_resumes_to_the_right_report(tmp_path):
    (tmp_path / "killed.yaml").write_text(yaml.safe_dump(SPACE, sort_keys=False))
    arguments = "sweep", tmp_path / "killed.yaml", f"run.root={tmp_path}"
    folder = tmp_path / "killed"

    def kill(trial, when_written):
        with commands.start(*arguments, env=commands.marked(str(tmp_path))) as process:
            try:
                commands.wait_until(
                    lambda: records_exist(folder / trial) or process.poll() is not None
                )
                process.send_signal(signal.SIGSTOP)  # Ray goes on, and the command hears nothing
                commands.wait_until((folder / trial / when_written).exists, 200)
            finally:
                process.kill()
        commands.wait_until(lambda: not commands.survivors(str(tmp_path)), 60)
        stored = json.loads((folder / "sweep.json").read_bytes())["trials"]
        assert [each["name"] for each in stored if each["status"] in OPEN] == [trial]

    def records_exist(run):
        return (run / "metrics.jsonl").exists() and (run / "metrics.jsonl").stat().st_size

    kill("02-good-seed1", "eval/test/scores.json")
    assert denoisemt.report(folder).best == "good"
    kill("03-poor-seed1", "model/model.safetensors")
    kill("04-lucky-seed1", "model/model.safetensors")

    assert "| good (best) " in commands.denoisemt(*arguments).stdout
    trials = denoisemt.report(folder).trials
    assert list(trials.status) == ["finished", "finished", "stopped", "finished"]
    assert list(trials.steps) == [120, 120, 60, 120]
    assert records(folder / "03-poor-seed1", "train/loss")[-1]["step"] == 60
    runs = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db").search_runs(["1"])
    assert sorted((run.info.run_name[:7], run.info.status) for run in runs) == [
        ("01-idle", "FINISHED"),
        ("02-good", "FINISHED"),
        ("03-poor", "KILLED"),
        ("04-luck", "FINISHED"),
        ("killed", "FINISHED"),
    ]
