"""Exports a static embedding model that model2vec and sentence-transformers can load.

Those libraries average the token vectors of a text, so each token gets the row that its word contributes in `embed`.
"""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from corpusvec.files.overwrite_protection import OutputKind
from corpusvec.vectors.embedding import Embedder
from corpusvec.vectors.exports import _unigram, _wordpiece
from corpusvec.vectors.exports._writing import convert_floats
from corpusvec.vectors.model2vec import CONFIG_FILE, TENSORS_FILE, TOKENIZER_FILE, Subwords
from corpusvec.vectors.table import VectorTable
from sparkutils.storage.location import Location

KIND = OutputKind("a model2vec export", files=(CONFIG_FILE, TOKENIZER_FILE, TENSORS_FILE, "modules.json"))

_MODULES = [
    {"idx": 0, "name": "0", "path": ".", "type": "sentence_transformers.models.StaticEmbedding"},
    {"idx": 1, "name": "1", "path": "1_Normalize", "type": "sentence_transformers.models.Normalize"},
]
_MAX_INT8 = 127


def write(vectors: VectorTable, target: Location, dtype: str = "float32") -> None:
    """Write `vectors` as a model2vec model, with values of type `dtype`, into the local directory `target`."""
    config: dict[str, object] = {"corpusvec": {}}
    if isinstance(vectors.subwords, Subwords):
        tokenizer = vectors.subwords.tokenizer
        matrix = vectors.subwords.matrix
    else:
        embedder = Embedder(vectors)
        is_expressible = _wordpiece.supports_rules(vectors, embedder.splitter)
        build_model = _wordpiece.build_model if is_expressible else _unigram.build_model
        tokenizer, matrix, word_count = build_model(vectors, embedder)
        config["corpusvec"] = {"words": word_count, "rules": embedder.splitter.rules.model_dump(mode="json")}
    config |= {"model_type": "model2vec", "architectures": ["StaticModel"], "hidden_dim": vectors.dim}
    config |= {"normalize": True, "max_length": None, "embedding_dtype": dtype}
    directory = Path(target.path)
    tensors = _quantize_rows(matrix) if dtype == "int8" else {"embeddings": convert_floats(matrix, dtype)}
    save_file(tensors, directory / TENSORS_FILE)
    tokenizer.save(str(directory / TOKENIZER_FILE), pretty=False)
    (directory / CONFIG_FILE).write_text(json.dumps(config, indent=2))
    (directory / "modules.json").write_text(json.dumps(_MODULES, indent=2))
    # safetensors creates the file with mode 0600, but a server often runs as another user.
    (directory / TENSORS_FILE).chmod((directory / CONFIG_FILE).stat().st_mode)


def _quantize_rows(matrix: np.ndarray) -> dict[str, np.ndarray]:
    """Return the tensors of `matrix` in int8. Row norms vary widely, so each row has a scale: its token's weight."""
    scales = np.abs(matrix).max(axis=1) / _MAX_INT8
    scaled = matrix / np.where(scales > 0, scales, 1)[:, None]
    return {"embeddings": np.rint(scaled, out=scaled).astype(np.int8), "weights": scales}
