import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import corpusvec
from corpusvec.text.rules import TextRules
from corpusvec.text.tokenizer import Tokenizer

TOKENS = ["http://shop.example/p/1", "ann@shop.example", "formula_1", "SKU_0402-b", "13812345678", "ＡＢ", "<b>x</b>"]
TOKENS += ["@handle", "e\u0301", "a\u00a0b", "\x1b[0m", "x" * 300, "&amp;", "."]


def test_tokens_are_unchanged(tmp_path):
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.permutation(TOKENS)) for _ in range(30)]
    pq.write_table(pa.table({"text": texts}), tmp_path / "rows.parquet")
    settings = {"documents.markup": "tokens", "train.dim": 4}
    corpusvec.run(tmp_path / "rows.parquet", tmp_path / "out", settings=settings, until="vectors")
    vectors = corpusvec.load(tmp_path / "out")
    assert dict(zip(vectors.words, vectors.counts, strict=True)) == dict.fromkeys(TOKENS, 30)
    assert vectors.tokenize(" ".join(TOKENS)) == TOKENS
    assert np.array_equal(vectors.embed([["a b"]]), vectors.embed(["a_b"]))


def test_token_documents_mix_with_prose():
    texts = pa.array([" A.b  C\n\nD\r\n", "The cat.", "", "E"], pa.large_string())
    words = Tokenizer(TextRules()).tokenize_documents(texts, pa.array(["tokens", "plain", "tokens", "tokens"]))
    assert words.to_pylist() == [[["A.b", "C"], ["D"]], [["the", "cat"]], [], [["E"]]]
