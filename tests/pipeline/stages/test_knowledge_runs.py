"""Pipeline runs with retrofitting, EMF, KbEMF and DEWE."""

import numpy as np
import pytest

from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.artifacts.token_ids import read_vocabulary
from corpusvec.pipeline.stages.vectors import word_descriptions
from corpusvec.text.rules import TextRules
from corpusvec.vectors import Vectors
from tests.corpora import generate_topical_documents, write_documents
from tests.dumps import build_dump, build_page, write_file

BASE_SETTINGS = "train.dim=12", "contexts.subsample=0", "train.characters.weight=0"
LINKED_WORDS = "t0w1", "t1w1"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    data_directory = tmp_path_factory.mktemp("knowledge")
    write_documents(data_directory / "corpus.jsonl", generate_topical_documents(300))
    (data_directory / "list.txt").write_text(" ".join(LINKED_WORDS))
    (data_directory / "pairs.txt").write_text("t0w1 t1w1 9\nt0w2 t0w3 6\nt0w2 t2w3 2\nt3w2 t4w3 1\n")
    (data_directory / "glosses.tsv").write_text(
        f"word\tgloss\n{LINKED_WORDS[0]}\tt5w1 t5w2\n{LINKED_WORDS[1]}\tt5w2 t5w1\n"
    )
    return data_directory


@pytest.fixture(scope="module")
def train(run_pipeline, data_directory):
    def train(*settings, recipe=None):
        outputs = run_pipeline(
            data_directory / "corpus.jsonl", *BASE_SETTINGS, *settings, out=data_directory / "out", recipe=recipe
        )
        return Vectors.load(data_directory / "out"), outputs

    return train


def test_retrofitted_run(train, data_directory):
    retrofitted, outputs = train(
        f"retrofit.lexicons=['{data_directory}/list.txt']", f"evaluation.files=['{data_directory}/pairs.txt']"
    )
    plain = Vectors.load(str(outputs["vectors"].folder))
    assert plain.similarity(*LINKED_WORDS) < 0.3 < 0.7 < retrofitted.similarity(*LINKED_WORDS)
    assert outputs["retrofitted"].counters["covered"] == {"list": 2}
    [before], [after] = (outputs["evaluation"].counters[key] for key in ("scores_before", "scores"))
    assert after["score"] > before["score"]


@pytest.mark.parametrize("exact", ["true", "false"])
def test_kbemf_improves_on_emf(train, data_directory, exact):
    emf, outputs = train("train.method=emf", f"train.emf.exact={exact}")
    assert outputs["vectors"].counters["loss"]["last"] < outputs["vectors"].counters["loss"]["first"]
    assert all(word.startswith("t2") for word, _ in emf.similar("t2w1"))

    lexicon_settings = f"train.emf.lexicons=['{data_directory}/list.txt']", "train.emf.gamma=1e5"
    kbemf, _ = train("train.method=kbemf", f"train.emf.exact={exact}", *lexicon_settings)
    assert emf.similarity(*LINKED_WORDS) < 0.3 < 0.9 < kbemf.similarity(*LINKED_WORDS)


def test_normalized_links_protect_hubs(train, data_directory):
    (data_directory / "hub.txt").write_text(" ".join(["t0w1", *(f"t1w{rank}" for rank in range(1, 26))]))
    lexicon_settings = (
        "train.method=kbemf",
        f"train.emf.lexicons=['{data_directory}/hub.txt']",
        "train.emf.gamma=30",
        "train.epochs=30",
    )
    plain, normalized = (train(*lexicon_settings, f"train.emf.normalize={enabled}")[0] for enabled in ("false", "true"))
    assert normalized.similarity("t0w1", "t0w2") > plain.similarity("t0w1", "t0w2") + 0.05


def test_gamma_tuning(train, data_directory):
    lexicon_settings = (
        f"train.emf.lexicons=['{data_directory}/list.txt']",
        f"train.emf.tuning=['{data_directory}/pairs.txt']",
    )
    counters = train("train.method=kbemf", "train.epochs=20", *lexicon_settings)[1]["vectors"].counters
    assert {"0.01", "1", "100"} < counters["tuning"].keys()
    assert counters["tuning"][f"{counters['gamma']:.3g}"] == max(counters["tuning"].values())


@pytest.mark.parametrize("form", ["blend", "paper", "tadw", "descriptions", "joined"])
def test_dewe_shared_description(train, data_directory, form):
    plain, _ = train()
    dewe_settings = f"train.dewe.descriptions=['{data_directory}/glosses.tsv']", f"train.dewe.form={form}"
    dewe, outputs = train("train.method=dewe", *dewe_settings)
    assert dewe.dim == 12
    assert np.isfinite(dewe.matrix).all()
    assert outputs["vectors"].counters["described"] == {"articles": 0, "glosses.tsv": 2}
    assert dewe.similarity(*LINKED_WORDS) > plain.similarity(*LINKED_WORDS) + 0.05


@pytest.mark.parametrize(("recipe", "message"), [("kbemf", "lexicon"), ("dewe", "descriptions")])
def test_missing_lexicon_is_rejected(train, recipe, message):
    with pytest.raises(CorpusvecError, match=message):
        train("vocabulary.min_count=5", recipe=recipe)


def test_descriptions_follow_redirects(run_pipeline, tmp_path):
    opening = "A cat is a small animal that purrs, and a young one is a kitten, which many people keep at home."
    cat = build_page(1, f"{opening}\n\nLater text.", title="Cat")
    write_file(
        tmp_path / "dump.xml", build_dump(cat, build_page(2, "#REDIRECT [[Cat]]", title="Kitten", redirect="Cat"))
    )
    outputs = run_pipeline(
        tmp_path / "dump.xml", "train.method=dewe", "train.dim=2", "vocabulary.min_count=1", "contexts.subsample=0"
    )
    vocabulary = read_vocabulary(outputs["vocabulary"])
    redirects = outputs["documents"].folder / "_redirects"
    descriptions = word_descriptions.find_article_descriptions(
        outputs["descriptions"].list_parts(), redirects.list_children(), vocabulary, TextRules()
    )
    assert {vocabulary.words[word].as_py(): text for word, text in descriptions.items()} == {
        "cat": opening,
        "kitten": opening,
    }
