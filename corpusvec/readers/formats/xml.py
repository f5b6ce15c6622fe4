"""XML in which an element is a record: exported rows, feeds, abstracts, or one marked-up document."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa
from lxml import etree

from corpusvec.errors import CorpusvecError
from corpusvec.readers.discovery import InputFile
from corpusvec.readers.formats.base import Reader, get_suffix
from corpusvec.readers.formats.fields import TEXT_NAMES, FieldSample, fold_name, get_configured_names
from corpusvec.readers.formats.layout import (
    FULL_TEXT_KEYS,
    LayoutReader,
    RecordLayout,
    Row,
    build_depth_error,
    get_common_parent,
    has_id,
)
from corpusvec.readers.formats.values import OWN_TEXT, FieldPath
from corpusvec.readers.formats.xml_text import extract_text, has_own_text, is_text_markup
from corpusvec.readers.formats.xml_tree import INVALID_BYTE, PROLOG, Element, get_name, parse_fragment
from corpusvec.readers.line_structure import is_vertical_corpus
from corpusvec.readers.phrases import is_prose
from corpusvec.readers.records import build_truncated_record
from corpusvec.readers.stream import FileRange, InputStream


class _Schema(NamedTuple):
    """The fields of a standard vocabulary, as dotted keys below its record element."""

    marker: str
    """The end of a path that only this vocabulary has. It starts with the name of the record element."""
    texts: tuple[str, ...]
    id: str | None = None
    root: str | None = None


_JATS_TEXTS = ("front.article-meta.title-group.article-title", "front.article-meta.abstract", "body", "floats-group")
_PUBMED_TEXTS = ("Article.ArticleTitle", "Article.Abstract.AbstractText", "OtherAbstract.AbstractText")
_SCHEMAS = (
    _Schema("MedlineCitation.PMID", _PUBMED_TEXTS, "PMID"),
    _Schema("article.front.article-meta", (*_JATS_TEXTS, "back", "sub-article.body")),
    _Schema("TEI.teiHeader", ("text",)),
    _Schema("item", ("title", "description"), "guid", root="rss"),
    _Schema("item", ("title", "description"), "about", root="rdf:RDF"),
    _Schema("entry", ("title", "summary"), root="feed"),
    _Schema("tu", ("tuv.seg",), "tuid", root="tmx"),
)

_START = re.compile(rb"<[^\s<>]+[^<>]*>\s*<[^\s<>/]")
_DECLARATION = re.compile(rb"""\sxmlns:[\w.-]+\s*=\s*(?:"[^"<]*"|'[^'<]*')""")
_SAMPLE_BYTES = 2**16


class _Converter:
    """Converts elements to the record model. Attributes and children are keys, and a repeated child is a list."""

    def __init__(self, is_text: Callable[[str, Element], bool], skipped_keys: frozenset[str] | None) -> None:
        """`is_text` selects the elements that become strings. Without `skipped_keys`, they keep their children too."""
        self._is_text = is_text
        self._is_sampling = skipped_keys is None
        self._skipped_keys = skipped_keys or frozenset()

    def convert_children(self, element: Element, prefix: str = "") -> dict[str, Any]:
        """Return the attributes and children of `element`, whose dotted key in its record is `prefix`."""
        attributes = _get_attributes(element) if element.keys() else None
        members: dict[str, Any] = {}
        skipped_keys = self._skipped_keys
        for child in element:
            name = child.tag
            if name[0] == "{":
                name = get_name(child)
            if prefix + name in skipped_keys:
                continue
            value = self.convert_element(child, name, prefix) if len(child) or child.keys() else child.text or ""
            if name not in members:
                # In a list, nested text fields are read however often their parent occurs.
                members[name] = [value] if type(value) is dict and OWN_TEXT not in value else value
            elif type(members[name]) is list:
                members[name].append(value)
            else:
                members[name] = [members[name], value]
        return attributes | members if attributes else members

    def convert_element(self, element: Element, name: str, prefix: str) -> Any:
        """Return the value of `element`, which is called `name`, in the parent with the dotted key `prefix`."""
        is_mixed = has_own_text(element)
        if not (is_mixed or self._is_text(name, element)):
            return self.convert_children(element, f"{prefix}{name}.")
        members = _get_attributes(element)
        if len(element) and (self._is_sampling or not self._is_text(name, element)):
            members = self.convert_children(element, f"{prefix}{name}.")
        return members | {OWN_TEXT: extract_text(element)}


def _get_attributes(element: Element) -> dict[str, Any]:
    return {key.rpartition("}")[2]: value for key, value in element.items()}


@dataclass(frozen=True)
class XmlReader(LayoutReader):
    """Reads the elements called `record_name` as records, parsing one block of them at a time."""

    ancestors: FieldPath
    """The names of the elements that enclose a record."""
    record_name: str
    declarations: bytes
    """The namespace declarations at the start of the file."""

    @cached_property
    def _converter(self) -> _Converter:
        columns = self.layout.columns
        text_keys = [*columns.texts, *(key for text in columns.texts for key in FULL_TEXT_KEYS.get(text, ()))]
        text_names = {key.rpartition(".")[2] for key in [*text_keys, columns.title or ""]}
        needed_keys = [f"{key}." for key in (*text_keys, columns.id, columns.title, columns.group)]
        skipped_keys = (
            key
            for key in self.layout.known_keys
            if not any(needed_key.startswith(f"{key}.") for needed_key in needed_keys)
        )
        return _Converter(lambda name, element: name in text_names, frozenset(skipped_keys))

    def read(self, file_range: FileRange) -> Iterator[pa.RecordBatch]:
        name = re.escape(self.record_name.encode())
        separator = rb"</%b>|/>(?=\s{0,64}<%b[\s/>])" % (name, name)
        for block, is_last in self.stream.iter_record_blocks(separator, file_range):
            content = block[PROLOG.match(block).end() :]  # type: ignore[union-attr]
            remainder = b""
            if is_last:
                content, remainder = self._split_truncated(content, re.compile(separator))
            try:
                rows = list(self._find_rows(self._parse_block(content), ()))
            except RecursionError:
                raise build_depth_error(self.stream.file) from None
            except etree.XMLSyntaxError as error:
                raise CorpusvecError(f"{self.stream.file} is not valid XML: {error.msg}") from None
            # The marker becomes a lone surrogate, for which the record is counted as badly encoded.
            rows = [("\udcff", *row[1:]) if INVALID_BYTE in row[0] else row for row in rows]
            yield self.build_batch(rows)
            if re.search(rb"<%b(?![\w.:-])" % name, remainder):
                yield build_truncated_record()

    def _split_truncated(self, content: bytes, separator: re.Pattern[bytes]) -> tuple[bytes, bytes]:
        """Split the end of the file into its complete records and, if it is truncated, the rest."""
        root = (*self.ancestors, self.record_name)[0].encode()
        root_end = content.rfind(b"</" + root)
        if root_end >= 0 and not re.search(rb"<[^!?/]", content[root_end:]):
            return content, b""
        end = max((match.end() for match in separator.finditer(content)), default=0)
        if not self.ancestors and (b"<" not in content[end:] or content.rstrip().endswith(b"/>")):
            return content, b""
        self.stream.report_truncation(f"it ends before </{root.decode()}>")
        return content[:end], content[end:]

    def _parse_block(self, content: bytes) -> Element:
        """Parse a block inside the elements that enclose a record, unless it opens or closes them itself."""
        opening_tags = closing_tags = b""
        names = [name.encode() for name in self.ancestors]
        if names and not re.match(rb"<%b[\s>]" % re.escape(names[0]), content):
            opening_tags = b"<%b%b>" % (names[0], self.declarations) + b"".join(b"<%b>" % name for name in names[1:])
        if names and b"</%b>" % names[0] not in content[-_SAMPLE_BYTES:]:
            closing_tags = b"".join(b"</%b>" % name for name in reversed(names))
        return parse_fragment(content, opening_tags, closing_tags)

    def _find_rows(self, parent: Element, path: FieldPath) -> Iterator[Row]:
        """Yield the rows of the records among the children of `parent`, which is at `path`."""
        layout = self.layout
        converter = self._converter
        is_own_text = layout.columns.texts == (self.record_name,) and not layout.record_path
        records: list[dict[str, Any]] = []
        is_above_records = len(path) < len(self.ancestors) and path == self.ancestors[: len(path)]
        ancestor_name = self.ancestors[len(path)] if is_above_records else None
        for element in parent:
            name = get_name(element)
            is_ancestor = name == ancestor_name
            if name == self.record_name and not is_ancestor:
                if is_own_text:
                    value = converter.convert_element(element, name, "")
                    records.append(value | {name: value.pop(OWN_TEXT)})
                else:
                    records.append(converter.convert_children(element))
                continue
            yield from layout.extract_rows(records)
            records.clear()
            if is_ancestor or next(element.iterdescendants("{*}" + self.record_name.split(":")[-1]), None) is not None:
                yield from self._find_rows(element, (*path, name))
            else:
                value = converter.convert_element(element, name, "#")
                # A text element outside the records, such as a chapter's first paragraph, is a record of its own.
                yield from layout.find_rows({name: value} if (name,) == layout.columns.texts else value, (*path, name))
        yield from layout.extract_rows(records)
        if has_own_text(parent):
            own_text = " ".join(filter(None, [parent.text, *(element.tail for element in parent)]))
            yield from layout.count_unread(path[-1] if path else OWN_TEXT, own_text)


def detect_format(stream: InputStream, head: bytes) -> Reader | None:
    """Return a reader for `stream` if it is in this format, judging by `head`, its first lines, or else None."""
    file = stream.file
    offset = PROLOG.match(head).end()  # type: ignore[union-attr]
    is_declared = head.lstrip().startswith(b"<?xml") or file.settings.format == "xml"
    if not (
        _START.match(head, offset) or (head.startswith(b"<", offset) and (is_declared or get_suffix(file) == "xml"))
    ):
        return None
    if is_vertical_corpus(head):
        raise CorpusvecError(
            f"{file} is a vertical corpus, with a token and its tags on each line: convert it to CoNLL-U, or to a "
            "sentence on each line"
        )
    try:
        for size in (_SAMPLE_BYTES, len(head)):
            content = head[offset : max(head.rfind(b">", 0, offset + size) + 1, offset)]
            values = _convert_sample(parse_fragment(content), file)
            sample = FieldSample(values)
            reader = _build_reader(stream, sample, values, content)
            if reader or len(head) <= size:
                break
    except RecursionError:
        raise build_depth_error(file) from None
    except etree.XMLSyntaxError as error:
        raise CorpusvecError(f"{file} is not valid XML: {error.msg}") from None
    if reader is None and (is_declared or get_suffix(file) == "xml" or file.settings.text_columns):
        raise sample.build_error(file)
    return reader


def _convert_sample(wrapper: Element, file: InputFile) -> list[dict[str, Any]]:
    """Convert the first elements. One with a usual name counts as text only if it does not contain fields."""
    configured_names = {fold_name(name).rpartition(".")[2] for name in get_configured_names(file, [])}

    def is_text(name: str, element: Element) -> bool:
        name = fold_name(name)
        if name in configured_names or name == "text":
            return True
        if name not in TEXT_NAMES or any(get_name(inner).lower() in TEXT_NAMES for inner in element.iterdescendants()):
            return False
        return all(is_text_markup(get_name(child).lower()) or is_prose(extract_text(child)) for child in element)

    return [_Converter(is_text, None).convert_children(wrapper)]


def _build_reader(stream: InputStream, sample: FieldSample, values: list[Any], content: bytes) -> XmlReader | None:
    file = stream.file
    schema, record_path = _find_schema(sample) if not file.settings.text_columns else (None, ())
    if schema:
        text_paths = [(*record_path, *key.split(".")) for key in schema.texts]
    elif text_paths := sample.select_text_paths(file):
        record_path = _find_record_path(sample, text_paths, file)
    else:
        return None
    is_own_text = record_path == text_paths[0]
    if is_own_text:  # The record element is the text field, and its attributes are the other fields.
        name = record_path[-1]
        values = [{name: "", **{path[-1]: "" for path in sample.fields if path[:-1] == record_path}}]
        layout = RecordLayout.from_sample(FieldSample(values), values, [(name,)], (), file)
        layout = replace(layout, columns=replace(layout.columns, has_titles=False))
    else:
        layout = RecordLayout.from_sample(sample, values, text_paths, record_path, file)
    if schema and schema.id and not file.settings.id_column:
        layout = replace(layout, columns=replace(layout.columns, id=schema.id))
    declarations = {match.partition(b"=")[0].strip(): match for match in _DECLARATION.findall(content)}
    return XmlReader(stream, layout.columns, layout, record_path[:-1], record_path[-1], b"".join(declarations.values()))


def _find_schema(sample: FieldSample) -> tuple[_Schema | None, FieldPath]:
    """The standard vocabulary that the sample is in, and the path of its records."""
    for schema in _SCHEMAS:
        marker = tuple(schema.marker.split("."))
        for path in sample.fields:
            if marker[0] in path and schema.root in (None, path[0]):
                index = path.index(marker[0])
                has_text = not schema.root or any(
                    sample.find_paths(f"{marker[0]}.{key}") for key in (schema.texts[-1], "content", "content:encoded")
                )
                if path[index : index + len(marker)] == marker and has_text:
                    return schema, path[: index + 1]
    return None, ()


def _find_record_path(sample: FieldSample, text_paths: list[FieldPath], file: InputFile) -> FieldPath:
    """The innermost repeated element around the text. Without one, a repeated text element or else its parent."""
    parent = get_common_parent(text_paths)
    for depth in range(len(parent), 0, -1):
        if sample.list_lengths.get(parent[:depth], 0) > 1:
            return parent[:depth]
    is_repeated = len(text_paths) == 1 and sample.list_lengths.get(text_paths[0], 0) > 1
    if not parent or (is_repeated and (len(parent) == 1 or not has_id(sample, parent, file))):
        return text_paths[0]
    return parent
