"""MediaWiki XML exports, schema 0.3 to 0.11."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.readers.formats.base import Reader, parse_wiki_language
from corpusvec.readers.formats.elements import find_element_content, unescape, unescape_all
from corpusvec.readers.formats.tags import ABSENT, TagIndex
from corpusvec.readers.records import (
    MALFORMED,
    NOT_WIKITEXT,
    OTHER_NAMESPACE,
    REDIRECT,
    build_records,
    build_truncated_record,
    convert_rows_to_records,
    parse_digits,
)
from corpusvec.readers.stream import FileRange, InputStream

_START = re.compile(rb"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>]*>)*+<(?:mediawiki[\s>]|(page)>\s*<title>)", re.DOTALL)
_NAMESPACE = re.compile(rb"""<namespace\s[^<>]*?key=["'](-?\d{1,9})["'][^<>]*+>([^<]+)</namespace>""")
_HOST = re.compile(rb"<base>\w+://([^/<]+)")
_LANG = re.compile(rb"""<mediawiki\s[^>]*?xml:lang=["']([a-zA-Z]{2,3}(?:-[\w-]+)?)["']""")
_FILE_AND_CATEGORY_NAMESPACES = (-2, 6, 14)


@dataclass(frozen=True)
class MediaWikiReader(Reader):
    """Reads the newest revision of each page in an XML export."""

    wiki: bytes
    """The host or database name of the wiki to which the page ids belong. Empty if the file has neither."""
    names: dict[bytes, int]
    """The number of each namespace."""
    is_rootless: bool
    """Whether the file is bare pages, as one stream from the middle of a multistream dump is."""
    declared_lang: str | None

    @property
    def lang(self) -> str | None:
        return self.declared_lang or super().lang

    @property
    def namespaces(self) -> tuple[str, ...]:
        return tuple(
            name.decode(errors="replace") for name, key in self.names.items() if key in _FILE_AND_CATEGORY_NAMESPACES
        )

    def get_markup(self, lang: str) -> str:
        return self.stream.file.settings.markup or "wikitext"

    def read(self, file_range: FileRange) -> Iterator[pa.RecordBatch]:
        for block, is_last in self.stream.iter_record_blocks(b"</page>", file_range):
            yield from self._iter_batches(TagIndex(block))
            remainder = block.rpartition(b"</page>")[2] if is_last else b""
            if is_last and (b"<page>" in remainder or not (self.is_rootless or b"</mediawiki>" in remainder)):
                self.stream.report_truncation("it ends before </mediawiki>")
                if b"<page>" in remainder:
                    yield build_truncated_record()

    def _iter_batches(self, tags: TagIndex) -> Iterator[pa.RecordBatch]:
        """Yield a batch of the valid pages, then one of the malformed pages."""
        opens, closes = tags.find_by_prefix("<page>"), tags.find_by_prefix("</page>")
        ends = np.union1d(opens, closes)
        starts = np.r_[0, ends][:-1]
        is_opened, is_closed = np.isin(starts, opens) & (starts < ends), np.isin(ends, closes)
        starts, ends, is_valid = (values[is_opened | is_closed] for values in (starts, ends, is_opened & is_closed))

        revision, revision_end, timestamps, revision_ids = _find_newest_revisions(tags, starts, ends)
        title = tags.find_first("<title>", starts, ends)
        text = tags.find_first("<text", revision, revision_end)
        is_complete = pc.or_(pc.ends_with(tags.get_markup(text), "/>"), pc.equal(tags.get_markup(text + 1), b"</text>"))
        is_valid &= (title != ABSENT) & _to_mask(is_complete.fill_null(True))
        if is_valid.any():
            model = tags.find_first("<model>", revision[is_valid], revision_end[is_valid])
            pages = self._extract_pages(tags, starts[is_valid], ends[is_valid], title[is_valid], text[is_valid], model)
            yield build_records(**pages, timestamp=timestamps[is_valid], revision=revision_ids[is_valid])
        yield convert_rows_to_records([("", None, None, MALFORMED)] * int(np.count_nonzero(~is_valid)))

    def _extract_pages(
        self,
        tags: TagIndex,
        starts: np.ndarray,
        ends: np.ndarray,
        title: np.ndarray,
        text: np.ndarray,
        model: np.ndarray,
    ) -> dict[str, pa.Array]:
        """Extract the record columns of the pages between the tags `starts` and `ends`, given their fields' tags."""
        revisions = tags.find_first("<revision>", starts, ends)
        header_ends = np.where(revisions == ABSENT, ends, revisions)
        ids, namespaces = (tags.get_text(tags.find_first(tag, starts, header_ends)) for tag in ("<id>", "<ns>"))
        redirects = tags.get_markup(tags.find_first("<redirect", starts, header_ends))
        titles = unescape_all(tags.get_text(title))
        texts = tags.get_text(text)

        is_other_namespace = pc.match_substring_regex(namespaces, "[1-9]")
        keyword = "(?i:redirect)"
        if namespaces.null_count:
            # Before schema 0.6 only the title's prefix gave the namespace, and only the text showed a redirect.
            prefixes = _extract_group(titles, "^(?P<value>[^:]*):")
            is_other_namespace = pc.coalesce(
                is_other_namespace, pc.is_in(prefixes, pa.array(list(self.names), pa.binary()))
            )
            keyword = r"[^\s\[#]{2,40}"
        is_redirect = pc.or_kleene(
            redirects.is_valid(), pc.match_substring_regex(texts, rf"^\s*#{keyword}\s*:?\s*\[\[")
        )
        dropped = pc.if_else(is_other_namespace, OTHER_NAMESPACE, pc.if_else(is_redirect, REDIRECT, None))
        # Style sheets, JSON and Lua modules. Old schemas name no model.
        dropped = pc.coalesce(dropped, pc.if_else(pc.not_equal(tags.get_text(model), b"wikitext"), NOT_WIKITEXT, None))
        targets = _extract_group(redirects, 'title="(?P<value>[^"]*)')
        lacks_target = _to_mask(pc.and_(is_redirect, targets.is_null()).fill_null(False))
        links = _extract_group(tags.get_text(np.where(lacks_target, text, ABSENT)), r"\[\[(?P<value>[^\[\]|#]*)")

        # An id alone names a page only within a known wiki.
        keys = pc.binary_join_element_wise(b"", self.wiki, titles, b"|")
        if self.wiki:
            keys = pc.coalesce(pc.binary_join_element_wise(self.wiki, ids, b"|"), keys)
        return {
            "text": unescape_all(tags.get_text(np.where(_to_mask(dropped.is_null()), text, ABSENT))),
            "id": ids,
            "title": titles,
            "dropped": dropped,
            "page": keys,
            "target": unescape_all(pc.coalesce(targets, links, b"")),
        }


def detect_format(stream: InputStream, head: bytes) -> Reader | None:
    """Return a reader for `stream` if it is in this format, judging by `head`, its first lines, or else None."""
    if not (start := _START.match(head)):
        return None
    site = find_element_content(head, b"siteinfo") or b""
    host = _HOST.search(site)
    database = find_element_content(site, b"dbname") or b""
    tag = _LANG.search(head, 0, 2**12)
    names = {unescape(name): int(key) for key, name in _NAMESPACE.findall(site) if int(key)}
    # A language tag is read as the database name that it would give, since both have Wikimedia's special codes.
    site_names = (tag[1].lower() + b"wiki" if tag else b"", database, host[1] if host else b"")
    lang = next(
        filter(None, (parse_wiki_language(site_name.decode(errors="replace")) for site_name in site_names)), None
    )
    return MediaWikiReader(stream, host[1] if host else database, names, is_rootless=bool(start[1]), declared_lang=lang)


def _find_newest_revisions(tags: TagIndex, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return the start tag, end tag, timestamp and id of each page's newest revision, or zeros: shape (4, pages)."""
    revision_starts = tags.find_by_prefix("<revision>")
    pages = np.searchsorted(ends, revision_starts)
    is_in_page = np.r_[starts, len(tags)][pages] <= revision_starts
    revision_starts, pages = revision_starts[is_in_page], pages[is_in_page]
    revision_ends = np.minimum(np.r_[revision_starts, len(tags)][1:], ends[pages])
    times, revision_ids = (
        parse_digits(tags.get_text(tags.find_first(tag, revision_starts, revision_ends)))
        for tag in ("<timestamp>", "<id>")
    )
    # Imported revisions get their ids late, so the time comes first.
    order = np.lexsort((revision_ids, times, pages))
    newest = order[np.diff(pages[order], append=len(starts)) > 0]
    result = np.zeros((4, len(starts)), np.int64)
    result[:, pages[newest]] = np.stack([revision_starts, revision_ends, times, revision_ids])[:, newest]
    return result


def _extract_group(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.struct_field(pc.extract_regex(texts, pattern), "value")


def _to_mask(values: pa.Array) -> np.ndarray:
    return np.asarray(values, bool)
