"""Input and output on a real S3-compatible server."""

import json
import os
import re
import shutil
import subprocess
from urllib.parse import urlencode

import numpy as np
import pytest

from corpusvec.cli.main import main
from corpusvec.errors import CorpusvecError
from corpusvec.files.run_layout import RunLayout
from corpusvec.pipeline.artifacts.matrices import read_matrix
from corpusvec.pipeline.recipe import load_recipe
from corpusvec.pipeline.run_directory import RunDirectory
from corpusvec.vectors import Vectors
from sparkutils.errors import JobError
from sparkutils.storage import locks, stores
from sparkutils.storage.manifests import StageOutput
from tests.corpora import generate_topical_documents, write_documents
from tests.servers import MINIO, find_free_port

pytestmark = pytest.mark.skipif(
    not (MINIO and shutil.which("curl")), reason="needs curl, and: python scripts/install_conda.py program minio-server"
)


def test_s3_refresh_matches_local(prefix, run_pipeline, tmp_path):
    with pytest.raises(OSError, match="ACCESS_DENIED"):
        (prefix.parent / "outside").write(b"")
    out = str(prefix / "run")
    for part in range(2):
        file = write_documents(tmp_path / "corpus" / f"{part}.jsonl", generate_topical_documents(100, seed=part))
        (prefix / "corpus" / file.name).write(file.read_bytes())
        assert main(["refresh", "--input", str(prefix / "corpus/*.jsonl"), "--out", out, "--set", "train.dim=8"]) == 0

    actual = RunLayout.parse(out).read_current_outputs()
    expected = run_pipeline(tmp_path / "corpus", "train.dim=8")
    assert (read_matrix(actual["sppmi"]) != read_matrix(expected["sppmi"])).nnz == 0
    remote, local = Vectors.load(out).matrix, Vectors.load(str(expected["vectors"].folder)).matrix
    np.testing.assert_allclose(remote @ remote.T, local @ local.T, atol=1e-4)
    assert (prefix / "run" / "report.html").exists()

    assert main(["prune", out, "--keep", "1"]) == 0
    assert [release.name for release in (prefix / "run" / "releases").list_children()] == ["2"]

    Vectors.load(out).save(str(prefix / "saved"))
    assert Vectors.load(str(prefix / "saved")).words == Vectors.load(out).words
    with pytest.raises(CorpusvecError, match="part of release 2"):
        Vectors.load(out).save(f"{out}/releases/2".replace("s3a:", "s3:"))


def test_recipe_loads_from_s3(bucket):
    (bucket / "best.toml").write(b"train.dim = 7")
    assert load_recipe(str(bucket / "best.toml")).train.dim == 7


def test_core_site_selects_server(bucket, tmp_path, monkeypatch):
    (bucket / "site.txt").write(b"text")
    variables = {"endpoint": "ENDPOINT_URL", "access.key": "ACCESS_KEY_ID", "secret.key": "SECRET_ACCESS_KEY"}
    properties = [
        f"<property><name>fs.s3a.{name}</name><value>{os.environ[f'AWS_{variable}']}</value></property>"
        for name, variable in variables.items()
    ]
    (tmp_path / "core-site.xml").write_text(f"<configuration>{''.join(properties)}</configuration>")
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{find_free_port()}")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    stores.open_filesystem.cache_clear()
    assert (bucket / "site.txt").read() == b"text"


def test_remote_lock_is_exclusive(bucket):
    with (
        RunDirectory(bucket / "busy").lock(),
        pytest.raises(CorpusvecError, match="another run"),
        RunDirectory(bucket / "busy").lock(),
    ):
        pass
    with RunDirectory(bucket / "busy").lock():
        assert (bucket / "busy").is_directory()


@pytest.mark.parametrize("loss", ["expired", "deleted"])
def test_lost_lease_blocks_publishing(bucket, monkeypatch, loss):
    directory = bucket / loss
    run_directory = RunDirectory(directory)
    with run_directory.lock():
        run_directory.set_current_outputs({"tokens": StageOutput(directory / "tokens/1", {})})
        with monkeypatch.context() as patch:
            if loss == "expired":
                patch.setattr(locks, "LEASE_SECONDS", 0)
            else:
                (directory / ".leases").delete()
            with pytest.raises(JobError, match="lost its lease"):
                run_directory.set_current_outputs({})
        with pytest.raises(JobError, match="lost its lease"):  # The loss is permanent.
            run_directory.set_current_outputs({})
    assert json.loads((directory / "current.json").read())["stages"] == {"tokens": "tokens/1"}


def test_failed_write_keeps_object(bucket):
    def fail_halfway():
        with (bucket / "object").create() as stream:
            stream.write(b"new")
            raise KeyError

    (bucket / "object").write(b"old")
    with pytest.raises(KeyError):
        fail_halfway()
    assert (bucket / "object").read() == b"old"


@pytest.fixture
def prefix(bucket, monkeypatch):
    """Yield a prefix in the bucket, with credentials that are restricted to it."""
    objects = {"Effect": "Allow", "Action": ["s3:*Object", "s3:AbortMultipartUpload"]}
    listing = {"Effect": "Allow", "Action": ["s3:ListBucket"], "Condition": {"StringLike": {"s3:prefix": ["a/team/*"]}}}
    statements = [
        objects | {"Resource": ["arn:aws:s3:::corpora/a/team/*"]},
        listing | {"Resource": ["arn:aws:s3:::corpora"]},
    ]
    form = {"Action": "AssumeRole", "Version": "2011-06-15"}
    form["Policy"] = json.dumps({"Version": "2012-10-17", "Statement": statements})
    user = "{AWS_ACCESS_KEY_ID}:{AWS_SECRET_ACCESS_KEY}".format(**os.environ)
    curl_command = ["curl", "-sS", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:sts", "--user", user]
    response = subprocess.check_output(
        [*curl_command, "-d", urlencode(form), os.environ["AWS_ENDPOINT_URL"] + "/"], text=True
    )
    tags = {"ACCESS_KEY_ID": "AccessKeyId", "SECRET_ACCESS_KEY": "SecretAccessKey", "SESSION_TOKEN": "SessionToken"}
    for variable, tag in tags.items():
        monkeypatch.setenv(f"AWS_{variable}", re.search(f"<{tag}>(.*?)<", response)[1])
    stores.open_filesystem.cache_clear()
    yield bucket / "a/team"
    stores.open_filesystem.cache_clear()


def test_multipart_upload_round_trip(prefix):
    content = np.random.default_rng(0).bytes(2**25 + 5)
    (prefix / "large").write(content)
    assert (prefix / "large").read() == content
