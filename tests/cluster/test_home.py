"""A local run finds its storage credentials in the user's HOME. See `make test-cluster`."""

import json
import os
import shutil
import subprocess
from contextlib import suppress

import pytest
from pyarrow.fs import S3FileSystem

import commands

pytestmark = pytest.mark.cluster

KEY, SECRET = "researcher", "secret-of-the-profile"


@pytest.fixture
def endpoint(tmp_path):
    identity = {
        "name": KEY,
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin"],
    }
    (tmp_path / "s3.json").write_text(json.dumps({"identities": [identity]}))
    options = f"-dir={tmp_path}", "-ip=127.0.0.1", "-s3", f"-s3.config={tmp_path}/s3.json"
    limits = "-master.volumeSizeLimitMB=64", "-volume.max=50"
    url = "http://127.0.0.1:8333"

    def has_bucket():
        keys = {"access_key": KEY, "secret_key": SECRET, "region": "us-east-1"}
        with suppress(OSError):
            system = S3FileSystem(**keys, endpoint_override=url, allow_bucket_creation=True)
            system.create_dir("research")
            with system.open_output_stream("research/ready") as file:
                return file.write(b"yes")

    with subprocess.Popen([shutil.which("weed"), "server", *options, *limits]) as server:
        try:
            commands.wait_until(has_bucket, 120)
            yield url
        finally:
            server.kill()


def test_workers_use_the_aws_profile_in_home(endpoint, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("AWS_", "XDG_"))]:
        monkeypatch.delenv(name)
    home = tmp_path / "home"
    (home / ".aws").mkdir(parents=True)
    (home / ".aws/credentials").write_text(
        f"[lab]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n"
    )
    env = {
        "HOME": str(home),
        "AWS_PROFILE": "lab",
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    settings = "cluster.workers=1", "cluster.max_restarts=0", "train.steps=2", "decode.steps=1"
    arguments = commands.small_train("s3://research/runs", "profile", *settings)
    output = commands.denoisemt(
        *arguments, f"tracking.uri=sqlite:///{tmp_path}/mlflow.db", env=env, cwd=tmp_path
    )
    assert "| de-en |" in " ".join(output.stdout.split())
    assert not list(home.glob("*ray*"))
