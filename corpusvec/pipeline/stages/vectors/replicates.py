"""Trains bootstrap replicates, and carries a run's groups and replicates over to vectors that are derived from it."""

import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import StageContext
from corpusvec.pipeline.stages.cooccurrence import count_cooccurrences
from corpusvec.vectors import Vectors
from corpusvec.vectors.alignment import align_vectors
from corpusvec.vectors.groups import GROUPS_DIRECTORY
from corpusvec.vectors.replicates import REPLICATES_DIRECTORY
from sparkutils.storage.manifests import write_manifest

VERSION = 1

_MIN_DOCUMENTS = 20


def check_method(recipe: Recipe) -> None:
    """Raise `CorpusvecError` if the training of `recipe` cannot be repeated from resampled counts."""
    train = recipe.train
    if train.method != "wmf" or train.teacher or train.contrastive.epochs:
        raise CorpusvecError("train.replicates needs train.method=wmf, without train.teacher and train.contrastive")


def check_document_count(count: int) -> None:
    """Raise `CorpusvecError` if `count` documents are too few to resample."""
    if count < _MIN_DOCUMENTS:
        raise CorpusvecError(
            f"train.replicates resamples documents and needs at least {_MIN_DOCUMENTS}, got {count}: split long texts, "
            "for example into lines with documents.format=text"
        )


def iter_resamples(stage: StageContext) -> Iterator[StageContext]:
    """Yield a copy of `stage` for each replicate. Its cooccurrence output is valid until the next one is yielded."""
    train = stage.recipe.train
    for index in range(train.replicates):
        started = time.perf_counter()
        stage.progress(index / train.replicates, f"replicate {index + 1} of {train.replicates}")
        directory = stage.output_directory / f"_resample-{index}"
        directory.create_directory()
        counters = count_cooccurrences(replace(stage, output_directory=directory), train.seed << 16 | index)
        counts = write_manifest(directory, {"counters": counters}, start_time=started)
        outputs = {**stage.outputs, "cooccurrence": counts}
        yield replace(stage, outputs=outputs, progress=lambda fraction, note: None)
        directory.delete()


def write_replicates(replicates: Iterable[Vectors], vectors: Vectors, directory: Path) -> None:
    """Rotate each of `replicates` onto `vectors`, and save it with them in `directory`."""
    for index, replicate in enumerate(replicates):
        align_vectors(replicate, vectors).save(directory / REPLICATES_DIRECTORY / str(index))


def copy_groups_and_replicates(
    source: Path, vectors: Vectors, directory: Path, transform: Callable[[Vectors], Vectors] = lambda vectors: vectors
) -> None:
    """Store the groups and replicates of trained vectors with vectors that were derived from them.

    Args:
        source: The directory of the trained vectors.
        vectors: The derived vectors.
        directory: Their directory.
        transform: The derivation, apart from any rotation. It is applied to each replicate.
    """
    if (source / GROUPS_DIRECTORY).exists():
        shutil.copytree(source / GROUPS_DIRECTORY, directory / GROUPS_DIRECTORY)
    if (source / REPLICATES_DIRECTORY).exists():
        write_replicates(map(transform, Vectors.load(source).replicates), vectors, directory)
