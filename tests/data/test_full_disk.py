"""Preparing on a real disk that is too small: a tmpfs, in a mount namespace of its own."""

import json
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random

import pytest

from bare import monolingual_job

UNSHARE = ["unshare", "--mount", "--map-root-user"]
# The disk grows until the job fits. Whatever an attempt leaves behind is there for the next.
GROWING_DISK = """
import itertools, json, subprocess, sys
from denoisemt.runs.job import load_job

job = load_job(json.loads(sys.argv[1]))
subprocess.run(["mount", "-t", "tmpfs", "none", job.root], check=True)
for size in itertools.takewhile(lambda size: size < 1000, itertools.count(4, 12)):
    subprocess.run(["mount", "-o", f"remount,size={size}k", job.root], check=True)
    try:
        print(json.dumps(job.prepare().counts))
        break
    except Exception as error:
        print(json.dumps([getattr(error, name, str(error)) for name in ("filename", "strerror")]))
"""


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["http", "local"])
def test_a_full_disk_is_named_and_the_same_job_works_once_there_is_room(
    tmp_path, monkeypatch, scheme
):
    if subprocess.run(f"{' '.join(UNSHARE)} mount -t tmpfs none {tmp_path}", shell=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    random, words = Random(0), [a + b for a in "abcdefghijklmnop" for b in "qrstuvwxyz"]
    texts = ("".join(" ".join(random.choices(words, k=9)) + "\n" for _ in range(300)) for _ in "ab")
    job = monolingual_job(tmp_path, *(text.encode() for text in texts))
    (tmp_path / "runs").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        place = f"127.0.0.1:{server.server_port}" if scheme == "http" else tmp_path
        job["data"]["root"] = f"{scheme}://{place}"
        output = subprocess.check_output(
            [*UNSHARE, sys.executable, "-c", GROWING_DISK, json.dumps(job)]
        )
        server.shutdown()

    *errors, counts = map(json.loads, output.splitlines())
    assert {cause for _, cause in errors} == {
        "No space left on device; free some space there, and run the command again"
    }
    places = [Path(place).relative_to(tmp_path / "runs/.cache").parts for place, _ in errors]
    assert {(parts[0], *parts[2:]) for parts in places} == {
        ("downloads",),
        ("prepared", "corpus"),
        ("prepared", "corpus", "lexicon"),
    }
    assert [count["kept"] for count in counts] == [270, 270, 30, 30]
