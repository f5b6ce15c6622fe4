"""The `text` command, which tokenizes a corpus without Spark."""

import argparse
import shutil
import sys
from typing import Any

from corpusvec.cli.options import add_language_option, add_set_option, get_recipe_overrides
from corpusvec.errors import CorpusvecError
from sparkutils.temporary import open_temporary_directory

_STANDARD_INPUT_NAMES = ("-", "/dev/stdin")


def register(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Add this module's commands to the registry `commands`."""
    parser = commands.add_parser("text", help="print a corpus's tokens, one sentence per line")
    parser.add_argument(
        "input", nargs="+", metavar="FILE", help="files, directories, globs and table:NAME; - is standard input"
    )
    parser.add_argument("--recipe", help="a TOML file or the name of a built-in recipe")
    add_language_option(parser)
    add_set_option(parser)
    parser.set_defaults(handler=print_text)


def print_text(args: argparse.Namespace) -> None:
    """Write the tokens of the corpus in `args.input` to standard output, and a summary to standard error."""
    if not any(name in _STANDARD_INPUT_NAMES for name in args.input):
        _print_tokens(args)
        return
    # Format detection reads the start of a file twice, which a pipe does not allow.
    with open_temporary_directory() as directory:
        copy_path = directory / "standard-input"
        with copy_path.open("wb") as stream:
            shutil.copyfileobj(sys.stdin.buffer, stream)
        args.input = [str(copy_path) if name in _STANDARD_INPUT_NAMES else name for name in args.input]
        try:
            _print_tokens(args)
        except CorpusvecError as error:
            raise CorpusvecError(str(error).replace(str(copy_path), "standard input")) from None


def _print_tokens(args: argparse.Namespace) -> None:
    from corpusvec.pipeline.input_defaults import with_input_defaults
    from corpusvec.pipeline.recipe import load_recipe
    from corpusvec.pipeline.table_input import download_tables
    from corpusvec.pipeline.tools.local_documents import read_local_documents
    from corpusvec.readers.choices import describe_choices
    from corpusvec.text.tokenizer import Tokenizer, to_lines

    recipe = load_recipe(args.recipe, get_recipe_overrides(args))
    summary: dict[str, Any] = {}
    with download_tables(recipe.inputs) as copies:
        recipe = with_input_defaults(copies.substitute(recipe))
        tokenizer = Tokenizer(recipe.text)
        for documents in read_local_documents(recipe, summary):
            sys.stdout.buffer.write(to_lines(tokenizer.tokenize_documents(documents["text"], documents["markup"])))
    sys.stdout.flush()
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in summary["dropped"].most_common()) or "none"
    print(f"corpusvec: {describe_choices(summary)}; records {summary['read']:,}; dropped {dropped}", file=sys.stderr)
