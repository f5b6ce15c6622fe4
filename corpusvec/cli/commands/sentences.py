"""The `sts` and `sentences` commands."""

import argparse
import json
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from corpusvec.cli.commands.vectors import VECTORS_HELP, add_trailing_arguments
from corpusvec.cli.options import add_executor_options, add_json_option
from corpusvec.errors import CorpusvecError

if TYPE_CHECKING:
    from corpusvec.evaluation.sentence_pairs import SentencePairs
    from corpusvec.sentences.scorer import SentenceScorer


def register(commands: Any) -> None:
    """Add this module's commands to the registry `commands`."""
    parser = commands.add_parser("sts", help="train sentence similarity on rated pairs, and test it on others")
    _add_shared_options(parser)
    for name in ("--train", "--test"):
        files_help = "SemEval's input and gold files, or one file that includes the ratings, as in STS-B"
        parser.add_argument(
            name,
            nargs="+",
            required=True,
            metavar=("INPUT", "GOLD"),
            help=f"the {name.removeprefix('--')} set: {files_help}",
        )
    parser.add_argument("--save", metavar="MODEL", help="write the best model as JSON, for `corpusvec sentences`")
    parser.add_argument("--count-zeros", action="store_true", help="average the alignment over unknown words too")
    parser.add_argument("--details", action="store_true", help="add intervals, coverage and the model to the JSON")
    parser.set_defaults(handler=_evaluate_sts)

    parser = commands.add_parser("sentences", help="score two sentences, a file of pairs, or a Parquet table")
    _add_shared_options(parser)
    add_trailing_arguments(parser, "sentences", "SENTENCE", "two sentences to score and align")
    parser.add_argument(
        "--model", help="a model file from `corpusvec sts --save` (default: the weighted alignment, from 0 to 1)"
    )
    parser.add_argument("--pairs", metavar="FILE", help="print a score for each pair of this text file")
    parser.add_argument(
        "--table",
        nargs="+",
        metavar="PATH",
        help="score the rows of these Parquet files or directories, or of table:NAME",
    )
    parser.add_argument("--columns", nargs=2, metavar="NAME", help="the table's two text columns")
    parser.add_argument("--out", metavar="DIR", help="a new directory for the scored table")
    add_executor_options(parser)
    parser.set_defaults(handler=_score_sentences)


def _add_shared_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("vectors", metavar="VECTORS", help=VECTORS_HELP)
    parser.add_argument("--lang", help="the sentences' language (default: that of the vectors)")
    add_json_option(parser)


def _load_scorer(args: argparse.Namespace, model_path: str | None = None) -> "SentenceScorer":
    from corpusvec import SentenceModel, SentenceScorer, Vectors

    return SentenceScorer(
        Vectors.load(args.vectors), SentenceModel.load(model_path) if model_path else None, lang=args.lang
    )


def _read_pairs(*paths: str) -> "SentencePairs":
    from corpusvec import read_sentence_pairs

    if len(paths) > 2:
        raise CorpusvecError(f"expected an input file and at most one gold file, got {' '.join(paths)}")
    pairs = read_sentence_pairs(*paths)
    for note in pairs.notes:
        print(f"corpusvec: {note}", file=sys.stderr)
    return pairs


def _evaluate_sts(args: argparse.Namespace) -> None:
    from corpusvec import evaluate_sentences
    from corpusvec.cli.scores import format_interval, print_teacher
    from corpusvec.cli.tables import print_table
    from corpusvec.files.overwrite_protection import SENTENCE_MODEL, check_output

    if args.save:
        check_output(args.save, SENTENCE_MODEL)
    train, test = _read_pairs(*args.train), _read_pairs(*args.test)
    result = evaluate_sentences(_load_scorer(args), train, test, count_zeros=args.count_zeros)
    if args.save:
        result.model.save(args.save)
    if args.json:
        label = {"teacher": result.teacher} if result.teacher else {}
        print(json.dumps(asdict(result) if args.details else result.pearson | label))
        return
    rows = [
        [name, score, format_interval(*result.intervals[name] or (None, None)), "guessed" if name == "best" else "skip"]
        for name, score in result.pearson.items()
    ]
    print_table(["method", "pearson", "95% interval", "unknown words"], rows)
    print_teacher(result.teacher)
    print(
        f"\n{result.pairs:,} test pairs, all scored. The vectors know {result.known_words:,} of {result.words:,} words."
    )


def _score_sentences(args: argparse.Namespace) -> None:
    source_count = sum(map(bool, (args.sentences, args.pairs, args.table)))
    if source_count != 1 or len(args.sentences) not in (0, 2):
        raise CorpusvecError("give two sentences, each in quotation marks, or --pairs FILE, or --table PATH --out DIR")
    if bool(args.table) != bool(args.out):
        raise CorpusvecError("--table and --out must be used together; the scores of --pairs are printed")
    scorer = _load_scorer(args, args.model)
    if args.table:
        _score_table(scorer, args)
    elif args.pairs:
        pairs = _read_pairs(args.pairs)
        scores = scorer.similarities(pairs.first, pairs.second).tolist()
        print(json.dumps(scores) if args.json else "\n".join(f"{score:.4f}" for score in scores))
    else:
        _print_alignment(scorer, args)


def _score_table(scorer: "SentenceScorer", args: argparse.Namespace) -> None:
    from corpusvec import score_table

    options = {
        "columns": args.columns,
        "model": scorer.model,
        "lang": args.lang,
        "executor": args.executor,
        "master": args.master,
    }
    row_count = score_table(scorer.vectors, args.table, args.out, **options)
    print(
        json.dumps({"pairs": row_count, "path": args.out})
        if args.json
        else f"Scored {row_count:,} pairs into {args.out}"
    )


def _print_alignment(scorer: "SentenceScorer", args: argparse.Namespace) -> None:
    from corpusvec.cli.tables import print_table

    first, second = args.sentences
    score = scorer.similarity(first, second)
    alignments = scorer.align(first, second)
    signals = {name: float(values[0]) for name, values in scorer.signals([first], [second]).items()}
    if args.json:
        links = [[asdict(link) for link in alignment] for alignment in alignments]
        print(json.dumps({"similarity": score, "signals": signals, "links": links}, ensure_ascii=False))
        return
    scale = f"{scorer.model.lowest:g} to {scorer.model.highest:g}" if scorer.model else "0 to 1"
    print(f"Similarity {score:.3f}, on a scale from {scale}")
    print(", ".join(f"{name} {signals[name]:.3f}" for name in ("euclidean", "cosine", "alignment")))
    for title, alignment in zip(("first sentence", "second sentence"), alignments, strict=True):
        print()
        rows = [
            [link.word if link.known else f"{link.word} (unknown)", link.partner, link.score, link.weight]
            for link in alignment
        ]
        print_table([title, "best match", "score", "weight"], rows)
