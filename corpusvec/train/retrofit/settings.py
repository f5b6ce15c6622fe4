"""The settings of retrofitting."""

from typing import Annotated, Literal

from pydantic import Field

from corpusvec.settings import Settings

Relation = Literal["synonyms", "hypernyms", "related", "inflections"]


class RetrofitSettings(Settings):
    """The `retrofit` settings, for moving word vectors toward their neighbors in lexicons."""

    lexicons: tuple[str, ...] = ()
    """Paths of lexicons, or names from `corpusvec fetch`."""
    relations: tuple[Relation, ...] = ("synonyms", "hypernyms")
    """The relations that link words.

    `hypernyms` links in both directions, `related` is a wordnet's derived forms, and `inflections` links a form that
    the wordnet does not list to its lemma.
    """
    min_similarity: float = Field(default=0.75, ge=0, lt=1)
    """Links with at most this similarity are dropped, such as Cilin's `#` rows and weak HowNet links. 0 keeps all."""
    form: Literal["faruqui", "multisource"] = "multisource"
    """`faruqui` merges all lexicons, and `multisource` weights them separately. With one lexicon they are the same."""
    own_weight: float = Field(default=0.2, gt=0)
    """The weight of a word's original vector. The neighbors from one lexicon have a total weight of 0.2 by default."""
    weights: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    """The weight of the neighbors found in exactly the named lexicons, as in `{cilin = 0.3, "cilin+hownet" = 0.6}`.

    The defaults are 0.2 for one lexicon, 0.5 for several, and 0.1 for `hownet` if there are other lexicons.
    """
    weigh: Literal["groups", "neighbours"] = "groups"
    """Whether a weight applies to the mean of a group of neighbors (`groups`) or to each neighbor (`neighbours`)."""
    iterations: int = Field(default=10, ge=1, le=1000)
    """The number of Jacobi iterations."""
    antonyms: float = Field(default=0.0, ge=0)
    """The repulsion between antonyms, as a multiple of `own_weight`. A wordnet's synonyms of antonyms get half of it.

    Above 0, other links between antonyms are dropped.
    """
    concepts: float = Field(default=0.0, ge=0)
    """The weight of a word's taxonomy classes or sememes, added before retrofitting. Its vector has weight 1."""
    characters: float = Field(default=0.0, ge=0)
    """The weight of a word's Chinese characters, added before retrofitting. Its original vector has weight 1."""
    center: bool = False
    """Whether to subtract the mean vector before and after retrofitting."""
    whiten: float = Field(default=0.0, ge=0, le=0.5)
    """Above 0, the result is centered and each principal axis is divided by its variance to this power."""
    add_words: bool = False
    """Whether to add the lexicons' out-of-vocabulary words, with vectors from their spelling and neighbors."""
    tuning: tuple[str, ...] = ()
    """Benchmark files on which to search for the weights. Do not report scores on these files."""
