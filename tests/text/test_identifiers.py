import random

import pyarrow as pa
import pytest

from corpusvec.pipeline.stages.parses.rows import build_parse_rows
from corpusvec.text import conllu
from corpusvec.text.identifiers.redactor import IdentifierRedactor
from corpusvec.text.rules import TextRules
from corpusvec.text.tokenizer import Tokenizer, to_lines

IDENTIFIERS = (
    "@jane_doe99|@jane.doe|@josé|@иван_77|＠ｊａｎｅ|@张三丰|@jane@example.social|RT @jane|u/jane-doe|jane#1234|"
    "jane.doe+x@mail.example.org|ｊａｎｅ＠ｅｘａｍｐｌｅ．ｃｏｍ|"
    "jane [at] example [dot] com|jane(at)example.com|t.me/janedoe|"
    "example.com/jane_doe|415.555.0134|555-0134|(415) 555-0134|1-800-555-0199|1 415 555 0134|+1 415 555 0134|"
    "+44 (0)20 7946 0958|020 7946 0958|06 12 34 56 78|06.12.34.56.78|+33612345678|612345678|612 345 678|612 34 56 78|"
    "91 234 56 78|+34 612 345 678|8 (495) 123-45-67|030/12345678|(11) 91234-5678|98765 43210|8123 4567|090-1234-5678|"
    "415–555–0134|415\xa0555\xa00134|０９０－１２３４－５６７８|"
    "٠٥٠١٢٣٤٥٦٧|९८७६५४३२१०|415-555-0134 ext. 12|4111111111111111|"
    "4111 1111 1111 1111|4111-1111-1111-1111|3782 822463 10005|5500 0000 0000 0004|4000000000000002|"
    "DE89370400440532013000|DE89 3704 0044 0532 0130 00|GB29 NWBK 6016 1331 9268 19|NL91 ABNA 0417 1643 00|"
    "FR14 2004 1010 0505 0001 3M02 606|078-05-1120|12345678Z|12.345.678-Z|X1234567L|123.456.789-09|QQ123456C|"
    "RSSMRA85T10A562S|19900101-1234|900101-1234567|abc_12345|wxid_abc|192.0.2.146|123e4567-e89b-12d3-a456-426614174000"
)
ORDINARY_TEXT = (
    "1990|1990-1995|1990–1995|1066-1087|1914–18|2019/2020/2021|2016 2017 2018 2019|384–322 BC|711–1492|1123-1145|"
    "2690–2181 BC|2750-2150 BC|18,000–8000|76807 3949 25186 75539|"
    "2020-01-23|23.01.2020|01/23/2020|01/02/03|20200123|2020-01-23 08:00:15|2020-01-23T08:00:15Z|01.02.2020-03.04.2020|"
    "1,234,567|123,456,789.50|1.234.567,89|1 234 567|250 000 000|12,34,567|1234567.89|3.14159265358979|1500000|"
    "25000000|$123456789|123456789 €|612 345 678 euros|1,200-1,500|10000-25000|0.000012345|6-4 6-3 7-5 6-2|"
    "1 2 3 4 5 6 7 8 9|Boeing 747 1969|route 101 1990-1995|384400km|1920x1080|C12H22O11|iso14001|starlink123|"
    "卫星 starlink123|微信version8|amig@s|@5pm|3 @ 5|and/or|5 u/ml|Node.js/React|Telegram founder|an art show|"
    "https://example.org/@jane/123456789012/photo|Instagram 1000000 followers"
)


def redact(text, dictionary=()):
    return " ".join(IdentifierRedactor(dictionary).redact_texts(pa.array([text]))[0].as_py().split())


def tokenize(text, rules):
    return to_lines(Tokenizer(rules).tokenize(pa.array([text]))).decode().strip()


@pytest.mark.parametrize("identifier", IDENTIFIERS.split("|"))
def test_identifier_is_removed(identifier):
    assert redact(f"In 2019 ask {identifier}, or not.") == "In 2019 ask , or not."
    assert redact(f"找他{identifier}，好") == "找他 ，好"
    assert redact(identifier) == ""


@pytest.mark.parametrize("text", ORDINARY_TEXT.split("|"))
def test_ordinary_text_is_kept(text):
    # The number forces the classifier to read the text.
    assert redact(f"see {text}, not 612345678") == f"see {text}, not"
    assert redact(text) == text


@pytest.mark.parametrize(
    ("label", "identifier"),
    [
        ("Skype:", "jane.doe"),
        ("my WeChat id is", "lina88"),
        ("telegram", "jane_doe"),
        ("QQ", "123456"),
        ("call", "5550134"),
    ],
)
def test_labeled_identifier_is_removed(label, identifier):
    assert redact(f"{label} {identifier} today") == f"{label} today"


def test_random_grouping_is_removed():
    rng = random.Random(1)
    for _ in range(500):
        groups = [str(rng.randrange(31, 99)) + rng.choice(["1", "23", "457"]) for _ in range(rng.randint(3, 5))]
        separator = rng.choice([" ", "-", ".", "", " - "])
        number = rng.choice(["+", "0", "+49 "]) + separator.join(groups)
        assert redact(f"{'é ' * rng.randrange(40)}a {number} b").endswith("a b")


def test_result_is_independent_of_batch():
    rng = random.Random(1)
    pieces = [*"@＠:/_#)( -.+1207aé猫👍\n", "4111", "u/", "at", "RT ", "微信", "http://", "name"]
    texts = pa.array(["".join(rng.choices(pieces, k=rng.randrange(30))) for _ in range(1000)])
    redactor = IdentifierRedactor()
    redacted = redactor.redact_texts(texts)
    redacted.validate(full=True)
    assert redacted.to_pylist() == [redactor.redact_texts(texts[i : i + 1])[0].as_py() for i in range(len(texts))]


def test_kana_after_latin_handle_is_kept():
    assert redact("@janeさんありがとう") == "さんありがとう"


def test_dictionary_entries_are_kept():
    rules = TextRules(dictionary=("SKU12345678", "ISO 123456789", "@home"))
    assert tokenize("sku12345678 ISO 123456789 @home @jane 612345678", rules) == "sku12345678 iso_123456789 @home"


def test_segmented_text_is_kept():
    assert tokenize("@jane 612345678 item_", TextRules(segmented=True)) == "@jane 612345678 item_"


def test_chinese_text_without_weibo_markup():
    text = "座机010-87654321，微信号abc_12345，QQ 123456789，卡号6222021234567890123，@张三丰 好"
    assert tokenize(text, TextRules(lang="zh")).replace(" ", "") == "座机微信号qq卡号好"


def test_parser_input_has_no_identifiers():
    assert Tokenizer(TextRules()).tokenize_surface(pa.array(["Ask @jane 612345678."])).to_pylist() == [[["Ask", "."]]]


def test_treebank_identifiers_are_dropped():
    forms = ["@jane", "paid", "4111", "1111", "1111", "1111", "in", "2019"]
    treebank = "".join(f"{index}\t{form}" + "\t_" * 8 + "\n" for index, form in enumerate(forms, 1))
    words = Tokenizer(TextRules()).tokenize_documents(pa.array([treebank]), pa.array(["conllu"]))
    assert words.to_pylist() == [[["paid", "in", "2019"]]]


def test_dependency_rows_have_no_identifier_words():
    forms = ["call", "415", "555", "0134"]
    treebank = "".join(f"{index}\t{form}\t_\t_\t_\t_\t0\troot\t_\t_\n" for index, form in enumerate(forms, 1))
    rows = build_parse_rows(
        pa.array([1]), conllu.parse_trees(pa.array([treebank])), Tokenizer(TextRules()), is_treebank=True
    )
    assert rows["words"].to_pylist() == [[["call", "", "", ""]]]


def test_stored_rules_without_the_setting_keep_identifiers():
    rules = TextRules.from_stored({"lang": "en", "strip_marks": True})
    assert tokenize("RT @jane_doe 612345678 _so_", rules) == "rt jane_doe 612345678 so_"
