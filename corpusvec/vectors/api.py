"""The `Vectors` class, which every trainer returns and every query, export and evaluation uses."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from corpusvec.errors import CorpusvecError
from corpusvec.group_names import resolve_groups
from corpusvec.vectors.exports import export
from corpusvec.vectors.groups import GROUPS_DIRECTORY, estimate_group_vectors, read_group_names
from corpusvec.vectors.replicates import REPLICATES_DIRECTORY, Replicates
from corpusvec.vectors.source import VectorSource, set_source
from corpusvec.vectors.store import locate_vectors, read_vectors, save_vectors, split_group
from corpusvec.vectors.table import Term, VectorTable, list_query_terms
from corpusvec.vectors.uncertainty import Interval, Neighbor, compute_interval, describe_neighbors

if TYPE_CHECKING:
    import pyarrow as pa

    from corpusvec.vectors.embedding import Embedder


class Vectors(VectorTable):
    """Word vectors, with similarity queries, text embedding, storage and export.

    Open trained vectors with `corpusvec.load`, or wrap your own arrays with the constructor. `len(vectors)` is the
    vocabulary size, `word in vectors` tests membership, and `vectors[word]` returns a row. Each argument is also an
    attribute.

    Args:
        words: The vocabulary, in any order.
        matrix: The vectors, of shape (len(words), dim). They are converted to float32.
        rules: The tokenization rules of the corpus, which are applied to queries and texts.
        markup: The markup format that was removed from the corpus.
        phrases: The multiword phrases of the corpus.
        counts: The corpus count of each word. If None, frequencies are estimated.
        contexts: The context vectors from the same training run.
        subwords: The subword model of an imported fastText or model2vec model.
        teacher: The name of the sentence encoder that the vectors were distilled from.
        pooling: How `embed` combines rows. `weighted` whitens them, adds their spelling and weights them by frequency.
            `sum` adds them as they are, as the recipe `search` trains them.
        identifiers: Whether the words are ids. An id is matched only exactly, is never guessed, and may be passed as an
            integer.

    Raises:
        CorpusvecError: The shapes are inconsistent, or `matrix` or `counts` contains NaN or infinity.

    Example:
        ```python
        vectors = corpusvec.Vectors(["cat", "dog", "car"], [[1, 0], [0.9, 0.1], [0, 1]])
        vectors.similar("cat", 1)  # [("dog", 0.99...)]
        ```
    """

    @staticmethod
    def load(path: str | os.PathLike[str], *, group: str | int | None = None) -> "Vectors":
        """Load vectors. A run directory or saved vectors are memory-mapped.

        Args:
            path: A run directory, saved vectors, a model2vec directory, or a word2vec, GloVe or fastText file. The
                format is detected from the content. `RUN@NAME` is the same as `RUN` with `group=NAME`.
            group: For a run with `documents.group_column`, a group or a range such as `1954..1978`. The result has
                the words and the space of the overall vectors, and the group's counts.

        Returns:
            The vectors.

        Raises:
            CorpusvecError: `path` is missing, damaged or contains no vectors, or there is no such group.

        Example:
            ```python
            vectors = corpusvec.load("runs/wiki")
            ```
        """
        if group is None:
            path, group = split_group(path)
        location = locate_vectors(path)
        vectors = _wrap_table(read_vectors(path))
        if group is None:
            set_source(vectors, VectorSource(location))
            return vectors
        if vectors._directory is None or not vectors.groups:
            raise CorpusvecError(f"{path} has no groups: only a run with documents.group_column has them")
        group_vectors = estimate_group_vectors(vectors, vectors._directory / GROUPS_DIRECTORY, str(group))
        set_source(group_vectors, VectorSource(location, tuple(resolve_groups(str(group), vectors.groups))))
        return group_vectors

    @property
    def groups(self) -> tuple[str, ...]:
        """The groups of the run that these vectors were loaded from, in order. See `load`."""
        return read_group_names(self._directory / GROUPS_DIRECTORY) if self._directory else ()

    @property
    def replicates(self) -> "Sequence[Vectors]":
        """The vectors of each bootstrap resample, for a run with `train.replicates`, in the space of these vectors.

        A word that is in no document of a resample has a zero vector there. The sequence is empty for a group's
        vectors, and for those that `replace` or `most_frequent` return.

        Example:
            ```python
            standard_error = np.std([each.similarity("cat", "dog") for each in vectors.replicates], ddof=1)
            ```
        """
        return Replicates(self._directory and self._directory / REPLICATES_DIRECTORY, Vectors.load)

    def describe_similar(
        self,
        query: Term | Iterable[Term] = (),
        count: int = 10,
        *,
        positive: Term | Iterable[Term] = (),
        negative: Term | Iterable[Term] = (),
        guess: bool | None = None,
        min_count: int = 0,
    ) -> list[Neighbor]:
        """Find the same words as `similar`, with their counts and, given `replicates`, their uncertainty.

        Args:
            query: A word, a vector, or a list of them.
            count: How many words to return.
            positive: Further words or vectors to add.
            negative: Words or vectors to subtract.
            guess: Guess the vector of a missing word, as in `similar`. Such a query has no stability or intervals.
            min_count: Return only words that occur at least this many times in the corpus.

        Returns:
            The nearest words first, each with `word`, `cosine`, `count`, `stability`, `low` and `high`.

        Raises:
            CorpusvecError: As for `similar`.

        Example:
            ```python
            stable_words = [each.word for each in vectors.describe_similar("paris") if each.stability >= 0.9]
            ```
        """
        terms = list_query_terms(query, positive, negative)
        return describe_neighbors(self, self.replicates, terms, count, guess=guess, min_count=min_count)

    def compute_interval(self, statistic: "Callable[[Vectors], float]") -> Interval:
        """Compute any statistic of the vectors with its 95% confidence interval over samples of documents.

        Args:
            statistic: A function of vectors. It is called with these, and with each of `replicates`.

        Returns:
            The tuple `(estimate, low, high)`: the value for these vectors, minus and plus Student's t times the
            calibrated standard deviation over the replicates.

        Raises:
            CorpusvecError: There are no replicates, or the statistic is NaN or infinite in one.

        Example:
            ```python
            vectors.compute_interval(lambda each: each.similarity("nurse", "she") - each.similarity("nurse", "he"))
            ```
        """
        return compute_interval(self, self.replicates, statistic)

    def compute_similarity_interval(self, first: str, second: str) -> Interval:
        """Compute the cosine similarity of two words with its 95% confidence interval. See `compute_interval`.

        Args:
            first: A word.
            second: Another word.

        Returns:
            The tuple `(estimate, low, high)`, within -1 and 1.

        Raises:
            CorpusvecError: There are no replicates, or a word is not in the vocabulary.

        Example:
            ```python
            cosine, low, high = vectors.compute_similarity_interval("cat", "dog")
            ```
        """
        interval = self.compute_interval(lambda vectors: vectors.similarity(first, second))
        return Interval(*np.clip(interval, -1, 1).tolist())

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a directory that `load` opens, with the counts, text rules and other arguments of the constructor.

        Args:
            folder: A new or empty directory, or one that contains saved vectors.

        Raises:
            CorpusvecError: `folder` contains other files, or cannot be written.

        Example:
            ```python
            vectors.most_frequent(50_000).save("small")
            ```
        """
        save_vectors(self, folder)

    def export(self, path: str | os.PathLike[str], format: str = "word2vec", *, dtype: str = "float32") -> None:
        """Write the vectors in the format of another tool.

        Args:
            path: A file or a directory, depending on the format.
            format: `word2vec`, `word2vec-binary`, `gensim`, `model2vec`, `spacy` or `projector`.
            dtype: The type of the values: `float32`, `float16` (gensim and model2vec) or `int8` (model2vec).

        Raises:
            CorpusvecError: The format is unknown or lacks `dtype`, or `path` exists and is not an earlier export.

        Example:
            ```python
            vectors.export("vectors.bin", format="word2vec-binary")
            ```
        """
        export(self, path, format, dtype=dtype)

    def tokenize(self, text: str, *, markup: str | None = None) -> list[str]:
        """Clean and tokenize a text with the rules of the training corpus.

        Args:
            text: The text.
            markup: The markup format of `text`, such as `plain` or `html`. Defaults to that of the corpus.

        Returns:
            The tokens, with phrases merged as in training.

        Raises:
            CorpusvecError: `text` is not a string, or `markup` is unknown.

        Example:
            ```python
            vectors.tokenize("The cat sat.")  # ["the", "cat", "sat"]
            ```
        """
        if not isinstance(text, str):
            raise CorpusvecError(f"text must be a string, got {type(text).__name__}")
        return self._embedder.tokenize(text, markup)

    def embed(self, texts: "str | Sequence[str | None] | pa.Array", *, markup: str | None = None) -> np.ndarray:
        """Compute an embedding for each text.

        Args:
            texts: A string or a sequence of strings. A text passed as a list of words or of integer ids is not cleaned
                or tokenized.
            markup: The markup format of `texts`, such as `plain` or `html`. Defaults to that of the corpus.

        Returns:
            A float32 array of shape (len(texts), dim), or (dim,) for a single string. Rows have unit length, except
            that a text without words gets zeros.

        Raises:
            CorpusvecError: `texts` are not strings, `markup` is unknown, or tokenization cannot produce the words of
                the vocabulary.

        Example:
            ```python
            question, answer = vectors.embed(["Where is the cat?", "The kitten is outside."])
            similarity = question @ answer
            ```
        """
        return self.embed([texts], markup=markup)[0] if isinstance(texts, str) else self._embedder.embed(texts, markup)

    @cached_property
    def _embedder(self) -> "Embedder":
        # Imported here, so that a query for a word does not load numba.
        from corpusvec.vectors.embedding import Embedder

        return Embedder(self)


load = Vectors.load


def get_embedder(vectors: Vectors) -> "Embedder":
    """Return the embedder of `vectors`, which is cached with them."""
    return vectors._embedder


def _wrap_table(table: VectorTable) -> Vectors:
    """Change the class without the constructor, whose validation would read a memory-mapped matrix."""
    vectors = Vectors.__new__(Vectors)
    vars(vectors).update(vars(table), contexts=table.contexts and _wrap_table(table.contexts))
    return vectors
