"""Replaces character sequences that look like a word's standard spelling but are encoded differently."""

import re
import unicodedata

# The Equivalent_Unified_Ideograph property of Unicode 14, for the CJK Radicals Supplement. Each pair is a radical
# and its ideograph. Radicals whose ideograph is outside the main CJK block are omitted.
_SUPPLEMENT_PAIRS = (
    "⺁厂 ⺂乛 ⺃乚 ⺄乙 ⺅亻 ⺆冂 ⺈刀 ⺉刂 ⺊卜 ⺌小 ⺍小 ⺎兀 ⺏尣 ⺐尢 ⺒巳 ⺓幺 ⺔彑 ⺕彐 ⺖忄 ⺗心 ⺘扌 "
    "⺙攵 ⺛旡 ⺜日 ⺝月 ⺞歺 ⺟母 ⺠民 ⺡氵 ⺢氺 ⺣灬 ⺤爫 ⺥爫 ⺦丬 ⺧牛 ⺨犭 ⺩王 ⺫目 ⺬示 ⺭礻 ⺯糹 ⺰纟 "
    "⺱罓 ⺲罒 ⺴冗 ⺶羊 ⺹耂 ⺺肀 ⺻聿 ⺼肉 ⺾艹 ⺿艹 ⻀艹 ⻁虎 ⻂衤 ⻃覀 ⻄西 ⻅见 ⻆角 ⻈讠 ⻉贝 ⻋车 ⻌辶 "
    "⻍辶 ⻎辶 ⻏邑 ⻐钅 ⻑長 ⻒镸 ⻓长 ⻔门 ⻖阝 ⻗雨 ⻘青 ⻙韦 ⻚页 ⻛风 ⻜飞 ⻝食 ⻟飠 ⻠饣 ⻢马 ⻣骨 ⻤鬼 "
    "⻥鱼 ⻦鸟 ⻧卤 ⻨麦 ⻩黄 ⻪黾 ⻫斉 ⻬齐 ⻭歯 ⻮齿 ⻯竜 ⻰龙 ⻱龜 ⻲亀 ⻳龟 "
)
_IDEOGRAPHS = {chr(code): unicodedata.normalize("NFKC", chr(code)) for code in range(0x2F00, 0x2FD6)} | {
    pair[0]: pair[1] for pair in _SUPPLEMENT_PAIRS.split()
}
# Japanese fonts draw these two radicals with the glyphs of the Japanese characters.
_JAPANESE_IDEOGRAPHS = _IDEOGRAPHS | {"\u2f3e": "戸", "\u2fca": "黒"}
_RADICAL = re.compile("[\u2e80-\u2fd5]")

_THAI_TONE = "[\u0e48-\u0e4b]"
_THAI_VOWEL_MARK = "[\u0e31\u0e34-\u0e39]"
_THAI_AND_LAO_REPLACEMENTS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        ("([\u0e31\u0e34-\u0e39\u0e47-\u0e4d])\\1+", r"\1"),  # A mark typed twice.
        (f"\u0e4d({_THAI_TONE}?)\u0e32", "\\1\u0e33"),  # NIKHAHIT and SARA AA for SARA AM.
        (f"\u0e33({_THAI_TONE})", "\\1\u0e33"),  # The tone mark belongs before SARA AM,
        (f"({_THAI_TONE})({_THAI_VOWEL_MARK})", r"\2\1"),  # and after a vowel mark.
        ("\u0e40\u0e40", "\u0e41"),  # SARA E twice for SARA AE.
        ("\u0ecd([\u0ec8-\u0ecb]?)\u0eb2", "\\1\u0eb3"),  # Lao AM.
        ("\u0ec0\u0ec0", "\u0ec1"),  # Lao EI.
    ]
]


def replace_variants(text: str, lang: str) -> str:
    """Replace radicals, which PDFs have for Han characters, and nonstandard sequences of Thai and Lao marks.

    Args:
        text: Any text.
        lang: Its language code.

    Returns:
        The text in standard spelling: `⼈⼝` becomes `人口`.
    """
    if text.isascii():
        return text
    ideographs = _JAPANESE_IDEOGRAPHS if lang == "ja" else _IDEOGRAPHS
    text = _RADICAL.sub(lambda radical: ideographs.get(radical[0], radical[0]), text)
    if lang in ("th", "lo"):
        for pattern, replacement in _THAI_AND_LAO_REPLACEMENTS:
            text = pattern.sub(replacement, text)
    return text
