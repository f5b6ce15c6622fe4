"""The registry of stages: their execution order, and the module that plans each.

To add a stage, write a module with `plan_stage(recipe) -> StageSpec`, and list it in `STAGE_ORDER` and `load_planner`.
All stages of a run are planned before any is built, so `plan_stage` should reject a missing file or model.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from corpusvec.errors import CorpusvecError

if TYPE_CHECKING:
    from corpusvec.pipeline.recipe import Recipe
    from corpusvec.pipeline.stage import StageSpec

STAGE_ORDER = (
    "documents",
    "descriptions",
    "tokens",
    "phrases",
    "vocabulary",
    "parses",
    "contexts",
    "pairs",
    "cooccurrence",
    "sppmi",
    "encodings",
    "vectors",
    "retrofitted",
    "evaluation",
    "report",
)
FIRST_DRIVER_STAGE = "vectors"
"""This stage and all later ones run on the driver only."""


def load_planner(stage: str) -> Callable[["Recipe"], "StageSpec"]:
    """Import the stage named `stage` and return its `plan_stage` function, so that a run imports only what it needs.

    Raises:
        CorpusvecError: If there is no such stage.
    """
    match stage:
        case "documents":
            from corpusvec.pipeline.stages.documents import plan_stage
        case "descriptions":
            from corpusvec.pipeline.stages.descriptions import plan_stage
        case "tokens":
            from corpusvec.pipeline.stages.tokens import plan_stage
        case "phrases":
            from corpusvec.pipeline.stages.phrases import plan_stage
        case "vocabulary":
            from corpusvec.pipeline.stages.vocabulary import plan_stage
        case "parses":
            from corpusvec.pipeline.stages.parses import plan_stage
        case "contexts":
            from corpusvec.pipeline.stages.contexts import plan_stage
        case "pairs":
            from corpusvec.pipeline.stages.pairs import plan_stage
        case "cooccurrence":
            from corpusvec.pipeline.stages.cooccurrence import plan_stage
        case "sppmi":
            from corpusvec.pipeline.stages.sppmi import plan_stage
        case "encodings":
            from corpusvec.pipeline.stages.encodings import plan_stage
        case "vectors":
            from corpusvec.pipeline.stages.vectors import plan_stage
        case "retrofitted":
            from corpusvec.pipeline.stages.retrofitted import plan_stage
        case "evaluation":
            from corpusvec.pipeline.stages.evaluation import plan_stage
        case "report":
            from corpusvec.pipeline.stages.report import plan_stage
        case _:
            raise CorpusvecError(f"unknown stage {stage!r}: choose from {', '.join(STAGE_ORDER)}")
    return plan_stage
