"""Runs a sentence encoder on ONNX Runtime, on one core."""

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from corpusvec.errors import CorpusvecError
from corpusvec.train.teacher.bert import build_bert_graph
from corpusvec.train.teacher.models import SAFETENSORS, Teacher, find_weights_file, read_pooling_mode

_MAX_SEQUENCE_TOKENS = 64  # In the model's own tokens. Snippets are far shorter.
_TOKEN_BATCH_SIZE = 256  # Small enough that the activations fit in the CPU cache.
_TRIAL_TEXT = "a short text"


class Encoder:
    """The sentence encoder whose files are in `directory`.

    Raises:
        CorpusvecError: The model cannot be loaded or cannot encode a text, or its pooling mode is unsupported.
    """

    def __init__(self, directory: Path) -> None:
        self._pooling = read_pooling_mode(directory)
        file = find_weights_file(directory)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            self._tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
            graph = build_bert_graph(file) if file.name == SAFETENSORS else file
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
            self._tokenizer.no_padding()
            self._tokenizer.enable_truncation(_MAX_SEQUENCE_TOKENS)
            trial = self.encode([_TRIAL_TEXT])
        except Exception as error:  # The three libraries raise exceptions with no narrower common base class.
            raise CorpusvecError(f"the teacher in {directory} cannot be loaded: {error!r}") from None
        if trial.ndim != 2 or not np.isfinite(trial).all():
            raise CorpusvecError(f"the teacher in {directory} does not output a finite vector for each token")

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Return an unnormalized vector for each of `texts`. Texts are batched by length, so there is no padding."""
        ids = [self._tokenizer.encode(text).ids for text in texts]
        lengths = np.array([len(tokens) for tokens in ids])
        index_groups = []
        rows = []
        for length in np.unique(lengths).tolist():
            indices = np.flatnonzero(lengths == length)
            batch_size = _TOKEN_BATCH_SIZE // length
            index_groups.append(indices)
            for start in range(0, len(indices), batch_size):
                rows.append(
                    self._encode_batch(
                        np.array([ids[index] for index in indices[start : start + batch_size]], np.int64)
                    )
                )
        return np.concatenate(rows)[np.argsort(np.concatenate(index_groups))]

    def _encode_batch(self, ids: np.ndarray) -> np.ndarray:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(
            None, {model_input.name: inputs[model_input.name] for model_input in self._session.get_inputs()}
        )[0]
        return np.asarray(states.mean(axis=1) if self._pooling == "mean" else states[:, 0], np.float32)


@cache
def check_teacher(teacher: Teacher) -> None:
    """Encode one text with `teacher`, without keeping the model in memory. Raises `CorpusvecError` on failure."""
    Encoder(teacher.get_directory())


@lru_cache(maxsize=1)
def get_cached_encoder(teacher: Teacher) -> Encoder:
    """Return the encoder of `teacher`, which is loaded once per process."""
    return Encoder(teacher.get_directory())
