import argparse
import gzip
import json
from dataclasses import dataclass

import pytest

from corpusvec.cli.commands.text import print_text
from corpusvec.errors import CorpusvecError
from corpusvec.readers.choices import audit_reading, describe_choices
from corpusvec.readers.documents import locate_bad_records, read_records
from corpusvec.readers.formats.base import Reader
from corpusvec.readers.preflight import open_corpus
from corpusvec.readers.record_stats import RecordCounts
from corpusvec.readers.records import build_records
from corpusvec.readers.settings import DocumentSettings
from corpusvec.readers.splits import Split, plan_tasks
from tests.dumps import write_file

ENGLISH = [f"The {animal} crossed the frozen river before dawn." for animal in ("fox", "hare", "elk", "lynx", "wolf")]
CHINESE = [f"{animal}在天亮之前穿过了结冰的河流。" for animal in ("狐狸", "野兔", "驼鹿", "山猫", "灰狼")]


@dataclass(frozen=True)
class FixedReader(Reader):
    """Stands for a reader that guessed a field."""

    texts: tuple[str, ...]
    text_fields = ("answer",)
    unread_fields = ("context",)

    def read(self, file_range):
        yield build_records(text=self.texts)


def open_readers(path, **settings):
    return open_corpus([str(path)], DocumentSettings.build(settings)).readers


def read_and_audit(readers):
    counts = RecordCounts()
    list(read_records(map(Split, readers), "en", counts))
    return audit_reading(readers, counts, "en")


def open_padded_stream(tmp_path, sentences):
    content = json.dumps({"context": sentences, "offsets": list(range(300))})
    return open_readers(write_file(tmp_path / "corpus", content), format="text")[0].stream


@pytest.mark.parametrize("sentences", [ENGLISH, CHINESE])
def test_wrong_guess_is_rejected(tmp_path, sentences):
    reader = FixedReader(open_padded_stream(tmp_path, sentences), ("barley",))
    with pytest.raises(CorpusvecError, match=r"corpus is not read in full: about 100%.*context.*text_column"):
        read_and_audit([reader])


def test_partial_loss_is_reported(tmp_path, caplog):
    [entry] = read_and_audit([FixedReader(open_padded_stream(tmp_path, ENGLISH), tuple(ENGLISH[:2]))])["lost_prose"]
    assert entry["loss"].startswith("about 60% of its prose is outside the detected text field answer")
    assert entry["loss"] in caplog.text


@pytest.mark.parametrize("sentences", [ENGLISH, CHINESE])
def test_metadata_is_no_loss(tmp_path, sentences):
    content = "".join(json.dumps({"text": text, "offsets": list(range(99))}) + "\n" for text in sentences)
    assert "lost_prose" not in read_and_audit(open_readers(write_file(tmp_path / "corpus", content)))


def test_cleaning_loss_is_reported(tmp_path):
    file = write_file(tmp_path / "page.html", f"<p>Welcome.</p><nav>{' '.join(ENGLISH)}</nav>")
    [entry] = read_and_audit(open_readers(file))["lost_prose"]
    assert entry["source"] == str(file)
    assert "100% of its prose was removed as html markup" in entry["loss"]


def test_comment_is_no_loss(tmp_path):
    file = write_file(tmp_path / "page.html", f"<p>Welcome.</p><!-- {' '.join(ENGLISH)} -->")
    assert "lost_prose" not in read_and_audit(open_readers(file))


def test_skipped_readme_is_logged(tmp_path, caplog):
    for name in ("README.md", "posts.txt"):
        write_file(tmp_path / name, "plain words\n")
    open_readers(tmp_path)
    [record] = caplog.records
    assert record.levelname == "WARNING"
    assert str(tmp_path / "README.md") in record.getMessage()


def test_choices_are_aggregated(tmp_path):
    for name in "ab":
        write_file(tmp_path / name, "plain words\n")
    write_file(tmp_path / "c.md", "Plain words.".encode("utf-16"))
    description = describe_choices(read_and_audit(open_readers(tmp_path)))
    assert description == "formats text (2), markdown (1); encodings utf-8 (2), utf-16 (1)"


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_bad_record_number_spans_tasks(tmp_path, compress):
    good = b'{"text": "one"}\n'
    file = write_file(tmp_path / "posts", compress(good * 70 + b"secret words\n" + good * 30))
    readers, total = open_readers(file), RecordCounts()
    for task in plan_tasks(readers, 2, split_bytes=file.stat().st_size // 4):
        counts = RecordCounts()
        list(read_records(task, "en", counts))
        total.add(counts)
    locate_bad_records(readers, total, 0.01)
    assert total.samples == [(str(file), "malformed", 71)]


def test_text_command_reports_its_choices(tmp_path, capsysbinary):
    file = write_file(tmp_path / "posts.csv", "id,body\n1,el niño come en la montaña\n2,\n".encode("cp1252"))
    print_text(argparse.Namespace(input=[str(file)], recipe=None, lang="es", overrides=[]))
    expected = b"corpusvec: format csv; encoding cp1252; text field body; records 2; dropped 1 empty\n"
    assert capsysbinary.readouterr().err == expected
