"""Checks the dependency pairs of gold treebanks in three languages against a simple reference implementation."""

import argparse
import gzip
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.timing import WORK_DIRECTORY
from corpusvec.cli.tables import print_table
from corpusvec.pipeline.recipe import load_recipe
from corpusvec.pipeline.run import run
from corpusvec.text.tokenizer import Tokenizer

NO_FILTERING = ["vocabulary.min_count=1", "contexts.min_count=1", "documents.deduplicate=false"]


def iter_reference_pairs(sentence: str, tokenizer: Tokenizer) -> Iterator[tuple[str, str]]:
    """Yield the `(word, context)` pairs of the CoNLL-U `sentence`, with words normalized by `tokenizer`."""
    rows = {row[0]: row for line in sentence.splitlines() if (row := line.split("\t"))[0].isdigit()}
    normalized = zip(
        rows.values(), tokenizer.to_words(pa.array([row[1] for row in rows.values()])).to_pylist(), strict=True
    )
    words = {row[0]: word for row, word in normalized if word and row[7] != "punct" and row[3] != "PUNCT"}
    prepositions: dict[str, str] = {}
    for number, _, _, tag, _, _, head, label, *_ in rows.values():
        if number in words and label.split(":")[0] == "case" and tag != "PART":
            relation = rows[head][7]
            if relation.split(":")[0] in ("obl", "nmod") and relation != "nmod:poss":
                prepositions.setdefault(head, "prep_" + words.pop(number).replace("/", "_"))
    for number, *_, head, label, _, _ in rows.values():
        if number in words and head in words:
            label = prepositions.get(number, label)
            yield words[head], f"{words[number]}/{label}"
            yield words[number], f"{words[head]}/{label}-1"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    rows = []
    for treebank in sorted(parser.parse_args().data.glob("*/conllu/*.conllu.gz")):
        lang = treebank.parents[1].name
        recipe = load_recipe("dependency", [*NO_FILTERING, f"text.lang={lang}", f"inputs=['{treebank}']"])
        table = pq.read_table(str(run(recipe, WORK_DIRECTORY / "treebanks" / lang, until="pairs")["pairs"].folder))
        actual = Counter(zip(*table.to_pydict().values(), strict=True))
        tokenizer = Tokenizer(recipe.text)
        sentences = gzip.decompress(treebank.read_bytes()).decode().split("\n\n")
        expected = Counter(pair for sentence in sentences for pair in iter_reference_pairs(sentence, tokenizer))
        collapsed = sum(count for (_, context), count in actual.items() if "/prep_" in context)
        rows.append(
            [treebank.name, actual.total(), collapsed, (actual - expected).total(), (expected - actual).total()]
        )
    print_table(["", "pairs", "through a preposition", "only ours", "only the loop's"], rows)


if __name__ == "__main__":
    main()
