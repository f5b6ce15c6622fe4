import io
import sys

import pytest

from corpusvec.cli.main import main
from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stages.documents.language import with_detected_language
from tests.dumps import build_dump, build_page, write_file


def build_wiki_dump(lang=None, database=None, host="example.org", text="Text."):
    content = build_dump(build_page(1, text), host=host).decode()
    if lang:
        content = content.replace('version="0.11"', f'version="0.11" xml:lang="{lang}"')
    return content.replace("<base>", f"<dbname>{database}</dbname><base>") if database else content


def detect_language(*inputs, **text):
    return with_detected_language(Recipe.build({"inputs": list(map(str, inputs)), "text": text})).text.lang


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("dump", build_wiki_dump(lang="es", database="mywiki"), "es"),
        ("dump", build_wiki_dump(lang="zh-Hans-CN"), "zh"),
        ("dump", build_wiki_dump(database="dewiki"), "de"),
        ("dump", build_wiki_dump(database="zh_yuewiki"), "yue"),
        ("dump", build_wiki_dump(host="el.wikivoyage.org"), "el"),
        ("dump", build_wiki_dump(database="simplewiki"), "en"),
        ("dump", build_wiki_dump(database="commonswiki", host="www.example.org"), "en"),
        ("nlwiki-20240101-pages-articles1.xml-p1p9", build_page(1, "Tekst."), "nl"),
        ("mywiki.xml", build_page(1, "Text."), "en"),
    ],
)
def test_language_detected_from_dump(tmp_path, name, content, expected):
    write_file(tmp_path / name, content)
    write_file(tmp_path / "posts.txt", "This file states no language.")
    assert detect_language(tmp_path) == expected


def test_explicit_language_takes_precedence(tmp_path):
    spanish, _ = (write_file(tmp_path / f"{lang}.xml", build_wiki_dump(lang)) for lang in ("es", "fr"))
    assert detect_language(spanish, lang="en") == detect_language(tmp_path, lang="en") == "en"


def test_conflicting_languages_are_rejected(tmp_path):
    for lang in ("es", "fr"):
        write_file(tmp_path / f"{lang}.xml", build_wiki_dump(lang))
    with pytest.raises(CorpusvecError, match=r"several languages: es \(.*es.xml\), fr \(.*--lang"):
        detect_language(tmp_path)


def test_run_uses_detected_language(tmp_path, run_pipeline):
    outputs = run_pipeline(write_file(tmp_path / "dump", build_wiki_dump("es")), until="tokens")
    assert [output.manifest["settings"]["lang"] for output in outputs.values()] == ["es", "es"]


def test_language_detected_from_stdin(monkeypatch, capfd):
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(build_wiki_dump("fr", text="L'abeille vole.").encode()))
    )
    main(["text", "-"])
    assert capfd.readouterr().out == "l' abeille vole\n"
