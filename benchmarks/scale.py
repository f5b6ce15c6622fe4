"""Measures the time, memory and disk use of Spark runs as the corpus grows, against the estimates of `doctor`."""

import argparse
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.timing import CORPUSVEC, WORK_DIRECTORY, list_corpus_files, time_call, time_run
from corpusvec.cli.tables import print_table
from corpusvec.native.kernels import map_in_threads
from corpusvec.pipeline.stages import FIRST_DRIVER_STAGE, STAGE_ORDER
from sparkutils.machine import get_cpu_count

DOCUMENT_BATCH_SIZE = 500
COMMON_WORD_COUNT = 5000
RENAMED_FRACTION = 0.25
REPLACED_FRACTION = 0.1
ON_SPARK = "--master=local[*]"  # Use Spark even at sizes for which `auto` selects the local executor.


def write_perturbed_copies(files: list[Path], directory: Path, copy_count: int) -> list[Path]:
    """Return `copy_count` files in `directory`: the corpus `files`, and perturbed copies that add words and pairs.

    In each perturbed copy, a quarter of the rare words get a new spelling and a tenth of the tokens are replaced.
    Existing files are reused.
    """
    targets = [directory / f"{copy:03}.parquet" for copy in range(copy_count)]
    if not (missing := [copy for copy, target in enumerate(targets) if not target.exists()]):
        return targets
    directory.mkdir(parents=True, exist_ok=True)
    texts = pc.split_pattern(pq.read_table(files, columns=["text"])["text"].combine_chunks(), " ")
    chunks = texts.values.dictionary_encode()
    starts = texts.offsets.to_numpy()
    # Each chunk includes its trailing space, so that concatenated chunks form a text.
    ids = chunks.indices.to_numpy()
    spaced = pc.binary_join_element_wise(chunks.dictionary, "", " ")
    counts = np.bincount(ids)
    is_rare = counts < np.sort(counts)[-COMMON_WORD_COUNT]

    def write_copy(copy: int) -> None:
        rng = np.random.default_rng(copy)
        temp_path = targets[copy].with_suffix(".draft")
        prefixed = pc.binary_join_element_wise(f"q{chr(97 + copy // 26)}{chr(97 + copy % 26)}", spaced, "")
        spellings = pc.if_else(
            is_rare & (rng.random(len(is_rare)) < (RENAMED_FRACTION if copy else 0)), prefixed, spaced
        )
        with pq.ParquetWriter(
            temp_path, pa.schema([("text", pa.string())]), compression="zstd", use_dictionary=False
        ) as out:
            for offset in range(0, len(texts), DOCUMENT_BATCH_SIZE):
                bounds = starts[offset : offset + DOCUMENT_BATCH_SIZE + 1]
                batch_ids = ids[bounds[0] : bounds[-1]].copy()
                replaced_count = int(len(batch_ids) * REPLACED_FRACTION) if copy else 0
                batch_ids[rng.integers(len(batch_ids), size=replaced_count)] = ids[
                    rng.integers(len(ids), size=replaced_count)
                ]
                _, offsets, data = spellings.take(batch_ids).buffers()
                ends = pa.py_buffer(np.frombuffer(offsets, np.int32)[bounds - bounds[0]])
                out.write_table(pa.table({"text": pa.StringArray.from_buffers(len(bounds) - 1, ends, data)}))
        temp_path.rename(targets[copy])

    map_in_threads(write_copy, missing)
    return targets


def measure_run(inputs: list[Path], settings: list[str], until: str) -> dict[str, tuple[float, float | None]]:
    """Run on `inputs` with `settings` through `until`. Return each measurement with `doctor`'s estimate, if any."""
    out = WORK_DIRECTORY / "scale"
    shutil.rmtree(out, ignore_errors=True)
    doctor = [CORPUSVEC, "doctor", "--json", *(f"--set={setting}" for setting in settings), "--input", *inputs]
    estimate = json.loads(subprocess.check_output(doctor))["estimate"]
    try:
        run = time_run(out, inputs, *settings, arguments=["run", ON_SPARK, f"--until={until}"])
        sizes = {name: _get_size_gb(Path(output.folder.path)) for name, output in run.outputs.items()}
    finally:
        shutil.rmtree(out, ignore_errors=True)
    seconds = {name: output.seconds for name, output in run.outputs.items()}
    spark_seconds = sum(seconds.get(name, 0) for name in STAGE_ORDER[: STAGE_ORDER.index(FIRST_DRIVER_STAGE)])
    token_count = run.outputs["tokens"].counters["tokens"]
    matrix = run.outputs["cooccurrence"].counters
    return {
        "input, GB": (sum(file.stat().st_size for file in inputs) / 1e9, None),
        "tokens": (token_count, estimate["tokens"]),
        "words": (matrix["words"], estimate["words"]),
        "cells": (matrix["cells"], estimate["cells"]),
        "seconds": (run.seconds, None),
        "nanoseconds a token": (1e9 * run.seconds / token_count, None),
        "Spark's stages, seconds": (spark_seconds, estimate["spark_core_seconds"] / get_cpu_count()),
        **{
            f"{name}, seconds": (elapsed, estimate["svd_seconds"] if name == "vectors" else None)
            for name, elapsed in seconds.items()
        },
        "run directory, GB": (sum(sizes.values()), estimate["disk_bytes"] / 1e9),
        **{f"{name}, GB": (size, None) for name, size in sizes.items() if size > 0.01},
        "peak disk, GB": (run.disk_gb, None),
        "peak memory of a worker, GB": (run.worker_gb, None),
        "peak memory of all processes, GB": (run.peak_gb, None),
    }


def _get_size_gb(directory: Path) -> float:
    return sum(file.stat().st_size for file in directory.rglob("*")) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument("--copies", type=int, nargs="+", default=[10, 50], help="sizes, as multiples of the corpus")
    parser.add_argument(
        "--set", action="append", default=["vocabulary.min_count=10"], metavar="KEY=VALUE", help="override a setting"
    )
    parser.add_argument(
        "--until",
        default=STAGE_ORDER[-1],
        choices=STAGE_ORDER[STAGE_ORDER.index("cooccurrence") :],
        help="the last stage",
    )
    args = parser.parse_args()

    speeds = []
    for copy_count in args.copies:
        inputs, seconds = time_call(
            write_perturbed_copies, list_corpus_files(args.data), WORK_DIRECTORY / "variations", copy_count
        )
        print(f"\n{copy_count} times the corpus, made in {seconds:.0f} s", flush=True)
        figures = measure_run(inputs, args.set, args.until)
        rows = [
            [name, actual, estimated, estimated and estimated / actual] for name, (actual, estimated) in figures.items()
        ]
        print_table(["", "measured", "doctor", "ratio"], rows)
        speeds.append(figures["nanoseconds a token"][0])
        print(f"time a token, against the first size: {speeds[-1] / speeds[0]:.2f}x", flush=True)


if __name__ == "__main__":
    main()
