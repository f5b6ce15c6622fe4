import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpusvec.files.delimited import detect_separator, split_rows

CELLS = st.text('ab,;"\n', max_size=5)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(CELLS, min_size=3, max_size=3), max_size=5), st.sampled_from(",;\t"))
def test_csv_round_trip(rows, separator):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, lineterminator="\n").writerows(rows)
    assert [cells for _, cells in split_rows(io.StringIO(buffer.getvalue()), separator, 3)] == rows


@pytest.mark.parametrize(
    "rows", [[['"One said', 'two said"', "3"]], [["1", '"Opens', "x"], ["2", 'closes"', "y"]], [["1", '"A" b', "c"]]]
)
def test_bare_quotes_in_tsv(rows):
    assert list(split_rows(["\t".join(row) + "\n" for row in rows], "\t", 3)) == list(enumerate(rows, 1))


@pytest.mark.parametrize(("lines", "separator"), [(["uid,day\n", "1,2\n", "3,4\n"], ","), (["1,000 thousand\n"], None)])
def test_comma_between_digits(lines, separator):
    assert detect_separator(lines, 2)[0] == separator
