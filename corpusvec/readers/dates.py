"""Parses dates as they are written in corpora. A time of day and a time zone are ignored."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime

Date = tuple[int, ...]
"""The year, followed by the month and the day as far as they are known."""

TIME_PATTERN = (
    r"(?:T|\s+|\b)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*[AaPp][Mm])?(?:\s*(?:Z|UTC|GMT))?(?:\s*[-+]\d\d(?::?\d\d)?)?"
)
"""A time of day with its zone. It is valid in both `re` and Arrow."""

_MONTH_NAMES = (
    *("january enero ene", "february febrero", "march marzo", "april abril abr", "may mayo", "june junio"),
    *("july julio", "august agosto ago", "september sept septiembre", "october octubre", "november noviembre"),
    "december diciembre dic",
)
_MONTHS = {
    spelling: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for spelling in (name, names[:3])
}
_TIME = re.compile(rf"{TIME_PATTERN}|(?<=日)\s*\d.*|T\d{{4,6}}Z?$")
_YEAR_FIRST = re.compile(
    r"(\d{4})(?:\s*[-/._年년]\s*(\d\d?)(?:\s*[-/._月월]\s*(\d\d?))?)?[年月日号년월일.]?(?:\s+\D*)?"
)
_COMPACT = re.compile(r"([12]\d{3})(\d\d)(?:(\d\d)(?:\d{4}|\d{6})?)?")
_YEAR_LAST = re.compile(r"(?:(\d\d?)[-/.])?(\d\d?)[-/.](\d{4})")
_SHORT_YEAR = re.compile(r"\d\d?[-/.](?:\d\d?|[A-Za-z]{3})[-/.]\d\d")
_UNIX_TIME = re.compile(r"(\d{9,10})(?:\d{3})?(?:\.\d+)?")
_PATH_DATE = re.compile(r"(?<!\d)(1[4-9]\d\d|20\d\d)(?:[-_/.年]?(0[1-9]|1[0-2])(?:[-_/.月]?([0-3]\d))?)?(?!\d)")
_MIN_YEAR = 1000
_MAX_YEAR = 2200


class AmbiguousDateError(ValueError):
    """A date cannot be read without knowing the order of its numbers."""


def parse_date(text: str, precision: int, date_format: str | None = None) -> Date | None:
    """Parse a date.

    Args:
        text: A date with the year first, one with an English or Spanish month name, or a Unix time in seconds or
            milliseconds, which is read as UTC.
        precision: The number of fields to return: 1 for the year, 2 with the month, 3 with the day.
        date_format: A `strptime` format, with or without the time of day, which replaces the detection.

    Returns:
        The fields, or None if `text` is no valid date or lacks one of them, as `3月7日` and `5分钟前` do.

    Raises:
        AmbiguousDateError: The result depends on the order of day, month and year, as for `03/07/2020`.

    Example:
        >>> parse_date("Sat Mar 07 23:10:00 +0800 2020", 2)
        (2020, 3)
    """
    day_text = _TIME.sub(" ", unicodedata.normalize("NFKC", text)).strip(" ,\t\n")
    if date_format:
        for candidate in (text.strip(), day_text):
            with suppress(ValueError):
                return datetime.strptime(candidate, date_format).timetuple()[:precision]
        return None
    return _validate_date(_split_date(day_text, precision), precision)


def find_path_date(path: str, precision: int) -> Date | None:
    """Return the last date in `path` that has `precision` fields, as in `2020/03/a.txt` or `news-20200307.txt`."""
    dates = (_validate_date(_convert_fields(match), precision) for match in _PATH_DATE.finditer(path))
    return next(reversed(list(filter(None, dates))), None)


def _split_date(text: str, precision: int) -> Date:
    number = text.removesuffix(".0")  # pandas writes a column of integers with missing values as floats.
    if match := _YEAR_FIRST.fullmatch(number) or _COMPACT.fullmatch(number):
        if not _find_months(text):
            return _convert_fields(match)
    elif match := _UNIX_TIME.fullmatch(text):
        as_hour = _validate_date((int(text[:4]), int(text[4:6]), int(text[6:8])), 3) if len(text) == 10 else None
        if as_hour and as_hour[0] >= 1900:
            raise AmbiguousDateError
        return datetime.fromtimestamp(int(match[1]), UTC).timetuple()[:3]
    elif match := _YEAR_LAST.fullmatch(text):
        # A day above 12 would settle the order, but reading only such dates would select the ends of the months.
        if match[1] and precision > 1:
            raise AmbiguousDateError
        return int(match[3]), *([] if match[1] else [int(match[2])])
    elif _SHORT_YEAR.fullmatch(text):
        raise AmbiguousDateError
    months = _find_months(text)
    numbers = re.findall(r"\d+", text)
    years = [int(number) for number in numbers if len(number) == 4]
    days = [int(number) for number in numbers if len(number) != 4]
    # "mar" is also the Spanish abbreviation of Tuesday, which precedes the month.
    return (
        (*years, months[-1], *days)
        if len(years) == 1 and len(days) <= 1 and len(set(months) - {3}) <= 1 <= len(months)
        else ()
    )


def _find_months(text: str) -> list[int]:
    return [_MONTHS[word] for word in re.findall("[a-z]+", text.lower()) if word in _MONTHS]


def _convert_fields(match: re.Match[str]) -> Date:
    return tuple(map(int, filter(None, match.groups())))


def _validate_date(fields: Date, precision: int) -> Date | None:
    if len(fields) < precision or not _MIN_YEAR <= fields[0] <= _MAX_YEAR:
        return None
    try:
        date(*(*fields, 1, 1)[:3])
    except (ValueError, OverflowError):
        return None
    return fields[:precision]
