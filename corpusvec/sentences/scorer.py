"""Scores pairs of sentences."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.errors import CorpusvecError
from corpusvec.sentences.bags import WordBags
from corpusvec.sentences.best_matches import find_best_matches
from corpusvec.sentences.model import SentenceModel
from corpusvec.sentences.signals import (
    DEFAULT_SIGNALS,
    PAPER_SIGNALS,
    Signals,
    compute_paper_signals,
    compute_refined_signals,
)
from corpusvec.text.rules import TextRules
from corpusvec.text.tokenizer import Tokenizer
from corpusvec.vectors import Vectors
from corpusvec.vectors.api import get_embedder
from corpusvec.vectors.table import compute_unit_vectors
from corpusvec.vectors.texts import to_arrow
from corpusvec.vectors.words import get_word_index

Texts: TypeAlias = Sequence[str] | pa.Array

_UNTRAINED_SIGNAL = "weighted_alignment"
"""The signal that is used as the score if there is no trained model."""
_BATCH_BYTES = 8 << 20
_BYTES_PER_PAIR = 100  # Added to each pair's text size, so that batches of short sentences are bounded too.


@dataclass(frozen=True)
class Link:
    """A word and its best match in the other sentence, as returned by `SentenceScorer.align`.

    Attributes:
        word: The normalized word.
        partner: The most similar word of the other sentence, or None.
        score: Their similarity, from 0 to 1.
        weight: The word's smooth inverse frequency (SIF) weight.
        known: Whether the word is in the vocabulary.
    """

    word: str
    partner: str | None
    score: float
    weight: float
    known: bool


class SentenceScorer:
    """Computes sentence similarity from word vectors.

    Scores range from 0 to 1 without a model, and follow the scale of the training ratings with one. Texts are cleaned
    as in `Vectors.embed`.

    Args:
        vectors: The word vectors.
        model: A trained model, from `fit` or `SentenceModel.load`.
        lang: The language code of the texts, for imported vectors that store no tokenization rules.
        threads: The number of threads for word alignment. Defaults to all cores.

    Example:
        ```python
        scorer = corpusvec.SentenceScorer(corpusvec.load("runs/wiki"))
        scorer.similarity("A man plays the guitar.", "Someone is playing music.")
        ```
    """

    def __init__(
        self,
        vectors: Vectors,
        model: SentenceModel | None = None,
        *,
        lang: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.vectors = vectors
        self.model = model
        self._threads = threads
        rules = get_embedder(vectors).splitter.rules.model_dump()
        if lang:
            rules["lang"] = lang
            vectors = vectors.replace(rules=TextRules.build(rules))
        self._embedder = get_embedder(vectors)
        # Alignment always drops punctuation and distinguishes numbers, whatever the rules of the corpus.
        rules |= {"punctuation": "drop", "numbers": "keep", "lowercase": True}
        self._tokenizer = Tokenizer(TextRules.build(rules))

    def similarity(self, first: str, second: str) -> float:
        """Compute the similarity of two sentences.

        Args:
            first: A sentence.
            second: Another sentence.

        Returns:
            The similarity.

        Raises:
            CorpusvecError: A sentence has more than 5,000 words.

        Example:
            ```python
            scorer.similarity("The cat sleeps.", "A kitten is napping.")
            ```
        """
        return float(self.similarities([first], [second])[0])

    def similarities(self, first: Texts, second: Texts) -> np.ndarray:
        """Compute the similarity of each pair of sentences.

        Args:
            first: The first sentence of each pair.
            second: The second sentence of each pair.

        Returns:
            One similarity per pair.

        Raises:
            CorpusvecError: The lists differ in length, or a sentence has more than 5,000 words.

        Example:
            ```python
            scores = scorer.similarities(pairs.first, pairs.second)
            ```
        """
        return self.combine(self.signals(first, second, self.model.weights if self.model else [_UNTRAINED_SIGNAL]))

    def combine(self, signals: Signals) -> np.ndarray:
        """Convert `signals` to one similarity per pair, with the model if there is one."""
        return self.model.predict(signals) if self.model else signals[_UNTRAINED_SIGNAL]

    def fit(self, first: Texts, second: Texts, gold: Sequence[float] | np.ndarray) -> SentenceModel:
        """Train a model on rated pairs, and use it for all later scores.

        Args:
            first: The first sentence of each pair.
            second: The second sentence of each pair.
            gold: The rating of each pair.

        Returns:
            The model, which is also assigned to `model`.

        Raises:
            CorpusvecError: The lengths differ, there are fewer than 5 pairs, or all ratings are equal.

        Example:
            ```python
            scorer.fit(pairs.first, pairs.second, pairs.gold).save("model.json")
            ```
        """
        if len(gold) != len(first):
            raise CorpusvecError(f"{len(first):,} pairs require as many ratings, got {len(gold):,}")
        self.model = SentenceModel.fit(self.signals(first, second, DEFAULT_SIGNALS), np.asarray(gold, dtype=np.float64))
        return self.model

    def signals(self, first: Texts, second: Texts, names: Collection[str] = PAPER_SIGNALS + DEFAULT_SIGNALS) -> Signals:
        """Compute the individual similarity signals of each pair.

        Args:
            first: The first sentence of each pair.
            second: The second sentence of each pair.
            names: The signals to compute. `words` and `known_words` give the token counts of each pair.

        Returns:
            For each name, an array with one value per pair.

        Raises:
            CorpusvecError: The lists differ in length, or a sentence has more than 5,000 words.

        Example:
            ```python
            scorer.signals(["The cat sleeps."], ["A kitten naps."], ["cosine", "alignment"])
            ```
        """
        batches = [self._compute_batch_signals(texts, set(names)) for texts in self._iter_batches(first, second)]
        return {name: np.concatenate([batch[name] for batch in batches] or [np.zeros(0)]) for name in names}

    def align(self, first: str, second: str) -> tuple[list[Link], list[Link]]:
        """Match each distinct word with the most similar word of the other sentence.

        Args:
            first: A sentence.
            second: Another sentence.

        Returns:
            The links of the words of `first`, and those of `second`.

        Raises:
            CorpusvecError: A sentence has more than 5,000 words.

        Example:
            ```python
            links, _ = scorer.align("The cat sleeps.", "A kitten naps.")
            print([(link.word, link.partner) for link in links])
            ```
        """
        [texts] = self._iter_batches([first], [second])
        bags = WordBags.from_texts(texts, self._tokenizer, self.vectors)
        matches = find_best_matches(bags, self._compute_word_vectors(bags, guess=True), self._threads)
        words = [bags.words[word] for word in bags.word_ids]
        rows = bags.rows[bags.word_ids]
        weights = get_word_index(self.vectors).compute_weights(rows)
        columns = (words, matches.partner_indices, matches.refined.tolist(), weights.tolist(), rows.tolist())
        links = [
            Link(word, words[partner] if partner >= 0 else None, score, weight, row >= 0)
            for word, partner, score, weight, row in zip(*columns, strict=True)
        ]
        return links[: bags.offsets[1]], links[bags.offsets[1] :]

    def _compute_batch_signals(self, texts: pa.Array, names: set[str]) -> Signals:
        bags = WordBags.from_texts(texts, self._tokenizer, self.vectors)
        needs_refined = not names.isdisjoint(DEFAULT_SIGNALS)
        unit_vectors = self._compute_word_vectors(bags, guess=needs_refined)
        matches = find_best_matches(bags, unit_vectors, self._threads)
        signals = compute_refined_signals(bags, matches, unit_vectors, self.vectors) if needs_refined else {}
        if "embedding" in names:
            embeddings = self._embedder.embed(texts, "plain")
            signals["embedding"] = np.vecdot(embeddings[0::2], embeddings[1::2])
        return signals | (compute_paper_signals(bags, matches, self.vectors) if names - set(DEFAULT_SIGNALS) else {})

    def _compute_word_vectors(self, bags: WordBags, *, guess: bool) -> np.ndarray:
        """Return a unit row for each of `bags.words`. An unknown word is estimated if `guess`, else zero."""
        # A number matches only itself, so no vector is estimated for it.
        words = ["" if is_number else word for word, is_number in zip(bags.words, bags.is_number, strict=True)]
        return compute_unit_vectors(self.vectors, words, bags.rows, guess=guess)

    def _iter_batches(self, first: Texts, second: Texts) -> Iterator[pa.Array]:
        """Yield batches of cleaned texts, in which texts 2p and 2p + 1 form pair p."""
        if isinstance(first, str) or isinstance(second, str) or len(first) != len(second):
            raise CorpusvecError("first and second must be lists of sentences of the same length")
        texts = pa.concat_arrays([to_arrow(side) for side in (first, second)])
        sizes = pc.binary_length(texts).to_numpy().reshape(2, -1).sum(axis=0) + _BYTES_PER_PAIR
        split_indices = np.flatnonzero(np.diff(np.cumsum(sizes) // _BATCH_BYTES)) + 1
        batches = np.split(np.arange(len(first)), split_indices) if len(first) else []
        for pair_indices in batches:
            interleaved = np.column_stack([pair_indices, pair_indices + len(first)]).ravel()
            yield self._embedder.splitter.clean(texts.take(interleaved))
