import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpusvec.errors import CorpusvecError
from corpusvec.readers.sample import sample_documents
from corpusvec.readers.settings import DocumentSettings

SESSIONS = [["SKU_0402-b", "<b>", "it's", "85167B"], ["a.b/c", "whole milk", "SKU_0402-b"], ["x"]]
IDS = [[3, 10**12, -1], [7, 3], [0]]


def write_rows(path, lists, column):
    rows = [{"id": index, "user": f"u{index}", column: items} for index, items in enumerate(lists)]
    match path.name:
        case "rows.parquet":
            pq.write_table(pa.Table.from_pylist(rows), path)
        case "rows.jsonl":
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        case "rows.json":
            path.write_text(json.dumps(rows, indent=1))
        case "rows.csv":
            pd.DataFrame(rows).to_csv(path, index=False)
        case "numpy.csv":
            pd.DataFrame([row | {column: np.array(row[column])} for row in rows]).to_csv(path, index=False)
        case "arrays.jsonl":
            path.write_text("".join(json.dumps(items) + "\n" for items in lists))
        case "arrays.json":
            path.write_text(json.dumps(lists))
    return path


def read_documents(path, **settings):
    documents = sample_documents([str(path)], DocumentSettings(**settings), "en").documents
    return documents["text"].to_pylist(), set(documents["markup"].to_pylist())


@pytest.mark.parametrize("column", ["items", "text"])
@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        (SESSIONS, ["SKU_0402-b <b> it's 85167B", "a.b/c whole_milk SKU_0402-b", "x"]),
        (IDS, ["3 1000000000000 -1", "7 3", "0"]),
    ],
)
@pytest.mark.parametrize(
    "name", ["rows.parquet", "rows.jsonl", "rows.json", "rows.csv", "numpy.csv", "arrays.jsonl", "arrays.json"]
)
def test_token_lists_are_detected(tmp_path, name, lists, expected, column):
    assert read_documents(write_rows(tmp_path / name, lists, column)) == (expected, {"tokens"})


@pytest.mark.parametrize("name", ["rows.parquet", "rows.jsonl"])
def test_paragraph_lists_stay_prose(tmp_path, name):
    path = write_rows(tmp_path / name, [["The cat sat.", "It slept."], ["Notes", "A dog ran by."]], "text")
    assert read_documents(path) == (["The cat sat.\nIt slept.", "Notes\nA dog ran by."], {"plain"})


@pytest.mark.parametrize("name", ["rows.parquet", "rows.jsonl", "rows.csv"])
def test_markup_makes_names_tokens(tmp_path, name):
    path = write_rows(tmp_path / name, [["whole milk", "brown bread"], ["red wine", "whole milk"]], "text")
    assert read_documents(path, markup="tokens")[0] == ["whole_milk brown_bread", "red_wine whole_milk"]


@pytest.mark.parametrize("other", [{"prices": [1, 2]}, {"notes": "the cat sat on the mat"}])
def test_ambiguous_column_is_not_selected(tmp_path, other):
    pq.write_table(pa.Table.from_pylist([{"tags": ["a", "b"], **other}] * 3), tmp_path / "rows.parquet")
    with pytest.raises(CorpusvecError, match="no text column"):
        read_documents(tmp_path / "rows.parquet")
    assert read_documents(tmp_path / "rows.parquet", text_column="tags")[0] == ["a b"] * 3
