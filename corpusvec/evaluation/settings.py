"""Settings of the evaluation stage."""

from typing import Literal

from corpusvec.settings import Settings

UnknownWordPolicy = Literal["skip", "median", "zero", "guess"]


class EvaluationSettings(Settings):
    """The `[evaluation]` table of a recipe: the benchmarks on which a run is scored, and how."""

    files: tuple[str, ...] = ()
    """Benchmark files, directories of them, or names from `corpusvec fetch`. They are checked before any stage runs.

    If unset, all fetched word benchmarks of the corpus language are used, and for English also those that gensim
    includes.
    """
    unknown: UnknownWordPolicy = "skip"
    """How a word pair with an out-of-vocabulary word is scored.

    `skip` omits the pair, `median` assigns it the median similarity, `zero` assigns it 0, and `guess` estimates the
    missing vector from subwords. With any value but `skip`, an analogy with such a word counts as incorrect.
    """
    explicit: bool = False
    """Whether to also score the sparse SPPMI rows, before factorization.

    This loads the SPPMI matrix into memory, and analogies on it are slow.
    """
