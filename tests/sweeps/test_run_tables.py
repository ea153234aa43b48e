"""`report` on ordinary runs."""

import json
from pathlib import Path

import pytest

import denoisemt
from denoisemt import InputError

STORED = Path(__file__).parents[1] / "stored/1"
RUNS = ["diffusion", "autoregressive", "diffusion-paper"]


def test_the_tables_hold_each_runs_stored_scores(tmp_path):
    report = denoisemt.report(*(STORED / name for name in RUNS), output=tmp_path)
    assert list(report.trials.run) == RUNS
    scores = report.scores.set_index(["run", "direction", "metric"]).value
    for name in RUNS:
        for row in json.loads((STORED / name / "eval/test/scores.json").read_text())["scores"]:
            assert scores[name, row["direction"], "chrf"] == row["chrf"]
            assert f"{row['bleu']:.2f}" in report.markdown
    assert "Some rows are against raw references and some are not" in report.markdown
    assert (tmp_path / "report.tex").read_text() == report.latex
    assert denoisemt.report(STORED / "diffusion").folder is None


def test_what_cannot_be_tabulated_is_named(tmp_path):
    with pytest.raises(InputError, match="sweep is a sweep; report on it alone"):
        denoisemt.report(STORED / "diffusion", STORED / "sweep")
    (tmp_path / "run.json").touch()
    with pytest.raises(InputError, match="has no test scores"):
        denoisemt.report(STORED / "diffusion", tmp_path)
