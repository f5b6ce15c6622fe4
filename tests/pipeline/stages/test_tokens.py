import json
from importlib import metadata

import pytest

from corpusvec.cli.main import main
from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.recipe import load_recipe
from corpusvec.pipeline.run import plan_stages
from sparkutils.storage.parquet import read_part
from tests.dumps import build_dump, build_page, write_file

POSTS = ["回复@某人:天气很好[哈哈]//@别人:轉發微博", "臺灣學習。#春节#", "天气很好[哈哈]"]


@pytest.mark.parametrize(
    ("recipe", "content", "expected"),
    [
        (
            "weibo",
            "".join(json.dumps({"content": post}) + "\n" for post in POSTS),
            ["天气 很 好 [哈哈]", "台湾 学习", "春节"],
        ),
        (
            "en-wikipedia",
            build_dump(build_page(1, "==Life==\nIt is {{convert|2|km}}. Go")),
            ["life", "it is 2 km", "go"],
        ),
        ("es-wikipedia", build_dump(build_page(1, "[[Imagen:a.jpg|b]]Tú y [[yo]].")), ["tú y yo"]),
        ("zh-wikipedia", build_dump(build_page(1, "他用-{zh-hans:计算机;zh-hant:電腦}-學習")), ["他 用 计算机 学习"]),
    ],
    ids=["weibo", "en", "es", "zh"],
)
def test_tokens_match_text_command(recipe, content, expected, run_pipeline, tmp_path, capsysbinary):
    corpus = write_file(tmp_path / "corpus", content)
    tokens = run_pipeline(corpus, recipe=recipe, until="tokens")["tokens"]
    stored = [
        words for part in tokens.list_parts() for rows in read_part(part) for words in rows["sentences"].values.tolist()
    ]
    assert sorted(map(" ".join, stored)) == sorted(expected)
    assert (tokens.counters["sentences"], tokens.counters["tokens"]) == (len(expected), len(" ".join(expected).split()))
    assert main(["text", str(corpus), "--recipe", recipe]) == 0
    assert sorted(capsysbinary.readouterr().out.decode().splitlines()) == sorted(expected)


@pytest.mark.parametrize("clause", ["今天的天气很好所以我们都出去玩了", "ฉันอยู่ที่บ้านวันนี้"])
def test_unsegmented_text_is_rejected(clause, run_pipeline, tmp_path):
    corpus = write_file(tmp_path / "corpus", "".join(f"{clause}{day}\n" for day in range(200)))
    with pytest.raises(CorpusvecError, match="--lang zh"):
        run_pipeline(corpus, "text.lang=en", until="tokens")


@pytest.mark.parametrize(
    ("library", "invalidated"),
    [("rjieba", ["zh"]), ("opencc", ["zh"]), ("fugashi", ["ja"]), ("ipadic", ["ja"]), ("icu4py", ["th"])],
)
def test_segmenter_upgrade_invalidates_tokens(library, invalidated, monkeypatch, tmp_path):
    corpus = write_file(tmp_path / "corpus", "text")

    def compute_fingerprints(lang):
        steps = plan_stages(load_recipe(None, [f"text.lang={lang}", f"inputs=['{corpus}']"]), "tokens")
        return steps["documents"].key, steps["tokens"].key

    before = {lang: compute_fingerprints(lang) for lang in ("en", "zh", "ja", "th")}
    get_version = metadata.version
    monkeypatch.setattr(metadata, "version", lambda name: "999" if name == library else get_version(name))
    assert [lang for lang in before if compute_fingerprints(lang)[1] != before[lang][1]] == invalidated
    assert all(compute_fingerprints(lang)[0] == before[lang][0] for lang in before)
