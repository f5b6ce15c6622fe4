"""Checks the encoder against an independent ONNX export, and distillation against a teacher with known word vectors."""

import json
import shutil

import numpy as np
import onnx
import pyarrow as pa
import pytest
from safetensors.numpy import load_file, save_file
from scipy import sparse

from corpusvec.cli.main import main
from corpusvec.errors import CorpusvecError
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.train.teacher.encoder import Encoder
from corpusvec.train.teacher.fit import distill_teacher
from corpusvec.train.teacher.models import find_teacher
from corpusvec.train.teacher.snippets import detokenize, sample_snippets
from corpusvec.vectors import Vectors

TEXTS = ["king", "a man is playing a guitar", "the boundary layer of a flat plate", "rain", "two dogs run in snow"]


@pytest.fixture(scope="module")
def encoder():
    return Encoder(find_teacher("auto", "en").get_directory())


@pytest.mark.slow
def test_graph_matches_exported_model(encoder):
    exported = Encoder(find_teacher("Xenova/all-MiniLM-L6-v2", "en").get_directory())
    assert np.vecdot(normalize_rows(encoder.encode(TEXTS)), normalize_rows(exported.encode(TEXTS))).min() > 0.985


@pytest.mark.slow
def test_encoding_is_batch_invariant(encoder):
    assert np.array_equal(encoder.encode(TEXTS), np.vstack([encoder.encode([text]) for text in TEXTS]))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"tokenizer.json": None}, "it has no tokenizer.json"),
        ({"config.json": {"model_type": "mpnet"}}, r"\(mpnet\) has no onnx/model.onnx"),
        ({"modules.json": [{"type": "sentence_transformers.models.Dense"}]}, "teacher uses Dense"),
        ({"1_Pooling/config.json": {"pooling_mode_max_tokens": True}}, "teacher uses max_tokens"),
        ({}, "cannot be loaded"),
    ],
)
def test_unsupported_model_is_rejected(tmp_path, files, cause):
    bert = {"config.json": {"model_type": "bert", "hidden_act": "gelu"}, "tokenizer.json": {}, "model.safetensors": ""}
    for name, content in (bert | files).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        if content is not None:
            (tmp_path / name).write_text(json.dumps(content))
    with pytest.raises(CorpusvecError, match=cause):
        Encoder(find_teacher(str(tmp_path), "en").get_directory())


@pytest.mark.slow
def test_tensorflow_weight_names(encoder, tmp_path):
    directory = shutil.copytree(find_teacher("auto", "en").get_directory(), tmp_path / "model")
    weights = load_file(directory / "model.safetensors")
    for name in [name for name in weights if "LayerNorm" in name]:
        weights[name.replace(".weight", ".gamma").replace(".bias", ".beta")] = weights.pop(name)
    save_file(weights, directory / "model.safetensors")
    assert np.array_equal(Encoder(directory).encode(TEXTS), encoder.encode(TEXTS))


def write_lookup_model(directory, table, input_name="input_ids"):
    """Write an ONNX model that maps each of the words `a`, `b` and any other to a row of the external `table`."""
    (directory / "onnx").mkdir(parents=True)
    (directory / "config.json").write_text("{}")
    vocabulary = {"type": "WordLevel", "vocab": {"a": 0, "b": 1, "?": 2}, "unk_token": "?"}
    (directory / "tokenizer.json").write_text(
        json.dumps({"model": vocabulary, "pre_tokenizer": {"type": "Whitespace"}})
    )
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Gather", ["table", input_name], ["states"])],
        "lookup",
        [onnx.helper.make_tensor_value_info(input_name, onnx.TensorProto.INT64, ["texts", "tokens"])],
        [onnx.helper.make_tensor_value_info("states", onnx.TensorProto.FLOAT, None)],
        [onnx.numpy_helper.from_array(table.astype(np.float32), "table")],
    )
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, directory / "onnx/model.onnx", save_as_external_data=True, location="tensors", size_threshold=0)
    return directory


def test_external_data_is_downloaded(tmp_path, monkeypatch):
    repository = write_lookup_model(tmp_path / "blobs", np.eye(3, 300))

    def download_snapshot(name, *, allow_patterns, **options):
        for file in (file for pattern in allow_patterns for file in repository.glob(pattern)):
            link = tmp_path / "snapshot" / file.relative_to(repository)  # As in Hugging Face's cache.
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(file)
        return tmp_path / "snapshot"

    monkeypatch.setattr("huggingface_hub.snapshot_download", download_snapshot)
    vectors = Encoder(find_teacher("owner/model", "en").get_directory()).encode(["a b"])
    assert vectors[:, :3].tolist() == [[0.5, 0.5, 0]]


def test_digest_covers_external_data(tmp_path):
    directories = [write_lookup_model(tmp_path / str(scale), scale * np.eye(3, 300)) for scale in (1, 2)]
    assert len({find_teacher(str(directory), "en").digest for directory in directories}) == 2


@pytest.mark.parametrize(
    ("table", "input_name", "cause"),
    [(np.eye(3, 300), "pixels", "pixels"), (np.full((3, 300), np.nan), "input_ids", "finite vector")],
)
def test_broken_teacher_fails_before_any_stage(tmp_path, capsys, table, input_name, cause):
    teacher = write_lookup_model(tmp_path / "model", table, input_name)
    (tmp_path / "corpus.txt").write_text("Some words.\n")
    paths = "--input", str(tmp_path / "corpus.txt"), "--out", str(tmp_path / "out")
    assert main(["run", *paths, "--set", f"train.teacher={teacher}"]) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out" / "documents").exists()


@pytest.mark.slow
@pytest.mark.parametrize(("input_name", "is_valid"), [("input_ids", True), ("pixels", False)])
def test_doctor_checks_teacher(tmp_path, capsys, input_name, is_valid):
    teacher = write_lookup_model(tmp_path / "model", np.eye(3, 300), input_name)
    main(["doctor", "--set", f"train.teacher={teacher}", "--executor", "local", "--json"])
    checks = json.loads(capsys.readouterr().out)["checks"]
    results = {(check["where"].split()[0], check["ok"]) for check in checks if check["what"] == "teacher"}
    assert results == {("driver", is_valid), ("executor", is_valid)}


def test_snippet_boundaries():
    sentences = [list(range(23)), [1, 2], [], [4, -1, 5, 6], [7, 8, 9]]
    ids, starts = np.concatenate(sentences).astype(np.int32), np.cumsum([0, *map(len, sentences)])
    word_keys = np.random.PCG64(0).random_raw(23)
    _, snippets = sample_snippets(ids, starts, word_keys, 1)
    assert snippets.to_pylist() == [list(range(7)), list(range(7, 15)), list(range(15, 23)), [7, 8, 9]]


def test_snippet_key_ignores_position():
    ids = np.array([1, 2, 3, 4, 7, 8, 9], np.int32)
    word_keys = np.random.PCG64(0).random_raw(23)
    keys, _ = sample_snippets(ids, np.array([0, 4, 7]), word_keys, 1)
    assert sample_snippets(ids[-3:], np.array([0, 3]), word_keys, 1)[0] == keys[-1]


def test_detokenize():
    texts = pa.array(["he does n't like new_york 's air", "我 用 python 3 写 程序"])
    assert detokenize(texts) == ["he doesn't like new york's air", "我用python 3写程序"]


def test_distillation_recovers_true_vectors():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(200, 16)) * rng.uniform(0.5, 1.5, (200, 1))
    truth -= truth.mean(axis=0)
    bags = sparse.csr_array(rng.multinomial(6, np.full(200, 1 / 200), 4300).astype(np.float32))
    corpus = Vectors(map(str, range(200)), rng.normal(size=(200, 16)), counts=np.full(200, 100))
    noisy, train_bags, test_bags = truth + rng.normal(size=truth.shape), bags[:4000], bags[4000:]

    def correlate_with_truth(rows):
        cosines = [(sums := normalize_rows(test_bags @ matrix)) @ sums.T for matrix in (rows, truth)]
        return np.corrcoef(*(matrix[np.triu_indices(300, 1)] for matrix in cosines))[0, 1]

    assert correlate_with_truth(noisy) < 0.6
    assert correlate_with_truth(distill_teacher(corpus, noisy, train_bags, train_bags @ truth)) > 0.97
    assert (
        correlate_with_truth(distill_teacher(corpus, truth, train_bags[:0], truth[:0])) > 0.85
    )  # Without snippets, the word weights are unknown.
