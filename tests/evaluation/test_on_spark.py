import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import corpusvec

pytestmark = pytest.mark.slow

ANIMALS = ["cat", "dog", "fox", "cow"]
TOOLS = ["saw", "axe", "awl", "hoe"]


def test_package_import_is_lazy():
    code = "import sys, corpusvec; print(sorted({'numpy', 'pyarrow', 'pydantic', 'pyspark'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
    assert all(callable(getattr(corpusvec, name)) for name in corpusvec.__all__)


def test_dataframe_run_is_evaluated(spark, tmp_path):
    rng = np.random.default_rng(0)
    texts = [(" ".join(rng.choice(topic, 12)),) for topic in (ANIMALS, TOOLS) for _ in range(60)]
    frame = spark.createDataFrame(texts, "text string")
    (tmp_path / "pairs.tsv").write_text("cat dog 9\ncat saw 1\naxe hoe 9\nfox awl 1\ncat emu 5\n")
    (tmp_path / "lexicon.txt").write_text("cat dog\naxe hoe\n")
    settings = {"train.dim": 2, "contexts.subsample": 0, "evaluation.explicit": True}
    settings |= {"evaluation.files": [tmp_path / "pairs.tsv"], "retrofit.lexicons": [tmp_path / "lexicon.txt"]}
    outputs = corpusvec.run(frame, tmp_path / "run", settings=settings)

    counters = outputs["evaluation"].counters
    for key in ("scores", "scores_before", "scores_explicit"):
        assert (counters[key][0]["covered"], counters[key][0]["total"]) == (4, 5)
    vectors = corpusvec.load(tmp_path / "run")
    assert {word for word, _ in vectors.similar("Cat", 3)} == {"dog", "fox", "cow"}
    assert corpusvec.evaluate(vectors, tmp_path / "pairs.tsv")[0].score == counters["scores"][0]["score"] > 0.8
    assert "before retrofitting" in (tmp_path / "run" / "report.html").read_text("utf-8")

    rerun_outputs = corpusvec.run(frame.repartition(3), tmp_path / "run", settings=settings)
    assert rerun_outputs["documents"].manifest == outputs["documents"].manifest
    assert frame.count() == 120


def test_score_table_matches_local(spark, tmp_path):
    rng = np.random.default_rng(1)
    vectors = corpusvec.Vectors(ANIMALS + TOOLS, rng.normal(size=(8, 4)))
    first, second = ([" ".join(rng.choice(ANIMALS + TOOLS, 3)) for _ in range(101)] for _ in range(2))
    expected = corpusvec.SentenceScorer(vectors).similarities(first, second).tolist()
    first[9] = expected[9] = None
    table = pa.table({"id": range(101), "note": ["x"] * 101, "sentence1": first, "sentence2": second})
    pq.write_table(table, tmp_path / "pairs.parquet", row_group_size=30)
    pq.write_table(table[:0], tmp_path / "empty.parquet")
    inputs = [tmp_path / "pairs.parquet", tmp_path / "empty.parquet"]

    with pytest.raises(corpusvec.CorpusvecError, match="note, sentence1, sentence2"):
        corpusvec.score_table(vectors, inputs, tmp_path / "out", columns=["id", "note"], spark=spark)
    assert corpusvec.score_table(vectors, inputs, tmp_path / "out", spark=spark) == 101
    scored = pq.read_table(tmp_path / "out")
    assert scored.drop_columns("similarity") == table
    assert scored["similarity"].to_pylist() == pytest.approx(expected, abs=1e-6)
    with pytest.raises(corpusvec.CorpusvecError, match="is not empty"):
        corpusvec.score_table(vectors, inputs, tmp_path / "out", spark=spark)
