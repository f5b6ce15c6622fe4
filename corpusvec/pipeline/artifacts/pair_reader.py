"""Generates the (word, context) pairs of a run for the contexts, pairs and cooccurrence stages and the trainers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from corpusvec.contexts.labelled import ContextIndex, LabelledPairs
from corpusvec.contexts.pair_arrays import Ids, Pairs
from corpusvec.contexts.settings import ContextSettings
from corpusvec.contexts.vocabulary import Vocabulary
from corpusvec.pipeline.artifacts.token_ids import read_vocabulary
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import StageContext
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import StageOutput
from sparkutils.storage.parquet import read_part, read_table

CONTEXTS_SCHEMA = pa.schema([("id", pa.int32()), ("context", pa.string()), ("count", pa.int64())])


def get_text_stage(settings: ContextSettings) -> str:
    """Return the name of the stage that provides the text for the context `settings`."""
    return settings.definition.stage


def read_labelled_pairs(part: Location, vocabulary: Vocabulary, settings: ContextSettings) -> Iterator[LabelledPairs]:
    """Yield batches of the pairs that `settings` defines in `part`, with words as ids in `vocabulary`."""
    kind = settings.definition
    for documents in read_part(part, kind.columns(vocabulary)):
        yield from kind.extract_pairs(documents, vocabulary, settings)


def get_max_pair_weight(settings: ContextSettings) -> int:
    """Return the largest weight that a pair can have under `settings`."""
    return int(settings.definition.compute_weights(settings)[0])


def get_pair_settings(settings: ContextSettings) -> dict[str, object]:
    """Return the fields of `settings` that affect the pairs, as JSON values for a fingerprint."""
    return settings.model_dump(mode="json", include=settings.list_effective_settings())


def list_pair_stages(recipe: Recipe) -> list[str]:
    """Return the names of the stages that are needed to generate the pairs of `recipe`."""
    return [get_text_stage(recipe.contexts), "vocabulary"] + ([] if recipe.contexts.is_plain else ["contexts"])


def list_pair_parts(stage: StageContext) -> list[Location]:
    """Return the token or parse files from which `stage` generates pairs."""
    return stage.outputs[get_text_stage(stage.recipe.contexts)].list_parts()


def read_context_names(stage: StageContext) -> pa.Array:
    """Return the name of each column of the count matrix in the run of `stage`."""
    if stage.recipe.contexts.is_plain:
        return read_vocabulary(stage.outputs["vocabulary"]).words
    return read_table(stage.outputs["contexts"].list_parts(), CONTEXTS_SCHEMA)["context"].combine_chunks()


class PairReader:
    """Generates pairs of ids from the outputs of the `vocabulary` and `contexts` stages (None for plain windows).

    Attributes:
        words: The word vocabulary.
        contexts: The context vocabulary, which is `words` for plain windows.
    """

    def __init__(self, vocabulary: StageOutput, contexts: StageOutput | None) -> None:
        self.words = self.contexts = read_vocabulary(vocabulary)
        self._index = None
        if contexts:
            table = read_table(contexts.list_parts(), CONTEXTS_SCHEMA)
            self.contexts = Vocabulary(table["context"].combine_chunks(), table["count"].to_numpy())
            self._index = ContextIndex(self.contexts.words, self.words.words)

    def read(self, part: Location, settings: ContextSettings) -> Iterator[Pairs]:
        """Yield batches of the pairs that `settings` defines in `part`."""
        for labelled in read_labelled_pairs(part, self.words, settings):
            yield self._index.encode_pairs(labelled) if self._index else labelled.pairs


def make_reader_factory(stage: StageContext) -> Callable[[], PairReader]:
    """Return a function that creates the `PairReader` for `stage`, and is cheap to send to a task."""
    contexts = None if stage.recipe.contexts.is_plain else stage.outputs["contexts"]
    return partial(PairReader, stage.outputs["vocabulary"], contexts)


@dataclass
class _LazyFlatPairReader:
    create_reader: Callable[[], PairReader]
    settings: ContextSettings
    reader: PairReader | None = None

    def __call__(self, part: Location) -> Iterator[tuple[Ids, Ids, Ids]]:
        self.reader = self.reader or self.create_reader()
        return map(Pairs.flatten, self.reader.read(part, self.settings))


def make_pair_iterator(stage: StageContext) -> Callable[[Location], Iterator[tuple[Ids, Ids, Ids]]]:
    """Return a picklable function that yields batches of (word ids, context ids, weights) for a part of `stage`."""
    return _LazyFlatPairReader(make_reader_factory(stage), stage.recipe.contexts)
