import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.stats import spearmanr

from corpusvec import CorpusvecError, Vectors, compare, evaluate, read_benchmark
from corpusvec.cli.main import main
from corpusvec.evaluation.classifier import fit_logistic_regression

RNG = np.random.default_rng(0)
WORDS = [f"{topic}{letter}" for topic in ("fur", "ore") for letter in "abcdefghij"]
VECTORS = Vectors(WORDS, np.repeat(np.eye(2, 20), 10, axis=0) * 5 + RNG.normal(size=(20, 20)))
LABELS = RNG.integers(2, size=60).tolist()
TEXTS = [" ".join(RNG.choice(WORDS[10 * label :][:10], 4)) for label in LABELS]


def write_lines(directory, lines, name="set.csv"):
    (directory / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return directory / name


def test_sentence_pairs_use_cosine(tmp_path):
    first = TEXTS[:30]
    second = [*TEXTS[30:59], "?"]
    gold = RNG.random(30).round(2)
    expected = spearmanr(np.vecdot(VECTORS.embed(first), VECTORS.embed(second)), gold)[0]
    pq.write_table(pa.table({"sentence1": first, "sentence2": second, "score": gold}), tmp_path / "set.parquet")
    for file in (tmp_path / "set.parquet", write_lines(tmp_path, map("{},{},{}".format, first, second, gold))):
        [score] = evaluate(VECTORS, file)
        assert (score.name, score.metric, score.covered, score.total) == ("set", "spearman", 29, 30)
        assert score.score == pytest.approx(expected)


def test_labeled_text_layouts(tmp_path):
    pq.write_table(pa.table({"label": LABELS, "text": TEXTS}), tmp_path / "set.parquet")
    for file in (
        tmp_path / "set.parquet",
        write_lines(tmp_path, map("{}\t{}".format, TEXTS, LABELS), "plain.tsv"),
        write_lines(tmp_path, ["\ufeffMy texts", "", "ID;Label;Text", *map("7;{};{}".format, LABELS, TEXTS)]),
    ):
        benchmark = read_benchmark(file)
        assert (benchmark.texts, benchmark.labels, benchmark.test_mask) == (TEXTS, list(map(str, LABELS)), None)
        assert evaluate(VECTORS, benchmark)[0].score == 1


def test_split_is_held_out(tmp_path):
    splits = ["train"] * 20 + ["dev"] * 5 + ["test"] * 35
    labels = LABELS[:25] + [1 - label for label in LABELS[25:]]
    file = write_lines(tmp_path, ["split,label,text", *map("{},{},{}".format, splits, labels, TEXTS)])
    [score] = evaluate(VECTORS, file)
    assert (score.metric, score.score, score.total) == ("accuracy", 0, 35)
    assert "5 rows" in read_benchmark(file).notes[0]
    assert compare({"a": VECTORS, "b": VECTORS}, file)[0].scores == {"a": 0, "b": 0}


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["text,label", *map("{},{}".format, TEXTS, LABELS), "fura, furb,1"], "line 62"),
        (["text,label", *map("{},1".format, TEXTS)], "two labels"),
        (["text,label,split", *map("{},{},train".format, TEXTS, LABELS)], "marked test"),
        (list(map("{},{},{}".format, LABELS, TEXTS, TEXTS)), "names its columns"),
    ],
)
def test_ambiguous_files_are_rejected(tmp_path, lines, cause):
    with pytest.raises(CorpusvecError, match=cause):
        read_benchmark(write_lines(tmp_path, lines))


def test_classifier_matches_sklearn():
    linear_model = pytest.importorskip("sklearn.linear_model")
    features = np.random.default_rng(1).normal(size=(200, 5))
    labels = np.arange(200) % 3
    features[:, 0] += labels
    reference = linear_model.LogisticRegression(C=10, tol=1e-8).fit(features, labels)
    np.testing.assert_allclose(fit_logistic_regression(features, labels, 3)[:-1], reference.coef_.T, atol=0.01)


def test_guess_policy(tmp_path):
    file = write_lines(tmp_path, ["fura,furb,3", "furaa,fura,4", "furaa,oreb,1"])
    [skipped], [guessed] = evaluate(VECTORS, file), evaluate(VECTORS, file, unknown="guess")
    assert skipped.score is None
    assert (guessed.score, guessed.covered, guessed.unknown) == (pytest.approx(1), 1, "guess")


def test_analogy_kinds_are_reported(tmp_path, capsys):
    vectors = Vectors("pqrst", [[1, 0, 0], [1, 0, 1], [0, 1, 0], [0, 1, 1], [0, 0, -1]])
    vectors.save(tmp_path / "vectors")
    file = write_lines(tmp_path, [": synonyms", "p q r s", ": gram1-plural", "p q r s", "p q r t"], "questions.txt")
    assert main(["evaluate", str(tmp_path / "vectors"), str(file), "--json"]) == 0
    kinds = json.loads(capsys.readouterr().out)[0]["kinds"]
    assert [(kind["name"], kind["score"], kind["total"]) for kind in kinds] == [
        ("semantic", 1, 1),
        ("syntactic", 0.5, 2),
    ]
    assert main(["evaluate", str(tmp_path / "vectors"), str(file)]) == 0
    assert "questions: syntactic" in capsys.readouterr().out
    assert compare({"a": vectors, "b": vectors}, file)[2].scores == {"a": 0.5, "b": 0.5}
