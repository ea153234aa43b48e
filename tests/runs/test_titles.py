"""The span model is not the paper's method, so whatever names it says "span diffusion"."""

import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

import denoisemt
from denoisemt.runs.active import parameters_of
from denoisemt.runs.job import load_job
from denoisemt.tracking.artifacts import save_mlflow_model

STORED = Path(__file__).parents[1] / "stored"
SPANS, MASKS = STORED / "3ff943e/spans", STORED / "3ff943e/mask"


@pytest.mark.parametrize(
    ("run", "title"),
    [
        (SPANS, "span diffusion"),
        (MASKS, "diffusion"),
        (STORED / "1/autoregressive", "autoregressive"),
        (STORED / "1/unsupervised", "unsupervised"),
    ],
)
def test_mlflow_names_the_method_of_a_run_and_of_its_model(run, title, tmp_path):
    job = load_job(run / "config.yaml")
    assert parameters_of(job, SimpleNamespace(fingerprints={}, counts=[]))["method"] == title
    save_mlflow_model(run / "model", tmp_path)
    assert yaml.safe_load((tmp_path / "MLmodel").read_text())["metadata"]["method"] == title


def test_the_unsupervised_recipe_names_it_too():
    spans = ["method.model=diffusion", "method.noise=deletion"]
    job = load_job(STORED / "3ff943e/unsupervised.yaml", spans)
    assert job.title == "unsupervised span diffusion"


def test_a_table_of_runs_tells_spans_from_masks():
    report = denoisemt.report(SPANS, MASKS)
    assert list(report.trials.method) == ["span diffusion", "diffusion"]
    assert "span diffusion" in report.latex


def test_a_sweeps_summary_names_each_candidates_method(tmp_path):
    sweep = shutil.copytree(STORED / "1/sweep", tmp_path / "sweep")
    config = sweep / "02-steps=200-seed1/config.yaml"
    config.write_text(config.read_text().replace("noise: mask", "noise: deletion"))
    markdown = denoisemt.report(sweep).markdown
    assert re.search(r"steps=20 \(baseline\) +\| diffusion ", markdown)
    assert re.search(r"steps=200 \(best\) +\| span diffusion ", markdown)
