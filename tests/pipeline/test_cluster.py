"""Submits the jobs to a real standalone cluster on loopback, whose executors cannot import from the checkout."""

import json
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

from corpusvec.cli.main import main
from tests.corpora import (
    assert_same_counts,
    generate_topical_documents,
    write_documents,
)
from tests.faults import DIE_WHILE_COUNTING
from tests.servers import find_free_port, run_server, wait_until
from tests.standalone import LOOPBACK, build_daemon_command, build_environment, count_workers, submit_job

pytestmark = pytest.mark.slow

SETTINGS = "contexts.subsample=0.01", "train.dim=8"


@pytest.fixture(scope="module")
def standalone(tmp_path_factory):
    """Yield the master's URL and the workers' directory."""
    directory, port, web_port = tmp_path_factory.mktemp("standalone"), find_free_port(), find_free_port()
    url = f"spark://127.0.0.1:{port}"
    # The base interpreter has none of the project's packages.
    node_environment = build_environment(LOOPBACK, NODE_PYTHON=sys._base_executable)

    with ExitStack() as stack:

        def start_daemon(name, kind, *arguments):
            command = build_daemon_command(kind, LOOPBACK, *arguments)
            stack.enter_context(run_server(command, directory / f"{name}.log", node_environment))

        start_daemon("master", "master.Master", "--port", port, "--webui-port", web_port)
        resource_options = "--cores", 1, "--memory", "1g", "--webui-port", 0
        for name in "one", "two":
            start_daemon(name, "worker.Worker", *resource_options, "--work-dir", directory / name, url)
        wait_until(lambda: count_workers(f"{LOOPBACK}:{web_port}") == 2)
        yield url, directory


@pytest.fixture(scope="module")
def submit(standalone, tmp_path_factory):
    archive = tmp_path_factory.mktemp("dist") / "environment.tar.gz"
    assert main(["pack", "-o", str(archive)]) == 0
    yield partial(submit_job, standalone[0], archive)
    archive.unlink()


def test_cluster_survives_killed_executor(standalone, submit, run_pipeline, tmp_path):
    for part in range(4):
        write_documents(tmp_path / "corpus" / f"{part}.jsonl", generate_topical_documents(200, seed=part))
    (tmp_path / "die_while_counting.py").write_text(DIE_WHILE_COUNTING)
    fault = f"spark.executorEnv.PYTHONPATH={tmp_path}", "spark.python.daemon.module=die_while_counting"
    out, settings = tmp_path / "out", [f"--set={setting}" for setting in SETTINGS]
    output = submit("pipeline", "--input", tmp_path / "corpus", "--out", out, *settings, conf=fault)
    assert "Lost executor" in (out / "logs" / "spark.log").read_text(), output
    assert not list(out.glob("cooccurrence/*/.part-*.tmp"))
    assert Path((tmp_path / "died").read_text()).is_relative_to(standalone[1])

    assert_same_counts(out, run_pipeline(tmp_path / "corpus", *SETTINGS))


def test_doctor_finds_archived_environment(standalone, submit, tmp_path):
    corpus = tmp_path / "corpus.txt"
    corpus.write_text("The cat sat on the mat.\nA dog barked at the cat.\n")
    output = submit("doctor", "dependency", "--input", corpus, "--out", tmp_path / "out", "--json")
    checks = json.loads(output[output.index("{") :])["checks"]
    details = {check["what"]: check["found"] for check in checks if check["where"] != "driver"}
    assert "environment/lib/corpusvec" in details["code"]
    assert "en_core_web_sm" in details["model"]
