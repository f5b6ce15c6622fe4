import json
import random
import re

import pyarrow as pa
import pytest

from corpusvec.pipeline.stages.phrases import _drop_rare_phrases
from corpusvec.vectors import Vectors
from sparkutils.executors.local import LocalExecutor
from tests.corpora import read_stored_rows, write_documents

FIND_PHRASES = "phrases.find=true"
INSERTED_SEQUENCES = [
    "New York",
    "New York Stock Exchange",
    "Statue of Liberty",
    "COVID-19",
    "state-of-the-art",
    "of the",
    "the harbour",
    "Paris, Texas",
    "1914-1918",
]
EXPECTED_PHRASES = {"new_york", "new_york_stock_exchange", "statue_of_liberty", "covid-19", "state-of-the-art"}

pytestmark = pytest.mark.slow


def generate_documents(count, sequences=INSERTED_SEQUENCES, seed=0):
    """Generate random text that contains `sequences`, some of whose words also occur separately."""
    rng = random.Random(seed)
    filler = [f"w{number}" for number in range(2000)] + ["new", "york", "19"] * 4 + ["of", "the"] * 150

    def generate_sentence():
        return " ".join(rng.choice(sequences) if rng.random() < 0.03 else rng.choice(filler) for _ in range(15))

    return ["\n".join(generate_sentence() for _ in range(5)) for _ in range(count)]


def read_phrases(outputs):
    return {row["key"].replace(" ", ""): row for row in read_stored_rows(outputs["phrases"])}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_documents(tmp_path_factory.mktemp("corpus") / "corpus.jsonl", generate_documents(400))


@pytest.fixture(scope="module")
def phrase_run(run_pipeline, corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    return out, run_pipeline(corpus, FIND_PHRASES, "train.dim=8", out=out, until="vectors")


def test_phrases_are_detected(phrase_run):
    assert set(read_phrases(phrase_run[1])) == EXPECTED_PHRASES


def test_phrase_and_word_counts(phrase_run):
    text = "\n".join(generate_documents(400)).lower()
    counts = {row["word"]: row["count"] for row in read_stored_rows(phrase_run[1]["vocabulary"])}
    for word in [*EXPECTED_PHRASES, "new", "york", "liberty", "19"]:
        assert counts[word] == len(re.findall(rf"\b{word.replace('_', ' ')}\b", text))


def test_phrase_vector_lookup(phrase_run):
    vectors = Vectors.load(phrase_run[0])
    assert vectors["New York"].tolist() == vectors.matrix[vectors.words.index("new_york")].tolist()


def test_tokenize_joins_phrases(phrase_run):
    vectors = Vectors.load(phrase_run[0])
    assert vectors.tokenize("COVID-19 in New York; new, York") == ["covid-19", "in", "new_york", "new", "york"]


@pytest.mark.parametrize("settings", ["train.method=cbow", "train.method=sgns contexts.positional=true"])
def test_streaming_trainers_learn_phrases(run_pipeline, corpus, phrase_run, settings):
    run_pipeline(
        corpus, FIND_PHRASES, "train.dim=8", "train.epochs=1", *settings.split(), out=phrase_run[0], until="vectors"
    )
    contexts = Vectors.load(phrase_run[0]).contexts
    assert contexts["new_york/+1" if "positional" in settings else "new_york"].any()


def test_phrases_are_partition_independent(run_pipeline, phrase_run, tmp_path, monkeypatch):
    monkeypatch.setattr(LocalExecutor, "slots", 3)
    for part in range(3):
        write_documents(tmp_path / f"{part}.jsonl", generate_documents(400)[::-1][part::3])
    assert read_stored_rows(run_pipeline(tmp_path, FIND_PHRASES, until="phrases")["phrases"]) == read_stored_rows(
        phrase_run[1]["phrases"]
    )


def test_rare_phrases_drop_gradually():
    table = pa.table({"key": [f"w _ {number}" for number in range(1000)], "count": [7] * 1000})
    sizes = [len(_drop_rare_phrases(table, min_count)) for min_count in (7, 7.01, 7.5, 7.99, 8)]
    assert sizes == pytest.approx([1000, 990, 500, 10, 0], abs=80)


def test_phrases_without_stop_list(run_pipeline, tmp_path):
    texts = generate_documents(400, ["na ya", "na ya", "na", "ya", "buenos aires"])
    records = [{"title": "", "text": text} for text in texts] + [
        {"title": "W1 w2 (film)", "text": "w1 w2\nw3 w4\n" * 5 + "w1, w2, w3, w4, " * 12}
    ]
    records.append({"text": "na, ya, " * 150})
    (tmp_path / "corpus.jsonl").write_text("\n".join(map(json.dumps, records)))
    phrases = read_phrases(
        run_pipeline(tmp_path, FIND_PHRASES, "text.lang=sw", "phrases.threshold=0.65", until="phrases")
    )
    assert {word: row["source"] for word, row in phrases.items()} == {"buenos_aires": "counts", "w1_w2": "names"}


def test_capitalization_lowers_threshold(run_pipeline, tmp_path):
    texts = [*generate_documents(400, ["w0"]), "The W1 W2 w3 w4\n" * 5 + "w1, w2, w3, w4, " * 70]
    phrases = read_phrases(
        run_pipeline(write_documents(tmp_path / "corpus.jsonl", texts), FIND_PHRASES, until="phrases")
    )
    assert {word: row["source"] for word, row in phrases.items()} == {"w1_w2": "capitals"}


def test_weibo_words_and_topics(run_pipeline, tmp_path):
    rng = random.Random(0)
    text = "今天 天气 医院 建设 朋友 学校 工作 时间 生活 城市 电影 音乐 的 了 正能量 #武汉加油# 感谢医生"
    posts = ["，".join("".join(rng.choices(text.split(), k=4)) for _ in range(3)) for _ in range(300)]
    outputs = run_pipeline(write_documents(tmp_path / "posts.jsonl", posts), recipe="weibo", until="phrases")
    assert {word: row["source"] for word, row in read_phrases(outputs).items()} == {
        "正能量": "counts",
        "武汉加油": "names",
    }


@pytest.mark.parametrize("text", ["one two three", "a, " * 10])
def test_corpus_without_phrases(run_pipeline, tmp_path, text):
    corpus = write_documents(tmp_path / "corpus.jsonl", [text])
    assert (
        run_pipeline(corpus, FIND_PHRASES, "vocabulary.min_count=1", until="vocabulary")["vocabulary"].counters[
            "phrases"
        ]
        == 0
    )
