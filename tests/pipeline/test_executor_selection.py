"""The rule that selects an executor, and the agreement of the local executor with Spark."""

import numpy as np
import pytest

from corpusvec.errors import CorpusvecError
from corpusvec.pipeline import workers
from corpusvec.pipeline.executors import select_executor
from corpusvec.vectors import Vectors
from sparkutils.storage.location import Location
from tests.corpora import generate_topical_documents, read_stored_cells, read_stored_rows, write_documents


@pytest.mark.parametrize(
    ("executor", "input_mib", "out", "master", "is_configured", "expected"),
    [
        ("auto", 512, "out", None, False, "local"),
        ("auto", 513, "out", None, False, "spark"),
        ("auto", 1, "s3a://bucket/out", None, False, "spark"),
        ("auto", 1, "out", "local[2]", False, "spark"),
        ("auto", 1, "out", None, True, "spark"),
        ("local", 513, "s3a://bucket/out", None, True, "local"),
        ("spark", 1, "out", None, False, "spark"),
    ],
)
def test_selection_rule(monkeypatch, tmp_path, executor, input_mib, out, master, is_configured, expected):
    monkeypatch.setattr(workers, "is_spark_configured", lambda: is_configured)
    with (tmp_path / "corpus").open("wb") as file:
        file.truncate(input_mib << 20)
    assert (
        select_executor(executor, [Location.parse(tmp_path / "corpus")], Location.parse(out), master=master) == expected
    )


@pytest.mark.parametrize(("executor", "master", "message"), [("dask", None, "got 'dask'"), ("local", "yarn", "yarn")])
def test_invalid_choice_is_rejected(executor, master, message):
    with pytest.raises(CorpusvecError, match=message):
        select_executor(executor, [], None, master=master)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [[], ["phrases.find=true", "train.method=svd"]], ids=["default", "phrases"])
def test_local_matches_spark(run_pipeline, tmp_path, settings):
    for seed in 0, 1, 1:  # The repeated seed gives duplicates in different files.
        write_documents(tmp_path / f"{len(list(tmp_path.iterdir()))}.jsonl", generate_topical_documents(150, seed=seed))
    settings = ["train.dim=8", "contexts.subsample=0.01", *settings]
    local, spark = (run_pipeline(tmp_path, *settings, until="vectors", executor=name) for name in ("local", "spark"))
    assert local["documents"].counters == spark["documents"].counters
    assert read_stored_rows(local["vocabulary"]) == read_stored_rows(spark["vocabulary"])
    for stage in "cooccurrence", "sppmi":
        assert read_stored_cells(local[stage]) == read_stored_cells(spark[stage])
    local_vectors, spark_vectors = (Vectors.load(str(outputs["vectors"].folder)) for outputs in (local, spark))
    assert local_vectors.matrix.any()
    np.testing.assert_allclose(local_vectors.matrix, spark_vectors.matrix, atol=1e-4)
