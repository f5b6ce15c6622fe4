import gzip

import numpy as np
import pytest
from gensim.models import KeyedVectors

from corpusvec.errors import CorpusvecError
from corpusvec.text.rules import TextRules
from corpusvec.vectors import Vectors, word2vec

WORDS = ["the", "new york", "new_york", "niño", "北京", '"', "#", "nan", "1990", "tab\there", "a\u3000b"]


@pytest.fixture
def vectors():
    matrix = np.random.default_rng(0).normal(size=(len(WORDS), 5)) * np.logspace(-12, 6, 5)
    return Vectors(WORDS, matrix, counts=2**40 - np.arange(len(WORDS)), rules=TextRules())


@pytest.mark.parametrize(("format", "name"), [("word2vec", "v.txt"), ("word2vec", "v.gz"), ("word2vec-binary", "v")])
def test_gensim_reads_word2vec_export(vectors, tmp_path, format, name):
    vectors.export(tmp_path / name, format)
    reference = KeyedVectors.load_word2vec_format(tmp_path / name, binary=format != "word2vec")
    assert reference.index_to_key == ["the", "new_york_", *WORDS[2:-2], "tab_here", "a_b"]
    assert np.array_equal(reference.vectors, vectors.matrix)
    loaded = Vectors.load(tmp_path / name)
    assert loaded.words == reference.index_to_key
    assert np.array_equal(loaded.matrix, vectors.matrix)


def test_gensim_loads_native_export(vectors, tmp_path):
    vectors.export(tmp_path / "v.kv", "gensim")
    reference = KeyedVectors.load(str(tmp_path / "v.kv"))
    assert np.array_equal(reference["new york"], vectors.matrix[1])
    assert reference.get_vecattr("niño", "count") == 2**40 - 3
    assert reference.most_similar("the")[0][1] == pytest.approx(vectors.similar("the")[0][1], abs=1e-5)


def test_pickle_is_rejected(vectors, tmp_path):
    vectors.export(tmp_path / "v.kv", "gensim")
    with pytest.raises(CorpusvecError, match="pickle"):
        Vectors.load(tmp_path / "v.kv")


@pytest.mark.slow
def test_spacy_loads_export(vectors, tmp_path):
    import spacy

    vectors.export(tmp_path / "model", "spacy")
    the, child, unknown = spacy.load(tmp_path / "model")("The Niño zebra")
    assert np.array_equal([the.vector, child.vector], vectors.matrix[[0, 3]])
    assert not unknown.has_vector


def test_projector_export(vectors, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    vectors.export(tmp_path, "projector")
    assert np.array_equal(np.loadtxt(tmp_path / "vectors.tsv", np.float32, delimiter="\t"), vectors.matrix)
    labels = [line.split("\t") for line in (tmp_path / "metadata.tsv").read_text("utf-8").splitlines()]
    assert (labels[0], labels[5], len(labels)) == (["word", "count"], ["北京", str(2**40 - 4)], len(WORDS) + 1)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_failed_export_keeps_file(tmp_path):
    (tmp_path / "v.txt").write_text("1 1\nold 1\n")
    vectors = Vectors(["a"], [[1]])
    vectors.matrix[0] = np.nan
    with pytest.raises(CorpusvecError, match="NaN"):
        vectors.export(tmp_path / "v.txt")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["1 1\nold 1\n"]


def write_multiblock_file(tmp_path, monkeypatch, binary):
    monkeypatch.setattr(word2vec, "_BLOCK_BYTES", 997)
    reference = KeyedVectors(7)
    reference.add_vectors([f"词{row}" for row in range(500)], np.random.default_rng(1).normal(size=(500, 7)))
    reference.save_word2vec_format(tmp_path / "v", binary=binary)
    return reference


@pytest.mark.parametrize("binary", [False, True])
def test_read_across_blocks(tmp_path, monkeypatch, binary):
    reference = write_multiblock_file(tmp_path, monkeypatch, binary)
    loaded = Vectors.load(tmp_path / "v")
    assert loaded.words == reference.index_to_key
    assert np.array_equal(loaded.matrix, reference.vectors)


@pytest.mark.parametrize("binary", [False, True])
def test_truncated_file_is_rejected(tmp_path, monkeypatch, binary):
    write_multiblock_file(tmp_path, monkeypatch, binary)
    (tmp_path / "v").write_bytes((tmp_path / "v").read_bytes()[:-25])
    with pytest.raises(CorpusvecError, match="truncated" if binary else "line 501"):
        Vectors.load(tmp_path / "v")


@pytest.mark.parametrize(
    "content",
    [
        "猫 1 2\n电脑 -0.5 4e0\n".encode(),
        "2 2\n猫 1 2 \n电脑 -0.5 4 \n".encode(),
        "\ufeff2 2\r\n猫 1 2\r\n电脑 -0.5 4".encode(),
        "\n猫\t1\t2\n\n电脑  -0.5  4\n\n".encode(),
        "3 2\n猫 1 2\n电脑 -0.5 4\n猫 9 9\n".encode(),
        "2 2\n猫 1 2\n电脑 -0.5 4\n".encode("gb18030"),
        gzip.compress("猫 1 2\n电脑 -0.5 4\n".encode(), mtime=0),
        "2 2\r\n猫 1 2\r\n电脑 -0.5 4\r\n".encode("utf-16"),
    ],
    ids=["glove", "fasttext", "windows", "loose", "repeated", "gbk", "gzip", "utf-16"],
)
def test_text_format_variants(tmp_path, content):
    (tmp_path / "v").write_bytes(content)
    vectors = Vectors.load(tmp_path / "v")
    assert (vectors.words, vectors.matrix.tolist()) == (["猫", "电脑"], [[1, 2], [-0.5, 4]])


def test_glove_words_with_spaces(tmp_path):
    (tmp_path / "v").write_text("a 1 2\n. . . 3 4\nroute 66 5 6\n")
    assert Vectors.load(tmp_path / "v").words == ["a", ". . .", "route 66"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "contains no vectors"),
        ("1 2\ra 1 2\r", "CR alone"),
        ("cat\tdog\t7.5\n", "contains no vectors"),
        ("3 2\na 1 2\nb 3 4\n", "has 2 words.*declares 3.*truncated"),
        ("1 2\na 1 2\nb 3 4\n", "has 2 words.*declares 1"),
        ("2 2\na 1 2\nb 3\n", "line 3: expected a word and 2 numbers"),
        ("a 1 2\nb 0.3 0.4 0.5\n", "line 2"),
        ("a 1 2\nb nan 1\n", "'b' contains NaN"),
        ("100000 300\na 1\n", "too small for the 100,000 words"),
        ("a 1 2\nb 1e39  1\n", "'b' contains NaN, infinity"),
        ("90000000000 300\na 1\n", "need 108,000.0 GB"),
    ],
)
def test_invalid_file_errors(tmp_path, text, message):
    (tmp_path / "bad.vec").write_text(text)
    with pytest.raises(CorpusvecError, match=f"bad.vec.*{message}"):
        Vectors.load(tmp_path / "bad.vec")


@pytest.mark.parametrize("word", ["秋天".encode()[:-1], b" ", b""])
@pytest.mark.parametrize("binary", [False, True])
def test_invalid_word_is_skipped(tmp_path, caplog, word, binary):
    rows = {"春天".encode(): [1, 2], word: [3, 4], "夏天".encode(): [5, 6]}
    numbers = (np.array(row, "<f4").tobytes() if binary else b"%d %d" % tuple(row) for row in rows.values())
    (tmp_path / "v").write_bytes(b"3 2\n" + b"".join(b"%b %b\n" % row for row in zip(rows, numbers, strict=True)))
    vectors = Vectors.load(tmp_path / "v")
    assert (vectors.words, vectors.matrix.tolist()) == (["春天", "夏天"], [[1, 2], [5, 6]])
    assert "skipped 1 of 3 words" in caplog.text


def test_projector_labels_stay_text(tmp_path):
    labels = {"=1+1": "'=1+1", "@a": "'@a", '"=x': "'\"=x", "-5": "-5", "\x1b[2J": "\\u001b[2J", "\t=a": "_=a"}
    Vectors(labels, np.ones((len(labels), 2))).export(tmp_path, "projector")
    lines = (tmp_path / "metadata.tsv").read_text("utf-8").splitlines()[1:]
    assert [line.split("\t")[0] for line in lines] == list(labels.values())


@pytest.mark.parametrize(
    ("lang", "words"), [("ja", "猫 が 魚 を 食べ た"), ("zh", "北京 是 首都"), ("th", "อยาก กิน ข้าว")]
)
@pytest.mark.slow
def test_spacy_export_segments_unspaced_text(tmp_path, lang, words):
    import spacy

    words = words.split()
    vocabulary = [*words, "北", "食"]
    Vectors(vocabulary, np.eye(len(vocabulary)), rules=TextRules(lang=lang)).export(tmp_path, "spacy")
    nlp = spacy.load(tmp_path)
    assert nlp.lang == lang
    assert [(token.text, token.has_vector) for token in nlp("".join(words))] == [(word, True) for word in words]
