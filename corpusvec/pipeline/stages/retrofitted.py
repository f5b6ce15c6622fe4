"""The retrofitted stage: retrofits the trained vectors to lexicons. This becomes the result; the originals are kept."""

from functools import partial

from corpusvec.errors import CorpusvecError
from corpusvec.evaluation.tuning import make_tuning_scorer
from corpusvec.fetch.catalog import resolve_resource_names
from corpusvec.lexicons import list_lexicon_files
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import Counters, StageContext, StageSpec
from corpusvec.pipeline.stages.vectors.replicates import copy_groups_and_replicates
from corpusvec.train.retrofit.api import Scorer, retrofit_and_report
from corpusvec.vectors import Vectors
from sparkutils.storage.location import Location


def plan_stage(recipe: Recipe) -> StageSpec:
    """Plan the stage for `recipe`. Raises `CorpusvecError` if `retrofit.lexicons` is empty or a file is missing."""
    settings = recipe.retrofit
    if not settings.lexicons:
        raise CorpusvecError("retrofitting needs lexicons: --set 'retrofit.lexicons=[\"PATH\"]'")
    files = [
        *list_lexicon_files(resolve_resource_names(settings.lexicons)),
        *map(Location.parse, resolve_resource_names(settings.tuning)),
    ]
    build = partial(_build, make_tuning_scorer(settings.tuning) if settings.tuning else None)
    return StageSpec(build, version=1, needs=["vectors"], settings=settings.model_dump(mode="json"), resources=files)


def _build(scorer: Scorer | None, stage: StageContext) -> Counters:
    source = stage.localize_output("vectors")
    trained = Vectors.load(source)
    settings = stage.recipe.retrofit

    def retrofit(vectors: Vectors) -> Vectors:
        return retrofit_and_report(vectors, settings.lexicons, settings, scorer)[0]

    retrofitted, coverage, weights = retrofit_and_report(trained, settings.lexicons, settings, scorer)
    with stage.open_local_directory() as directory:
        retrofitted.save(directory)
        copy_groups_and_replicates(source, retrofitted, directory, retrofit)
    return {
        "words": len(retrofitted),
        "added": len(retrofitted) - len(trained),
        "covered": coverage,
        "weights": weights,
    }
