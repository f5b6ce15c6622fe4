from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpusvec.errors import CorpusvecError
from corpusvec.group_names import resolve_groups
from tests.corpora import read_stored_rows
from tests.dumps import build_dump, build_page, dump_json_lines, write_file

SPIDER_POST = "{}\n微博位置：无\n发布时间：{} 10:00\n点赞数：0\n转发数：0\n评论数：0\n发布工具：无\n\n"


@pytest.fixture
def read_groups(run_pipeline, tmp_path):
    def read_groups(column, *settings):
        settings = (f"documents.group_column={column}", *settings)
        outputs = run_pipeline(tmp_path, *settings, until="documents")
        return {row["text"]: row["group"] for row in read_stored_rows(outputs["documents"])}, outputs["documents"]

    return read_groups


@pytest.mark.parametrize(
    ("name", "content", "column"),
    [
        ("a.csv", "text,Day\none,1954-03-07\ntwo,7 May 1979\n", "day"),
        ("a.jsonl", dump_json_lines({"text": "one", "m": {"t": 1954}}, {"text": "two", "m": {"t": 1979}}), "m.t"),
        ("a.xml", '<r><d y="1954"><text>one</text></d><d y="1979"><text>two</text></d></r>', "y"),
        ("a.xml", "<r><d><y>1954</y><text>one</text></d><d><y>1979</y><text>two</text></d></r>", "y"),
        ("a.xml", build_dump(build_page(1, "one", year=1954), build_page(2, "two", year=1979)), "timestamp"),
        (
            "a.txt",
            "用户信息：\n用户昵称：甲\n\n微博内容：\n"
            + SPIDER_POST.format("one", "1954-03-07")
            + SPIDER_POST.format("two", "1979-01-01"),
            "发布时间",
        ),
    ],
    ids=["csv", "json", "attribute", "element", "dump", "spider"],
)
def test_formats(read_groups, tmp_path, name, content, column):
    write_file(tmp_path / name, content)
    assert read_groups(column, "documents.group_by=year")[0] == {"one": "1954", "two": "1979"}


def test_parquet_dates(read_groups, tmp_path):
    pq.write_table(pa.table({"text": ["one", "two"], "m": [{"d": date(1954, 3, 7)}, None]}), tmp_path / "a.parquet")
    assert read_groups("m.d", "documents.group_by=month")[0] == {"one": "1954-03", "two": None}


def test_paths(read_groups, tmp_path):
    write_file(tmp_path / "left/1954.txt", "one\n")
    write_file(tmp_path / "right/1979.txt", "two\n")
    assert read_groups("directory")[0] == {"one": "left", "two": "right"}
    assert read_groups("path", "documents.group_by=year")[0] == {"one": "1954", "two": "1979"}


def test_earliest_copy_is_kept(read_groups, tmp_path):
    rows = [f"{index}{year},copy {index},{year}\n" for index in range(20) for year in ("1979", "", "1954", "2001")]
    write_file(tmp_path / "a.csv", "id,text,year\n" + "".join(rows))
    assert read_groups("year")[1].counters["groups"] == {"1954": 20}


def test_ungrouped_documents_are_counted(read_groups, tmp_path, caplog):
    write_file(tmp_path / "a.csv", "text,day\none,1954-03-07\ntwo,\nthree,昨天\n")
    counters = read_groups("day", "documents.group_by=day")[1].counters
    assert (counters["groups"], counters["ungrouped"], counters["unreadable_dates"]) == ({"1954-03-07": 1}, 2, 1)
    assert "2 documents are in no group" in caplog.text


@pytest.mark.parametrize(
    ("column", "message"), [("day", "a.csv: the date '03/07/2020'"), ("dia", "a.csv has no column")]
)
def test_unusable_column(read_groups, tmp_path, column, message):
    write_file(tmp_path / "a.csv", "text,day\none,03/07/2020\n")
    with pytest.raises(CorpusvecError, match=message):
        read_groups(column, "documents.group_by=month")


def test_ranges():
    months = ["1955-01", "1954-11", "1954-03", "1956-02"]
    assert resolve_groups("1954", months) == ["1954-03", "1954-11"]
    assert resolve_groups("1954-04..1955", months) == ["1954-11", "1955-01"]
    assert resolve_groups("9..", ["8", "9", "10"]) == ["9", "10"]
    for name in ("1960", "1954-03-02..", "x..y", ""):
        with pytest.raises(CorpusvecError):
            resolve_groups(name, months)
