"""Builds the graph of links that lexicons define between the words of a vocabulary."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array

from corpusvec.errors import CorpusvecError
from corpusvec.lexicons.lexicon import Lexicon
from corpusvec.vectors.words import WordIndex

_MAX_LEXICONS = 30  # The set of lexicons that contain a link is stored as an int32 bit mask.


@dataclass(frozen=True)
class LexiconGraph:
    """Binary adjacency matrices over the vocabulary's words, followed by the added words."""

    added: list[str]
    """The out-of-vocabulary words that were added from the lexicons."""
    links: dict[str, csr_array]
    """The links of each lexicon by name, excluding antonyms and self-links."""
    antonyms: csr_array
    """The links between antonyms."""
    indirect_antonyms: csr_array
    """Links to the synonyms of a word's antonyms, excluding pairs that are otherwise linked."""
    concepts: list[csr_array]
    """A word-by-class membership matrix for each taxonomy."""
    coverage: dict[str, int]
    """The number of vocabulary words in each lexicon, by name."""

    def group_links(self) -> dict[str, csr_array]:
        """Partition the links by the exact set of lexicons that contain them, with names such as `cilin+hownet`."""
        masks = csr_array(self.antonyms.shape, dtype=np.int32)
        for bit, links in enumerate(self.links.values()):
            masks += links.astype(np.int32) * (1 << bit)
        return {
            "+".join(sorted(name for bit, name in enumerate(self.links) if mask >> bit & 1)): _binarize(masks == mask)
            for mask in np.unique(masks.data).tolist()
        }

    def merge_links(self) -> csr_array:
        """Return the union of the links of all lexicons."""
        return _binarize(sum(self.links.values(), csr_array(self.antonyms.shape)))


def build_graph(
    vocabulary: WordIndex,
    lexicons: Sequence[Lexicon],
    relations: Sequence[str],
    *,
    min_similarity: float = 0.75,
    antonyms: bool = False,
    concepts: bool = False,
    add_words: bool = False,
) -> LexiconGraph:
    """Map the links of lexicons onto a vocabulary.

    Args:
        vocabulary: The words of the vectors.
        lexicons: Between 1 and 30 lexicons.
        relations: The relations that link words.
        min_similarity: Links with at most this similarity are dropped.
        antonyms: Whether to collect antonyms, and remove them from the other links.
        concepts: Whether to collect class memberships.
        add_words: Whether to add the lexicons' out-of-vocabulary words, except phrases.

    Returns:
        The graph.

    Raises:
        CorpusvecError: The number of lexicons is out of range, or a lexicon has no word of `vocabulary`.
    """
    if not 0 < len(lexicons) <= _MAX_LEXICONS:
        raise CorpusvecError(f"expected between 1 and {_MAX_LEXICONS} lexicons, got {len(lexicons)}")
    added: dict[str, int] = {}
    rows = [_find_rows(vocabulary, lexicon, added if add_words else None) for lexicon in lexicons]
    size = len(vocabulary) + len(added)
    antonym_links, indirect_antonym_links = (csr_array((size, size), dtype=np.float32) for _ in range(2))
    links = {}
    concept_matrices = []
    coverage = {}
    for name, lexicon, lexicon_rows in zip(_assign_names(lexicons), lexicons, rows, strict=True):
        known_indices = np.flatnonzero(lexicon_rows >= 0)
        projection = csr_array(
            (np.ones(len(known_indices), np.float32), (lexicon_rows[known_indices], known_indices)),
            (size, len(lexicon_rows)),
        )
        coverage[name] = len(np.unique(lexicon_rows[(lexicon_rows >= 0) & (lexicon_rows < len(vocabulary))]))
        if not coverage[name]:
            raise CorpusvecError(f"{lexicon.source} has no word of the vocabulary: check the lexicon's language")
        no_links = csr_array((len(lexicon_rows), len(lexicon_rows)), dtype=bool)
        selected_links = sum((lexicon.get_links(relation) > min_similarity for relation in relations), no_links)
        links[name] = projection @ selected_links @ projection.T
        if "inflections" in relations:
            links[name] += _link_inflections(vocabulary.words, lexicon, lexicon_rows, size)
        if antonyms:
            antonym_links += projection @ lexicon.get_links("antonyms") @ projection.T
            indirect_antonym_links += projection @ lexicon.get_links("indirect antonyms") @ projection.T
        if concepts and (memberships := lexicon.get_concepts()).nnz:
            concept_matrices.append(projection @ memberships)
    identity = diags_array(np.ones(size, np.float32), format="csr")
    antonym_links = _remove_links(antonym_links, identity)
    links = {name: _remove_links(linked, antonym_links + identity) for name, linked in links.items()}
    if indirect_antonym_links.nnz:
        indirect_antonym_links = _remove_links(indirect_antonym_links, sum(links.values(), antonym_links + identity))
    return LexiconGraph(list(added), links, antonym_links, indirect_antonym_links, concept_matrices, coverage)


def _find_rows(vocabulary: WordIndex, lexicon: Lexicon, added: dict[str, int] | None) -> np.ndarray:
    """Return the row of each word of `lexicon`, or -1. If `added` is a dict, missing single words are added to it."""
    # Normalizing in one batch is much faster than word by word.
    normalized_words = vocabulary.rules.normalize_all(lexicon.words) if vocabulary.rules else lexicon.words
    exact, caseless = vocabulary.index, vocabulary.caseless_index
    rows = []
    for word, normalized_word in zip(lexicon.words, normalized_words, strict=True):
        normalized_word = normalized_word.replace(" ", "_")  # Phrases are stored with underscores.
        row = exact.get(word, exact.get(normalized_word, caseless.get(normalized_word.lower(), -1)))
        if row < 0 and added is not None and normalized_word and "_" not in normalized_word:
            row = added.setdefault(normalized_word, len(vocabulary) + len(added))
        rows.append(row)
    return np.array(rows)


def _link_inflections(words: Sequence[str], lexicon: Lexicon, lexicon_rows: np.ndarray, size: int) -> csr_array:
    """Link each of `words` that is an unlisted inflection in `lexicon` to its lemma, in both directions."""
    lemmas = (lexicon.find_lemma(word.lower()) for word in words)
    lemma_rows = np.array([lexicon_rows[lexicon.index[lemma]] if lemma else -1 for lemma in lemmas])
    forms = np.flatnonzero(lemma_rows >= 0)
    linked = csr_array((np.ones(len(forms), np.float32), (forms, lemma_rows[forms])), (size, size))
    return linked + linked.T


def _assign_names(lexicons: Sequence[Lexicon]) -> list[str]:
    """Name each lexicon by its kind, or a neighbor list by its file name. Duplicate names get a numeric suffix."""
    names = []
    name_counts = Counter[str]()
    for lexicon in lexicons:
        name = lexicon.kind if lexicon.kind != "list" else lexicon.source.name.split(".")[0].replace("+", "-")
        name_counts[name] += 1
        names.append(name if name_counts[name] == 1 else f"{name}-{name_counts[name]}")
    return names


def _binarize(matrix: csr_array) -> csr_array:
    return csr_array(matrix > 0, dtype=np.float32)


def _remove_links(matrix: csr_array, excluded: csr_array) -> csr_array:
    return _binarize(_binarize(matrix) - _binarize(excluded))
