import gzip

import pytest

from corpusvec.errors import CorpusvecError
from corpusvec.evaluation import benchmark_loader, read_benchmark, read_benchmarks

PAIRS = [
    ("cat", "dog", 7.5),
    ("niño", "nan", 1.25),
    ("电脑", "计算机", 9.0),
    ("cup", "1990", 0.5),
    ("sun", "moon", 6.0),
]


QUESTIONS = [
    ["Athens", "Greece", "Oslo", "Norway"],
    ["good", "better", "malformed_line", "worse"],
    ["a", "an", "i", "in"],
]


def format_pairs(template, **options):
    return "".join(template.format(*pair, n=n, **options) + "\n" for n, pair in enumerate(PAIRS, 1))


def read_content(tmp_path, content, name="set.txt"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_benchmark(tmp_path / name)


LAYOUTS = {
    "tabs": format_pairs("{}\t{}\t{}"),
    "spaces": format_pairs("{}  {} {} "),
    "spaces with a header": "Word 1 Word 2 Human (mean)\n" + format_pairs("{} {} {}"),
    "unknown score title": "Word_1\tWord_2\tVotes\n" + format_pairs("{}\t{}\t{}").replace("7.5", "７．５"),
    "windows": "\ufeff" + ("Word 1,Word 2,Human (mean)\n" + format_pairs("{},{},{}")).replace("\n", "\r\n"),
    "comments": "# A test set\n# of five pairs\n" + format_pairs("{}\t{}\t{}") + "\n# end\n",
    "semicolons": "#id;word1;word2;score;\n" + format_pairs("{n};{};{};{};"),
    "decimal comma": format_pairs("{};{};{}").replace(".", ","),
    "quoted": '"w1","w2","sim"\n' + format_pairs('"{}","{}","{}"'),
    "title": "Ratings, collected in May\n\n,,\nword1,word2,score\n" + format_pairs("{},{},{}") + ",,\n",
    "fourth column": "word1\tword2\tPOS\tSimLex999\tconc(w1)\n" + format_pairs("{}\t{}\tN\t{}\t3.3"),
    "fourth after a number": "word1\tword2\tjudges\tscore\n" + format_pairs("{}\t{}\t13\t{}"),
    "score first": format_pairs("{2}\t{0}\t{1}"),
    "each judge after the mean": format_pairs("{}\t{}\t{}\t7\t{n}"),
    "lemmas": format_pairs("{}-n {}-v {}"),
    "one line with spaces": format_pairs("{}\t{}\t{}").replace("sun\tmoon\t", "sun moon "),
    "gbk": format_pairs("{}\t{}\t{}").encode("gb18030"),
    "gzip": gzip.compress(format_pairs("{}\t{}\t{}").encode()),
}


@pytest.mark.parametrize("form", LAYOUTS)
def test_word_pair_layouts(tmp_path, form):
    benchmark = read_content(tmp_path, LAYOUTS[form])
    assert list(zip(benchmark.first, benchmark.second, benchmark.gold, strict=True)) == PAIRS
    assert (benchmark.name, benchmark.notes) == ("set", ())


@pytest.mark.parametrize("malformed_line", ["cat\tdog", "cat\tdog\tn/a", "cat\t\t3", "new york city 3"])
@pytest.mark.parametrize("line", [1, 3, 6])
def test_malformed_line_is_reported(tmp_path, malformed_line, line):
    rows = LAYOUTS["tabs"].splitlines()
    rows.insert(line - 1, malformed_line)
    if (malformed_line, line) == ("new york city 3", 1):
        assert "line 1 was taken as a title" in read_content(tmp_path, "\n".join(rows)).notes[0]
        return
    with pytest.raises(CorpusvecError, match=rf"set.txt, line {line}: expected two words"):
        read_content(tmp_path, "\n".join(rows))


def test_malformed_row_after_header(tmp_path):
    with pytest.raises(CorpusvecError, match="line 2: expected two words and a score: 'cup,mug,n/a'"):
        read_content(tmp_path, "word1,word2,score\ncup,mug,n/a\n" + format_pairs("{},{},{}"))


def test_unquoted_decimal_comma(tmp_path):
    with pytest.raises(CorpusvecError, match=r"line 2.*decimal comma"):
        read_content(tmp_path, "word1,word2,score\n" + format_pairs("{},{},{}").replace(".", ","))


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_analogies_keep_their_sections(tmp_path, separator):
    first, second, third = map(separator.join, QUESTIONS)
    benchmark = read_content(tmp_path, f": capitals\r\n{first}\r\n\r\n: grammar\r\n{second}\r\n{third}")
    assert (benchmark.questions, benchmark.sections) == (QUESTIONS, ["capitals", "grammar", "grammar"])


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_malformed_analogy_is_reported(tmp_path, separator):
    first, second, third = map(separator.join, QUESTIONS)
    with pytest.raises(CorpusvecError, match="line 4: expected the four words"):
        read_content(tmp_path, f": capitals\n{first}\n{second}\nonly three words\n{third}")


@pytest.mark.parametrize("content", ["", "# nothing\n", "one\ntwo\n", "1\t2\t3\n"])
def test_non_benchmark_is_rejected(tmp_path, content):
    with pytest.raises(CorpusvecError, match=r"set\.txt contains neither"):
        read_content(tmp_path, content)


def test_oversized_file_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(benchmark_loader, "MAX_BYTES", 10)
    with pytest.raises(CorpusvecError, match="larger than"):
        read_content(tmp_path, LAYOUTS["tabs"])


def test_splits_add_similar_vs_related(tmp_path):
    (tmp_path / "WS-SIM.txt").write_text("cup mug 9\nking cabbage 0\n")
    (tmp_path / "WS-REL.txt").write_text("cup coffee 8\nKing cabbage 0\n")
    *splits, test = read_benchmarks([tmp_path])
    assert [split.name for split in splits] == ["WS-REL", "WS-SIM"]
    assert list(zip(test.second, test.gold, strict=True)) == [("mug", 1), ("coffee", 0)]
