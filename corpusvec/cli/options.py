"""Options that several commands share."""

import argparse
from typing import Any


def add_set_option(parser: argparse.ArgumentParser) -> None:
    """Add the repeatable `--set KEY=VALUE` option to `parser`."""
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        dest="overrides",
        metavar="KEY=VALUE",
        help="override a setting (repeatable); VALUE is parsed as TOML, or else used as a string",
    )


def add_json_option(parser: argparse.ArgumentParser) -> None:
    """Add the `--json` option to `parser`."""
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_language_option(parser: argparse.ArgumentParser) -> None:
    """Add the `--lang` option to `parser`."""
    parser.add_argument(
        "--lang", help="language of the corpus, such as en, zh or es (default: from the recipe, else the dump, else en)"
    )


def get_recipe_overrides(args: argparse.Namespace) -> dict[str, Any]:
    """Return `--lang`, `--input` and `--set` from `args` as recipe overrides, keyed by dotted name."""
    from corpusvec.settings import parse_overrides

    flags = {"text.lang": args.lang or None, "inputs": getattr(args, "input", None)}
    return parse_overrides(flags) | parse_overrides(args.overrides)


def add_run_options(parser: argparse.ArgumentParser, *, out_required: bool = True) -> None:
    """Add the recipe, input, output and executor options to `parser`; `--out` is required if `out_required`."""
    parser.add_argument("recipe", nargs="?", metavar="RECIPE", help="a TOML file or the name of a built-in recipe")
    parser.add_argument(
        "--input",
        nargs="+",
        action="extend",
        metavar="PATH",
        help="files, directories and globs of the complete corpus, or table:NAME for a table in Spark's catalog",
    )
    parser.add_argument("--out", required=out_required, metavar="DIR", help="the run directory, local or remote")
    add_language_option(parser)
    add_set_option(parser)
    add_executor_options(parser)


def add_executor_options(parser: argparse.ArgumentParser) -> None:
    """Add `--executor` and `--master` to the `parser` of a command that runs tasks."""
    parser.add_argument(
        "--executor",
        choices=["auto", "local", "spark"],
        default="auto",
        help="where tasks run (default: auto, which is Spark if Spark is configured, a path is remote or the input "
        "exceeds 512 MiB, and otherwise local worker processes)",
    )
    parser.add_argument(
        "--master",
        metavar="URL",
        help="the Spark master URL, or sc://HOST:PORT for Spark Connect (default: SPARK_REMOTE, else spark.master, "
        "else local)",
    )
