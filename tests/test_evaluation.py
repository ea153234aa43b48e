import re

import pytest

import denoisemt
from bare import pair_job, records, small_job, trainer_for
from denoisemt import InputError
from denoisemt.evaluation.metrics import normalised_bleu
from denoisemt.evaluation.results import Sample
from denoisemt.reports.tables import samples_text
from denoisemt.text.normalisation import normalise


@pytest.fixture
def run(trained):
    return trained["reparameterised"]


def test_rows_are_the_scores_of_what_translate_gives(run, root, german):
    rows = denoisemt.evaluate(run)
    assert [(row.direction, row.zero_shot) for row in rows] == [
        *((name, False) for name in ("de-en", "en-de", "fr-en", "en-fr")),
        *((name, True) for name in ("de-fr", "fr-de")),
    ]
    references = (root / ".cache/demo/test.en").read_text().splitlines()
    answers = denoisemt.load(run).translate(german, "de", "en")
    expected = denoisemt.score(answers, map(normalise, references))
    row = rows[0]
    assert (row.sacrebleu, row.ter, row.chrf) == (expected.sacrebleu, expected.ter, expected.chrf)
    assert row.bleu == normalised_bleu(answers, references)
    assert row.signature == f"{expected.signature} refs:normalised"


def test_a_very_long_held_out_line_is_named_and_scored(run, root, german, tmp_path, caplog):
    english = (root / ".cache/demo/test.en").read_text().splitlines()
    sides = [f"{side[0]}\n\n{' '.join((side * 3)[:560])}\n".encode() for side in (german, english)]
    data = pair_job(tmp_path, *sides, valid=sides)["data"]
    rows = denoisemt.evaluate(run, {"data": data}, split="valid")
    assert re.search(r"valid\.de: translated in pieces.*line 3 \(5\d\d\d tokens\)", caplog.text)
    assert rows[0].chrf > 30
    assert rows[0].ter < 100

    files = [str(tmp_path / "valid.de"), str(tmp_path / "valid.en")]
    job = small_job(
        root, "long-line", overrides={"data.parallel.0.valid": files, "train.steps": 30}
    )
    trainer_for(job).run()
    assert records(job.folder, "valid/bleu")[0]["valid/de-en/bleu"] > 0


def test_a_missing_set_is_refused(run):
    with pytest.raises(InputError, match="must be valid or test"):
        denoisemt.evaluate(run, split="train")
    with pytest.raises(InputError, match="has valid files"):
        denoisemt.evaluate(run, [f"data.parallel.{i}.valid=null" for i in (0, 1)], split="valid")


def test_samples_cannot_command_a_terminal():
    text = samples_text([Sample("de-en", 1, "a\x1b[2Jb", "c\rd", "e", 0.0)])
    assert "a [2Jb" in text
    assert "c d" in text
