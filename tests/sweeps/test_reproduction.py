"""`reproduce`, on stored runs and sweeps that stand in for those of the demo scale."""

import csv
import io
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from mlflow import MlflowClient

import denoisemt
from denoisemt import InputError
from denoisemt.sweeps import reproduction
from denoisemt.sweeps.published import find_published
from typesetting import compiled, needs_latex

STORED = Path(__file__).parents[1] / "stored/1"
SWEEPS = {
    "vocab-size-demo": "vocab_size=1024",
    "diffusion-steps-demo": "timesteps=1000",
    "lambda-ablation-demo-unsupervised": "no noise",
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = shutil.copytree(STORED, tmp_path_factory.mktemp("papers") / "runs")
    for stored, name in {"diffusion": "demo", "autoregressive": "demo-seed2"}.items():
        (root / stored).rename(root / name)
    (root / "unsupervised").rename(root / "demo-unsupervised")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        for run in (root / "demo", root / "demo-seed2", *root.glob("sweep/0*")):
            denoisemt.evaluate(run)  # for the uncased scores, and the hash of the test text
    for name, label in SWEEPS.items():
        record = shutil.copytree(root / "sweep", root / name) / "sweep.json"
        record.write_text(record.read_text().replace('"steps=20"', f'"{label}"'))
    return root


@pytest.fixture(scope="module")
def tables(root):
    return denoisemt.reproduce("demo", {"run.root": root})


def stored(run):
    return json.loads((run / "eval/test/scores.json").read_text())


def rows(markdown):
    lines = (line.strip("|").split("|") for line in markdown.splitlines() if line[:2] == "| ")
    return [[cell.strip() for cell in line] for line in lines]


def test_finished_runs_are_reported_with_their_own_budget(root, tables):
    assert len(re.findall("^## ", tables.markdown, re.MULTILINE)) == 6
    assert not list(root.rglob("ray.log"))
    assert re.search(r"Ours, demo: 1 \+ 1 layers of width 16 .* 300 steps", tables.markdown)
    assert "trained for 20 to 200 steps" in tables.markdown


def test_on_other_test_text_the_papers_figures_stand_apart(tables):
    found = rows(tables.markdown)
    paper = ["de-en, the paper's test set", "Paper, diffusion", "8.13", "34.7", "93.1", "7.17", ""]
    assert paper in found
    assert not [row for row in found if row[:2] == ["de-en", "Paper, diffusion"]]
    assert "Scores on different test text do not compare." in tables.markdown


def test_on_its_test_text_a_paper_stands_beside_our_uncased_scores(root, monkeypatch):
    results = stored(root / "demo")
    paper = replace(find_published("scores"), same_data=[*results["texts"].values()])
    monkeypatch.setattr(reproduction, "find_published", lambda _: paper)
    done = denoisemt.reproduce("demo", {"run.root": root}, tables=["scores"])
    header, ours, theirs, *_ = rows(done.markdown)
    row = results["scores"][0]
    assert header == ["Direction", "Model", "SacreBLEU", "chrF", "TER", "BLEU", "Cased SacreBLEU"]
    assert ours[:2] + ours[3:4] == ["de-en", "Ours, diffusion", f"{row['uncased_chrf']:.1f}"]
    assert theirs[:2] + theirs[3:4] == ["de-en", "Paper, diffusion", "**34.7**"]
    assert ("**" in theirs[4]) == (row["uncased_ter"] > 93.1)  # a lower TER is better
    assert r"de-en & Paper, diffusion & \textbf{8.13} & \textbf{34.7} &" in done.latex


def test_more_seeds_give_a_spread(root):
    done = denoisemt.reproduce("demo", {"run.root": root}, tables=["unsupervised"], seeds=1)
    assert "one seed" in done.markdown
    again = shutil.copytree(root / "demo-unsupervised", root / "demo-unsupervised-seed2")
    results = stored(again)
    results["scores"][0]["bleu"] += 2
    (again / "eval/test/scores.json").write_text(json.dumps(results))
    done = denoisemt.reproduce("demo", {"run.root": root}, tables=["unsupervised"], seeds=2)
    assert f"{results['scores'][0]['bleu'] - 1:.2f} ± 1.41" in done.markdown


def test_the_samples_are_the_runs_own(root, tables):
    sample = stored(root / "demo")["samples"][0]
    texts = [sample[key] for key in ("direction", "input", "reference", "prediction")]
    assert [*texts, f"{sample['sentence_bleu']:.1f}"] in rows(tables.markdown)


def test_each_published_row_is_one_run_in_mlflow_however_often_it_is_logged(root, tables):
    denoisemt.reproduce("demo", {"run.root": root}, tables=["vocab-size"])
    runs = MlflowClient(tables.tracking_uri).search_runs(["1"])
    assert len(runs) == 1 + 4 + 1 + 4 + 7
    assert {run.data.tags["published"][-6:] for run in runs} == {"(2021)", "(2018)"}
    (run,) = (run for run in runs if run.info.run_name == "Published: vocab_size=2048")
    assert (run.data.metrics["test/fr-en/uncased_sacrebleu"], run.data.params) == (9.83, {})


def test_the_script_prints_one_table_as_csv(root):
    script = Path(__file__).parents[2] / "jobs/reproduce.py"
    arguments = "demo", "--table", "lambda-ablation", "--format", "csv", f"run.root={root}"
    done = subprocess.run([sys.executable, script, *arguments], capture_output=True, check=True)
    cells = {
        (row["table"], row["by"], row["candidate"], row["direction"]): float(row["value"])
        for row in csv.DictReader(io.StringIO(done.stdout.decode()))
    }
    ours = stored(root / "sweep/01-steps=20-seed1")["scores"][1]["bleu"]
    assert cells["lambda-ablation", "Ours", "no noise", "en-de"] == ours
    assert cells["lambda-ablation", "Paper", "no noise", "en-de"] == 14.61
    assert b"In MLflow, lambda-ablation: http://127.0.0.1:5000/#/" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["tiny"], {}, "scale must be one of demo, multi30k, wmt-small, wmt, not 'tiny'"),
        (["demo"], {"tables": ["I"]}, "table must be one of scores, samples, "),
        (["demo", ["run.name=x"]], {}, "differ from table to table"),
    ],
)
def test_a_mistake_is_named(arguments, options, message):
    with pytest.raises(InputError, match=message):
        denoisemt.reproduce(*arguments, **options)


@pytest.mark.slow
@needs_latex
def test_the_latex_compiles_with_a_labelled_float_for_each_table(tables, tmp_path):
    assert tables.latex.count(r"\begin{table}") == 6
    assert re.findall(r"\\label\{tab:(.*?)\}", tables.latex) == list(reproduction.TABLES)
    compiled(tables.latex, tmp_path)
