"""Finds the documents behind a set of vectors, and divides those of two sets into disjoint samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpusvec.files.run_layout import RunLayout
from corpusvec.vectors import Vectors
from corpusvec.vectors.source import get_source
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import MANIFEST_FILE, StageOutput
from sparkutils.storage.parquet import read_part

_MIN_EXCLUSIVE_RATIO = 0.5


@dataclass(frozen=True)
class DocumentSet:
    """The documents that vectors were trained on."""

    tokens: StageOutput
    """The output of their run's tokens stage."""
    groups: tuple[str, ...] | None = None
    """The groups that they belong to, or None for the whole run."""


class DocumentSample(NamedTuple):
    """The documents on one side of a test."""

    masks: dict[Location, NDArray[np.uint8]]
    """For each part of a tokens stage that has any, whether each row is included, as `np.packbits` packs it."""
    size: int
    """The number of documents."""
    fraction: float
    """Their fraction of the document set."""
    has_shared: bool
    """Whether they include the documents that the other set also has."""


def find_documents(vectors: Vectors) -> DocumentSet | None:
    """Return the documents of `vectors`, or None unless they were loaded from a run that still has its tokens."""
    source = get_source(vectors)
    tokens = source and find_tokens(source.directory)
    return DocumentSet(tokens, source.groups) if source and tokens else None


def find_tokens(output_directory: Location) -> StageOutput | None:
    """Return the tokens that the stage output or release in `output_directory` was built from, if they still exist."""
    if not (output_directory.is_directory() and (output_directory / MANIFEST_FILE).exists()):
        return None
    output = StageOutput.read(output_directory)
    if output.manifest.get("stage") == "tokens":
        return output
    root = RunLayout.from_output_directory(output_directory).root
    return next(filter(None, (find_tokens(root / key) for key in output.manifest["needs"].values())), None)


def split_documents(first: DocumentSet, second: DocumentSet) -> tuple[list[DocumentSample], int]:
    """Select disjoint samples of two document sets, which may overlap as the corpora of two releases do.

    Each side gets the documents that only it has. If one side has less than half as many of those as the other, it
    also gets the shared documents. So added documents are compared with the earlier corpus, and edited or replacing
    documents with those that they replaced.

    Args:
        first: One set.
        second: The other set.

    Returns:
        The sample of each set, and the number of shared documents.
    """
    parts = [documents.tokens.list_parts() for documents in (first, second)]
    hashes, is_member, part_ends = zip(*map(_read_hashes, (first, second), parts), strict=True)
    is_exclusive = [
        is_member[side] & ~np.isin(hashes[side], hashes[1 - side][is_member[1 - side]], kind="sort") for side in (0, 1)
    ]
    samples = []
    for side in 0, 1:
        takes_shared = is_exclusive[side].sum() < _MIN_EXCLUSIVE_RATIO * is_exclusive[1 - side].sum()
        is_included = (is_member if takes_shared else is_exclusive)[side]
        masks = zip(parts[side], np.split(is_included, part_ends[side][:-1]), strict=True)
        size = int(is_included.sum())
        fraction = size / max(int(is_member[side].sum()), 1)
        packed = {part: np.packbits(mask) for part, mask in masks if mask.any()}
        samples.append(DocumentSample(packed, size, fraction, has_shared=size > is_exclusive[side].sum()))
    return samples, int(is_member[1].sum() - is_exclusive[1].sum())


def _read_hashes(documents: DocumentSet, parts: Sequence[Location]) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """Return the hash of each row of `parts`, whether the row is in `documents`, and where each part ends."""
    hashes = []
    is_member = []
    part_ends = []
    row_count = 0
    for part in parts:
        for batch in read_part(part, ["hash"] if documents.groups is None else ["hash", "group"]):
            row_count += len(batch)
            hashes.append(batch["hash"].to_numpy())
            if documents.groups is None:
                is_member.append(np.ones(len(batch), bool))
            else:
                is_member.append(np.asarray(pc.is_in(batch["group"], pa.array(documents.groups, pa.string()))))
        part_ends.append(row_count)
    return np.concatenate(hashes), np.concatenate(is_member), part_ends
