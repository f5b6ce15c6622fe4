"""Parses the command line, runs the command, and reports its errors in one line."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence

from corpusvec.cli.commands import (
    concordance,
    contexts,
    diff,
    doctor,
    embed,
    evaluate,
    export,
    fetch,
    neighbors,
    refresh,
    retrofit,
    run,
    sentences,
    setup,
    sweep,
    text,
    vectors,
)
from corpusvec.cli.interrupt import INTERRUPTED_EXIT_CODE
from corpusvec.cli.terminal import escape_output
from corpusvec.errors import CorpusvecError
from sparkutils.errors import redact_credentials

# Each module defines `register(commands)`, and imports large libraries only inside its handlers.
_COMMAND_MODULES = (
    concordance,
    contexts,
    diff,
    doctor,
    embed,
    evaluate,
    export,
    fetch,
    neighbors,
    refresh,
    retrofit,
    run,
    sentences,
    setup,
    sweep,
    text,
    vectors,
)
_COMMANDS_BY_SECTION = {
    "make vectors": "run status doctor sweep text",
    "use vectors": "similar similarity neighbors analogy embed export diff concordance contexts sentences export-pairs",
    "improve and score vectors": "retrofit coverage evaluate compare sts",
    "keep vectors up to date": "refresh releases rollback prune",
    "set up": "fetch warm-up pack path",
}


class _CommandRegistry:
    """Adds commands to the parser, and records their summaries so that `--help` can list them by section."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self._subparsers = parser.add_subparsers(
            prog=parser.prog, metavar="COMMAND", required=True, help=argparse.SUPPRESS
        )
        self._summaries: dict[str, str] = {}

    def add_parser(self, name: str, *, help: str) -> argparse.ArgumentParser:
        """Add the command `name` with the one-line summary `help`, and return its parser."""
        self._summaries[name] = help
        parser: argparse.ArgumentParser = self._subparsers.add_parser(name, description=help)
        _add_verbose_option(parser)
        return parser

    def format_listing(self) -> str:
        """Return the commands and their summaries, grouped by section."""
        lines = []
        for section, names in _COMMANDS_BY_SECTION.items():
            lines += ["", f"{section}:"]
            lines += [f"  {name:<14}{self._summaries[name]}" for name in names.split() if name in self._summaries]
        return "\n".join(lines)


class _VersionAction(argparse.Action):
    """Prints the version. Unlike argparse's action, it reads the package metadata only when it is invoked."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"corpusvec {version('corpusvec')}")
        parser.exit()


def _add_verbose_option(parser: argparse.ArgumentParser) -> None:
    # With a default, a command's parser would override a --verbose that precedes the command.
    parser.add_argument(
        "-v",
        "--verbose",
        action="store_true",
        default=argparse.SUPPRESS,
        help="log progress messages to standard error",
    )


def build_parser() -> argparse.ArgumentParser:
    """Build the argument parser with all commands registered."""
    parser = argparse.ArgumentParser(prog="corpusvec", formatter_class=argparse.RawDescriptionHelpFormatter)
    _add_verbose_option(parser)
    parser.add_argument("--version", action=_VersionAction, nargs=0, help="print the version and exit")
    registry = _CommandRegistry(parser)
    for module in _COMMAND_MODULES:
        module.register(registry)
    parser.usage = "%(prog)s [-h] [-v] [--version] COMMAND ..."
    parser.description = f"From text dumps to evaluated word vectors.\n{registry.format_listing()}"
    return parser


def _configure_logging(*, verbose: bool) -> None:
    """Log to standard error from level WARNING, or INFO if `verbose`. Other libraries' loggers are unchanged."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("corpusvec: %(message)s"))
    for name in ("corpusvec", "sparkutils"):
        logger = logging.getLogger(name)
        logger.handlers = [handler]
        logger.setLevel(logging.INFO if verbose else logging.WARNING)


@escape_output()
def dispatch(arguments: Sequence[str] | None) -> int:
    """Run the command in `arguments` (None means `sys.argv[1:]`) and return its exit code."""
    args = build_parser().parse_args(arguments)
    _configure_logging(verbose="verbose" in args)
    try:
        if "executor" in args and getattr(args, "out", None):  # Without --out, a command runs few tasks or none.
            from corpusvec.pipeline.workers import prestart_workers

            prestart_workers(args.executor, has_spark_argument=bool(args.master))
        exit_code = args.handler(args) or 0
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, closed the pipe. Redirect stdout so that the flush at exit does not fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (CorpusvecError, OSError) as error:
        print(f"corpusvec: {redact_credentials(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("corpusvec: interrupted", file=sys.stderr)
        return INTERRUPTED_EXIT_CODE
    return int(exit_code)
