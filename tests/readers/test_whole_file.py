import gzip
import json
import random
import textwrap

import pytest
from gensim.test.utils import datapath

from corpusvec.errors import CorpusvecError
from corpusvec.readers.formats import prose
from corpusvec.text.markup import html_blocks
from tests.dumps import read_documents, read_texts, write_file

NOTES = """# Owning things

_Ownership_ is a set of **rules** that say how a program
manages [memory](https://example.org/m).

```
let zork = 1;
```
"""
PAGE = """<!DOCTYPE html><html lang="en"><head><title>Site</title><style>p {color: red}</style></head>
<body><header>Logo</header><nav><ul><li>Home<li>About</ul></nav>
<h1>Rivers</h1><p>The <b>Nile</b>&nbsp;flows
north &amp; <a href="/sea">meets</a> the sea.<br>It is lo<i>ng</i>.<!-- todo -->
<script>if (a < b) track()</script><pre>code()</pre><table><tr><td>One<td>Two</table>
<p>长江流经
四川。<footer>Copyright</footer>"""
CHINESE = "江水从雪山流下，经过峡谷和平原，最后流入大海。两岸的人们种稻捕鱼，修建了许多城市和港口。" * 5


@pytest.fixture(scope="module")
def news():
    """Real articles, one a line."""
    with open(datapath("lee_background.cor"), encoding="utf-8") as file:
        return [" ".join(line.split()) for line in file if "<" not in line]


def wrap_paragraphs(paragraphs, width=72, separator="\n\n", **options):
    options |= {"break_on_hyphens": False, "break_long_words": False}
    return separator.join(textwrap.fill(paragraph, width, **options) for paragraph in paragraphs) + "\n"


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("notes.md", NOTES, "Owning things\nOwnership is a set of rules that say how a program manages memory."),
        ("post.MD", "\ufeff---\r\nlayout: post\r\n---\r\nOne\r\ntwo.[^a]\r\n\r\n[^a]: Note.", "One two.\nNote."),
        (
            "a.md.gz",
            gzip.compress(b"- ![alt](a.png)Use `ls`\n- Then $x_i^2$ <b>go</b>{% toc %}", mtime=0),
            "Use ls\nThen go",
        ),
        ("table.md", "| id | text |\n|---|---|\n| 1 | It costs $5 or $6 |", "id\ntext\n1\nIt costs $5 or $6"),
        ("index.html", PAGE, "Rivers\nThe Nile flows north & meets the sea.\nIt is long.\nOne\nTwo\n长江流经四川。"),
        ("saved", "<html><div>Menu</div><main><p>Only this.</p></main>", "Only this."),
        ("part.htm", "<p>El niño está en la estación.</p>".encode("cp1252"), "El niño está en la estación."),
    ],
)
def test_page_is_one_document(tmp_path, name, content, expected):
    write_file(tmp_path / "guide" / name, content)
    [document], counts = read_documents(tmp_path, lang="zh")
    assert (document["id"], document["text"], counts.read.total()) == (f"guide/{name}", expected, 1)


def test_id_is_relative_path(tmp_path):
    files = [write_file(tmp_path / directory / "notes.md", directory) for directory in ("a", "b")]
    assert [row["id"] for row in read_documents(*files)[0]] == ["a/notes.md", "b/notes.md"]
    assert [row["id"] for row in read_documents(files[0])[0]] == ["notes.md"]


@pytest.mark.parametrize("tag", ["<div>", "<ul><li>", "<b id=1>"])
def test_deeply_nested_html(tmp_path, tag):
    page = "<p>First.</p>" + tag * 5 * html_blocks.MAX_DEPTH + "Deep.<script>track()</script>"
    assert read_texts(write_file(tmp_path / "deep.html", page)) == ["First.\nDeep."]


def test_failed_download_is_rejected(tmp_path):
    with pytest.raises(CorpusvecError, match=r"dump.xml.bz2 is a web page"):
        read_documents(write_file(tmp_path / "dump.xml.bz2", "<!DOCTYPE html><html><body>404</body></html>"))


def test_html_in_cells(tmp_path):
    reviews = 'Id,Summary,Text\n1,Great,"Tasty.<br /><br />I <a href=""http://x.com/y"">love</a> it"\n2,Sums,3 < 5\n'
    file = write_file(tmp_path / "reviews.csv", reviews)
    assert read_texts(file, text_column="Text") == ["Tasty.\nI love it", "3 < 5"]
    assert "<br />" in read_texts(file, markup="plain")[0]


@pytest.mark.parametrize(
    ("cell", "lang", "expected"),
    [
        ("Fish &amp; chips.<br /><BR> Good.", "en", "Fish & chips.\nGood."),
        ("a<b and c>d, List<String>", "en", "a<b and c>d, List<String>"),
        ("A <script> or <!-- opens.<br>If a<b then\nstop.", "en", "A <script> or <!-- opens.\nIf a<b then\nstop."),
        ("<p>One\nline.</p><pre><code>x = 1</code></pre><style>p {}</style><P>Two.", "en", "One line.\nTwo."),
        ("<h2>标题</h2><p><strong>今天</strong>天气好 @某人</p>", "zh", "标题\n今天天气好"),
    ],
)
def test_literal_tags_in_cells(tmp_path, cell, lang, expected):
    assert read_texts(write_file(tmp_path / "posts", json.dumps({"text": cell})), lang=lang) == [expected]


@pytest.mark.parametrize("width", [40, 60, 72, 80, 120])
def test_paragraphs_are_unwrapped(tmp_path, news, width):
    for number in range(0, 60, 3):
        paragraphs = ["A Heading", *news[number : number + 3]]
        [document], _ = read_documents(write_file(tmp_path / "story.txt", wrap_paragraphs(paragraphs, width)))
        assert document["id"] == "story.txt"
        assert document["text"].split() == " ".join(paragraphs).split()
        assert document["text"].count("\n") == 3


def test_indented_paragraphs(tmp_path, news):
    assert read_texts(
        write_file(tmp_path / "en", wrap_paragraphs(news[:3], separator="\r\n", initial_indent="   "))
    ) == ["\n".join(news[:3])]


def test_indented_chinese_paragraphs(tmp_path):
    lines = textwrap.wrap(f"　　{CHINESE}", 35, drop_whitespace=False)
    file = write_file(tmp_path / "zh", "\n".join(["长江", *lines, *lines]).encode("gb18030"))
    assert read_texts(file, lang="zh") == [f"长江\n{CHINESE}\n{CHINESE}"]


def test_line_end_hyphens(tmp_path):
    text = "The committee met on Monday in the hall of the well-\n"
    text += "known school by the river, and the whole of the com-\nmittee voted."
    [document_text] = read_texts(write_file(tmp_path / "minutes", text))
    assert document_text.endswith("well-known school by the river, and the whole of the committee voted.")


def test_posts_are_not_joined(tmp_path, news):
    rng = random.Random(0)
    sentences = [sentence.strip() for article in news for sentence in article.split(". ") if sentence.strip()]
    kinds = [
        news,
        sentences,
        [sentence.lower() for sentence in sentences],
        [textwrap.shorten(sentence, 60, placeholder="") for sentence in sentences],
        [rng.choice([str, str.lower])(textwrap.shorten(article, rng.randint(20, 140))) for article in news],
        [CHINESE[start : start + rng.randint(18, 23)] for start in range(150)],
        [CHINESE[start : start + rng.randint(5, 60)] for start in range(150)],
    ]
    few = ["Nice day at the market with all my friends", "what a game last night!", "See you soon."]
    assert read_texts(write_file(tmp_path / "few.txt", "\n".join(few))) == few
    for posts in kinds:
        for count in (8, 30, len(posts)):
            lines = rng.sample(posts, count)
            assert read_texts(write_file(tmp_path / "posts.txt", "\n".join(lines))) == lines


def test_format_overrides_detection(tmp_path, news):
    assert len(read_texts(write_file(tmp_path / "a.txt", wrap_paragraphs(news[:1])), format="text")) > 5
    assert read_texts(write_file(tmp_path / "b.txt", "Title\nOne.\n\nTwo."), format="prose") == ["Title\nOne.\nTwo."]


def test_passages_are_split_invariant(tmp_path, news, monkeypatch):
    monkeypatch.setattr(prose, "MAX_DOCUMENT_BYTES", 1000)
    file = write_file(tmp_path / "books.txt", wrap_paragraphs(news[:20]).replace("\n", "\r\n"))
    passages = read_texts(file)
    assert len(passages) >= 20
    assert " ".join(passages).split() == " ".join(news[:20]).split()
    assert read_texts(file, split_bytes=700) == passages


def test_invalid_byte_keeps_document(tmp_path):
    assert read_texts(write_file(tmp_path / "a.md", "Él está aquí.".encode() + b"\xff Fin."), encoding="utf-8") == [
        "Él está aquí. Fin."
    ]


def test_wrong_encoding_is_bad(tmp_path):
    with pytest.raises(CorpusvecError, match="1 of 1 records are bad"):
        read_documents(write_file(tmp_path / "b.md", "Él está aquí, allá.".encode("cp1252")), encoding="utf-8")


@pytest.mark.parametrize("split_bytes", [7, 10**6])
def test_mixed_files_keep_order(tmp_path, split_bytes):
    kinds = [("md", "*page* {}"), ("txt", "page {}"), ("html", "<p>page {}"), ("jsonl", '{{"text": "page {}"}}')]
    files = [
        write_file(tmp_path / f"{index:02}.{kinds[index % 4][0]}", kinds[index % 4][1].format(index))
        for index in range(20)
    ]
    documents, counts = read_documents(tmp_path, split_bytes=split_bytes, slots=3)
    assert [(row["source"], row["text"]) for row in documents] == [
        (str(file), f"page {index}") for index, file in enumerate(files)
    ]
    assert counts.read == dict.fromkeys(map(str, files), 1)
