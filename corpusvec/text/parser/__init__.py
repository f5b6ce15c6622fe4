"""Dependency parsing with spaCy's models. This package imports only the settings; the parser is in `parsing`."""

from corpusvec.text.parser.models import ParserSettings

__all__ = ["ParserSettings"]
