import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpusvec.errors import CorpusvecError
from tests.dumps import dump_json_lines, read_documents, read_texts, write_file

POSTS = ['今天天气很好,我们去公园\n散步"吧"', "这家餐厅的菜非常好吃"]
QUOTED = '"今天天气很好,我们去公园\n散步""吧"""'


LAYOUTS = {
    "crawler": f"\ufeffid,正文,位置\n1\t,{QUOTED},\n2\t,{POSTS[1]},北京\n",
    "search": f"id;用户昵称;微博正文\r\n1;甲;{QUOTED}\r\n\r\n2;乙;{POSTS[1]}\r\n;;\r\n",
    "gbk": f"mid,text\n1,{QUOTED}\n2,{POSTS[1]}".encode("gbk"),
    "excel": f"Export\n\nID\t Text \n1\t{QUOTED}\n2\t{POSTS[1]}\n".encode("utf-16"),
    "old mac": f"id, text\r1, {QUOTED}\r2, {POSTS[1]}\r".replace("\n", "\r"),
    "spider": dump_json_lines(*({"_id": {"$oid": "a"}, "content": post, "n": float("nan")} for post in POSTS)),
    "array": json.dumps([{"Text": post, "user": {"text": "no"}} for post in POSTS]),
    "strings": json.dumps(POSTS),
    "pretty": "\n".join(json.dumps({"text": post}, indent=2) for post in POSTS),
    "wrapped": json.dumps({"user": {"tags": [{"a": 1}]}, "weibo": [{"text": post} for post in POSTS], "n": 2}),
    "nlpir": '<?xml version="1.0" encoding="UTF-8"?>\n<RECORDS>'
    + "".join(f"<RECORD><id>1</id><article>{post}</article><discuss>0</discuss></RECORD>\n" for post in POSTS)
    + "</RECORDS>",
    "articles": "<posts>" + "".join(f"<article><![CDATA[{post}]]></article>" for post in POSTS) + "</posts>",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_format_detection(tmp_path, layout):
    assert read_texts(write_file(tmp_path / "posts", LAYOUTS[layout]), markup="plain") == POSTS


@pytest.mark.parametrize(
    "lines",
    [
        ["[哈哈]今天真好", "[泪]"],
        ["{{cite}} is a template", "so is {{quote}}"],
        ["We sell images, text, and video", "Call us today", "or write"],
        ["text", "is a word"],
        [",,,", '"', "word " * 50_000],
        ["<3 you all", "<b>bold</b> move"],
        ["# A heading", "1 is a number"],
        ['["Hello" he said]', "and left"],
    ],
)
def test_prose_resembling_other_formats(tmp_path, lines):
    assert read_texts(write_file(tmp_path / "prose.txt", "\n \n".join(lines)), markup="plain") == lines


def test_cirrus_search(tmp_path):
    lines = [
        {"index": {"_type": "_doc", "_id": "5"}},
        {
            "page_id": 5,
            "namespace": 0,
            "title": "猫",
            "text": "猫是动物。 某书",
            "source_text": "猫是[[动物]]。<ref>某书</ref>",
        },
        {"index": {"_id": "6"}},
        {"page_id": 6, "namespace": 1, "title": "猫", "text": "讨论"},
        {"index": {"_id": "7"}},
        {"page_id": 7, "namespace": 0, "title": "家猫", "page_type": "redirect", "redirect_target": {"title": "猫"}},
    ]
    [document], counts = read_documents(write_file(tmp_path / "dump", dump_json_lines(*lines)), lang="zh")
    assert [document[name] for name in ("id", "title", "text", "markup")] == ["5", "猫", "猫是动物。", "wikitext"]
    assert (counts.read.total(), counts.dropped) == (3, {"other_namespace": 1, "redirect": 1})


def test_wikiextractor(tmp_path):
    tagged = '<doc id="1" url="u" title="A "B" & C">\nA "B" & C\n\nR&amp;D &lt; 5\nMore.\n\n</doc>\n'
    write_file(tmp_path / "AA" / "wiki_00", tagged + '<doc id="2" url="u" title="D">\nD\n\n\n</doc>\n')
    write_file(
        tmp_path / "AB" / "wiki_00",
        dump_json_lines({"id": "3", "revid": "1", "url": "", "title": "E", "text": "&amp;"}),
    )
    documents, counts = read_documents(tmp_path)
    records = [(row["id"], row["title"], row["text"].strip()) for row in documents]
    assert records == [("1", 'A "B" & C', "R&D < 5\nMore."), ("3", "E", "&")]
    assert counts.dropped == {"empty": 1}


@pytest.mark.parametrize(
    "column",
    [
        pa.array(["a\nb c", None], pa.large_string()),
        pa.array(["a\nb c", " "]).dictionary_encode(),
        pa.array([b"a\nb c", b""]),
        pa.array([["a", "b c"], None]),
    ],
)
def test_parquet_text_types(tmp_path, column):
    pq.write_table(pa.table({"ID": [7, 8], "Content": column}), tmp_path / "table")
    [document], counts = read_documents(tmp_path / "table")
    assert (document["id"], document["title"], document["text"]) == ("7", None, "a\nb c")
    assert counts.dropped == {"empty": 1}


def test_untitled_chinese_is_weibo(tmp_path):
    write_file(tmp_path / "posts", "好天气 http://t.cn/AbC12\n")
    write_file(tmp_path / "wiki", dump_json_lines({"title": "甲", "text": "见 http://t.cn/AbC12"}))
    post, article = read_documents(tmp_path, lang="zh")[0]
    assert (post["markup"], post["text"].strip()) == ("weibo", "好天气")
    assert (article["markup"], article["text"]) == ("plain", "见 http://t.cn/AbC12")


@pytest.mark.parametrize(
    "content",
    [
        "user,msg\nu,hello there\nv,good bye\n",
        dump_json_lines({"user": "u", "msg": "hello there"}, {"msg": "good bye"}),
    ],
)
def test_unknown_text_column(tmp_path, content):
    file = write_file(tmp_path / "posts", content)
    with pytest.raises(CorpusvecError, match=r"posts has no text column.*'user', 'msg'.*documents.text_column"):
        read_documents(file)
    with pytest.raises(CorpusvecError, match="posts has no column 'body'"):
        read_documents(file, text_column="body")
    assert read_texts(file, text_column="MSG") == ["hello there", "good bye"]


def test_headerless_unquoted_table(tmp_path):
    lines = ['"Hello, he said', "and went on", 'to "the" end', '"Yes" and no']
    file = write_file(tmp_path / "posts.tsv", "".join(f"1\t{line}\n" for line in lines))
    assert read_texts(file, text_column=2) == lines


def test_data_is_not_header(tmp_path):
    with pytest.raises(CorpusvecError, match="has no text column"):
        read_documents(write_file(tmp_path / "posts.csv", "user,kind,msg\nu,text,hello\n7,text,bye\n"))


def test_single_column_table(tmp_path):
    file = write_file(tmp_path / "posts.csv", 'Text\nyes, "no", maybe\n"two,\nlines"\n')
    assert read_texts(file) == ['yes, "no", maybe', "two,\nlines"]


def test_conllu_error_omits_text(tmp_path):
    file = write_file(tmp_path / "trees", "1\ta\t_\t_\t_\t_\t0\troot\t_\t_\n2\tconfidential\n")
    with pytest.raises(CorpusvecError, match="trees: a CoNLL-U line") as error:
        read_documents(file)
    assert "confidential" not in str(error.value)


def test_stray_quote(tmp_path):
    file = write_file(tmp_path / "posts.csv", 'id,text\n1,"open\n2,two\n3,"three"\n4,too,many\n5,five\n')
    documents, counts = read_documents(file, max_bad_share=0.5)
    assert ([row["text"] for row in documents], counts.dropped) == (["two", "three", "five"], {"malformed": 2})


def test_bad_record_limit(tmp_path):
    bad = b'not json\n{"text": "caf\xe9s"}\n{"text": 5}\n{"other": "a"}\n' + b"[" * 100_000 + b"\n"
    file = write_file(
        tmp_path / "posts", bad + dump_json_lines(*({"text": f"niño {index}"} for index in range(495))).encode()
    )
    documents, counts = read_documents(file)
    assert documents[0]["text"] == "niño 0"
    assert counts.dropped == {"malformed": 2, "bad_encoding": 1, "no_text_field": 2}
    assert counts.samples[0] == (str(file), "malformed", 1)
    with pytest.raises(CorpusvecError, match=r"posts: 5 of 500 records are bad.*Record 1 does not parse"):
        read_documents(file, max_bad_share=0.009)


def test_invalid_byte_in_array(tmp_path):
    items = ['{"text": "niño\tpequeño", "n": NaN}'.encode(), b'{"text": "caf\xe9"}', b'{"text": "\\ude00"}']
    file = write_file(tmp_path / "posts", b"[" + b",".join(items + 2 * ['{"text": "mañana"}'.encode()]) + b",]")
    documents, counts = read_documents(file, max_bad_share=0.5)
    assert ([row["text"] for row in documents], counts.dropped) == (
        ["niño\tpequeño", "mañana", "mañana"],
        {"bad_encoding": 1, "empty": 1},
    )


def test_mostly_bad_small_file(tmp_path):
    write_file(tmp_path / "large", "word\n" * 1000)
    write_file(tmp_path / "latin", "él está aquí\n".encode("latin-1"))
    with pytest.raises(CorpusvecError, match=r"latin: 1 of 1 records are bad.*documents.encoding"):
        read_documents(tmp_path, encoding="utf-8")
    assert read_texts(tmp_path)[-1] == "él está aquí"


@pytest.mark.parametrize(
    "content",
    [
        '{"text": "one"}\n{"text": "tw',
        '[{"text": "one"}, {"text": "tw',
        'id,text\n1,one\n2,"tw',
        "<r><p><text>one</text></p><p><text>tw",
        '<doc id="1" url="" title="A">\none\n</doc>\n<doc id="2" url="" title="B">\ntw',
    ],
)
def test_truncated_record(tmp_path, content):
    file = write_file(tmp_path / "posts", content)
    with pytest.raises(CorpusvecError, match="posts is truncated"):
        read_documents(file)
    [document], counts = read_documents(file, partial=True)
    assert (document["text"], counts.dropped) == ("one", {"cut_off": 1})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the corpus is empty: there is no record in .*posts"),
        (b'{"text": ""}\n', r"the corpus is empty: every record in .*posts was dropped \(1 empty\)"),
        (b"PK\x03\x04....", "posts is a ZIP archive"),
        (b"PAR1 and no more", "posts is damaged or truncated"),
        (b'[{"text": "a"}, {oops: 1}, {"text": "b and more"}]', "posts is not valid JSON after record 1"),
        (b"1\ta\t_\t_\t_\t_\t0\troot\t_\t_\n2\tb\n", "posts: a CoNLL-U line"),
    ],
)
def test_unreadable_file_errors(tmp_path, content, cause):
    with pytest.raises(CorpusvecError, match=cause):
        read_documents(write_file(tmp_path / "posts", content))
