import gzip
import itertools
import math
import tarfile

import numpy as np
import pytest

from corpusvec.errors import CorpusvecError
from corpusvec.lexicons import list_lexicon_files, read_lexicon, read_lexicons
from tests.dumps import write_file
from tests.lexicons.samples import CILIN, GLOSSARY, LMF, SEMEMES, write_cilin, write_hownet, write_wordnet


def get_linked_pairs(lexicon, relation, min_similarity=0.75):
    rows, columns = (lexicon.get_links(relation) > min_similarity).nonzero()
    return {
        (lexicon.words[row], lexicon.words[column]) for row, column in zip(rows, columns, strict=True) if row != column
    }


def make_symmetric_pairs(*pairs):
    return {order for pair in pairs for order in itertools.permutations(pair.split())}


def compute_cilin_score(coefficient, branches, distance):
    return coefficient * math.cos(branches * math.pi / 180) * (branches - distance + 1) / branches


@pytest.mark.parametrize(
    ("pair", "expected"),
    [
        ("人 人士", 1),
        ("大人 小孩", 0.5),
        ("人 东西", 0.1),
        ("人 男人", compute_cilin_score(0.65, 2, 1)),
        ("人 自己", compute_cilin_score(0.8, 2, 1)),
        ("人 群众", compute_cilin_score(0.9, 2, 1)),
        ("人 大人", compute_cilin_score(0.96, 3, 2)),
        ("人士 人類", compute_cilin_score(0.96, 3, 1)),
        ("人 电脑", np.nan),
    ],
)
def test_cilin_similarity(tmp_path, pair, expected):
    first, second = pair.split()
    np.testing.assert_allclose(read_lexicon(write_cilin(tmp_path)).similarities([first], [second]), [expected])


@pytest.mark.parametrize("encoding", ["gbk", "utf-8", "utf-8-sig"])
def test_cilin_synonyms(tmp_path, encoding):
    expected = make_symmetric_pairs("人 人士", "人类 众生", "群众 人士", "男人 男子", "东西 物品")
    assert get_linked_pairs(read_lexicon(write_cilin(tmp_path, encoding)), "synonyms") == expected


def test_malformed_cilin_line(tmp_path):
    (tmp_path / "cilin.txt").write_text(CILIN + "人 物\n")
    with pytest.raises(CorpusvecError, match=r"cilin\.txt, line 8"):
        read_lexicon(tmp_path / "cilin.txt")


def compute_sememe_score(depth, distance):
    return 1.6 * depth / (1.6 * depth + distance)


@pytest.mark.parametrize(
    ("pair", "expected"),
    [
        ("狗 犬", 1),
        ("犬 鸟", compute_sememe_score(3, 2)),
        ("鸟 鸡", 0.7 + 0.17 * 0.2 + 0.13 * 0.2),
        ("鸟 笼子", compute_sememe_score(2, 3) * (0.7 + 0.17 + 0.13 * 0.2)),
        ("狗 笼子", (1 + 0.2) / 2 * (0.7 + 0.17 + 0.13 * 0.2)),
        ("巨大 微小", (1 + compute_sememe_score(2, 2)) / 2),
        ("鸟 巨大", (compute_sememe_score(2, 20) + 0.2) / 2),
        ("的 巨大", 0),
    ],
)
def test_hownet_similarity(tmp_path, pair, expected):
    first, second = pair.split()
    np.testing.assert_allclose(read_lexicon(write_hownet(tmp_path)).similarities([first], [second]), [expected])


def test_hownet_neighbors_match_brute_force(tmp_path):
    rng, names = np.random.default_rng(0), [line.split()[1] for line in SEMEMES.splitlines()]
    glossary, words = write_hownet(tmp_path), [chr(0x4E00 + number) for number in range(60)]

    def draw_definition():
        prefixes = ["", *rng.choice(["", "#", "agent="], rng.integers(4))]
        return ",".join(prefix + rng.choice(names) for prefix in prefixes)

    glossary.write_text("".join(f"{word}\tN\t{draw_definition()}\n" for word in words + words[:20]))
    hownet = read_lexicon(glossary)
    scores = hownet.similarities(*zip(*itertools.product(words, words), strict=True)).reshape(60, 60) - 2 * np.eye(60)
    tied = (scores >= scores.max(axis=1, keepdims=True) - 1e-9) & (scores > 0.75)
    assert tied.sum() > 60
    assert get_linked_pairs(hownet, "synonyms") == {(words[row], words[column]) for row, column in np.argwhere(tied)}


def test_hownet_antonyms(tmp_path):
    glossary = write_hownet(tmp_path)
    assert get_linked_pairs(read_lexicon(glossary), "antonyms") == make_symmetric_pairs("巨大 微小")


def test_hownet_requires_sememe_table(tmp_path):
    glossary = write_hownet(tmp_path)
    (tmp_path / "WHOLE.DAT").unlink()
    with pytest.raises(CorpusvecError, match=r"WHOLE\.DAT"):
        read_lexicon(glossary)


def test_wordnet_cache_round_trip(tmp_path):
    directory = write_wordnet(tmp_path / "wordnet")
    for wordnet in read_lexicon(directory), read_lexicon(directory):
        assert get_linked_pairs(wordnet, "synonyms") == make_symmetric_pairs("dog hound")
        assert get_linked_pairs(wordnet, "hypernyms") == make_symmetric_pairs("dog animal", "hound animal")
        assert get_linked_pairs(wordnet, "antonyms") == make_symmetric_pairs("day night")
        assert wordnet.describe("dogs") == "dog\nan animal that barks\nanimal\nhound"


def test_wn_lmf_is_read(tmp_path):
    (tmp_path / "es.xml").write_text(LMF)
    wordnet = read_lexicon(tmp_path / "es.xml")
    assert get_linked_pairs(wordnet, "synonyms") == make_symmetric_pairs("perro can")
    assert get_linked_pairs(wordnet, "hypernyms") == make_symmetric_pairs("perro animal", "can animal")
    assert get_linked_pairs(wordnet, "antonyms") == make_symmetric_pairs("alto bajo")
    assert wordnet.describe("can") == "animal que ladra\nperro\nanimal"


def test_truncated_lmf_is_rejected(tmp_path):
    (tmp_path / "cut.xml").write_text(LMF[:600])
    with pytest.raises(CorpusvecError, match=r"cut\.xml"):
        read_lexicon(tmp_path / "cut.xml")


@pytest.mark.parametrize(
    "content",
    [
        b"car auto\ncar 4x4\nb2b trade\n",
        b"\xef\xbb\xbfcar\tauto\t4x4\r\n\r\nb2b\ttrade\r\n",
        b"car;auto;4x4\nb2b;trade;\n;;\n",
        b'Synonyms\n"Word","Synonym 1","Synonym 2"\n"car","auto","4x4"\n"b2b","trade",\n',
        b"[NN] ||| car ||| auto ||| x=1 ||| 0-0 ||| Equivalence\n[NN] ||| car ||| bus ||| x=1 ||| 0-0 ||| Exclusion\r\n"
        b"[NN] ||| car ||| 4x4 ||| x=1 ||| 0-0 ||| ReverseEntailment\n[NN] ||| b2b ||| trade ||| x=1 ||| 0-0",
        b"sep=,\nsynonym,remarks,word\nauto,old,car\n4x4,,car\ntrade,new,b2b\n",
        gzip.compress(b"car auto 4x4\nb2b trade\n", mtime=0),
        b"[NN] ||| car ||| auto ||| x=1\n[NN] ||| car ||| 4x4 ||| x=1\n[NN] ||| b2b ||| trade ||| x=1\n",
    ],
)
def test_neighbor_list_formats(tmp_path, content):
    (tmp_path / "list").write_bytes(content)
    assert get_linked_pairs(read_lexicon(tmp_path / "list"), "synonyms") == make_symmetric_pairs(
        "car auto", "car 4x4", "b2b trade"
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [("狗;N;beast|走兽\n鸟;N;bird|禽\n", "HowNet's sememes"), ("car,auto,0.9\nbig,large,1\n", "column of numbers")],
)
def test_other_tables_are_rejected(tmp_path, text, cause):
    (tmp_path / "table.csv").write_text(text, "utf-8")
    with pytest.raises(CorpusvecError, match=cause):
        read_lexicon(tmp_path / "table.csv")


def test_tab_separated_phrases(tmp_path):
    (tmp_path / "list").write_text("ice cream\tgelato\nnew york\tbig apple\ncar\tautomobile\n")
    pairs = {("ice cream", "gelato"), ("new york", "big apple"), ("car", "automobile")}
    assert get_linked_pairs(read_lexicon(tmp_path / "list"), "synonyms") == pairs | {pair[::-1] for pair in pairs}


def test_invalid_byte_skips_line(tmp_path, caplog):
    (tmp_path / "list").write_bytes("niño chaval\ncamión furgón\n".encode() + b"caf\xe9 tinto\n")
    assert get_linked_pairs(read_lexicon(tmp_path / "list"), "synonyms") == make_symmetric_pairs(
        "niño chaval", "camión furgón"
    )
    assert "skipped 1 line(s) not valid in utf-8, first line 3" in caplog.text


def test_cilin_with_many_headings(tmp_path):
    headings = "".join(
        f"A{middle}{small:02}{group} 泛称\n" for middle in "abcdef" for small in range(99) for group in "ABCDEFGHIJ"
    )
    (tmp_path / "cilin.txt").write_text("A 人\nAa 泛称\nBo01 X光\n" + headings + CILIN, "gbk")
    assert get_linked_pairs(read_lexicon(tmp_path / "cilin.txt"), "synonyms") == get_linked_pairs(
        read_lexicon(write_cilin(tmp_path)), "synonyms"
    )


def test_glossary_with_trailing_slashes(tmp_path):
    glossary = write_hownet(tmp_path)
    words = read_lexicon(glossary).words
    glossary.write_text(GLOSSARY + "//\n", "gbk")
    assert read_lexicon(glossary).words == words


SPANISH = """<Lexicon id="omw-es" language="es"><Requires ref="omw-en" version="2.0"/>
<LexicalEntry id="e1"><Lemma writtenForm="perro"/><Sense id="s1" synset="omw-es-00000120-n"/></LexicalEntry>
<LexicalEntry id="e2"><Lemma writtenForm="bestia"/><Sense id="s2" synset="omw-es-00000000-n"/></LexicalEntry>
<Synset id="omw-es-00000120-n" ili="i2"/><Synset id="omw-es-00000000-n" ili="i1"/></Lexicon>"""
ENGLISH = """<Lexicon id="omw-en" language="en">
<LexicalEntry id="e3"><Lemma writtenForm="dog"/><Sense id="s3" synset="dog"/></LexicalEntry>
<Synset id="dog" ili="i2"><SynsetRelation relType="hypernym" target="animal"/></Synset>
<Synset id="animal" ili="i1"><SynsetRelation relType="hypernym" target="being"/></Synset>
<Synset id="being" ili="i3"/></Lexicon>"""


@pytest.mark.parametrize("english", ["beside", "in an archive", "listed", "in the same file", "princeton"])
def test_omw_inherits_hypernyms(tmp_path, english):
    def write_lmf(name, lexicons):
        return write_file(tmp_path / name, f"<LexicalResource>{lexicons}</LexicalResource>")

    paths = [write_lmf("omw/omw-es/omw-es.xml", SPANISH + (ENGLISH if english == "in the same file" else ""))]
    if english == "beside":
        provider = write_lmf("omw/omw-en/omw-en.xml", ENGLISH)
        assert str(provider.parent) in map(str, list_lexicon_files(paths))
    elif english == "in an archive":
        with tarfile.open(tmp_path / "omw/omw-es/omw-en-2.0.tar.xz", "w:xz") as archive:
            archive.add(write_lmf("elsewhere/en.xml", ENGLISH), "omw-en/omw-en.xml")
    elif english != "in the same file":
        paths.append(
            write_lmf("elsewhere/en.xml", ENGLISH) if english == "listed" else write_wordnet(tmp_path / "wordnet")
        )
    spanish = read_lexicons(paths)[0]
    assert (spanish.words, get_linked_pairs(spanish, "hypernyms")) == (
        ["perro", "bestia"],
        make_symmetric_pairs("perro bestia"),
    )


def test_missing_omw_hypernyms_warn(tmp_path, caplog):
    file = write_file(tmp_path / "es.xml", f"<LexicalResource>{SPANISH}</LexicalResource>")
    assert read_lexicon(file).words == ["perro", "bestia"]
    assert "takes its hypernyms from omw-en" in caplog.text
