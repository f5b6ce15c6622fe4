"""Runs the commands of docs/cluster.md on real YARN and HDFS, and compares the results with local runs."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq
import pyspark
import pytest

from corpusvec.bundled import get_sample_dump_path
from corpusvec.cli.main import main
from corpusvec.files.run_layout import RunLayout
from corpusvec.vectors import Vectors
from sparkutils.storage.location import Location
from tests.corpora import assert_same_counts, generate_topical_documents, write_documents
from tests.faults import DIE_WHILE_COUNTING
from tests.hadoop.daemons import USER

ROOT = Path(__file__).parents[2]
# One executor fits a small machine. Spark's jars are already on the node, as on a real cluster.
SMALL_CLUSTER_SETTINGS = (
    "spark.executor.instances=1",
    "spark.executor.cores=2",
    f"spark.yarn.jars=local:{pyspark.__path__[0]}/jars/*",
)
SETTINGS = "contexts.subsample=0.01", "train.dim=8"


class SubmitResult(NamedTuple):
    driver_output: str
    logs: dict[str, str]
    """The output of spark-submit and of each container."""


def read_documented_commands(program):
    """Return the commands for `program` in the YARN section, up to the job's name."""
    section = (ROOT / "docs" / "cluster.md").read_text().partition("\n## YARN\n")[2].partition("\n## ")[0]
    commands = re.findall(rf"^    ({program} .*?)(?:jobs/|$)", section.replace("\\\n", ""), re.MULTILINE)
    return [shlex.split(command.replace("$USER", USER)) for command in commands]


def format_overrides(settings):
    return [f"--set={setting}" for setting in settings]


@pytest.fixture(scope="module")
def submit(hadoop):
    environment = hadoop.environment | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HADOOP_CONF_DIR": str(hadoop.conf),
        **hadoop.get_login_variables(USER),
        "CORPUSVEC_CACHE": os.environ["CORPUSVEC_CACHE"],
    }
    (pack,) = read_documented_commands("corpusvec")
    subprocess.run(pack, env=environment, check=True, timeout=900)
    commands = dict(zip(("cluster", "client"), read_documented_commands("spark-submit"), strict=True))

    def submit(mode, job, *arguments, conf=(), exit_code=0):
        command = commands[mode] + [
            word for setting in (*SMALL_CLUSTER_SETTINGS, *conf) for word in ("--conf", setting)
        ]
        containers = hadoop.directory / "containers"
        previous_logs = set(containers.glob("*/*/std*"))
        command += [f"jobs/{job}.py", *map(str, arguments)]
        result = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True, timeout=900)
        files = sorted(set(containers.glob("*/*/std*")) - previous_logs)
        logs = {f"{file.parent.name[-2:]}/{file.name}": file.read_text() for file in files}
        logs["spark-submit"] = result.stdout + result.stderr
        assert result.returncode == exit_code, "\n".join(f"== {name}\n{log[-4000:]}" for name, log in logs.items())
        return SubmitResult(logs["01/stdout" if mode == "cluster" else "spark-submit"], logs)

    return submit


@pytest.fixture
def corpus(home, tmp_path):
    """Write a local corpus, and copy it to `corpus` under `home`."""
    for part in range(4):
        write_documents(tmp_path / "corpus" / f"{part}.jsonl", generate_topical_documents(200, seed=part))
    Location.parse(tmp_path / "corpus").copy_to(Location.parse(f"{home}/corpus"))
    return tmp_path / "corpus"


def download_directory(hadoop, directory, tmp_path):
    hadoop.run_dfs("-get", directory, tmp_path / "fetched")
    return tmp_path / "fetched"


def test_cluster_mode_matches_local(hadoop, home, submit, run_pipeline, tmp_path):
    Location.parse(f"{home}/dumps/{get_sample_dump_path().name}").write(get_sample_dump_path().read_bytes())
    settings = "vocabulary.min_count=20", "train.dim=8"
    paths = "--input", f"{home}/dumps", "--out", f"{home}/out"
    submit("cluster", "pipeline", "en-wikipedia", *paths, *format_overrides(settings))
    out = download_directory(hadoop, f"{home}/out", tmp_path)
    expected = run_pipeline(get_sample_dump_path(), *settings, recipe="en-wikipedia")
    assert_same_counts(out, expected)
    assert (out / "report.html").exists()
    assert Vectors.load(f"{home}/out").words == Vectors.load(str(expected["vectors"].folder)).words
    assert {line.split()[2] for line in hadoop.run_dfs("-ls", "-R", f"{home}/out").splitlines()} == {USER}


def test_client_mode_survives_lost_container(hadoop, home, corpus, submit, run_pipeline, tmp_path):
    (tmp_path / "die_while_counting.py").write_text(DIE_WHILE_COUNTING)
    fault = f"spark.executorEnv.PYTHONPATH={tmp_path}", "spark.python.daemon.module=die_while_counting"
    paths = "--input", f"{home}/corpus", "--out", f"{home}/out"
    result = submit("client", "pipeline", *paths, *format_overrides(SETTINGS), conf=fault)
    assert Path((tmp_path / "died").read_text()).is_relative_to(hadoop.directory)
    assert (
        sum(name.endswith("/stderr") for name in result.logs) >= 3
    )  # The master, the lost executor and its replacement.
    out = download_directory(hadoop, f"{home}/out", tmp_path)
    assert not list(out.rglob("*.tmp"))
    assert_same_counts(out, run_pipeline(corpus, *SETTINGS))


def test_training_without_spark_tasks(hadoop, home, submit, run_pipeline, tmp_path):
    animals, verbs = ["cat", "dog", "horse", "bird", "fox"], ["chased", "saw", "followed", "heard"]
    texts = [f"The {subject} {verb} a small {other}." for subject in animals for verb in verbs for other in animals]
    corpus = write_documents(tmp_path / "corpus.jsonl", texts)
    Location.parse(f"{home}/corpus.jsonl").write(corpus.read_bytes())
    settings = "vocabulary.min_count=2", "contexts.min_count=2", "train.method=svd", "train.dim=4"
    arguments = "dependency", "--input", f"{home}/corpus.jsonl", "--out", f"{home}/out", *format_overrides(settings)
    submit("cluster", "matrix", *arguments)
    matrices = RunLayout.parse(f"{home}/out").read_current_outputs()
    submit("cluster", "train", *arguments)
    trained = RunLayout.parse(f"{home}/out").read_current_outputs()
    assert trained == matrices | {"vectors": trained["vectors"]} != matrices
    expected = run_pipeline(corpus, *settings, recipe="dependency", until="sppmi")
    assert_same_counts(download_directory(hadoop, f"{home}/out", tmp_path), expected)


def test_refresh_exit_codes(home, corpus, submit):
    arguments = "--input", f"{home}/corpus", "--out", f"{home}/out", *format_overrides(SETTINGS)
    assert main(["refresh", *arguments]) == 0
    current = Location.parse(f"{home}/out/current.json")
    previous_content = current.read()
    assert "Nothing has changed since release 1" in submit("cluster", "refresh", *arguments).driver_output

    Location.parse(f"{home}/corpus/0.jsonl").delete()
    blocked = submit("cluster", "refresh", *arguments, exit_code=1)
    assert "Submitted application" in blocked.logs["01/stderr"]  # Spark's own log stays where `yarn logs` finds it.
    assert "release 2 is held back: documents fell from 800 to 600" in blocked.driver_output
    assert "User application exited with status 3" in blocked.logs["spark-submit"]
    assert "release 2 is held back" in submit("client", "refresh", *arguments, exit_code=3).driver_output
    assert current.read() == previous_content


def test_teacher_on_namenode_address(hadoop, home, corpus, submit, run_pipeline):
    """The containers download the teacher without a writable HOME, and their token is named by IP address."""
    root = f"hdfs://{hadoop.namenode}"
    directory = root + Location.parse(home).path
    settings = "train.distill.snippets=100", "contexts.subsample=0.01"
    arguments = "distilled", "--input", f"{directory}/corpus", "--out", f"{directory}/out", *format_overrides(settings)
    submit("cluster", "pipeline", *arguments, conf=[f"spark.kerberos.access.hadoopFileSystems={root}"])
    actual = Vectors.load(f"{home}/out")
    expected = Vectors.load(str(run_pipeline(corpus, *settings, recipe="distilled", until="vectors")["vectors"].folder))
    assert actual.teacher == "sentence-transformers/all-MiniLM-L6-v2"
    np.testing.assert_allclose(actual.matrix @ actual.matrix.T, expected.matrix @ expected.matrix.T, atol=1e-3)


def test_embed_in_cluster_mode(hadoop, home, corpus, submit, run_pipeline, tmp_path):
    vectors = Vectors.load(str(run_pipeline(corpus, *SETTINGS, until="vectors")["vectors"].folder))
    vectors.save(f"{home}/vectors")
    submit("cluster", "embed", f"{home}/vectors", "--input", f"{home}/corpus/0.jsonl", "--out", f"{home}/out")
    rows = pq.read_table(download_directory(hadoop, f"{home}/out", tmp_path))
    expected = vectors.embed(generate_topical_documents(200, seed=0))
    np.testing.assert_allclose(rows["embedding"].to_pylist(), expected, atol=1e-6)
