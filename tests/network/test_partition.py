"""Runs the jobs on a standalone cluster of three hosts that share only an S3 server, and disconnects one of them."""

import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from corpusvec.cli.main import main
from sparkutils.storage.location import Location
from tests.corpora import assert_same_counts, generate_topical_documents, write_documents
from tests.network.hosts import DRIVER_ADDRESS, Host, create_bridge
from tests.servers import run_minio, run_server, wait_until
from tests.standalone import JVM_OPTIONS, build_daemon_command, build_environment, count_workers, submit_job

SETTINGS = "contexts.subsample=0.01", "train.dim=8"
MASTER_URL = f"spark://{DRIVER_ADDRESS}:7077"
WEB_PORT = 8080
FAULT_PORT = 7000
TIMEOUT_SECONDS = 40
# A worker daemon that reports to the test when a co-occurrence part is partially written, and waits for the reaction.
REPORT_WHILE_COUNTING = f"""
import contextlib, runpy, socket
import pyarrow.parquet as pq

write = pq.ParquetWriter.write_batch
def write_and_report(writer, batch, **options):
    write(writer, batch, **options)
    if "context_ids" in batch.schema.names:
        with contextlib.suppress(OSError), socket.create_connection(("{DRIVER_ADDRESS}", {FAULT_PORT}), 10) as test:
            test.recv(1)
pq.ParquetWriter.write_batch = write_and_report
runpy.run_module("pyspark.daemon", run_name="__main__")
"""


@pytest.fixture
def hosts(tmp_path, monkeypatch):
    """Start the master and the S3 server on the driver's host, and yield the three workers' hosts."""
    create_bridge()
    hosts = [Host(number, tmp_path) for number in (1, 2, 3)]
    names = {DRIVER_ADDRESS: socket.gethostname(), "127.0.0.1": "localhost"}
    names |= {host.address: host.name for host in hosts}
    for directory in tmp_path, *(host.disk for host in hosts):
        (directory / "hosts").write_text("".join(f"{address} {name}\n" for address, name in names.items()))
        (directory / "report_while_counting.py").write_text(REPORT_WHILE_COUNTING)
    java_options = f"{JVM_OPTIONS} -XX:-UsePerfData -Djdk.net.hosts.file={tmp_path}/hosts -Djava.io.tmpdir={tmp_path}"
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", f"{java_options} -Dspark.worker.timeout={TIMEOUT_SECONDS}")

    with ExitStack() as stack:
        command = build_daemon_command("master.Master", DRIVER_ADDRESS, "--webui-port", WEB_PORT)
        stack.enter_context(run_server(command, tmp_path / "master.log", build_environment(DRIVER_ADDRESS)))
        for host in hosts:
            options = "--cores", 1, "--memory", "1g", "--work-dir", tmp_path / "work", MASTER_URL
            environment = build_environment(host.address, NODE_PYTHON=sys._base_executable, TMPDIR=str(tmp_path))
            stack.enter_context(host.start(build_daemon_command("worker.Worker", host.address, *options), environment))
        # The hosts have already started, so they can get the store's address and credentials only from the driver.
        for name, value in stack.enter_context(run_minio(tmp_path / "minio", "corpora", DRIVER_ADDRESS)).items():
            monkeypatch.setenv(name, value)
        wait_until(lambda: count_workers(f"{DRIVER_ADDRESS}:{WEB_PORT}") == 3, timeout_seconds=300)
        yield hosts


def disconnect_first_reporter(listener, hosts):
    with listener:
        connection, (address, _) = listener.accept()
    (host,) = [host for host in hosts if host.address == address]
    host.disconnect()
    connection.close()
    return host


def test_jobs_survive_disconnected_host(hosts, run_pipeline, tmp_path):
    archive = tmp_path / "environment.tar.gz"
    assert main(["pack", "-o", str(archive)]) == 0
    corpus, out = Location.parse("s3a://corpora/corpus"), "s3a://corpora/out"
    arguments = "--input", corpus, "--out", out, *(f"--set={setting}" for setting in SETTINGS)

    def add_part(index):
        file = write_documents(tmp_path / "corpus" / f"{index}.jsonl", generate_topical_documents(200, seed=index))
        (corpus / file.name).write(file.read_bytes())

    def submit(job, host_count, *conf):
        conf += (
            f"spark.network.timeout={TIMEOUT_SECONDS}s",
            "spark.network.timeoutInterval=10s",
            f"spark.cores.max={host_count}",
            "spark.scheduler.minRegisteredResourcesRatio=1",
            "spark.scheduler.maxRegisteredResourcesWaitingTime=10min",
        )
        return submit_job(MASTER_URL, archive, job, *arguments, conf=conf, address=DRIVER_ADDRESS)

    def assert_local_counts(download_name):
        Location.parse(out).copy_to(Location.parse(tmp_path / download_name))
        assert_same_counts(tmp_path / download_name, run_pipeline(tmp_path / "corpus", *SETTINGS, until="sppmi"))

    for index in range(6):
        add_part(index)
    listener = socket.create_server((DRIVER_ADDRESS, FAULT_PORT))
    with ThreadPoolExecutor(1) as pool:
        disconnection = pool.submit(disconnect_first_reporter, listener, hosts)
        try:
            fault = f"spark.executorEnv.PYTHONPATH={tmp_path}", "spark.python.daemon.module=report_while_counting"
            submit("pipeline", 3, *fault)
        finally:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)  # Interrupts `accept` if no host has reported.
    lost_host = disconnection.result()
    assert f"on {lost_host.address}" in (tmp_path / "master.log").read_text().partition("Removing worker")[2]
    for host in hosts:
        assert any("Finished task" in log.read_text() for log in host.disk.glob("work/*/*/stderr")), host.name
    assert_local_counts("first")

    add_part(6)
    submit("refresh", 2)
    assert Location.parse(f"{out}/releases/1").is_directory()
    assert_local_counts("second")
