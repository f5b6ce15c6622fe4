"""Reads neighbor lists, with a word followed by its neighbors on each line, and PPDB's `|||` rules."""

import re
from collections.abc import Iterator
from itertools import islice

from scipy.sparse import csr_array

from corpusvec.errors import CorpusvecError
from corpusvec.files.delimited import DelimitedTable
from corpusvec.files.encoding import read_lines
from corpusvec.lexicons.lexicon import Lexicon
from sparkutils.storage.location import Location

_SAMPLE_LINES = 1000
_MAX_RULE_BYTES = 64 << 30  # Rules are streamed, and most of each line is features that are discarded.
_HEAD_TITLE = re.compile(r"(word|term|head(word)?|lemma|palabra|词语?)[ _]?1?", re.IGNORECASE)
_NEIGHBOR_TITLE = re.compile(r"word[ _]?[2-9]|(synonym|neighbou?r|sin[oó]nimo|同义词|近义词)s?[ _]?\d*", re.IGNORECASE)

Pairs = list[tuple[str, str]]


class NeighborList(Lexicon):
    """A lexicon read from `source` in which each of `pairs` is a symmetric synonym link."""

    def __init__(self, source: Location, pairs: Pairs) -> None:
        super().__init__(source, (word for pair in pairs for word in pair))
        self._links = self._build_symmetric_links(pairs)

    def get_links(self, relation: str) -> csr_array:
        return self._links if relation == "synonyms" else super().get_links(relation)


def read_neighbor_list(file: Location) -> NeighborList:
    """Read a neighbor list or PPDB rules from `file`.

    Raises:
        CorpusvecError: `file` has no pairs, has a numeric column, or is HowNet data in an unsupported format.
    """
    lines = read_lines(file, max_bytes=_MAX_RULE_BYTES, skip_bad=True)
    sample = [line for line in islice(lines, _SAMPLE_LINES) if line.strip() and not line.startswith("# ")]

    def matches_most_lines(pattern: str) -> bool:
        return 2 * sum(bool(re.search(pattern, line)) for line in sample) > len(sample)

    if matches_most_lines(r" \|\|\| "):
        pairs = list(_read_ppdb_pairs(file))
    elif matches_most_lines(r"[A-Za-z]\|[\u4e00-\u9fff]"):
        raise CorpusvecError(
            f"{file} contains HowNet's sememes, but is not in the glossary.dat format: save it tab-separated, unquoted"
        )
    elif matches_most_lines(r'^\D+[\s,;|]"?-?\d+([.,]\d+)?[\s,;"]*$'):
        raise CorpusvecError(
            f"{file} has a column of numbers, but a neighbor list must contain only words: remove that column"
        )
    else:
        pairs = _read_table_pairs(file)
    if not pairs:
        raise CorpusvecError(f"{file} is not a lexicon: no line has a word followed by its neighbors")
    return NeighborList(file, pairs)


def _read_ppdb_pairs(file: Location) -> Iterator[tuple[str, str]]:
    """Yield the pairs of PPDB rules, except those with PPDB 2.0's entailment label `Exclusion`, such as cat and dog."""
    for line in read_lines(file, max_bytes=_MAX_RULE_BYTES, skip_bad=True):
        fields = line.split(" ||| ")
        if len(fields) > 2 and fields[-1].strip() != "Exclusion":
            yield fields[1].strip(), fields[2].strip()


def _read_table_pairs(file: Location) -> Pairs:
    rows = (
        row.cells for row in DelimitedTable.read(file, skip_bad=True).rows if not re.match(r"#(\s|$)", row.cells[0])
    )
    lists = [cells for cells in rows if len(cells) > 1]
    titles = lists[0] if lists else []
    head_columns, neighbor_columns = (
        [index for index, title in enumerate(titles) if pattern.fullmatch(title)]
        for pattern in (_HEAD_TITLE, _NEIGHBOR_TITLE)
    )
    if len(head_columns) == 1 and neighbor_columns:
        # Columns with other titles are remarks. Cells beyond the last title are additional neighbors.
        columns = head_columns + neighbor_columns
        lists = [[row[index] for index in columns if index < len(row)] + row[len(titles) :] for row in lists[1:]]
    words = (list(filter(None, cells)) for cells in lists)
    return [(row_words[0], word) for row_words in words for word in row_words[1:]]
