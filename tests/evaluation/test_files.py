"""Scoring and comparing plain files."""

import json

import pytest
from sacrebleu import BLEU, CHRF, sentence_bleu, sentence_chrf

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
    assert rows[0]["first"] == denoisemt.score(FAR, REFERENCES, tokenize="none").sacrebleu
    assert command(*arguments, cwd=files).stdout.startswith("| Metric")
    same = denoisemt.compare(files / "far", files / "far", reference=files / "reference")
    assert {(row.difference, row.better) for row in same} == {(0, None)}


def test_compare_names_a_mistake(files):
    (files / "short").write_text("one line\n")
    with pytest.raises(InputError, match=r"short against .*reference: 1 hypotheses, but 40"):
        denoisemt.compare(files / "far", files / "short", reference=files / "reference")
    with pytest.raises(InputError, match="give --reference"):
        denoisemt.compare(files / "far", files / "close")


def test_score_gives_sacrebleus_scores_of_each_sentence(files):
    output = command("score", "close", "reference", "far", "--sentences", cwd=files).stdout
    assert [*map(json.loads, output.splitlines())] == [
        {"line": n, "sacrebleu": sentence_bleu(x, ys).score, "chrf": sentence_chrf(x, ys).score}
        for n, (x, *ys) in enumerate(zip(CLOSE, REFERENCES, FAR, strict=True), 1)
    ]
    (short,) = denoisemt.score_sentences(["Café"], ["cafe"], uncased=True)
    assert (short.sacrebleu, short.chrf) == pytest.approx((100, 100))


def test_compare_shows_the_lines_that_each_file_wins_by_most(files):
    (files / "mixed").write_text("\n".join([REFERENCES[0], "\x1b[2J", FAR[2], *CLOSE[3:]]) + "\n")
    paths = files / "close", files / "mixed"
    found = denoisemt.compare(*paths, reference=files / "reference", show=3).lines
    assert [(x["better"], x["line"]) for x in found] == [("first", 2), ("first", 3), ("second", 1)]
    output = command("compare", *paths, "--reference", files / "reference", "--show", 1).stdout
    assert f"  reference   {REFERENCES[1]}\n  first       {CLOSE[1]}\n  second       [2J" in output
    assert (output.count(" is better: line "), "source" in output) == (2, False)
