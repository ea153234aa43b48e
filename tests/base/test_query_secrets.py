"""No value in a URL's query is stored or shown, unless it is known to be harmless."""

import shutil
import threading
import traceback
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import torch

import denoisemt
from bare import SMALL
from denoisemt import InputError
from denoisemt.base.credentials import one_line, without_credentials
from denoisemt.base.locks import lock_folder
from denoisemt.base.storage.locations import locate
from denoisemt.runs.active import ActiveRun
from denoisemt.runs.job import load_job
from denoisemt.tracking.log_queue import LogQueue
from denoisemt.tracking.settings import Store
from denoisemt.training.peers import Peers
from denoisemt.training.worker import train_and_test

TEXT = Path(__file__).parents[1] / "stored/1/text"
SECRET = "w4lrus"


@pytest.mark.parametrize(
    "query",
    [
        *(f"{key}=w4lrus" for key in ("auth", "jwt", "code", "pass", "k", "v", "download")),
        "w4lrus",
        "Authorization=Bearer w4lrus",
        "auth=me:x@w4lrus",
        "v=2;auth=w4lrus",
        "endpoint_override=me%3Aw4lrus%40store",
    ],
)
def test_only_known_options_are_kept(query):
    for origin in ("https://host", "https://host:81/my texts", "s3://me:pass@host/a"):
        public = origin.replace("me:pass@", "")
        assert without_credentials({"root": f"{origin}?{query}"}) == {"root": public}
        assert without_credentials(f"{origin}?{query}&region=eu") == f"{public}?region=eu"
    assert str(locate(f"s3://host/a?{query}")) == "s3://host/a"
    assert SECRET not in str(InputError(f"cannot use {f'https://host?{query}'!r}: it is a URL"))


def test_an_error_keeps_its_cause():
    message = "s3://b/a?endpoint_override=store:9000&scheme=http, line 2: is not UTF-8"
    assert str(InputError(message)) == message
    assert (
        one_line("failed with url: /api?auth=w4lrus (refused)") == "failed with url: /api (refused)"
    )


def test_a_run_keeps_its_mlflow_id_from_when_the_query_was_stored(tmp_path):
    uri = f"https://host?auth={SECRET}"
    runs = {f"{uri} my runs": "id"}
    assert Store(uri, "my runs", tmp_path).run_keys(runs) == ["id"]
    assert runs == {"https://host my runs": "id"}


class Guarded(SimpleHTTPRequestHandler):
    def do_GET(self):
        super().do_GET() if SECRET in self.path else self.send_error(401)

    def log_message(self, *_):
        pass


def train(root, url, steps):
    """Do what `denoisemt.train` does, without Ray."""
    files = {split: [f"{split}.de", f"{split}.en"] for split in ("train", "test")}
    data = {"root": url, "parallel": [{"languages": ["de", "en"], **files}]}
    settings = SMALL | {"run.root": root, "train.steps": steps, "tokenizer.vocab_size": 400}
    del settings["decode.steps"]
    job = load_job(
        {"data": data, "method": {"name": "autoregressive"}}, settings | {"decode.beam": 1}
    )
    with lock_folder(job.folder) as lock, LogQueue(job.store.uri) as log_queue:
        run = ActiveRun(job, job.prepare(), lock, log_queue)
        resumed_at = run.progress().step
        digests = train_and_test(run.plan, Peers(torch.device("cpu")))
        run.finish(run.results(), digests)
    return resumed_at, run.results().scores


def test_a_run_stores_no_secret_and_is_resumed_and_scored(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    caplog.set_level("INFO", "denoisemt")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Guarded, directory=TEXT)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}?jwt={SECRET}"
        train(tmp_path, url, 1)
        resumed_at, scores = train(tmp_path, f"{url}-renewed", 2)
        assert (resumed_at, denoisemt.evaluate(tmp_path / "run")) == (1, scores)
        files = [path for path in tmp_path.rglob("*") if path.is_file()]
        assert {"mlflow.db", "MLmodel", "config.yaml"} <= {path.name for path in files}
        assert [path for path in files if SECRET.encode() in path.read_bytes()] == []

        shutil.rmtree(tmp_path / ".cache")
        with pytest.raises(InputError, match=r"HTTP 401.*give the whole URL again"):
            denoisemt.evaluate(tmp_path / "run")
        server.shutdown()
    with pytest.raises(InputError, match="cannot be downloaded") as refused:
        denoisemt.evaluate(tmp_path / "run", {"data.root": url})
    assert SECRET not in caplog.text + "".join(traceback.format_exception(refused.value))
