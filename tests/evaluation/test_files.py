"""Scoring and comparing plain files."""

import json

import pytest
from sacrebleu import BLEU, CHRF

import denoisemt
from commands import denoisemt as command
from denoisemt import InputError

REFERENCES = [f"it &apos;s the {n} th day of a long , cold year ." for n in range(40)]
CLOSE = [line.replace("cold", "warm") for line in REFERENCES]
FAR = [line.replace("a long , cold", "the") for line in REFERENCES]


@pytest.fixture
def files(tmp_path):
    for name, lines in {"reference": REFERENCES, "close": CLOSE, "far": FAR}.items():
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines))
    return tmp_path


def test_tokenize_names_sacrebleus_tokenizer(files):
    output = command("score", "close", "reference", "--tokenize", "none", "--json", cwd=files)
    scores = json.loads(output.stdout)
    assert scores["sacrebleu"] == BLEU(tokenize="none").corpus_score(CLOSE, [REFERENCES]).score
    assert scores["sacrebleu"] < denoisemt.score(CLOSE, REFERENCES).sacrebleu - 1
    assert scores["chrfpp"] == CHRF(word_order=2).corpus_score(CLOSE, [REFERENCES]).score
    with pytest.raises(InputError, match=r"tokenize must be one of .*13a.*, not 'moses'"):
        denoisemt.score(CLOSE, REFERENCES, tokenize="moses")


def test_compare_tests_two_files(files):
    arguments = "compare", "far", "close", "--reference", "reference", "--tokenize", "none"
    rows = json.loads(command(*arguments, "--json", cwd=files).stdout)
    assert {row["metric"]: row["better"] for row in rows} == dict.fromkeys(
        ("bleu", "sacrebleu", "ter", "chrf"), "second"
    )
    assert rows[1]["first"] == denoisemt.score(FAR, REFERENCES, tokenize="none").sacrebleu
    assert command(*arguments, cwd=files).stdout.startswith("| Metric")
    same = denoisemt.compare(files / "far", files / "far", reference=files / "reference")
    assert {(row.difference, row.better) for row in same} == {(0, None)}


def test_compare_names_a_mistake(files):
    (files / "short").write_text("one line\n")
    with pytest.raises(InputError, match=r"short against .*reference: 1 hypotheses, but 40"):
        denoisemt.compare(files / "far", files / "short", reference=files / "reference")
    with pytest.raises(InputError, match="give --reference"):
        denoisemt.compare(files / "far", files / "close")
