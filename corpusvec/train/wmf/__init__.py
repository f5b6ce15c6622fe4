"""Weighted matrix factorization (WMF) of PMI by alternating least squares, the default training method."""

from corpusvec.train.wmf.settings import WmfSettings

__all__ = ["WmfSettings"]
