import numpy as np
import pytest
import wordfreq

from corpusvec.errors import CorpusvecError
from corpusvec.train.prior import merge_with_prior
from corpusvec.vectors import Vectors


def make_vectors(counts):
    return Vectors(counts, np.random.default_rng(0).normal(size=(len(counts), 4)), counts=list(counts.values()))


def count_words(lang, word_count=3000):
    frequencies = wordfreq.get_frequency_dict(lang, "small")
    return {word: int(1e8 * frequencies[word]) for word in wordfreq.top_n_list(lang, word_count, "small")}


def make_prior(lang, rare_words):
    """Like any large vocabulary, it has the frequent words of other languages as rare ones."""
    return make_vectors(dict.fromkeys(rare_words, 100) | count_words(lang))


@pytest.mark.parametrize(("corpus_lang", "prior_lang"), [("es", "en"), ("pt", "es"), ("uk", "ru")])
def test_wrong_language_is_rejected(corpus_lang, prior_lang):
    counts = count_words(corpus_lang)
    with pytest.raises(CorpusvecError, match=f"language '{prior_lang}', and the corpus's in '{corpus_lang}'"):
        merge_with_prior(make_vectors(counts), make_prior(prior_lang, counts))


def test_unlisted_language_is_rejected():
    counts = {"ya": 600, "na": 500, "wa": 500, "kwa": 300, "ni": 200, "za": 200}
    counts |= {f"neno{number}": 10 for number in range(500)}
    with pytest.raises(CorpusvecError, match="'ya', 'na'"):
        merge_with_prior(make_vectors(counts), make_prior("en", counts))


@pytest.mark.parametrize("stop_word_count", [0, 150])
def test_specialized_corpus_is_accepted(stop_word_count):
    terms = {"num": 8_000_000, "flow": 3_000_000, "mach": 2_000_000, "laminar": 2_000_000, "wing": 1_000_000}
    counts = terms | dict(list(count_words("en").items())[stop_word_count:])
    assert "laminar" in merge_with_prior(make_vectors(counts), make_prior("en", terms))


@pytest.mark.parametrize("template", ["{}", "/c/en/{}"])
def test_sorted_prior_keeps_word_weights(template):
    words = sorted(count_words("en"))
    prior = Vectors(map(template.format, words), np.random.default_rng(1).normal(size=(len(words), 4)))
    joint = merge_with_prior(make_vectors(count_words("en", 200)), prior)
    counts = dict(zip(joint.words, joint.counts, strict=True))
    assert counts["the"] > 100 * counts["apple"]
    assert counts["young"] > counts["abuse"]
