import random
from collections import Counter

import pyarrow as pa
import pytest
import spacy
from gensim.test.utils import datapath
from hypothesis import given, settings
from hypothesis import strategies as st

from corpusvec.errors import CorpusvecError
from corpusvec.text import tokenizer
from corpusvec.text.chunks import StringInterner
from corpusvec.text.languages import get_language
from corpusvec.text.patterns import RegexTokenizer
from corpusvec.text.phrases.matching import ADJACENT, BREAK, HYPHEN
from corpusvec.text.rules import TextRules
from corpusvec.text.tokenizer import SENTENCES_TYPE, Tokenizer, to_lines


def tokenize_lines(text, **rules):
    return to_lines(Tokenizer(TextRules(**rules)).tokenize(pa.array([text]))).decode().splitlines()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("HTML5 3D printer, a C++ one", ["html5 3d printer a c++ one"]),
        ("It’s O'Neill's on-base (AT&T) and didn't", ["it 's o'neill 's on base at&t and did n't"]),
        ("$1,200.50, .900 at 12:30 in 1990–1995.", ["1,200.50 .900 at 12:30 in 1990 1995"]),
        ("Dr. J. Smith left the U.S. Army. He ran", ["dr. j. smith left the u.s. army", "he ran"]),
        ('"Why?" he asked. "Go." No!Stop.Then', ["why he asked", "go", "no", "stop", "then"]),
        ("one. two! three? Yahoo!, too", ["one", "two", "three", "yahoo too"]),
        ("Heading\r\n\n* * *\nText", ["heading", "text"]),
        ("see https://example.org/a?b=c. Or example.org", ["see", "or example.org"]),
        ("ＡＢＣ１２\u3000a\u200bb\xa0co\xadop \ufeffﬁne Java™", ["abc12 a b coop fine java"]),
        ("nin\u0303o niño 👨\u200d👩\u200d👧👍🏽🇪🇸 \u200d \ufe0f", ["niño niño 👨\u200d👩\u200d👧 👍🏽 🇪🇸"]),
        (f"a {'x' * 101} b", ["a b"]),
        ("R&amp;B&lt;br&gt;caf&eacute;&#10;x formula_12", ["r&b café x"]),
        ("", []),
        ("\x1b[1;31mre\x1b[0md \x1b]0;a title\x07b\x9b2Jc\x1b(Bd \x7fe\x08f\x85g", ["red bcd e f g"]),
        ("Write to li-na+x@mail.example.org, or not", ["write to or not"]),
    ],
)
def test_english(text, expected):
    assert tokenize_lines(text) == expected


@pytest.mark.parametrize(
    ("lang", "text", "expected"),
    [
        ("es", "¿Y el Sr. Núñez? ¡Llegó 1.º y «ganó»!", ["y el sr. núñez", "llegó 1.º y ganó"]),
        ("fr", "L'homme qu’il voit aujourd'hui", ["l' homme qu' il voit aujourd'hui"]),
        ("tr", "IŞIK İstanbul", ["ışık istanbul"]),
        ("hi", "हिन्दी भाषा। दूसरा", ["हिन्दी भाषा", "दूसरा"]),
        ("ja", "昨日は図書館で本を読みました。ﾃﾚﾋﾞとTV", ["昨日 は 図書館 で 本 を 読み まし た", "テレビ と tv"]),
        ("th", "ฉันอยู่ที่บ้าน3.5วัน", ["ฉัน อยู่ ที่ บ้าน 3.5 วัน"]),
        ("km", "ខ្ញុំស្រលាញ់ប្រទេស។កម្ពុជា", ["ខ្ញុំ ស្រលាញ់ ប្រទេស", "កម្ពុជា"]),
        ("ko", "고양이가 마을에서 CPU를. 국가", ["고양이 가 마을 에서 cpu 를", "국가"]),
        ("lo", "ຂ້ອຍຮັກປະເທດລາວ", ["ຂ້ອຍ ຮັກ ປະເທດ ລາວ"]),
        ("my", "ကျောင်းသွားသည်။ကျောင်း", ["ကျောင်း သွား သည်", "ကျောင်း"]),
        ("de", "Sie wurde am 3. Mai geboren, im 20. Jahrhundert.", ["sie wurde am 3 mai geboren im 20 jahrhundert"]),
        (
            "de",
            "Er starb 1901. Karl IV. war 25. Danach ging er.",
            ["er starb 1901", "karl iv war 25", "danach ging er"],
        ),
        ("de", "Die sog. Burg hat 2 Mio. Gäste, zzt. mehr. Gut", ["die sog burg hat 2 mio gäste zzt mehr", "gut"]),
        ("ru", "В 1990 г. на ул. Мира и т. д. Он ушёл. Всё", ["в 1990 г на ул мира и т д", "он ушёл", "всё"]),
        ("ru", "Во\u0301лга, мой ёж. Волга", ["волга мой ёж", "волга"]),
        ("mk", "ѓавол ќе", ["ѓавол ќе"]),
        ("yo", "ọ\u0301mọ", ["ọ\u0301mọ"]),
        ("ar", "كَتَبَ كتب كـــتب ـــ آمن", ["كتب كتب كتب آمن"]),
        ("he", "שָׁלוֹם", ["שלום"]),
        ("yi", "אַ", ["אַ"]),
        ("zh", "小張去了乾县，天气乾燥", ["小张 去 了 乾县 天气 干燥"]),
        ("zh", "拨13812345678或wxid_a1，共15000000000元", ["拨 或 共 15000000000 元"]),
        ("zh", "臺灣學習。台湾学习", ["台湾 学习", "台湾 学习"]),
        ("zh-TW", "他說：“貓看著我。”我們走", ["他 说 猫 看着 我", "我们 走"]),
        ("zh", "猫[哈哈][doge]的niño有3.5元[1]", ["猫 [哈哈] [doge] 的 niño 有 3.5 元 1"]),
        ("zh", "他用-{zh-hant:電腦;zh-hans:计算机}-工作", ["他 用 计算机 工作"]),
    ],
)
def test_other_languages(lang, text, expected):
    assert tokenize_lines(text, lang=lang) == expected


def test_simplified_text_is_unchanged():
    text = "乾隆和乾县的著名土著显著地瞭望什么哪吒慰藉"
    assert "".join(tokenize_lines(f"{text}\n學", lang="zh")).replace(" ", "") == text + "学"


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({"lowercase": False}, ["The 2 B52s cost 1,000.5"]),
        ({"numbers": "mask"}, ["the <num> b52s cost <num>"]),
        ({"numbers": "drop"}, ["the b52s cost"]),
        ({"punctuation": "keep"}, ["the 2 b52s cost $ 1,000.5 ."]),
        ({"segmented": True}, ["the 2 b52s cost $1,000.5."]),
    ],
)
def test_options(rules, expected):
    assert tokenize_lines("The 2 B52s cost $1,000.5.", **rules) == expected


def test_segmented_chinese():
    assert tokenize_lines("臺灣學習 很 好 。 貓", lang="zh", segmented=True) == ["台湾学习 很 好", "猫"]
    assert tokenize_lines("臺灣 學習", lang="zh", segmented=True, simplify=False) == ["臺灣 學習"]


def test_rules_embed_dictionary_file(tmp_path):
    (tmp_path / "words.txt").write_bytes("# mine\r\n學習平臺 10 n\r\n\r\nB站\r\n".encode("gb18030"))
    saved = TextRules(lang="zh", dictionary=str(tmp_path / "words.txt")).model_dump_json()
    (tmp_path / "words.txt").unlink()
    assert tokenize_lines("b站的学习平台", **TextRules.model_validate_json(saved).model_dump()) == ["b站 的 学习平台"]
    assert tokenize_lines("b站的学习平台", lang="zh") == ["b 站 的 学习 平台"]


@pytest.mark.parametrize(
    ("lang", "entries", "text", "expected"),
    [
        ("en", ["New York", "new york times"], "The New York Times in NEW YORK", "the new_york_times in new_york"),
        (
            "en",
            ["new_york", "Covid-19"],
            "new york, new, york: COVID-19 covid - 19",
            "new_york new york covid-19 covid 19",
        ),
        ("en", ["AC/DC", ".NET"], "(ac/dc) on .NET, a/b", "ac/dc on .net a b"),
        ("fr", ["coup d'état"], "un coup d’État", "un coup_d'état"),
        ("ja", ["東京都"], "東京都と京都", "東京都 と 京都"),
        ("th", ["วันนี้"], "บ้านวันนี้", "บ้าน วันนี้"),
        ("zh", ["火神山", "New York"], "火神山和New York", "火神山 和 new_york"),
    ],
)
def test_dictionary_entries(lang, entries, text, expected):
    assert tokenize_lines(text, lang=lang, dictionary=entries) == [expected]
    tokenizer = Tokenizer(TextRules(lang=lang, dictionary=entries))
    surface_tokens = tokenizer.tokenize_surface(pa.array(["", text])).values.values.dictionary_decode()
    assert tokenizer.to_words(surface_tokens).drop_null().to_pylist() == expected.split()


def test_multiword_dictionary_lines(tmp_path):
    (tmp_path / "words.txt").write_text("New York\nApollo 11\n云计算 5 n\n")
    assert TextRules(dictionary=str(tmp_path / "words.txt")).dictionary == ("New York", "Apollo 11", "云计算")


def test_joints():
    texts = ["a b-c - d, e. f", "1\tg" + "\t_" * 8 + "\n2\th" + "\t_" * 8, "i"]
    markups = ["plain", "conllu", "plain"]
    _, joints = Tokenizer(TextRules()).tokenize_with_joints(pa.array(texts), pa.array(markups))
    assert joints.tolist() == [BREAK, ADJACENT, HYPHEN, BREAK, BREAK, BREAK, BREAK, ADJACENT, BREAK]


def test_legacy_stored_rules():
    stored = {"lowercase": True, "numbers": "keep", "punctuation": "drop", "segmented": False, "simplify": True}

    def tokenize_with_stored_rules(text, lang):
        return tokenize_lines(
            text, **TextRules.from_stored(stored | {"lang": lang, "dictionary": ["a b"]}).model_dump()
        )

    assert tokenize_with_stored_rules("Во\u0301лга a b", "ru") == ["во\u0301лга a b"]
    assert tokenize_with_stored_rules("고양이가", "ko") == ["고양이가"]
    assert tokenize_with_stored_rules("本を読みました", "ja") == ["本 を 読 みました"]


def test_current_stored_rules():
    assert TextRules.from_stored(TextRules(lang="ru").model_dump()).normalize("Во\u0301лга") == "волга"


@pytest.mark.parametrize("segmented", [False, True])
def test_control_characters_are_removed(segmented):
    tokens = pa.array([f"a{chr(code)}b" for code in [*range(0x20), *range(0x7F, 0xA0)]])
    tokenizer = Tokenizer(TextRules(segmented=segmented))
    words = tokenizer.tokenize(tokens).values.values.to_pylist() + tokenizer.to_words(tokens).to_pylist()
    assert set(words) == {"a", "b", "a_b"}


def test_query_normalization():
    rules = TextRules(lang="zh", numbers="mask")
    assert rules.normalize_all([" 臺灣", "ＮＢＡ", "1,000", "", "New York"]) == ["台湾", "nba", "<num>", "", "new york"]


def test_invalid_language_code():
    with pytest.raises(CorpusvecError, match="language code"):
        TextRules.build({"lang": "english"})


def test_treebank_in_mixed_batch():
    rows = [(1, "New York"), (2, "."), ("3-4", "del"), (3, "E-mail"), (4, "x")], [(1, "!")]
    treebank, wordless_treebank = (
        "".join(f"{token_id}\t{form}" + "\t_" * 8 + "\n" for token_id, form in sentence) for sentence in rows
    )
    texts = ["A-b", f"{wordless_treebank}\n{treebank}", "C", wordless_treebank]
    markups = ["plain", "conllu", "plain", "conllu"]
    words = Tokenizer(TextRules()).tokenize_documents(pa.array(texts), pa.array(markups))
    assert words.type == SENTENCES_TYPE
    assert words.to_pylist() == [[["a", "b"]], [["new_york", "e-mail", "x"]], [["c"]], []]


TEXTS = st.lists(
    st.text(st.sampled_from([*"aB1é學猫.!,\"')[] \n\0\u200b\xad\u0301👍", "n"]) | st.characters(codec="utf-8"))
)


@pytest.mark.parametrize("rules", [{"lang": "en"}, {"lang": "zh", "numbers": "drop"}, {"segmented": True}])
@pytest.mark.slow
def test_random_text_invariants(rules, monkeypatch):
    cached = Tokenizer(TextRules(**rules))
    uncached = Tokenizer(TextRules(**rules))

    @settings(derandomize=True, deadline=None, max_examples=60)
    @given(TEXTS)
    def check_invariants(texts):
        column = pa.array(texts, pa.string())
        words = cached.tokenize(column)
        words.validate(full=True)
        assert len(words.values.values.dictionary.unique()) == len(words.values.values.dictionary)
        assert all(sentence and all(sentence) for text in words.to_pylist() for sentence in text)
        mapped = [
            [cached.to_words(pa.array(sentence)).drop_null().to_pylist() for sentence in text]
            for text in cached.tokenize_surface(column).to_pylist()
        ]
        assert mapped == words.to_pylist()
        with monkeypatch.context() as patch:
            patch.setattr(tokenizer, "CACHE_BYTES", 0)
            assert [uncached.tokenize(column[index : index + 1])[0].as_py() for index in range(len(texts))] == mapped

    check_invariants()


@pytest.mark.parametrize("lang", ["en", "es", "zh", "ja"])
def test_fast_path_matches_pattern(lang):
    rng = random.Random(1)
    regex_tokenizer = RegexTokenizer(get_language(lang), segmented=False)
    pieces = [*'(",;:).-/aJ3', "Dr", "www", "word", "http"]
    chunks = pa.array(["".join(rng.choices(pieces, k=rng.randint(1, 6))) for _ in range(20_000)], pa.large_string())
    assert [*map(str.split, regex_tokenizer(chunks).to_pylist())] == [
        *map(str.split, regex_tokenizer.split_by_pattern(chunks).to_pylist())
    ]


def test_chunk_ids_match_dict():
    rng = random.Random(1)
    interner = StringInterner()
    ids = {}
    for _ in range(3):
        texts = ["".join(rng.choices("aaaaabbbé \t", k=rng.randrange(400))) for _ in range(600)]
        actual, offsets = interner.split_texts(pa.array(texts))
        expected = [[ids.setdefault(chunk, len(ids) + 1) for chunk in text.split()] for text in texts]
        assert pa.ListArray.from_arrays(offsets, actual).to_pylist() == expected
    assert interner.get_strings(1).to_pylist() == list(ids)


@pytest.mark.parametrize("unit", ["a", "a.", "a'", "1,", ".", "[", "www.", "猫", "👍\u200d", "a b "])
@pytest.mark.slow
def test_long_text_is_complete(unit):
    assert tokenize_lines(unit * (1_000_000 // len(unit)) + " end", lang="zh" if unit == "猫" else "en")[-1].endswith(
        "end"
    )


def test_tokens_approximate_spacy():
    with open(datapath("lee_background.cor")) as file:
        texts = file.read().splitlines()[:100]
    actual = Tokenizer(TextRules()).tokenize_surface(pa.array(texts)).to_pylist()
    expected = [
        [token.text for token in text if not token.is_space] for text in spacy.blank("en").tokenizer.pipe(texts)
    ]
    shared_count = sum(
        (Counter(token for sentence in sentences for token in sentence) & Counter(spacy_tokens)).total()
        for sentences, spacy_tokens in zip(actual, expected, strict=True)
    )
    assert shared_count > 0.98 * sum(map(len, expected))
