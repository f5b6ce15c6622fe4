"""Writes small MediaWiki dumps, and reads files as the documents stage does."""

import json
from xml.sax.saxutils import escape, quoteattr

from corpusvec.readers.documents import read_records, select_documents
from corpusvec.readers.preflight import open_corpus
from corpusvec.readers.record_stats import RecordCounts
from corpusvec.readers.settings import DocumentSettings
from corpusvec.readers.splits import plan_tasks_by_markup

FOOTER = "</mediawiki>\n"


def build_header(host="en.example.org"):
    return (
        '<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11">\n'
        f"<siteinfo><base>https://{host}/wiki/Main</base><namespaces>\n"
        '<namespace key="0" /><namespace key="1">Talk</namespace><namespace key="6">Fitxer</namespace>\n'
        "</namespaces></siteinfo>\n"
    )


def build_revision(text, number=1, year=2020):
    body = f'<text xml:space="preserve">{escape(text)}</text>' if text else '<text bytes="0" />'
    return (
        f"<revision><id>{number}</id><timestamp>{year}-01-01T00:00:00Z</timestamp>"
        f"<contributor><id>7</id></contributor>{body}</revision>"
    )


def build_page(number, text, *, title=None, ns=0, redirect=None, year=2020, more=""):
    """Build a <page> element. With `ns=None` it has the form of the oldest schemas."""
    fields = "" if ns is None else f"<ns>{ns}</ns>"
    fields += f"<id>{number}</id>" + (f"<redirect title={quoteattr(redirect)} />" if redirect else "")
    title = escape(title or f"Page {number}")
    return f"<page>\n<title>{title}</title>{fields}{build_revision(text, year, year)}{more}\n</page>\n"


def build_dump(*pages, host="en.example.org"):
    return (build_header(host) + "".join(pages) + FOOTER).encode()


def dump_json_lines(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read_documents(*inputs, lang="en", slots=1, **values):
    """Read `inputs` with the settings `values`. Return the kept documents as dictionaries, and the counts."""
    settings = DocumentSettings.build(values)
    readers = open_corpus(list(map(str, inputs)), settings).readers
    counts = RecordCounts()
    splits = [split for task in plan_tasks_by_markup(readers, lang, slots, settings.split_bytes) for split in task]
    documents = [row for batch in read_records(splits, lang, counts) for row in select_documents(batch).to_pylist()]
    counts.check_limits(settings.max_bad_share)
    assert counts.kept == len(documents)
    return documents, counts


def read_texts(*inputs, **values):
    return [document["text"] for document in read_documents(*inputs, **values)[0]]
