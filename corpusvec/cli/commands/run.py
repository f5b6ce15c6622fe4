"""The `run` and `status` commands."""

import argparse
import json
from typing import Any

from corpusvec.cli.options import add_json_option, add_run_options, get_recipe_overrides


def register(commands: Any) -> None:
    """Add this module's commands to the registry `commands`."""
    parser = commands.add_parser("run", help="train vectors from a corpus, reusing unchanged stages")
    add_run_options(parser)
    parser.add_argument("--until", metavar="STAGE", help="stop after this stage, such as tokens, pairs or sppmi")
    parser.set_defaults(handler=_run_pipeline)

    parser = commands.add_parser("status", help="show the counts, times and scores of a run directory")
    parser.add_argument("directory", metavar="DIR", help="a run directory")
    add_json_option(parser)
    parser.set_defaults(handler=_print_status)


def _run_pipeline(args: argparse.Namespace) -> None:
    from corpusvec.cli.progress import TerminalProgress
    from corpusvec.cli.summary import print_summary
    from corpusvec.files.run_layout import REPORT_FILE, RunLayout
    from corpusvec.pipeline.recipe import load_recipe
    from corpusvec.pipeline.run import run

    recipe = load_recipe(args.recipe, get_recipe_overrides(args))
    with TerminalProgress() as progress:
        outputs = run(recipe, args.out, until=args.until, executor=args.executor, master=args.master, progress=progress)
    print()
    print_summary(outputs, progress.reused)
    layout = RunLayout.parse(args.out)
    release = layout.read_served_release_number()
    if "report" in outputs:  # The top-level report belongs to the served release, if there is one.
        print(f"\nReport: {outputs['report'].folder / REPORT_FILE if release else layout.report_file}")
    if "vectors" in outputs and release:
        print(f"{layout} still serves release {release}: `corpusvec refresh` would publish these vectors.")


def _print_status(args: argparse.Namespace) -> None:
    from corpusvec.cli.summary import print_summary
    from corpusvec.files.run_layout import RunLayout

    outputs = RunLayout.parse(args.directory).read_current_outputs()
    if not args.json:
        print_summary(outputs, detailed=True)
        return
    stages = {
        name: {"path": str(output.folder), "counters": output.counters, "seconds": output.seconds}
        for name, output in outputs.items()
    }
    print(json.dumps({"stages": stages}, indent=2, ensure_ascii=False))
