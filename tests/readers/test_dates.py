import random
from datetime import UTC, datetime, timedelta

import pytest

from corpusvec.readers.dates import AmbiguousDateError, find_path_date, parse_date

FORMATS = [
    *("%Y-%m-%d", "%Y/%-m/%-d %H:%M", "%Y.%m.%d", "%Y%m%d", "%Y%m%d%H%M%S", "%Y-%m-%dT%H:%M:%S.%fZ"),
    *("%Y-%m-%d %H:%M:%S-05:00", "%Y年%m月%d日 %H:%M", "%Y年%-m月%-d日%H:%M", "%Y年%m月%d日 %H时", "%Y%m%dT%H%M%SZ"),
    *("%a %b %d %H:%M:%S +0800 %Y", "%a, %d %b %Y %H:%M:%S GMT", "%B %-d, %Y", "%-d %B %Y", "%d-%b-%Y"),
    *("%b %d, %Y %I:%M %p", "%Y %b %d", "%Y-%m-%d %H:%M 来自iPhone"),
]


def test_formatted_dates_round_trip():
    rng = random.Random(0)
    for _ in range(50):
        time = datetime(1980, 1, 1, tzinfo=UTC) + timedelta(seconds=rng.randrange(45 * 365 * 86400))
        seconds = int(time.timestamp())
        for text in [*map(time.strftime, FORMATS), str(seconds), str(seconds * 1000)]:
            assert parse_date(text, 3) == (time.year, time.month, time.day), text


@pytest.mark.parametrize(
    ("text", "precision", "expected"),
    [
        ("1954.0", 1, (1954,)),
        ("03/07/2020", 1, (2020,)),
        ("03/2020", 2, (2020, 3)),
        ("mar, 7 de abril de 2020", 3, (2020, 4, 7)),
        ("２０２０年３月", 2, (2020, 3)),
        ("1954", 2, None),
        ("2020-02-30", 1, None),
        *((text, 1, None) for text in ("刚刚", "5分钟前", "今天 12:30", "03-07", "3月7日 12:30", "43897", "n/a")),
    ],
)
def test_partial_dates(text, precision, expected):
    assert parse_date(text, precision) == expected


@pytest.mark.parametrize("text", ["03/07/2020", "13/07/2020 10:00", "3/7/20", "2020030712"])
def test_ambiguous_date_is_refused(text):
    with pytest.raises(AmbiguousDateError):
        parse_date(text, 2)


def test_format_may_omit_the_time():
    assert parse_date("03/07/2020 10:00", 3, "%d/%m/%Y") == (2020, 7, 3)


@pytest.mark.parametrize(
    "path", ["2020/03/17.txt", "v2024/news-20200317.gz", "2020-03/part-1999.txt", "2020年03月.txt"]
)
def test_path_dates(path):
    assert find_path_date(path, 2) == (2020, 3)
