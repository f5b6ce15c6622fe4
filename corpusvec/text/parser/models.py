"""Parser settings and the lookup of spaCy models. This module does not import spaCy."""

import importlib.util
import sys
from pathlib import Path

import xxhash
from pydantic import Field

from corpusvec.errors import CorpusvecError
from corpusvec.settings import Settings


class ParserSettings(Settings):
    """The `parser` section of a recipe, used for dependency contexts."""

    model: str | None = None
    """The package name or directory of a spaCy model. Spark executors need it under the same name or path.

    If unset, it is `en_core_web_sm` for English, `zh_core_web_sm` for Chinese and otherwise `<lang>_core_news_sm`.
    """
    max_tokens: int = Field(default=500, ge=2, le=10_000)
    """The maximum sentence length in tokens. A longer sentence is parsed in segments of this length."""

    def resolve_model(self, lang: str) -> str:
        """Return the model for language `lang` as a package name or absolute path, valid in every process."""
        name = self.model or f"{lang}_core_{'web' if lang in ('en', 'zh') else 'news'}_sm"
        directory = Path(name).expanduser()
        return str(directory.resolve()) if directory.is_dir() and not _find_package_directory(name) else name


def _find_package_directory(name: str) -> Path | None:
    spec = importlib.util.find_spec(name) if name.isidentifier() else None
    return Path(spec.origin).parent if spec and spec.origin else None


def find_model_directory(model: str) -> Path:
    """Find the directory that contains a model's `config.cfg`. In a package, it is a subdirectory.

    Args:
        model: A package name or a directory path.

    Returns:
        The model directory.

    Raises:
        CorpusvecError: The model is not installed, is not exactly one spaCy model, or has no parser.
    """
    root = _find_package_directory(model) or Path(model)
    if not root.is_dir():
        install = f"{sys.executable} -m spacy download {model}"
        cause = f"is not installed. Install it with: {install}" if model.isidentifier() else "is not a directory"
        raise CorpusvecError(f"the spaCy model {model} {cause}")
    configs = [file for pattern in ("config.cfg", "*/config.cfg") for file in root.glob(pattern)]
    if not configs or (configs[0].parent != root and len(configs) > 1):
        raise CorpusvecError(f"{root} is not a spaCy model directory: expected exactly one config.cfg")
    if not (configs[0].parent / "parser").is_dir():
        raise CorpusvecError(f"the spaCy model {model} has no parser")
    return configs[0].parent


def compute_model_digest(model: str) -> str:
    """Hash the files of `model`, so that retraining it in place changes the fingerprint."""
    directory = find_model_directory(model)
    digest = xxhash.xxh3_64()
    for file in sorted(directory.rglob("*")):
        if file.is_file():
            digest.update(file.read_bytes())
    return digest.hexdigest()
