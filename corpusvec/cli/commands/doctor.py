"""The `doctor` command."""

import argparse
import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from corpusvec.cli.options import add_json_option, add_run_options, get_recipe_overrides
from corpusvec.cli.tables import print_table

if TYPE_CHECKING:
    from corpusvec.pipeline.tools.estimate import RunEstimate


def register(commands: Any) -> None:
    """Add this module's commands to the registry `commands`."""
    parser = commands.add_parser("doctor", help="check the driver and executors, and estimate a run from a sample")
    add_run_options(parser, out_required=False)
    add_json_option(parser)
    parser.set_defaults(handler=_run_doctor)


def _run_doctor(args: argparse.Namespace) -> int:
    from corpusvec.pipeline.input_defaults import with_input_defaults
    from corpusvec.pipeline.recipe import load_recipe
    from corpusvec.pipeline.tools.doctor import run_checks
    from corpusvec.pipeline.tools.estimate import estimate_run

    recipe = with_input_defaults(load_recipe(args.recipe, get_recipe_overrides(args)))
    checks, slot_count = run_checks(recipe, args.out, args.executor, args.master)
    can_plan = any(check.what == "stages" and check.ok for check in checks)
    estimate = estimate_run(recipe) if can_plan else None
    if args.json:
        print(json.dumps({"checks": [check._asdict() for check in checks], "estimate": estimate and asdict(estimate)}))
    else:
        print_table(
            ["where", "check", "", "found"],
            [[check.where, check.what, "ok" if check.ok else "FAILED", check.found] for check in checks],
        )
        if estimate:
            _print_estimate(estimate, max(slot_count, 1))
    return 0 if all(check.ok for check in checks) else 1


def _print_estimate(estimate: "RunEstimate", slot_count: int) -> None:
    print(f"\nFrom {estimate.sampled_share:.2%} of the input, to within about a factor of two:\n")
    rows = []
    for name in ("documents", "tokens", "words", "cells"):
        rounded_count = int(float(f"{getattr(estimate, name):.2g}"))  # Two significant digits.
        rows.append([name, f"{rounded_count:,}"])
    rows += [
        [f"parallel stages on {slot_count} cores", _format_duration(estimate.spark_core_seconds / slot_count)],
        ["factorising on this machine", _format_duration(estimate.svd_seconds)],
        ["disk", f"{estimate.disk_bytes / 1e9:,.2f} GB"],
        ["driver memory for that, at least", f"{estimate.driver_bytes / 1e9:,.2f} GB"],
    ]
    print_table(["estimate", ""], rows)


def _format_duration(seconds: float) -> str:
    for unit, unit_seconds in ("h", 3600), ("min", 60):
        if seconds > 2 * unit_seconds:
            return f"{seconds / unit_seconds:,.0f} {unit}"
    return f"{seconds:,.0f} s"
