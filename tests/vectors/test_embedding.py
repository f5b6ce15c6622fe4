import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from corpusvec.errors import CorpusvecError
from corpusvec.linalg.dense_matmul import LinearMap
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.linalg.row_sums import add_weighted_sums
from corpusvec.text.rules import TextRules
from corpusvec.vectors import Vectors, embedding
from corpusvec.vectors.api import get_embedder
from corpusvec.vectors.words import get_word_index

RNG = np.random.default_rng(0)
WORDS = ["the", "cat", "kitten", "truck", "new", "york", "new_york", "1990", "1991", "天气", "天空", "好"]
WORDS += sorted({"".join(letters) for letters in RNG.choice(list("abcdefgh"), (400, 6))})
TEXTS = [" ".join(RNG.choice([*WORDS, "kittens", "😀", "天上"], size)) for size in RNG.integers(1, 30, 60)]


def make_vectors(**attributes):
    matrix = np.random.default_rng(1).normal(size=(len(WORDS), 70))
    matrix[2], matrix[8] = matrix[1] + 0.3 * matrix[2], matrix[7]
    return Vectors(WORDS, matrix + 2, counts=[10**6] + [100] * (len(WORDS) - 1), **attributes)


def test_weibo_is_cleaned(tmp_path):
    post = "回复@某人:天氣好 http://t.cn/abc"
    make_vectors(rules=TextRules(lang="zh"), markup="weibo").save(tmp_path)
    assert Vectors.load(tmp_path).tokenize(post) == ["天气", "好"]
    assert make_vectors(rules=TextRules(lang="zh")).tokenize(post) == ["天气", "好"]
    assert "回复" in make_vectors(rules=TextRules(lang="zh"), markup="plain").tokenize(post)


def test_wikitext_is_cleaned():
    assert make_vectors(markup="wikitext").tokenize("[[Felis|The cat]]{{cn}} ran.") == ["the", "cat", "ran"]


def test_stored_rules_are_applied():
    assert make_vectors(rules=TextRules(lowercase=False, numbers="mask")).tokenize("Cat<br />1990") == ["Cat", "<num>"]


def test_language_is_inferred():
    assert Vectors(["天气", "好"], np.eye(2)).tokenize("天氣好") == ["天气", "好"]


def test_case_is_inferred():
    assert Vectors(["the", "Paris"], np.eye(2)).tokenize("In Paris.") == ["In", "Paris"]
    assert Vectors(["the", "paris"], np.eye(2)).tokenize("In Paris.") == ["in", "paris"]


@pytest.fixture
def phrase_vectors(tmp_path):
    make_vectors(rules=TextRules(), phrases=["new _ york"]).most_frequent(100).save(tmp_path)
    return Vectors.load(tmp_path)


def test_saved_phrases_are_merged(phrase_vectors):
    assert phrase_vectors.tokenize("New York, new. York") == ["new_york", "new", "york"]


def test_phrase_lookup(phrase_vectors):
    assert get_word_index(phrase_vectors).find_rows(["New York", "new-york", "newyork"]).tolist() == [6, 6, -1]


def test_phrase_includes_its_parts(phrase_vectors):
    phrase, part, other = phrase_vectors.embed(["New York", "york", "truck"])
    assert phrase @ part > 0.4 > phrase @ other


def test_frequent_words_are_downweighted():
    cat, the_cat = make_vectors().embed(["cat", "the cat"])
    assert cat @ the_cat > 0.99


def test_related_words_are_similar():
    cat, kitten, kittens = make_vectors().embed(["cat", "kitten", "kittens"])
    assert min(cat @ kitten, cat @ kittens) > 0.35


def test_common_direction_is_removed():
    the_cat, the_truck = make_vectors().embed(["the cat", "the truck"])
    assert abs(the_cat @ the_truck) < 3 / 70**0.5  # Three standard deviations of a random cosine.


def test_spelling_separates_equal_vectors():
    year, next_year = make_vectors().embed(["1990", "1991"])
    assert year @ next_year < 0.9


def test_input_types_embed_identically():
    vectors = make_vectors()
    texts = ["cat", None, "", "?!", "ξψζ"]
    embeddings = vectors.embed(texts)
    assert embeddings.dtype == np.float32
    assert np.linalg.norm(embeddings, axis=1) == pytest.approx([1, 0, 0, 0, 1])
    word_lists = [["cat", None], None, [], [], ["ξψζ"]]
    for equivalent_texts in (iter(texts), np.array(texts), pa.chunked_array([texts[:2], texts[2:]]), word_lists):
        assert np.array_equal(vectors.embed(equivalent_texts), embeddings)
    assert np.array_equal(vectors.embed("cat"), embeddings[0])


def test_empty_list_shape():
    assert make_vectors().embed([]).shape == (0, 70)


@pytest.mark.parametrize("texts", [[1, 2], ["cat", 2], 5])
def test_non_strings_are_rejected(texts):
    with pytest.raises(CorpusvecError, match="list of strings"):
        make_vectors().embed(texts)


def test_unknown_markup_is_rejected():
    with pytest.raises(CorpusvecError, match="markup must be one of"):
        make_vectors().embed(["cat"], markup="wiki")


def test_embedding_is_normalized_sum():
    vectors = make_vectors()
    expected = [
        normalize_rows(get_embedder(vectors).compute_rows(vectors.tokenize(text)).sum(axis=0)) for text in TEXTS[:10]
    ]
    np.testing.assert_allclose(vectors.embed(TEXTS[:10]), expected, atol=1e-5)


def test_embedding_is_batch_independent(monkeypatch):
    vectors = make_vectors()
    expected = vectors.embed(TEXTS)
    monkeypatch.setattr(embedding, "_CACHE_BYTES", 10_000)
    monkeypatch.setattr(embedding, "_BATCH_BYTES", 300)
    copy = pickle.loads(pickle.dumps(vectors))
    assert np.array_equal(copy.embed(TEXTS[::-1])[::-1], expected)
    with ThreadPoolExecutor(3) as pool:
        assert np.array_equal(list(pool.map(copy.embed, TEXTS)), expected)


@pytest.mark.parametrize(("row_count", "dim"), [(0, 3), (1, 1), (7, 16), (401, 37)])
def test_linear_map_matches_numpy(row_count, dim):
    rows = np.random.default_rng(0).normal(size=(row_count, dim))
    matrix = np.random.default_rng(1).normal(size=(dim, dim))
    np.testing.assert_allclose(LinearMap(matrix)(rows), rows @ matrix, atol=1e-4)


@pytest.mark.parametrize("dim", [1, 16, 37])
def test_weighted_sums_match_scipy(dim):
    rng = np.random.default_rng(dim)
    weights = sparse.csr_array(rng.random((30, 20), np.float32) * (rng.random((30, 20)) < 0.1))
    rows, sums = (rng.normal(size=(row_count, dim)).astype(np.float32) for row_count in (20, 30))
    expected = sums + weights @ rows
    add_weighted_sums(weights.indptr, weights.indices, weights.data, rows, sums)
    np.testing.assert_allclose(sums, expected, atol=1e-5)


def test_text_exceeding_cache(monkeypatch):
    batch = [" ".join(TEXTS), *TEXTS[:5]]
    expected = make_vectors().embed(batch)
    monkeypatch.setattr(embedding, "_CACHE_BYTES", 10_000)
    assert np.array_equal(make_vectors().embed(batch), expected)


def test_oov_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(embedding, "_CACHE_BYTES", 1 << 20)
    vectors = Vectors(WORDS, np.random.default_rng(0).normal(size=(len(WORDS), 512)))
    vectors.embed("kittens")
    words = [f"cat{number}" for number in range(6000)]
    tracemalloc.start()
    vectors.embed([words])
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < len(words) * 512 * 4 / 2


def test_long_words_are_evicted(monkeypatch):
    monkeypatch.setattr(embedding, "_MAX_CACHED_CHARACTERS", 1000)
    vectors = make_vectors()
    for number in range(10):
        vectors.embed([[str(number) * 600]])
    assert sum(map(len, get_embedder(vectors)._slots)) <= 1000


def test_long_text_keeps_every_word():
    words = [f"w{number % 70_000}" for number in range(200_000)]
    vectors = make_vectors()
    assert vectors.tokenize(" ".join(words)) == words
    batch = vectors.embed(["cat", " ".join(["cat", "truck"] * 150_000), "truck"])
    assert np.allclose(batch, vectors.embed(["cat", "cat truck", "truck"]), atol=1e-2)


@pytest.mark.parametrize("container", [list, iter, np.array])
def test_lone_surrogate_is_dropped(container):
    vectors = make_vectors()
    assert vectors.tokenize("cat \ud83c truck \ud83d\ude00") == ["cat", "truck", "😀"]
    assert np.array_equal(vectors.embed(container(["the cat\ud83c", "new"])), vectors.embed(["the cat", "new"]))


@pytest.mark.parametrize("markup", [None, "html", "markdown", "wikitext", "weibo"])
@pytest.mark.parametrize("text", ["run <template> first", "    run template first", "\trun {{ template <!-- first"])
def test_short_text_loses_nothing(markup, text):
    assert make_vectors(markup=markup).tokenize(text) == ["run", "template", "first"]


def test_indented_markdown_is_cleaned():
    assert make_vectors(markup="markdown").tokenize("    the [cat](pets/felis.md)") == ["the", "cat"]
