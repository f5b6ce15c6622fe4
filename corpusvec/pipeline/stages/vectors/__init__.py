"""The vectors stage: runs the recipe's training method, then each enabled step of `STEPS`, and saves the result."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.artifacts.pair_reader import read_context_names
from corpusvec.pipeline.artifacts.token_ids import read_vocabulary
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import Counters, StageContext, StageSpec
from corpusvec.pipeline.stages.vectors import groups, replicates
from corpusvec.pipeline.stages.vectors.steps import STEPS, VectorStep
from corpusvec.pipeline.stages.vectors.trainer import TrainedMatrices, Trainer
from corpusvec.text.markup import UNKNOWN
from corpusvec.vectors import Vectors
from corpusvec.vectors.groups import GROUPS_DIRECTORY
from corpusvec.vectors.store import locate_vectors
from sparkutils.storage.manifests import StageOutput
from sparkutils.storage.parquet import count_values


def plan_stage(recipe: Recipe) -> StageSpec:
    """Plan the training method and the steps that follow it.

    Args:
        recipe: The run's settings.

    Returns:
        The stage's plan.

    Raises:
        CorpusvecError: If the method does not support the contexts, or the prior or a lexicon cannot be opened.
    """
    recipe = _resolve_prior(recipe)
    trainer = _create_trainer(recipe)
    steps = [step for step in STEPS if step.is_enabled(recipe)]
    common_settings = recipe.train.model_dump(mode="json", include={"method", "dim", "seed", "characters"})
    stage_plan = StageSpec(
        partial(_build, recipe, trainer, steps),
        version=trainer.version,
        needs=list(dict.fromkeys(["vocabulary", *trainer.needs])),
        settings={**common_settings, **trainer.settings},
        resources=trainer.resources,
        resumable=trainer.checkpoint is not None,
        check_early=trainer.check_early,
    )
    for step in steps:
        stage_plan = step.extend_plan(stage_plan, recipe)
    if recipe.documents.has_groups:
        settings = {**(stage_plan.settings or {}), "groups_version": groups.VERSION}
        stage_plan = replace(stage_plan, settings=settings)
    return _plan_replicates(stage_plan, recipe) if recipe.train.replicates else stage_plan


def _plan_replicates(plan: StageSpec, recipe: Recipe) -> StageSpec:
    def check_early(outputs: Mapping[str, StageOutput]) -> None:
        plan.check_early(outputs)
        if "documents" in outputs:
            replicates.check_document_count(outputs["documents"].counters["kept"])

    replicates.check_method(recipe)
    settings = {"replicates": recipe.train.replicates, "replicates_version": replicates.VERSION}
    return replace(plan, settings={**(plan.settings or {}), **settings}, check_early=check_early)


def _create_trainer(recipe: Recipe) -> Trainer:
    """Import and configure the training method of `recipe`. This is the registry of methods."""
    match recipe.train.method:
        case "wmf":
            from corpusvec.pipeline.stages.vectors.wmf import create_trainer
        case "svd":
            from corpusvec.pipeline.stages.vectors.svd import create_trainer
        case "sgns" | "cbow":
            from corpusvec.pipeline.stages.vectors.sgns import create_trainer
        case "emf" | "kbemf":
            from corpusvec.pipeline.stages.vectors.emf import create_trainer
        case "dewe":
            from corpusvec.pipeline.stages.vectors.dewe import create_trainer
    return create_trainer(recipe)


def _resolve_prior(recipe: Recipe) -> Recipe:
    """Set the prior's resolved path and dimension. Opening it during planning rejects an invalid prior early."""
    if not recipe.train.prior:
        return recipe
    try:
        path = str(locate_vectors(recipe.train.prior))
        train = recipe.train.model_copy(update={"prior": path, "dim": Vectors.load(path).dim})
    except CorpusvecError as error:
        raise CorpusvecError(f"train.prior: {error}") from None
    return recipe.model_copy(update={"train": train})


def _build(recipe: Recipe, trainer: Trainer, steps: Sequence[VectorStep], stage: StageContext) -> Counters:
    stage = replace(stage, recipe=recipe)
    trained = trainer.train(stage)
    refit = trained.refit
    counters = trained.counters
    vectors = _create_vectors(stage, trained)
    del trained
    # Steps may add words, so replicates start from the attributes of the vectors before them.
    template = vectors.replace(contexts=None) if refit else None
    vectors, step_counters = _apply_steps(stage, steps, vectors)
    counters |= step_counters
    with stage.open_local_directory() as directory:
        vectors.save(directory)
        if recipe.documents.has_groups:
            stage.progress(0, "groups")
            groups.write_groups(stage, vectors, directory / GROUPS_DIRECTORY)
            counters["groups"] = len(stage.outputs["documents"].counters["groups"])
        if refit and template:
            resampled = (
                _apply_steps(resample, steps, template.replace(matrix=refit(resample)))[0]
                for resample in replicates.iter_resamples(stage)
            )
            replicates.write_replicates(resampled, vectors, directory)
            counters["replicates"] = recipe.train.replicates
    if trainer.checkpoint:
        (stage.output_directory / trainer.checkpoint).delete()
    step_names = " > ".join([recipe.train.method, *(step.name for step in steps)])
    return {"words": len(vectors), "dim": vectors.dim, "steps": step_names} | counters


def _apply_steps(stage: StageContext, steps: Sequence[VectorStep], vectors: Vectors) -> tuple[Vectors, Counters]:
    counters: Counters = {}
    for step in steps:
        stage.progress(0, step.name)
        vectors, step_counters = step.apply(stage, vectors)
        counters |= step_counters
    return vectors, counters


def _create_vectors(stage: StageContext, trained: TrainedMatrices) -> Vectors:
    if trained.singular_values is not None:
        with stage.open_local_directory() as directory:
            np.save(directory / "singular_values.npy", trained.singular_values)
    vocabulary = read_vocabulary(stage.outputs["vocabulary"])
    return Vectors(
        vocabulary.words,
        trained.words,
        rules=stage.recipe.text,
        markup=_detect_markup(stage),
        counts=vocabulary.counts,
        phrases=vocabulary.phrases.to_pylist() if vocabulary.phrases else (),
        contexts=None if trained.contexts is None else Vectors(read_context_names(stage), trained.contexts),
    )


def _detect_markup(stage: StageContext) -> str:
    """Return the markup for cleaning query texts: `weibo` if any document has it, otherwise the most common one."""
    document_counts: Counter[str] = Counter()
    for part in stage.outputs["documents"].list_parts():
        document_counts += count_values(part, "markup")
    del document_counts["conllu"]  # Query texts are prose, not treebanks.
    markup = (
        "weibo"
        if "weibo" in document_counts
        else max(sorted(document_counts), key=document_counts.__getitem__, default="plain")
    )
    # Unless documents.markup was set to plain, HTML was stripped from such text.
    return UNKNOWN if markup == "plain" and stage.recipe.documents.markup != "plain" else markup
