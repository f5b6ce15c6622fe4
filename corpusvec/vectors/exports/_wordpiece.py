"""Builds a static model with BERT's WordPiece tokenizer.

model2vec has its own implementation of exactly this pipeline, over ten times as fast as the `tokenizers` library that
runs any other. One more normalizer or pre-tokenizer, or a flag on an added token, disables it.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

import numpy as np
import regex
from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, pre_tokenizers

from corpusvec.text.rules import TextRules
from corpusvec.vectors.embedding import Embedder
from corpusvec.vectors.exports._static_model import (
    PIECE_SAMPLE_SIZE,
    PIECE_WEIGHT,
    UNKNOWN_TOKEN,
    StaticModel,
    count_pieces,
)
from corpusvec.vectors.table import VectorTable, select_most_frequent
from corpusvec.vectors.texts import TextSplitter
from corpusvec.vectors.words import get_word_index

_CONTINUATION = "##"
_MAX_LITERAL_WORDS = 5000
_MIN_INITIAL_FREQUENCY = 5e-4
"""Each lowercase letter that starts an added token slows encoding, so its words must total this fraction of tokens."""
_PUNCTUATED_WORD = regex.compile(r"\w+(?:['.,:&_][^\W_]+)+\.?|\w(?:\+\+|#)")
_ADJOINING_CATEGORIES = {"Sc", "Sk", "Sm", "So", "No"}
# Latin-1, the blocks from superscripts to dingbats without box drawing and technical symbols, and emoji.
_SYMBOL_RANGES = range(0xA1, 0x100), range(0x2070, 0x2270), range(0x2600, 0x27C0), range(0x1F300, 0x1FB00)


def supports_rules(vectors: VectorTable, splitter: TextSplitter) -> bool:
    """Return whether splitting at white space and punctuation approximates how `splitter` tokenizes for `vectors`."""
    rules = splitter.rules
    return (
        rules.language.segmenter == "spaces"
        and rules.numbers == "keep"
        and splitter.markup != "weibo"
        and not (rules.segmented or rules.language.lowercase or vectors.phrases)
    )


def build_model(vectors: VectorTable, embedder: Embedder) -> StaticModel:
    """Build the model of `vectors`, with the rows that their `embedder` computes."""
    rules = embedder.splitter.rules
    frequent_words = select_most_frequent(vectors, PIECE_SAMPLE_SIZE)[0]
    # Each token, and the word whose row it gets. That of the empty string is zero.
    words = {word: word for word in get_word_index(vectors).untagged_words}
    word_count = len(words)
    literals = dict(chain(_iter_symbols(rules), _iter_punctuated_words(vectors, frequent_words, rules)))
    words |= {text: word for text, word in literals.items() if text not in words}
    piece_start = len(words)
    for piece, _ in count_pieces(frequent_words, frequent_words):
        if regex.fullmatch(r"[\p{L}\p{N}\p{M}]+", piece):
            words.setdefault(_CONTINUATION + piece, piece)
            words.setdefault(piece[0], piece[0])
    words[UNKNOWN_TOKEN] = ""
    matrix = np.empty((len(words), vectors.dim), np.float32)
    embedder.fill_rows(list(words.values()), matrix)
    matrix[piece_start:] *= PIECE_WEIGHT
    matrix[[not word for word in words.values()]] = 0

    vocabulary = {text: index for index, text in enumerate(words)}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token=UNKNOWN_TOKEN))
    tokenizer.normalizer = normalizers.BertNormalizer(
        handle_chinese_chars=False, strip_accents=False, lowercase=rules.lowercase
    )
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    # Added tokens are matched as case-sensitive substrings of the raw text, leftmost-longest, before splitting.
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in literals])
    return StaticModel(tokenizer, matrix, word_count)


def _iter_symbols(rules: TextRules) -> Iterator[tuple[str, str]]:
    """Yield common symbols and their words. Otherwise `£5` or `good😀` would be one unknown token."""
    for symbol in map(chr, chain.from_iterable(_SYMBOL_RANGES)):
        if (category := unicodedata.category(symbol)) in _ADJOINING_CATEGORIES:
            yield symbol, symbol if category == "So" or rules.punctuation == "keep" else ""


def _iter_punctuated_words(vectors: VectorTable, words: list[str], rules: TextRules) -> Iterator[tuple[str, str]]:
    """Yield the usual spellings of those of `words` that contain punctuation, such as `U.S.`, each with its word."""
    language = rules.language
    affixes = {*language.clitics, *(f"{elision}'" for elision in language.elisions)}
    punctuated = [word for word in words if word in affixes or _PUNCTUATED_WORD.fullmatch(word)][:_MAX_LITERAL_WORDS]
    word_index = get_word_index(vectors)
    initial_frequencies: defaultdict[str, float] = defaultdict(float)
    for word, frequency in zip(
        punctuated, word_index.frequencies.values[word_index.find_rows(punctuated)], strict=True
    ):
        initial_frequencies[word[0]] += frequency
    for word in punctuated:
        # Without the space, `'s` would also match the start of a quotation.
        suffix = " " if word.startswith("'") else ""
        is_frequent = word in affixes or initial_frequencies[word[0]] >= _MIN_INITIAL_FREQUENCY
        for text in (word, word.upper(), word.capitalize(), word.title()) if rules.lowercase else (word,):
            if is_frequent or not text[0].islower():
                yield text + suffix, word
                yield text.replace("'", "’") + suffix, word
