"""Parses tokenized sentences. The arcs equal those of `nlp(Doc(nlp.vocab, words=sentence))`."""

import itertools
import logging
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpusvec.errors import CorpusvecError
from corpusvec.text.conllu import Trees
from corpusvec.text.parser.models import find_model_directory
from corpusvec.text.parser.network import ParserNetwork, is_supported

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc

logger = logging.getLogger(__name__)

Arcs = tuple[NDArray[np.int32], pa.DictionaryArray]

_LIFTED_LABEL_SEPARATOR = "||"
_TOKENS_PER_BATCH = 4096
_MAX_CAUSE_LENGTH = 300
_TEST_SENTENCE = (
    "In 1905 , a clerk who had failed to find a post wrote four papers , and nobody asked why . "
    "Los niños que viven cerca del río no sabían nadar . 他 昨天 在 北京 的 一 家 书店 里 买 了 三 本 书 。"
)


class Parser:
    """A dependency parser for a spaCy model.

    A supported architecture runs in `ParserNetwork` if that matches spaCy on a test sentence. Others run in spaCy.

    Args:
        model: A package name or a directory path.

    Raises:
        CorpusvecError: The model is missing or cannot be loaded.
    """

    def __init__(self, model: str) -> None:
        self._model = model
        self.nlp = _load_pipeline(model)
        self.network: ParserNetwork | None = None
        test_tokens = pa.array(_TEST_SENTENCE.split()).dictionary_encode()
        starts = np.array([0, len(test_tokens)])
        # spaCy parses first, because `ParserNetwork` modifies the shared vocabulary.
        with self.nlp.memory_zone():
            heads, labels = self._parse_with_spacy(test_tokens, starts)
        try:
            if not is_supported(self.nlp):
                logger.info(
                    "the fast parser does not support the architecture of %s: using spaCy's slower parser", model
                )
                return
            self.network = ParserNetwork(self.nlp)
            network_heads, network_labels = self._parse_with_network(self.network, test_tokens, starts)
        except Exception as error:  # A change in spaCy's private API may raise any exception.
            self._fall_back_to_spacy(repr(error))
        else:
            if network_heads.tolist() != heads.tolist() or network_labels.to_pylist() != labels.to_pylist():
                self._fall_back_to_spacy("their parses of a test sentence differ")

    def parse(self, documents: pa.Array, max_tokens: int) -> Trees:
        """Parse documents.

        Args:
            documents: The output of `Tokenizer.tokenize_surface`.
            max_tokens: A longer sentence is parsed in segments of this length, each with its own root.

        Returns:
            The dependency trees, without part-of-speech tags.
        """
        sentences = documents.values
        forms = documents.values.values
        starts = sentences.offsets.to_numpy()
        token_indices = np.arange(len(forms)) - np.repeat(starts[:-1], np.diff(starts))
        segment_starts = np.append(np.flatnonzero(token_indices % max_tokens == 0), len(forms))
        heads, labels = self._predict_arcs(forms, segment_starts)
        heads = np.where(heads > 0, heads + token_indices - token_indices % max_tokens, 0).astype(np.int32)
        untagged = pa.DictionaryArray.from_arrays(np.zeros(len(forms), np.int32), ["_"])
        return Trees(documents.offsets.to_numpy(), starts, forms, heads, labels, untagged)

    def _predict_arcs(self, forms: pa.DictionaryArray, starts: NDArray[np.int64]) -> Arcs:
        if self.network and len(forms):
            try:
                with self.nlp.memory_zone():  # Otherwise the vocabulary retains every new word.
                    return self._parse_with_network(self.network, forms, starts)
            except Exception as error:  # The test sentence does not exercise all of the private API.
                self._fall_back_to_spacy(repr(error))
        with self.nlp.memory_zone():
            return self._parse_with_spacy(forms, starts)

    def _fall_back_to_spacy(self, cause: str) -> None:
        logger.warning(
            "the fast parser is incompatible with this spaCy version (%s): using spaCy's slower parser", cause
        )
        self.nlp = _load_pipeline(self._model)
        self.network = None

    def _parse_with_spacy(self, forms: pa.DictionaryArray, starts: NDArray[np.int64]) -> Arcs:
        from spacy.tokens import Doc

        docs = (Doc(self.nlp.vocab, forms[start:end].to_pylist()) for start, end in itertools.pairwise(starts))
        batch_size = max(1, _TOKENS_PER_BATCH * len(starts) // (len(forms) + 1))
        heads: list[int] = []
        labels: list[str] = []
        for doc in self.nlp.pipe(docs, batch_size=batch_size):
            heads += _get_heads(doc)
            labels += [token.dep_ for token in doc]
        return np.array(heads, np.int32), pa.array(labels, pa.string()).dictionary_encode()

    def _parse_with_network(self, network: ParserNetwork, forms: pa.DictionaryArray, starts: NDArray[np.int64]) -> Arcs:
        from spacy.pipeline._parser_internals.nonproj import deprojectivize
        from spacy.tokens import Doc

        words = forms.dictionary.to_pylist()
        tokens = forms.indices.to_numpy()
        heads, moves = network.predict_arcs(words, tokens, starts)
        is_lifted = np.array([_LIFTED_LABEL_SEPARATOR in label for label in network.labels])[moves]
        lifted_sentences = np.unique(np.searchsorted(starts, np.flatnonzero(is_lifted), "right"))
        for sentence in lifted_sentences:
            span = slice(starts[sentence - 1], starts[sentence])
            projective = Doc(
                self.nlp.vocab,
                [words[token] for token in tokens[span].tolist()],
                heads=[head - 1 if head else index for index, head in enumerate(heads[span].tolist())],
                deps=[network.labels[move] for move in moves[span].tolist()],
            )
            heads[span] = _get_heads(deprojectivize(projective))
        labels = pa.array([label.partition(_LIFTED_LABEL_SEPARATOR)[0] for label in network.labels]).dictionary_encode()
        return heads, labels.take(moves)


def _get_heads(doc: "Doc") -> list[int]:
    return [0 if token.head.i == token.i else token.head.i + 1 for token in doc]


def _load_pipeline(model: str) -> "Language":
    """Load the parser and its input components, without the tokenizer, which may need additional packages."""
    import spacy

    directory = find_model_directory(model)
    try:
        config = spacy.util.load_config(directory / "config.cfg")
        unused_components = [
            name for name, component in config["components"].items() if not _feeds_parser(name, component)
        ]
        overrides = {"nlp.tokenizer": {"@tokenizers": "spacy.Tokenizer.v1"}}
        return spacy.load(directory, exclude=[*unused_components, "tokenizer"], config=overrides)
    except (ValueError, ImportError, KeyError) as error:
        cause = " ".join(str(error).split())[:_MAX_CAUSE_LENGTH]
        raise CorpusvecError(f"the spaCy model {model} does not load: {cause}") from None


def _feeds_parser(name: str, component: dict[str, str]) -> bool:
    return name == "parser" or component.get("factory", "").endswith(("tok2vec", "transformer"))


@lru_cache(maxsize=1)
def get_cached_parser(model: str, digest: str) -> Parser:
    """Return this process's parser for `model`, which is reused across tasks until the model's `digest` changes."""
    return Parser(model)
