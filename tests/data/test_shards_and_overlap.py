"""What counts as the same sentence, for new runs and for those that the first release stored."""

import json

import pytest

from bare import monolingual_job, pair_job, pairs_of, prepared
from denoisemt.runs.job import load_job


def text(lines):
    return "".join(f"{line}\n" for line in lines).encode()


def sides(pairs):
    return tuple(map(text, zip(*pairs, strict=True)))


def shards(folder, pairs, *settings):
    job = pair_job(folder, *sides(pairs))
    return [prepared(job, [f"data.parallel.0.shard={n}/2", *settings]) for n in (1, 2)]


def lines_of(corpus, index):
    side = corpus.monolingual[index]
    return [corpus.vocabulary.decode(side.sentence(row)) for row in range(len(side))]


REPEATED = [
    ("Ein Hund.", "A dog."),
    ("Ein Hund.", "A dog."),
    ("Eine Katze.", "A cat."),
    ("eine  katze !", "One cat!"),
    ("Eine Katze.", "The cat."),
    ("Ein Köter.", "A dog."),
    ("", "A bird."),
    ("Ein Vogel.", "A bird."),
]


def test_two_shards_share_no_sentence_on_either_side(tmp_path):
    first, second = shards(tmp_path, REPEATED)
    assert pairs_of(first) == [REPEATED[0], REPEATED[2], REPEATED[4]]
    assert pairs_of(second) == [REPEATED[7]]
    assert first.counts[0]["reasons"] == {"empty": 1}
    assert second.counts[0]["reasons"] == {"duplicate": 1, "in_other_shard": 2}
    whole = prepared(pair_job(tmp_path, *sides(REPEATED)))
    assert whole.counts[0]["reasons"] == {"empty": 1, "duplicate": 1}


def test_shards_that_keep_their_duplicates_warn_of_what_they_share(tmp_path, caplog):
    _, second = shards(tmp_path, REPEATED, "data.drop_duplicates=false")
    assert pairs_of(second) == REPEATED[1::2]
    (warning,) = (each.getMessage() for each in caplog.records if each.levelname == "WARNING")
    assert "3 rows of shard 2/2 have a sentence that another shard has too" in warning


def test_shards_of_aligned_files_hold_no_translations_though_lines_repeat(tmp_path):
    # Only the German repeats line 3, so numbering rows after dropping would shift the two apart.
    german = ["eins", "Eins.", "drei", "vier", "drei", "sechs", "sieben", "acht"]
    english = ["one", "One.", "three", "four", "five", "six", "seven", "eight"]
    job = monolingual_job(tmp_path, text(german), text(english), valid=(b"ein\n", b"on\n"))
    corpus = prepared(job, {"data.monolingual.0.shard": "1/2", "data.monolingual.1.shard": "2/2"})
    assert lines_of(corpus, 0) == ["eins", "drei", "sieben"]
    assert lines_of(corpus, 1) == ["four", "six", "eight"]


@pytest.mark.parametrize(
    ("trained", "tested", "same"),
    [
        ("Ein Hund läuft.", "Ein Hund läuft", True),
        ("Ja, er läuft!", "ja , er läuft .", True),
        ("„Geht’s?“ – Nein…", '"Geht\'s?" - Nein...', True),
        ("``Vier-Jahres-Plan''", "«Vier Jahres Plan»", True),
        ("狗在跑。", "狗 在 跑 ！", True),
        ("...", ". . .", True),
        ("...", "?!", False),
        ("5 €", "5 $", False),
        ("काम", "कम", False),
    ],
)
def test_overlap_ignores_punctuation_and_nothing_more(tmp_path, trained, tested, same):
    pairs = [("Anderes", "other"), (trained, "trained")]
    corpus = prepared(pair_job(tmp_path, *sides(pairs), test=sides([(tested, "tested")])))
    assert pairs_of(corpus) == (pairs[:1] if same else pairs)
    assert corpus.counts[0]["reasons"] == ({"overlap": 1} if same else {})


def job_where_the_rules_differ(folder):
    """Rows 2n and 2n + 1 are equal below row 20. The test set is row 25 without its stops."""
    numbers = [n // 2 if n < 20 else n for n in range(1, 61)]
    pairs = [(f"Satz {n}.", f"Line {n}.") for n in numbers]
    job = pair_job(folder, *sides(pairs), test=sides([("Satz 25", "Line 25")]))
    return load_job(job, {"data.parallel.0.shard": "1/2", "tokenizer.vocab_size": 290})


# What release 0.1.0 prepared from that job.
RELEASED = {
    "cache key": "2af7024265f83174004fd73c538466a2",
    "fingerprints": {
        f"data.parallel.0.{name}": digest
        for name, digest in {
            "train.de": "3b15fb874728b4ec575cab9854b3ecc2b16bb3fda1cd7e8a5daea9e82e13c056",
            "train.en": "d4ec1870ef7ca0422d9b150d856bf4ef82743f51dff6ec4866ac5bca2b9ba418",
            "test.de": "34ede00e43ee2b64d1b25328392ed646b0cd0affd5af01ae648323d72c62c200",
            "test.en": "d8504d9e09fe8e427880ff6f31a5f8d4ef4b12d88f6a3378a9ba4f48df4fbad7",
        }.items()
    },
    "rows": [0, *range(2, 10), *range(21, 60, 2)],
    "held out": ["Satz 1."],
    "last pieces": [" Lin", " Sat", " Line", " Satz", " 2", " 3", " 4", " 5", " 23", " 25", " 33"],
}


@pytest.mark.parametrize("record", ["run.json", "sweep.json"])
def test_a_stored_run_or_sweep_gets_the_data_that_it_had(tmp_path, record):
    job = job_where_the_rules_differ(tmp_path)
    new = job.prepare()
    assert new.counts[0]["reasons"] == {"duplicate": 9, "overlap": 1}

    job.folder.mkdir()
    (job.folder / record).write_text(json.dumps({"fingerprints": RELEASED["fingerprints"]}))
    old = job.prepare()
    assert old.folder.parent.name == RELEASED["cache key"]
    assert old.fingerprints == RELEASED["fingerprints"]
    assert pairs_of(old) == [(f"Satz {n}.", f"Line {n}.") for n in RELEASED["rows"]]
    assert old.directions("valid")[0].sources == RELEASED["held out"]
    pieces = old.vocabulary.tokenizer.get_vocab()
    assert (
        sorted(pieces, key=pieces.get)[-len(RELEASED["last pieces"]) :] == RELEASED["last pieces"]
    )

    (job.folder / record).write_text(json.dumps({"fingerprints": new.fingerprints}))
    assert job.prepare().folder == new.folder
