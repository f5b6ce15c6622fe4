"""The recipe: every setting of a run, read from TOML."""

import tomllib
from os import PathLike
from typing import Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from corpusvec.bundled import get_bundled_directory
from corpusvec.contexts.settings import ContextSettings, SppmiSettings, VocabularySettings
from corpusvec.errors import CorpusvecError
from corpusvec.evaluation.settings import EvaluationSettings
from corpusvec.files.encoding import read_text
from corpusvec.pipeline.ignored_settings import find_ignored_settings, warn_about_ignored_settings
from corpusvec.pipeline.releases.gate import ReleaseSettings
from corpusvec.readers.settings import DocumentSettings
from corpusvec.settings import Overrides, Settings
from corpusvec.text.parser import ParserSettings
from corpusvec.text.phrases.settings import PhraseSettings
from corpusvec.text.rules import TextRules
from corpusvec.train.contrastive import ContrastiveSettings
from corpusvec.train.dewe import DeweSettings
from corpusvec.train.emf import EmfSettings
from corpusvec.train.retrofit import RetrofitSettings
from corpusvec.train.sgns import SgnsSettings
from corpusvec.train.subwords import SubwordSettings
from corpusvec.train.svd import SvdSettings
from corpusvec.train.teacher import DistillSettings
from corpusvec.train.wmf import WmfSettings
from sparkutils.storage.location import Location


class TrainSettings(Settings):
    """The training method, and the settings that all methods have in common."""

    method: Literal["wmf", "svd", "sgns", "cbow", "emf", "kbemf", "dewe"] = "wmf"
    """The training method. If unset, it is `svd` for dependency or positional contexts and when any `train.svd`
    setting is set, and `wmf` (weighted matrix factorization) otherwise.
    """
    dim: int = Field(default=300, ge=1, le=10_000)
    """The dimension of the vectors."""
    epochs: int | None = Field(default=None, ge=1)
    """The number of epochs of skip-gram and CBOW, or of iterations of EMF, KbEMF and DEWE. If unset, it is 5 for
    skip-gram and CBOW, 100 for exact EMF, 30 for sampled EMF and 10 for DEWE.
    """
    seed: int = Field(default=1, ge=0, lt=2**32)
    """The random seed for training."""
    replicates: int = Field(default=0, ge=0, le=1000)
    """The number of bootstrap resamples of the documents to train as well, for confidence intervals. 20 are enough
    for most uses. It needs the method `wmf`.
    """
    memory_gb: float | None = Field(default=None, gt=0)
    """The memory limit of the driver's Python process during training, in GB, including 0.45 GB for Python itself.
    A limit below 0.45 applies to the arrays alone. If unset, it is the machine's memory.
    """
    prior: str | None = None
    """The path of pretrained vectors to adapt to the corpus. Their dimension replaces `train.dim`. If unset,
    training uses the corpus alone.
    """
    teacher: str | None = None
    """A sentence-transformers model to distill: its Hugging Face name, its directory, or `auto` to select one for
    `text.lang`. If unset, no teacher is used.
    """
    identifiers: bool | None = None
    """Whether the tokens are ids, such as product codes, which have no spelling. Ids get no guesses, `embed` sums their
    vectors, and the defaults are `svd` without subsampling or subwords. If unset, it is true for the markup `tokens`
    when most tokens contain a digit, a separator such as `_`, or an inner capital.
    """
    characters: SubwordSettings = Field(default_factory=SubwordSettings)
    """Mixing of character n-grams into the word vectors."""
    wmf: WmfSettings = Field(default_factory=WmfSettings)
    """Weighted matrix factorization, the default method."""
    svd: SvdSettings = Field(default_factory=SvdSettings)
    """Truncated SVD of the SPPMI matrix."""
    sgns: SgnsSettings = Field(default_factory=SgnsSettings)
    """Skip-gram and CBOW with negative sampling."""
    emf: EmfSettings = Field(default_factory=EmfSettings)
    """Explicit matrix factorization (EMF), and KbEMF, which adds a lexicon."""
    dewe: DeweSettings = Field(default_factory=DeweSettings)
    """DEWE, which adds word descriptions to the factorization."""
    distill: DistillSettings = Field(default_factory=DistillSettings)
    """Distillation of `train.teacher`."""
    contrastive: ContrastiveSettings = Field(default_factory=ContrastiveSettings)
    """Contrastive training for search, which runs last."""

    @field_validator("replicates")
    @classmethod
    def _check_replicate_count(cls, count: int) -> int:
        if count == 1:
            raise ValueError("one replicate gives no variance: expected 0, or at least 2")
        return count

    @model_validator(mode="after")
    def _check_prior_or_teacher(self) -> Self:
        if self.prior and self.teacher:
            raise ValueError("train.prior and train.teacher both determine the vector space: set only one of them")
        return self


class Recipe(Settings):
    """All the settings of a run, by group."""

    inputs: tuple[str, ...] = ()
    """The files, directories and globs that make up the corpus."""
    documents: DocumentSettings = Field(default_factory=DocumentSettings)
    """Reading, cleaning and deduplication of the input."""
    text: TextRules = Field(default_factory=TextRules)
    """The language, tokenization and normalization."""
    phrases: PhraseSettings = Field(default_factory=PhraseSettings)
    """Phrase detection."""
    parser: ParserSettings = Field(default_factory=ParserSettings)
    """Dependency parsing."""
    vocabulary: VocabularySettings = Field(default_factory=VocabularySettings)
    """Selection of the words that get vectors."""
    contexts: ContextSettings = Field(default_factory=ContextSettings)
    """The definition of a word's contexts."""
    sppmi: SppmiSettings = Field(default_factory=SppmiSettings)
    """The shifted positive PMI matrix."""
    train: TrainSettings = Field(default_factory=TrainSettings, validate_default=True)
    """Training of the vectors."""
    retrofit: RetrofitSettings = Field(default_factory=RetrofitSettings)
    """Retrofitting of the vectors to lexicons."""
    evaluation: EvaluationSettings = Field(default_factory=EvaluationSettings)
    """The benchmarks on which the vectors are scored."""
    release: ReleaseSettings = Field(default_factory=ReleaseSettings)
    """The quality gate and pruning of `corpusvec refresh`."""

    @property
    def initialization(self) -> str:
        """The initialization of skip-gram and CBOW: `train.sgns.start`, or `svd` where `wmf` does not apply."""
        start = self.train.sgns.start
        return "svd" if start == "wmf" and not self.contexts.is_plain else start

    @field_validator("train")
    @classmethod
    def _select_default_method(cls, train: TrainSettings, info: ValidationInfo) -> TrainSettings:
        explicit_names = train.model_fields_set
        contexts = info.data.get("contexts", ContextSettings())
        if "method" not in explicit_names and ("svd" in explicit_names or not contexts.is_plain):
            return train.model_copy(update={"method": "svd"})
        return train


def load_recipe(source: str | PathLike[str] | None = None, overrides: Overrides = ()) -> Recipe:
    """Read a recipe, and log a warning for each setting in it that has no effect.

    Args:
        source: A TOML file, the name of a built-in recipe, or None for the defaults.
        overrides: Values by dotted name, or `KEY=VALUE` strings. They replace the source's values.

    Returns:
        The validated recipe.

    Raises:
        CorpusvecError: If the source cannot be read, a name is unknown or a value is invalid.
    """
    recipe = read_recipe(source, overrides)
    warn_about_ignored_settings(find_ignored_settings(recipe))
    return recipe


def read_recipe(source: str | PathLike[str] | None = None, overrides: Overrides = ()) -> Recipe:
    """Read `source` and apply `overrides` like `load_recipe`, without warning about ignored settings."""
    if source is None:
        return Recipe.build({}, overrides)
    builtin_recipes = {file.stem: file for file in sorted(get_bundled_directory("conf").glob("*.toml"))}
    file = (
        source if Location.parse(source).get_info().is_file else builtin_recipes.get(str(source).removesuffix(".toml"))
    )
    if file is None:
        raise CorpusvecError(f"{source}: no such recipe file; the built-in recipes are {', '.join(builtin_recipes)}")
    try:
        return Recipe.build(tomllib.loads(read_text(file)), overrides)
    except (tomllib.TOMLDecodeError, CorpusvecError) as error:
        raise CorpusvecError(f"recipe {source}: {error}") from None
