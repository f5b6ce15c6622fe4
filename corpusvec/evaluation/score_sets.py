"""Arranges a run's stored scores for the terminal and the report."""

from collections.abc import Mapping, Sequence
from typing import Any

StoredScore = Mapping[str, Any]

_LABELS = {"scores_explicit": "SPPMI rows", "scores_before": "before retrofitting", "scores": "result"}


def get_score_sets(counters: Mapping[str, Any]) -> dict[str, Sequence[StoredScore]]:
    """Group the scores in the evaluation stage's `counters` by model label, with the run's result last."""
    return {label: counters[key] for key, label in _LABELS.items() if counters.get(key)}


def align_score_sets(score_sets: Mapping[str, Sequence[StoredScore]]) -> list[dict[str, StoredScore]]:
    """Transpose `score_sets` into one row per benchmark and metric. Analogy kinds follow their benchmark."""
    rows: dict[tuple[str, str], dict[str, StoredScore]] = {}
    for label, scores in score_sets.items():
        for score in scores:
            rows.setdefault((score["name"], score["metric"]), {})[label] = score
            for kind in score.get("kinds", []):
                name = f"{score['name']}: {kind['name']}"
                rows.setdefault((name, score["metric"]), {})[label] = {**kind, "name": name}
    return list(rows.values())
