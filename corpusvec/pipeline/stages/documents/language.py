"""Detects the language of a run from its input dumps when `text.lang` is unset."""

import logging
from contextlib import suppress

from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.recipe import Recipe
from corpusvec.readers.discovery import InputFile, find_files
from corpusvec.readers.preflight import detect_declared_language
from sparkutils.errors import JobError

logger = logging.getLogger(__name__)


def with_detected_language(recipe: Recipe) -> Recipe:
    """Return `recipe` with `text.lang` set to the language that its dumps declare, unless it is already set.

    Raises:
        CorpusvecError: If the dumps declare several languages.
    """
    if "lang" in recipe.text.model_fields_set:
        return recipe
    files: list[InputFile] = []
    with suppress(CorpusvecError, JobError, OSError):  # Planning raises the same error later.
        files, _ = find_files(recipe.inputs, recipe.documents)
    if not (lang := detect_declared_language(files)):
        return recipe
    logger.info("using language %s, which the input declares", lang)
    text = recipe.text.build(recipe.text.model_dump(exclude_unset=True) | {"lang": lang})
    return recipe.model_copy(update={"text": text})
