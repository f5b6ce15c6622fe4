"""Exports a blank spaCy pipeline that contains the vectors."""

import json
import re
from collections import defaultdict
from pathlib import Path

import spacy
from spacy.attrs import LOWER
from spacy.language import Language
from spacy.vectors import Vectors

from corpusvec.files.overwrite_protection import OutputKind
from corpusvec.text.scripts import UNSPACED
from corpusvec.vectors.rule_inference import infer_rules
from corpusvec.vectors.table import VectorTable, select_most_frequent
from corpusvec.vectors.words import get_word_index
from sparkutils.storage.location import Location

KIND = OutputKind("a spaCy export", files=("meta.json", "config.cfg", "tokenizer", "vocab"))

_MAX_SEGMENTER_WORDS = 100_000
_UNSPACED_WORD = re.compile(f"[{UNSPACED}]+")
_RULE_BASED_TOKENIZER = {"nlp": {"tokenizer": {"@tokenizers": "spacy.Tokenizer.v1"}}}


def write(vectors: VectorTable, target: Location) -> None:
    """Write `vectors` as a spaCy pipeline into the local directory `target`."""
    nlp = _create_pipeline(vectors)
    word_index = get_word_index(vectors)
    lowercase = word_index.caseless_index is word_index.untagged_index
    table = nlp.vocab.vectors = Vectors(data=vectors.matrix, name="corpusvec.vectors")
    # `is_oov` and `vectors[key]` are case-sensitive, so the common casings are added as keys.
    casings = (str.upper, str.capitalize, str) if lowercase else (str,)
    rows = {convert_case(word): row for convert_case in casings for word, row in word_index.untagged_index.items()}
    for word, row in rows.items():
        table.add(nlp.vocab.strings.add(word), row=row)
    directory = Path(target.path)
    nlp.to_disk(directory)
    if lowercase:
        # Tokens are looked up by this attribute. spaCy reads it here, but saves it only for floret's vectors.
        config = directory / "vocab" / "vectors.cfg"
        config.write_text(json.dumps(json.loads(config.read_text()) | {"attr": int(LOWER)}))


def _create_pipeline(vectors: VectorTable) -> Language:
    """Create a blank pipeline whose tokens are words of `vectors`, and which needs no package besides spaCy."""
    rules = vectors.rules or infer_rules(vectors)
    is_unspaced = rules.language.segmenter != "spaces"
    # spaCy's own tokenizers for these languages need further packages, and split words differently.
    config = _RULE_BASED_TOKENIZER if is_unspaced or rules.lang == "vi" else {}
    try:
        nlp = spacy.blank(rules.lang if vectors.rules or is_unspaced else "xx", config=config)
    except ImportError:  # spaCy does not have the language.
        nlp = spacy.blank("xx")
    if is_unspaced:
        words = _build_longest_match_pattern(select_most_frequent(vectors, _MAX_SEGMENTER_WORDS)[0])
        punctuation = "[、。，！？；：（）「」『』《》【】]"
        infixes = [words, punctuation, *(nlp.Defaults.infixes or ())]
        nlp.tokenizer.infix_finditer = spacy.util.compile_infix_regex(infixes).finditer  # type: ignore[union-attr]
    return nlp


def _build_longest_match_pattern(words: list[str]) -> str:
    """Build a regular expression for the longest of the unspaced `words` at a position (forward maximum matching)."""
    suffixes = defaultdict(list)
    for word in sorted(filter(_UNSPACED_WORD.fullmatch, words), key=len, reverse=True):
        suffixes[word[0]].append(word[1:])
    return "|".join(f"{first}(?:{'|'.join(rest)})" for first, rest in suffixes.items())
