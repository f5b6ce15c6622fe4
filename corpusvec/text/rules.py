"""Token normalization rules. They are saved with the vectors, so queries are normalized as the corpus was."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

import regex
from pydantic import field_validator

from corpusvec.settings import Settings
from corpusvec.text.languages import Language, get_language
from corpusvec.text.variants import replace_variants

NUMBER = "<num>"
"""The token that replaces every number when `numbers = "mask"`."""

NUMERAL = r"[-+.]?[0-9]+(?:[.,:][0-9]+)*"

# Soft hyphens, direction marks, word joiners and the byte order mark.
_INVISIBLE = "\xad\u061c\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff"
# Ligatures, full-width letters, digits and what joins them, half-width kana, and mathematical letters.
_VARIANTS = "\ufb00-\ufb06＃-＇＋－-９＠-］＿ａ-ｚ\uff66-\uff9f\U0001d400-\U0001d7ff"
_FOLDABLE_CHARACTER = re.compile(f"[{_INVISIBLE}{_VARIANTS}]")
# Stress marks on Cyrillic vowels, Arabic vowel and Quranic marks, tatweel, and Hebrew points.
_OPTIONAL_MARKS = re.compile(
    "[\u0300\u0301\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u0652\u0670\u06d6-\u06ed]"
    "(?:(?<![\u0300\u0301])|(?<=(?i:[аеёиоуыэюяіїєъ]).))"
)
# NFC sorts a run of combining marks in quadratic time, so runs are truncated, to more than any word's length. A run
# that long covers consecutive characters of a strided sample, which is much cheaper to search than the text.
_MAX_MARK_RUN = 256
_MARK_SAMPLE_STRIDE = 16
_SAMPLED_MARK_RUN = regex.compile(rf"\p{{M}}{{{_MAX_MARK_RUN // _MARK_SAMPLE_STRIDE}}}")
_LONG_MARK_RUN = regex.compile(rf"(?<!\p{{M}})(\p{{M}}{{{_MAX_MARK_RUN}}})\p{{M}}++")
# jieba's dictionaries give a frequency and a part of speech after the word.
_JIEBA_LINE = re.compile(r"(.*?[\u3041-\u9fff]\S*)(?: \d+)?(?: [a-z]+)?")


def fold_width(text: str) -> str:
    """Unify the width and encoding variants in `text`, remove invisible characters, and apply NFC.

    Full NFKC is not used, because it would turn `Java™` into `JavaTM`.
    """
    if text.isascii():
        return text
    text = _FOLDABLE_CHARACTER.sub(_fold_character, text).replace("’", "'")
    if _SAMPLED_MARK_RUN.search(text[::_MARK_SAMPLE_STRIDE]):
        text = _LONG_MARK_RUN.sub(r"\1", text)
    return unicodedata.normalize("NFC", text)


def _fold_character(match: re.Match[str]) -> str:
    return "" if unicodedata.category(match[0]) in ("Cf", "Cn") else unicodedata.normalize("NFKC", match[0])


def _strip_jieba_fields(line: str) -> str:
    match = _JIEBA_LINE.fullmatch(line)
    return match[1] if match else line


class TextRules(Settings):
    """Tokenization and normalization rules: the `text` section of a recipe."""

    lang: str = "en"
    """The language code of the corpus, such as `en`, `es` or `zh`. A region, as in `zh-TW`, is ignored.

    A run rejects a corpus that is mostly written without spaces if this language uses spaces.
    """
    lowercase: bool = True
    """Convert tokens to lowercase."""
    numbers: Literal["keep", "mask", "drop"] = "keep"
    """How to treat numbers such as `1,200.5` and `12:30`: `keep` them, `mask` them as `<num>`, or `drop` them.

    Words that contain digits, such as `html5`, are always kept.
    """
    punctuation: Literal["drop", "keep"] = "drop"
    """Whether to `drop` punctuation and symbols such as `$`, or `keep` them as words."""
    segmented: bool = False
    """The text is already tokenized: split it at whitespace only."""
    simplify: bool = True
    """For Chinese, convert Traditional characters to Simplified."""
    strip_marks: bool = True
    """Remove Cyrillic stress marks, Arabic and Hebrew vowel marks, and tatweel, so that `Во́лга` becomes `волга`.

    Yiddish and Kashmiri keep their marks.
    """
    normalize_variants: bool = True
    """Replace CJK radicals and nonstandard Thai and Lao sequences with their standard forms.

    The closing underscore of `_emphasis_` is also split from its word.
    """
    drop_identifiers: bool = True
    """Drop handles, e-mail addresses, chat ids, and phone, card and ID numbers. Segmented text keeps its tokens."""
    segment_by: Literal["dictionary", "script"] = "dictionary"
    """The word segmentation method for Japanese, Korean, Thai, Khmer, Lao and Burmese.

    `dictionary` uses MeCab or ICU. `script` uses no library: it splits at spaces and, in Japanese, at the boundaries
    between Han, hiragana and katakana.
    """
    dictionary: tuple[str, ...] = ()
    """Words and phrases to keep as single tokens: a list, or the path of a file with one entry per line."""

    @classmethod
    def from_stored(cls, values: Mapping[str, Any]) -> Self:
        """Build the rules from `values` saved with vectors. A rule whose key is missing was not applied in training."""
        values = {"normalize_variants": False, "drop_identifiers": False, **values}
        if "strip_marks" in values:
            return cls.build(values)
        used_dictionary = get_language(values.get("lang", "en")).segmenter == "chinese"
        legacy_values: dict[str, Any] = {"strip_marks": False, "segment_by": "script"}
        if not used_dictionary:
            legacy_values["dictionary"] = ()
        return cls.build({**values, **legacy_values})

    @field_validator("lang")
    @classmethod
    def _validate_language_code(cls, lang: str) -> str:
        code = re.split("[-_]", lang.lower())[0]
        if not re.fullmatch("[a-z]{2,3}", code):
            raise ValueError("expected a language code such as en, es or zh")
        return code

    @field_validator("dictionary", mode="before")
    @classmethod
    def _read_dictionary(cls, value: Any) -> Any:
        """Replace a path with the file's entries, so that the saved rules do not depend on the file."""
        if not isinstance(value, str):
            return value
        from corpusvec.files.delimited import DelimitedTable

        table = DelimitedTable.read(value, skip_bad=True)
        lines = [row.cells[0] if table.separator else " ".join(row.cells) for row in table.rows if not row.is_comment]
        return [_strip_jieba_fields(line) for line in lines if line]

    @property
    def language(self) -> Language:
        """The language-specific rules for `lang`."""
        return get_language(self.lang)

    def normalize(self, word: str) -> str:
        """Normalize a query, lexicon or benchmark `word` like a corpus token, without splitting or dropping it."""
        return self.normalize_all([word])[0]

    def normalize_all(self, words: Iterable[str]) -> list[str]:
        """Apply `normalize` to each of `words` in one batch, and return the results in order."""
        lines = [word.replace("\n", " ").strip() for word in words]
        return self.normalize_tokens(fold_width("\n".join(lines))).split("\n") if lines else []

    def convert_script(self, lines: str) -> str:
        """Apply `normalize_variants` and `simplify` to `lines`. Both must precede word segmentation."""
        if self.normalize_variants:
            lines = replace_variants(lines, self.lang)
        if not self.simplify or self.language.segmenter != "chinese" or lines.isascii():
            return lines
        from corpusvec.text.chinese import to_simplified

        return to_simplified(lines)

    def normalize_tokens(self, tokens: str) -> str:
        """Apply the script, mark, case and number rules to `tokens`, which are width-folded and one per line."""
        tokens = self.convert_script(tokens)
        if self.strip_marks and not self.language.needs_marks and not tokens.isascii():
            tokens = _OPTIONAL_MARKS.sub("", tokens)
        if self.lowercase:
            for uppercase, lowercase in self.language.lowercase.items():
                tokens = tokens.replace(uppercase, lowercase)
            tokens = tokens.lower()
        return re.sub(f"(?m)^{NUMERAL}$", NUMBER, tokens) if self.numbers == "mask" else tokens
