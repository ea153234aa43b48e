"""A logged model behind `mlflow models serve`, in a Python that has no denoisemt."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

import pytest
import requests
from mlflow import pyfunc
from mlflow.artifacts import download_artifacts

import commands
import denoisemt
from denoisemt.tracking.store import open_client
from testbed import answers

DE_EN = {"params": {"source": "de", "target": "en"}}
# As version 0.1 logged it, with no code and no requirements.
OLD_MLMODEL = """\
flavors:
  python_function:
    loader_module: denoisemt.tracking.pyfunc
    python_version: 3.11.7
is_signature_from_type_hint: false
metadata:
  languages:
  - de
  - en
mlflow_version: 3.18.2
model_id: null
model_uuid: 10cc16216d804161b87988bc7d4021a9
prompts: null
signature:
  inputs: null
  outputs: '[{"type": "string", "required": true}]'
  params: '[{"name": "source", "default": "", "shape": null, "type": "string"}, {"name":
    "target", "default": "", "shape": null, "type": "string"}, {"name": "via", "default":
    "", "shape": null, "type": "string"}, {"name": "batch_size", "default": 64, "shape":
    null, "type": "long"}]'
type_hint_from_example: false
utc_time_created: '2026-12-29 07:02:26.414910'
"""


@pytest.fixture(scope="module")
def model(logged, tmp_path_factory):
    run = open_client(logged.run.tracking_uri).get_run(logged.run.mlflow_run_id)
    target = tmp_path_factory.mktemp("download")
    return Path(download_artifacts(f"{run.info.artifact_uri}/model", dst_path=target))


@pytest.fixture(scope="module")
def pairs(logged):
    """Two German lines and their translations."""
    german = (logged.text / "test.de").read_text(encoding="utf-8").splitlines()[:2]
    english = denoisemt.load(logged.run.folder).translate(german, "de", "en")
    assert len({"", *english}) == 3
    return german, english


@pytest.fixture(scope="module")
def post(model, tmp_path_factory):
    here, port = tmp_path_factory.mktemp("serve"), commands.free_port()
    # This Python sees the installed packages, but not the `.pth` file that adds denoisemt.
    venv.create(here, symlinks=True)
    (packages,) = here.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    (here / "bin/uvicorn").write_text(f'#!/bin/sh\nexec "{here}/bin/python" -m uvicorn "$@"')
    (here / "bin/uvicorn").chmod(0o755)
    env = os.environ | {"PATH": f"{here}/bin:{os.defpath}", "PYTHONPATH": ""}
    env["PYTHONDONTWRITEBYTECODE"] = "1"  # else the model's folder gains files with local paths
    command = [sys.executable, "-m", "mlflow", "models", "serve", "--env-manager=local"]
    server = subprocess.Popen(
        [*command, f"--model-uri={model}", f"--port={port}"], env=env, cwd=here
    )

    def post(body):
        with requests.Session() as session:
            session.trust_env = False
            csv = isinstance(body, bytes) and {
                "data": body,
                "headers": {"Content-Type": "text/csv"},
            }
            return session.post(f"http://127.0.0.1:{port}/invocations", **csv or {"json": body})

    try:
        commands.wait_until(lambda: server.poll() is not None or answers("127.0.0.1", port))
        assert server.poll() is None
        yield post
    finally:
        server.terminate()
        server.wait(60)


def test_every_form_of_request_gets_the_translations(post, pairs):
    german, english = pairs
    rows = [{"text": line, "source": "de", "target": "en"} for line in german]
    cells = [list(row.values()) for row in rows]
    bodies = [
        {"inputs": german} | DE_EN,
        {"inputs": german, "params": DE_EN["params"] | {"batch_size": 1}},
        {"inputs": {"text": german}} | DE_EN,
        {"inputs": {"text": german, "source": "de", "target": ["en", "en"]}},
        {"inputs": rows},
        {"instances": german} | DE_EN,
        {"instances": rows},
        {"dataframe_records": rows},
        {"dataframe_records": [{"text": line} for line in german]} | DE_EN,
        {"dataframe_split": {"columns": list(rows[0]), "data": cells}},
        "\n".join(["text,source,target", *(f'"{line}",de,en' for line in german)]).encode(),
    ]
    with ThreadPoolExecutor(4) as clients:
        for body, reply in zip(bodies, clients.map(post, bodies), strict=True):
            assert reply.json() == {"predictions": english}, body
    for inputs, expected in [
        (german[0], english[:1]),
        (rows[1], english[1:]),
        ([], []),
        ([""], [""]),
    ]:
        assert post({"inputs": inputs} | DE_EN).json() == {"predictions": expected}


def test_a_request_may_ask_for_alternatives_terms_or_the_scores_of_pairs(post, pairs, model):
    translator, (german, english) = denoisemt.load(model), pairs
    terms = {german[0].split()[1]: "terrier"}
    params = DE_EN["params"] | {"nbest": 2, "glossary": json.dumps(terms)}
    found = post({"inputs": german, "params": params}).json()["predictions"]
    expected = translator.nbest(german, "de", "en", 2, glossary=terms)
    assert [each["alternatives"][0]["text"] for each in found] == [
        each.alternatives[0].text for each in expected
    ]
    assert "terrier" in found[0]["text"]
    params = DE_EN["params"] | {"score_pairs": True}
    scores = post({"inputs": {"text": german, "translation": english}, "params": params}).json()
    expected = translator.score_pairs(german, english, "de", "en")
    assert scores["predictions"] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"inputs": ["Hallo"]}, "no source is given"),
        ({"inputs": [{"line": "Hallo", "id": "1"}]} | DE_EN, "no text is given"),
        ({"inputs": ["Hallo", None]} | DE_EN, "row 1: text is None, not text"),
        ({"inputs": [7]} | DE_EN, "row 0: text is 7, not text"),
        ({"inputs": ["\ud800"]} | DE_EN, "row 0: text is '\\ud800', not text"),
        ({"inputs": 7} | DE_EN, "neither lines nor a table"),
        ({"inputs": {"text": ["a", "b"], "source": ["de"]}} | DE_EN, "same length"),
        ({"inputs": ["Hallo"], "params": {"source": "de", "target": "sw"}}, "de, en"),
        ({"inputs": ["Hallo"], "params": DE_EN["params"] | {"batch_size": 0}}, "at least 1"),
        (b"text,source,target\n,de,en", "row 0: text is nan, not text"),
        ({"inputs": ["Hallo"], "params": DE_EN["params"] | {"glossary": "a.tsv"}}, "JSON object"),
        (
            {"inputs": ["Hallo"], "params": DE_EN["params"] | {"score_pairs": True}},
            "no translation",
        ),
        ({"inputs": {}}, "no text is given"),
    ],
)
def test_a_bad_request_gets_a_400_that_says_why(post, body, message):
    reply = post(body)
    assert reply.status_code == 400
    assert message in reply.json()["message"]
    assert "Traceback" not in reply.text


def test_it_requires_the_versions_in_use_and_never_denoisemt_by_name(model):
    pins = dict(line.split("==") for line in (model / "requirements.txt").read_text().split())
    assert pins.keys() >= {"torch", "tokenizers", "safetensors"}
    assert not pins.keys() & {"denoisemt", "ray", "datasets"}
    assert pins == {name: version(name).partition("+")[0] for name in pins}


def test_the_files_added_to_the_model_hold_no_local_path(model, logged):
    own = {path.name for path in (logged.run.folder / "model").iterdir()}
    texts = [x.read_bytes() for x in model.rglob("*") if x.is_file() and x.name not in own]
    for path in (logged.root.parent, Path(denoisemt.__file__).parent, sys.prefix):
        assert not any(os.fsencode(path) in text for text in texts)


def test_a_model_that_an_earlier_release_logged_still_loads(logged, pairs, tmp_path):
    model = shutil.copytree(logged.text.parent / "diffusion/model", tmp_path / "model")
    (model / "MLmodel").write_text(OLD_MLMODEL)
    assert pyfunc.load_model(str(model)).predict(pairs[0], DE_EN["params"]) == pairs[1]
