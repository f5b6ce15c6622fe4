"""The settings of the `documents` section."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from corpusvec.settings import Settings

MB = 2**20

FORMAT_SETTINGS = ("arrow", "conllu", "csv", "html", "json", "markdown", "parquet", "prose", "text", "warc", "xml")
"""The values of the setting `format`. They are listed here so that parsing a recipe imports no reader."""

Column = str | Annotated[int, Field(ge=1)]


class InputSettings(Settings):
    """The settings that may differ between input files."""

    format: str | None = None
    """One of `text`, `prose`, `markdown`, `html`, `csv`, `json`, `xml`, `conllu`, `parquet`, `arrow` and `warc`.

    If unset, it is detected from the content.
    """
    markup: Literal["wikitext", "weibo", "markdown", "html", "plain", "tokens"] | None = None
    """The markup to remove. `plain` removes none, and `tokens` splits each line at whitespace and changes no token.

    If unset, it follows the format: Chinese input without titles is `weibo`, and other text has its HTML removed.
    """
    encoding: str | None = None
    """The name of a Python codec. If unset, it is detected."""
    text_column: Column | Annotated[tuple[Column, ...], Field(min_length=1)] | None = None
    """The column, key or element that contains the text, with dots for a nested key, or a list of them to join.

    A number, counted from 1, selects a column of a table without a header. If unset, it is detected by its name.
    """
    id_column: str | None = None
    """The column, key or element that identifies a record.

    If unset, it is detected by its name. A record without an id gets the hash of its raw text.
    """
    group_column: str | None = None
    """The column, key or element that puts a document in a group, with dots for a nested key.

    A number selects a column of a table without a header.
    Unless the file has a column of that name, `path` is the file's path among the inputs, `directory` is its
    directory, and `timestamp` is the time of a page's revision in a wiki dump.
    """
    group_by: Literal["value", "year", "month", "day"] = "value"
    """Whether a group is a value of `group_column` as it is written, or the year, month or day of a date in it."""
    date_format: str | None = None
    """The `strptime` format of the dates in `group_column`, such as `%d/%m/%Y`. If unset, it is detected."""
    partial: bool = False
    """Whether to read the complete records of a truncated file instead of rejecting it."""

    @property
    def text_columns(self) -> tuple[str | int, ...]:
        """`text_column` as a tuple, which is empty if it is unset."""
        if self.text_column is None:
            return ()
        return self.text_column if isinstance(self.text_column, tuple) else (self.text_column,)

    @field_validator("format")
    @classmethod
    def _validate_format(cls, name: str | None) -> str | None:
        if name not in (None, *FORMAT_SETTINGS):
            raise ValueError(f"expected one of {', '.join(FORMAT_SETTINGS)}")
        return name

    @field_validator("group_column", mode="before")
    @classmethod
    def _convert_column_number(cls, value: object) -> object:
        return str(value) if type(value) is int else value

    @field_validator("date_format")
    @classmethod
    def _validate_date_format(cls, date_format: str | None) -> str | None:
        if date_format and "%y" not in date_format.lower():
            raise ValueError("expected a strptime format with a year, %Y or %y")
        return date_format

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, encoding: str | None) -> str | None:
        try:
            "text".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError("there is no such encoding") from None
        return encoding


class InputOverride(InputSettings):
    """The settings for the input files that match a pattern."""

    match: str = Field(min_length=1)
    """The path, name or glob pattern of the files or directories to which these settings apply."""


class DocumentSettings(InputSettings):
    """How the input files are selected, read and deduplicated."""

    per_input: tuple[InputOverride, ...] = ()
    """Settings for some of the files. If several entries match a file, the later one takes precedence."""
    exclude: tuple[str, ...] = ()
    """The paths, names or glob patterns of files and directories to skip."""
    skip_unusable: bool = False
    """Whether to skip the files that fail when they are opened, instead of failing the run. `--verbose` logs why."""
    deduplicate: bool = True
    """Whether to keep only one copy of each wiki page and of each text."""
    max_bad_share: float = Field(default=0.01, ge=0, le=1)
    """The fraction of bad records above which the run fails."""
    max_record_mb: int = Field(default=128, ge=1, le=1024)
    """The record size in MB above which the run fails. A wiki page counts with all its revisions."""
    split_bytes: int | None = Field(default=None, ge=1)
    """The number of stored bytes per task, which changes no result. If unset, it follows the input and cluster size."""

    @property
    def has_groups(self) -> bool:
        """Whether `group_column` is set for any file."""
        return any(settings.group_column for settings in (self, *self.per_input))

    @field_validator("exclude", mode="before")
    @classmethod
    def _wrap_single_value(cls, value: object) -> object:
        return (value,) if isinstance(value, str) else value
