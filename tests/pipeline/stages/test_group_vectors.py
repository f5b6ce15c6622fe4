import json
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import corpusvec
from corpusvec.contexts.resampling import draw_poisson_weights
from corpusvec.errors import CorpusvecError
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.pipeline.artifacts.token_ids import read_vocabulary
from corpusvec.pipeline.recipe import load_recipe
from corpusvec.pipeline.releases.refresh import refresh
from corpusvec.pipeline.stages import cooccurrence
from tests.corpora import generate_topical_documents, read_stored_rows
from tests.dumps import dump_json_lines, write_file

pytestmark = pytest.mark.slow

SETTINGS = ("train.dim=16", "documents.group_column=year", "train.replicates=3")


def generate_records(count):
    """`moved` is a word of topic 0 in 1950 and 1951, and of topic 1 in 1952. `rare` moves too, but occurs six times."""
    records = []
    rare_counts = Counter()
    for index, text in enumerate(generate_topical_documents(count)):
        year = 1950 + index % 3
        topic = f"t{int(year == 1952)}"
        text = text.replace(f"{topic}w1 ", "moved ")
        if f"{topic}w2 " in text and rare_counts[year] < 2:
            rare_counts[year] += 1
            text = text.replace(f"{topic}w2 ", "rare ", 1)
        records.append({"text": text, "year": year})
    return records


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A run with one release."""
    directory = tmp_path_factory.mktemp("groups")
    corpus = write_file(directory / "corpus.jsonl", dump_json_lines(*generate_records(1800)))
    recipe = load_recipe(None, SETTINGS).model_copy(update={"inputs": (str(corpus),)})
    return directory / "run", recipe, refresh(recipe, directory / "run", executor="local").outputs


def test_word_moves_to_its_group_topic(run):
    early, late = (corpusvec.load(run[0], group=name) for name in ("1950..1951", 1952))
    assert early.similarity("moved", "t0w2") > early.similarity("moved", "t1w2") + 0.2
    assert late.similarity("moved", "t1w2") > late.similarity("moved", "t0w2") + 0.2


def test_rare_word_stays_near_overall(run):
    overall, late = corpusvec.load(run[0]), corpusvec.load(f"{run[0]}@1952")
    assert normalize_rows(overall["rare"]) @ normalize_rows(late["rare"]) > 0.98


def test_all_groups_give_the_overall_vectors(run):
    overall = corpusvec.load(run[0])
    assert overall.groups == ("1950", "1951", "1952")
    np.testing.assert_allclose(corpusvec.load(run[0], group="1950..").matrix, overall.matrix, atol=0.01)


def test_group_counts(run):
    expected = Counter(word for record in generate_records(1800)[2::3] for word in record["text"].split())
    late = corpusvec.load(run[0], group="1952")
    assert late.counts.tolist() == [expected[word] for word in late.words]


def test_unknown_group(run):
    with pytest.raises(CorpusvecError, match="the groups are 1950, 1951, 1952"):
        corpusvec.load(run[0], group="1960")


def test_replicates_vary_around_the_vectors(run):
    vectors = corpusvec.load(run[0])
    assert len({replicate.similarity("moved", "t0w2") for replicate in vectors.replicates}) == 3
    for replicate in vectors.replicates:
        assert np.median(np.vecdot(normalize_rows(replicate.matrix), normalize_rows(vectors.matrix))) > 0.8


def test_weighted_counts_equal_those_of_copies(run):
    _, recipe, outputs = run
    settings = recipe.contexts.model_copy(update={"subsample": 0, "window": 1})
    ids = {word: index for index, word in enumerate(read_vocabulary(outputs["vocabulary"]).words.to_pylist())}
    documents = read_stored_rows(outputs["tokens"])
    expected = np.zeros((len(ids), len(ids)))
    weights = draw_poisson_weights(np.array([document["hash"] for document in documents]), 7)
    for index in np.repeat(np.arange(len(documents)), weights):
        for sentence in documents[index]["sentences"]:
            known = [ids[word] for word in sentence if word in ids]
            np.add.at(expected, (known[:-1], known[1:]), 1)
    edges = np.array([0, len(ids)])
    [(_, block)] = cooccurrence._count_windows(
        outputs["vocabulary"], settings, 7, edges, outputs["tokens"].list_parts()
    )
    [rows] = cooccurrence.counting.unpack_rows(block, 10**9)
    actual = np.zeros_like(expected)
    actual[np.repeat(np.arange(len(ids)), np.diff(rows.offsets)), rows.columns] = rows.values
    np.testing.assert_array_equal(actual, expected + expected.T)


def test_weights_are_independent_poisson_draws():
    first, second = (draw_poisson_weights(np.arange(100_000), seed) for seed in (0, 1))
    np.testing.assert_allclose(np.bincount(first)[:5] / 100_000, stats.poisson.pmf(range(5), 1), atol=0.005)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.01


def test_release_rotates_groups_and_replicates(run, tmp_path):
    _, recipe, _ = run
    refresh(
        recipe.model_copy(update={"train": recipe.train.model_copy(update={"seed": 2})}), tmp_path, executor="local"
    )
    result = refresh(recipe, tmp_path, executor="local")
    released, trained = (corpusvec.load(output.folder.path) for output in (result.release, result.outputs["vectors"]))
    rotation = np.linalg.lstsq(trained.matrix, released.matrix)[0]
    assert not np.allclose(rotation, np.eye(16), atol=0.1)
    np.testing.assert_allclose(released.replicates[2].matrix, trained.replicates[2].matrix @ rotation, atol=0.01)
    released, trained = (
        corpusvec.load(output.folder.path, group=1952) for output in (result.release, result.outputs["vectors"])
    )
    np.testing.assert_allclose(released.matrix, trained.matrix @ rotation, atol=0.01)


def test_phrases_and_retrofitting(run_pipeline, run, tmp_path):
    lexicon = write_file(tmp_path / "lexicon.txt", "t0w3 t4w3\nt4w3 t0w3\n")
    settings = ("phrases.find=true", f"retrofit.lexicons={json.dumps([str(lexicon)])}")
    outputs = run_pipeline(run[1].inputs, *SETTINGS, *settings, until="retrofitted")
    trained, retrofitted = (corpusvec.load(outputs[name].folder.path) for name in ("vectors", "retrofitted"))
    assert retrofitted.replicates[0].similarity("t0w3", "t4w3") > trained.replicates[0].similarity("t0w3", "t4w3")
    assert corpusvec.load(outputs["retrofitted"].folder.path, group="..1952").counts.tolist() == trained.counts.tolist()


def test_unsupported_method(run_pipeline, run):
    with pytest.raises(CorpusvecError, match=r"needs train\.method=wmf"):
        run_pipeline(run[1].inputs, "train.replicates=2", "train.method=sgns")
