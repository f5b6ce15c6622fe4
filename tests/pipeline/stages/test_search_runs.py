import json

import numpy as np
import pytest

import corpusvec
from tests.corpora import generate_topical_documents

pytestmark = pytest.mark.slow
SETTINGS = "train.dim=16", "train.contrastive.lexical_dim=128"
TEXTS = [f"{text} name{index}x" for index, text in enumerate(generate_topical_documents(150))]


@pytest.fixture(scope="module")
def run_directory(run_pipeline, tmp_path_factory):
    directory = tmp_path_factory.mktemp("search")
    records = ({"title": f"name{index}x", "text": text} for index, text in enumerate(TEXTS))
    (directory / "corpus.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    run_pipeline(directory / "corpus.jsonl", *SETTINGS, recipe="search", out=directory / "run")
    return directory / "run"


def test_titles_find_their_documents(run_directory):
    vectors = corpusvec.load(run_directory)
    scores = vectors.embed([f"name{index}x" for index in range(150)]) @ vectors.embed(TEXTS).T
    assert vectors.dim == 144
    assert (scores.argmax(axis=1) == np.arange(150)).mean() > 0.9


def test_embedding_is_sum_of_rows(run_directory):
    vectors = corpusvec.load(run_directory)
    expected = vectors[vectors.tokenize(TEXTS[0])].sum(axis=0)
    assert np.allclose(vectors.embed(TEXTS[0]), expected / np.linalg.norm(expected), atol=1e-5)


def test_model2vec_export_agrees(run_directory, tmp_path):
    from model2vec import StaticModel

    vectors = corpusvec.load(run_directory)
    vectors.export(tmp_path / "model", "model2vec")
    embeddings = StaticModel.from_pretrained(tmp_path / "model").encode(TEXTS[:20])
    assert np.vecdot(embeddings, vectors.embed(TEXTS[:20])).min() > 0.99


def test_single_document_is_rejected(run_pipeline, tmp_path):
    (tmp_path / "corpus.txt").write_text("the only document of this corpus\n")
    with pytest.raises(corpusvec.CorpusvecError, match="at least 2 documents"):
        run_pipeline(tmp_path / "corpus.txt", *SETTINGS, recipe="search")
