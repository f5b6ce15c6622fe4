"""Readers for WordNet, Cilin, HowNet and neighbor lists, in their distribution formats."""

from corpusvec.lexicons.formats import list_lexicon_files, open_taxonomy, read_lexicon, read_lexicons

__all__ = ["list_lexicon_files", "open_taxonomy", "read_lexicon", "read_lexicons"]
