"""Adds subword information to trained vectors: stems and affixes, or characters in Chinese."""

from corpusvec.train.subwords.settings import SubwordSettings

__all__ = ["SubwordSettings"]
