import bz2
import gzip

import pytest

from corpusvec.errors import CorpusvecError
from corpusvec.evaluation import read_benchmark
from corpusvec.evaluation.sentence_pairs import read_sentence_pairs
from corpusvec.files.encoding import read_text
from corpusvec.lexicons import read_lexicon
from corpusvec.text.rules import TextRules
from corpusvec.vectors import Vectors
from tests.dumps import read_documents, read_texts, write_file

SPANISH = ["el niño come en la montaña", "mañana será otro día", "la canción del corazón", "él está aquí"]
SIMPLIFIED = ["今天天气很好，我们去公园散步", "这家餐厅的菜非常好吃", "图书馆下周延长开放时间", "新的地铁线今天通车"]
TRADITIONAL = ["今天天氣很好，我們去公園散步", "這家餐廳的菜非常好吃", "圖書館下週延長開放時間", "新的地鐵線今天通車"]
ENCODED_SAMPLES = [
    (SPANISH, "cp1252"),
    (SPANISH, "utf-8"),
    (TRADITIONAL, "big5"),
    (SIMPLIFIED, "gb18030"),
    (SIMPLIFIED, "utf-16"),
]


@pytest.mark.parametrize(("lines", "encoding"), ENCODED_SAMPLES)
@pytest.mark.parametrize(("ascii_lines", "count"), [(0, 1), (0, 4), (0, 400), (2000, 4)])
def test_corpus_encodings(tmp_path, lines, encoding, ascii_lines, count):
    lines = [f"{number} {'plain words ' * 50}end" for number in range(ascii_lines)] + (lines * 100)[:count]
    file = write_file(tmp_path / "corpus", "\r\n".join(lines).encode(encoding))
    assert read_texts(file) == read_text(file).split("\n") == lines


@pytest.mark.parametrize(("lines", "encoding"), ENCODED_SAMPLES[1:4])
@pytest.mark.parametrize("stray", [b"\xff", b"\x80", b"\xe9 "])
def test_invalid_byte_drops_record(tmp_path, lines, encoding, stray):
    first, *others = (line.encode(encoding) for line in lines)
    file = write_file(tmp_path / "corpus", b"\n".join([first[:6] + stray + first[6:], *others]))
    documents, counts = read_documents(file, max_bad_share=0.5)
    assert ([row["text"] for row in documents], counts.dropped) == (lines[1:], {"bad_encoding": 1})
    with pytest.raises(CorpusvecError, match="corpus, line 1: a byte is not valid"):
        read_text(file)


def test_null_byte_in_utf8(tmp_path):
    assert read_text(write_file(tmp_path / "words", "one\0\ntwo niños")) == "one\0\ntwo niños"


@pytest.mark.parametrize(
    ("words", "encoding"),
    [("niño muchacho montaña colina", "cp1252"), ("電腦 計算機 學習 讀書", "big5"), ("电脑 计算机 学习 读书", "gbk")],
)
def test_all_loaders_detect_encoding(tmp_path, words, encoding):
    words = words.split()

    def write_words(template):
        return str(write_file(tmp_path / "file", template.format(*words).encode(encoding)))

    assert read_lexicon(write_words("{} {}\n{} {}\n")).words == words
    assert read_benchmark(write_words("{}\t{}\t9\n{}\t{}\t7\n")).first == words[::2]
    assert Vectors.load(write_words("{} 1 2\n{} 3 4\n{} 5 6\n{} 7 8\n")).words == words
    assert list(TextRules(dictionary=write_words("{}\n{}\n{}\n{}\n")).dictionary) == words


@pytest.mark.parametrize("reader", [read_text, read_lexicon, read_benchmark, read_sentence_pairs, Vectors.load])
def test_decompression_bomb(tmp_path, reader):
    line = b"a" * 500 + (b" 1 2\n" if reader == Vectors.load else b" b\n")
    with pytest.raises(CorpusvecError, match="bomb unpacks to more than 100 times its size"):
        reader(write_file(tmp_path / "bomb", gzip.compress(line * 2000) * 20))


def test_truncated_compressed_file(tmp_path):
    with pytest.raises(CorpusvecError, match="words cannot be read"):
        read_text(write_file(tmp_path / "words", bz2.compress(b"some words\n" * 100)[:-9]))


TURKISH = "Dün sabah erkenden pazara gittik ve taze balık aldık. Satıcı bize ırmağın çok sığ olduğunu anlattı."
POLISH = "Wczoraj poszliśmy na targ i kupiliśmy świeżą rybę oraz pół bochenka chleba."
RUSSIAN = "Вчера утром мы пошли на рынок и купили свежую рыбу и хлеб."
GREEK = "Χθες το πρωί πήγαμε στην αγορά και αγοράσαμε φρέσκο ψάρι."
JAPANESE = "昨日は図書館で本を読みました。"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TURKISH, "cp1254"),
        (POLISH, "cp1250"),
        (POLISH, "iso8859-2"),
        (RUSSIAN, "cp866"),
        (GREEK, "cp1253"),
        (JAPANESE, "iso2022_jp"),
        (JAPANESE, "euc_jp"),
    ],
)
def test_code_pages(tmp_path, text, encoding):
    assert read_texts(write_file(tmp_path / "corpus", text.encode(encoding))) == [text]


@pytest.mark.parametrize(("lines", "encoding"), [(SPANISH, "cp1252"), ([RUSSIAN], "cp1251"), (SIMPLIFIED, "gb18030")])
@pytest.mark.parametrize("is_utf8_first", [False, True])
def test_second_encoding_is_bad(tmp_path, lines, encoding, is_utf8_first):
    first, second = ("utf-8", encoding) if is_utf8_first else (encoding, "utf-8")
    text = "".join(f"{line}\n" for line in lines)
    documents, counts = read_documents(
        write_file(tmp_path / "corpus", text.encode(first) * 9000 + text.encode(second) * 10)
    )
    assert {document["text"] for document in documents} == set(lines)
    assert counts.dropped == {"bad_encoding": 10 * len(lines)}


@pytest.mark.parametrize(
    "parts",
    [
        [("\n".join(SPANISH), "cp1252"), (RUSSIAN, "cp1251")],
        [("\n".join(SIMPLIFIED), "gb18030"), ("\n".join(TRADITIONAL), "big5")],
    ],
)
def test_two_legacy_encodings(tmp_path, parts):
    content = b"".join(f"{text}\n".encode(encoding) * 500 for text, encoding in parts)
    with pytest.raises(CorpusvecError, match=r"corpus is not in the encoding.*near byte"):
        read_documents(write_file(tmp_path / "corpus", content))


def test_invalid_byte_invents_no_word(tmp_path, caplog):
    assert read_texts(write_file(tmp_path / "a.md", "Él está aquí, allá, ".encode() + b"ni\xf1o.")) == [
        "Él está aquí, allá, ."
    ]
    assert "a.md: dropped 1 word" in caplog.text
