"""Compares the speed and the arcs of the parses stage with spaCy's pipelines on the same text."""

import argparse
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import spacy
from spacy.tokens import Doc

from benchmarks.timing import WORK_DIRECTORY, time_call, time_run
from corpusvec.cli.tables import print_table
from sparkutils.machine import get_cpu_count
from sparkutils.storage.manifests import StageOutput
from sparkutils.storage.parquet import read_part

PARSER_ONLY = ["tok2vec", "parser"]
PEERS = {"default": [], "parser": PARSER_ONLY}


def run_spacy(model: str, components: list[str], texts: list[str]) -> None:
    """Run `components` of `model` on the paragraphs of `texts`. Batches of 64 paragraphs were the fastest setting."""
    paragraphs = (paragraph for text in texts for paragraph in text.split("\n") if paragraph)
    for _ in spacy.load(model, enable=components).pipe(paragraphs, n_process=get_cpu_count(), batch_size=64):
        pass


def count_differing_arcs(model: str, parses: StageOutput, sentence_count: int) -> tuple[int, int]:
    """Return how many arcs in the first `sentence_count` sentences of `parses` differ from `model`, and the total."""
    nlp = spacy.load(model, enable=PARSER_ONLY)
    [batch] = read_part(parses.list_parts()[0])
    forms, heads, labels = (batch[name].values[:sentence_count].to_pylist() for name in ("forms", "heads", "labels"))
    differing_count = 0
    for doc, *ours in zip(nlp.pipe(Doc(nlp.vocab, words) for words in forms), heads, labels, strict=True):
        theirs = [(0 if token.head == token else token.head.i + 1, token.dep_) for token in doc]
        differing_count += sum(arc != other for arc, other in zip(zip(*ours, strict=True), theirs, strict=True))
    return differing_count, sum(map(len, forms))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument("--lang", choices=["en", "zh"], default="en", help="the corpus language")
    parser.add_argument("--documents", type=int, default=500, help="from the start of the corpus's last file")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="the peers to run")
    parser.add_argument("--check", type=int, default=10_000, help="sentences whose arcs are compared")
    args = parser.parse_args()

    model = f"{args.lang}_core_web_sm"
    directory = WORK_DIRECTORY / "parsing"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    table = pq.read_table(max((args.data / args.lang / "wikipedia").glob("*.parquet")))[: args.documents]
    pq.write_table(table, directory / "corpus.parquet", row_group_size=max(1, len(table) // 16))
    arguments = "run", "--lang", args.lang, "--until", "parses"
    run = time_run(directory / "run", [directory / "corpus.parquet"], "contexts.kind=dependency", arguments=arguments)
    parses = run.outputs["parses"]

    seconds = {"corpusvec, the parses stage": parses.seconds, "corpusvec, the whole process": run.seconds}
    for name in args.peers:
        seconds[f"spaCy, {name}"] = time_call(run_spacy, model, PEERS[name], table["text"].to_pylist())[1]
    token_count = parses.counters["tokens"]
    print(f"{token_count:,} tokens on {get_cpu_count()} cores; our peak memory {run.peak_gb:.1f} GB")
    rows = [
        [name, elapsed, round(token_count / elapsed), elapsed / parses.seconds] for name, elapsed in seconds.items()
    ]
    print_table(["", "seconds", "tokens a second", "times the stage's"], rows)
    if args.check:
        print("{:,} of {:,} arcs differ from spaCy's".format(*count_differing_arcs(model, parses, args.check)))


if __name__ == "__main__":
    main()
