"""Saves vectors as a directory of JSON and .npy files, and loads vectors in any supported format."""

import json
import os
import re
import uuid
from pathlib import Path

import numpy as np

from corpusvec.errors import CorpusvecError
from corpusvec.files.overwrite_protection import SAVED_VECTORS, open_output
from corpusvec.files.run_layout import resolve_vectors_location
from corpusvec.text.rules import TextRules
from corpusvec.vectors import fasttext, model2vec
from corpusvec.vectors.subword_model import SubwordModel
from corpusvec.vectors.table import VectorTable, check_finite
from corpusvec.vectors.word2vec import read_word2vec
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import read_record, write_record
from sparkutils.temporary import get_process_directory

_METADATA_FILE = "vectors.json"
_GROUP_PATH = re.compile(r"((?:\w+://[^/]*+)?+.+)@([^@]+)")  # An @ in the authority of a URL is no separator.

_FORMATS = {"fasttext": fasttext, "model2vec": model2vec}
"""Modules whose `try_read_model(location)` returns vectors or None. Any other file is parsed as word2vec."""


def save_vectors(vectors: VectorTable, directory: str | os.PathLike[str]) -> None:
    """Write `vectors` to `directory`. See `Vectors.save`."""
    check_finite(vectors)
    with open_output(directory, SAVED_VECTORS) as temp_location:
        _write_table(vectors, temp_location)


def _write_table(vectors: VectorTable, target: Location) -> None:
    arrays = {"matrix.npy": vectors.matrix, "counts.npy": vectors.counts}
    (target / "words.json").write(json.dumps(vectors.words).encode())
    if vectors.phrases:
        (target / "phrases.json").write(json.dumps(vectors.phrases).encode())
    if subwords := vectors.subwords:
        (target / "subwords.json").write(json.dumps(subwords.settings).encode())
        arrays["subwords.npy"] = subwords.matrix
    for name, array in arrays.items():
        if array is not None:
            with (target / name).create() as stream:
                np.save(stream, array, allow_pickle=False)
    if vectors.contexts is not None:
        _write_table(vectors.contexts, target / "contexts")
    record = {
        "words": len(vectors),
        "dim": vectors.dim,
        "rules": vectors.rules.model_dump(mode="json") if vectors.rules else None,
        "markup": vectors.markup,
        "phrases": len(vectors.phrases),
        "counts": vectors.counts is not None,
        "contexts": vectors.contexts is not None,
        "subwords": subwords.format if subwords else None,
        "teacher": vectors.teacher,
        "pooling": vectors.pooling,
        "identifiers": vectors.identifiers,
    }
    write_record(target / _METADATA_FILE, record)


def locate_vectors(path: str | os.PathLike[str]) -> Location:
    """Return the location of the vectors at `path`. For a run directory, this is its current result.

    Raises:
        CorpusvecError: `path` does not exist, or is a run that has no vectors yet.
    """
    location = Location.parse(path)
    if not location.exists():
        raise CorpusvecError(f"{path}: no such file or directory")
    return resolve_vectors_location(location)


def split_group(path: str | os.PathLike[str]) -> tuple[str | os.PathLike[str], str | None]:
    """Split `RUN@GROUP` into its two parts. Any other `path`, or one that exists, is returned with None."""
    match = _GROUP_PATH.fullmatch(str(path))
    if match and not Location.parse(path).exists() and Location.parse(match[1]).exists():
        return match[1], match[2]
    return path, None


def read_vectors(path: str | os.PathLike[str]) -> VectorTable:
    """Read the vectors at `path`, detecting their format. See `Vectors.load`."""
    location = locate_vectors(path)
    if (location / _METADATA_FILE).exists():
        return _open_table(
            Path(location.path) if location.is_local else location.localize(get_process_directory() / uuid.uuid4().hex)
        )
    for module in _FORMATS.values():
        if (vectors := module.try_read_model(location)) is not None:
            return vectors
    if location.is_directory():
        raise CorpusvecError(f"{path} contains neither saved vectors nor a finished run")
    return read_word2vec(location)


def _open_table(directory: Path) -> VectorTable:
    record = read_record(Location.parse(directory / _METADATA_FILE))
    try:
        table = VectorTable(
            json.loads((directory / "words.json").read_bytes()),
            np.load(directory / "matrix.npy", mmap_mode="r"),
            rules=TextRules.from_stored(record["rules"]) if record["rules"] else None,
            markup=record.get("markup"),
            phrases=json.loads((directory / "phrases.json").read_bytes()) if record.get("phrases") else (),
            counts=np.load(directory / "counts.npy") if record["counts"] else None,
            contexts=_open_table(directory / "contexts") if record["contexts"] else None,
            subwords=_open_subwords(directory, record["subwords"]) if record.get("subwords") else None,
            teacher=record.get("teacher"),
            pooling=record.get("pooling", "weighted"),
            identifiers=record.get("identifiers", False),
        )
    except (ValueError, KeyError, EOFError, CorpusvecError) as error:
        raise CorpusvecError(f"{directory} is damaged: {error}") from None
    table._directory = directory
    return table


def _open_subwords(directory: Path, format: str) -> SubwordModel:
    settings = json.loads((directory / "subwords.json").read_bytes())
    return _FORMATS[format].Subwords(np.load(directory / "subwords.npy", mmap_mode="r"), settings)
