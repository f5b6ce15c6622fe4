"""The steps that refine trained vectors. To add one, define its functions and list it in `STEPS`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.artifacts.encodings import read_encodings
from corpusvec.pipeline.artifacts.token_ids import read_vocabulary
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import Counters, StageContext, StageSpec
from corpusvec.pipeline.stages.vectors.contrastive import apply_contrastive, plan_contrastive
from corpusvec.pipeline.stages.vectors.memory import check_memory_limit
from corpusvec.train.prior import merge_with_prior
from corpusvec.train.subwords.mixing import mix_subwords
from corpusvec.train.teacher.fit import distill_teacher, estimate_peak_memory_bytes
from corpusvec.train.teacher.snippets import MIN_SNIPPET_WORDS
from corpusvec.vectors import Vectors
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import StageOutput

# Increment a version when the same inputs would give different vectors.
_PRIOR_VERSION = 2
_DISTILLING_VERSION = 1


@dataclass(frozen=True)
class VectorStep:
    """One transformation of the trained vectors."""

    name: str
    """Shown in the run's progress and summary."""
    is_enabled: Callable[[Recipe], bool]
    apply: Callable[[StageContext, Vectors], tuple[Vectors, Counters]]
    """Returns the new vectors and counters for the manifest. It may overwrite the input's matrix."""
    extend_plan: Callable[[StageSpec, Recipe], StageSpec] = lambda plan, recipe: plan
    """Adds the step's inputs and settings to the stage's fingerprint."""


def _apply_subwords(stage: StageContext, vectors: Vectors) -> tuple[Vectors, Counters]:
    assert vectors.counts is not None
    mix_subwords(vectors.words, vectors.matrix, vectors.counts, stage.recipe.train.characters)
    return vectors, {}


def _plan_prior(plan: StageSpec, recipe: Recipe) -> StageSpec:
    settings = {**(plan.settings or {}), "prior": recipe.train.prior, "prior_version": _PRIOR_VERSION}
    return replace(plan, settings=settings, files=[Location.parse(str(recipe.train.prior))])


def _apply_prior(stage: StageContext, vectors: Vectors) -> tuple[Vectors, Counters]:
    path = str(stage.recipe.train.prior)
    prior = Vectors.load(path)
    try:
        merged = merge_with_prior(vectors, prior)
    except CorpusvecError as error:
        raise CorpusvecError(f"the prior {path}: {error}") from None
    new_count = len(merged) - len(prior)
    return merged, {"new": new_count, "shared": len(vectors) - new_count}


def _plan_teacher(plan: StageSpec, recipe: Recipe) -> StageSpec:
    def check_early(outputs: Mapping[str, StageOutput]) -> None:
        plan.check_early(outputs)
        if "vocabulary" in outputs:
            word_count = outputs["vocabulary"].counters["words"]
            token_count = outputs["vocabulary"].counters["tokens"]
            snippet_count = min(recipe.train.distill.snippets, token_count // MIN_SNIPPET_WORDS)
            description = f"distilling {word_count:,} words from {snippet_count:,} snippets (train.distill.snippets)"
            check_memory_limit(
                recipe, estimate_peak_memory_bytes(word_count, snippet_count, recipe.train.dim), description
            )

    settings = {**(plan.settings or {}), "distilling_version": _DISTILLING_VERSION}
    return replace(plan, needs=[*plan.needs, "encodings"], settings=settings, check_early=check_early)


def _apply_teacher(stage: StageContext, vectors: Vectors) -> tuple[Vectors, Counters]:
    encodings = stage.outputs["encodings"]
    words = read_vocabulary(stage.outputs["vocabulary"]).words
    matrix = distill_teacher(
        vectors, *read_encodings(encodings, words), lambda fraction: stage.progress(fraction, "teacher")
    )
    teacher = encodings.manifest["settings"]["teacher"]
    name = Path(teacher).name if Path(teacher).is_absolute() else teacher
    return vectors.replace(matrix=matrix, contexts=None, teacher=name), {"teacher": name}


def _apply_identifiers(stage: StageContext, vectors: Vectors) -> tuple[Vectors, Counters]:
    return vectors.replace(identifiers=True, pooling="sum"), {}


def _plan_identifiers(plan: StageSpec, recipe: Recipe) -> StageSpec:
    return replace(plan, settings={**(plan.settings or {}), "identifiers": True})


STEPS = (
    VectorStep("subwords", lambda recipe: recipe.train.characters.weight > 0, _apply_subwords),
    VectorStep("prior", lambda recipe: bool(recipe.train.prior), _apply_prior, _plan_prior),
    VectorStep("teacher", lambda recipe: bool(recipe.train.teacher), _apply_teacher, _plan_teacher),
    VectorStep("identifiers", lambda recipe: bool(recipe.train.identifiers), _apply_identifiers, _plan_identifiers),
    VectorStep("contrastive", lambda recipe: recipe.train.contrastive.epochs > 0, apply_contrastive, plan_contrastive),
)
"""The steps in execution order. They run after the training method."""
