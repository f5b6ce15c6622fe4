"""The contrastive step of the vectors stage: reads the corpus as passages, and trains the rows for search."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.metadata import version

import numpy as np
import pyarrow as pa

from corpusvec.contexts.vocabulary import Vocabulary
from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import Counters, StageContext, StageSpec
from corpusvec.pipeline.stages.vectors.memory import check_memory_limit
from corpusvec.text.markup import TOKENS
from corpusvec.text.tokenizer import Tokenizer, get_word_offsets
from corpusvec.train.contrastive.features import extract_features
from corpusvec.train.contrastive.fit import estimate_peak_memory_bytes, fit_contrastive
from corpusvec.train.contrastive.passages import DocumentBatch, PassageStore
from corpusvec.vectors import Vectors
from corpusvec.vectors.api import get_embedder
from sparkutils.storage.manifests import StageOutput
from sparkutils.storage.parquet import read_part

_VERSION = 1


def plan_contrastive(plan: StageSpec, recipe: Recipe) -> StageSpec:
    """Return `plan` with the inputs, settings and memory check of the contrastive step in `recipe`."""
    contrastive = recipe.train.contrastive

    def check_early(outputs: Mapping[str, StageOutput]) -> None:
        plan.check_early(outputs)
        if "vocabulary" in outputs:
            word_count = outputs["vocabulary"].counters["words"]
            byte_count = estimate_peak_memory_bytes(word_count, recipe.train.dim, contrastive.lexical_dim)
            check_memory_limit(recipe, byte_count, f"contrastive training of {word_count:,} words")

    settings = {
        **(plan.settings or {}),
        "contrastive": contrastive.model_dump(mode="json"),
        "contrastive_version": _VERSION,
        "stemmer_version": version("PyStemmer"),
    }
    needs = list(dict.fromkeys([*plan.needs, "documents", "tokens"]))
    return replace(plan, needs=needs, settings=settings, check_early=check_early)


def apply_contrastive(stage: StageContext, vectors: Vectors) -> tuple[Vectors, Counters]:
    """Train `vectors` on the corpus of `stage`.

    Returns:
        Vectors whose rows are summed as they are, and the number of passages.

    Raises:
        CorpusvecError: If the corpus has fewer than two passages, so that no query has a negative.
    """
    assert vectors.counts is not None
    vocabulary = Vocabulary(pa.array(vectors.words, pa.string()), vectors.counts, None)
    passages = PassageStore.from_documents(
        _read_documents(stage, vocabulary), len(vectors), stage.scratch / "passage-ids.bin"
    )
    if len(passages) < 2:
        raise CorpusvecError(
            f"train.contrastive.epochs needs at least 2 documents of two or more words, got {len(passages)}"
        )
    initial_rows = np.empty((len(vectors), vectors.dim), np.float32)
    get_embedder(vectors).fill_rows(vectors.words, initial_rows)
    matrix = fit_contrastive(
        initial_rows,
        vectors.counts,
        extract_features(vectors.words, None if vectors.markup == TOKENS else stage.recipe.text.lang),
        passages,
        stage.recipe.train.contrastive,
        seed=stage.recipe.train.seed,
        progress=stage.progress,
    )
    # Passages consist of single words, so texts are no longer joined into phrases.
    return vectors.replace(matrix=matrix, phrases=(), contexts=None, pooling="sum"), {"passages": len(passages)}


def _read_documents(stage: StageContext, vocabulary: Vocabulary) -> Iterator[DocumentBatch]:
    """Yield each document's title and text as word ids. The documents and tokens stages have matching row groups."""
    tokenizer = Tokenizer(stage.recipe.text)
    for parts in zip(stage.outputs["documents"].list_parts(), stage.outputs["tokens"].list_parts(), strict=True):
        for documents, tokens in zip(
            read_part(parts[0], ["title"]), read_part(parts[1], ["hash", "sentences"]), strict=True
        ):
            title_ids, title_documents = _lookup_words(tokenizer.tokenize(documents["title"].fill_null("")), vocabulary)
            text_ids, text_documents = _lookup_words(tokens["sentences"], vocabulary)
            document_indices = np.concatenate([title_documents, text_documents])
            order = np.argsort(document_indices, kind="stable")
            yield DocumentBatch(
                ids=np.concatenate([title_ids, text_ids])[order],
                offsets=np.searchsorted(document_indices[order], np.arange(len(tokens) + 1)),
                title_lengths=np.bincount(title_documents, minlength=len(tokens)),
                keys=tokens["hash"].to_numpy().astype(np.uint64),
            )


def _lookup_words(texts: pa.Array, vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
    """Return the id of each token of `texts` that is in `vocabulary`, and the index of its text."""
    ids = vocabulary.lookup_ids(texts.values.values)
    text_indices = np.repeat(np.arange(len(texts)), np.diff(get_word_offsets(texts)))
    return ids[ids >= 0], text_indices[ids >= 0]
