"""Collects a description for each vocabulary word, and builds DEWE's feature matrix T from them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from corpusvec.files.delimited import DelimitedTable
from corpusvec.lexicons.formats import open_wordnet
from corpusvec.pipeline.artifacts.token_ids import Vocabulary
from corpusvec.text.rules import TextRules
from corpusvec.text.tokenizer import get_cached_tokenizer
from sparkutils.storage.location import Location
from sparkutils.storage.parquet import read_part

_HEADER_NAMES = {"description", "definition", "gloss", "meaning", "text"}
_MAX_TABLE_BYTES = 1 << 30


def find_article_descriptions(
    openings: Iterable[Location], redirects: Iterable[Location], vocabulary: Vocabulary, rules: TextRules
) -> dict[int, str]:
    """Find the opening of the article that each word is the title of, or redirects to.

    Args:
        openings: The parts of the descriptions stage.
        redirects: The redirect files of the documents stage.
        vocabulary: The words to describe.
        rules: Normalizes the titles.

    Returns:
        The descriptions by word id.
    """

    def lookup_word_ids(titles: pa.Array) -> list[int | None]:
        return list(
            pc.index_in(pa.array(rules.normalize_all(titles.to_pylist()), pa.string()), vocabulary.words).to_pylist()
        )

    aliases = defaultdict(list)
    for batch in (batch for part in redirects for batch in read_part(part)):
        for word, target in zip(lookup_word_ids(batch["title"]), batch["target"].to_pylist(), strict=True):
            if word is not None and target:
                aliases[target.partition("#")[0]].append(word)
    # The minimum candidate is kept, so the result does not depend on the order of the parts.
    best: dict[int, tuple[bool, bool, str]] = {}
    for batch in (batch for part in openings for batch in read_part(part, ["title", "text"])):
        for row, (title_word, title) in enumerate(
            zip(lookup_word_ids(batch["title"]), batch["title"].to_pylist(), strict=True)
        ):
            for word in (word for word in (title_word, *aliases.get(title, ())) if word is not None):
                candidate = (word != title_word, title.isupper(), batch["text"][row].as_py())  # "Cat" before "CAT".
                best[word] = min(best.get(word, candidate), candidate)
    return {word: text for word, (_, _, text) in best.items()}


def read_descriptions(path: str, vocabulary: Vocabulary, rules: TextRules) -> dict[int, str]:
    """Return descriptions by `vocabulary` id from the wordnet or table at `path`. `rules` normalizes a table's words.

    Raises:
        CorpusvecError: If the file cannot be read, or a row has no description.
    """
    words = vocabulary.words.to_pylist()
    if wordnet := open_wordnet(path):
        texts = [wordnet.describe(word.lower()) for word in words]
    else:
        descriptions_by_word = defaultdict(list)
        rows = list(_read_table_rows(path))
        for word, (_, text) in zip(rules.normalize_all([word for word, _ in rows]), rows, strict=True):
            descriptions_by_word[word].append(text)
        texts = ["\n".join(descriptions_by_word.get(word, ())) for word in words]
    return {word: text for word, text in enumerate(texts) if text.strip()}


def build_feature_matrix(texts: Sequence[str], vocabulary: Vocabulary, rules: TextRules, min_count: int) -> csr_array:
    """Build the binary matrix T, where T[i, j] is 1 if word j occurs in the description of word i.

    Args:
        texts: The description of each word, which may be empty.
        vocabulary: Defines the rows and the columns.
        rules: Provides the tokenization and the stop words, which are excluded.
        min_count: The minimum number of descriptions in which a feature word must occur.

    Returns:
        A square float32 matrix.
    """
    tokens = get_cached_tokenizer(rules).tokenize(pa.array(texts, pa.string()))
    sentences = tokens.flatten()
    rows = pc.list_parent_indices(tokens).to_numpy()[pc.list_parent_indices(sentences).to_numpy()]
    flat_tokens = sentences.flatten()
    dictionary_ids = pc.index_in(flat_tokens.dictionary, vocabulary.words).fill_null(-1).to_numpy()
    stop_words = pa.array(sorted(rules.language.stop_words), pa.string())
    is_stop = pc.is_in(pc.utf8_lower(flat_tokens.dictionary), stop_words).to_numpy(zero_copy_only=False)
    columns = np.where(is_stop, -1, dictionary_ids)[flat_tokens.indices.to_numpy()]
    is_feature = columns >= 0
    matrix = csr_array(
        (np.ones(is_feature.sum(), bool), (rows[is_feature], columns[is_feature])), (len(vocabulary),) * 2
    )
    return csr_array(matrix.multiply(matrix.sum(axis=0) >= min_count) > 0, dtype=np.float32)


def _read_table_rows(path: str) -> Iterator[tuple[str, str]]:
    table = DelimitedTable.read(path, max_bytes=_MAX_TABLE_BYTES, skip_bad=True)
    rows = [row for row in table.rows if not row.is_comment]
    for row_index, row in enumerate(rows):
        if len(row.cells) < 2 and row_index:
            raise table.build_error(row, "expected a word and its description")
        if not (row_index < 2 and " ".join(row.cells[1:]).lower() in _HEADER_NAMES):
            yield row.cells[0], " ".join(row.cells[1:])
