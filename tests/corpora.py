"""Synthetic corpora with known structure, and readers for stage outputs."""

import json

import numpy as np
import pyarrow.parquet as pq

from corpusvec.files.run_layout import RunLayout


def generate_topical_documents(count, *, seed=0, topics=6, words=40, sentences=8):
    """Generate documents that each mix the words of one topic, `t<topic>w<rank>`, with a few common words."""
    rng = np.random.default_rng(seed)

    def generate_sentence(topic):
        ranks = rng.zipf(1.3, rng.integers(2, 14)) % words
        return " ".join(f"c{rank % 5}" if rng.random() < 0.3 else f"t{topic}w{rank}" for rank in ranks)

    return ["\n".join(generate_sentence(topic) for _ in range(sentences)) for topic in rng.integers(0, topics, count)]


def write_documents(path, documents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in documents))
    return path


def read_stored_rows(output):
    """Read a stage's rows with plain pyarrow."""
    return pq.read_table(str(output.folder)).to_pylist()


def read_stored_cells(output):
    rows = read_stored_rows(output)
    return {
        (row["word_id"], context): value
        for row in rows
        for context, value in zip(row["context_ids"], row["values"], strict=True)
    }


def assert_same_counts(directory, expected):
    actual = RunLayout.parse(directory).read_current_outputs()
    assert read_stored_rows(actual["vocabulary"]) == read_stored_rows(expected["vocabulary"])
    for stage in "cooccurrence", "sppmi":
        assert read_stored_cells(actual[stage]) == read_stored_cells(expected[stage]) != {}
