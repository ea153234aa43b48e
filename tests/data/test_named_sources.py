"""Hub data sets and sacreBLEU's test sets, as copies in their own layouts."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
import torch
from sacrebleu import DATASETS

from bare import pair_job, pairs_of, prepared, records, trainer_for
from denoisemt import InputError
from denoisemt.data.batch import Batch
from denoisemt.evaluation.results import Results
from denoisemt.runs.adapting import adapted_job
from denoisemt.runs.job import load_job
from denoisemt.training.peers import Peers
from denoisemt.training.worker import train_and_test
from stand_in import write_data_set, write_stand_in

SPLITS = {
    split: [{"de": f"{word} {n}", "en": f"{split} {n}"} for n in range(size)]
    for split, word, size in (("train", "Satz", 6), ("validation", "Wahl", 2), ("test", "Probe", 3))
}
COMMIT = "5" * 40


def hub_job(folder, **options):
    source = {"hub": "lab/pairs", "config": "de-en", **options}
    entry = {"languages": ["en", "de"], "train": source, "valid": source, "test": source}
    return {"run": {"root": str(folder)}, "data": {"root": str(folder), "parallel": [entry]}}


@pytest.mark.parametrize("card", [True, False])
def test_a_copy_of_a_data_set_gives_each_split(tmp_path, card):
    write_data_set(tmp_path / "lab/pairs", {"de-en": SPLITS, "de-fr": {"test": [{"fr": "x"}]}})
    if not card:
        (tmp_path / "lab/pairs/README.md").unlink()
    corpus = prepared(hub_job(tmp_path))
    assert pairs_of(corpus) == [(row["en"], row["de"]) for row in SPLITS["train"]]
    assert corpus.directions("valid")[0].references == ["Wahl 0", "Wahl 1"]
    names = {way.source_file for way in corpus.directions("test") if len(way.sources) == 3}
    assert names == {"lab/pairs de-en test (de)", "lab/pairs de-en test (en)"}
    with pytest.raises(InputError, match=r"no split dev; there are train, validation, test"):
        prepared(hub_job(tmp_path, split="dev"))
    with pytest.raises(InputError, match="'de-it' not found"):
        prepared(hub_job(tmp_path, config="de-it"))


def hub_server(folder, asked):
    """As much of the Hub's API as `datasets` needs for one data set, whose only revision is v2."""
    files = {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}

    def listing(wanted):
        entries = [
            {"type": "file", "path": name, "size": len(content), "oid": COMMIT}
            for name, content in files.items()
        ]
        entries.append({"type": "directory", "path": "de-en", "oid": COMMIT})
        return [entry for entry in entries if wanted(entry["path"])]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            path = unquote(url.path).replace("/v2", f"/{COMMIT}")
            asked.append((self.command, path))
            api, rest = path.startswith("/api/"), path.partition(COMMIT)[2].strip("/")
            if api and "/tree/" in path:
                deep = "recursive=true" in url.query.lower()
                body = listing(
                    lambda x: x.startswith(rest) if deep else x.rpartition("/")[0] == rest
                )
            elif api and "/paths-info/" in path:
                form = unquote(self.rfile.read(int(self.headers["Content-Length"])).decode())
                body = listing(lambda name: f"paths={name}" in form.split("&"))
            elif api:
                body = {"id": "lab/pairs", "sha": COMMIT}
            else:
                body = files.get(rest)
            content = json.dumps(body).encode() if api else body or b""
            self.send_response(404 if body is None else 200)
            if body is None:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content * (self.command != "HEAD"))

        do_HEAD = do_POST = do_GET

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)


READ_TRAINING_ROWS = """
import json, pathlib, sys
from denoisemt.data.settings import ParallelSettings, SourceSettings
from denoisemt.data.texts import locate_text

source = SourceSettings(hub="lab/pairs", config="de-en", revision="v2", split="test")
entry, root = ParallelSettings(("en", "de"), source), sys.argv[1]
print(json.dumps([*locate_text(entry, "train", root, pathlib.Path(root, "cache")).rows()]))
"""


def test_only_the_wanted_split_is_fetched_from_a_hub_and_only_once(tmp_path):
    write_data_set(tmp_path / "served", {"de-en": SPLITS})
    asked = []
    with hub_server(tmp_path / "served", asked) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "home"),
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "no_proxy": "127.0.0.1",
        }
        # `datasets` reads these variables when it is imported, so this needs a new process.
        command = [sys.executable, "-c", READ_TRAINING_ROWS, tmp_path]
        rows = json.loads(subprocess.check_output(command, env=os.environ | env))
        server.shutdown()
    assert rows == [[row["en"], row["de"]] for row in SPLITS["test"]]
    fetched = {path.rpartition("/")[2] for _, path in asked if path.endswith(".parquet")}
    assert fetched == {"test-00000-of-00001.parquet"}
    assert json.loads(subprocess.check_output(command, env=os.environ | env)) == rows


def keep_sets_in(folder, monkeypatch):
    """Point sacreBLEU at a folder, as the variable `SACREBLEU` does for a new process."""
    for name, dataset in DATASETS.items():
        monkeypatch.setattr(dataset, "_outdir", str(folder / name))


def test_a_named_set_has_its_own_text_in_each_direction(tmp_path, monkeypatch):
    keep_sets_in(tmp_path, monkeypatch)
    (tmp_path / "wmt19").mkdir()
    for pair in ("de-en", "en-de"):
        for field in DATASETS["wmt19"].fieldnames(pair):
            (tmp_path / f"wmt19/wmt19.{pair}.{field}").write_text(f"{pair} {field}\n")
    job = pair_job(tmp_path, b"eins\n", b"one\n")
    ways = prepared(job, {"data.parallel.0.test": {"sacrebleu": "wmt19"}}).directions("test")
    assert [(way.name, *way.sources, *way.references) for way in ways] == [
        ("de-en", "de-en src", "de-en ref"),
        ("en-de", "en-de src", "en-de ref"),
    ]
    for name, message in {
        "wmt14/ful": "nearest is wmt14/full",
        "flores200": "no set flores200; `sacrebleu --list` shows its sets$",
        "mtedx/test": "no de-en",
    }.items():
        with pytest.raises(InputError, match=message):
            prepared(job, {"data.parallel.0.test": {"sacrebleu": name}})


@pytest.mark.slow
def test_newstest2014_keeps_all_its_lines(real_data, tmp_path, monkeypatch):
    write_stand_in(real_data, tmp_path)
    keep_sets_in(tmp_path / "sacrebleu", monkeypatch)
    settings = {"data.root": tmp_path, "run.root": tmp_path, "tokenizer.sample_size": 4000}
    corpus = prepared("wmt14-diffusion-paper", settings)
    assert [row["kept"] + row["dropped"] for row in corpus.counts[:2]] == [20_000, 20_000]
    assert [len(way.references) for way in corpus.directions("valid")] == [3000] * 4
    assert [len(way.references) for way in corpus.directions("test")] == [3003] * 4 + [1701] * 2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["diffusion-paper", "diffusion", "unsupervised"])
def test_each_wmt_job_made_small_trains_and_is_scored(real_data, tmp_path, monkeypatch, name):
    write_stand_in(real_data, tmp_path, most=24)
    keep_sets_in(tmp_path / "sacrebleu", monkeypatch)
    small = {"method.width": 32, "method.layers": 1, "train.steps": 2, "train.batch_size": 8}
    small |= {"decode.steps": 2} if "diffusion" in name else {}
    job = load_job(f"wmt14-{name}", small | {"data.root": tmp_path, "run.root": tmp_path})
    train_and_test(trainer_for(job).plan, Peers(torch.device("cpu")))
    assert len(records(job.folder, "train/loss")) == 2
    answers = [path.read_text().count("\n") for path in job.folder.glob("eval/test/*.txt")]
    assert answers == [24] * (6 if "diffusion" in name else 2)


def test_the_small_wmt_job_downloads_its_archive_once_and_is_scored(
    real_data, tmp_path, monkeypatch
):
    write_stand_in(real_data, tmp_path, most=24)
    keep_sets_in(tmp_path / "sacrebleu", monkeypatch)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    fetched = []

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            fetched.append(self.path)
            super().do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        places = {"data.root": f"http://127.0.0.1:{server.server_port}/", "run.root": tmp_path}
        small = {"method.width": 32, "method.layers": 1, "train.steps": 2, "decode.steps": 2}
        job, _ = adapted_job("wmt-small-diffusion", places | small, ask_cluster=False)
        train_and_test(trainer_for(job).plan, Peers(torch.device("cpu")))
        server.shutdown()
    assert fetched == ["/training-parallel-nc-v9.tgz"]
    assert (job.method.noise, job.method.length, job.method.zero_resource) == ("mask", "aligned", 0)
    scores = Results.read(job.folder / "eval/test").scores
    assert [each.direction for each in scores if each.zero_shot] == ["de-fr", "fr-de"]
    answers = [path.read_text().count("\n") for path in job.folder.glob("eval/test/*.txt")]
    assert answers == [24] * 6


@pytest.mark.slow
def test_the_paper_s_wmt_job_learns_at_full_size(real_data, tmp_path, monkeypatch):
    write_stand_in(real_data, tmp_path)
    keep_sets_in(tmp_path / "sacrebleu", monkeypatch)
    places = {"data.root": tmp_path, "run.root": tmp_path, "cluster.workers": 1}
    short = {"train.batch_size": 4, "train.warmup_steps": 20}
    trainer = trainer_for(load_job("wmt14-diffusion-paper", places | short))
    # A step's loss depends mostly on the t that it draws. These pairs keep theirs, and are unseen.
    members = [each for index in range(50, 54) for each in trainer.epoch.batch(index)]
    probe = Batch.collate([trainer.epoch.example(each) for each in members], torch.device("cpu"))
    losses = []
    for steps in (0, 10, 10):
        for _ in range(steps):
            trainer.advance()
        with torch.no_grad():
            loss = trainer.method(probe)
        losses.append(float(loss.total / loss.tokens))
    print(f"{sum(each.numel() for each in trainer.method.parameters()):,} parameters: {losses}")
    assert losses[0] > losses[1] > losses[2]
