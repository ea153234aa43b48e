"""One real unsupervised run: two networks on two Ray workers, recorded on SQLite."""

import json

import pytest
from mlflow import MlflowClient

import commands
from bare import records, small_job, trainer_for
from denoisemt.runs.record import save_config
from denoisemt.training.worker import state_digest

SETTINGS = {"train.steps": 40, "method.iteration_steps": 20}


def test_two_workers_keep_both_networks_equal_and_mlflow_has_it_all(root, tmp_path):
    job = small_job(root, "on-ray", "adversarial", SETTINGS)
    written = small_job(tmp_path, "on-ray", "adversarial", SETTINGS)
    save_config(written)
    output = commands.denoisemt("train", written.folder / "config.yaml", f"run.root={root}")
    assert "| 0 (the first translator) |" in output.stdout
    assert "zero-shot" not in output.stdout

    ((_, run_id),) = json.loads((job.folder / "run.json").read_text())["mlflow_runs"].items()
    client = MlflowClient(f"sqlite:///{root}/mlflow.db")
    run = client.get_run(run_id)
    stored = trainer_for(job).method
    assert stored.adversary is not None
    assert (
        run.data.tags["weights.rank.0"] == run.data.tags["weights.rank.1"] == state_digest(stored)
    )

    curves = ["train/auto", "train/cd", "train/adv", "discriminator/loss", "discriminator/accuracy"]
    for key in [*curves, "valid/round_trip", "valid/copy_rate", "valid/de-en/bleu"]:
        points = sorted((each.step, each.value) for each in client.get_metric_history(run_id, key))
        assert points == [(record["step"], record[key]) for record in records(job.folder, key)]
        assert len(points) == 3
    table = client.load_table(run.info.experiment_id, "tables/iterations.json", [run_id])
    scores = [record["valid/de-en/bleu"] for record in records(job.folder, "valid/iteration")]
    assert list(table.iteration) == [0, 1, 2]
    assert list(table["de-en bleu"]) == pytest.approx(scores)
    assert "hund\tdog\n" in (job.folder / "lexicon/de-en.txt").read_text(encoding="utf-8")
    files = {each.path for each in client.list_artifacts(run_id, "lexicon")}
    assert files == {"lexicon/de-en.txt", "lexicon/en-de.txt", "lexicon/choices.json"}
