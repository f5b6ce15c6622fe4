"""Nested JSON, XML, CSV and Parquet: all text is read or counted, or the file is rejected. All texts are made up."""

import csv
import json
import random
import re
from xml.sax.saxutils import quoteattr

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.tools.record_ids import with_record_ids
from corpusvec.readers import stream
from corpusvec.readers.preflight import open_corpus
from corpusvec.readers.settings import DocumentSettings
from corpusvec.readers.splits import plan_tasks
from tests.dumps import read_documents, read_texts, write_file

ONE = "The kettle is broken."
TWO = "Bring a ladder tomorrow."
QUIZ = {"data": [{"paragraphs": [{"context": text, "qas": [{"answers": [{"text": "a"}]}]}]} for text in (ONE, TWO)]}
CHATS = [{"messages": [{"role": "user", "content": ONE}, {"role": "assistant", "content": TWO}]}] * 2


def dump_lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


def read_ids(file):
    tasks = with_record_ids(plan_tasks(open_corpus([str(file)], DocumentSettings()).readers, 1), map)
    batches = (batch for task in tasks for split in task for batch in split.reader.read(split.file_range))
    return [(row["id"], row["text"]) for batch in batches for row in batch.to_pylist()]


SPANS = ["The ", {"type": "bold", "text": "kettle"}, " is broken."]
FILES = {
    "groups": json.dumps({"chats": [{"messages": [{"id": 1, "text": text}]} for text in (ONE, TWO)]}),
    "splits": json.dumps({"train": [{"text": ONE}], "test": [{"text": TWO}]}),
    "id map": json.dumps({"d1": {"text": ONE}, "d2": {"text": TWO}}),
    "spans": json.dumps([{"text": SPANS, "text_entities": [{"type": "bold", "text": "kettle"}]}, {"text": TWO}]),
    "other key": dump_lines([{"text": ONE}, {"body": TWO}]),
    "lone surrogate": dump_lines([{"text": ONE + "\ud83c"}, {"text": TWO}]),
    "tweets v1": dump_lines(
        [
            {"text": "The ket…", "extended_tweet": {"full_text": ONE}},
            {"text": "RT @a: Bri…", "retweeted_status": {"text": TWO}},
        ]
    ),
    "tweets v2": dump_lines(
        {"data": [{"id": "1", **tweet}], "includes": {"users": [{"description": "I like long walks " * 9}]}}
        for tweet in ({"text": "The kettle is…", "note_tweet": {"text": ONE}}, {"text": TWO})
    ),
    "record kinds": f"<a><post><text>{ONE}</text></post><comment><text>{TWO}</text></comment></a>",
    "attributes": f'<a><row Id="1" Body="{ONE}"/><row Id="2" Body="{TWO}"/></a>',
    "inline": "<a><b><text>The <i>ket</i>tle is\n broken.</text></b>"
    "<b><text><s><w>Bring</w><w>a</w> <w>ladder</w><w>tomorrow</w><pc>.</pc></s></text></b></a>",
    "atom": '<feed xmlns="urn:a"><title>My own feed</title>'
    f"<entry><title/><summary>The…</summary><content>{ONE}</content></entry>"
    f"<entry><title/><summary>{TWO}</summary></entry></feed>",
    "sgml": f"<DOC><X N=1>a & b < c</X><TEXT>{ONE}</TEXT></DOC>\n<DOC><TEXT>{TWO}<br></TEXT></DOC>",
    "crawler time": f"id,正文,日期\n2021-03-04 05:06:07\n1,{ONE},2021\n2,{TWO},2021\n",
}


@pytest.mark.parametrize("name", FILES)
def test_every_record_is_read(tmp_path, name):
    documents, counts = read_documents(write_file(tmp_path / "corpus", FILES[name]))
    assert ([row["text"] for row in documents], counts.dropped) == ([ONE, TWO], {})


def test_ambiguous_field_lists_candidates(tmp_path):
    with pytest.raises(CorpusvecError, match=r"text_column=paragraphs\.context reads 'The kettle"):
        read_documents(write_file(tmp_path / "quiz", json.dumps(QUIZ)))


def test_key_matches_at_any_depth(tmp_path):
    assert read_texts(write_file(tmp_path / "quiz", json.dumps(QUIZ)), text_column="context") == [ONE, TWO]


@pytest.mark.parametrize("text_column", [None, "messages.content"])
def test_key_reaches_through_lists(tmp_path, text_column):
    write_file(tmp_path / "lines", dump_lines(CHATS))
    pq.write_table(pa.Table.from_pylist(CHATS), tmp_path / "table")
    assert read_texts(tmp_path, text_column=text_column) == [f"{ONE}\n{TWO}"] * 4


def test_pubmed_metadata_is_not_text(tmp_path):
    article = (
        f"<MedlineCitation><PMID>7</PMID><Article><ArticleTitle>Tea</ArticleTitle><Abstract><AbstractText>{ONE}"
        f"</AbstractText><AbstractText>{TWO}</AbstractText></Abstract><Language>eng</Language></Article>"
        "</MedlineCitation>"
    )
    assert read_ids(write_file(tmp_path / "corpus", f"<Set>{article}</Set>")) == [("7", f"Tea\n{ONE}\n{TWO}")]


def test_entities_are_not_expanded(tmp_path):
    other = write_file(tmp_path / "other", "outside")
    prolog = f'<!DOCTYPE a [<!ENTITY x SYSTEM "{other}"><!ENTITY y "inside">]>'
    assert read_texts(write_file(tmp_path / "a.xml", prolog + "<a><text>b&x;c&y;&eacute;</text></a>")) == ["b c é"]


@pytest.mark.parametrize(("opening", "core", "closing"), [('{"a": ', f'{{"text": "{ONE}"}}', "}"), ("<a>", "", "</a>")])
def test_nesting_limit(tmp_path, opening, core, closing):
    core = core or f"<text>{ONE}</text>"
    assert read_texts(write_file(tmp_path / "corpus", opening * 198 + core + closing * 198)) == [ONE]
    with pytest.raises(CorpusvecError, match="nested more than 200 levels"):
        read_documents(write_file(tmp_path / "corpus", opening * 5000 + core + closing * 5000))


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", 'text\na\n""\ntext\n', [("1", "a"), ("2", ""), ("3", "text")]),
        ("a.xml", "<r><text>a</text><text/><text>c</text></r>", [("1", "a"), ("2", ""), ("3", "c")]),
        ("a.xml", '<r><p id="3"><by><id>9</id></by><text>a</text></p></r>', [("3", "a")]),
        ("a.json", json.dumps({"d1": {"text": "a"}, "d2": {"text": "b"}}), [("d1", "a"), ("d2", "b")]),
    ],
)
def test_record_ids(tmp_path, name, content, expected):
    assert read_ids(write_file(tmp_path / name, content)) == expected


def test_unread_field_is_no_record(tmp_path):
    file = write_file(
        tmp_path / "corpus", dump_lines([{"text": "a"}] * 300 + [{"text": "b", "note": ONE}, {"text": "c"}])
    )
    assert read_documents(file)[1].dropped == {"unread_field:note": 1}
    assert read_ids(file)[-2:] == [("301", "b"), ("302", "c")]


def test_host_csv_limit_is_unchanged(tmp_path):
    limit = csv.field_size_limit()
    assert read_texts(write_file(tmp_path / "a.csv", f'id,text\n1,"{"a" * 200_000}"\n')) == ["a" * 200_000]
    assert csv.field_size_limit() == limit


def generate_value(rng, markers, depth=0):
    """Return a random object whose sentences each have a new marker word."""
    value = {}
    for key in rng.sample(["text", "text", "body", "note", "items", "parts"], rng.randint(1, 3)):
        if key in ("items", "parts") and depth < 3:
            value[key] = [generate_value(rng, markers, depth + 1) for _ in range(rng.randint(1, 3))]
        elif key not in value:
            markers[marker := f"marker{len(markers)}x"] = key
            value[key] = f"we saw the {marker} today"
    return value


def dump_element(name, value, rng):
    if isinstance(value, list):
        return "".join(dump_element(name, item, rng) for item in value)
    if isinstance(value, str):
        return f"<{name}>{value.replace('saw', rng.choice(['saw', '<i>saw</i>']))}</{name}>"
    attribute = f" note={quoteattr(value['note'])}" if "note" in value else ""
    children = "".join(dump_element(key, item, rng) for key, item in value.items() if key != "note")
    return f"<{name}{attribute}>{children}</{name}>"


def dump_table(records):
    names = ["id", "text", "body", "note"]
    return "\n".join(",".join(str(row.get(name, "")) for name in names) for row in [{n: n for n in names}, *records])


@pytest.mark.parametrize("form", ["jsonl", "json", "xml", "csv"])
@pytest.mark.parametrize("plain_count", [0, 1200])
def test_markers_are_read_or_reported(tmp_path, monkeypatch, form, plain_count):
    monkeypatch.setattr(stream, "RECORD_BLOCK_BYTES", 20_000)
    accepted_count = 0
    for seed in range(12 if plain_count else 40):
        rng = random.Random(seed)
        markers = {}
        records = [{"id": "1", "text": "an ordinary sentence of the first records"}] * plain_count
        records += [generate_value(rng, markers, 3 if form == "csv" else 0) for _ in range(rng.randint(2, 4))]
        content = {
            "jsonl": dump_lines(records),
            "json": json.dumps(rng.choice([records, {"first": records[:-1], "second": {"rows": records[-1:]}}])),
            "xml": f"<rows>{dump_element('row', records, rng)}</rows>",
            "csv": dump_table(records),
        }[form]
        file = write_file(tmp_path / f"corpus.{form}", content)
        try:
            [reader] = open_corpus([str(file)], DocumentSettings()).readers
        except CorpusvecError:
            continue
        accepted_count += 1
        rows = [row for batch in reader.read(stream.FileRange()) for row in batch.to_pylist()]
        read_markers = set(re.findall(r"marker\d+x", " ".join(row["text"] for row in rows if not row["dropped"])))
        reported = " ".join([*reader.unread_fields, *(row["dropped"] or "" for row in rows)])
        for marker in set(re.findall(r"marker\d+x", content)) - read_markers:
            assert markers[marker] in reported or "no_text_field" in reported, (seed, marker)
    assert accepted_count >= 10
