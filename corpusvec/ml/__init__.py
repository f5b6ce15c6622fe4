"""A Spark ML estimator and model that replace MLlib's `Word2Vec` in a `Pipeline`."""

from corpusvec.ml.estimator import CorpusVec
from corpusvec.ml.model import CorpusVecModel

__all__ = ["CorpusVec", "CorpusVecModel"]
