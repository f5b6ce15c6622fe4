"""Decides which parts of a short text are identifiers. No rule depends on a country's number formats.

1. A long sequence of digits, in any grouping, is an identifier unless it reads as years, dates or quantities.
2. So is a word that mixes letters with many digits.
3. So is a name that a sigil or the name of a service introduces: `u/name`, `t.me/name`, `Skype: name`.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

import regex

from corpusvec.text.patterns import URL, URL_CHARACTERS

MIN_CODE_DIGITS = 6
"""Minimum number of digits in a labeled number, or in a row in a word that also has letters."""
DIGITS = r"\p{Nd}①-⑨⓪"
_INVISIBLE = r"\p{Cf}\ufe0f\u20e3"  # With the marks of keycap emoji.
NUMBER_SEPARATORS = rf"\p{{Zs}}\p{{Pd}}−./()*·．／（）＊{_INVISIBLE}"
"""All characters that may separate the digit groups of one number."""

_MIN_GROUPED_DIGITS = 7
_MIN_UNGROUPED_DIGITS = 8
_MIN_PHONE_DIGITS = 9
_MAX_AMOUNT_DIGITS = 15
_MAX_YEAR_BC = 3500

# Years, dates, times and formatted amounts, which are kept.
_YEAR = r"(?:1\d|20)\d\d"
_DAY = r"[0-3]?\d"
_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d++)?)?"
_DATE = rf"{_YEAR}[-./]{_DAY}(?:[-./]{_DAY})?|{_DAY}[-./](?:{_DAY}[-./])?{_YEAR}"
_DECIMAL = r"\d{1,6}[.,]\d++|\d{1,9}[.,]\d\d?|\d{1,12}\.\d\d|\d{1,3}(?:,\d\d\d?)++(?:\.\d++)?"
_PUNCTUATED = f"(?:{_DATE}|{_TIME}|{_DECIMAL})"
# Three groups of three digits are more often a phone number than an amount.
_THOUSANDS = (
    r"(?!\d{3}.\d{3}.(?!000)\d{3}(?![ .,]\d))"
    r"[1-9]\d{0,2}(?:(?:\.\d{3}){1,4}+|(?: \d{3}){1,4}+(?! \d))(?:[.,]\d\d?)?"
)
_COMPACT_DATE = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d"
_QUANTITY = rf"(?:{_PUNCTUATED}|{_THOUSANDS}|{_DAY}[-./]{_DAY}[-./]\d\d|{_YEAR})"
_QUANTITY_END = r"(?![-–./]?\d|-?[A-Z]\b(?<![CFKMB]))"
_CURRENCY = r"\p{Sc}|USD|EUR|GBP|CNY|RMB|JPY|INR|RUB"
_UNIT = (
    rf" ?(?:{_CURRENCY}|[%°℃元块万亿吨米円원]|[美欧日韩港][元金币]|人民币"
    r"|公[里斤顷]|平方|立方|(?:k[mg]|euro|dollar|руб)s?\b)"
    "|[人个次例名件只份条票股户](?![工人])"
)

# Candidates that need no label: digit groups with their separators, IBANs, UUIDs, and words with five or more digits.
_SEPARATOR = rf"(?:\)? ?[-–/·] ?|\) ?|\.|\*++|[ {_INVISIBLE}]{{1,3}}| ?\((?!{_YEAR})(?=\d{{1,4}}\) ?-?\d))"
_NUMBER = (
    rf"(?:\((?=\+?\d{{1,5}}\) ?-?\d))?(?:(?=\+|0\d)\+? ?\(?\d++(?:{_SEPARATOR}\d++)*+"
    rf"|\d++(?:(?! (?:{_PUNCTUATED}|{_YEAR}[-–/]{_YEAR}){_QUANTITY_END}){_SEPARATOR}\d++)*+)"
)
_NUMBER_SUFFIX = rf"(?:-?[A-Zx](?![A-Za-z\d])|(?:转|x| ?ext\.? ?)\d{{1,5}})?[{_INVISIBLE}]*+"
_IBAN = (
    r"[A-Za-z]{2}\d\d(?: [A-Z\d]{4})?(?: (?=[A-Z]{0,3}\d)[A-Z\d]{4}){2,7}"
    r"(?: (?=[A-Z]{0,2}\d)[A-Z\d]{1,3})?(?![A-Za-z\d])"
)
_WORD_START = r"(?<![A-Za-z\d_])(?=[A-Za-z\d])"
_UUID = r"(?i:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})"
_CODE = r"(?=\d*+[A-Za-z_])(?=(?:[A-Za-z_]*+\d){5})[A-Za-z\d_]++"

# A number or name after a label, as in `Skype: name`. `_LINK` matches what may stand between the two.
_CHAT_SERVICES = (
    "wechat|weixin|qq|skype|telegram|whatsapp|discord|snapchat|instagram|twitter|tiktok|kakao(?:talk)?|line ?id|"
    "[微薇徽][信x]|v信|扣扣|抖音|群号"
)
_CHAT_ABBREVIATIONS = r"[vw]x|[加+➕][微薇威vq]|(?:卫星|威信|微|\bv)[:：]"
_NUMBER_LABELS = (
    r"(?:tel|telephone|phone|call|fax|passport)\b|тел|"
    "电话|電話|手机|手機|热线|座机|传真|致电|拨打|证|證|护照|護照|[卡账帐]号|☎|📞"
)
_FILLER = r"(?:[ .=\-|(\[【「“\"'→👉\ufe0f]|[群是为请加我]|is\b|me\b|at\b)"
_INTRODUCER = r"(?::|[账帐]?号码?|id\b|username\b)"
_LINK = f"(?:{_FILLER}|{_INTRODUCER}){{0,8}}"
_NAME = r"(?!http|www)[a-z](?:[a-z\d_\-]|\.(?=[a-z\d])){4,63}+"
_LABELED_NUMBER = rf"(?!\d{{2,6}}0000(?!\d))\d{{{MIN_CODE_DIGITS},}}+(?![-–./ ]\d|[a-z]|{_UNIT})"
_LABELED = (
    rf"(?i:(?<![a-z])(?:(?:{_CHAT_SERVICES}|{_CHAT_ABBREVIATIONS}|{_NUMBER_LABELS}){_LINK}"
    rf"(?P<identifier>{_LABELED_NUMBER}(?:[ 、,;或]{{1,3}}{_LABELED_NUMBER})*+)"
    rf"|(?:(?:{_CHAT_SERVICES}){_FILLER}{{0,3}}{_INTRODUCER}"
    rf"|(?:{_CHAT_ABBREVIATIONS})(?!id_|(?<=[a-z])[a-z]++(?![\d_]))){_LINK}(?P<identifier>{_NAME})"
    rf"|(?:{_CHAT_SERVICES}){_LINK}(?=[a-z\d]{{1,29}}(?:_|\d\d))(?P<identifier>{_NAME})))"
)

# A name that its own form identifies: `u/name`, `name#1234`, a profile URL, or `name (at) host (dot) com`.
_PROFILE_DOMAINS = r"\.(?:com|net|org|me|gg|ly|be|io|cn|app|social)/"
_WRITTEN_AT = r"(?: ?[(\[](?:at|AT|@)[)\]] ?| @ )"
_WRITTEN_DOT = r"(?:\.| ?[(\[]?(?:dot|DOT)[)\]]? ?)"
_SIGIL_NAME = (
    r"u/[A-Za-z\d_\-]{3,}+|wxid_[A-Za-z\d_\-]++|[A-Za-z][A-Za-z\d_]++#\d{4}(?!\d)"
    rf"|(?<![.\-])(?:[A-Za-z\d\-]++\.?){{1,4}}?{_PROFILE_DOMAINS}{URL_CHARACTERS}*[A-Za-z\d/]"
    rf"|(?<![.+\-])[A-Za-z\d_.+\-]++{_WRITTEN_AT}(?:[A-Za-z][A-Za-z\d\-]*+{_WRITTEN_DOT}){{1,4}}[a-z]{{2,}}"
)

CUE_PATTERN = (
    rf"(?i:{_CHAT_SERVICES}|{_CHAT_ABBREVIATIONS}|{_NUMBER_LABELS})"
    rf"|＋[vV]|\bu/|wxid_|#\d{{4}}|_\d{{5}}|\d{{5}}_"
    f"|{_PROFILE_DOMAINS}|{_WRITTEN_AT}"
)
"""An RE2 pattern that matches every text that has a label, a sigil or an id with an underscore."""

# Candidates that match one of these patterns completely are not identifiers.
_MEASUREMENT = regex.compile(
    rf"\d{{1,7}}[a-z]{{1,4}}\d?|\d{{1,5}}(?:x\d{{1,5}})++|(?:{_CURRENCY})\d++|\d++(?:{_CURRENCY})"
)
_ROUND_NUMBER = regex.compile(r"[1-9]\d{0,4}000|[1-9]\d{0,5}0000|[1-9]\d{0,4}0{6,10}")
_EVERYDAY_NUMBER = regex.compile(r"\d\d?|(?:1[5-9]|20)\d\d|[1-9]\d{0,3}00")
_YEARS = regex.compile(rf"(?:(?:{_YEAR}|\d\d?)(?:\D++|$))++")
_RANGE = regex.compile(r"([1-9]\d*+) ?([-–]) ?([1-9]\d*+)")
# No phone or card number has three groups of five or more digits.
_NUMBER_LIST = regex.compile(r"(?!0)(?=(?:(?:\d{1,4} )*+\d{5,7}(?: |$)){3})\d{1,7}(?: \d{1,7})++")

_CHECK_LETTER = regex.compile(r"[\d.]++-?[A-Z]")
_DIGIT_RUN = re.compile(r"\d+")
_DIGIT_REGION = re.compile(r"\d.*\d", re.DOTALL)
_CONTEXT_LENGTH = 4


def find_identifiers(text: str, has_cue: bool) -> Iterator[tuple[int, int]]:
    """Find the identifiers in a text, except for `@` names, which `scanner` finds.

    Args:
        text: Any text. Digits of all scripts and full-width characters count as their ASCII equivalents.
        has_cue: Whether `CUE_PATTERN` matches the text. If not, the slower rules for labels and sigils are skipped.

    Yields:
        The start and end index of each identifier, in order.
    """
    folded = text if text.isascii() else text.translate(_build_folding_table())
    region = None if has_cue else _DIGIT_REGION.search(folded)
    start, end = region.span() if region else (0, len(folded))
    # The words next to the digits are enough context, and the pattern is slow on the rest.
    start = folded.rfind(" ", 0, max(start - _CONTEXT_LENGTH, 0)) + 1
    end = folded.find(" ", end + _CONTEXT_LENGTH) % (len(folded) + 1)
    for match in _compile_pattern(has_cue).finditer(folded, start, end, concurrent=False):
        if match["identifier"] is not None:
            yield match.span("identifier")
        elif (match["code"] and _is_code(match["code"])) or (match["number"] and _is_identifying_number(match)):
            yield match.span()


@cache
def _compile_pattern(has_cue: bool) -> regex.Pattern:
    """Compile the search pattern. An alternative without a named group matches text that is kept."""
    quantities = rf"{_QUANTITY}(?: ?[-–/] ?(?:{_QUANTITY}|\d{{1,3}})|–\d{{4,5}})?{_QUANTITY_END}"
    quantities += rf"|{_COMPACT_DATE}(?:[-–]{_COMPACT_DATE})?{_QUANTITY_END}"
    cued = rf"{_LABELED}|{_WORD_START}(?!{URL})(?P<identifier>{_SIGIL_NAME})|" if has_cue else ""
    return regex.compile(
        rf"{cued}{_WORD_START}(?=[A-Za-z_]*+[\d:.])(?:{URL}|(?P<identifier>{_IBAN}|{_UUID})|(?P<code>{_CODE}))"
        rf"|(?=[\d(+])(?<!\d)(?:{quantities}"
        rf"|(?<=(?P<unit>(?:{_CURRENCY}) ?)?)(?P<number>{_NUMBER})(?:(?=(?P<unit>{_UNIT}))|{_NUMBER_SUFFIX}))"
    )


@cache
def _build_folding_table() -> dict[int, str]:
    """Build a `str.translate` table to ASCII. It maps one character to one, so that indices are preserved."""
    characters = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x10000), *range(0x1D7CE, 0x1D800)]))
    table = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFF01, 0xFF5F) if chr(code) != "，"}
    table |= {ord(digit): str(unicodedata.digit(digit, 0)) for digit in regex.findall(f"[{DIGITS}]", characters)}
    table |= {ord(dash): "-" for dash in regex.findall(r"(?!–)[\p{Pd}−]", characters)}
    return table | {ord(space): " " for space in regex.findall(r"\p{Zs}", characters)}


def _is_code(word: str) -> bool:
    """Return whether a word of letters and digits is an id, and not a name such as `C12H22O11` or `1920x1080`."""
    run_lengths = [len(run) for run in _DIGIT_RUN.findall(word)]
    if _MEASUREMENT.fullmatch(word):
        return False
    if max(run_lengths) + ("_" in word) >= MIN_CODE_DIGITS:
        return True
    return sum(run_lengths) >= _MIN_GROUPED_DIGITS and max(run_lengths) >= 3


def _is_identifying_number(match: regex.Match) -> bool:
    """Return whether digit groups that are not a date or a formatted amount are a phone, card or ID number."""
    number = match["number"]
    groups = _DIGIT_RUN.findall(number)
    digit_count = sum(map(len, groups))
    if digit_count < _MIN_GROUPED_DIGITS or _NUMBER_LIST.fullmatch(number):
        return False
    is_masked = "***" in number
    has_leading_zero = groups[0].startswith("0") and len(groups[0]) > 1
    if is_masked or has_leading_zero:
        return True
    if "+" in number and digit_count >= _MIN_PHONE_DIGITS and not _ROUND_NUMBER.fullmatch(number[1:]):
        return True
    if match["unit"] and digit_count <= _MAX_AMOUNT_DIGITS:
        return False
    if len(groups) == 1:
        return digit_count >= _MIN_UNGROUPED_DIGITS and not _ROUND_NUMBER.fullmatch(groups[0])
    if len(groups) == digit_count:  # One digit at a time, as opposed to counting.
        return digit_count >= _MIN_PHONE_DIGITS and groups != sorted(groups) and groups != sorted(groups, reverse=True)
    if digit_count >= _MIN_UNGROUPED_DIGITS and _CHECK_LETTER.fullmatch(match[0]):
        return True
    if _is_range(number):
        return False
    if " " not in number and "/" not in number and len(groups) > 3 and digit_count >= _MIN_UNGROUPED_DIGITS:
        return True
    if _YEARS.fullmatch(number):
        return False
    arbitrary_count = sum(len(group) for group in groups if not _EVERYDAY_NUMBER.fullmatch(group))
    return arbitrary_count >= (1 if digit_count >= _MIN_PHONE_DIGITS else _MIN_GROUPED_DIGITS)


def _is_range(number: str) -> bool:
    """Return whether two numbers are round, joined by an en dash, or close and either ascending or years BC."""
    if not (match := _RANGE.fullmatch(number)) or len(number) > 2 * _MAX_AMOUNT_DIGITS:
        return False
    low, dash, high = match.groups()
    if low.endswith("00") and high.endswith("00"):
        return int(low) < int(high)
    if max(len(low), len(high)) >= _MIN_GROUPED_DIGITS:
        return False
    is_close = int(low) < 2 * int(high) < 4 * int(low)
    return dash == "–" or (is_close and (int(low) < int(high) or int(low) <= _MAX_YEAR_BC))
