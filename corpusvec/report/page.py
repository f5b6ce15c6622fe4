"""The HTML report of a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from corpusvec.evaluation.score_sets import align_score_sets, get_score_sets
from corpusvec.report.methods import Manifests
from corpusvec.report.rendering import load_template
from corpusvec.report.word_map import build_word_map
from corpusvec.vectors import Vectors
from corpusvec.vectors.table import rank_words
from corpusvec.vectors.words import compute_cosines

_SAMPLE_WORD_COUNT = 14
_SAMPLE_NEIGHBOR_COUNT = 8


@dataclass(frozen=True)
class ChartLine:
    """A labelled curve whose coordinates are scaled to [0, 1]."""

    label: str
    points: list[tuple[float, float]]


def render_report(
    manifests: Manifests, vectors: Vectors, singular_values: np.ndarray | None, *, corpus_name: str, methods: str
) -> str:
    """Render the report of a run.

    Args:
        manifests: The manifest of each stage by name, in execution order.
        vectors: The final vectors.
        singular_values: The spectrum to plot, if the training method has one.
        corpus_name: The name of the corpus, for the title.
        methods: The methods paragraph.

    Returns:
        The HTML document.
    """
    counters = {name: manifest["counters"] for name, manifest in manifests.items()}
    score_sets = get_score_sets(counters.get("evaluation", {}))
    return load_template("report.html").render(
        lang=vectors.rules.lang if vectors.rules else "",
        corpus_name=corpus_name,
        methods=methods,
        vectors=vectors,
        manifests=manifests,
        counters=counters,
        seconds={name: manifest["seconds"] for name, manifest in manifests.items()},
        dropped={
            f"dropped: {reason}": count for reason, count in counters.get("documents", {}).get("dropped", {}).items()
        },
        score_sets=list(score_sets),
        benchmarks=align_score_sets(score_sets),
        curves=[
            ChartLine(f"{label}: average precision {score['score']:.3f}", score["curve"])
            for label, scores in score_sets.items()
            for score in scores
            if "curve" in score
        ],
        spectrum=None if singular_values is None else _build_spectrum_chart(singular_values),
        neighbors=_sample_neighbors(vectors),
        word_map=build_word_map(vectors),
    )


def _build_spectrum_chart(values: np.ndarray) -> dict[str, Any]:
    """Lay out the singular values on a logarithmic scale, because the first is far larger than the rest."""
    values = np.sort(values[values > 0].astype(np.float64))[::-1]
    if len(values) < 2:
        return {}
    log_ratios = np.log(values / values[-1])
    points = np.column_stack([np.linspace(0, 1, len(values)), log_ratios / (log_ratios[0] or 1)])
    ticks = [f"{value:,.{0 if value >= 100 else 2}f}" for value in np.geomspace(values[-1], values[0], 3)]
    return {"line": ChartLine("", points.tolist()), "count": len(values), "ticks": ticks}


def _sample_neighbors(vectors: Vectors) -> Sequence[tuple[str, int | None, list[tuple[str, float]]]]:
    """Return (word, count, neighbors) at geometrically spaced frequency ranks, which do not depend on the results."""
    min_rank = min(100, len(vectors) // 10 + 1)
    ranks = np.geomspace(min_rank, len(vectors), _SAMPLE_WORD_COUNT + 1).astype(int)[:-1]
    rows = np.unique(ranks - 1)
    counts = [None] * len(rows) if vectors.counts is None else vectors.counts[rows].tolist()
    return [
        (vectors.words[row], count, rank_words(vectors, cosines, _SAMPLE_NEIGHBOR_COUNT, excluded_rows=[row]))
        for row, count, cosines in zip(rows.tolist(), counts, compute_cosines(vectors, rows), strict=True)
    ]
