"""Fuzzes the MediaWiki XML reader: only CorpusvecError may escape, and splitting must not change the records.

Usage: python tests/fuzz/fuzz_mediawiki.py CORPUS_DIRECTORY -max_total_time=600
"""

import os
import sys
import tempfile
from collections import Counter
from fractions import Fraction
from functools import partial
from pathlib import Path

os.environ["NUMBA_BOUNDSCHECK"] = "1"
sys.path.insert(0, str(Path(__file__).parents[2]))

import atheris

with atheris.instrument_imports(include=["corpusvec.readers"]):
    from corpusvec.errors import CorpusvecError
    from corpusvec.readers.discovery import InputFile
    from corpusvec.readers.formats import mediawiki
    from corpusvec.readers.settings import MB, InputSettings
    from corpusvec.readers.stream import FileRange, InputStream
    from sparkutils.storage.location import Location
    from tests.dumps import build_dump, build_page, build_revision

SEEDS = [
    build_dump(
        build_page(1, "One & <two>."), build_page(2, "#REDIRECT [[One]]", redirect="One"), build_page(3, "Talk", ns=1)
    ),
    build_dump(build_page(1, "Old", more=build_revision("New", 5, 2024)), build_page(2, "", ns=None, title="Talk:Two")),
    build_dump(build_page(1, "TEXT"))
    .replace(b"TEXT", b"<![CDATA[a <b>]]>&#233;&#x4e2d;&apos;")
    .replace(b"version", b'xml:lang="es" v'),
    build_page(1, "No root", more="<model>css</model>").encode(),
]


def count_records(reader, file_ranges):
    rows = (row for file_range in file_ranges for batch in reader.read(file_range) for row in batch.to_pylist())
    return Counter(row["dropped"] or tuple(row.values()) for row in rows)


def check_input(path, data):
    path.write_bytes(data)
    file = InputFile(Location.parse(path), len(data), InputSettings(partial=len(data) % 2 == 0), MB)
    try:
        if reader := mediawiki.detect_format(InputStream(file, None), data):
            assert all(isinstance(name, str) for name in (reader.lang or "", *reader.namespaces))
            halves = [FileRange(end=Fraction(1, 2)), FileRange(start=Fraction(1, 2))]
            assert count_records(reader, [FileRange()]) == count_records(reader, halves)
    except CorpusvecError:
        pass


if __name__ == "__main__":
    corpus_directory = Path(sys.argv[1])
    corpus_directory.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(SEEDS):
        (corpus_directory / f"seed-{index}").write_bytes(seed)
    with tempfile.TemporaryDirectory() as directory:
        atheris.Setup(sys.argv, partial(check_input, Path(directory, "dump.xml")))
        atheris.Fuzz()
