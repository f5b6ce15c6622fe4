import tempfile
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import corpusvec
from corpusvec.errors import CorpusvecError
from corpusvec.pipeline import in_memory
from corpusvec.pipeline.input_defaults import with_input_defaults
from corpusvec.pipeline.recipe import load_recipe
from corpusvec.pipeline.run import ProgressListener

RNG = np.random.default_rng(0)
SESSIONS = [(start + RNG.permutation(6)[:4]).tolist() for start in (10, 20) for _ in range(20)] * 2
TEXTS = ["The cat sat.", None, "A dog ran."]
COLUMN_TYPES = [list, iter, pd.Series, pl.Series, pa.array, lambda rows: pa.chunked_array([rows[:2], rows[2:]])]


def spool(corpus, tmp_path):
    has_tokens = in_memory._write_corpus(corpus, tmp_path / "corpus.parquet", ProgressListener())
    return has_tokens, pq.read_table(tmp_path / "corpus.parquet")["text"].to_pylist()


@pytest.mark.parametrize("convert", COLUMN_TYPES)
@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (TEXTS, (False, ["The cat sat.", "", "A dog ran."])),
        ([["SKU_1-b", "a b"], None, ["c"]], (True, ["SKU_1-b a_b", "", "c"])),
        ([[1, 2], [], [10**15]], (True, ["1 2", "", "1000000000000000"])),
    ],
)
def test_column_types(tmp_path, monkeypatch, convert, rows, expected):
    monkeypatch.setattr(in_memory, "_BATCH_BYTES", 20)
    assert spool(convert(rows), tmp_path) == expected


def test_generator_may_reuse_its_list(tmp_path):
    def generate_rows():
        row = []
        for token in "ab":
            row.append(token)
            yield row

    assert spool(generate_rows(), tmp_path) == (True, ["a", "a b"])


@pytest.mark.parametrize(
    ("corpus", "message"),
    [
        ("corpus.txt", "one string or path"),
        (pd.DataFrame({"text": TEXTS}), "pass one column"),
        (pl.DataFrame({"text": TEXTS}), "pass one column"),
        (pa.table({"text": TEXTS}), "pass one column"),
        ([], "is empty"),
        ([1, 2], "got int64"),
        ([[0.5]], "got list<item: double>"),
        (["a text", ["a", "list"] * 1000], "strings or of lists"),
        ([["a", "list"], "a text"], "strings or of lists"),
    ],
)
def test_invalid_corpus_is_rejected(corpus, message):
    with pytest.raises(CorpusvecError, match=message) as raised:
        corpusvec.train_vectors(corpus)
    assert len(str(raised.value)) < 300


@pytest.mark.parametrize("corpus", [["The cat sat. " * 1000] * 1000, SESSIONS, iter(TEXTS), pd.Series(TEXTS)])
def test_run_refers_texts_to_train_vectors(tmp_path, corpus):
    with pytest.raises(CorpusvecError, match=r"^.{,150}corpusvec\.train_vectors$"):
        corpusvec.run(corpus, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_texts_match_a_run(tmp_path, monkeypatch, capsys):
    texts = [" ".join(f"Word{'abcdefghijklmnopqrstuvwxyz'[item]}" for item in session) for session in SESSIONS]
    pq.write_table(pa.table({"text": texts}), tmp_path / "texts.parquet")
    corpusvec.run(tmp_path / "texts.parquet", tmp_path / "out", settings={"train.dim": 4}, until="vectors")
    (tmp_path / "recipe.toml").write_text("train.dim = 4")
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    vectors = corpusvec.train_vectors(texts, recipe=tmp_path / "recipe.toml")
    assert np.array_equal(vectors.matrix, corpusvec.load(tmp_path / "out").matrix)
    assert not list((tmp_path / "temp").iterdir())
    assert capsys.readouterr() == ("", "")


@pytest.mark.slow
def test_replicates_outlive_the_call():
    vectors = corpusvec.train_vectors(SESSIONS, dim=4, settings={"train.replicates": 2})
    assert [replicate.words for replicate in vectors.replicates] == [vectors.words] * 2


@pytest.fixture(scope="module")
def items(tmp_path_factory):
    directory = tmp_path_factory.mktemp("items") / "saved"
    corpusvec.train_vectors(SESSIONS, dim=4).save(directory)
    return corpusvec.load(directory)


@pytest.mark.slow
def test_repeated_sequences_count(items):
    assert dict(zip(map(int, items.words), items.counts, strict=True)) == Counter(np.ravel(SESSIONS).tolist())


@pytest.mark.slow
def test_integer_queries(items):
    assert {int(item) for item, _ in items.similar(10, 5)} == set(range(11, 16))
    assert {int(item) for item, _ in items.similar(np.array([20, 21]), 4)} == set(range(22, 26))
    assert items.similar(items[10], 1)[0][0] == "10"
    assert np.array_equal(items[[10, "11"]], items.matrix[[items.words.index("10"), items.words.index("11")]])
    assert (10 in items, 100 in items) == (True, False)


@pytest.mark.slow
def test_ids_have_no_spelling(items):
    with pytest.raises(KeyError, match="'100' is not among the 12 ids"):
        items.similar(100)
    total = items[10] + items[21]
    assert np.allclose(items.embed([[10, 21, 100], [100]]), [total / np.linalg.norm(total), np.zeros(4)], atol=1e-6)


def test_ids_match_exactly():
    items = corpusvec.Vectors(["SKU_1-b", "red_wine"], np.eye(2), identifiers=True)
    assert [item in items for item in ("SKU_1-b", "sku_1-b", "SKU-1-b", "red wine")] == [True, False, False, True]


@pytest.mark.parametrize(
    ("tokens", "settings", "expected"),
    [
        (["SKU_0402-b", "85167B", "post"], {}, (True, "svd", 0, False)),
        (["In", "1990", "it", "rained", "."], {}, (None, "wmf", 0.5, False)),
        (["home", "cart"], {"train.identifiers": True}, (True, "svd", 0, False)),
        (["1", "2"], {"train.identifiers": False}, (False, "wmf", 0.5, False)),
        (["1", "2"], {"train.wmf.sweeps": 4, "documents.deduplicate": True}, (True, "wmf", 0, True)),
        (["Row 1 is a text.", "So is row 2."], {}, (None, "wmf", 0.5, True)),
    ],
)
def test_sequence_defaults(tmp_path, tokens, settings, expected):
    pq.write_table(pa.table({"text": [tokens] * 3}), tmp_path / "rows.parquet")
    recipe = with_input_defaults(load_recipe(None, {"inputs": [tmp_path / "rows.parquet"], **settings}))
    train = recipe.train
    assert (train.identifiers, train.method, train.characters.weight, recipe.documents.deduplicate) == expected
