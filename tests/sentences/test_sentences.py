import json

import numpy as np
import pytest
from gensim.models import KeyedVectors
from scipy import stats

from corpusvec import CorpusvecError, SentenceModel, SentenceScorer, Vectors, read_sentence_pairs
from corpusvec.cli.main import main
from corpusvec.sentences import scorer as scorer_module
from corpusvec.text.rules import TextRules

WORDS = [first + second for first in ("ka", "lo", "mi", "nu", "pe") for second in ("ra", "so", "ti", "vu", "ze", "do")]


@pytest.fixture(scope="module")
def vectors():
    return Vectors(WORDS, np.random.default_rng(0).normal(size=(30, 6)), counts=30_000 // np.arange(1, 31) ** 2)


def make_random_pairs(count, seed):
    rng = np.random.default_rng(seed)
    return [
        [" ".join([rng.choice(WORDS), *rng.choice([*WORDS, "qqq", "xxx"], rng.integers(8))]) for _ in range(count)]
        for _ in range(2)
    ]


def test_paper_signals_match_definitions(vectors):
    reference = KeyedVectors(6)
    reference.add_vectors(WORDS, vectors.matrix)
    first, second = make_random_pairs(300, 1)
    names = ["euclidean", "cosine", "alignment", "alignment_all"]
    signals = SentenceScorer(vectors).signals([f"¡{text.title()}!" for text in first], second, names)
    for pair, texts in enumerate(zip(first, second, strict=True)):
        a, b = (text.split() for text in texts)
        scores = []
        for word in {*a, *b}:
            others = [other for other in (b if word in a else a) if other in reference]
            known = word in reference and max(reference.similarity(word, other) for other in others)
            scores.append(1 if word in a and word in b else float(known))
        means = [reference.get_mean_vector(words, pre_normalize=False) for words in (a, b)]
        cosine = reference.cosine_similarities(means[0], means[1][None])[0]
        expected = [
            np.linalg.norm(means[0] - means[1]),
            cosine,
            np.mean([score for score in scores if score]),
            np.mean(scores),
        ]
        assert [signals[name][pair] for name in names] == pytest.approx(expected, abs=1e-5)


def test_refined_signals_by_hand():
    vectors = Vectors(["sun", "star", "1990", "1991"], [[1, 0], [0.6, 0.8], [0, 1], [0, 1]], counts=[1, 1, 1, 1])
    signals = SentenceScorer(vectors).signals(["Sun 1990"], ["sun, Star 1991"])
    assert signals["weighted_alignment"] == pytest.approx((1 + 0 + 1 + 0.6 + 0) / 5)
    assert signals["weaker_side"] == pytest.approx(1 / 2)
    assert signals["overlap"] == pytest.approx((2 / 5) ** 0.5)
    assert signals["missed_names"] == pytest.approx(1 / 5)


def test_score_ignores_order_and_batch(vectors, monkeypatch):
    first, second = make_random_pairs(20, 2)
    first[3] = ""
    second[4] = "..."
    first[5] = "karas"
    second[5] = "karas"
    scorer = SentenceScorer(vectors)
    expected = scorer.similarities(first, second)
    assert expected[3:6].tolist() == [0, 0, 1]
    monkeypatch.setattr(scorer_module, "_BATCH_BYTES", 1)
    assert scorer.similarities(second, first) == pytest.approx(expected, abs=1e-6)


def test_empty_lists(vectors):
    assert SentenceScorer(vectors).similarities([], []).shape == (0,)


def test_chinese_alignment():
    vectors = Vectors(["我", "喜欢", "学生", "苹果"], np.eye(4), rules=TextRules(lang="zh"))
    links, _ = SentenceScorer(vectors).align("我喜歡學校。", "学生喜欢苹果")
    assert [(link.word, link.partner, link.known) for link in links] == [
        ("我", None, True),
        ("喜欢", "喜欢", True),
        ("学校", "学生", False),
    ]


def test_long_sentence_is_rejected(vectors):
    with pytest.raises(CorpusvecError, match="5,000 words, got 5,001"):
        SentenceScorer(vectors).similarity("kara " * 5001, "kara")


def test_regression_recovers_coefficients():
    a, b = np.random.default_rng(3).random((2, 5000))
    model = SentenceModel.fit({"cosine": a, "euclidean": 50 * b}, 1 + 2 * a - b, ["cosine", "euclidean"])
    assert model.weights == pytest.approx({"cosine": 2, "euclidean": -0.02}, rel=0.01)


def test_model_round_trip(tmp_path):
    a, b = np.random.default_rng(3).random((2, 50))
    model = SentenceModel.fit({"cosine": a, "euclidean": b}, a - b, ["cosine", "euclidean"])
    model.save(tmp_path / "model.json")
    assert SentenceModel.load(tmp_path / "model.json") == model


def test_invalid_model_is_rejected(tmp_path):
    (tmp_path / "model.json").write_text('{"format": 1}')
    with pytest.raises(CorpusvecError, match="not a sentence model"):
        SentenceModel.load(tmp_path / "model.json")


PAIRS = [('"Luis" dijo: sí, claro.', "Dijo que sí.", 3.5), ("#tema# de hoy", "Otra cosa", 0.0), ("A b", 'C "d', 2.25)]


def quote_cell(text):
    return '"' + text.replace('"', '""') + '"'


@pytest.mark.parametrize(
    "content",
    [
        "".join(
            f"main-news\tMSRvid\t2012test\t{7 * n:04}\t{rating}\t{a}\t{b}" + "\turl\turl" * (n == 1) + "\n"
            for n, (a, b, rating) in enumerate(PAIRS)
        ),
        "index\tgenre\tsentence1\tsentence2\tscore\n"
        + "".join(f"{n}\tnews\t{a}\t{b}\t{rating}\n" for n, (a, b, rating) in enumerate(PAIRS)),
        "\ufeff" + "".join(f"{quote_cell(a)},{quote_cell(b)},{rating}\r\n" for a, b, rating in PAIRS),
        "My pairs\n\nSentence 1;Sentence 2;Score\n"
        + "".join(f"{quote_cell(a)};{quote_cell(b)};{str(rating).replace('.', ',')}\n" for a, b, rating in PAIRS),
    ],
    ids=["sts-b", "glue", "csv", "spreadsheet"],
)
def test_files_with_ratings(tmp_path, content):
    (tmp_path / "pairs").write_bytes(content.encode())
    pairs = read_sentence_pairs(tmp_path / "pairs")
    assert list(zip(pairs.first, pairs.second, pairs.gold, strict=True)) == PAIRS


@pytest.fixture
def read_with_gold(tmp_path):
    (tmp_path / "input").write_text("".join(f"{a}\t{b}\n" for a, b, _ in PAIRS), "utf-8")

    def read_pairs(gold):
        (tmp_path / "gold").write_text(gold)
        pairs = read_sentence_pairs(tmp_path / "input", tmp_path / "gold")
        return list(zip(pairs.first, pairs.second, pairs.gold, strict=True))

    return read_pairs


def test_gold_file_layouts(read_with_gold):
    assert read_with_gold("3.5\n0\n2.25\n") == read_with_gold("score\n3,5\n\n0\n2,25") == PAIRS


def test_unrated_pair_is_omitted(read_with_gold):
    assert read_with_gold("3.5\n\n2.25\n") == [PAIRS[0], PAIRS[2]]


def test_rating_count_mismatch(read_with_gold):
    with pytest.raises(CorpusvecError, match=r"2 ratings, but .* 3 pairs"):
        read_with_gold("3.5\n0\n")


def test_malformed_rating(read_with_gold):
    with pytest.raises(CorpusvecError, match="gold, line 2"):
        read_with_gold("3.5\nhigh\n2\n")


def test_malformed_pair(read_with_gold, tmp_path):
    (tmp_path / "input").write_text("a b\tc d\nonly one\ne f\tg h\n")
    with pytest.raises(CorpusvecError, match="input, line 2"):
        read_with_gold("1\n2\n3\n")


def test_sentences_command_uses_sts_model(vectors, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    vectors.save("v")
    for name, seed in (("train", 4), ("test", 5)):
        pairs = list(zip(*make_random_pairs(80, seed), strict=True))
        gold = [len({*a.split()} & {*b.split()}) for a, b in pairs]
        (tmp_path / name).write_text("".join(f"{a}\t{b}\n" for a, b in pairs))
        (tmp_path / f"{name}.gs").write_text("\n".join(map(str, gold)))

    def run_json_command(*arguments):
        assert main([*arguments, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    result = run_json_command(
        "sts", "v", "--train", "train", "train.gs", "--test", "test", "test.gs", "--save", "model"
    )
    assert list(result) == ["euclidean", "cosine", "alignment", "combined", "best"]
    assert result["best"] > result["alignment"] > 0
    scores = run_json_command("sentences", "v", "--pairs", "test", "--model", "model")
    assert stats.pearsonr(scores, gold)[0] == pytest.approx(result["best"], abs=1e-6)
    assert run_json_command("sentences", "v", "--model", "model", *pairs[7])["similarity"] == pytest.approx(
        scores[7], abs=1e-5
    )


def test_quotes_in_tsv(tmp_path):
    (tmp_path / "escaped").write_text('"two\nlines"\tb c\nd e\t"with\ttab"\n')
    (tmp_path / "stray").write_text('"opens here\tb c\ncloses here"\tf g\n')
    assert read_sentence_pairs(tmp_path / "escaped").first == ["two\nlines", "d e"]
    assert read_sentence_pairs(tmp_path / "stray").first == ['"opens here', 'closes here"']
