"""Commands that prepare a machine or a cluster: `warm-up`, `pack` and `path`."""

import argparse
from typing import Any

from corpusvec.errors import CorpusvecError


def register(commands: Any) -> None:
    """Add this module's commands to the registry `commands`."""
    parser = commands.add_parser("warm-up", help="compile the kernels and cache Spark's classes for faster startup")
    parser.add_argument(
        "--executor",
        choices=["auto", "local", "spark"],
        default="auto",
        help="the executor to prepare (default: auto, which is Spark if Java is installed); both compile the kernels",
    )
    parser.set_defaults(handler=_warm_up)

    parser = commands.add_parser("pack", help="archive corpusvec, its libraries and the spaCy models for executors")
    parser.add_argument("-o", "--output", required=True, metavar="PATH", help="the .tar.gz file to write")
    parser.set_defaults(handler=_pack_environment)

    parser = commands.add_parser("path", help="print where the jobs, the recipes or the sample dump are installed")
    parser.add_argument(
        "resource",
        choices=["jobs", "conf", "sample"],
        help="the job scripts, the recipes and Spark profiles, or the sample dump",
    )
    parser.set_defaults(handler=_print_path)


def _warm_up(args: argparse.Namespace) -> None:
    from corpusvec.cli.progress import TerminalProgress
    from corpusvec.pipeline.tools.warm_up import warm_up

    with TerminalProgress() as progress:
        warm_up(progress, args.executor)


def _pack_environment(args: argparse.Namespace) -> None:
    from importlib.metadata import entry_points

    import corpusvec
    import sparkutils
    from corpusvec.files.overwrite_protection import OutputKind, open_output
    from corpusvec.text.segmenters import list_optional_libraries
    from corpusvec.train.teacher.models import list_missing_libraries
    from sparkutils.executors.environment_archive import pack_environment

    if not args.output.endswith((".tar.gz", ".tgz")):
        raise CorpusvecError(
            f"{args.output}: the name must end in .tar.gz, because Spark detects archives by extension"
        )
    models = [entry_point.dist.name for entry_point in entry_points(group="spacy_models") if entry_point.dist]
    project = "corpusvec" if list_missing_libraries() else "corpusvec[teacher]"
    with open_output(args.output, OutputKind("an archive from `corpusvec pack`")) as temp_path:
        pack_environment([project, *list_optional_libraries(), *models], [corpusvec, sparkutils], temp_path)
    print(f"Packed corpusvec, its libraries and {', '.join(models) or 'no spaCy model'} into {args.output}")


def _print_path(args: argparse.Namespace) -> None:
    from corpusvec.bundled import get_bundled_directory, get_sample_dump_path

    print(get_sample_dump_path() if args.resource == "sample" else get_bundled_directory(args.resource))
