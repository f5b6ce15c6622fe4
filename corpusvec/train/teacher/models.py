"""Selects, downloads and validates the teacher model, without loading it."""

import hashlib
import importlib.util
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from corpusvec.errors import CorpusvecError

AUTO = "auto"
SAFETENSORS, ONNX = "model.safetensors", "onnx/model.onnx"

_MODEL_BY_LANGUAGE = {"en": "sentence-transformers/all-MiniLM-L6-v2"}
_MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_LIBRARIES = ("huggingface_hub", "onnx", "onnxruntime")
_CONFIG_FILES = ["config.json", "modules.json", "tokenizer.json", "1_Pooling/config.json"]
_POOLING_MODES = {"mean_tokens": "mean", "cls_token": "cls"}


@dataclass(frozen=True)
class Teacher:
    """A reference with which any process can open exactly the same model."""

    name: str
    """A Hugging Face repository id, or an absolute path."""
    revision: str | None
    """The repository's commit, or None for a path."""
    digest: str
    """A hash of the model's files."""

    def get_directory(self) -> Path:
        """Return the model's local directory, downloading it if necessary.

        Raises:
            CorpusvecError: The download failed, or the files do not match `digest`.
        """
        directory = _download_model(self.name, self.revision)
        if _compute_model_digest(directory) != self.digest:
            raise CorpusvecError(f"the teacher {self.name} has changed since this run started")
        return directory


def find_teacher(name: str, lang: str) -> Teacher:
    """Resolve a teacher's name, download the model if it is not cached, and check that it is supported.

    Args:
        name: A Hugging Face repository id, a directory, or `auto` for the default model.
        lang: The corpus's language, which selects the default model.

    Returns:
        A reference to the model.

    Raises:
        CorpusvecError: A required library is missing, the download failed, or the model is unsupported.
    """
    if missing := list_missing_libraries():
        raise CorpusvecError(f"a teacher needs {', '.join(missing)}: pip install '.[teacher]' in a checkout")
    name = resolve_teacher_name(name, lang)
    directory = _download_model(name, None)
    for file_name in ("config.json", "tokenizer.json"):
        if not (directory / file_name).is_file():
            raise CorpusvecError(f"the teacher {name} is not a sentence encoder: it has no {file_name}")
    if not find_weights_file(directory).is_file():
        model_type = read_json(directory / "config.json").get("model_type")
        raise CorpusvecError(
            f"the teacher {name} ({model_type}) has no {ONNX}, and only a BERT model runs from its {SAFETENSORS}"
        )
    read_pooling_mode(directory)
    return Teacher(name, None if Path(name).is_absolute() else directory.name, _compute_model_digest(directory))


def resolve_teacher_name(name: str, lang: str) -> str:
    """Return `name` as a repository id or an absolute path, valid in every process. `lang` resolves `auto`."""
    if name == AUTO:
        return _MODEL_BY_LANGUAGE.get(lang, _MULTILINGUAL_MODEL)
    path = Path(name).expanduser()
    return str(path.resolve()) if path.is_dir() else name


def list_missing_libraries() -> list[str]:
    """List the modules of the extra `teacher` that are not installed."""
    return [library for library in _LIBRARIES if not importlib.util.find_spec(library)]


def find_weights_file(directory: Path) -> Path:
    """Return the safetensors file in `directory` for a BERT model, which runs fastest, and otherwise the ONNX file."""
    return directory / (SAFETENSORS if _is_bert(directory) and (directory / SAFETENSORS).is_file() else ONNX)


def read_pooling_mode(directory: Path) -> str:
    """Return how the model in `directory` pools token vectors: `mean` or `cls`.

    Raises:
        CorpusvecError: The model uses another pooling mode or an additional module.
    """
    modules = [module["type"].rpartition(".")[2] for module in read_json(directory / "modules.json")]
    config = read_json(directory / "1_Pooling" / "config.json")
    modes = [key.removeprefix("pooling_mode_") for key, enabled in config.items() if "pooling_mode_" in key and enabled]
    mode = "+".join(_POOLING_MODES.get(mode, mode) for mode in modes) or str(config.get("pooling_mode", "mean"))
    supported = ("Transformer", "Pooling", "Normalize", "mean", "cls")
    if unsupported := [step for step in [*modules, mode] if step not in supported]:
        raise CorpusvecError(
            f"{directory}: only mean and CLS pooling are supported, but the teacher uses {unsupported[0]}"
        )
    return mode


def read_json(file: Path) -> Any:
    """Parse `file`, or return an empty dict if it does not exist. Raise `CorpusvecError` if it is malformed."""
    try:
        return json.loads(file.read_bytes()) if file.is_file() else {}
    except ValueError as error:
        raise CorpusvecError(f"{file} is not valid JSON: {error}") from None


def _is_bert(directory: Path) -> bool:
    config = read_json(directory / "config.json")
    layout = config.get("model_type"), config.get("hidden_act"), config.get("position_embedding_type", "absolute")
    return layout == ("bert", "gelu", "absolute")


def _list_external_data(file: Path) -> list[Path]:
    """List the files in which the ONNX model `file` stores tensors, as it must if it exceeds 2 GB."""
    if file.suffix != ".onnx" or not file.is_file():
        return []
    import onnx

    try:
        graph = onnx.load(file, load_external_data=False).graph
    except Exception as error:  # Protobuf's DecodeError has no narrower base class.
        raise CorpusvecError(f"{file} is not an ONNX model: {error}") from None
    tensors = [*graph.initializer, *(attribute.t for node in graph.node for attribute in node.attribute)]
    locations = {entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"}
    return [file.parent / location for location in sorted(locations)]


def _download_model(name: str, revision: str | None) -> Path:
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class SilentProgressBar(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **(options | {"disable": True}))

    def download(*weights: str) -> Path:
        patterns = [*_CONFIG_FILES, *weights]
        return Path(snapshot_download(name, revision=revision, allow_patterns=patterns, tqdm_class=SilentProgressBar))

    try:
        directory = download()
        if _is_bert(directory) and (download(SAFETENSORS) / SAFETENSORS).is_file():
            return directory
        external_files = _list_external_data(download(ONNX) / ONNX)
        return download(ONNX, *(file.relative_to(directory).as_posix() for file in external_files))
    except (OSError, ValueError) as error:
        cause = " ".join(str(error).split())[:200]
        raise CorpusvecError(
            f"the teacher {name} is not a directory, and downloading it from Hugging Face failed: {cause}"
        ) from None


def _compute_model_digest(directory: Path) -> str:
    """Hash the model's files, so that a model retrained in the same directory is detected as changed."""
    digest = xxhash.xxh3_64()
    weights_file = find_weights_file(directory)
    files = [*(directory / name for name in _CONFIG_FILES), weights_file, *_list_external_data(weights_file)]
    for file in filter(Path.is_file, files):
        with file.open("rb") as stream:
            hashlib.file_digest(stream, lambda: digest)
    return digest.hexdigest()
