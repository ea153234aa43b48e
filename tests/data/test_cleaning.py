import os
from collections import Counter
from random import Random

import numpy as np
import pytest

import denoisemt
from bare import pair_job, pairs_of, prepared, trainer_for
from denoisemt import InputError
from denoisemt.base.randomness import shuffled
from denoisemt.data import sources
from denoisemt.data.epoch import Epoch
from denoisemt.data.tokenizing import encode_flat
from denoisemt.runs.job import load_job
from denoisemt.runs.record import save_config
from denoisemt.tracking.store import open_client


def sides(pairs):
    return tuple("".join(f"{x}\n" for x in side).encode() for side in zip(*pairs, strict=True))


def numbered(count, word="Satz"):
    return [(f"{word} {n}", f"{word.lower()} no. {n}") for n in range(count)]


def test_each_reason_is_counted_once_and_logged_to_mlflow(tmp_path):
    good = [*numbered(8), ("Satz 1", "another wording"), ("Ja", "yes it is so")]
    faulty = [
        ("", "empty"),
        ("", "empty"),
        ("Satz 2 ", "satz no. 2"),
        ("lang " * 200, "long " * 200),
        ("kurz", "far too many words " * 8),
        ("DER  test", "another translation"),
        ("ein anderer Satz", "The second reference"),
        ("Zur Wahl", "for choosing"),
    ]
    test = [("Der Test", "The test"), ("", ""), ("Der Test", "The test"), ("x " * 300, "y")]
    job = pair_job(
        tmp_path, *sides(good[:4] + faulty + good[4:]), valid=sides(faulty[-1:]), test=sides(test)
    )
    (tmp_path / "second.en").write_text("The second reference\n\nb\nc\n")
    job["data"]["parallel"][0]["test"][1] = ["test.en", "second.en"]
    train, valid, tested = denoisemt.prepare(job)
    assert pairs_of(prepared(job)) == good
    reasons = {"empty": 2, "duplicate": 1, "too_long": 1, "length_ratio": 1, "overlap": 3}
    assert (train["kept"], train["dropped"], train["reasons"]) == (10, 8, reasons)
    assert [(each["kept"], each["dropped"]) for each in (valid, tested)] == [(1, 0), (4, 0)]

    lengths = list(map(len, prepared(job).vocabulary.encode(german for german, _ in good)))
    expected = {"mean_length": np.mean(lengths), "max_length": max(lengths), "unknown_rate": 0}
    assert train["tokens"]["de"] == expected
    assert tested["tokens"]["de"]["unknown_rate"] > 0.3  # training has no x

    client = open_client(f"sqlite:///{tmp_path}/runs/mlflow.db")
    (run,) = client.search_runs([client.get_experiment_by_name("denoisemt").experiment_id])
    assert (run.info.run_name, run.info.status) == ("run (prepare)", "FINISHED")
    assert run.data.params["data/de-en/train/dropped_overlap"] == "3"
    assert run.data.params["data/de-en/train/de/max_length"] == str(max(lengths))

    lenient = ["data.max_ratio=null", "data.drop_duplicates=false", "data.drop_overlap=false"]
    assert prepared(job, lenient).counts[0]["reasons"] == {"empty": 2, "too_long": 1}


def test_a_script_that_takes_many_tokens_is_not_taken_for_a_bad_ratio(tmp_path):
    draw = Random(0)
    pairs = [
        ("".join(chr(draw.randrange(0x4E00, 0x9000)) for _ in range(12)), f"word {n}")
        for n in range(18)
    ]
    (count,) = prepared(pair_job(tmp_path, *sides(pairs)), ["tokenizer.vocab_size=320"]).counts
    assert count["tokens"]["de"]["mean_length"] > 6 * count["tokens"]["en"]["mean_length"]
    assert count["dropped"] == 0


def test_a_corpus_that_is_all_dropped_says_why(tmp_path):
    job = pair_job(tmp_path, *sides(numbered(3)), test=sides(numbered(3)))
    with pytest.raises(InputError, match=r"after dropping 3 overlap; see data\.drop_overlap"):
        prepared(job)


def test_with_no_validation_set_the_same_pairs_are_always_held_out(tmp_path):
    pairs = numbered(200)
    pairs += [(german, f"also {english}") for german, english in pairs]
    corpus = prepared(pair_job(tmp_path / "a", *sides(pairs)))
    forward, _ = corpus.directions("valid")
    held = list(zip(forward.sources, forward.references, strict=True))
    assert len(held) == 20
    assert pairs_of(corpus) == [pair for pair in pairs if pair[0] not in forward.sources]
    assert set(held) < set(pairs)

    other = pair_job(tmp_path / "b", *sides(pairs[::-1]))
    again = prepared(other, ["run.seed=9", "tokenizer.vocab_size=300"])
    assert again.directions("valid") == corpus.directions("valid")
    assert len(prepared(other, ["data.hold_out=5"]).directions("valid")[0].sources) == 5
    assert prepared(other, ["data.hold_out=0"]).directions("valid") == []


def test_a_run_is_validated_and_evaluated_on_what_it_held_out(tmp_path):
    settings = {"method.width": 16, "method.layers": 1, "train.steps": 2}
    job = load_job(pair_job(tmp_path, *sides(numbered(100))), settings)
    trainer = trainer_for(job)
    trainer.run()
    assert trainer.progress.best_bleu is not None
    (job.folder / "run.json").touch()
    save_config(job)
    scores = denoisemt.evaluate(job.folder, split="valid")
    assert [row.direction for row in scores] == ["de-en", "en-de"]
    assert (job.folder / "eval/valid/de-en.txt").read_text().count("\n") == 5


def test_the_tokenizer_s_sample_is_from_the_whole_corpus_and_no_test_text(tmp_path):
    pairs = numbered(2000, "Anfang") + numbered(2000, "Schluss") + numbered(400, "Verboten")
    job = pair_job(tmp_path, *sides(pairs), test=sides(pairs[-400:]))
    vocabulary = prepared(job, ["tokenizer.sample_size=200"]).vocabulary
    assert [len(x) == 1 for x in vocabulary.encode(["Anfang", "Schluss", "Verboten"])] == [1, 1, 0]
    assert vocabulary.size < prepared(job).vocabulary.size
    again = prepared(job, {"tokenizer.sample_size": 200, "run.root": tmp_path / "other"})
    assert again.vocabulary.tokenizer.to_str() == vocabulary.tokenizer.to_str()


@pytest.mark.parametrize("kind", ["lossless", "wordpiece"])
def test_encoding_word_by_word_gives_what_the_tokenizer_gives(tmp_path, kind):
    draw, parts = Random(0), ["ab", "Σ", "ü", "\u0301", "'", ".", "7", "狗", "\u200b", "\u180e"]
    parts += [" "] * 6 + list("\t\r\v\f\x1c\x85\xa0\u2028\u3000")
    lines = ["".join(draw.choices(parts, k=draw.randrange(12))) for _ in range(3000)]
    job = pair_job(tmp_path, *sides(zip(lines[:200], lines[200:400], strict=True)))
    vocabulary = prepared(job, {"tokenizer.kind": kind}).vocabulary
    tokens, lengths = encode_flat(vocabulary, lines)
    ours = [each.tolist() for each in np.split(tokens, np.cumsum(lengths)[:-1])]
    assert ours == vocabulary.encode(lines)


def test_a_large_file_is_hashed_once_and_again_when_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "REMEMBERED_BYTES", 0)
    path, reads = tmp_path / "text", []
    source = sources.Source("text", path)

    def compute():
        reads.append(path.read_text())
        return reads[-1]

    for number, text in enumerate(("one", "two")):
        path.write_text(text)
        os.utime(path, (number, number))
        assert [sources.remembered([source], "", compute, tmp_path) for _ in "ab"] == [text] * 2
    assert reads == ["one", "two"]


def test_a_preparation_that_fails_leaves_no_partial_corpus(tmp_path):
    job = pair_job(tmp_path, b"a\nb\n", b"x\n")
    with pytest.raises(InputError, match="not aligned"):
        prepared(job)
    assert [path.name for path in tmp_path.glob("runs/.cache/prepared/*/*")] in (
        [],
        ["corpus.lock"],
    )


@pytest.mark.parametrize("size", [1, 2, 3, 16, 17, 1000])
def test_the_lazy_shuffle_is_a_permutation(size):
    whole = shuffled(np.arange(size), size, 5)
    assert sorted(whole) == list(range(size))
    assert shuffled(np.arange(size)[::3], size, 5).tolist() == whole[::3].tolist()


def test_the_lazy_shuffle_is_uniform():
    counts = Counter(int(shuffled(np.array([3]), 10, key)[0]) for key in range(1000))
    assert sum((n - 100) ** 2 / 100 for n in counts.values()) < 27.9  # χ², 9 degrees, p = 0.001
    order = shuffled(np.arange(10_000), 45_000_000, 1)
    assert abs(np.corrcoef(order[1:], order[:-1])[0, 1]) < 0.04
    assert order.mean() == pytest.approx(22_500_000, rel=0.02)


def test_weights_set_how_often_each_corpus_is_drawn_and_a_pair_is_balanced_as_one(tmp_path):
    entries = []
    for word, language, size in (("Gross", "de", 70), ("Klein", "de", 10), ("Autre", "fr", 40)):
        rows = "".join(f"{a}\t{b}\n" for a, b in numbered(size, word))
        (tmp_path / f"{word}.tsv").write_text(rows)
        entries.append({"languages": [language, "en"], "train": f"{word}.tsv"})
    data = {"root": str(tmp_path), "parallel": entries, "hold_out": 0}
    job = {"run": {"root": str(tmp_path)}, "data": data}

    def drawn(corpus, epoch):
        examples = [epoch.example(each) for i in range(len(epoch)) for each in epoch.batch(i)]
        assert len({each.key for each in examples}) == len(examples)
        lines = Counter(corpus.vocabulary.decode(each.source) for each in examples)
        return [[n for x, n in lines.items() if x.startswith(w)] for w in ("Gr", "Kl", "Au")]

    corpus = prepared(job)
    balanced = Epoch(corpus, 1, 0, batch_size=7, balance=True, by_length=True)
    assert drawn(corpus, balanced) == [[1] * 35, [1] * 5, [1] * 40]
    weights = {"data.parallel.0.weight": 0.5, "data.parallel.1.weight": 2.5, "data.balance": False}
    weighted = drawn(corpus, trainer_for(load_job(job, weights)).epoch)
    assert list(map(sorted, weighted)) == [[1] * 35, [2] * 5 + [3] * 5, [1] * 40]
