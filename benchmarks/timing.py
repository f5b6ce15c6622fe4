"""Times functions and whole processes."""

import contextlib
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import psutil

from corpusvec.files.run_layout import RunLayout
from sparkutils.storage.manifests import StageOutput

Result = TypeVar("Result")

WORK_DIRECTORY = Path("out/bench")
CORPUSVEC = Path(sys.executable).with_name("corpusvec")


def time_call(function: Callable[..., Result], *args: Any, **kwargs: Any) -> tuple[Result, float]:
    """Call `function(*args, **kwargs)` and return its result and the elapsed seconds."""
    start = time.perf_counter()
    return function(*args, **kwargs), time.perf_counter() - start


@dataclass(frozen=True)
class Usage:
    """The elapsed time and peak resource use of a process tree."""

    seconds: float
    peak_gb: float
    """The largest sum of resident memory over the process and all its children, sampled four times a second."""
    worker_gb: float
    """The peak resident memory of the largest Python child process."""
    disk_gb: float
    """The peak increase in disk use of the working directory's file system, including Spark's temporary files."""


@dataclass(frozen=True)
class Run(Usage):
    """The resource use and the stage outputs of a corpusvec run."""

    outputs: dict[str, StageOutput]


def time_process(*command: object) -> Usage:
    """Run `command` and measure it. Its output is discarded; if it fails, exit with the end of its stderr."""
    peak_bytes = 0
    worker_bytes = 0
    disk_bytes = 0
    done = threading.Event()
    used_before = shutil.disk_usage(".").used

    def sample_usage(root: psutil.Process) -> None:
        nonlocal peak_bytes, worker_bytes, disk_bytes
        while not done.wait(0.25):
            disk_bytes = max(disk_bytes, shutil.disk_usage(".").used - used_before)
            with contextlib.suppress(psutil.Error):
                children = {child: child.memory_info().rss for child in root.children(recursive=True)}
                peak_bytes = max(peak_bytes, root.memory_info().rss + sum(children.values()))
                worker_bytes = max(
                    [worker_bytes, *(size for child, size in children.items() if child.name() != "java")]
                )

    start = time.perf_counter()
    with psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        threading.Thread(target=sample_usage, args=(process,), daemon=True).start()
        _, errors = process.communicate()
        done.set()
    if process.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{errors[-2000:]}")
    return Usage(time.perf_counter() - start, peak_bytes / 1e9, worker_bytes / 1e9, disk_bytes / 1e9)


def time_run(out: Path, inputs: Iterable[object], *settings: str, arguments: Iterable[str] = ("run",)) -> Run:
    """Measure the process `corpusvec ARGUMENTS... --set SETTING... --out OUT --input INPUTS...`."""
    overrides = [f"--set={setting}" for setting in settings]
    usage = time_process(CORPUSVEC, *arguments, *overrides, "--out", out, "--input", *inputs)
    return Run(**vars(usage), outputs=RunLayout.parse(out).read_current_outputs())


def list_corpus_files(data: Path, lang: str = "en") -> list[Path]:
    """Return the Parquet files of `lang` under `data`: Wikipedia, and for Chinese also Weibo."""
    return [file for name in ("wikipedia", "weibo") for file in sorted((data / lang / name).glob("*.parquet"))]
