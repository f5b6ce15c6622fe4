"""The documented command, against a real API server, with its pods run in the shipped image."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from corpusvec.files.run_layout import RunLayout
from corpusvec.pipeline.artifacts.matrices import read_matrix
from corpusvec.vectors import Vectors
from tests.corpora import write_documents
from tests.kubernetes.control_plane import start_control_plane
from tests.kubernetes.image import IMAGE, ROOT
from tests.kubernetes.node import Node

SMALL_CLUSTER_SETTINGS = ["spark.executor.instances=1", "spark.executor.cores=2", "spark.ui.enabled=false"]
STORE_VARIABLES = ["AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"]
SETTINGS = ["train.dim=8", "vocabulary.min_count=1", "contexts.min_count=1"]


@pytest.fixture(scope="module")
def plane(tmp_path_factory, bucket):
    with start_control_plane(tmp_path_factory.mktemp("kubernetes")) as plane:
        plane.run_kubectl("apply", "--filename", ROOT / "kubernetes/account.yaml")
        keys = [f"--from-literal={name}={os.environ[name]}" for name in STORE_VARIABLES]
        plane.run_kubectl("create", "secret", "generic", "store", *keys)
        yield plane


@pytest.fixture
def submit(plane):
    def submit(settings, job, *arguments):
        settings = [
            *settings,
            f"spark.kubernetes.container.image={IMAGE}",
            f"spark.kubernetes.driver.master={plane.url}",  # There is no DNS to give kubernetes.default.svc.
            *(f"spark.kubernetes.driver.secretKeyRef.{name}=store:{name}" for name in STORE_VARIABLES),
            "spark.executorEnv.AWS_EC2_METADATA_DISABLED=true",
        ]
        command = [Path(sys.prefix, "bin", "spark-submit"), "--master", f"k8s://{plane.url}"]
        command += ["--properties-file", ROOT / "conf/spark-kubernetes.conf"]
        command += [part for setting in settings for part in ("--conf", setting)]
        path = f"{sys.prefix}/bin:{os.environ['PATH']}"
        environment = os.environ | {"KUBECONFIG": str(plane.kubeconfig), "PATH": path}
        command += [f"local:///opt/corpusvec/jobs/{job}", *map(str, arguments)]
        return subprocess.run(command, env=environment, timeout=900, check=False).returncode

    yield submit
    plane.run_kubectl("delete", "pods", "--all")


def get_driver_pod(plane):
    [pod] = plane.get("pods", "--selector", "spark-role=driver")["items"]
    return pod


def test_profile_creates_valid_pod(plane, submit):
    assert submit(["spark.kubernetes.submission.waitAppCompletion=false"], "pipeline.py", "demo") == 0
    spec = get_driver_pod(plane)["spec"]
    assert spec["serviceAccountName"] == "spark"
    assert spec["containers"][0]["resources"]["requests"] == {"cpu": "16", "memory": "34Gi"}


def test_s3_run_matches_local(plane, submit, bucket, run_pipeline, tmp_path):
    nouns = ["cat", "dog", "farmer", "child", "river", "teacher", "horse"]
    texts = [
        f"The old {subject} {verb} a {other}." for subject in nouns for other in nouns for verb in ("saw", "found")
    ]
    corpus, out = write_documents(tmp_path / "corpus.jsonl", texts), bucket / "run"
    (bucket / corpus.name).write(corpus.read_bytes())
    arguments = [
        "dependency",
        "--input",
        bucket / corpus.name,
        "--out",
        out,
        *(f"--set={setting}" for setting in SETTINGS),
    ]
    with Node(plane, tmp_path).start() as node:
        assert submit(SMALL_CLUSTER_SETTINGS, "pipeline.py", *arguments) == 0
    driver = get_driver_pod(plane)
    assert driver["status"]["phase"] == "Succeeded", node.read_log(driver["metadata"]["name"])
    assert [pod["metadata"]["labels"]["spark-role"] for pod in node.pods.values()] == ["driver", "executor"]
    assert plane.get("pods")["items"] == [driver]
    assert os.environ["AWS_SECRET_ACCESS_KEY"] not in json.dumps([node.pods, plane.get("configmaps")])

    expected = run_pipeline(corpus, *SETTINGS, recipe="dependency", until="sppmi")
    assert (read_matrix(RunLayout(out).read_current_outputs()["sppmi"]) != read_matrix(expected["sppmi"])).nnz == 0
    assert "farmer" in Vectors.load(str(out))


def test_invalid_job_fails_pod(plane, submit, bucket, tmp_path):
    with Node(plane, tmp_path).start() as node:
        submit(SMALL_CLUSTER_SETTINGS, "pipeline.py", "--input", bucket / "missing", "--out", bucket / "refused")
    driver = get_driver_pod(plane)
    assert driver["status"]["phase"] == "Failed"
    assert "s3a://corpora/missing: no such file" in node.read_log(driver["metadata"]["name"])
