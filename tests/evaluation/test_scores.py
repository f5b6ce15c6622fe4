import json

import numpy as np
import pytest
from gensim.models import KeyedVectors
from scipy import sparse, stats

from corpusvec.bundled import get_gensim_data_path
from corpusvec.cli.main import main
from corpusvec.evaluation import bootstrap, compare, evaluate, read_benchmark
from corpusvec.evaluation.benchmarks import SimilarVsRelated, WordPairs
from corpusvec.vectors import Vectors
from corpusvec.vectors.explicit import ExplicitVectors


class LookupModel:
    """A model whose similarity for the pair (i, anything) is `values[i]`."""

    def __init__(self, values):
        self.values = np.array(values, float)

    def similarities(self, first, second):
        return self.values[list(map(int, first))]


def make_word_pairs(gold, kind=WordPairs):
    return kind("set", [str(row) for row in range(len(gold))], ["x"] * len(gold), np.array(gold, float))


@pytest.mark.parametrize(("unknown", "dummy"), [("skip", False), ("zero", True)])
def test_spearman_matches_gensim(unknown, dummy):
    file = get_gensim_data_path("simlex999.txt")
    pairs = read_benchmark(file)
    words = sorted({*pairs.first, *pairs.second})[40:]
    words = [word.title() for word in words[:50]] + words
    matrix = np.random.default_rng(0).normal(size=(len(words), 8))
    reference = KeyedVectors(8)
    reference.add_vectors(words, matrix)
    _, spearman, missing = reference.evaluate_word_pairs(file, dummy4unknown=dummy)
    for model in (Vectors(words, matrix), ExplicitVectors(words, sparse.csr_array(matrix))):
        [score] = evaluate(model, file, unknown=unknown)
        assert score.score == pytest.approx(spearman.statistic, abs=1e-5)
        assert (score.total, score.covered, score.unknown) == (999, round(999 - 9.99 * missing), unknown)


def test_median_policy():
    [score] = evaluate(LookupModel([1, 2, np.nan, 9, 4]), [make_word_pairs([1, 2, 5, 4, 3])], unknown="median")
    assert (score.score, score.covered) == (pytest.approx(stats.spearmanr([1, 2, 3, 9, 4], [1, 2, 5, 4, 3])[0]), 4)


@pytest.mark.parametrize("answers", [[np.nan] * 3, [1, np.nan, np.nan], [0.3, 0.3, 0.3]])
def test_undefined_score_is_none(answers):
    [score] = evaluate(LookupModel(answers), [make_word_pairs([1, 2, 3])])
    assert (score.score, score.low, score.high) == (None, None, None)


def test_weighted_resample_matches_scipy():
    rng = np.random.default_rng(1)
    predicted, gold = rng.integers(9, size=(2, 40)).astype(float)
    weights = next(bootstrap.iter_resample_weights(40))[:, :20]
    for measure, reference in [(bootstrap.make_spearman, stats.spearmanr), (bootstrap.make_pearson, stats.pearsonr)]:
        expected = [
            reference(*(np.repeat(side, resample.astype(int)) for side in (predicted, gold)))[0]
            for resample in weights.T
        ]
        assert measure(predicted, gold)(weights) == pytest.approx(expected)


def test_interval_matches_scipy():
    gold, noise = np.random.default_rng(2).normal(size=(2, 150))
    [score] = evaluate(LookupModel(gold + noise), [make_word_pairs(gold)])
    reference = stats.bootstrap(
        (gold + noise, gold),
        lambda *sides: stats.spearmanr(*sides)[0],
        paired=True,
        method="percentile",
        n_resamples=999,
        random_state=0,
    )
    assert (score.low, score.high) == pytest.approx(tuple(reference.confidence_interval), abs=0.02)


def test_average_precision_by_hand():
    [score] = evaluate(LookupModel([0.9, 0.8, 0.7, 0.7, 0.1]), [make_word_pairs([1, 0, 1, 0, 1], SimilarVsRelated)])
    assert (score.metric, score.score) == ("average-precision", pytest.approx((1 + 2 / 4 + 3 / 5) / 3))
    assert score.curve == ((0.3333, 1), (0.3333, 0.5), (0.6667, 0.5), (1, 0.6))


def test_contexts_disambiguate_senses(tmp_path):
    vectors = Vectors(["bank", "river", "money", "shore"], [[1, 1], [1, 0], [0, 1], [1, 0.1]])
    rows = [("river", 9), ("money", 1), ("unseen", 5)]
    (tmp_path / "scws.txt").write_text(
        "".join(
            f'{n}\tbank\tn\tshore\tn\t" the {near} <b> bank </b>\ta <b> shore </b> "\t{gold}\t0.0\t3.0\n'
            for n, (near, gold) in enumerate(rows)
        )
    )
    without, within = evaluate(vectors, tmp_path / "scws.txt")
    assert (without.score, within.metric, within.score) == (None, "spearman-in-context", pytest.approx(1))


def test_paired_bootstrap_significance():
    gold, shared_noise, model_noise = np.random.default_rng(3).normal(size=(3, 400))
    base = gold + shared_noise
    partly_covered = np.where(np.arange(400) < 50, np.nan, base + 0.05 * model_noise)
    models = {"base": LookupModel(base), "better": LookupModel(base + 0.1 * gold), "same": LookupModel(partly_covered)}
    pairs, _, mean = compare(models, [make_word_pairs(gold), make_word_pairs(gold[:200])])
    assert (pairs.covered, pairs.total) == (350, 400)
    assert pairs.scores["base"] == pytest.approx(stats.spearmanr(base[50:], gold[50:])[0])
    assert pairs.intervals["base"][1] > pairs.scores["better"]
    assert [difference.significant for difference in pairs.differences] == [True, False, True]
    assert mean.scores["base"] == pytest.approx(
        (pairs.scores["base"] + stats.spearmanr(base[50:200], gold[50:200])[0]) / 2
    )


@pytest.fixture
def files(tmp_path):
    good, bad, pairs = (str(tmp_path / name) for name in ("good.txt", "bad.txt", "pairs.tsv"))
    Vectors(["a", "b", "c", "d", "[red]"], [[1, 0], [3, 1], [1, 1], [1, 3], [0, 1]]).export(good)
    Vectors(["a", "[red]", "d", "c", "b"], [[1, 0], [3, 1], [1, 1], [1, 3], [0, 1]]).export(bad)
    (tmp_path / "pairs.tsv").write_text("A\tb\t4\na c 3\na\td\t2\na\t[red]\t1\na\tzebra\t5\n")
    return good, bad, pairs


@pytest.fixture
def run_command(capsys):
    def capture_output(*arguments):
        assert main(arguments) == 0
        return capsys.readouterr().out

    return capture_output


def test_evaluate_command(files, run_command):
    good, _, pairs = files
    [score] = json.loads(run_command("evaluate", good, "--json", pairs))
    assert [score[key] for key in ("name", "metric", "score", "total", "covered")] == ["pairs", "spearman", 1, 5, 4]
    assert "1.000 to 1.000" in run_command("evaluate", good, pairs)


def test_compare_command(files, run_command):
    good, bad, pairs = files
    assert "A is better" in run_command("compare", good, bad, pairs)


def test_similar_command(files, run_command):
    good, _, _ = files
    assert run_command("similar", good, "D", "-n", "1") == "0.949\t[red]\n"


def test_analogy_command(files, run_command):
    good, _, _ = files
    assert json.loads(run_command("analogy", good, "a", "b", "c", "--json"))[0]["word"] == "d"


def test_export_command(files, run_command):
    good, bad, _ = files
    run_command("export", good, "--format", "word2vec-binary", "--limit", "2", "-o", bad)
    assert KeyedVectors.load_word2vec_format(bad, binary=True).index_to_key == ["a", "b"]


def test_similar_command_no_guess(files, capsys):
    good, _, _ = files
    assert main(["similar", good, "zebra", "--no-guess"]) == 1
    assert "'zebra' is not among the 5 words" in capsys.readouterr().err
