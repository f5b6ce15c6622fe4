import pyarrow as pa
import pytest

from corpusvec.text.markup import UNKNOWN, clean_markup
from corpusvec.text.rules import TextRules, fold_width
from corpusvec.text.tokenizer import Tokenizer


def tokenize(text, rules):
    return Tokenizer(rules).tokenize(clean_markup(pa.array([text]), UNKNOWN, rules.lang).texts)[0].as_py()


@pytest.mark.parametrize(
    ("lang", "variant", "standard"),
    [
        ("zh", "\u2f08\u2f1d增\u2ed3很快", "人口增长很快"),
        ("ja", "神\u2f3eの\u2f08\u2f1d", "神戸の人口"),
        ("th", "ผมท\u0e4d\u0e32งาน", "ผมทำงาน"),
        ("th", "น\u0e4d\u0e49\u0e32\u0e40\u0e40ข็ง", "น้ำแข็ง"),
        ("th", "ท\u0e48\u0e35", "ที่"),
    ],
)
def test_variant_matches_standard_spelling(lang, variant, standard):
    rules = TextRules(lang=lang)
    assert tokenize(variant, rules) == tokenize(standard, rules)
    assert rules.normalize(variant) == standard


def test_stored_rules_keep_variants():
    assert TextRules.from_stored({"lang": "th", "strip_marks": True}).normalize("ท\u0e4d\u0e32") == "ท\u0e4d\u0e32"


@pytest.mark.parametrize("marks", ["\u0301\u0316", "\u0e48\u0e38", "\u0301\xad\u0316", "\uff9e\u0316", "\u0f73"])
def test_long_mark_run_is_truncated(marks):
    folded = fold_width(f"x{marks * 200_000} end")
    assert len(folded) < 1000
    assert folded.endswith(" end")


@pytest.mark.parametrize("placeholder", ["[deleted]", "[removed]\n", "[ Removed by Reddit ]"])
def test_reddit_placeholder_is_empty(placeholder):
    assert clean_markup(pa.array([placeholder]), UNKNOWN, "en").texts.to_pylist() == [""]


def test_reddit_markup_is_removed():
    post = "It is _really_ slow.\n\n&amp;#x200B;\n\n![gif](giphy|abc123|downsized)"
    assert tokenize(post, TextRules()) == [["it", "is", "really", "slow"]]
