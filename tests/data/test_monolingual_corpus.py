from collections import Counter

import pytest

import denoisemt
from bare import monolingual_job, prepared
from denoisemt import InputError
from denoisemt.data.epoch import Epoch
from denoisemt.runs.job import load_job

HALVES = {"data.monolingual.0.shard": "1/2", "data.monolingual.1.shard": "2/2"}


def numbered(word, count, blank=()):
    return "".join("\n" if n in blank else f"{word} {n}\n" for n in range(1, count + 1)).encode()


def numbers(corpus, side):
    text = corpus.monolingual[side]
    lines = (corpus.vocabulary.decode(text.sentence(row)) for row in range(len(text)))
    return [int(line.split()[1]) for line in lines]


def test_the_halves_share_no_line_number_though_cleaning_drops_different_lines(tmp_path):
    texts = numbered("zeile", 40, blank=(1, 6)), numbered("line", 40, blank=(10,))
    job = monolingual_job(tmp_path, *texts, valid=(b"zeile\n", b"line\n"))
    corpus = prepared(job, HALVES)
    assert numbers(corpus, 0) == list(range(3, 41, 2))
    assert numbers(corpus, 1) == [n for n in range(2, 41, 2) if n != 10]
    assert len(numbers(prepared(job), 0)) == 38


@pytest.mark.parametrize("name", ["", "-de", "-paper"])
def test_the_multi30k_jobs_take_disjoint_halves(name):
    entries = load_job(f"multi30k-unsupervised{name}").data.monolingual
    assert [entry.shard for entry in entries] == ["1/2", "2/2"]


def test_with_no_valid_file_lines_are_held_out_of_the_shard(tmp_path):
    job = monolingual_job(tmp_path, numbered("zeile", 200), numbered("line", 200))
    corpus = prepared(job, HALVES)
    held = [int(line.split()[1]) for line in corpus.round_trip_lines()["de"]]
    assert len(held) == 10
    assert sorted(held + numbers(corpus, 0)) == list(range(1, 201, 2))
    again = prepared(job, HALVES | {"run.root": tmp_path / "other", "run.seed": 2})
    assert again.round_trip_lines() == corpus.round_trip_lines()


def test_an_epoch_has_each_sentence_once_and_never_two_languages_in_an_example(tmp_path):
    job = monolingual_job(tmp_path, numbered("zeile", 9), numbered("line", 5), valid=(b"a", b"b"))
    corpus = prepared(job)
    for balance, sizes in ((True, [5, 5]), (False, [9, 5])):
        epoch = Epoch(corpus, 1, 0, batch_size=4, balance=balance, by_length=True)
        examples = [epoch.example(each) for i in range(len(epoch)) for each in epoch.batch(i)]
        assert len({tuple(each.source) for each in examples}) == sum(sizes)
        assert Counter(each.languages for each in examples) == {(0, 0): sizes[0], (1, 1): sizes[1]}


def test_prepare_counts_each_text(tmp_path):
    job = monolingual_job(tmp_path, numbered("zeile", 21, blank=(2,)), numbered("line", 10))
    counts = [(*c["languages"], c["split"], c["kept"], c["dropped"]) for c in prepared(job).counts]
    assert counts == [
        ("de", "train", 18, 1),
        ("en", "train", 9, 0),
        ("de", "valid", 2, 0),
        ("en", "valid", 1, 0),
    ]


@pytest.mark.parametrize(
    ("german", "valid", "message"),
    [
        (b"\n \n", b"a\n", r"train\.de: no line is left after dropping 2 empty$"),
        (b"a\nb\n", None, r"train\.de: .* too few to hold some out; name a valid file"),
        (b"a\n", b"\n", r"valid\.de is empty"),
        (b"a\ncaf\xe9\n", b"a\n", r"train\.de, line 2: byte 0xe9 is not UTF-8"),
        (b"a " * 200, b"a\n", r"train\.de: no line is left"),
    ],
)
def test_a_text_that_cannot_be_used_is_named(tmp_path, german, valid, message):
    with pytest.raises(InputError, match=message):
        denoisemt.prepare(monolingual_job(tmp_path, german, b"x\n", valid=(valid, b"y\n")))
