import bz2
from collections import Counter
from xml.etree import ElementTree

import pytest

from corpusvec.bundled import get_gensim_data_path, get_sample_dump_path
from corpusvec.errors import CorpusvecError
from tests.dumps import (
    FOOTER,
    build_dump,
    build_header,
    build_page,
    build_revision,
    read_documents,
    read_texts,
    write_file,
)

REAL_DUMPS = [
    get_sample_dump_path(),
    *map(get_gensim_data_path, ["bgwiki-latest-pages-articles-shortened.xml.bz2", "enwiki-table-markup.xml.bz2"]),
]


@pytest.mark.slow
@pytest.mark.parametrize("path", REAL_DUMPS, ids=lambda path: path.name[:12])
def test_agrees_with_elementtree(tmp_path, path):
    content = bz2.decompress(path.read_bytes())
    articles = []
    dropped = Counter()
    for element in ElementTree.fromstring(content).iterfind("{*}page"):
        if element.findtext("{*}ns") != "0":
            dropped["other_namespace"] += 1
        elif element.find("{*}redirect") is not None:
            dropped["redirect"] += 1
        else:
            articles.append(tuple(map(element.findtext, ["{*}id", "{*}title", "{*}revision/{*}text"])))
    for file, size in [(path, 10**8), (path, 150_000), (write_file(tmp_path / "dump", content), 50_001)]:
        documents, counts = read_documents(file, markup="plain", split_bytes=size)
        assert sorted((row["id"], row["title"], row["text"]) for row in documents) == sorted(articles)
        assert counts.dropped == dropped


def test_pages_filtered_by_elements(tmp_path):
    pages = [
        build_page(1, ""),
        build_page(2, "A film.", title="Talk: The Film"),
        build_page(3, "Chat.", title="Chat", ns=1),
        build_page(4, "#WEITERLEITUNG [[Cat]]", redirect="Cat"),
        build_page(5, "#1 [[hit]] song."),
    ]
    documents, counts = read_documents(write_file(tmp_path / "dump", build_dump(*pages)), markup="plain")
    assert [document["id"] for document in documents] == ["2", "5"]
    assert counts.dropped == {"empty": 1, "other_namespace": 1, "redirect": 1}


def test_old_schema_filtering(tmp_path):
    pages = [
        build_page(1, "Chat.", title="Talk:Cat", ns=None),
        build_page(2, "A film.", title="Alien: The Film", ns=None),
        build_page(3, "#REDIRECCIÓN [[Gato]]", ns=None),
        build_page(4, "Speech.", title="Talk", ns=None),
    ]
    assert read_texts(write_file(tmp_path / "dump", build_dump(*pages)), markup="plain") == ["A film.", "Speech."]


def test_newest_revision(tmp_path):
    history = build_page(
        1, "Old.", year=2001, more=build_revision("New.", 5, 2019) + build_revision("Imported.", 9000, 2002)
    )
    assert read_texts(write_file(tmp_path / "dump", build_dump(history)), markup="plain") == ["New."]


def test_entities_are_resolved_once(tmp_path):
    escaped = "&amp;lt; &#38;gt; &#x732B; &apos;a&quot; <![CDATA[<b>&amp;]]>"
    content = build_dump(build_page(1, "X"), build_page(2, "&lt; < > &amp;")).replace(b">X<", f">{escaped}<".encode())
    assert read_texts(write_file(tmp_path / "dump", content), markup="plain") == [
        "&lt; &gt; 猫 'a\" <b>&amp;",
        "&lt; < > &amp;",
    ]


def test_localized_namespaces(tmp_path):
    file = write_file(
        tmp_path / "dump", build_dump(build_page(1, "{{Infobox cat|a=b}}[[Fitxer:A b|thumb|Caption]]A [[cat]]."))
    )
    documents, counts = read_documents(file)
    assert [document["text"].strip() for document in documents] == ["A cat."]
    assert [name.lower() for name in counts.templates] == ["infobox cat"]


@pytest.mark.parametrize(("ending", "truncated_count"), [("", 0), ("<page><title>Ha", 1)])
@pytest.mark.parametrize("size", [40, 10**6])
def test_truncation_at_stream_boundary(tmp_path, ending, truncated_count, size):
    streams = [build_header(), build_page(1, "One."), build_page(2, "Two.") + ending]
    file = write_file(tmp_path / "dump.xml-p1p2.bz2", b"".join(bz2.compress(part.encode()) for part in streams))
    with pytest.raises(CorpusvecError, match=r"dump.xml-p1p2.bz2 is truncated.*documents.partial"):
        read_documents(file, split_bytes=size, markup="plain")
    documents, counts = read_documents(file, split_bytes=size, partial=True, markup="plain")
    assert (len(documents), counts.dropped["cut_off"]) == (2, truncated_count)


def test_incomplete_pages(tmp_path):
    pages = [
        "<page><title>No revision</title><ns>0</ns></page>",
        build_page(1, "No opening tag.").replace("<page>", ""),
        build_page(2, "No title.").replace("<title>Page 2</title>", ""),
        "<page><title>No ids</title><revision><text>Kept.</text></revision></page>",
        build_page(3, "#redirect [[Cat]]"),
    ]
    documents, counts = read_documents(
        write_file(tmp_path / "dump", build_dump(*pages)), markup="plain", max_bad_share=0.5
    )
    assert [document["text"] for document in documents] == ["Kept."]
    assert counts.dropped == {"empty": 1, "malformed": 2, "redirect": 1}


def test_malformed_page_is_isolated(tmp_path):
    pages = [
        build_page(1, "One.").replace("</page>", ""),
        build_page(2, "Two."),
        build_page(3, "Three.").replace("</text>", ""),
    ]
    content = build_header() + "".join(pages) + build_page(4, "Four.") + build_page(5, "Five.") + FOOTER + "stray text"
    documents, counts = read_documents(write_file(tmp_path / "dump", content), markup="plain", max_bad_share=0.5)
    assert [document["text"] for document in documents] == ["Two.", "Four.", "Five."]
    assert counts.dropped == {"malformed": 2}


def test_malformed_page_with_invalid_bytes(tmp_path):
    pages = [build_page(1, "DAMAGED").replace("</page>", ""), build_page(2, "Two."), build_page(3, "Three.")]
    file = write_file(tmp_path / "dump", build_dump(*pages).replace(b"DAMAGED", b"\xff"))
    _, counts = read_documents(file, encoding="utf-8", markup="plain", max_bad_share=0.5)
    assert counts.dropped == {"malformed": 1}


def test_other_content_models(tmp_path):
    models = {"wikitext": "Prose.", "css": "a {color: red}", "json": '{"a": 1}', "Scribunto": "return p"}
    pages = [build_page(1, text).replace("<text", f"<model>{model}</model><text") for model, text in models.items()]
    documents, counts = read_documents(
        write_file(tmp_path / "dump", build_dump(*pages, build_page(2, "No model."))), markup="plain"
    )
    assert ([row["text"] for row in documents], counts.dropped) == (["Prose.", "No model."], {"not_wikitext": 3})


def test_oversized_namespace_key(tmp_path):
    content = build_dump(build_page(1, "Words.")).replace(b'key="1"', b'key="%b"' % (b"1" * 5000))
    assert read_texts(write_file(tmp_path / "dump.xml", content)) == ["Words."]
