"""Crawlers' layouts, several and nested columns, and wikis' JSON dumps. All posts and names are made up."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpusvec.errors import CorpusvecError
from corpusvec.readers.discovery import find_files
from corpusvec.readers.formats import open_reader
from corpusvec.readers.formats.base import NotCorpusError
from corpusvec.readers.settings import DocumentSettings
from tests.dumps import dump_json_lines, read_documents, read_texts, write_file


def open_file(file):
    return open_reader(find_files([str(file)], DocumentSettings())[0][0])


def write_rows(file, file_format, rows):
    if file_format == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), file)
        return file
    if file_format == "csv":
        table = pa.Table.from_pylist(rows).flatten()
        lines = [table.column_names, *(row.values() for row in table.to_pylist())]
        return write_file(file, "".join(",".join(f'"{cell or ""}"' for cell in line) + "\n" for line in lines))
    if file_format == "xml":
        records = ("".join(f"<{key}>{value or ''}</{key}>" for key, value in row.items()) for row in rows)
        return write_file(file, "<rows>" + "".join(f"<row>{record}</row>" for record in records) + "</rows>")
    return write_file(file, json.dumps(rows, indent=1) if file_format == "array" else dump_json_lines(*rows))


FILE_FORMATS = ["csv", "lines", "array", "parquet"]
POSTS = ["今天天气很好", "好消息\n地铁今天通车"]
POST_METADATA = "微博位置：无\n发布时间：2020-01-01 08:00\n点赞数：1\n转发数：0\n评论数：2\n发布工具：无\n\n"
PROFILE = "用户信息：\n用户昵称：某人\n用户id：1\n微博数：2\n关注数：3\n粉丝数：4\n\n微博内容：\n"
MIXED_ROWS = "id,正文,是否原创,源微博id,源微博正文\n1,今天天气很好,True\n3,好消息,False,9,地铁今天通车\n"
CRAWLER_FILES = {
    "short rows.csv": "\ufeff" + MIXED_ROWS,
    "short rows, unnamed": MIXED_ROWS,
    "short header.csv": '\ufeffid,正文,视频url,日期\n0,今天天气很好,,,2025\n1,"好消息\n地铁今天通车",,,2025\n',
    "rows of a later version.csv": "id,正文,日期,是否原创,源用户昵称,源微博正文,源微博日期\n"
    "1\t,今天天气很好,2025,False,0,True\n2\t,好消息,2025,True,1,False,某人,地铁今天通车,2024\n",
    "two runs.csv": '\ufeff微博id,微博正文\nA,今天天气很好\n\ufeff微博id,微博正文\nB,"好消息\n地铁今天通车"\n',
    "weibo-crawler.json": json.dumps(
        {
            "user": {"id": "1", "screen_name": "某人", "description": "简介"},
            "weibo": [{"text": POSTS[0]}, {"text": "好消息", "retweet": {"id": 2, "text": "地铁今天通车"}}],
        }
    ),
    "comment.jsonl": dump_json_lines(
        {"content": POSTS[0]}, {"content": "好消息", "reply_comment": {"text": "地铁今天通车"}}
    ),
    "api.jsonl": dump_json_lines(
        {"mid": "1", "text": POSTS[0]}, {"mid": "2", "text": "好消息", "retweeted_status": {"text": "地铁今天通车"}}
    ),
    "weiboSpider.txt": "".join(f"{PROFILE}{post}\n{POST_METADATA}" for post in POSTS),
    "weiboSpider on Windows.txt": (PROFILE + "".join(f"{post}\n{POST_METADATA}" for post in POSTS)).encode("gbk"),
}


@pytest.mark.parametrize("name", CRAWLER_FILES)
def test_crawler_output(tmp_path, name):
    documents, counts = read_documents(write_file(tmp_path / name, CRAWLER_FILES[name]), lang="zh")
    assert ([row["text"] for row in documents], counts.dropped) == (POSTS, {})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("users.csv", "\ufeff用户id,昵称,简介\n1,某人,爱读书\n"),
        ("creators.csv", "user_id,nickname,gender,desc,follows,fans\n1,某人,,爱读书,1,2\n"),
        (
            "fan.jsonl",
            dump_json_lines({"follower_id": "1", "fan_info": {"nick_name": "某人", "description": "爱读书"}}),
        ),
        ("1.json", json.dumps({"user": {"screen_name": "某人", "description": "爱读书"}, "weibo": []})),
    ],
)
def test_profile_table_is_skipped(tmp_path, name, content):
    with pytest.raises(NotCorpusError, match="is a table of profiles"):
        open_file(write_file(tmp_path / name, content))


def test_posts_are_not_profiles(tmp_path):
    with pytest.raises(CorpusvecError, match="has no text column"):
        open_file(write_file(tmp_path / "posts.csv", "昵称,简介,原文,点赞数\n某人,爱读书,今天天气很好,1\n"))


@pytest.mark.parametrize("file_format", [*FILE_FORMATS, "xml"])
@pytest.mark.parametrize(("title", "markup"), [("", "weibo"), (None, "weibo"), ("天气", "plain")])
def test_empty_titles_imply_weibo(tmp_path, file_format, title, markup):
    file = write_rows(tmp_path / "posts", file_format, [{"id": 1, "text": "今天天气很好 @某人", "标题": title}] * 2)
    assert open_file(file).get_markup("zh") == markup


@pytest.mark.parametrize("file_format", [*FILE_FORMATS, "xml"])
@pytest.mark.parametrize("text_column", [None, ["Title", "abstract"], "title,abstract"])
def test_title_and_abstract(tmp_path, file_format, text_column):
    rows = [{"id": 1, "title": "Cats", "abstract": "They purr"}, {"id": 2, "title": "Dogs", "abstract": None}]
    texts = read_texts(write_rows(tmp_path / "papers", file_format, rows), text_column=text_column)
    assert [text.strip() for text in texts] == ["Cats\nThey purr", "Dogs"]


@pytest.mark.parametrize("file_format", FILE_FORMATS)
def test_nested_key(tmp_path, file_format):
    file = write_rows(tmp_path / "posts", file_format, [{"id": 1, "post": {"words": "hello there"}}] * 2)
    assert read_texts(file, text_column="post.words") == ["hello there"] * 2


@pytest.mark.parametrize("file_format", FILE_FORMATS)
def test_missing_nested_key(tmp_path, file_format):
    file = write_rows(tmp_path / "posts", file_format, [{"id": 1, "post": {"words": "hello there"}}] * 2)
    with pytest.raises(CorpusvecError, match=r"has no column 'post\.body' \(it has .*'post\.words'"):
        read_texts(file, text_column=["post.words", "post.body"])


@pytest.mark.parametrize("file_format", [*FILE_FORMATS, "xml"])
def test_id_column(tmp_path, file_format):
    file = write_rows(
        tmp_path / "posts", file_format, [{"id": 1, "sku": "a", "text": "one"}, {"id": 2, "sku": "b", "text": "two"}]
    )
    assert [row["id"] for row in read_documents(file, id_column="SKU")[0]] == ["a", "b"]


@pytest.mark.parametrize("file_format", [*FILE_FORMATS, "xml"])
def test_missing_id_column(tmp_path, file_format):
    file = write_rows(tmp_path / "posts", file_format, [{"id": 1, "text": "one"}, {"id": 2, "text": "two"}])
    with pytest.raises(CorpusvecError, match=r"has no column 'key'.*documents\.id_column"):
        read_documents(file, id_column="key")


def build_enterprise_page(number, wikitext, namespace=0):
    return {
        "name": "Gato",
        "identifier": number,
        "abstract": "Resumen",
        "namespace": {"identifier": namespace},
        "is_part_of": {"identifier": "eswiki"},
        "article_body": {"html": "<p>No</p>", "wikitext": wikitext},
    }


@pytest.mark.parametrize("file_format", FILE_FORMATS)
def test_wikimedia_enterprise(tmp_path, file_format):
    file = write_rows(
        tmp_path / "pages", file_format, [build_enterprise_page(7, "El [[gato]] duerme.<ref>Libro</ref>")] * 2
    )
    document = read_documents(file, lang="es")[0][0]
    assert [document[name] for name in ("id", "title", "text")] == ["7", "Gato", "El gato duerme."]
    assert open_file(file).lang == "es"


def test_non_articles_are_dropped(tmp_path):
    write_file(
        tmp_path / "enterprise",
        dump_json_lines(build_enterprise_page(1, "Uno"), build_enterprise_page(2, "Dos", namespace=14)),
    )
    page = {"namespace": 0, "wiki": "eswiki", "title": "A", "text": "body {}", "content_model": "css"}
    cirrus = write_file(tmp_path / "cirrus", dump_json_lines({"index": {"_id": "3"}}, page))
    assert read_documents(tmp_path, lang="es")[1].dropped == {"other_namespace": 1, "not_wikitext": 1}
    assert open_file(cirrus).lang == "es"


def test_cirrus_rendered_text(tmp_path):
    text = r"The area {\displaystyle \pi {r}^{2}} grows as x ^ 2 does. ^ Doe (2001). Circles. ^ Retrieved May 2020."
    file = write_file(
        tmp_path / "dump", dump_json_lines({"index": {"_id": "3"}}, {"namespace": 0, "title": "A", "text": text})
    )
    assert read_texts(file)[0].split() == ["The", "area", "grows", "as", "x", "^", "2", "does."]


@pytest.mark.parametrize("file_format", FILE_FORMATS)
def test_finewiki_rendered_text(tmp_path, file_format):
    text = "It costs $5 or $6.\n| Year | Size |\n|---|---|\n| 1 | big |\n"
    text += "So ${\\displaystyle \\frac{a}{b}}$ and $x_i$ hold.\n$$\n\\sum y\n$$"
    file = write_rows(
        tmp_path / "pages", file_format, [{"id": "frwiki/1", "wikiname": "frwiki", "title": "A", "text": text}] * 2
    )
    assert " ".join(read_texts(file)[0].split()) == "It costs $5 or $6. So and hold."
    assert open_file(file).lang == "fr"


@pytest.mark.parametrize(
    "lines",
    [
        [
            "We read the book, review, and left.",
            "They ate the bread, cheese, and fruit.",
            "She took the map, torch, and rope.",
        ],
        ["title, text, notes", "bread, cheese, fruit", "map, torch, rope"],
        ["Yes, sir", "No, madam", "Well, then"],
        ["我们看了,内容,很好。", "他们吃了,面包,很香。", "她拿了,地图,走了。"],
    ],
)
def test_prose_with_commas(tmp_path, lines):
    assert read_texts(write_file(tmp_path / "prose.txt", "\n".join(lines))) == lines
