"""Times refreshes with dependency contexts against the first build: with 5% of the pages new, then 5% edited."""

import argparse
import shutil
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.timing import WORK_DIRECTORY, list_corpus_files, time_run
from corpusvec.cli.tables import print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument("--files", type=int, help="use only this many files of the corpus")
    args = parser.parse_args()

    table = pq.read_table(list_corpus_files(args.data)[: args.files])
    page_groups = np.arange(len(table)) % 20
    edited_texts = pc.binary_join_element_wise("This page was edited.", table["text"], "\n")
    edited = table.set_column(2, "text", pc.if_else(page_groups == 1, edited_texts, table["text"]))
    corpora = {"build": table.filter(page_groups > 0), "5% new": table, "5% edited": edited, "no change": None}
    runs = {}
    out = WORK_DIRECTORY / "refresh"
    corpus = WORK_DIRECTORY / "pages.parquet"
    shutil.rmtree(out, ignore_errors=True)
    WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for name, pages in corpora.items():
        if pages:
            pq.write_table(pages, corpus, row_group_size=200)
        runs[name] = time_run(
            out, [corpus], "contexts.kind=dependency", "vocabulary.min_count=10", arguments=["refresh"]
        )

    build, new, edits, _ = runs.values()
    rows = [[stage, *(run.outputs[stage].seconds for run in (build, new, edits)), None] for stage in build.outputs]
    rows.append(["whole process", *(run.seconds for run in runs.values())])
    rows.append(["peak GB", *(run.peak_gb for run in runs.values())])
    print_table(["seconds", *runs], rows)
    token_count = build.outputs["tokens"].counters["tokens"]
    print(f"On {token_count:,} tokens, adding pages is {build.seconds / new.seconds:.1f} times as fast as the build.")


if __name__ == "__main__":
    main()
