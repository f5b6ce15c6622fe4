"""The base class of every exception that reports bad input, including those raised by `sparkutils`."""

from sparkutils.errors import CorpusvecError

__all__ = ["CorpusvecError"]

CorpusvecError.__module__ = "corpusvec"  # Tracebacks and `help` then show the documented name.
