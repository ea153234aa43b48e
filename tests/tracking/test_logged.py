"""What a finished run has in MLflow."""

import json
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from sacrebleu import sentence_chrf

import denoisemt
from denoisemt.tracking import artifacts
from denoisemt.tracking.store import open_client


@pytest.fixture(scope="module")
def run(logged):
    return open_client(logged.run.tracking_uri).get_run(logged.run.mlflow_run_id)


def sentences(run):
    path = Path(unquote(urlsplit(run.info.artifact_uri).path), "tables/sentences.json")
    table = json.loads(path.read_text())
    return [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]


def test_scores_are_rounded_and_sacrebleu_is_the_first_metric(logged, run):
    metrics, (there, back) = run.data.metrics, logged.run.scores
    assert next(iter(metrics.items())) == ("SacreBLEU", metrics["test/sacrebleu"])
    assert metrics["test/chrf"] == round((there.chrf + back.chrf) / 2, 2)
    assert metrics["test/de-en/ter"] == round(there.ter, 2)
    assert not [name for name in metrics if name.startswith("data/")]


def test_its_corpora_are_data_sets_and_its_model_is_a_logged_model(logged, run):
    sets = {each.dataset.name: each.dataset for each in run.inputs.dataset_inputs}
    assert sets.keys() == {"de-en train", "de-en test"}
    assert json.loads(sets["de-en test"].source)["tags"]["files"] == ["test.de", "test.en"]
    (output,) = run.outputs.model_outputs
    model = open_client(logged.run.tracking_uri).get_logged_model(output.model_id)
    assert (model.status, model.params["method"]) == ("READY", "diffusion")
    assert {each.key: each.value for each in model.metrics}.items() <= run.data.metrics.items()
    assert "test/chrf" in {each.key for each in model.metrics}


def test_it_is_tagged_with_the_version_and_the_commit(run):
    head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=Path(__file__).parent, stdout=-1)
    assert run.data.tags["denoisemt.version"] == denoisemt.__version__
    assert run.data.tags.get("mlflow.source.git.commit", "") == head.stdout.decode().strip()


def test_each_test_line_is_a_row_with_its_chrf(logged, run):
    files = (
        logged.text / "test.de",
        logged.text / "test.en",
        logged.run.folder / "eval/test/de-en.txt",
    )
    lines = zip(*(path.read_text(encoding="utf-8").splitlines() for path in files), strict=True)
    assert sentences(run)[:10] == [
        {"direction": "de-en", "line": number, "source": source, "reference": reference}
        | {"translation": answer, "chrf": round(sentence_chrf(answer, [reference]).score, 2)}
        for number, (source, reference, answer) in enumerate(lines, 1)
    ]


def test_the_headline_is_the_kept_models_and_the_sentences_are_capped(
    logged, tmp_path, monkeypatch
):
    monkeypatch.setattr(artifacts, "MAX_SENTENCES", 6)
    monkeypatch.setattr(artifacts, "MAX_CHARACTERS", 9)
    root = shutil.copytree(logged.root, tmp_path / "runs")
    history = root / "diffusion/metrics.jsonl"
    best = json.loads(history.read_text().splitlines()[-1])
    earlier = best | {"step": 7, "valid/bleu": 98.765, "valid/best_step": 7}
    lines = history.read_text().splitlines()[:-1]
    lines += map(json.dumps, (earlier, best | {"valid/best_step": 7}))
    history.write_text("\n".join(lines) + "\n")
    client = open_client(f"sqlite:///{root}/mlflow.db")
    (output,) = client.get_run(logged.run.mlflow_run_id).outputs.model_outputs
    client.delete_logged_model(output.model_id)

    run = client.get_run(denoisemt.train(root / "diffusion/config.yaml").mlflow_run_id)
    assert run.data.metrics["valid/best_bleu"] == 98.77
    assert run.data.metrics["valid/bleu"] == best["valid/bleu"]
    assert [(row["line"], len(row["source"])) for row in sentences(run)] == [
        (1, 9),
        (2, 9),
        (3, 9),
    ] * 2
