"""Converts cleaned texts to sentences of words.

The regular expressions run once per distinct whitespace-delimited chunk. All per-token work runs in kernels.
"""

from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.text import dictionary
from corpusvec.text.chunks import LINE_BREAK, StringInterner
from corpusvec.text.conllu import parse_forms
from corpusvec.text.identifiers.redactor import IdentifierRedactor
from corpusvec.text.markup import TOKENS
from corpusvec.text.patterns import RegexTokenizer
from corpusvec.text.phrases.matching import ADJACENT, BREAK, Joints, PhraseTrie
from corpusvec.text.rules import NUMERAL, TextRules, fold_width
from corpusvec.text.segmenters import Segmenter, create_segmenter
from corpusvec.text.sentence_breaks import (
    OTHER,
    classify_tokens,
    find_joints,
    refine_kinds,
    renumber_ids,
    split_sentences,
)
from corpusvec.text.strings import join_lines, remove_escape_sequences, replace_all, split_lines
from corpusvec.text.token_sequences import split_sequences

SENTENCES_TYPE = pa.list_(pa.list_(pa.dictionary(pa.int32(), pa.string())))
"""Tokenized texts: for each text a list of sentences, each a list of dictionary-encoded tokens."""

MAX_WORD_LENGTH = 100
CACHE_BYTES = 128 << 20

# URLs, e-mail addresses, and WikiExtractor's placeholders for formulas and code.
_NON_WORD = r"^(?:(?:https?|ftp)://|www\.|(?:formula|codice)_[0-9]+$|[\w.+%-]+@[\w-]+\.[A-Za-z]{2})"
# Chinese mobile numbers, ID numbers and WeChat ids. They are dropped even without a redactor.
_CHINESE_IDENTIFIER = r"(?:^|[^\d.])(?:(?:86)?1[3-9]\d{9}|\d{17}[\dXx])$|^wxid_"
_LETTER_DIGIT_OR_EMOJI = r"[\pL\pN\x{231a}-\x{23ff}\x{2600}-\x{27bf}\x{2b50}\x{2b55}\x{1f000}-\x{1faff}]"


class Tokenizer:
    """Splits texts into sentences and normalized words according to `rules`.

    A bounded cache persists between calls and never affects the result. An instance is not thread-safe.
    """

    def __init__(self, rules: TextRules) -> None:
        self.rules = rules
        protected_words = dictionary.select_punctuated_entries([fold_width(entry) for entry in rules.dictionary])
        self._regex_tokenizer = RegexTokenizer(
            rules.language,
            segmented=rules.segmented,
            protected_words=protected_words,
            split_emphasis=rules.normalize_variants,
        )
        drops_identifiers = rules.drop_identifiers and not rules.segmented
        self._redactor = IdentifierRedactor(rules.dictionary) if drops_identifiers else None
        self._clear_cache()

    def tokenize(self, texts: pa.Array) -> pa.Array:
        """Return the words of `texts` as `SENTENCES_TYPE`, without empty sentences or duplicate dictionary values."""
        if self._dictionary_trie:
            return self.tokenize_with_joints(texts)[0]
        return self._build_sentences(*self._split_chunks(texts), surface=False)

    def tokenize_surface(self, texts: pa.Array) -> pa.Array:
        """Return the same sentences of `texts` as `tokenize`, with case and punctuation kept for a parser."""
        trie = self._dictionary_trie
        chunks, text_offsets = self._split_chunks(texts)
        surface = self._build_sentences(chunks, text_offsets, surface=True)
        if not trie:
            return surface
        tokens = surface.values.values
        is_word = np.asarray(self.to_words(tokens.dictionary).is_valid().take(tokens.indices))
        return dictionary.merge_surface_phrases(
            trie, surface, is_word, *self._build_words_and_joints(chunks, text_offsets)
        )

    def to_words(self, tokens: pa.Array) -> pa.Array:
        """Normalize surface or treebank `tokens` to words, with null for each dropped token."""
        if not len(tokens):
            return pa.array([], pa.string())
        escaped = replace_all(remove_escape_sequences(tokens), r"[\p{Cc}\pZ]+", "_")
        return self._normalize_tokens(split_lines(fold_width(join_lines(escaped)))).cast(pa.string())

    def redact_tokens(self, sentences: pa.ListArray) -> pa.Array:
        """Replace the tokens of a treebank that are part of an identifier with the empty string.

        Args:
            sentences: Lists of tokens.

        Returns:
            All tokens, dictionary-encoded.
        """
        tokens = sentences.flatten().cast(pa.string())
        if self._redactor:
            tokens = pc.if_else(self._redactor.find_identifier_tokens(sentences), "", tokens)
        return tokens.dictionary_encode()

    def tokenize_documents(self, texts: pa.Array, markups: pa.Array) -> pa.Array:
        """Apply `tokenize` to `texts`, each in the markup named in `markups`.

        CoNLL-U and `TOKENS` documents keep their existing token and sentence boundaries.
        """
        if pc.any(pc.is_in(markups, pa.array(["conllu", TOKENS]))).as_py():
            return self.tokenize_with_joints(texts, markups)[0]
        return self.tokenize(texts)

    def tokenize_with_joints(self, texts: pa.Array, markups: pa.Array | None = None) -> tuple[pa.Array, Joints]:
        """Tokenize texts, and record what separates each word from the previous one.

        Args:
            texts: Cleaned texts.
            markups: The markup of each text, or None if all are plain text.

        Returns:
            The result of `tokenize_documents`, and the joint before each word.
        """
        present_markups = [] if markups is None else markups.unique().to_pylist()
        markup = next((name for name in ("conllu", TOKENS) if name in present_markups), None)
        if markups is None or markup is None:
            trie = self._dictionary_trie
            words_and_joints = self._build_words_and_joints(*self._split_chunks(texts))
            return trie.merge_phrases(*words_and_joints) if trie else words_and_joints
        is_other_markup = pc.not_equal(markups, markup)
        tokenize_markup = split_sequences if markup == TOKENS else self._tokenize_treebank
        parts = (
            tokenize_markup(texts.filter(pc.invert(is_other_markup))),
            self.tokenize_with_joints(texts.filter(is_other_markup), markups.filter(is_other_markup)),
        )
        # The documents with `markup` come first in `parts`, so restore the input order.
        original_order = pc.sort_indices(pc.sort_indices(is_other_markup))
        words = pa.concat_arrays([part_words for part_words, _ in parts]).take(original_order)
        joint_lists = [pa.ListArray.from_arrays(get_word_offsets(part), part_joints) for part, part_joints in parts]
        joints = pa.concat_arrays(joint_lists)
        return words, joints.take(original_order).flatten().to_numpy().copy()

    def _tokenize_treebank(self, texts: pa.Array) -> tuple[pa.Array, Joints]:
        forms = parse_forms(texts)
        tokens = self.redact_tokens(forms.values)
        token_offsets = forms.values.offsets.to_numpy()
        words = self.to_words(tokens.dictionary).dictionary_encode().take(tokens.indices)
        is_word = np.asarray(words.is_valid())
        joints = np.where(np.roll(is_word, 1), ADJACENT, BREAK).astype(np.uint8)
        joints[token_offsets[:-1]] = BREAK
        # A sentence without words has the same offset as the next one, so `np.unique` removes it.
        starts, sentence_indices = np.unique(np.append(0, np.cumsum(is_word))[token_offsets], return_inverse=True)
        sentences = pa.ListArray.from_arrays(starts, words.drop_null())
        return pa.ListArray.from_arrays(sentence_indices[forms.offsets.to_numpy()], sentences), joints[is_word]

    @cached_property
    def _dictionary_trie(self) -> PhraseTrie | None:
        if not self.rules.dictionary:
            return None
        entries = pa.array([entry.replace("_", " ") for entry in self.rules.dictionary])
        return dictionary.build_dictionary_trie(*self._build_words_and_joints(*self._split_chunks(entries)))

    def _normalize_tokens(self, tokens: pa.Array) -> pa.Array:
        """Return the word for each of the width-folded `tokens`, or null if it is dropped."""
        keep_pattern = _LETTER_DIGIT_OR_EMOJI if self.rules.punctuation == "drop" else "."
        drop_pattern = _NON_WORD + (f"|^{NUMERAL}$" if self.rules.numbers == "drop" else "")
        words = split_lines(self.rules.normalize_tokens(join_lines(tokens)))
        keep_mask = pc.and_not(
            pc.match_substring_regex(words, keep_pattern), pc.match_substring_regex(tokens, drop_pattern)
        )
        if self.rules.language.segmenter == "chinese" and not self._redactor:
            is_round_count = pc.ends_with(tokens, "000000")
            keep_mask = pc.and_not(
                keep_mask, pc.and_not(pc.match_substring_regex(tokens, _CHINESE_IDENTIFIER), is_round_count)
            )
        return pc.if_else(pc.and_(keep_mask, pc.less_equal(pc.utf8_length(tokens), MAX_WORD_LENGTH)), words, None)

    def _clear_cache(self) -> None:
        self._chunks = StringInterner()
        self._tokens = StringInterner()
        self._words = StringInterner()
        # A row is (token id, word id or -1, kind). `_chunk_starts` has the offset of each chunk's rows.
        self._token_rows = np.array([[LINE_BREAK, -1, OTHER]], np.int32)
        self._chunk_starts = np.array([0, 1], np.int32)
        self._chunk_tokens = self._token_rows

    def _split_chunks(self, texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """Return the chunk ids of `texts`, valid until the next call, and the offsets of the texts in them."""
        if self._chunks.nbytes + self._chunk_tokens.nbytes > CACHE_BYTES:
            self._clear_cache()
        texts = remove_escape_sequences(texts)
        if self._redactor:
            texts = self._redactor.redact_texts(texts)
        chunks_and_offsets = self._chunks.split_texts(self._segmenter(texts))
        self._cache_new_chunks()
        return chunks_and_offsets

    def _build_sentences(self, chunks: np.ndarray, text_offsets: np.ndarray, *, surface: bool) -> pa.Array:
        capacity = int(np.diff(self._chunk_starts).take(chunks).sum()) + 1
        ids = np.empty(capacity, np.int32)
        sentence_ends = np.empty(capacity, np.int32)
        text_ends = split_sentences(
            chunks, text_offsets, self._chunk_starts, self._chunk_tokens, surface, ids, sentence_ends
        )
        sentence_ends = sentence_ends[: text_ends[-1] + 1]
        ids = ids[: sentence_ends[-1]]
        interner = self._tokens if surface else self._words
        used_strings = interner.get_strings().take(renumber_ids(ids, len(interner))).cast(pa.string())
        tokens = pa.DictionaryArray.from_arrays(ids, used_strings, safe=False)
        return pa.ListArray.from_arrays(text_ends, pa.ListArray.from_arrays(sentence_ends, tokens))

    def _build_words_and_joints(self, chunks: np.ndarray, text_offsets: np.ndarray) -> tuple[pa.Array, Joints]:
        words = self._build_sentences(chunks, text_offsets, surface=False)
        joints = np.empty(len(words.values.values), np.uint8)
        find_joints(chunks, self._chunk_starts, self._chunk_tokens, joints)
        joints[words.values.offsets.to_numpy()[:-1]] = BREAK
        return words, joints

    @cached_property
    def _segmenter(self) -> Segmenter:
        return create_segmenter(self.rules)

    def _cache_new_chunks(self) -> None:
        chunks = self._chunks.get_strings(len(self._chunk_starts) - 1)
        if not len(chunks):
            return
        tokens, starts = self._tokens.split_texts(self._regex_tokenizer(chunks))
        self._cache_new_tokens()
        rows = self._token_rows.take(tokens, axis=0)
        refine_kinds(rows[:, 2], tokens, starts, self._tokens.get_strings(), self.rules.language)
        self._chunk_starts = np.concatenate([self._chunk_starts, starts[1:] + len(self._chunk_tokens)], dtype=np.int32)
        self._chunk_tokens = np.concatenate([self._chunk_tokens, rows])

    def _cache_new_tokens(self) -> None:
        cached_count = len(self._token_rows)
        tokens = self._tokens.get_strings(cached_count)
        if not len(tokens):
            return
        ids, starts = self._words.split_texts(self._normalize_tokens(tokens))
        words = np.full(len(tokens), -1)
        words[np.diff(starts) > 0] = ids
        rows = np.column_stack(
            [np.arange(cached_count, len(self._tokens)), words, classify_tokens(tokens, self.rules.language)]
        )
        self._token_rows = np.concatenate([self._token_rows, rows], dtype=np.int32)


def get_word_offsets(texts: pa.Array) -> np.ndarray:
    """Return the index of the first word of each of `texts` (`SENTENCES_TYPE`), followed by the word count."""
    return np.asarray(texts.values.offsets.to_numpy()[texts.offsets.to_numpy()])


def to_lines(texts: pa.Array) -> bytes:
    """Format `texts` (`SENTENCES_TYPE`) as UTF-8, one sentence per line, with spaces between words."""
    sentences = texts.flatten().cast(pa.list_(pa.string()))
    return f"{join_lines(pc.binary_join(sentences, ' '))}\n".encode() if len(sentences) else b""


@lru_cache(maxsize=1)
def get_cached_tokenizer(rules: TextRules) -> Tokenizer:
    """Return this process's tokenizer for `rules`, whose cache is reused across tasks."""
    return Tokenizer(rules)
