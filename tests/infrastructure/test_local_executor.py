"""The local executor: results, worker failures, and isolation from the caller's process."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from sparkutils.errors import JobError
from sparkutils.executors.fork_server import ForkServer
from sparkutils.executors.local import LocalExecutor
from sparkutils.executors.processes import is_alive
from tests.servers import wait_until

pytestmark = pytest.mark.slow

SCRIPT_WITHOUT_MAIN_GUARD = """
import pathlib, sys, time
from sparkutils.executors.fork_server import ForkServer
from sparkutils.executors.local import LocalExecutor

def sleep(seconds):
    pathlib.Path("started").touch()
    time.sleep(seconds)
    return seconds

with LocalExecutor(ForkServer(), log_path=pathlib.Path("log")) as executor:
    print(executor.map(sleep, [int(sys.argv[1])] * 2))
"""


@pytest.fixture(scope="module")
def fork_server():
    server = ForkServer()
    yield server
    server.stop()


@pytest.fixture
def executor(fork_server, tmp_path, monkeypatch):
    monkeypatch.setattr(LocalExecutor, "slots", 2)
    with LocalExecutor(fork_server, log_path=tmp_path / "log", user_errors=(KeyError,)) as executor:
        yield executor


def get_workers(executor):
    return [psutil.Process(pid) for pid in executor.map(lambda _: os.getpid(), range(2))]


def wait_for_exit(processes):
    wait_until(lambda: not any(map(is_alive, processes)))


def test_map_keeps_item_order(executor):
    assert executor.map(lambda delay: time.sleep(delay) or delay, [0.1, 0, 0.01]) == [0.1, 0, 0.01]


def test_shuffle_groups_blocks_by_bucket(executor):
    def emit(item):
        return [(number % 3, number) for number in range(item, item + 4)]

    merged = executor.shuffle(emit, [0, 10], lambda bucket, blocks: list(blocks), 4)
    assert merged == [[0, 3, 12], [1, 10, 13], [2, 11], []]


def test_shuffle_sum_adds_in_bucket_order(executor):
    assert executor.shuffle_sum(lambda i: [(2 - i, "abc"[i])], range(3), lambda _, blocks: "".join(blocks), 3) == "cba"


def test_workers_are_reused_across_jobs(executor):
    assert set(get_workers(executor)) == set(get_workers(executor))


def test_retry_discards_blocks_of_killed_attempt(executor, tmp_path):
    def emit(item):
        yield 0, item
        if item == 2 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    assert executor.shuffle(emit, range(4), lambda _, blocks: list(blocks), 1) == [[0, 1, 2, 3]]
    assert (tmp_path / "killed").exists()


def test_task_killed_twice_fails(executor):
    with pytest.raises(JobError, match="killed twice"):
        executor.map(lambda _: os.kill(os.getpid(), signal.SIGKILL), [0])


def test_worker_killed_while_sending_is_retried(executor, tmp_path):
    def task(_):
        if not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            from multiprocessing.connection import Connection

            Connection._send = lambda self, data: (os.write(self.fileno(), data[:6]), os._exit(1))
        return "complete"

    assert executor.map(task, [0]) == ["complete"]


def test_killed_idle_workers_are_replaced(executor):
    for worker in get_workers(executor):
        worker.kill()
    assert executor.map(abs, [-1, -2]) == [1, 2]


def test_release_ends_killed_and_stopped_workers(executor):
    workers = get_workers(executor)
    workers[0].kill()
    workers[1].suspend()
    executor.release()
    wait_for_exit(workers)


def test_killed_fork_server_is_restarted(executor):
    get_workers(executor)[0].parent().kill()
    executor.release()
    assert executor.map(abs, [-1, -2]) == [1, 2]


def test_unusable_interpreter_fails(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", "false")
    with pytest.raises(JobError, match="false exited 3 times while starting a worker"):
        LocalExecutor(ForkServer(), log_path=tmp_path / "log").map(abs, [1])


def test_user_error_cancels_running_tasks(executor):
    workers = get_workers(executor)
    with pytest.raises(JobError, match=r"^'absent'$"):
        executor.map(lambda key: time.sleep(600) if key is None else {}[key], [None, "absent"])
    wait_for_exit(workers)


def test_unexpected_error_logs_traceback(executor, tmp_path):
    with pytest.raises(JobError, match="ZeroDivisionError"):
        executor.map(lambda number: 1 / number, [0])
    assert "Traceback" in (tmp_path / "log").read_text()


def test_worker_does_not_inherit_locks(executor, monkeypatch):
    monkeypatch.setattr(threading, "lock_under_test", threading.Lock(), raising=False)
    with threading.lock_under_test:
        assert executor.map(lambda _: hasattr(threading, "lock_under_test"), [0]) == [False]


def test_worker_has_current_environment_and_directory(executor, fork_server, monkeypatch, tmp_path):
    fork_server.start()
    monkeypatch.setenv("SET_AFTER_START", "value")
    monkeypatch.chdir(tmp_path)
    assert executor.map(lambda _: (os.environ["SET_AFTER_START"], Path.cwd()), [0]) == [("value", tmp_path)]


def test_executors_in_threads_share_fork_server(fork_server, tmp_path):
    def run_job(offset):
        with LocalExecutor(fork_server, log_path=tmp_path / "log") as executor:
            return executor.map(lambda number: number + offset, range(3))

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run_job, [0, 10, 20])) == [[0, 1, 2], [10, 11, 12], [20, 21, 22]]


def test_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT_WITHOUT_MAIN_GUARD)
    result = subprocess.run([sys.executable, "script.py", "0"], cwd=tmp_path, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("[0, 0]\n", "")


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_workers_exit_with_driver(tmp_path, signal_number):
    script = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n{SCRIPT_WITHOUT_MAIN_GUARD}"
    driver = psutil.Popen([sys.executable, "-c", script, "600"], cwd=tmp_path, stderr=subprocess.DEVNULL)
    wait_until((tmp_path / "started").exists)
    descendants = driver.children(recursive=True)
    driver.send_signal(signal_number)
    driver.wait()
    assert len(descendants) >= 2
    wait_for_exit(descendants)
