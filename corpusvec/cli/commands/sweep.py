"""The `sweep` command."""

import argparse
import json
import tomllib
from typing import TYPE_CHECKING, Any

from corpusvec.cli.options import add_json_option, add_run_options, get_recipe_overrides
from corpusvec.errors import CorpusvecError

if TYPE_CHECKING:
    from corpusvec.pipeline.tools.sweep import Candidate, SweepResult


def register(commands: Any) -> None:
    """Add this module's commands to the registry `commands`."""
    parser = commands.add_parser("sweep", help="try combinations of settings, and write the best as a recipe")
    add_run_options(parser)
    list_options: dict[str, Any] = {"nargs": "+", "action": "extend", "required": True}
    parser.add_argument("--grid", metavar="KEY=V1,V2", help="settings, each with the values to try", **list_options)
    parser.add_argument(
        "--files", metavar="BENCHMARK", help="the tuning sets: files, directories or fetched names", **list_options
    )
    parser.add_argument("--best", metavar="PATH", help="where to write the best recipe (default: DIR/best.toml)")
    add_json_option(parser)
    parser.set_defaults(handler=_run_sweep)


def _run_sweep(args: argparse.Namespace) -> None:
    from corpusvec.cli.progress import TerminalProgress
    from corpusvec.pipeline.tools.sweep import run_sweep
    from sparkutils.storage.location import Location

    class SweepProgress(TerminalProgress):
        """Omits reused stages, of which a sweep has many."""

        def on_stage_finished(self, stage: str, output: Any, *, reused: bool) -> None:
            if not reused:
                super().on_stage_finished(stage, output, reused=reused)

    grid = parse_grid(args.grid)
    overrides = get_recipe_overrides(args)
    with SweepProgress() as progress:
        options = {"best": args.best, "executor": args.executor, "master": args.master, "progress": progress}
        result = run_sweep(args.recipe, args.out, grid, args.files, overrides=overrides, **options)
    runs = [
        {
            "settings": {key: candidate.get_value(key) for key in grid},
            "vectors": str(Location.parse(args.out) / candidate.result_key),
            "teacher": candidate.recipe.train.teacher,
            **_summarize_scores(result, candidate),
        }
        for candidate in result.ranking
    ]
    if args.json:
        benchmarks = [
            {
                "name": comparison.name,
                "metric": comparison.metric,
                "covered": comparison.covered,
                "total": comparison.total,
            }
            for comparison in result.comparisons
        ]
        summary = {"runs": runs, "benchmarks": benchmarks, "best": runs[0]["settings"]}
        print(json.dumps(summary | {"recipe": str(result.best_recipe)}, indent=2, ensure_ascii=False))
    else:
        _print_ranking(result, list(grid), runs)


def parse_grid(axes: list[str]) -> dict[str, list[str]]:
    """Parse the arguments of `--grid`.

    Args:
        axes: Strings of the form `KEY=V1,V2`. Commas inside a TOML list, table or string do not separate values.

    Returns:
        The unparsed values to try for each key.

    Raises:
        CorpusvecError: A value is empty or has an unclosed bracket or quote.
    """
    grid: dict[str, list[str]] = {}
    for axis in axes:
        key, _, values_text = axis.partition("=")
        values: list[str] = []
        for fragment in values_text.split(","):
            if values and _is_incomplete(values[-1]):
                values[-1] += f",{fragment}"
            else:
                values.append(fragment.strip())
        if not all(values) or _is_incomplete(values[-1]):
            raise CorpusvecError(f"--grid must have the form KEY=V1,V2, got {axis!r}")
        grid.setdefault(key.strip(), []).extend(values)
    return grid


def _is_incomplete(value: str) -> bool:
    """Return whether `value` is an unclosed TOML list, table or string."""
    try:
        tomllib.loads(f"value = {value}")
    except tomllib.TOMLDecodeError:
        return value.startswith(tuple("[{'\""))
    return False


def _summarize_scores(result: "SweepResult", candidate: "Candidate") -> dict[str, Any]:
    """Return the candidate's scores, and its ranking score minus that of the best candidate."""
    name = candidate.name
    ranking_comparison = result.comparisons[-1]
    difference = ranking_comparison.difference(result.ranking[0].name, name)
    return {
        "scores": {comparison.name: comparison.scores[name] for comparison in result.comparisons},
        "score": ranking_comparison.scores[name],
        **{key: difference and getattr(difference, key) for key in ("difference", "low", "high", "significant")},
    }


def _print_ranking(result: "SweepResult", keys: list[str], runs: list[dict[str, Any]]) -> None:
    from corpusvec.cli.scores import format_interval
    from corpusvec.cli.tables import print_table

    rows: list[list[object]] = []
    for candidate, run in zip(result.ranking, runs, strict=True):
        verdict = "best" if run is runs[0] else "worse" if run["significant"] else "not significant"
        verdict += f", with the teacher {run['teacher']}" if run["teacher"] else ""
        values = [override.partition("=")[2] for override in candidate.overrides]
        scores = [comparison.scores[candidate.name] for comparison in result.comparisons]
        rows.append([*values, *scores, run["difference"], format_interval(run["low"], run["high"]), verdict])
    names = [comparison.name for comparison in result.comparisons]
    print()
    print_table([*keys, *names, "against the best", "95% interval", "verdict"], rows)
    covered = (
        f"{comparison.name} {comparison.covered:,} of {comparison.total:,}"
        for comparison in result.comparisons
        if comparison.metric != "mean"
    )
    print(f"\nCovered by all: {'; '.join(covered)}")
    print(f"Best vectors: {runs[0]['vectors']}\nBest recipe: {result.best_recipe}")
