import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import Tokenizer
from pyspark.ml.linalg import DenseVector
from pyspark.sql import functions

from corpusvec.errors import CorpusvecError
from corpusvec.ml import CorpusVec, CorpusVecModel, archive
from corpusvec.vectors import Vectors

ANIMALS = ["cat", "dog", "http://fox.example/1", "cow"]
TOOLS = ["saw", "axe", "awl", "hoe"]
MATRIX = np.random.default_rng(1).normal(size=(4, 3)).astype(np.float32)
TEXTS = ["The saw, the AXE.", "", None, "hoes"]


def collect_vectors(frame, name):
    return np.array([row[name].toArray() for row in frame.collect()])


@pytest.mark.slow
def test_pipeline_round_trip(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "_CHUNK_BYTES", 200)
    rng = np.random.default_rng(0)
    texts = [(" ".join(rng.choice(topic, 12)),) for topic in (ANIMALS, TOOLS) for _ in range(40)]
    frame = spark.createDataFrame([*texts, ("rare",)], "text string")
    estimator = CorpusVec(inputCol="words", outputCol="features", minCount=2, workDir=str(tmp_path / "work"))
    estimator.setVectorSize(2).setSettings({"contexts.subsample": 0})
    fitted = Pipeline(stages=[Tokenizer(inputCol="text", outputCol="words"), estimator]).fit(frame)
    model = fitted.stages[1]
    assert model.uid == estimator.uid
    assert sorted(model.vectors.words) == sorted(ANIMALS + TOOLS)
    assert {word for word, _ in model.findSynonymsArray("cat", 3)} == {"dog", "http://fox.example/1", "cow"}
    assert not list((tmp_path / "work").iterdir())

    fitted.save(str(tmp_path / "model"))
    loaded = PipelineModel.load(str(tmp_path / "model"))
    assert (loaded.stages[1].uid, loaded.stages[1].getMinCount()) == (model.uid, 2)
    expected = model.vectors.embed([text.split() for (text,) in texts[:3]])
    assert np.allclose(collect_vectors(loaded.transform(frame.limit(3)), "features"), expected, atol=1e-6)


@pytest.fixture
def model():
    vectors = Vectors(TOOLS, MATRIX)
    return CorpusVecModel.from_vectors(vectors, inputCol="text", outputCol="a.vector")


@pytest.fixture
def frame(spark, tmp_path):
    pq.write_table(pa.table({"id": range(4), "text": TEXTS}), tmp_path / "texts.parquet")
    return spark.read.parquet(str(tmp_path / "texts.parquet"))


@pytest.mark.slow
def test_transform_matches_embed(model, frame):
    rows = model.transform(frame).collect()
    assert [row[:2] for row in rows] == list(enumerate(TEXTS))
    assert all(isinstance(row["a.vector"], DenseVector) for row in rows)
    assert np.allclose([row["a.vector"] for row in rows], Vectors(TOOLS, MATRIX).embed(TEXTS), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("has_arrow_udf", [True, False])
def test_transform_prunes_partitions(spark, model, tmp_path, monkeypatch, has_arrow_udf):
    if not has_arrow_udf:
        monkeypatch.delattr(functions, "arrow_udf", raising=False)
    pq.write_to_dataset(pa.table({"day": [1] * 4 + [2] * 4, "text": TEXTS * 2}), tmp_path / "days", ["day"])
    frame = spark.read.parquet(str(tmp_path / "days"))
    for file in (tmp_path / "days" / "day=2").iterdir():
        file.write_bytes(b"unreadable")
    embedded = model.transform(frame).where("day = 1")
    assert np.allclose(collect_vectors(embedded, "a.vector"), model.vectors.embed(TEXTS), atol=1e-6)


@pytest.mark.slow
def test_integer_sessions(spark):
    sessions = [([1, 2, 3],), ([7, 8, 9],)] * 5
    frame = spark.createDataFrame([*sessions, ([11],)], "items array<int>")
    model = CorpusVec(vectorSize=4, inputCol="items", outputCol="features").fit(frame)
    assert {item for item, _ in model.findSynonymsArray(1, 2)} == {"2", "3"}
    features = collect_vectors(model.transform(frame), "features")
    total = model.vectors[[1, 2, 3]].sum(axis=0)
    assert np.allclose(features[0], total / np.linalg.norm(total), atol=1e-6)
    assert not features[-1].any()


@pytest.mark.slow
def test_get_vectors(spark, model):
    table = model.getVectors().collect()
    assert [row.word for row in table] == TOOLS
    assert np.array_equal([row.vector for row in table], MATRIX)


@pytest.mark.slow
def test_find_synonyms(spark, model):
    assert model.findSynonyms(DenseVector(MATRIX[2]), 1).first().asDict() == {
        "word": "awl",
        "similarity": pytest.approx(1),
    }


@pytest.mark.slow
def test_numeric_input_is_rejected(model, frame):
    with pytest.raises(CorpusvecError, match="has type bigint, expected string"):
        model.transform(frame, {model.inputCol: "id"})


@pytest.mark.slow
def test_existing_output_is_rejected(model, frame):
    with pytest.raises(CorpusvecError, match="already exists"):
        model.transform(frame.withColumn("a.vector", functions.lit(1)))


def test_param_precedence():
    def build_settings(**params):
        return CorpusVec(**params)._build_run_settings(has_tokens=False)

    assert build_settings()["train.dim"] == 100
    assert "train.dim" not in build_settings(recipe="best")
    assert build_settings(settings={"train.dim": 7})["train.dim"] == 7
    assert build_settings(settings={"train.dim": 7}, vectorSize=8)["train.dim"] == 8


def test_unknown_param_is_rejected():
    with pytest.raises(TypeError, match="no param dim"):
        CorpusVec(dim=3)


@pytest.mark.slow
def test_mllib_example(spark):
    sentences = ["Hi I heard about Spark", "I wish Java could use case classes", "Logistic regression models are neat"]
    frame = spark.createDataFrame([(sentence.split(" "),) for sentence in sentences], ["text"])
    model = CorpusVec(vectorSize=3, minCount=0, inputCol="text", outputCol="result").fit(frame)
    assert model.vectors.matrix.shape == (16, 3)
    assert model.vectors.matrix.any(axis=1).all()
    assert np.allclose(np.linalg.norm(collect_vectors(model.transform(frame), "result"), axis=1), 1)
