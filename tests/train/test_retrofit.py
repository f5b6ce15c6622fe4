import numpy as np
import pytest

import corpusvec
from corpusvec.cli.main import main
from corpusvec.errors import CorpusvecError
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.train.retrofit import RetrofitSettings
from corpusvec.vectors import Vectors
from tests.dumps import write_file
from tests.lexicons.samples import LMF, write_hownet, write_wordnet

CONVERGED = RetrofitSettings(iterations=200)


def make_random_vectors(words, dim=40):
    return Vectors(words, np.random.default_rng(0).normal(size=(len(words), dim)))


def test_two_word_fixed_point(tmp_path):
    result = corpusvec.retrofit(Vectors(["a", "b"], np.eye(2)), write_file(tmp_path / "list.txt", "a b\n"), CONVERGED)
    np.testing.assert_allclose(result.matrix, [[2 / 3, 1 / 3], [1 / 3, 2 / 3]], atol=1e-6)


def test_solves_faruqui_system(tmp_path):
    vectors = make_random_vectors([f"w{number}" for number in range(80)])
    pairs = np.random.default_rng(1).integers(0, 70, (120, 2))
    lexicon = write_file(tmp_path / "list.txt", "".join(f"w{one} w{other} unknown\n" for one, other in pairs))
    links = np.zeros((80, 80))
    links[*pairs.T] = links[*pairs.T[::-1]] = 1
    np.fill_diagonal(links, 0)
    beta = links / np.maximum(links.sum(axis=1, keepdims=True), 1)
    expected = np.linalg.solve(np.diag(1 + beta.sum(axis=1)) - beta, normalize_rows(vectors.matrix))
    np.testing.assert_allclose(corpusvec.retrofit(vectors, lexicon, CONVERGED).matrix, expected, atol=1e-5)


@pytest.mark.parametrize(("weigh", "only_cilin"), [("groups", 0.1), ("neighbours", 0.2)])
def test_multisource_weights(tmp_path, weigh, only_cilin):
    """In HowNet, 狗 and 犬 have the same definition, and so do 鸟 and 鸡."""
    vectors = make_random_vectors(["狗", "犬", "鸟", "鸡", "猫", "狼"])
    cilin = write_file(tmp_path / "cilin.txt", "Ba01A01= 狗 犬\nBa01A02= 狗 猫\nBa01A03= 狗 狼\nBa01A04# 狗 鸟\n")
    weights = np.zeros((6, 6))
    weights[0, 1] = weights[1, 0] = 0.5
    weights[0, 4:], weights[4:, 0] = only_cilin, 0.2
    weights[2, 3] = weights[3, 2] = 0.1
    expected = np.linalg.solve(np.diag(0.2 + weights.sum(axis=1)) - weights, 0.2 * normalize_rows(vectors.matrix))
    settings = RetrofitSettings(iterations=200, weigh=weigh, min_similarity=0.75)
    glossary = write_hownet(tmp_path)
    glossary.write_text("狗\tN\tbeast|走兽\n犬\tN\tbeast|走兽\n鸟\tN\tbird|禽\n鸡\tN\tbird|禽\n")
    np.testing.assert_allclose(corpusvec.retrofit(vectors, [cilin, glossary], settings).matrix, expected, atol=1e-5)


@pytest.fixture
def wordnet_case(tmp_path):
    return make_random_vectors(["day", "night", "dog", "animal"]), write_wordnet(tmp_path / "wordnet")


def test_default_keeps_vocabulary(wordnet_case):
    vectors, wordnet = wordnet_case
    assert corpusvec.retrofit(vectors, wordnet).words == vectors.words


def test_default_ignores_antonyms(wordnet_case):
    vectors, wordnet = wordnet_case
    result = corpusvec.retrofit(vectors, wordnet)
    assert result.similarity("day", "night") == pytest.approx(vectors.similarity("day", "night"), abs=1e-6)


def test_antonyms_repel(wordnet_case):
    vectors, wordnet = wordnet_case
    result = corpusvec.retrofit(vectors, wordnet, RetrofitSettings(antonyms=1, add_words=True))
    assert result.similarity("day", "night") < vectors.similarity("day", "night") - 0.5


def test_missing_words_are_added(wordnet_case):
    vectors, wordnet = wordnet_case
    result = corpusvec.retrofit(vectors, wordnet, RetrofitSettings(antonyms=1, add_words=True))
    assert result.words == [*vectors.words, "hound"]
    assert result.similarity("hound", "dog") > 0.8


def test_weight_search_maximizes_score(tmp_path):
    vectors = Vectors(["a", "b"], np.eye(2))
    lexicon = write_file(tmp_path / "list.txt", "a b\n")
    near, far = (
        corpusvec.retrofit(vectors, lexicon, score=lambda candidate, sign=sign: sign * candidate.similarity("a", "b"))
        for sign in (1, -1)
    )
    assert far.similarity("a", "b") < 0.6 < 0.9 < near.similarity("a", "b")  # Without a search, it is 0.8.


def test_wrong_language_is_rejected(tmp_path):
    with pytest.raises(CorpusvecError, match="no word of the vocabulary"):
        corpusvec.retrofit(make_random_vectors(["day", "night"]), write_hownet(tmp_path))


@pytest.fixture
def command_output(tmp_path, capsys):
    """Run `corpusvec retrofit`, and return its output path and its stdout."""
    source = write_file(tmp_path / "plain.txt", "3 3\na 1 0 0\nb 0 1 0\nc 0.5 0 1\n")
    pairs = write_file(tmp_path / "pairs.txt", "a b 9\na c 5\nb c 1\n")
    lexicon = write_file(tmp_path / "list.txt", "a b\n")
    output_path = tmp_path / "out.txt"
    options = ["--lexicon", str(lexicon), "-o", str(output_path), "--set", f"evaluation.files=['{pairs}']"]
    assert main(["retrofit", str(source), *options]) == 0
    return output_path, capsys.readouterr().out


@pytest.mark.slow
def test_command_writes_word2vec_text(command_output):
    from gensim.models import KeyedVectors

    output_path, _ = command_output
    np.testing.assert_allclose(KeyedVectors.load_word2vec_format(output_path)["a"], [2 / 3, 1 / 3, 0], atol=1e-3)


def test_command_prints_both_scores(command_output):
    _, stdout = command_output
    row = next(line for line in stdout.splitlines() if line.startswith("pairs"))
    assert {"0.000", "1.000"} <= set(row.split())


def test_concepts_attract_class_members(tmp_path):
    """No two words share a row, so that nothing but their classes links them."""
    rng, letters = np.random.default_rng(0), "ABCDEFGHIJ"
    words = [f"词{chr(0x4E00 + number)}" for number in range(600)]
    rows = [f"A{letters[n % 10].lower()}{n // 10 % 6:02}A{n // 60:02}= {word}" for n, word in enumerate(words)]
    common_direction = 2 * rng.normal(size=40)  # As in real vectors, the mean is far from zero.
    vectors = Vectors(words, rng.normal(size=(600, 40)) + common_direction)
    settings = RetrofitSettings(concepts=2, center=True)
    unit = normalize_rows(
        corpusvec.retrofit(vectors, write_file(tmp_path / "cilin.txt", "\n".join(rows)), settings).matrix
    )
    cosines = [np.vecdot(unit, np.roll(unit, shift, axis=0)).mean() for shift in (60, 1)]
    assert cosines[0] > 0.5
    assert abs(cosines[1]) < 0.1


def test_shared_characters_attract(tmp_path):
    words = [chr(0x4E00 + number % 50) + chr(0x5000 + number) for number in range(500)]
    lexicon = write_file(tmp_path / "list.txt", f"{words[-1]} {words[-2]}\n")
    result = corpusvec.retrofit(make_random_vectors(words), lexicon, RetrofitSettings(characters=3))
    assert (
        result.similarities(words[:50], words[50:100]).mean()
        > 0.15
        > result.similarities(words[:50], words[1:51]).mean()
    )


def test_whitening_equalizes_variances(tmp_path):
    vectors = make_random_vectors([f"w{number}" for number in range(3000)], dim=10)
    stretched = vectors.replace(matrix=vectors.matrix * np.linspace(1, 3, 10) + 1)
    result = corpusvec.retrofit(stretched, write_file(tmp_path / "list.txt", "w0 w1\n"), RetrofitSettings(whiten=0.5))
    np.testing.assert_allclose(np.cov(result.matrix.T), np.eye(10) / 10, atol=0.02)


def test_inflection_links_to_lemma(tmp_path):
    vectors = Vectors(["dog", "dogs", "dogma"], np.eye(3))
    settings = RetrofitSettings(relations=["inflections"], iterations=50)
    result = corpusvec.retrofit(vectors, write_wordnet(tmp_path / "wordnet"), settings)
    np.testing.assert_allclose(result.matrix, [[2 / 3, 1 / 3, 0], [1 / 3, 2 / 3, 0], [0, 0, 1]], atol=1e-6)


def test_indirect_antonyms_repel(tmp_path):
    lemma = '<Lemma writtenForm="corto" partOfSpeech="a"/>'
    entry = f'<LexicalEntry id="e6">{lemma}<Sense id="s6" synset="short"/></LexicalEntry>'
    wordnet = write_file(tmp_path / "es.xml", LMF.replace("<Synset ", f"{entry}<Synset ", 1))
    result = corpusvec.retrofit(
        Vectors(["alto", "corto"], np.eye(2)), wordnet, RetrofitSettings(antonyms=2, iterations=50)
    )
    np.testing.assert_allclose(result.matrix, [[2 / 3, -1 / 3], [-1 / 3, 2 / 3]], atol=1e-6)
