"""The HTML page that compares two sets of vectors."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from corpusvec.analysis.concordance import Example, find_examples
from corpusvec.analysis.document_sets import DocumentSet, find_documents
from corpusvec.analysis.trajectories import TrajectoryPoint, compute_trajectories, list_periods
from corpusvec.files.overwrite_protection import OutputKind
from corpusvec.report.rendering import load_template
from corpusvec.vectors import Vectors
from corpusvec.vectors.source import get_source

CHANGES_PAGE = OutputKind("a page of `corpusvec diff`", rb"<title>corpusvec diff")
PAGE_WORD_COUNT = 300
"""The number of words that a page lists by default."""

_EXAMPLE_COUNT = 3


def render_changes(summary: Mapping[str, Any], before: str, after: str, sides: Sequence[Vectors] = ()) -> str:
    """Render the page of a diff.

    Args:
        summary: The result of `Diff.summary`.
        before: The name of the old vectors.
        after: The name of the new vectors.
        sides: The old and the new vectors as they were loaded. Those of a run add example sentences, and two groups
            of one run add trajectories.

    Returns:
        The HTML.
    """
    words = [entry["word"] for entry in summary["words"]]
    documents = list(map(find_documents, sides))
    return load_template("changes.html").render(
        changes=summary,
        before=before,
        after=after,
        examples={side: _find_sentences(source, words) for side, source in enumerate(documents) if source},
        trajectories=_find_trajectories(words, *sides) if sides else [],
    )


def _find_sentences(documents: DocumentSet, words: Sequence[str]) -> list[list[Example]]:
    label_group = partial(_label_group, frozenset(documents.groups or ()))
    matches = find_examples(documents.tokens, words, count=_EXAMPLE_COUNT, label_group=label_group)
    return [evidence[""].examples if evidence else [] for evidence in matches]


def _label_group(groups: frozenset[str], group: str | None) -> str | None:
    return "" if not groups or group in groups else None


def _find_trajectories(words: Sequence[str], old: Vectors, new: Vectors) -> list[list[TrajectoryPoint]]:
    first, second = get_source(old), get_source(new)
    if not (first and second and first.groups and second.groups and first.directory == second.directory):
        return []
    path = str(first.directory)
    periods = list_periods(Vectors.load(path).groups)
    return compute_trajectories(words, old, new, periods, lambda period: Vectors.load(path, group=period))
