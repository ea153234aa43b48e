"""Reports, comparisons and resuming, on a sweep whose trials were trained without Ray."""

import csv
import io
import json
import re
import shutil
import subprocess
import sys
from statistics import fmean, stdev

import pandas
import pytest
from mlflow import MlflowClient

import commands
import denoisemt
from bare import records
from denoisemt import InputError
from denoisemt.evaluation import formats
from denoisemt.evaluation.significance import Output, paired_bootstrap
from sweeping import small_space, train_bare

ODD = "=slow | $x_1$ & 50% <b>"
SPACE = small_space(
    settings={"train.steps": 120, "decode.steps": 2, "method.noise": "mask", "method.timesteps": 6},
    variants={"quick": {}, ODD: {"train.learning_rate": 0.0002, "train.muon_rate": 0.0002}},
    seeds=[1, 2],
    decodings={"all T": {"decode.steps": None}},
    decoding_lines=5,
    published={"source": "A paper", "data": "News", "scores": {"quick": {"ter": {"de-en": 93.1}}}},
)


@pytest.fixture(scope="module")
def place(root):
    return {"run.root": root, "run.name": "reported"}


@pytest.fixture(scope="module")
def swept(place):
    train_bare(SPACE, place)
    return denoisemt.sweep(SPACE, place)


def trials(swept, number):
    return sorted(swept.folder.glob(f"0{number}-*"))


def stored(trial, metric, folder="test"):
    rows = json.loads((trial / "eval" / folder / "scores.json").read_text())["scores"]
    return {row["direction"]: row[metric] for row in rows}


def cell(swept, *place):
    return swept.report.scores.set_index(["candidate", "set", "direction", "metric"]).loc[place]


def test_means_deviations_and_differences_are_computed_over_seeds(swept):
    quick, slow = ([fmean(stored(t, "chrf").values()) for t in trials(swept, n)] for n in (1, 2))
    row = cell(swept, ODD, "test", "mean", "chrf")
    error = (stdev(quick) ** 2 / 2 + stdev(slow) ** 2 / 2) ** 0.5
    assert list(row[["mean", "sd", "seeds", "difference", "error"]]) == pytest.approx(
        [fmean(slow), stdev(slow), 2, fmean(slow) - fmean(quick), error]
    )
    assert f" {fmean(slow):.2f} ± {stdev(slow):.2f} |" in swept.report.markdown


def test_the_best_is_chosen_on_validation(swept):
    scores = [
        records(t, "valid/bleu")[-1]["valid/bleu"] for t in trials(swept, 1) + trials(swept, 2)
    ]
    assert list(swept.report.trials.score) == scores
    assert swept.report.best == "quick"


def test_published_figures_stand_in_brackets(swept):
    assert swept.report.scores.published.dropna().tolist() == [93.1]
    assert re.search(r"\| quick +\| [\d.]+ ± [\d.]+ \(93.10\) \|", swept.report.markdown)
    assert swept.report.markdown.count("A paper, on News.") == 1


def test_a_decoding_scores_the_first_lines_with_all_t_steps(swept):
    sources, references = (
        (swept.folder.parent / f".cache/demo/test.{side}").read_text().splitlines()[:5]
        for side in ("de", "en")
    )
    answers = [
        denoisemt.load(trial, ["decode.steps=6"]).translate(sources, "de", "en")
        for trial in trials(swept, 1)
    ]
    expected = fmean(denoisemt.score(each, references).chrf for each in answers)
    assert cell(swept, "quick", "all T", "de-en", "chrf")["mean"] == pytest.approx(expected)


def test_compare_agrees_with_sacrebleus_own_command(swept):
    first, second = trials(swept, 1)
    output = commands.denoisemt("compare", first, second / "model", "--json")
    ours = {r["metric"]: r for r in json.loads(output.stdout) if r["direction"] == "de-en"}
    files = [trial / "eval/test/de-en.txt" for trial in (first, second)]
    reference = swept.folder.parent / ".cache/demo/test.en"
    options = ["-m", "bleu", "chrf", "ter", "--paired-bs", "-f", "text"]
    command = [sys.executable, "-m", "sacrebleu", reference, "-i", *files, *options]
    theirs = subprocess.run(command, capture_output=True, check=True).stdout.decode()
    expected = [f"{ours[metric]['p']:.4f}" for metric in ("sacrebleu", "chrf", "ter")]
    assert re.findall(r"\(p = ([\d.]+)\)", theirs) == expected
    assert ours["ter"]["second"] == stored(second, "ter")["de-en"]


def test_the_report_has_the_largest_p_of_the_seeds(swept):
    pairs = [
        denoisemt.compare(*pair) for pair in zip(trials(swept, 1), trials(swept, 2), strict=True)
    ]
    for rows in zip(*pairs, strict=True):
        found = cell(swept, ODD, "test", rows[0].direction, rows[0].metric).p
        assert found == max(row.p for row in rows)
    assert {row.better for row in pairs[0] if row.direction == "de-en"} == {"first"}
    assert "†" in swept.report.markdown


def test_compare_shows_the_lines_that_each_run_wins_by_most(swept):
    runs = trials(swept, 1)
    source, reference = (swept.folder.parent / f".cache/demo/test.{x}" for x in ("de", "en"))
    first, second = (
        [x.chrf for x in denoisemt.score_sentences(run / "eval/test/de-en.txt", reference)]
        for run in runs
    )
    lines = denoisemt.compare(*runs, show=200).lines
    top = next(x for x in lines if (x["direction"], x["better"]) == ("de-en", "first"))
    assert top["first_chrf"] - top["second_chrf"] == max(map(float.__sub__, first, second))
    for side, path in {"source": source, "reference": reference}.items():
        assert top[side] == path.read_text(encoding="utf-8").splitlines()[top["line"] - 1]


def test_a_sweeps_folder_stands_for_its_best_trial(swept, tmp_path):
    table = swept.report.trials
    best = swept.folder / table.name[table[table.candidate == "quick"].score.idxmax()]
    german = (swept.folder.parent / ".cache/demo/test.de").read_text(encoding="utf-8").splitlines()
    answers = denoisemt.load(swept.folder).translate(german, "de", "en")
    assert answers == (best / "eval/test/de-en.txt").read_text(encoding="utf-8").splitlines()
    assert denoisemt.evaluate(swept.folder)[0].chrf == stored(best, "chrf")["de-en"]
    text = (swept.folder / "sweep.json").read_text().replace('"finished"', '"running"')
    (tmp_path / "sweep.json").write_text(text)
    with pytest.raises(InputError, match="no candidate whose trials all finished"):
        denoisemt.load(tmp_path)


def test_a_run_does_not_differ_from_itself(swept):
    first = trials(swept, 1)[0]
    assert {(row.p, row.better) for row in denoisemt.compare(first, first)} == {(1.0, None)}


def test_only_outputs_with_the_same_references_get_a_p_value():
    lines = [f"The cat number {n} sat down." for n in range(20)]
    others = [Output(lines, [lines], False), Output(lines, [lines[::-1]], True)]
    (only,), none = paired_bootstrap(Output(lines, [lines], True), others)
    assert (only.metric, only.p, none) == ("bleu", 1.0, [])


def test_compare_refuses_other_references_and_missing_scores(swept):
    first, second = trials(swept, 1)
    with pytest.raises(InputError, match="or its references have changed"):
        denoisemt.compare(first, second, ["data.parallel.0.test=[valid.de, valid.en]"])
    with pytest.raises(InputError, match="evaluate RUN --set valid"):
        denoisemt.compare(first, second, split="valid")


def test_a_moved_sweep_gives_the_same_report_in_every_format(swept, tmp_path):
    moved = shutil.copytree(swept.folder, tmp_path / "reported")
    output = commands.denoisemt("report", moved, "--format", "csv")
    assert output.stdout == swept.report.csv == (moved / "report/scores.csv").read_text()
    assert (moved / "report/report.md").read_text().startswith(swept.report.markdown)
    assert (moved / "report/report.tex").read_text().count(r"\label{tab:reported-") == 6
    for plot in ("scores", "curves"):
        assert (moved / f"report/{plot}.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="is not a sweep's folder"):
        denoisemt.report(trials(swept, 1)[0] / "model")


def test_a_label_is_escaped_in_every_format(swept):
    assert r"| =slow \| \$x_1\$ \& 50% \<b> " in swept.report.markdown
    assert r"=slow \textbar{} \$x\_1\$ \& 50\% \textless{}b\textgreater{} " in swept.report.latex
    names = {row["candidate"] for row in csv.DictReader(io.StringIO(swept.report.csv))}
    assert names == {"quick", f"'{ODD}"}
    assert formats.csv(pandas.DataFrame({"difference": [-1.5]})) == "difference\n-1.5\n"


def test_a_finished_sweep_repeats_no_trial_and_logs_all_to_a_new_store(swept, place, tmp_path):
    assert denoisemt.sweep(SPACE, place).mlflow_run_id == swept.mlflow_run_id
    sent = denoisemt.sweep(SPACE, place | {"tracking.uri": f"sqlite:///{tmp_path}/other.db"})
    for each in (swept, sent):
        query = f"tags.mlflow.parentRunId = '{each.mlflow_run_id}'"
        children = MlflowClient(each.tracking_uri).search_runs(["1"], query)
        scores = sorted(run.data.metrics["sweep/score"] for run in children)
        assert scores == sorted(round(each, 4) for each in swept.report.trials.score)
    assert not (swept.folder / "ray.log").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"train.steps": 130}, "train.steps was 120, now 130"),
        ({"sweep.seeds": [1]}, "seed 2 is gone"),
        ({"sweep.metric": "valid/de-en/bleu"}, "sweep.metric was valid/bleu"),
        ({"sweep.variants.quick": {"method.heads": 2}}, "the variant quick was"),
        (
            {"data.parallel.0.valid": ["test.de", "test.en"]},
            "the text of data.parallel.0.valid.de has changed",
        ),
    ],
)
def test_resuming_is_refused_if_the_trials_would_not_be_comparable(swept, place, change, message):
    before = (swept.folder / "sweep.json").read_bytes()
    with pytest.raises(InputError, match=message):
        denoisemt.sweep(SPACE, place | change)
    assert (swept.folder / "sweep.json").read_bytes() == before


def test_a_runs_model_loads_with_pyfunc_and_translates(swept, monkeypatch):
    from mlflow import pyfunc

    trial = trials(swept, 1)[0]
    run_id = next(iter(json.loads((trial / "run.json").read_text())["mlflow_runs"].values()))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", swept.tracking_uri)
    model, translator = pyfunc.load_model(f"runs:/{run_id}/model"), denoisemt.load(trial)
    german, english = ["Die Katze sieht einen Ball.", "", "Der Hund schläft."], "The cat sleeps."
    expected = translator.translate(german, "de", "en")
    assert model.predict(german, {"source": "de", "target": "en"}) == expected
    table = pandas.DataFrame(
        {"text": [english, german[0]], "source": ["en", "de"], "target": ["de", "en"]}, index=[7, 7]
    )
    assert model.predict(table) == [*translator.translate([english], "en", "de"), expected[0]]
    with pytest.raises(InputError, match="no source is given"):
        model.predict(german)
