"""A real tracking server that stops and returns, while the loop runs."""

import pytest
import torch
from mlflow import MlflowClient

import commands
from bare import records, small_job
from browser import serving
from denoisemt import InputError
from denoisemt.base.locks import lock_folder
from denoisemt.runs.active import ActiveRun
from denoisemt.tracking.log_queue import LogQueue
from denoisemt.training.loop import Trainer
from denoisemt.training.peers import Peers


@pytest.mark.slow
def test_a_server_that_is_down_at_launch_and_again_later_misses_nothing(root, tmp_path, caplog):
    port = commands.free_port()
    uri = f"http://127.0.0.1:{port}"
    MlflowClient(f"sqlite:///{tmp_path}/mlflow.db").search_experiments()
    settings = {"train.log_every": 1, "tracking.uri": uri.replace("//", "//me:hunter2@")}
    job = small_job(root, "outage", overrides=settings)
    with lock_folder(job.folder) as held, LogQueue(job.store.uri) as log_queue:
        run = ActiveRun(job, job.prepare(), held, log_queue)
        run.tracker.check()
        trainer = Trainer(run.plan, Peers(torch.device("cpu")))

        def reaches_the_server():
            for _ in range(5):
                trainer.advance()
                run.follow()
            return log_queue.flush()

        assert not reaches_the_server()
        with serving(tmp_path, port):
            assert reaches_the_server()
        assert not reaches_the_server()
        with serving(tmp_path, port):
            assert reaches_the_server()
            client = MlflowClient(uri)
            (stored,) = client.search_runs(["1"])
            points = client.get_metric_history(stored.info.run_id, "train/loss")

    curve = [(each["step"], each["train/loss"]) for each in records(job.folder, "train/loss")]
    assert (len(curve), sorted((each.step, each.value) for each in points)) == (20, curve)
    assert caplog.text.count("work goes on") == 2
    assert "hunter2" not in caplog.text + str(stored) + (job.folder / "config.yaml").read_text()
    assert "hunter2" not in (job.folder / "run.json").read_text()


def test_a_store_that_refuses_is_one_mistake(root, tmp_path, caplog):
    (tmp_path / "notes.db").write_text("not a database" * 100)
    job = small_job(root, "refused", overrides={"tracking.uri": f"sqlite:///{tmp_path}/notes.db"})
    with lock_folder(job.folder) as held, LogQueue(job.store.uri) as log_queue:
        run = ActiveRun(job, job.prepare(), held, log_queue)
        with pytest.raises(InputError, match=r"cannot use MLflow at .*not a database"):
            run.tracker.check()
    assert "MLflow at" not in caplog.text
