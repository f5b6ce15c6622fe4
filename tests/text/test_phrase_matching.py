import random
from itertools import chain

import numpy as np
import pyarrow as pa
import pytest

from corpusvec.text.phrases.matching import ADJACENT, BREAK, HYPHEN, PhraseTrie, build_phrase_keys
from corpusvec.text.tokenizer import SENTENCES_TYPE


def tokenize(*texts):
    """Split each text into one sentence. A comma or hyphen before a word denotes its joint."""
    lines = [text.split() for text in texts]
    joints_by_prefix = {",": BREAK, "-": HYPHEN}
    joints = [
        joints_by_prefix.get(word[0], ADJACENT) if index else BREAK for line in lines for index, word in enumerate(line)
    ]
    sentences = [[[word.lstrip(",-") for word in line]] if line else [] for line in lines]
    return pa.array(sentences, SENTENCES_TYPE), np.array(joints, np.uint8)


def test_phrase_word_separators():
    texts = "new york", "covid -19", "火神 山", "t 恤", "mcdonald 's", "alone", "", "paris ,texas", "a -b c"
    words = PhraseTrie(build_phrase_keys(*tokenize(*texts))).words.to_pylist()
    assert words == ["new_york", "covid-19", "火神山", "t恤", "mcdonald's", "a-b_c"]


def test_leftmost_longest_match():
    phrases = PhraseTrie(build_phrase_keys(*tokenize("new york", "new york city", "city hall", "covid -19")))
    texts = "new york city hall", "", "new ,york new york new_york", "covid 19 covid -19 new", "york"
    merged, joints = phrases.merge_phrases(*tokenize(*texts))
    assert [" ".join(chain(*text)) for text in merged.to_pylist()] == [
        "new_york_city hall",
        "",
        "new york new_york new_york",
        "covid 19 covid-19 new",
        "york",
    ]
    assert len(joints) == 11
    assert merged.values.values.dictionary.to_pylist().count("new_york") == 1


@pytest.mark.parametrize("texts", [(), ("",), ("a b",)])
def test_no_match_keeps_tokens(texts):
    for keys in [], ["c _ d"]:
        assert PhraseTrie(keys).merge_phrases(*tokenize(*texts))[0].to_pylist() == tokenize(*texts)[0].to_pylist()


@pytest.mark.parametrize("texts", [(), ("",), ("a b",)])
def test_empty_texts_have_no_keys(texts):
    assert len(build_phrase_keys(*tokenize(*texts))) == sum(map(bool, texts))


@pytest.mark.parametrize("seed", range(5))
def test_matches_equal_brute_force(seed):
    rng = random.Random(seed)
    words = ["a", "b", "a", "b", "-a", ",b", "c"]
    phrases = sorted({(rng.choice("ab"), *rng.choices(words[:5], k=rng.randint(1, 3))) for _ in range(40)})
    text = ["a", *rng.choices(words, k=300)]
    expected = [
        (start, end, phrases.index(run))
        for start in range(len(text))
        for end in range(start + 2, min(start + 4, len(text)) + 1)
        if (run := (text[start].lstrip(",-"), *text[start + 1 : end])) in phrases
    ]
    sentences, joints = tokenize(" ".join(text))
    matches = PhraseTrie(build_phrase_keys(*tokenize(*map(" ".join, phrases)))).find_all(
        sentences.values.values, joints
    )
    assert list(zip(*matches, strict=True)) == expected
