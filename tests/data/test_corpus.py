import gzip
import threading
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import denoisemt
from bare import pair_job, pairs_of, prepared, small_job
from denoisemt import InputError
from denoisemt.data.epoch import Epoch
from denoisemt.data.lines import MAX_LINE_BYTES, read_lines
from denoisemt.data.preparation import prepare_corpus

GERMAN = "Ein Hund läuft.\nZwei Katzen schlafen.\nDas Café ist zu.\n".encode()
ENGLISH = b"A dog runs.\nTwo cats sleep.\nThe cafe is closed.\n"
PAIRS = list(zip(GERMAN.decode().splitlines(), ENGLISH.decode().splitlines(), strict=True))


@pytest.mark.parametrize("inside", ["\r", "\x85", "\u2028", "\x0b", "\x0c"])
def test_only_a_newline_ends_a_line(tmp_path, inside):
    job = pair_job(tmp_path, f"a{inside}b\nc\n".encode(), f"x\ny{inside}z\n".encode())
    assert pairs_of(prepared(job)) == [(f"a{inside}b", "x"), ("c", f"y{inside}z")]


def test_a_shard_takes_pairs_by_line_number(tmp_path):
    job = pair_job(tmp_path, GERMAN, ENGLISH)
    for shard, pairs in (("1/2", PAIRS[::2]), ("2/2", PAIRS[1::2]), ("1/1", PAIRS)):
        assert pairs_of(prepared(job, {"data.parallel.0.shard": shard})) == pairs
    with pytest.raises(InputError, match="shard 4/5 has no lines"):
        prepared(job, {"data.parallel.0.shard": "4/5"})


@pytest.mark.parametrize("empty", ["", " \t", "\xa0"])
def test_a_pair_with_an_empty_side_is_dropped_whole_and_counted(tmp_path, empty):
    job = pair_job(tmp_path, f"eins\n{empty}\ndrei\nvier\n".encode(), b"one\ntwo\n\nfour\n")
    assert pairs_of(prepared(job)) == [("eins", "one"), ("vier", "four")]
    (count,) = prepared(job).counts
    assert (count["kept"], count["dropped"], count["reasons"]) == (2, 2, {"empty": 2})


def test_only_training_pairs_are_dropped_for_length(tmp_path):
    sides = b"a\n\n" + b"b " * 200 + b"\n", b"x\ny\nz\n"
    train, valid = prepared(
        pair_job(tmp_path, *sides, valid=sides), ["data.drop_overlap=false"]
    ).counts
    assert (train["kept"], train["reasons"]) == (1, {"empty": 1, "too_long": 1})
    assert (valid["kept"], valid["dropped"]) == (3, 0)


@pytest.mark.parametrize("split", ["train", "valid", "test"])
def test_unequal_sides_are_refused_with_both_files_and_counts(tmp_path, split):
    splits = {"train": (GERMAN, ENGLISH), split: (GERMAN, ENGLISH + b"more\nlines\n")}
    job = pair_job(tmp_path, *splits.pop("train"), **splits)
    with pytest.raises(InputError, match=rf"{split}\.de has 3 lines, but .*{split}\.en has 5"):
        denoisemt.prepare(job)


def test_stray_blank_lines_are_given_as_the_cause(tmp_path):
    with pytest.raises(InputError, match="the longer has 2, from line 4"):
        denoisemt.prepare(pair_job(tmp_path, GERMAN, ENGLISH + b"\n\n"))


def test_bytes_that_are_not_utf_8_are_refused_before_training(tmp_path):
    job = pair_job(tmp_path, b"gut\n" * 499 + b"caf\xe9\n" + b"gut\n", b"good\n" * 501)
    with pytest.raises(InputError, match=r"train\.de, line 500: byte 0xe9 is not UTF-8"):
        denoisemt.train(job, {"cluster.workers": 1})
    assert not (tmp_path / "runs/run").exists()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.rstrip(b"\n"),
        lambda text: text.replace("ä".encode(), "a\u0308".encode()),
    ],
    ids=["byte-order mark", "CRLF", "no final newline", "decomposed accents"],
)
def test_a_file_saved_another_way_gives_the_clean_result(tmp_path, save):
    clean = prepared(pair_job(tmp_path / "clean", GERMAN, ENGLISH))
    other = prepared(pair_job(tmp_path / "mes données", save(GERMAN), ENGLISH))
    assert pairs_of(other) == PAIRS
    assert other.training[0][0].tokens.tolist() == clean.training[0][0].tokens.tolist()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a\nb\n".encode("utf-16"), "line 1: byte 0xff is not UTF-8"),
        ("a\nb\n".encode("utf-16-le"), "line 1: holds a NUL byte"),
        (b"a\rb\rc\r", "line 1: lines end in CR alone"),
        (b"a\n" + b"b" * (MAX_LINE_BYTES + 1), "line 2: longer than the limit"),
    ],
    ids=["UTF-16", "UTF-16 with no mark", "CR", "huge line"],
)
def test_text_that_would_be_misread_is_refused(tmp_path, content, cause):
    (tmp_path / "text").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        list(read_lines(tmp_path / "text"))


def test_a_missing_or_cut_file_is_named(tmp_path):
    job = pair_job(tmp_path, GERMAN, ENGLISH)
    with pytest.raises(InputError, match=r"absent\.de: No such file"):
        prepared(job, ["data.parallel.0.train.0=absent.de"])
    (tmp_path / "cut.gz").write_bytes(gzip.compress(GERMAN)[:-12])
    with pytest.raises(InputError, match=r"cut\.gz: Compressed file ended"):
        prepared(job, ["data.parallel.0.train.0=cut.gz"])


def test_gzipped_files_behind_a_url_are_fetched_once(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    job = pair_job(tmp_path, GERMAN, ENGLISH)
    (tmp_path / "my train.de.gz").write_bytes(gzip.compress(GERMAN))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        remote = {
            "data.root": f"http://me:secret@127.0.0.1:{server.server_port}",
            "data.parallel.0.train.0": "my train.de.gz",
        }
        assert pairs_of(prepared(job, remote)) == PAIRS
        with pytest.raises(InputError, match=r"^http://127.0.0.1:\d+/absent: HTTP 404"):
            prepared(job, remote | {"data.parallel.0.train.0": "absent"})
        server.shutdown()
    assert pairs_of(prepared(job, remote)) == PAIRS


def test_an_edited_file_is_read_again(tmp_path):
    before = prepared(pair_job(tmp_path, GERMAN, ENGLISH))
    after = prepared(pair_job(tmp_path, GERMAN.replace(b"Hund", b"Wolf"), ENGLISH))
    assert pairs_of(after)[0] == ("Ein Wolf läuft.", "A dog runs.")
    assert before.fingerprints != after.fingerprints


@pytest.fixture
def demo(root):
    job = small_job(root, "unused")
    return prepare_corpus(job.data, job.tokenizer, job.cache)


def examples_of(corpus, number, **options):
    options = {"batch_size": 50, "balance": True, "by_length": True} | options
    epoch = Epoch(corpus, 1, number, **options)
    return [[epoch.example(member) for member in epoch.batch(i)] for i in range(len(epoch))]


def sources_by_direction(corpus, batches):
    languages = corpus.vocabulary.languages
    sources = {}
    for example in (example for batch in batches for example in batch):
        direction = "-".join(languages[index] for index in example.languages)
        sources.setdefault(direction, Counter())[tuple(example.source)] += 1
    return sources


def test_each_epoch_draws_the_larger_corpus_down_afresh_in_both_directions(demo):
    first, second = (sources_by_direction(demo, examples_of(demo, number)) for number in (0, 1))
    assert {name: len(drawn) for name, drawn in first.items()} == dict.fromkeys(
        ["de-en", "en-de", "fr-en", "en-fr"], 12_000
    )
    assert first["de-en"] == second["de-en"]
    # Two draws of 12,000 from 16,000 share 9,000, give or take 24.
    assert len(first["fr-en"] & second["fr-en"]) == pytest.approx(9_000, abs=150)
    whole = sources_by_direction(demo, examples_of(demo, 0, balance=False))
    assert whole["fr-en"].total() == 16_000


def test_batches_by_length_hold_little_padding(demo):
    def padding(batches):
        sides = [(batch, side) for batch in batches for side in ("source", "target")]
        lengths = [[len(getattr(example, side)) for example in batch] for batch, side in sides]
        return 1 - sum(map(sum, lengths)) / sum(max(each) * len(each) for each in lengths)

    assert padding(examples_of(demo, 0)) < 0.04
    assert padding(examples_of(demo, 0, by_length=False)) > 0.25


@pytest.mark.slow
def test_real_corpora_give_their_published_counts(real_data, tmp_path):
    assert len(list(read_lines(next((real_data / "wmt").glob("newstest2009.de*"))))) == 2525
    overrides = {"data.root": real_data / "multi30k", "run.root": tmp_path}
    counts = prepared("multi30k-diffusion", overrides).counts
    assert {(row["split"], row["kept"] + row["dropped"]) for row in counts} == {
        ("train", 29_000),
        ("valid", 1014),
        ("test", 1000),
    }
