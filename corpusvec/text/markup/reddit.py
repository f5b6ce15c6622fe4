"""Removes Reddit's placeholders and embeds. Dumps do not declare their source, so every post is checked."""

import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.text.strings import replace_all

_PLACEHOLDER = r"^\s*\[ ?(?i:deleted|removed|unavailable)(?i: by (?:user|reddit|moderator))? ?\]\s*$"
_EMBED = r"!\[(?:gif|img|video)\]\([^\s()]*\)"


def remove_reddit_markup(texts: pa.Array) -> pa.Array:
    """Remove embedded images, and empty the texts that are only a placeholder such as `[deleted]`.

    Args:
        texts: Strings.

    Returns:
        The cleaned texts, or `texts` itself if none changed.
    """
    pattern = f"{_PLACEHOLDER}|{_EMBED}"
    # Tested separately, one pattern is anchored and the other starts with a literal, so RE2 can skip ahead.
    if any(pc.any(pc.match_substring_regex(texts, part)).as_py() for part in (_PLACEHOLDER, _EMBED)):
        return replace_all(texts, pattern, "")
    return texts
