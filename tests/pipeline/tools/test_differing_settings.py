import shutil
from pathlib import Path

import pytest

from corpusvec.pipeline.tools.differing_settings import find_differing_settings
from tests.corpora import generate_topical_documents, write_documents

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def train_vectors(run_pipeline, tmp_path_factory):
    directory = tmp_path_factory.mktemp("differing")
    corpus = write_documents(directory / "corpus.jsonl", generate_topical_documents(30))

    def train_vectors(*overrides):
        outputs = run_pipeline(corpus, "train.dim=8", *overrides, out=directory / "out", until="vectors")
        return str(outputs["vectors"].folder)

    return train_vectors


@pytest.mark.parametrize(
    ("method", "name", "values"),
    [
        ("svd", "train.svd.power", (0.25, 0.5)),
        ("wmf", "train.wmf.power", (0.25, 0.5)),
        ("wmf", "train.seed", (1, 2)),
        ("sgns", "train.sgns.negatives", (2, 3)),
        ("sgns", "contexts.seed", (2, 3)),
        ("cbow", "train.sgns.smoothing", (0.25, 0.5)),
        ("emf", "train.svd.iterations", (2, 3)),
        ("emf", "train.emf.negatives", (2, 3)),
    ],
)
def test_setting_has_its_exact_name(train_vectors, method, name, values):
    paths = [train_vectors(f"train.method={method}", f"{name}={value}") for value in values]
    assert list(find_differing_settings(paths).values()) == [{name: value} for value in values]


def test_method_keys_are_distinct(train_vectors):
    paths = [train_vectors(f"train.method={method}") for method in ("svd", "wmf")]
    assert list(find_differing_settings(paths).values()) == [{"train.method": "svd"}, {"train.method": "wmf"}]


def test_stored_run_has_exact_names(train_vectors, tmp_path):
    stored = shutil.copytree(Path(__file__).parents[1] / "stored/format-1", tmp_path / "run")
    old_path = str(min((stored / "vectors").iterdir()))
    assert (
        find_differing_settings([old_path, train_vectors("train.svd.power=0.5")])[old_path]["train.svd.power"] == 0.25
    )
