"""The visible text of inline templates. Each table maps a format to the names of the templates that use it.

In a format, `{1}` is an argument, `{text|1}` is the first non-empty one of several, and `{3?}` tests for an argument
without printing it. A word whose arguments are all missing is omitted. `{name}` is the template's name as listed. A
name that ends in `-*` matches every name with that prefix.
"""

MEASURES = "convert, cvt, convertir, conversión, conversion, 单位转换, 單位轉換"
"""Unit conversions. Their numbers and source units are kept, for any number of arguments."""

HIDDEN = (
    "sfn, sfnp, sfnm, harv, harvnb, harvp, harvid, efn, efn-*, refn, ref, r, rp, note, notetag, cref, cn, fact, "
    "citation needed, clarify, when, who, which, dubious, anchor, flagicon, flagdeco, coord, in lang, audio, respell, "
    "ipa, ipa-*, ipac-*, ipalink, ipablink, ipaslink, isbn, issn, oclc, doi, cite doi, cite pmid, legend, main"
)
"""Footnotes, icons and pronunciations, which are removed. An unlisted template inside a sentence keeps its label."""

_CENTURIES = "II III IV V VI VII VIII IX X XI XII XIII XIV XV XVI XVII XVIII XIX XX XXI"
_FRENCH_ORDINALS = [f"{number}e" for number in [*range(2, 101), *_CENTURIES.split()]] + ["1er", "1re", "Ier", "Ire"]
_GERMAN_LANGUAGES = "ar cs da el en es fa fi fr grc he hu it ja ko la nl no pl pt ro ru sv tr uk zh"

COMMON_FORMATS = {
    "{1}": (
        "formatnum:, lc:, uc:, lcfirst:, ucfirst:, nowrap, nobr, nobreak, nobold, noitalic, small, smaller, midsize, "
        "big, larger, em, strong, var, mvar, code, mono, sub, sup, sc, smallcaps, small caps, abbr, tooltip, unicode, "
        "zh-hans, zh-hant, nihongo2, vanchor, visible anchor, not a typo, proper name, as of, circa, c., date, "
        "birth date, birth date and age, death date, death date and age, start date, end date, birth year, death year, "
        "flag, flagcountry, us$, usd, gbp, euro, currency, format price, nts, angbr, angle bracket, keypress, vr, "
        "underline, u, overline, nq, polytonic, railgauge, track gauge, bibleverse, bibleref, gloss, abbrlink"
    ),
    "{text|1}": "lang-*, citation needed span, cn span, clarify span",
    "{lt|1}": "ill, interlanguage link, interlanguage link multi",
    "{1|2}": "nihongo",
    "{c|s|t|1|p}": "zh",
    "{text|2}": "lang, langx, rtl-lang, script, color, colour, wikt-lang",
    "{4|3|2|1}": "transl, transliteration, tlit, resize, font color, tsl",
    "{1} {2}": "sortname, oldstyledate",
    "{1} {2} {3}": "ship, frac, sfrac, fraction",
    "{1} {u|ul}": "val",
    "{1}{2}{3}{4}{5}{6}{7}{8}": "chem, chem2, sic, linktext",
    "{name} {1}": "USS, HMS, HMAS, HMCS, SMS, SS, RMS, MV",
    "{1} {name}": "BCE",
    "\n{text|quote|1}\n": "quote, blockquote, cquote, quotation, bquote, quote box, poem quote, cita",
    " ": "nbsp, space, spaces, thinsp, sp, esd",
    "–": "ndash, en dash, endash, –",
    " – ": "snd, snds, spnd, spaced ndash, spaced en dash, dash",
    "—": "mdash, mdashb, em dash, emdash, —",
    " · ": "·, •, dot, middot, bull",
    "'": "', `",
    "{name}": "'s, =, LORD",
    "π": "pi",
    "\n": "-, clear, br, break, pb",
}

FORMATS_BY_LANGUAGE = {
    "de": {
        "{1}": "kapitälchen, polytonisch, person, formatzahl, zahl, formatdate, formatnum, nowrap, kursiv, taste, "
        + ", ".join(f"{code}S" for code in _GERMAN_LANGUAGES.split()),
        "{1} m": "höhe",
        "{1} {2}": "maß, einheit, schiff, sortkeyname",
        "{1} {2} {3}": "bruch",
        "{1}. {2}. {3}": "datum",
        "{name} {1}": "§, §§, Art.",
        "{v|c|t|kurz|1|p}": "zh",
        "„{text|1}“": '"',
        "\n{text|1}\n": "zitat",
        "\n": "absatz",
    },
    "es": {
        "{1}": "versalita, versalitas, pequeño, grande, negrita, cursiva, subrayado, abreviatura, cita requerida, cr",
        "{1} {2}": "unidad",
        "{1} {2} {3}": "fracción",
        "{1} de{2?} {2} de{3?} {3}": "fecha, fecha de inicio, fecha de nacimiento, fecha de muerte",
        "siglo{3?} {1}": "siglo",
        "{1} a. C.": "ac",
        "{1} d. C.": "dc",
        " {1} ": "esd",
    },
    "fr": {
        "{1}": (
            "petites capitales, pc, petit, souligner, abréviation, abréviation discrète, abrd, latin, grec ancien, "
            "anglais, japonais, souverain, souverain-, souverain2, souverain3, noble, noble-, rom, romain, rom-maj, "
            "nombre en romain, exp, ind, refnec, refsou, référence nécessaire, référence souhaitée, "
            "référence insuffisante, pas clair, non neutre, dollar, année, pays"
        ),
        "{texte|3|2}": "langue, lang, en langue",
        "{texte|fr|1|trad}": "lien",
        "{1} {2}": "unité, nombre, nb, nbr, tmp, monarque, quantité",
        "{1} {2} {3}": "date, date-, date de naissance, date de décès, date de naissance-, date de décès-, date sport",
        "{1} h {2}": "heure, heures",
        "{1}×{2} {3}": "dunité",
        "{1}e siècle": "s, s-, siècle",
        "{1}e siècle av. J.-C.": "-s, -s-",
        "{1}e et {3|2}e siècles": "s2, s2-",
        "{1}e": "s mini, s mini-",
        "{name} {1}": ", ".join([*_FRENCH_ORDINALS, "n°, p., M., Mme, Mlle, Mgr, Dr, Pr, St, Ste"]),
        "{name}": ", ".join([f"{number}e siècle" for number in _CENTURIES.split()] + ["Ier siècle, e, er, re"]),
        ", etc.": "etc., etc",
        "{1} av. J.-C.": "av jc, avjc",
        "{1} apr. J.-C.": "ap jc, apjc",
        "«{1}»": "citation",
        "«{2}»": "citation étrangère",
        " – {1} – ": "incise",
        "\n{1}\n": "citation bloc",
    },
    "ja": {
        "{label|1}": "仮リンク, 読み仮名, 読み仮名 ruby不使用, ruby, ルビ, en, 要出典範囲, jis2004フォント",
        "{1}年": "和暦",
        "{1}年 {2}月 {3}日": "生年月日と年齢",
    },
    "ru": {
        "{1}": "comment, comment2, число, num, нет аи 2, разрядка",
        "{текст|2|надо|1}": "нп3, нп5, iw, не переведено 3, не переведено 5",
        "{1} {2} {3}": "дата, датарождения, датасмерти",
        "\n{1}\n": "цитата",
    },
    "zh": {
        "{1}": (
            "lj, 仮リンク, ruby, 专名号, 專名號, 書名, 书名, en, jp, jpn, 日文, 僻字, 楷体, 楷體, 注音, 小, "
            "fact, citation needed, 来源请求, 來源請求"
        ),
        "{d|3|1}": "le, link-*, ilh, internal link helper",
        "{cn|tw|hk}": "地区用词, 地區用詞",
        "{1}{2} －{3}{4}": "bd",
        "{1}年 {2}月 {3}日": (
            "birth date, birth date and age, death date, death date and age, start date, end date, 出生日期, 逝世日期"
        ),
        "前{1}年": "bc",
        "\n{1}\n": "引文",
    },
}
