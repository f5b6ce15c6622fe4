"""Prints evaluation scores as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from corpusvec.cli.tables import format_cell, print_table
from corpusvec.evaluation.score_sets import StoredScore, align_score_sets, get_score_sets


def format_interval(low: float | None, high: float | None) -> str:
    """Format the confidence interval from `low` to `high`, or return an empty string if `low` is None."""
    return "" if low is None else f"{low:.3f} to {high:.3f}"


def print_scores(counters: Mapping[str, Any], *, sections: bool = False) -> None:
    """Print one row per benchmark, followed by any notes.

    Args:
        counters: The evaluation stage's counters: `scores`, and optionally the scores of the SPPMI rows and of the
            vectors before retrofitting.
        sections: Whether to add a row for each section of an analogy benchmark.
    """
    score_sets = get_score_sets(counters)
    baseline_labels = list(score_sets)[:-1]
    rows: list[Sequence[object]] = []
    for scores_by_label in align_score_sets(score_sets):
        score = scores_by_label["result"]
        baseline_cells = [_format_baseline_score(scores_by_label.get(label), score) for label in baseline_labels]
        rows.append([score["name"], score["metric"], *baseline_cells, *_get_score_cells(score), score["unknown"]])
        for section in score.get("sections", []) if sections else []:
            rows.append([f"  {section['name']}", "", *[None] * len(baseline_labels), *_get_score_cells(section), ""])
    print_table(["benchmark", "metric", *baseline_labels, "score", "95% interval", "covered", "total", "unknown"], rows)
    print_teacher(next((score["teacher"] for score in counters["scores"] if "teacher" in score), None))
    for note in counters.get("notes", []):
        print(f"Note: {note}")


def print_teacher(teacher: str | None) -> None:
    """Print a note that the scores depend on the model `teacher`, unless it is None."""
    if teacher:
        print(f"With the teacher {teacher}: these are not scores of the corpus alone.")


def _get_score_cells(score: StoredScore) -> list[object]:
    return [score["score"], format_interval(score["low"], score["high"]), score["covered"], score["total"]]


def _format_baseline_score(baseline: StoredScore | None, result: StoredScore) -> str:
    """Format `baseline`, with its coverage if that differs from `result`'s, since retrofitting may add words."""
    if baseline is None:
        return ""
    cell = format_cell(baseline["score"])
    return cell if baseline["covered"] == result["covered"] else f"{cell} on {baseline['covered']:,}"
