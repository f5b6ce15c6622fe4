"""The conditions under which settings take effect, declared once, and the warning for a setting that has none."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from corpusvec.train.emf.settings import KBEMF_SETTINGS
from corpusvec.train.retrofit import RetrofitSettings

if TYPE_CHECKING:
    from corpusvec.pipeline.recipe import Recipe

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Condition:
    """The settings that match `patterns` take effect only if `is_met`, which `requirement` explains to the user."""

    patterns: tuple[str, ...]
    requirement: str
    is_met: Callable[["Recipe"], object]


def _require_method(pattern: str, *methods: str) -> _Condition:
    return _Condition((pattern,), f"train.method={' or '.join(methods)}", lambda recipe: recipe.train.method in methods)


def _get_factorization(recipe: "Recipe") -> str | None:
    """Return the factorization that the method computes, as its result or as its initialization."""
    if recipe.train.method in ("sgns", "cbow"):
        return None if recipe.initialization == "random" else recipe.initialization
    return "wmf" if recipe.train.method == "wmf" else "svd"


# The first unmet condition of a setting is the one reported, so general conditions come before specific ones.
_CONDITIONS = (
    _Condition(
        ("documents.group_by", "documents.date_format"),
        "documents.group_column",
        lambda recipe: recipe.documents.has_groups,
    ),
    _Condition(
        ("documents.date_format",),
        "documents.group_by=year or month or day",
        lambda recipe: recipe.documents.group_by != "value" or recipe.documents.per_input,
    ),
    _Condition(("phrases.min_count", "phrases.threshold"), "phrases.find=true", lambda recipe: recipe.phrases.find),
    _Condition(("parser.*",), "contexts.kind=dependency", lambda recipe: recipe.contexts.kind == "dependency"),
    _Condition(
        ("contexts.window", "contexts.weighting", "contexts.positional"),
        "contexts.kind=window",
        lambda recipe: recipe.contexts.kind == "window",
    ),
    _Condition(
        ("contexts.min_count",),
        "contexts.kind=dependency or contexts.positional=true",
        lambda recipe: not recipe.contexts.is_plain,
    ),
    _Condition(("contexts.seed",), "contexts.subsample above 0", lambda recipe: recipe.contexts.subsample != 0),
    _Condition(
        ("sppmi.*",),
        "a train.method other than sgns and cbow, train.sgns.start=svd or wmf, or evaluation.explicit=true",
        lambda recipe: _get_factorization(recipe) or recipe.evaluation.explicit,
    ),
    _Condition(
        ("train.dim",), "train.prior unset, as a prior sets the dimension", lambda recipe: not recipe.train.prior
    ),
    _require_method("train.epochs", "sgns", "cbow", "emf", "kbemf", "dewe"),
    _Condition(
        ("train.wmf.*",),
        "train.method=wmf, or sgns or cbow with train.sgns.start=wmf, on plain windows",
        lambda recipe: _get_factorization(recipe) == "wmf",
    ),
    _Condition(
        ("train.svd.iterations",),
        "train.method=svd or emf or kbemf or dewe, or sgns or cbow with train.sgns.start=svd",
        lambda recipe: _get_factorization(recipe) == "svd",
    ),
    _require_method("train.svd.power", "svd", "dewe"),
    _require_method("train.svd.add_contexts", "svd", "dewe"),
    _require_method("train.sgns.*", "sgns", "cbow"),
    _Condition(
        ("train.*.add_contexts",),
        "contexts.kind=window and contexts.positional=false",
        lambda recipe: recipe.contexts.is_plain,
    ),
    *(_require_method(f"train.emf.{name}", "kbemf") for name in sorted(KBEMF_SETTINGS)),
    _require_method("train.emf.*", "emf", "kbemf"),
    _Condition(("train.emf.gamma",), "train.emf.tuning unset", lambda recipe: not recipe.train.emf.tuning),
    _require_method("train.dewe.*", "dewe"),
    _Condition(("train.dewe.weight",), "train.dewe.form=blend", lambda recipe: recipe.train.dewe.form == "blend"),
    _Condition(
        ("train.dewe.mu", "train.dewe.reduction", "train.epochs"),
        "train.dewe.form=blend or paper or tadw",
        lambda recipe: recipe.train.method != "dewe" or recipe.train.dewe.form in ("blend", "paper", "tadw"),
    ),
    _Condition(
        ("train.characters.half_count", "train.characters.shortest", "train.characters.longest"),
        "train.characters.weight above 0",
        lambda recipe: recipe.train.characters.weight,
    ),
    _Condition(
        ("train.contrastive.lexical_*",),
        "train.contrastive.epochs above 0",
        lambda recipe: recipe.train.contrastive.epochs,
    ),
    _Condition(
        ("train.contrastive.lexical_weight",),
        "train.contrastive.lexical_dim above 0",
        lambda recipe: recipe.train.contrastive.lexical_dim,
    ),
    _Condition(("train.distill.*",), "a model in train.teacher", lambda recipe: recipe.train.teacher),
    _Condition(
        tuple(f"retrofit.{name}" for name in RetrofitSettings.list_names() if name != "lexicons"),
        "a lexicon in retrofit.lexicons",
        lambda recipe: recipe.retrofit.lexicons,
    ),
    _Condition(("release.max_*",), "release.gate=true", lambda recipe: recipe.release.gate),
)


def find_ignored_settings(recipe: "Recipe") -> dict[str, str]:
    """Find the explicitly set settings that the recipe's method, context kind or disabled features ignore.

    Args:
        recipe: The recipe to check.

    Returns:
        For the dotted name of each such setting, a description of the configuration that would use it.
    """
    unmet_conditions = [condition for condition in _CONDITIONS if not condition.is_met(recipe)]
    ignored: dict[str, str] = {}
    for name in recipe.list_explicit_names():
        for condition in unmet_conditions:
            if any(fnmatchcase(name, pattern) for pattern in condition.patterns):
                ignored.setdefault(name, condition.requirement)
    return ignored


def warn_about_ignored_settings(ignored: Mapping[str, str]) -> None:
    """Log one warning for each requirement in `ignored`, a result of `find_ignored_settings`."""
    names_by_requirement = defaultdict(list)
    for name, requirement in ignored.items():
        names_by_requirement[requirement].append(name)
    for requirement, names in names_by_requirement.items():
        verbs = ("has", "it needs") if len(names) == 1 else ("have", "they need")
        logger.warning("%s %s no effect in this recipe: %s %s", ", ".join(names), *verbs, requirement)
