"""Contrastive training of word rows for search. This module is cheap to import; `fit` loads the kernels."""

from corpusvec.train.contrastive.settings import ContrastiveSettings

__all__ = ["ContrastiveSettings"]
