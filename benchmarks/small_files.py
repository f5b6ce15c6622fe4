"""Times `text` and `run --until tokens` on many small files, against the same text in a single file."""

import argparse
import shutil
import textwrap
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.timing import CORPUSVEC, WORK_DIRECTORY, list_corpus_files, time_process, time_run

_FILES_PER_DIRECTORY = 1000


def _wrap_paragraphs(text: str) -> str:
    return "\n\n".join(textwrap.fill(paragraph, 72) for paragraph in text.split("\n")) + "\n\n"


KINDS: dict[str, tuple[str, Callable[[str], str]]] = {
    "lines": ("txt", lambda text: text + "\n"),
    "wrapped": ("txt", _wrap_paragraphs),
    "markdown": ("md", lambda text: "# Notes\n\n" + _wrap_paragraphs(text)),
    "html": ("html", lambda text: "".join(f"<p>{paragraph}</p>\n" for paragraph in text.split("\n"))),
}


def iter_passages(data: Path, lang: str, character_count: int) -> Iterator[str]:
    """Yield the `lang` paragraphs in `data`, joined into passages of at least `character_count` characters."""
    passage = ""
    for file in list_corpus_files(data, lang):
        for batch in pq.ParquetFile(file).iter_batches(columns=["text"]):
            for paragraph in (line for text in batch["text"].to_pylist() for line in text.split("\n") if line.strip()):
                passage += paragraph + "\n"
                if len(passage) >= character_count:
                    yield passage.strip()
                    passage = ""


def write_corpora(directory: Path, kind: str, texts: Iterator[str]) -> tuple[Path, Path]:
    """Write `texts` in format `kind` under `directory`. Return the many-file corpus and the single file."""
    suffix, layout = KINDS[kind]
    many = directory / "many"
    one = directory / f"one.{suffix}"
    shutil.rmtree(directory, ignore_errors=True)
    many.mkdir(parents=True)
    with one.open("w", encoding="utf-8") as single_file:
        for number, content in enumerate(map(layout, texts)):
            file = many / str(number // _FILES_PER_DIRECTORY) / f"{number}.{suffix}"
            file.parent.mkdir(exist_ok=True)
            file.write_text(content, encoding="utf-8")
            single_file.write(content)
    return many, one


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a directory with LANG/wikipedia/*.parquet")
    parser.add_argument("--lang", default="en", help="the corpus language")
    parser.add_argument("--files", type=int, nargs="+", default=[5000], help="several counts show how time grows")
    parser.add_argument("--characters", type=int, default=2000, help="the length of each file")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=["lines", "markdown"], help="the file formats")
    args = parser.parse_args()
    directory = WORK_DIRECTORY / "small-files"
    print("| kind | files | command | many, s | one, s | ratio |\n|---|---|---|---|---|---|")
    for kind in args.kinds:
        for count in args.files:
            corpora = write_corpora(
                directory, kind, islice(iter_passages(args.data, args.lang, args.characters), count)
            )
            file_count = sum(file.is_file() for file in corpora[0].rglob("*"))
            arguments = ["run", "--lang", args.lang, "--until", "tokens"]
            timings = {
                "text": [time_process(CORPUSVEC, "text", "--lang", args.lang, corpus) for corpus in corpora],
                "run": [
                    time_run(directory / f"out-{corpus.stem}", [corpus], arguments=arguments) for corpus in corpora
                ],
            }
            for command, (many, one) in timings.items():
                figures = f"{many.seconds:.1f} | {one.seconds:.1f} | {many.seconds / one.seconds:.2f}"
                print(f"| {kind} | {file_count:,} | {command} | {figures} |", flush=True)
    shutil.rmtree(directory)


if __name__ == "__main__":
    main()
