"""Extracts Weibo's #topics#, which are candidate names like titles. This precedes cleaning, which removes the `#`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_TOPIC_DELIMITER = "[#＃]"


def extract_topics(posts: pa.Array) -> pa.ListArray:
    """Return for each of the raw `posts` the text between its first and second `#`, its third and fourth, and so on."""
    segments = pc.split_pattern_regex(
        pc.if_else(pc.match_substring_regex(posts, _TOPIC_DELIMITER), posts, None), _TOPIC_DELIMITER
    )
    starts = segments.offsets.to_numpy()
    post_indices = pc.list_parent_indices(segments).to_numpy()
    indices = np.arange(len(post_indices))
    is_topic = ((indices - starts[post_indices]) % 2 == 1) & (indices + 1 < starts[post_indices + 1])
    names = pc.replace_substring(segments.values.filter(is_topic), "[超话]", "")
    return pa.ListArray.from_arrays(np.searchsorted(post_indices[is_topic], np.arange(len(posts) + 1)), names)
