"""Builds a static model with a unigram tokenizer, for the token rules that BERT's tokenizer cannot express.

It segments Chinese by word frequency, merges phrases, and splits an out-of-vocabulary word into pieces.
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from corpusvec.text.patterns import EMOTICON
from corpusvec.text.rules import NUMBER, NUMERAL, TextRules
from corpusvec.text.scripts import UNSPACED
from corpusvec.vectors.embedding import Embedder
from corpusvec.vectors.exports._static_model import (
    PIECE_SAMPLE_SIZE,
    PIECE_WEIGHT,
    UNKNOWN_TOKEN,
    StaticModel,
    count_pieces,
)
from corpusvec.vectors.model2vec import WORD_START
from corpusvec.vectors.table import VectorTable, select_most_frequent
from corpusvec.vectors.words import get_word_index


class _Token(NamedTuple):
    text: str
    score: float
    word: str
    """The word whose row the token gets."""


def build_model(vectors: VectorTable, embedder: Embedder) -> StaticModel:
    """Build the model of `vectors`, with the rows that their `embedder` computes."""
    rules = embedder.splitter.rules
    scores = np.log(get_word_index(vectors).frequencies.values).tolist()
    untagged_words = get_word_index(vectors).untagged_words
    words = [
        _Token(_add_start_marker(word, rules), score, word) for word, score in zip(untagged_words, scores, strict=True)
    ]
    tokens: dict[str, _Token] = {}
    for token in words:
        tokens.setdefault(token.text, token)
    word_count = len(tokens)
    if rules.simplify and rules.language.segmenter == "chinese":
        for token in _iter_traditional_tokens(words):
            tokens.setdefault(token.text, token)
    word_token_count = len(tokens)
    for token in _iter_piece_tokens(select_most_frequent(vectors, PIECE_SAMPLE_SIZE)[0], rules, min(scores) - 1):
        tokens.setdefault(token.text, token)
    matrix = embedder.compute_rows([token.word for token in tokens.values()])
    matrix[word_token_count:] *= PIECE_WEIGHT

    vocabulary = [(token.text, token.score) for token in tokens.values()] + [
        (WORD_START, 0.0),
        (UNKNOWN_TOKEN, min(scores)),
    ]
    tokenizer = Tokenizer(models.Unigram(vocabulary, unk_id=len(vocabulary) - 1))
    tokenizer.normalizer = normalizers.Sequence(list(_iter_normalizers(rules, embedder.splitter.markup)))
    word_splitter = pre_tokenizers.Split(Regex(_build_word_pattern(rules)), behavior="removed", invert=True)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([word_splitter, pre_tokenizers.Metaspace(split=False)])
    tokenizer.decoder = decoders.Metaspace()
    # Added tokens are matched before splitting, leftmost-longest, in the same way as phrases.
    phrases = _map_phrase_texts(vectors, rules)
    tokenizer.add_tokens([AddedToken(text, single_word=True, normalized=True) for text in phrases])
    added = [word for text, word in phrases.items() if text not in tokens]
    rows = [matrix, np.zeros((2, vectors.dim), np.float32), *([embedder.compute_rows(added)] if added else [])]
    return StaticModel(tokenizer, np.concatenate(rows), word_count)


def _add_start_marker(word: str, rules: TextRules) -> str:
    """Prefix `word` with the word-start marker, unless its script is written without spaces."""
    return word if not rules.segmented and re.fullmatch(f"[{UNSPACED}]+", word) else WORD_START + word


def _map_phrase_texts(vectors: VectorTable, rules: TextRules) -> dict[str, str]:
    """Map each phrase's text to its token, as in {"new york": "new_york"}. Chinese phrases are ordinary tokens."""
    words = {
        key.replace(" _ ", "\n").replace(" ", "").replace("\n", " "): key.replace(" ", "") for key in vectors.phrases
    }
    return {text: word for text, word in words.items() if _add_start_marker(word, rules) != word}


def _iter_traditional_tokens(words: list[_Token]) -> Iterator[_Token]:
    """Yield the Traditional Chinese spellings of `words`, because the tokenizer cannot convert between scripts."""
    import opencc

    lines = "\n".join(token.text.replace("\n", " ") for token in words)
    for region in ("s2t", "s2tw"):
        for text, token in zip(opencc.OpenCC(region).convert(lines).split("\n"), words, strict=True):
            yield token._replace(text=text)


def _iter_piece_tokens(words: list[str], rules: TextRules, highest_score: float) -> Iterator[_Token]:
    """Yield the vocabulary's characters and most frequent n-grams, with scores too low to split a known word."""
    spaced = [word for word in words if _add_start_marker(word, rules) != word]
    for piece, count in count_pieces(words, spaced):
        if piece != WORD_START:
            yield _Token(piece, highest_score + math.log(count / (count + len(words))), piece)


def _iter_normalizers(rules: TextRules, markup: str) -> Iterator[normalizers.Normalizer]:
    yield normalizers.NFKC()
    yield normalizers.Replace("’", "'")
    removed_pattern = r"(?:https?://|www\.)[!-~]+" + (
        r"|(?:回复)?@[\w·-]+|转发微博|网页链接" if markup == "weibo" else ""
    )
    yield normalizers.Replace(Regex(removed_pattern), " ")
    if rules.lowercase:
        yield from (normalizers.Replace(upper, lower) for upper, lower in rules.language.lowercase.items())
        yield normalizers.Lowercase()
    if rules.numbers != "keep":
        numeral = Regex(rf"(?<![A-Za-z0-9])(?>{NUMERAL})(?![A-Za-z])")
        yield normalizers.Replace(numeral, f" {NUMBER} " if rules.numbers == "mask" else " ")


def _build_word_pattern(rules: TextRules) -> str:
    """Build a regex of the main tokenization rules, for lowercased text, in syntax that all model2vec ports support."""
    if rules.segmented:
        return r"\S+"
    language = rules.language
    letter = rf"[\p{{L}}\p{{N}}\p{{M}}_&&[^{UNSPACED}]]"
    clitic = f"(?:{'|'.join(language.clitics)})(?!{letter})"
    apostrophe = rf"(?!{clitic})'(?=\p{{L}})" if language.clitics else r"'(?=\p{L})"
    alternatives = [
        NUMBER if rules.numbers == "mask" else "",
        EMOTICON if language.segmenter == "chinese" else "",
        f"[{UNSPACED}]+",
        r"(?:[A-Za-z]\.){2,}|[A-Za-z](?:\+\+|#)(?!\w)",
        f"[A-Za-z]{{1,8}}?(?={clitic})|{clitic}" if language.clitics else "",
        f"(?i:{'|'.join(language.elisions)})'" if language.elisions else "",
        rf"{letter}+(?:(?:{apostrophe}|(?<=[0-9])[.,:](?=[0-9])|&){letter}+)*",
        r"\S" if rules.punctuation == "keep" else r"\p{So}",
    ]
    return "|".join(filter(None, alternatives))
