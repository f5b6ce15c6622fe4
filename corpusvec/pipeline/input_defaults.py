"""Completes a recipe with the defaults that depend on its input: the language, and those for token sequences."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stages.documents.language import with_detected_language
from corpusvec.readers.discovery import InputFile, find_files
from corpusvec.readers.formats import open_reader
from corpusvec.readers.stream import FileRange
from corpusvec.text.markup import TOKENS
from sparkutils.errors import JobError

logger = logging.getLogger(__name__)

_TOKEN_DEFAULTS = {
    "documents.deduplicate": False,
    "text.segmented": True,
    "text.lowercase": False,
    "text.punctuation": "keep",
    "text.simplify": False,
}
# Selected by the hit rate on the second-last item of each sequence: see benchmarks/sequences.py.
_IDENTIFIER_DEFAULTS = {"contexts.subsample": 0, "train.characters.weight": 0, "train.method": "svd"}
_WMF_SETTINGS = ("train.wmf.", "train.replicates")

_SAMPLE_FILES = 5
_MINOR_FILE_FRACTION = 0.1  # Of the largest file. An empty part, for example, shows no token list.
_SAMPLE_SEQUENCES = 500
_SAMPLE_CHARACTERS = 1000
# A digit, a separator between two parts, or a capital inside a word. Few words of running text have any.
_IDENTIFIER = re.compile(r"\d|[^\W_][_:/|]+[^\W_]|[a-z][A-Z]")
_MIN_IDENTIFIER_FRACTION = 0.5


def with_input_defaults(recipe: Recipe) -> Recipe:
    """Return `recipe` with the unset values that its input determines. Call this before planning.

    Raises:
        CorpusvecError: The input files declare several languages.
    """
    return _with_sequence_defaults(with_detected_language(recipe))


def _with_sequence_defaults(recipe: Recipe) -> Recipe:
    """Apply the defaults for token sequences, if the largest input files all have the markup `tokens`.

    Repeated sequences are kept, and queries are not normalized. If most sampled tokens are ids, `train.identifiers` is
    set, and ids get the training defaults that suit them.

    Args:
        recipe: The inputs and settings. A value that is set explicitly is kept.

    Returns:
        The recipe to run.
    """
    tokens: list[str] = []
    with suppress(CorpusvecError, JobError, OSError):  # Planning raises the same error later.
        files, _ = find_files(recipe.inputs, recipe.documents)
        tokens = _sample_tokens(sorted(files, key=lambda file: (-file.size, str(file))), recipe.text.lang)
    explicit_names = recipe.list_explicit_names()
    defaults: dict[str, object] = dict(_TOKEN_DEFAULTS) if tokens else {}
    if _are_identifiers(tokens) if recipe.train.identifiers is None else recipe.train.identifiers:
        logger.info("training on the tokens as ids: see train.identifiers")
        defaults |= {"train.identifiers": True, **_IDENTIFIER_DEFAULTS}
        if any(name.startswith(_WMF_SETTINGS) for name in explicit_names):
            del defaults["train.method"]
    if not defaults:
        return recipe
    overrides = {name: value for name, value in defaults.items() if name not in explicit_names}
    return Recipe.build(recipe.model_dump(mode="json", exclude_unset=True), overrides)


def _sample_tokens(files: Sequence[InputFile], lang: str) -> list[str]:
    """Return tokens from the start of the first readable `files`, or none if one of those has another markup."""
    tokens: list[str] = []
    for file in files[:_SAMPLE_FILES]:
        with suppress(CorpusvecError):  # It is skipped or reported when the run starts.
            if (reader := open_reader(file)).get_markup(lang) != TOKENS:
                if tokens and file.size < _MINOR_FILE_FRACTION * files[0].size:
                    continue
                return []
            texts = (text for batch in reader.read(FileRange()) for text in batch["text"].drop_null().to_pylist())
            for text in islice(filter(None, texts), _SAMPLE_SEQUENCES):
                tokens += text[:_SAMPLE_CHARACTERS].split()
    return tokens


def _are_identifiers(tokens: Sequence[str]) -> bool:
    return sum(bool(_IDENTIFIER.search(token)) for token in tokens) > _MIN_IDENTIFIER_FRACTION * len(tokens)
