"""The txt files of dataabc/weiboSpider: a profile, and then posts, each followed by labelled lines about it."""

import re
from collections.abc import Iterator

import pyarrow as pa

from corpusvec.readers.formats.base import Reader
from corpusvec.readers.records import build_records, build_truncated_record
from corpusvec.readers.stream import FileRange, InputStream

_COLON = "(?::|：)"
_PROFILE = rf"\s*用户信息{_COLON}?\n(?:(?:用户昵称|用户id|微博数|关注数|粉丝数){_COLON}.*\n)+"
_START = re.compile(_PROFILE.encode())
# Each run of the crawler appends the profile and the heading again.
_HEADINGS = re.compile(rf"(?:{_PROFILE})*\s*(?:(?:原创)?微博内容{_COLON} *\n)?".encode())
_POST_METADATA = re.compile(rf"((?:\n(?:微博位置|发布时间|点赞数|转发数|评论数|发布工具){_COLON}.*){{4,}})".encode())


class WeiboSpiderReader(Reader):
    """Reads the posts, without the profile and the metadata lines."""

    @property
    def is_splittable(self) -> bool:
        return False

    @property
    def lang(self) -> str:
        return "zh"

    @property
    def has_group_column(self) -> bool:
        return self.stream.file.settings.group_column in ("发布时间", "微博位置", "发布工具")

    def read(self, file_range: FileRange) -> Iterator[pa.RecordBatch]:
        return file_range.select_round_robin(self._iter_batches())

    def _iter_batches(self) -> Iterator[pa.RecordBatch]:
        remainder = b""
        group_label = re.escape(self.stream.file.settings.group_column or "")
        group_line = re.compile(rf"\n{group_label}{_COLON}(.*)".encode())
        for block, _ in self.stream.iter_record_blocks(rb"\n\r?\n", FileRange()):
            segments = _POST_METADATA.split(remainder + block)
            *posts, remainder = (_HEADINGS.sub(b"", post, count=1) for post in segments[::2])
            groups = [match and match[1] for match in map(group_line.search, segments[1::2])]
            self.stream.check_record_size(len(remainder))
            yield build_records(text=posts, group=groups)
        if remainder.strip():
            self.stream.report_truncation("its last post is unfinished")
            yield build_truncated_record()


def detect_format(stream: InputStream, head: bytes) -> Reader | None:
    """Return a reader for `stream` if it is in this format, judging by `head`, its first lines, or else None."""
    return WeiboSpiderReader(stream) if _START.match(head) else None
