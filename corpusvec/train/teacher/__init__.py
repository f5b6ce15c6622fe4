"""Distilling a sentence encoder, the teacher, into word vectors."""

from corpusvec.train.teacher.settings import DistillSettings

__all__ = ["DistillSettings"]
