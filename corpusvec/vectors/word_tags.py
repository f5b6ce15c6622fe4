"""Detects vocabularies whose words all carry a tag, such as ConceptNet's `/c/en/king` or `king_NOUN`."""

import re
from collections import Counter

_PREFIXED = re.compile(r"(?P<tag>(?:(?:\w+:/)?/?(?:[\w.]+/)+|[A-Za-z]{1,10}[:_|#]+))(?P<word>.+)")
_SUFFIXED = re.compile(r"(?P<word>.+?)(?P<tag>[_|/#%:.-]+[A-Za-z$][A-Za-z0-9$]{0,11}(?:[.#]\d+)?)")
_SAMPLE_SIZE = 1000
_MIN_TAGGED_FRACTION = 0.7  # Punctuation may have tags of other forms.
_MAX_TAG_COUNT = 100


def strip_tags(words: list[str], lang: str) -> list[str]:
    """Remove the prefix or suffix from each word, if a small set of them covers most of the vocabulary.

    Args:
        words: The vocabulary.
        lang: A language code. If it is in one of the prefixes, the words with other prefixes stay as they are.

    Returns:
        The words without their tags, or `words` itself if they are not tagged.
    """
    sample = words[:: max(len(words) // _SAMPLE_SIZE, 1)]
    for pattern in (_SUFFIXED, _PREFIXED):
        matches = list(filter(None, map(pattern.fullmatch, sample)))
        tags = Counter(match["tag"] for match in matches)
        is_small_set = len(tags) <= min(_MAX_TAG_COUNT, len(matches) // 2)
        # The rest of an identifier such as `item_17` is not a word.
        has_words = 2 * sum(match["word"].isalpha() for match in matches) > len({match["word"] for match in matches})
        if len(matches) >= _MIN_TAGGED_FRACTION * len(sample) and is_small_set and has_words:
            language_tags = {tag for tag in tags if lang in re.findall("[a-z]+", tag)}
            return [_strip_tag(word, pattern, language_tags) for word in words]
    return words


def _strip_tag(word: str, pattern: re.Pattern[str], language_tags: set[str]) -> str:
    match = pattern.fullmatch(word)
    return match["word"] if match and (not language_tags or match["tag"] in language_tags) else word
