"""Times a run on a Spark Connect session against the same run on a classic session, and compares their counts.

Both sessions have Spark's default settings and all cores, and have already run the pipeline on one file.
"""

import argparse
import os
import shutil
import sys
from pathlib import Path

import pyarrow.parquet as pq
from pyspark.sql import SparkSession

import corpusvec
from benchmarks.timing import WORK_DIRECTORY, list_corpus_files, time_call
from corpusvec.cli.tables import print_table
from sparkutils.executors.connect_session import open_connect_session
from sparkutils.machine import get_cpu_count
from sparkutils.storage.manifests import StageOutput
from tests.servers import run_connect_server

_SORT_COLUMNS = {"vocabulary": "word", "cooccurrence": "word_id", "sppmi": "word_id"}


def time_session(spark: SparkSession, files: list[Path], out: Path, until: str) -> tuple[dict[str, StageOutput], float]:
    """Warm up `spark`, then return the outputs and the seconds of a run on `files` in `out` up to the stage `until`."""
    corpusvec.run(files[:1], out / "warm-up", until="sppmi", spark=spark)
    return time_call(corpusvec.run, files, out / "run", until=until, spark=spark)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument("--until", default="report", help="the last stage: sppmi is the last that runs on Spark")
    args = parser.parse_args()

    files = list_corpus_files(args.data)
    directory = (WORK_DIRECTORY / "connect").absolute()
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    os.environ["PYSPARK_PYTHON"] = sys.executable
    with run_connect_server(directory, get_cpu_count(), java_options="") as url, open_connect_session(url) as spark:
        connect, connect_seconds = time_session(spark, files, directory / "connect", args.until)
    builder = SparkSession.builder.master(f"local[{get_cpu_count()}]").config("spark.driver.host", "127.0.0.1")
    with builder.config("spark.ui.enabled", "false").getOrCreate() as spark:
        classic, classic_seconds = time_session(spark, files, directory / "classic", args.until)

    rows = [[stage, classic[stage].seconds, connect[stage].seconds] for stage in classic]
    print_table(["seconds", "classic", "Connect"], [*rows, ["whole run", classic_seconds, connect_seconds]])
    token_count = classic["tokens"].counters["tokens"]
    print(f"On {token_count:,} tokens, Connect takes {connect_seconds / classic_seconds:.2f} times as long.")
    for stage, column in _SORT_COLUMNS.items():
        first, second = (pq.read_table(str(run[stage].folder)).sort_by(column) for run in (classic, connect))
        print(f"{stage}: {'equal' if first.equals(second) else 'DIFFERENT'}")


if __name__ == "__main__":
    main()
