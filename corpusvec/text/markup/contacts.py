"""Removal of obfuscated contact details from Chinese posts. `text.identifiers` finds the plain ones."""

from functools import partial

import pyarrow as pa
import regex

from corpusvec.text.identifiers.redactor import IdentifierRedactor
from corpusvec.text.strings import replace_all, substitute, transform_matching

_LOCAL = r"[\w.+%\-Ａ-Ｚａ-ｚ０-９．＿]+"
_HOST = r"[A-Za-z0-9\-Ａ-Ｚａ-ｚ０-９]+"
_DISGUISED_AT = r"(?: ?(?:[@＠#＃]|[(（\[【](?:at|@)[)）\]】]|艾特) ?| at )"
_DISGUISED_DOT = r"(?: ?(?:[.．。点]|[(（\[]dot[)）\]]) ?| dot )"
_EMAIL = (
    rf"(?i){_LOCAL}[@＠]{_HOST}(?:[.．]{_HOST})*[.．][a-zａ-ｚ]{{2,}}"
    rf"|{_LOCAL}{_DISGUISED_AT}(?:{_HOST}{_DISGUISED_DOT})+(?:com|cn|net|org|edu)\b"
    rf"|{_LOCAL}[@＠](?:qq|163|126|139|sina|sohu|gmail|hotmail|outlook|foxmail)\b"
)

_NUMERAL = "[零〇一幺二三四五六七八九壹贰叁肆伍陆柒捌玖]"
_DIGIT = f"(?:[0-9]|{_NUMERAL})"
_MOBILE_NUMBER = f"[1一幺壹][3-9三四五六七八九叁肆伍陆柒捌玖](?:[ -]?{_DIGIT}){{9}}"
_SPELLED_MOBILE_NUMBER = regex.compile(rf"(?=\d{{0,9}}{_NUMERAL}){_MOBILE_NUMBER}")


def remove_emails(posts: pa.Array) -> pa.Array:
    """Replace each e-mail address in `posts` with a space, including such forms as `name#example点com`."""
    return replace_all(posts, _EMAIL, " ")


def remove_identifiers(posts: pa.Array) -> pa.Array:
    """Replace the identifiers in `posts` with spaces, including mobile numbers that are spelled in Chinese numerals."""
    posts = transform_matching(posts, _MOBILE_NUMBER, partial(substitute, _SPELLED_MOBILE_NUMBER, " "))
    return IdentifierRedactor().redact_texts(posts)
