"""Explicit matrix factorization (Li et al. 2015) and its knowledge-based form, KbEMF (Chen and Jing 2017)."""

from corpusvec.train.emf.settings import EmfSettings

__all__ = ["EmfSettings"]
