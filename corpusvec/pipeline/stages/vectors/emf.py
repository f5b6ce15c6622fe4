"""The trainers for explicit matrix factorization (EMF) of the counts, and its knowledge-based variant KbEMF."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array, diags_array

from corpusvec.errors import CorpusvecError
from corpusvec.evaluation.tuning import make_tuning_scorer
from corpusvec.fetch.catalog import resolve_resource_names
from corpusvec.lexicons import list_lexicon_files, read_lexicons
from corpusvec.pipeline.artifacts import matrices
from corpusvec.pipeline.artifacts.token_ids import read_vocabulary
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import Counters, StageContext
from corpusvec.pipeline.stages.vectors.memory import check_memory_limit
from corpusvec.pipeline.stages.vectors.svd import compute_matrix_keys, compute_svd
from corpusvec.pipeline.stages.vectors.trainer import TrainedMatrices, Trainer
from corpusvec.train.emf.fit import Factors, fit_emf, initialize_from_svd, search_gamma
from corpusvec.train.emf.objective import EmfObjective
from corpusvec.train.emf.settings import KBEMF_SETTINGS
from corpusvec.train.retrofit.graph import build_graph
from corpusvec.vectors import Vectors
from corpusvec.vectors.words import WordIndex
from sparkutils.storage.location import Location

_BYTES_PER_CELL = 24
_BYTES_PER_PARAMETER = 24
_MAX_EXACT_CELLS = 5000 * 5000
_DEFAULT_EXACT_EPOCHS = 100
_DEFAULT_SAMPLED_EPOCHS = 30
_MEAN_WORD_COUNT = 1000  # Counts are scaled to this mean per word, so that gamma is comparable across corpora.


def create_trainer(recipe: Recipe) -> Trainer:
    """Configure EMF or KbEMF for `recipe`. Raises `CorpusvecError` if KbEMF's lexicons are unset or missing."""
    emf = recipe.train.emf
    uses_lexicons = recipe.train.method == "kbemf"
    settings = {
        "emf": emf.model_dump(mode="json", exclude=set() if uses_lexicons else KBEMF_SETTINGS),
        "epochs": recipe.train.epochs,
        "iterations": recipe.train.svd.iterations,
    }
    trainer = Trainer(_train_emf, version=2, needs=["cooccurrence", "sppmi"], settings=settings)
    if not uses_lexicons:
        return trainer
    if not emf.lexicons:
        raise CorpusvecError("KbEMF needs a lexicon, such as WordNet: --set 'train.emf.lexicons=[\"PATH\"]'")
    return replace(
        trainer,
        train=partial(_train_kbemf, make_tuning_scorer(emf.tuning) if emf.tuning else None),
        resources=[
            *list_lexicon_files(resolve_resource_names(emf.lexicons)),
            *map(Location.parse, resolve_resource_names(emf.tuning)),
        ],
    )


def _train_kbemf(scorer: Callable[[Vectors], float] | None, stage: StageContext) -> TrainedMatrices:
    """Train EMF with a penalty on the distance between words that a lexicon links."""
    settings = stage.recipe.train.emf
    words = WordIndex(read_vocabulary(stage.outputs["vocabulary"]).words, stage.recipe.text)
    graph = build_graph(words, read_lexicons(resolve_resource_names(settings.lexicons)), settings.relations)
    links = graph.merge_links()
    links = links.maximum(links.T)
    if settings.normalize:
        scale = diags_array(np.maximum(links.sum(axis=1), 1) ** -0.5)
        links = csr_array(scale @ links @ scale)
    trained = _train_emf(stage, links, scorer)
    return replace(trained, counters=trained.counters | {"covered": graph.coverage})


def _train_emf(
    stage: StageContext, links: csr_array | None = None, scorer: Callable[[Vectors], float] | None = None
) -> TrainedMatrices:
    """Train EMF, or KbEMF if `links` is set. With a `scorer`, gamma is tuned to maximize it."""
    settings = stage.recipe.train
    output = stage.outputs["cooccurrence"]
    word_count, context_count = matrices.get_matrix_shape(output)
    required_bytes = (
        _BYTES_PER_CELL * output.counters["cells"] + _BYTES_PER_PARAMETER * (word_count + context_count) * settings.dim
    )
    check_memory_limit(stage.recipe, required_bytes, f"EMF of {word_count:,} words by {context_count:,} contexts")
    exact = word_count * context_count <= _MAX_EXACT_CELLS if settings.emf.exact is None else settings.emf.exact
    keys = compute_matrix_keys(stage)
    initial_factors = initialize_from_svd(compute_svd(stage), settings.emf.negatives, keys)
    counts = matrices.read_matrix(output)
    counts.data = np.multiply(counts.data, _MEAN_WORD_COUNT * word_count / counts.data.sum(), dtype=np.float32)
    objective = EmfObjective(counts, settings.emf.negatives, links)
    epochs = settings.epochs or (_DEFAULT_EXACT_EPOCHS if exact else _DEFAULT_SAMPLED_EPOCHS)

    def report_progress(gamma: float, fraction: float, loss: float) -> None:
        stage.progress(fraction, f"gamma {gamma:.3g}, loss {loss:.5g}")

    def fit_factors(gamma: float) -> Factors:
        progress = partial(report_progress, gamma)
        factors = fit_emf(
            objective,
            initial_factors,
            gamma=gamma,
            iteration_count=epochs,
            keys=None if exact else keys,
            progress=progress,
        )
        return factors._replace(words=factors.words - factors.words.mean(axis=0))

    gamma = 0.0 if links is None else settings.emf.gamma
    counters: Counters = {}
    if scorer:
        words = read_vocabulary(stage.outputs["vocabulary"]).words
        scores_by_gamma = search_gamma(
            lambda gamma: scorer(Vectors(words, fit_factors(gamma).words, rules=stage.recipe.text))
        )
        gamma = max(scores_by_gamma, key=scores_by_gamma.__getitem__)
        counters["tuning"] = {f"{gamma:.3g}": scores_by_gamma[gamma] for gamma in sorted(scores_by_gamma)}
    result = fit_factors(gamma)
    loss = {"first": result.losses[0], "last": result.losses[-1]}
    counters = {"gradient": "exact" if exact else "sampled", "gamma": gamma, "loss": loss} | counters
    return TrainedMatrices(result.words, result.contexts, counters)
