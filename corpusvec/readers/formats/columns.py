"""Which columns, keys or elements of a record contain its text, id and title, and what they imply for the file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pyarrow as pa

from corpusvec.errors import CorpusvecError
from corpusvec.readers.discovery import InputFile
from corpusvec.readers.formats.base import Reader, parse_wiki_language
from corpusvec.readers.formats.fields import ID_NAMES, TITLE_NAMES, fold_name
from corpusvec.readers.formats.rendered import remove_tables_and_formulas
from corpusvec.readers.formats.values import get_label
from corpusvec.text.markup import TOKENS

_NAMES_READ_WITH_TITLE = ("abstract", "selftext")
_ORIGINAL_NAMES = ("源微博正文",)
"""The column in which a repost has the original post."""
_WIKITEXT_NAMES = {"wikitext", "article_body.wikitext", "source_text"}
_WIKI_NAMES = ("wiki", "wikiname", "is_part_of.identifier", "url")
_CRAWLER_NAMES = {"微博正文", "微博内容", "源微博正文", "头条文章url", "mblogid", "at_users", "publish_tool"}
_NO_TITLE = {"", "none", "null", "nan", "无"}


@dataclass(frozen=True)
class Columns:
    """The dotted keys of a record's parts, as the file spells them."""

    texts: tuple[str, ...]
    """Each is a block of the document."""
    id: str | None = None
    title: str | None = None
    group: str | None = None
    has_titles: bool = False
    """Whether most records have a title, as articles do and posts do not."""
    lang: str | None = None
    markup: str | None = None
    is_rendered: bool = False
    """Whether the text is a wiki page with its tables and formulas left in, as FineWiki's is."""
    has_token_lists: bool = False
    """Whether each text field is a list of tokens or integer ids."""
    unread: tuple[str, ...] = ()
    """The other fields that contain prose in the sample."""

    @classmethod
    def from_sample(
        cls, texts: Sequence[str], names: Iterable[str], records: Sequence[dict[str, Any]], file: InputFile
    ) -> Self:
        """Find the id and the title that go with the text fields, and the language and markup of the records.

        Args:
            texts: The keys of the selected text fields.
            names: The keys of all fields. Of two that differ only in letter case, the first is used.
            records: The first records.
            file: The file, with its settings.

        Returns:
            The columns, with no `unread` fields.
        """
        spellings = {fold_name(name): name for name in reversed(list(names))}

        def find_name(candidates: Sequence[str]) -> str | None:
            return next((spellings[name] for name in candidates if name in spellings), None)

        settings = file.settings
        title = find_name(("name",) if "article_body.wikitext" in spellings else TITLE_NAMES)
        id_key = find_name([fold_name(settings.id_column)] if settings.id_column else ID_NAMES)
        if not settings.text_columns:
            leading = title if fold_name(texts[0]) in _NAMES_READ_WITH_TITLE else None
            texts = list(filter(None, [leading, *texts, find_name(_ORIGINAL_NAMES)]))
        group_key = find_name([fold_name(settings.group_column)] if settings.group_column else ())
        columns = cls(tuple(texts), id_key, title, group_key)
        if not _CRAWLER_NAMES.isdisjoint(spellings):
            return replace(columns, lang="zh", markup="weibo")
        markup = None if _WIKITEXT_NAMES.isdisjoint(map(fold_name, texts)) else "wikitext"
        title_count = sum((get_label(record, title) or "").strip().lower() not in _NO_TITLE for record in records)
        wiki_keys = [name for name in _WIKI_NAMES if name in spellings]
        sites = (next(filter(None, (get_label(record, key) for key in wiki_keys)), "") for record in records)
        languages = set(map(parse_wiki_language, sites))
        return replace(
            columns,
            has_titles=title is not None and 2 * title_count >= len(records),
            lang=languages.pop() if len(languages) == 1 else None,
            markup=markup,
            is_rendered="wikiname" in spellings and not (markup or settings.markup),
        )

    def with_token_lists(self) -> Self:
        """Return a copy for text fields that are lists of tokens."""
        return replace(self, markup=TOKENS, has_token_lists=True)

    def clean_rendered(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Return `batch`, without tables and formulas if its texts are rendered wiki pages."""
        if not self.is_rendered:
            return batch
        return batch.set_column(0, batch.schema.field(0), remove_tables_and_formulas(batch["text"]))


@dataclass(frozen=True)
class ColumnReader(Reader):
    """A format whose records have named parts."""

    columns: Columns

    def __post_init__(self) -> None:
        if (name := self.stream.file.settings.id_column) and self.columns.id is None:
            raise CorpusvecError(f"{self.stream.file} has no column {name!r}: name another with documents.id_column")

    @property
    def text_fields(self) -> tuple[str, ...]:
        return self.columns.texts

    @property
    def unread_fields(self) -> tuple[str, ...]:
        return self.columns.unread

    @property
    def has_group_column(self) -> bool:
        return self.columns.group is not None

    @property
    def has_titles(self) -> bool:
        return self.columns.has_titles

    @property
    def lang(self) -> str | None:
        return self.columns.lang or super().lang

    def get_markup(self, lang: str) -> str:
        implied = None if self.columns.markup == "weibo" and lang != "zh" else self.columns.markup
        return self.stream.file.settings.markup or implied or super().get_markup(lang)
