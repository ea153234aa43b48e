"""Members of tar and zip archives as sources."""

import gzip
import io
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pyarrow
import pyarrow.parquet
import pytest

from bare import monolingual_job, pair_job, pairs_of, prepared
from denoisemt import InputError
from denoisemt.data.lines import MAX_LINE_BYTES
from denoisemt.data.sources import REMEMBERED_BYTES, locate_file

GERMAN, ENGLISH = "Ein Hund läuft.\nEs regnet.\n".encode(), b"A dog runs.\nIt rains.\n"
PAIRS = [("Ein Hund läuft.", "A dog runs."), ("Es regnet.", "It rains.")]
MEMBERS = {"./de-en/my train.de": GERMAN, "./de-en/train.en.gz": gzip.compress(ENGLISH)}
TRAIN = "data.parallel.0.train"


def pack(path, members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return
    compression = {".tar": "", ".tgz": "gz"}.get(path.suffix, path.suffix[1:])
    with tarfile.open(path, f"w:{compression}") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))


@pytest.mark.parametrize("name", ["a.tgz", "a.v1.tar.gz", "a.tar.xz", "a.tar", "a.zip"])
def test_members_give_the_pairs_and_fingerprints_of_the_plain_files(tmp_path, name):
    job = pair_job(tmp_path, GERMAN, ENGLISH)
    pack(tmp_path / name, MEMBERS)
    corpus = prepared(job, {TRAIN: [f"{name}/de-en/my train.de", f"{name}/train.en.gz"]})
    assert pairs_of(corpus) == PAIRS
    assert corpus.fingerprints == prepared(job).fingerprints


def test_a_member_may_be_a_table_a_glob_or_monolingual_text(tmp_path):
    rows = [{"en": english, "de": german} for german, english in PAIRS]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), table := io.BytesIO())
    members = {"x/a.parquet": table.getvalue(), "x/a.csv": b"en,de\nYes,Ja\n"}
    members |= {"x/2.de": b"Nein\n", "x/1.de": GERMAN, "x/1.en": ENGLISH, "x/2.en": b"No\n"}
    pack(tmp_path / "a.tgz", members | {"x/._1.de": b"\0"})
    job = pair_job(tmp_path, b"", b"")
    assert pairs_of(prepared(job, {TRAIN: "a.tgz/a.parquet"})) == PAIRS
    assert pairs_of(prepared(job, {TRAIN: "a.tgz/a.csv"})) == [("Ja", "Yes")]
    globbed = prepared(job, {TRAIN: ["a.tgz/*.de", "a.tgz/x/?.en"]})
    assert pairs_of(globbed) == [*PAIRS, ("Nein", "No")]
    job = monolingual_job(tmp_path, b"", ENGLISH, valid=(b"Ja\n", b"Yes\n"))
    assert len(prepared(job, {"data.monolingual.0.train": "a.tgz/1.de"}).monolingual[0]) == 2


def test_an_archive_at_a_url_or_in_storage_is_fetched_once(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    job = pair_job(tmp_path, b"", b"")
    pack(tmp_path / "a.tar.gz", MEMBERS)
    sides = {TRAIN: ["a.tar.gz/my train.de", "a.tar.gz/train.en.gz"]}
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for root in (f"http://127.0.0.1:{server.server_port}?key=1", f"local://{tmp_path}"):
            assert pairs_of(prepared(job, sides | {"data.root": root})) == PAIRS
        server.shutdown()
    assert len(list(tmp_path.glob("runs/.cache/downloads/*"))) == 2


def test_the_members_of_a_large_archive_have_their_own_digests(tmp_path):
    pack(tmp_path / "a.tar", {"a": GERMAN, "b": ENGLISH, "padding": bytes(REMEMBERED_BYTES)})
    sources = [locate_file(str(tmp_path), f"a.tar/{name}", tmp_path) for name in "aba"]
    first, second, again = (source.digest(tmp_path) for source in sources)
    assert first == again != second


def test_a_folder_may_be_named_like_an_archive(tmp_path):
    assert pairs_of(prepared(pair_job(tmp_path / "a.zip", GERMAN, ENGLISH))) == PAIRS


@pytest.mark.parametrize("name", ["a.tgz", "a.zip"])
@pytest.mark.parametrize(
    ("member", "message"),
    [
        ("/absent", "has no member absent; it holds bad, long, x/same, y/same$"),
        ("", "ARCHIVE/MEMBER.* bad, long, x/same, y/same$"),
        ("/same", "same could be x/same, y/same; give its whole path"),
        ("/bad", "/bad, line 2: byte 0xe9 is not UTF-8"),
        ("/long", "/long, line 1: longer than the limit"),
    ],
)
def test_a_member_that_cannot_be_read_is_named(tmp_path, name, member, message):
    long = b"a" * (MAX_LINE_BYTES + 1)
    pack(tmp_path / name, {"x/same": b"", "y/same": b"", "bad": b"a\ncaf\xe9\n", "long": long})
    with pytest.raises(InputError, match=message):
        list(locate_file(str(tmp_path), name + member, tmp_path).lines())


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda packed: packed[:-20], "Compressed file ended|damaged"),
        (lambda packed: packed[:-8] + bytes(8), "CRC check failed"),
        (lambda _: b"<html>Not found</html>", "is not a tar archive"),
    ],
)
def test_a_damaged_archive_is_refused(tmp_path, damage, message):
    pack(path := tmp_path / "a.tgz", MEMBERS)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=rf"a\.tgz: .*({message})"):
        locate_file(str(tmp_path), "a.tgz/my train.de", tmp_path)


@pytest.mark.parametrize(
    ("member", "count"),
    [
        ("dev-2012-en-vi.tgz/tst2012.en", 1553),
        ("test-2013-en-vi.tgz/tst2013.vi", 1268),
        ("devtest.tar.gz/devel_test.hsb-de.hsb", 2000),
    ],
)
def test_published_archives_give_their_lines(real_data, tmp_path, member, count):
    assert len(list(locate_file(str(real_data / "archives"), member, tmp_path).lines())) == count
