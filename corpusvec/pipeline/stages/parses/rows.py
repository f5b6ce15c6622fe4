"""The row format of the parses stage: one document per row. Every column but `hash` is a list of token lists."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpusvec.text.conllu import Trees
from corpusvec.text.tokenizer import SENTENCES_TYPE, Tokenizer

PARSES_SCHEMA = pa.schema(
    [
        ("hash", pa.int64()),
        ("forms", SENTENCES_TYPE),
        ("words", SENTENCES_TYPE),
        ("heads", pa.list_(pa.list_(pa.int32()))),
        ("labels", SENTENCES_TYPE),
        ("tags", SENTENCES_TYPE),
    ]
)


def build_parse_rows(
    hashes: pa.Array, trees: Trees, tokenizer: Tokenizer, *, is_treebank: bool = False
) -> pa.RecordBatch:
    """Convert `trees` to `PARSES_SCHEMA` rows with the document `hashes`.

    `tokenizer` normalizes the words, and also redacts them if `is_treebank`.
    """
    # Parser input is redacted before tokenization, so only treebank tokens need it here.
    tokens = tokenizer.redact_tokens(trees.nest_values(trees.forms).values) if is_treebank else trees.forms
    columns = trees.forms, _normalize_words(tokens, tokenizer), pa.array(trees.heads), trees.labels, trees.tags
    return pa.record_batch([hashes, *map(trees.nest_values, columns)], schema=PARSES_SCHEMA)


def renormalize_words(rows: pa.RecordBatch, tokenizer: Tokenizer) -> pa.RecordBatch:
    """Recompute the `words` column of `rows`, a result of `take_rows`, from the forms with `tokenizer`."""
    forms, heads, labels, tags = (rows[name].values.values for name in ("forms", "heads", "labels", "tags"))
    starts = rows["forms"].offsets.to_numpy(), rows["forms"].values.offsets.to_numpy()
    return build_parse_rows(
        rows["hash"], Trees(*starts, forms, heads.to_numpy(), labels, tags), tokenizer, is_treebank=True
    )


def parse_missing_sentences(
    surface: pa.Array, cached_rows: pa.RecordBatch, parse: Callable[[pa.Array], Trees]
) -> tuple[Trees, NDArray[np.bool_]]:
    """Parse documents, reusing cached sentences. This is exact, as a sentence's parse depends only on its tokens.

    Args:
        surface: The tokenized documents.
        cached_rows: Previously parsed documents.
        parse: Parses the sentences that are not in `cached_rows`.

    Returns:
        The trees, and a mask of the nonempty documents whose sentences were all cached.
    """
    if not len(cached_rows):
        return parse(surface), np.zeros(len(surface), np.bool_)
    sentences = surface.values
    document_starts = surface.offsets.to_numpy()
    heads = cached_rows["heads"].flatten()
    labels = cached_rows["labels"].flatten()
    sentence_indices = (
        pc.index_in(_join_tokens(sentences), _join_tokens(cached_rows["forms"].flatten()))
        .fill_null(-1)
        .to_numpy()
        .copy()
    )
    if len(missing := np.flatnonzero(sentence_indices < 0)):
        new_trees = parse(_compact_dictionary(pa.ListArray.from_arrays([0, len(missing)], sentences.take(missing))))
        sentence_indices[missing] = len(heads) + np.arange(len(missing))
        heads = pa.concat_arrays([heads, new_trees.nest_values(pa.array(new_trees.heads)).values.cast(heads.type)])
        labels = pa.concat_arrays([labels, new_trees.nest_values(new_trees.labels).values.cast(labels.type)])
    forms = sentences.values
    untagged = pa.DictionaryArray.from_arrays(np.zeros(len(forms), np.int32), ["_"])
    arcs = heads.take(sentence_indices).flatten().to_numpy(), labels.take(sentence_indices).flatten()
    trees = Trees(document_starts, sentences.offsets.to_numpy(), forms, *arcs, untagged)
    return trees, (np.diff(document_starts) > 0) & (np.diff(np.searchsorted(missing, document_starts)) == 0)


def _join_tokens(sentences: pa.Array) -> pa.Array:
    """Join each sentence into a lookup key. Tokens never contain a newline."""
    return pc.binary_join(sentences.cast(pa.list_(pa.string())), "\n")


def _normalize_words(forms: pa.DictionaryArray, tokenizer: Tokenizer) -> pa.DictionaryArray:
    """Normalize `forms` to words. Non-words, such as commas, become empty strings."""
    return tokenizer.to_words(forms.dictionary).fill_null("").dictionary_encode().take(forms.indices)


def take_rows(batches: Sequence[pa.RecordBatch], rows: NDArray[np.integer]) -> pa.RecordBatch:
    """Select `rows` from the concatenated `batches`.

    Unused dictionary entries are dropped, so they do not accumulate across runs.
    """
    selected = (pa.concat_batches(batches) if len(batches) > 1 else batches[0]).take(rows)
    columns = [_compact_dictionary(column) if column.type == SENTENCES_TYPE else column for column in selected.columns]
    return pa.record_batch(columns, schema=PARSES_SCHEMA)


def _compact_dictionary(documents: pa.Array) -> pa.Array:
    tokens = documents.values.values
    indices = tokens.indices.to_numpy()
    is_used = np.zeros(len(tokens.dictionary), np.bool_)
    is_used[indices] = True
    new_indices = np.cumsum(is_used, dtype=np.int32) - 1
    tokens = pa.DictionaryArray.from_arrays(new_indices.take(indices), tokens.dictionary.filter(is_used), safe=False)
    return pa.ListArray.from_arrays(documents.offsets, pa.ListArray.from_arrays(documents.values.offsets, tokens))
