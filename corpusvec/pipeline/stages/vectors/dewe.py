"""The DEWE trainer: factorizes SPPMI with word descriptions as side information."""

import numpy as np

from corpusvec.errors import CorpusvecError
from corpusvec.fetch.catalog import resolve_resource_names
from corpusvec.linalg import Float32Matrix
from corpusvec.linalg.sparse_matmul import multiply
from corpusvec.pipeline.artifacts import matrices
from corpusvec.pipeline.artifacts.token_ids import read_vocabulary
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import StageContext
from corpusvec.pipeline.stages.vectors import word_descriptions
from corpusvec.pipeline.stages.vectors.svd import compute_svd, fill_zero_rows
from corpusvec.pipeline.stages.vectors.trainer import TrainedMatrices, Trainer
from corpusvec.train.dewe.embedding import train_dewe
from corpusvec.train.hash_rng import hash_names
from sparkutils.storage.location import Location

_DEFAULT_EPOCHS = 10


def create_trainer(recipe: Recipe) -> Trainer:
    """Configure DEWE for `recipe`. Raises `CorpusvecError` unless the contexts are plain windows."""
    dewe = recipe.train.dewe
    if not recipe.contexts.is_plain:
        raise CorpusvecError("train.method=dewe requires plain window contexts, because descriptions belong to words")
    return Trainer(
        _train_vectors,
        version=4,
        needs=["sppmi", *["documents", "descriptions"] * dewe.articles],
        settings=recipe.train.model_dump(mode="json", include={"dewe", "svd", "epochs"}),
        resources=[Location.parse(path) for path in resolve_resource_names(dewe.descriptions)],
    )


def _train_vectors(stage: StageContext) -> TrainedMatrices:
    settings = stage.recipe.train
    rules = stage.recipe.text
    vocabulary = read_vocabulary(stage.outputs["vocabulary"])
    descriptions: dict[int, str] = {}
    if settings.dewe.articles:
        redirects = (stage.outputs["documents"].folder / "_redirects").list_children()
        descriptions = word_descriptions.find_article_descriptions(
            stage.outputs["descriptions"].list_parts(), redirects, vocabulary, rules
        )
    counts_by_source = {"articles": len(descriptions)}
    for path in resolve_resource_names(settings.dewe.descriptions):
        file_descriptions = word_descriptions.read_descriptions(path, vocabulary, rules)
        counts_by_source[Location.parse(path).name] = len(file_descriptions.keys() - descriptions.keys())
        descriptions = file_descriptions | descriptions
    texts = [descriptions.get(word, "") for word in range(len(vocabulary))]
    features = word_descriptions.build_feature_matrix(texts, vocabulary, rules, settings.dewe.min_count)
    if not features.nnz:
        raise CorpusvecError(
            f"DEWE found descriptions for {len(descriptions):,} words, "
            f"but no feature word occurs in at least {settings.dewe.min_count} of them: "
            "set train.dewe.descriptions to a wordnet or a table"
        )

    def multiply_by_sppmi(dense: Float32Matrix) -> Float32Matrix:
        parts = stage.outputs["sppmi"].list_parts()
        return np.vstack([multiply(matrices.to_csr(matrices.read_rows(part), len(dense)), dense) for part in parts])

    keys = hash_names(vocabulary.words, settings.seed)
    words, losses = train_dewe(
        multiply_by_sppmi,
        compute_svd(stage),
        features,
        settings.dewe,
        settings.svd,
        iteration_count=settings.epochs or _DEFAULT_EPOCHS,
        keys=keys,
    )
    if settings.dewe.form == "blend":  # The other forms reproduce published methods and baselines exactly.
        fill_zero_rows(stage, words)
    return TrainedMatrices(words, None, {"described": counts_by_source} | ({"loss": losses[-1]} if losses else {}))
