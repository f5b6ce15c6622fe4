"""Imported fastText and model2vec models, checked against gensim and model2vec."""

import gzip
import json
import subprocess
import sys

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.models.fasttext import FastText, save_facebook_model
from model2vec import StaticModel
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from corpusvec.errors import CorpusvecError
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.text.rules import TextRules
from corpusvec.vectors import Vectors, fasttext

OOV_WORDS = ["goverment", "北京市", "ñ", "x😀y"]


def make_random_vectors(words, **rules):
    matrix = np.random.default_rng(0).normal(size=(len(words), 6))
    return Vectors(words, matrix, rules=TextRules(**rules), counts=np.arange(len(words), 0, -1) + 100)


def write_fasttext(file, min_n=3, max_n=6):
    sentences = [["government", "of", "北京", "niño", "Paris", "a"]] * 3
    model = FastText(sentences, vector_size=5, min_count=1, bucket=211, min_n=min_n, max_n=max_n, workers=1)
    save_facebook_model(model, str(file))
    return model.wv


@pytest.mark.parametrize("lengths", [(3, 6), (1, 2)])
def test_fasttext_matches_gensim(tmp_path, monkeypatch, lengths):
    monkeypatch.setattr(fasttext, "_BLOCK_BYTES", 29)
    reference = write_fasttext(tmp_path / "model.bin", *lengths)
    (tmp_path / "model.bin.gz").write_bytes(gzip.compress((tmp_path / "model.bin").read_bytes()))
    Vectors.load(tmp_path / "model.bin").save(tmp_path / "saved")
    for name in ("model.bin", "model.bin.gz", "saved"):
        loaded = Vectors.load(tmp_path / name)
        assert (loaded.words, loaded.counts.tolist()) == (reference.index_to_key, [3] * 6)
        assert np.allclose(loaded.matrix, reference.vectors, atol=1e-6)
        assert np.allclose(loaded.guess(OOV_WORDS), normalize_rows(reference[OOV_WORDS]), atol=1e-5)


@pytest.mark.parametrize("length", [10, 100, 1000])
def test_truncated_fasttext_is_rejected(tmp_path, length):
    write_fasttext(tmp_path / "model.bin")
    (tmp_path / "cut.bin").write_bytes((tmp_path / "model.bin").read_bytes()[:length])
    with pytest.raises(CorpusvecError, match=r"cut\.bin.*truncated"):
        Vectors.load(tmp_path / "cut.bin")


@pytest.mark.parametrize(
    ("rules", "words", "texts"),
    [
        ({}, "the cat cats do n't 's u.s. 1,200.5 c++", ["The cat’s 1,200.5 CATS don't!", "U.S. C++ £cat"]),
        ({"lang": "es"}, "el niño niña año", ["¿El NIÑO, niña?", "año"]),
        ({"lang": "fr"}, "l' homme aujourd'hui 😀", ["L’homme😀 aujourd'hui"]),
        ({"lowercase": False, "punctuation": "keep"}, "Cat cat , €", ["Cat, cat€"]),
        ({"numbers": "drop"}, "cat año", ["cat 12 http://a.b/cat", "an\u0303o"]),
        ({"lang": "zh"}, "我 喜欢 电脑 电 台湾 [哈哈] iphone", ["我喜欢电脑iPhone[哈哈]", "@小电 我喜歡臺灣。"]),
        ({"numbers": "mask", "punctuation": "keep", "lowercase": False}, "<num> . Cat cat", ["Cat 12.5 cat."]),
        ({"segmented": True}, "a-b 电脑 c", ["A-B 电脑 c"]),
    ],
)
def test_model2vec_export_matches_embed(tmp_path, rules, words, texts):
    vectors = make_random_vectors(words.split(), **rules)
    vectors.export(tmp_path, "model2vec")
    vectors.export(tmp_path, "model2vec")
    texts = [*texts, ""]
    assert np.allclose(StaticModel.from_pretrained(tmp_path).encode(texts), vectors.embed(texts), atol=1e-5)
    loaded = Vectors.load(tmp_path)
    assert (loaded.words, loaded.rules) == (vectors.words, vectors.rules)
    assert np.allclose(loaded.embed(texts), vectors.embed(texts), atol=1e-5)


def test_model2vec_export_merges_phrases(tmp_path):
    vectors = make_random_vectors(["new", "york", "new_york", "covid", "19", "covid-19", "yorker"])
    vectors = vectors.replace(phrases=["new _ york", "covid - 19"])
    vectors.export(tmp_path, "model2vec")
    texts = ["COVID-19, New York", "new yorker", "new, york"]
    assert vectors.tokenize(texts[0]) == ["covid-19", "new_york"]
    assert np.allclose(StaticModel.from_pretrained(tmp_path).encode(texts), vectors.embed(texts), atol=1e-5)


def test_model2vec_export_has_bert_pipeline(tmp_path):
    """These are model2vec's conditions for its fast tokenizer."""
    make_random_vectors(["cat", "u.s.", "n't"]).export(tmp_path, "model2vec")
    tokenizer = json.loads((tmp_path / "tokenizer.json").read_text())
    types = [tokenizer[part]["type"] for part in ("normalizer", "pre_tokenizer", "model")]
    flags = ("normalized", "single_word", "lstrip", "rstrip")
    assert types == ["BertNormalizer", "BertPreTokenizer", "WordPiece"]
    assert not any(token[flag] for token in tokenizer["added_tokens"] for flag in flags)


def test_model2vec_export_splits_unknown_word(tmp_path):
    make_random_vectors(["cat", "dogs"]).export(tmp_path, "model2vec")
    assert Vectors.load(tmp_path).tokenize("cats") == ["cat", "##s"]


@pytest.mark.parametrize("dtype", ["float16", "int8"])
def test_model2vec_dtype_keeps_small_rows(tmp_path, dtype):
    vectors = make_random_vectors(["the", "cat", "dog"])
    vectors = vectors.replace(matrix=vectors.matrix * [[0.01], [1], [100]], pooling="sum")
    vectors.export(tmp_path, "model2vec", dtype=dtype)
    model = StaticModel.from_pretrained(tmp_path)
    texts = ["the", "the cat", "cat dog"]
    expected = normalize_rows(np.array([[1, 0, 0], [1, 1, 0], [0, 1, 1]]) @ vectors.matrix)
    assert model.embedding.dtype == dtype
    assert np.allclose(model.encode(texts), expected, atol=0.01)
    assert np.allclose(Vectors.load(tmp_path).embed(texts), expected, atol=0.01)


def test_gensim_float16(tmp_path):
    vectors = make_random_vectors(["cat", "dog"])
    vectors.export(tmp_path / "model", "gensim", dtype="float16")
    loaded = KeyedVectors.load(str(tmp_path / "model"))
    assert loaded.vectors.dtype == np.float16
    assert loaded.most_similar("cat") == [("dog", pytest.approx(vectors.similarity("cat", "dog"), abs=0.002))]


@pytest.mark.parametrize(
    ("format", "dtype", "value", "message"),
    [
        ("word2vec", "float16", 1, "cannot store float16"),
        ("gensim", "int8", 1, "format model2vec"),
        ("gensim", "int4", 1, "unknown dtype"),
        ("gensim", "float16", -1e6, "outside the range"),
        ("gensim", "float16", 1e-9, "outside the range"),
    ],
)
def test_unsupported_dtype_is_rejected(tmp_path, format, dtype, value, message):
    with pytest.raises(CorpusvecError, match=message):
        Vectors(["cat"], [[value]]).export(tmp_path / "model", format, dtype=dtype)
    assert not (tmp_path / "model").exists()


@pytest.fixture(params=[False, True], ids=["float32", "quantized"])
def static_model(request, tmp_path):
    is_quantized = request.param
    tokens = ["[PAD]", "[UNK]", "the", "cat", "##s", "walk", "##ing"]
    tokenizer = Tokenizer(models.WordPiece({token: row for row, token in enumerate(tokens)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(7, 4)).astype(np.float32)
    if is_quantized:
        quantization = {"token_mapping": np.arange(7) % 3, "weights": rng.random(7)}
        reference = StaticModel((matrix[:3] * 40).astype(np.int8), tokenizer, normalize=True, **quantization)
    else:
        reference = StaticModel(matrix, tokenizer, normalize=True)
    reference.save_pretrained(tmp_path / "original")
    return reference


def test_import_matches_model2vec(static_model, tmp_path):
    loaded = Vectors.load(tmp_path / "original")
    loaded.save(tmp_path / "saved")
    loaded.export(tmp_path / "exported", "model2vec")
    texts = ["The cats walking, the zebra", "zebra", ""]
    assert (loaded.words, loaded.tokenize("Cats")) == (["the", "cat", "walk"], ["cat", "##s"])
    for name in ("original", "saved", "exported"):
        assert np.allclose(Vectors.load(tmp_path / name).embed(texts), static_model.encode(texts), atol=1e-5)
    assert np.allclose(loaded.guess(["walks"]), static_model.encode(["walks"]), atol=1e-5)


def test_invalid_tokenizer_is_rejected(static_model, tmp_path):
    (tmp_path / "original" / "tokenizer.json").write_text("{}")
    with pytest.raises(CorpusvecError, match="original cannot be read as a model2vec model"):
        Vectors.load(tmp_path / "original")


def test_export_keeps_foreign_model(static_model, tmp_path):
    loaded = Vectors.load(tmp_path / "original")
    (tmp_path / "original" / "tokenizer.json").write_text("{}")
    with pytest.raises(CorpusvecError, match="already exists"):
        loaded.export(tmp_path / "original", "model2vec")


@pytest.mark.slow
def test_spacy_lookup_ignores_case(tmp_path):
    import spacy

    vectors = make_random_vectors(["iphone", "paris"])
    vectors.export(tmp_path, "spacy")
    phone, city = spacy.load(tmp_path)("iPhone Paris")
    assert np.array_equal([phone.vector, city.vector], vectors.matrix)
    assert (phone.has_vector, city.is_oov) == (True, False)


@pytest.mark.slow
def test_formats_load_lazily():
    code = "import sys; from corpusvec.cli.commands.export import FORMATS; print(*FORMATS, 'numpy' in sys.modules)"
    listed = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"word2vec-binary", "model2vec", "False"} <= set(listed)


def test_fasttext_header_larger_than_file(tmp_path):
    write_fasttext(tmp_path / "model.bin")
    data = bytearray((tmp_path / "model.bin").read_bytes())
    data[40:44] = (5_000_000).to_bytes(4, "little")  # The number of buckets.
    (tmp_path / "model.bin").write_bytes(data)
    with pytest.raises(CorpusvecError, match="truncated"):
        Vectors.load(tmp_path / "model.bin")


def test_model2vec_long_text(tmp_path):
    make_random_vectors(["cat", "dog"]).export(tmp_path, "model2vec")
    vectors = Vectors.load(tmp_path)
    embeddings = vectors.embed(["dog", "cat " * 70_000 + "dog " * 70_000, "cat"])
    assert np.allclose(embeddings, vectors.embed(["dog", "cat dog", "cat"]), atol=1e-3)
