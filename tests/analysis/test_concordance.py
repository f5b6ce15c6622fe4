import json
from collections import Counter

import pytest

import corpusvec
from corpusvec.analysis.concordance import find_examples
from corpusvec.cli.main import main
from corpusvec.files.run_layout import RunLayout
from tests.corpora import generate_topical_documents

DOCUMENTS = {
    "a": 'It was late. "The Cat, however, sat on the mat in New York!" Nobody saw a dog.',
    "b": "A dog chased the cat around the other cat. Everything was new. York wasn't far away.",
    "c": "To adopt the kitten call 415-555-2671 or write to @alice_smith at alice@example.com today.",
    "d": " ".join(["alpha"] * 100 + ["needle"] + ["beta"] * 100 + ["thread"] + ["gamma"] * 100),
}


def tokenize_corpus(run_pipeline, directory, documents, *overrides):
    path = directory / "corpus.jsonl"
    path.write_text("".join(json.dumps({"id": key, "text": text}) + "\n" for key, text in documents.items()))
    run_pipeline(path, *overrides, until="tokens", out=directory / "run")
    return directory / "run"


def list_texts(evidence):
    return sorted(example.text for example in evidence[""].examples)


@pytest.fixture(scope="module")
def run(run_pipeline, tmp_path_factory):
    return tokenize_corpus(run_pipeline, tmp_path_factory.mktemp("concordance"), DOCUMENTS)


def test_original_sentences(run):
    evidence = corpusvec.concordance(run, "CAT")[""]
    assert (evidence.occurrence_count, evidence.document_count) == (3, 2)
    assert {example.document_id: (example.text, example.spans) for example in evidence.examples} == {
        "a": ('"The Cat, however, sat on the mat in New York!"', [(5, 8)]),
        "b": ("A dog chased the cat around the other cat.", [(17, 20), (38, 41)]),
    }


def test_pair_shares_sentence(run):
    evidence = corpusvec.concordance(run, "cat", "dog")
    assert evidence[""].occurrence_count == 1
    assert list_texts(evidence) == ["A dog chased the cat around the other cat."]


@pytest.mark.parametrize("phrase", ["New York", "new_york"])
def test_phrase_stays_within_sentence(run, phrase):
    (example,) = corpusvec.concordance(run, phrase)[""].examples
    assert [example.text[start:end] for start, end in example.spans] == ["New York"]


def test_query_is_tokenized(run):
    (example,) = corpusvec.concordance(run, "wasn't far")[""].examples
    assert (example.text, example.spans) == ("York wasn't far away.", [(5, 15)])


def test_long_sentence_is_truncated(run):
    (example,) = corpusvec.concordance(run, "needle", "thread")[""].examples
    assert Counter(example.text.split()) == {"…": 3, "alpha": 25, "needle": 1, "beta": 50, "thread": 1, "gamma": 25}
    assert [example.text[start:end] for start, end in example.spans] == ["needle", "thread"]


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["text.lang=en", "text.drop_identifiers=false", "text.segmented=true"])
def test_identifiers_are_removed(run_pipeline, tmp_path, setting):
    (text,) = list_texts(corpusvec.concordance(tokenize_corpus(run_pipeline, tmp_path, DOCUMENTS, setting), "kitten"))
    assert "adopt the kitten" in text
    assert not any(identifier in text for identifier in ["415", "555", "2671", "alice", "example"])


@pytest.mark.slow
def test_chinese_phrase(run_pipeline, tmp_path):
    run = tokenize_corpus(run_pipeline, tmp_path, {"a": "天气很好。我們喜歡學習數學，也喜歡音樂。"}, "text.lang=zh")
    (example,) = corpusvec.concordance(run, "喜欢学习")[""].examples
    assert (example.text, example.spans) == ("我們喜歡學習數學，也喜歡音樂。", [(2, 6)])


@pytest.mark.slow
def test_many_queries_match_naive_search(run_pipeline, tmp_path):
    documents = dict(enumerate(generate_topical_documents(300)))
    queries = ["c1", "t0w1", "t3w17", "absent", ("t1w1", "c2")]
    results = []
    for name, split_bytes in [("small", 20_000), ("large", 1 << 24)]:
        (tmp_path / name).mkdir()
        run = tokenize_corpus(run_pipeline, tmp_path / name, documents, f"documents.split_bytes={split_bytes}")
        results.append(find_examples(RunLayout.parse(run).read_current_outputs()["tokens"], queries, count=4))
    for query, evidence, other_partitioning in zip(queries, *results, strict=True):
        counts = [
            text.split().count(query)
            if isinstance(query, str)
            else sum(set(query) <= set(line.split()) for line in text.splitlines())
            for text in documents.values()
        ]
        if not any(counts):
            assert evidence == {}
            continue
        document_count = sum(map(bool, counts))
        assert (evidence[""].occurrence_count, evidence[""].document_count) == (sum(counts), document_count)
        assert len({example.document_id for example in evidence[""].examples}) == min(4, document_count)
        assert all(example.text in documents[int(example.document_id)] for example in evidence[""].examples)
        assert list_texts(evidence) == list_texts(other_partitioning)


def test_command(run, capsys):
    assert main(["concordance", str(run), "dog", "cat"]) == 0
    expected = "1 sentence in 1 document\n  corpus.jsonl:b\tA [dog] chased the [cat] around the other [cat].\n"
    assert capsys.readouterr().out == expected


def test_command_without_match(run, capsys):
    assert main(["concordance", str(run), "zebra"]) == 0
    assert "no sentence contains 'zebra'" in capsys.readouterr().err


def test_empty_word_is_rejected(run):
    with pytest.raises(corpusvec.CorpusvecError, match="must not be empty"):
        corpusvec.concordance(run, " ")


@pytest.fixture(scope="module")
def grouped_run(run_pipeline, tmp_path_factory):
    path = tmp_path_factory.mktemp("grouped") / "corpus.jsonl"
    records = [
        {"week": week, "text": f"It rained on day {day} of week {week}."} for week in (1, 2, 10) for day in range(week)
    ]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    run_pipeline(path, "documents.group_column=week", until="tokens", out=path.parent / "run")
    return path.parent / "run"


@pytest.mark.parametrize(
    ("groups", "expected"),
    [([], [("1", 1, 1), ("2", 2, 2), ("10", 10, 5)]), (["..2", "10"], [("..2", 3, 3), ("10", 10, 5)])],
)
def test_counts_by_group(grouped_run, groups, expected):
    evidence = corpusvec.concordance(grouped_run, "rained", groups=groups)
    assert [(name, item.document_count, len(item.examples)) for name, item in evidence.items()] == expected
    assert all(
        example.text.endswith(f"week {example.group}.") for item in evidence.values() for example in item.examples
    )


def test_overlapping_groups_are_rejected(grouped_run):
    with pytest.raises(corpusvec.CorpusvecError, match="both contain 2"):
        corpusvec.concordance(grouped_run, "rained", groups=["1..2", "2..10"])
