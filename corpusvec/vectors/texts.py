"""Cleans and tokenizes input texts in the same way as the training corpus."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.errors import CorpusvecError
from corpusvec.text.markup import TOKEN_WHITESPACE, TOKENS, UNKNOWN, clean_markup
from corpusvec.text.phrases.matching import PhraseTrie, decode_keys
from corpusvec.text.strings import replace_all, transform_matching
from corpusvec.text.tokenizer import Tokenizer, get_word_offsets
from corpusvec.vectors.rule_inference import infer_rules, sample_words
from corpusvec.vectors.subword_model import MAX_PIECE_LENGTH, split_long_text
from corpusvec.vectors.table import VectorTable

_MARKUPS = ("plain", "weibo", "wikitext", "html", "markdown", "conllu", TOKENS, UNKNOWN)
_MARKUP_SIGNATURES = {
    "markdown": r"\]\(|\]\[|\[\[|\[\^|```|~~~|\{%|\{\{|(?m:^\s*#{1,6} )|\A(?:---|\+\+\+)\s|\b_\S.*_\b|\$\$",
    "wikitext": r"(?s:\[\[.*\]\]|\{\{.*\}\}|\{\|.*\|\})|''.*''|==.*==|\[https?://|</\w+>|/>|-->|__[A-Z]+__|-\{.*\}-",
}
"""A text is cleaned by the corpus's markup only if it has a construct of that markup."""
_PIECE_BATCH_BYTES = 1 << 20
_MAX_DISTINCT_WORDS = 60_000
"""The tokenizer is reset after a batch with more distinct words. Natural text has at most about half as many."""
_BYTES_PER_WORD = 6
_MAX_CAUSE_LENGTH = 200  # Arrow quotes the whole value.
_TOKEN_BOUNDARY = re.compile(r"""[ !"#$%()*+,/:;<=>?\[\\\]^`{|}~-]""")
_MAX_SPLIT_WORD_FRACTION = 0.9


class TextSplitter:
    """Cleans and tokenizes texts with the rules stored in `vectors`. It is not thread-safe."""

    def __init__(self, vectors: VectorTable) -> None:
        self._vectors = vectors
        self.rules = vectors.rules or infer_rules(vectors)
        # If no markup is stored, use the pipeline's default for texts without a title.
        markup = vectors.markup or ("weibo" if self.rules.lang == "zh" else UNKNOWN)
        # An input text may not be a complete page, so HTML is removed only if it is detected.
        self.markup = UNKNOWN if markup == "html" else markup
        self._tokenizer = Tokenizer(self.rules)
        self._phrases = PhraseTrie(vectors.phrases) if vectors.phrases else None

    def clean(self, texts: pa.Array, markup: str | None = None) -> pa.Array:
        """Remove the markup from `texts`.

        Args:
            texts: Large strings with no nulls.
            markup: Their markup. By default each text is cleaned as the corpus was, if it has that markup at all.

        Raises:
            CorpusvecError: `markup` is unknown, or tokenizing could not produce the words of the vectors.
        """
        if markup not in (None, *_MARKUPS):
            raise CorpusvecError(f"markup must be one of {', '.join(_MARKUPS)}, got {markup!r}")
        if (markup or self.markup) != TOKENS and self._unreachable_word:
            raise CorpusvecError(
                f"the words of these vectors, such as {self._unreachable_word!r}, would be split by tokenizing, so "
                f'every vector would be a guess: pass lists of words, or markup="{TOKENS}" to split at white space only'
            )
        lang = self.rules.lang
        if markup or self.markup not in _MARKUP_SIGNATURES:
            return clean_markup(texts, markup or self.markup, lang).texts
        has_markup = pc.match_substring_regex(texts, _MARKUP_SIGNATURES[self.markup])
        prose = clean_markup(pc.if_else(has_markup, "", texts) if has_markup.true_count else texts, UNKNOWN, lang).texts
        if not has_markup.true_count:
            return prose
        # In a document, indentation marks a code block. In a short string it is usually incidental.
        marked_up = replace_all(texts.filter(has_markup), r"(?m)^[ \t]+", "")
        return pc.replace_with_mask(prose, has_markup, clean_markup(marked_up, self.markup, lang).texts)

    def split_words(self, texts: pa.Array, markup: str | None = None) -> pa.ListArray:
        """Remove `markup` from `texts` and return their dictionary-encoded words. Word lists are not tokenized."""
        if not pa.types.is_large_string(texts.type):
            words = texts.flatten()
            valid_counts = np.concatenate([[0], np.cumsum(words.is_valid())])
            encoded = words.drop_null().dictionary_encode()
            if self.markup == TOKENS:  # Training replaced the white space in a token.
                joined = transform_matching(
                    encoded.dictionary, TOKEN_WHITESPACE, lambda matches: replace_all(matches, TOKEN_WHITESPACE, "_")
                )
                encoded = joined.dictionary_encode().take(encoded.indices)
            return pa.ListArray.from_arrays(valid_counts[_compute_list_offsets(texts)], encoded)
        if markup is None or (markup, self.markup) == ("plain", TOKENS):  # Plain text is split as the corpus was.
            prose = self.clean(texts)
            markup = self.markup
        else:
            prose = self.clean(texts, markup)
        if markup == "conllu" or (pc.max(pc.binary_length(prose)).as_py() or 0) <= MAX_PIECE_LENGTH:
            return self._tokenize(prose, markup)
        pieces = pa.array(map(split_long_text, prose.to_pylist()), pa.list_(pa.large_string()))
        batches = []
        for _, batch in split_batches(pieces.values, _PIECE_BATCH_BYTES):
            batches.append(self._tokenize(batch, markup))
            if len(batches[-1].values.dictionary) > _MAX_DISTINCT_WORDS:
                self._tokenizer = Tokenizer(self.rules)  # Drops a cache that would grow and get no hits.
        piece_words = pa.concat_arrays(batches)
        starts = piece_words.offsets.take(pieces.offsets)
        return pa.ListArray.from_arrays(starts, piece_words.values)

    def _tokenize(self, prose: pa.Array, markup: str) -> pa.ListArray:
        markups = pa.repeat(markup, len(prose))
        if self._phrases:
            sentences, _ = self._phrases.merge_phrases(*self._tokenizer.tokenize_with_joints(prose, markups))
        else:
            sentences = self._tokenizer.tokenize_documents(prose, markups)
        return pa.ListArray.from_arrays(get_word_offsets(sentences), sentences.values.values)

    @cached_property
    def phrase_parts(self) -> dict[str, list[str]]:
        """The words of each phrase."""
        if not self._phrases:
            return {}
        return dict(zip(self._phrases.words.to_pylist(), decode_keys(self._phrases.keys)[0].to_pylist(), strict=True))

    @cached_property
    def _unreachable_word(self) -> str | None:
        """An example word, if almost all words of imported vectors contain punctuation at which texts are split."""
        if self._vectors.rules or not len(self._vectors):
            return None
        sample = sample_words(self._vectors)
        split_words = list(filter(_TOKEN_BOUNDARY.search, sample))
        return split_words[0] if len(split_words) > _MAX_SPLIT_WORD_FRACTION * len(sample) else None


def to_arrow(texts: Iterable[str | None] | pa.Array) -> pa.Array:
    """Convert `texts` to large strings with no nulls, or to lists of strings. Lone surrogates are dropped.

    The integers of a list become their decimal digits.

    Raises:
        CorpusvecError: `texts` are neither strings nor lists of strings.
    """
    texts = texts.to_arrow() if hasattr(texts, "to_arrow") else texts  # A polars column.
    if not isinstance(texts, pa.Array | pa.ChunkedArray):
        texts = list(texts) if isinstance(texts, Iterator) else texts
        try:
            try:
                texts = pa.array(texts, from_pandas=True)
            except UnicodeError:
                texts = pa.array(list(map(_drop_lone_surrogates, texts)), from_pandas=True)
        except (pa.ArrowException, TypeError, UnicodeError, OverflowError) as error:
            cause = str(error)[:_MAX_CAUSE_LENGTH]
            raise CorpusvecError(f"texts must be a list of strings or of lists of words: {cause}") from None
    is_list = isinstance(texts.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    item_type = texts.type.value_type if is_list else texts.type
    item_type = item_type.value_type if pa.types.is_dictionary(item_type) else item_type
    is_id_list = is_list and pa.types.is_integer(item_type)
    if not is_id_list and item_type not in (pa.string(), pa.large_string(), pa.string_view(), pa.null()):
        raise CorpusvecError(f"texts must be a list of strings or of lists of words, got {texts.type}")
    texts = texts.cast(pa.list_(pa.string())) if is_list else texts.cast(pa.large_string()).fill_null("")
    return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts


def split_batches(texts: pa.Array, batch_bytes: int) -> Iterator[tuple[int, pa.Array]]:
    """Yield slices of `texts` of about `batch_bytes`, each with the index of its first text."""
    if pa.types.is_large_string(texts.type):
        ends = np.cumsum(pc.binary_length(texts).to_numpy())
    else:
        ends = _BYTES_PER_WORD * _compute_list_offsets(texts)[1:]
    split_indices = np.flatnonzero(np.diff(ends // batch_bytes)) + 1
    boundaries = [0, *split_indices.tolist(), len(texts)] if len(texts) else []
    for start, end in pairwise(boundaries):
        yield start, texts[start:end]


def _drop_lone_surrogates(text: Any) -> Any:
    """Remove lone surrogates from a text or a list of words, and combine each surrogate pair into its character."""
    if isinstance(text, list | tuple | np.ndarray):
        return [word for word in map(_drop_lone_surrogates, text) if word != ""]
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "ignore") if isinstance(text, str) else text


def _compute_list_offsets(lists: pa.Array) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(pc.list_value_length(lists).fill_null(0))])
