import pyarrow as pa
import pytest

from corpusvec.errors import CorpusvecError
from corpusvec.text import conllu


def format_line(number, form, head="_", label="_", tag="_"):
    return f"{number}\t{form}\t_\t{tag}\t_\t_\t{head}\t{label}\t_\t_\n"


SPANISH = (
    "# text = Vino del mar\n"
    + format_line(1, "Vino", 0, "root", "VERB")
    + format_line("2-3", "del")
    + format_line(2, "de", 4, "case", "ADP")
    + format_line(3, "el", 4, "det", "DET")
    + format_line("3.1", "es")
    + format_line(4, "mar", 1, "obl", "NOUN")
    + "\n"
)


def test_non_word_lines_are_skipped():
    texts = pa.array(
        [
            SPANISH + format_line(1, "#", 0, "root").replace("\n", "\r\n"),
            "# nothing\n",
            format_line(1, "5 000", 0, "root"),
        ]
    )
    assert conllu.parse_forms(texts).to_pylist() == [[["Vino", "de", "el", "mar"], ["#"]], [], [["5 000"]]]
    trees = conllu.parse_trees(texts)
    assert trees.nest_values(pa.array(trees.heads)).to_pylist() == [[[0, 4, 4, 1], [0]], [], [[0]]]
    assert trees.labels.to_pylist()[:4] == ["root", "case", "det", "obl"]
    assert trees.tags.to_pylist()[:2] == ["VERB", "ADP"]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("1\tword\t_\n", "10 tab-separated columns"),
        (format_line(2, "word", 0), "neither 1 nor the previous ID"),
        (format_line(1, "a", 0) + format_line(3, "word", 1), "neither 1 nor the previous ID"),
        (format_line(1, "word"), "no head"),
        (format_line(1, "word", 1), "no head"),
        (format_line(1, "word", 2), "no head"),
    ],
)
def test_invalid_line(text, problem):
    with pytest.raises(CorpusvecError, match=problem) as error:
        conllu.parse_trees(pa.array([format_line(1, "fine", 0), text]))
    assert "word" not in str(error.value)


def test_leading_empty_node():
    assert conllu.parse_forms(pa.array([format_line("0.1", "gone") + format_line(1, "word", 0)])).to_pylist() == [
        [["word"]]
    ]


def test_forms_need_no_heads():
    assert conllu.parse_forms(pa.array([format_line(1, "word")])).to_pylist() == [[["word"]]]
