"""Times `corpusvec concordance` as a whole process on the English corpus."""

import argparse
import statistics
from pathlib import Path

from benchmarks.timing import CORPUSVEC, WORK_DIRECTORY, list_corpus_files, time_process, time_run

QUERIES = [["bank"], ["the"], ["bank", "river"]]
REPEAT_COUNT = 3


def main() -> None:
    """Print the median time and the peak memory of each query."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data directory")
    parser.add_argument("--run", type=Path, help="an existing run to search instead")
    args = parser.parse_args()
    run_directory = args.run or WORK_DIRECTORY / "concordance"
    if not args.run:
        time_run(run_directory, list_corpus_files(args.data), arguments=("run", "--until", "tokens"))
    for words in QUERIES:
        usages = [time_process(CORPUSVEC, "concordance", run_directory, *words) for _ in range(REPEAT_COUNT)]
        seconds = statistics.median(usage.seconds for usage in usages)
        print(f"{words}\t{seconds:.2f} s\t{max(usage.peak_gb for usage in usages):.2f} GB")


if __name__ == "__main__":
    main()
