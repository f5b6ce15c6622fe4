"""The trainers for skip-gram and CBOW with negative sampling, which stream pairs from the tokens or parses."""

import math
from collections.abc import Iterator
from functools import partial

from corpusvec.contexts.pair_arrays import Pairs
from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.artifacts.pair_reader import (
    PairReader,
    get_max_pair_weight,
    get_pair_settings,
    list_pair_parts,
    list_pair_stages,
    make_reader_factory,
)
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import StageContext
from corpusvec.pipeline.stages.vectors import svd, wmf
from corpusvec.pipeline.stages.vectors.memory import check_memory_limit
from corpusvec.pipeline.stages.vectors.trainer import TrainedMatrices, Trainer
from corpusvec.train.hash_rng import hash_names
from corpusvec.train.sgns.model import SgnsModel, estimate_peak_memory_bytes
from corpusvec.train.sgns.settings import Method
from corpusvec.train.sgns.training import PairCorpus, train_epochs
from corpusvec.train.wmf.fit import extract_vectors
from sparkutils.storage.location import Location

_DEFAULT_EPOCHS = 5
_CHECKPOINT_FILE = "_checkpoint.npy"


def create_trainer(recipe: Recipe) -> Trainer:
    """Configure skip-gram or CBOW for `recipe`. Raises `CorpusvecError` for CBOW without plain windows."""
    method: Method = "cbow" if recipe.train.method == "cbow" else "sgns"
    if method == "cbow" and not recipe.contexts.is_plain:
        raise CorpusvecError("cbow supports only plain windows: for other contexts, set train.method=sgns")
    epochs = recipe.train.epochs or _DEFAULT_EPOCHS
    needs = list_pair_stages(recipe)
    settings = {
        "epochs": epochs,
        "contexts": get_pair_settings(recipe.contexts),
        **recipe.train.sgns.with_method_defaults(method).model_dump(mode="json"),
    }
    if recipe.initialization == "svd":
        needs.append("sppmi")
        settings["svd"] = recipe.train.svd.model_dump(mode="json", exclude={"power", "add_contexts"})
    elif recipe.initialization == "wmf":
        wmf_trainer = wmf.create_trainer(recipe)
        needs = [*needs, *wmf_trainer.needs]
        settings["wmf"] = wmf_trainer.settings
    return Trainer(
        partial(_train_vectors, method, epochs), version=3, needs=needs, settings=settings, checkpoint=_CHECKPOINT_FILE
    )


def _train_vectors(method: Method, epochs: int, stage: StageContext) -> TrainedMatrices:
    recipe = stage.recipe
    reader = make_reader_factory(stage)()
    checkpoint = stage.output_directory / _CHECKPOINT_FILE
    model = _initialize_model(stage, reader, checkpoint)
    corpus = _build_pair_corpus(stage, reader)
    settings = recipe.train.sgns.with_method_defaults(method)
    for _ in train_epochs(model, corpus, method, settings, epochs=epochs, progress=stage.progress):
        with checkpoint.create() as stream:
            model.save(stream)
    words, contexts = model.extract_vectors(settings, contexts_are_words=recipe.contexts.is_plain)
    losses = {f"epoch {epoch}": round(loss, 4) for epoch, loss in enumerate(model.losses, 1)}
    return TrainedMatrices(words, contexts, {"loss": losses})


def _initialize_model(stage: StageContext, reader: PairReader, checkpoint: Location) -> SgnsModel:
    """Restore the model from `checkpoint` if it exists, and otherwise apply the recipe's initialization."""
    settings = stage.recipe.train
    shape = len(reader.words), len(reader.contexts), settings.dim
    description = "training {:,} words and {:,} contexts at {} dimensions".format(*shape)
    check_memory_limit(stage.recipe, estimate_peak_memory_bytes(*shape), description)
    for stale_file in set(stage.output_directory.list_children()) - {checkpoint}:
        stale_file.delete()
    model = SgnsModel.allocate(*shape)
    if checkpoint.exists():
        try:
            with checkpoint.open() as stream:
                model.restore(stream)
        except (ValueError, EOFError) as error:
            raise CorpusvecError(f"{checkpoint} is corrupt ({error}): delete it and run again") from None
    elif stage.recipe.initialization == "svd":
        model.initialize_from_svd(svd.compute_svd(stage), settings.sgns.negatives)
    elif stage.recipe.initialization == "wmf":
        score_offset = settings.wmf.depth + math.log(settings.sgns.negatives / stage.recipe.sppmi.shift)
        model.initialize_from_vectors(*extract_vectors(wmf.compute_wmf(stage), power=0.5), score_offset)
    else:
        model.initialize_randomly(hash_names(reader.words.words, settings.seed))
    return model


def _build_pair_corpus(stage: StageContext, reader: PairReader) -> PairCorpus:
    settings = stage.recipe.contexts
    parts = list_pair_parts(stage)
    counts = reader.words.counts

    def open_streams(epoch: int) -> list[Iterator[Pairs]]:
        epoch_settings = settings.model_copy(update={"seed": settings.seed + epoch})
        return [reader.read(part, epoch_settings) for part in parts]

    tokens_per_epoch = float(counts @ reader.words.compute_keep_probabilities(settings.subsample))
    word_keys, context_keys = (
        hash_names(vocabulary.words, stage.recipe.train.seed) for vocabulary in (reader.words, reader.contexts)
    )
    return PairCorpus(
        open_streams, tokens_per_epoch, reader.contexts.counts, word_keys, context_keys, get_max_pair_weight(settings)
    )
