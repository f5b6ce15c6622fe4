"""Vectors without counts, in any order, with tags, or in another script."""

import numpy as np
import pytest
import wordfreq

from corpusvec.errors import CorpusvecError
from corpusvec.text.rules import TextRules
from corpusvec.vectors import Vectors, table
from corpusvec.vectors.words import get_word_index

ORDERS = {
    "frequency": list,
    "alphabetical": sorted,
    "reversed": lambda words: words[::-1],
    "length": lambda words: sorted(words, key=len, reverse=True),
    "shuffled": lambda words: np.random.default_rng(0).permutation(words).tolist(),
}


def make_vectors(words, **attributes):
    return Vectors(words, np.random.default_rng(0).normal(size=(len(words), 32)), **attributes)


@pytest.mark.parametrize("order", ORDERS)
def test_content_word_outweighs_article(order):
    phrase, noun = make_vectors(ORDERS[order](wordfreq.top_n_list("en", 3000))).embed(["the apple", "apple"])
    assert phrase @ noun > 0.99


def test_language_detection():
    phrase, noun = make_vectors(sorted(wordfreq.top_n_list("es", 3000))).embed(["que una abuela", "abuela"])
    assert phrase @ noun > 0.99


def test_frequency_order_gives_zipf_frequencies():
    frequencies = get_word_index(make_vectors(wordfreq.top_n_list("de", 3000))).frequencies
    assert frequencies.order is None
    assert frequencies.values[0] / frequencies.values[100] == pytest.approx(102.7 / 2.7)


def test_most_frequent_of_sorted_words():
    assert make_vectors(sorted(wordfreq.top_n_list("en", 500))).most_frequent(2).words == ["the", "to"]


def test_most_frequent_follows_unsorted_counts():
    top = make_vectors(["a", "b", "c"], counts=[1, 9, 5]).most_frequent(2)
    assert (top.words, top.counts.tolist()) == (["b", "c"], [9, 5])


def test_identifiers_keep_their_order():
    words = [f"id{number}" for number in np.random.default_rng(0).permutation(500)]
    assert make_vectors(words).most_frequent(5).words == words[:5]


def test_guesses_use_frequent_words(monkeypatch):
    monkeypatch.setattr(table, "_MAX_GUESSER_WORDS", 500)
    vectors = make_vectors(sorted(wordfreq.top_n_list("en", 3000)))
    assert vectors.similar(vectors.guess("withuot"), 1)[0][0] == "without"


@pytest.mark.parametrize("template", ["/c/en/{}", "{}_NOUN", "{}|NN1", "en:{}", "{}.n.01"])
def test_tagged_words_embed_as_untagged(template):
    words = ["king", "queen", "river", "ice_cream", "barley", "wheat"]
    plain = make_vectors(words)
    tagged = make_vectors(list(map(template.format, words)))
    texts = ["King of the river", "kings", "ice_cream"]
    assert np.allclose(tagged.embed(texts), plain.embed(texts), atol=1e-5)
    assert np.array_equal(tagged[["king", template.format("queen")]], plain.matrix[:2])


def test_language_selects_among_prefixes():
    vectors = make_vectors([f"/c/{lang}/{word}" for lang in ("de", "en") for word in ("gift", "hand", "rat")])
    assert np.array_equal(vectors["gift"], vectors.matrix[3])
    assert np.array_equal(vectors.replace(rules=TextRules(lang="de"))["gift"], vectors.matrix[0])


def test_identifier_prefix_is_kept():
    assert "17" not in make_vectors([f"item_{number}" for number in range(50)])


def test_unreachable_words_are_an_error():
    vectors = make_vectors([f"Q{number}:P{number}/7" for number in range(20)])
    with pytest.raises(CorpusvecError, match="'Q0:P0/7', would be split"):
        vectors.embed("Q1:P1/7")
    assert vectors.embed([["Q1:P1/7"]]).any()


def test_thai_words_select_a_segmenter():
    words = ["อยาก", "กิน", "ข้าว"]
    assert make_vectors(words).tokenize("".join(words)) == words


def test_script_detection_samples_vocabulary():
    latin = [f"a{number}" for number in range(6000)]
    chinese = [chr(0x4E00 + number) + "子" for number in range(6000)]
    assert make_vectors([*latin, *chinese, "天气", "好"]).tokenize("天气好") == ["天气", "好"]


def test_korean_particles_are_kept():
    assert make_vectors(["고양이는", "물을", "학교에서"]).tokenize("고양이는 학교에서") == ["고양이는", "학교에서"]
