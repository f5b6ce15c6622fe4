import bz2
import random
import re
from xml.etree import ElementTree

import mwparserfromhell
import pyarrow as pa
import pytest
from gensim.test.utils import datapath
from hypothesis import given, settings
from hypothesis import strategies as st

from corpusvec.text.markup import clean_markup, scanner, templates
from corpusvec.text.markup.scanner_tables import build_scanner_tables


def clean_page(wikitext, lang="en", namespaces=()):
    return clean_markup(pa.array([wikitext]), "wikitext", lang, namespaces).texts[0].as_py()


@pytest.mark.parametrize(
    ("wikitext", "expected"),
    [
        ("It is {{convert|12|km|mi}} long.", "It is 12 km long."),
        ("{{Convert|10|to|20|km|0|abbr=on}}, {{cvt|6|ft|2|in|m}}", "10 to 20 km, 6 ft 2 in"),
        ("{{nowrap|1=a {{lang|fr|[[b|c]]|italic=no}}}} {{transl|ar|DIN|d}}", "a c d"),
        ("{{HMS|Beagle|1820}}{{'s}} voyage{{snd}}long", "HMS Beagle's voyage – long"),
        ("He said:{{quote|text=Go on.|author=X}}Then left.", "He said:\nGo on.\nThen left."),
        ("Paris ({{IPA|x}}; {{audio|y}}) is ({{IPA|x}}; big).", "Paris is (big)."),
        ("{{Infobox town\n| name = A\n| map = {{x|[[b]]}}\n|}}\n'''A''' is ''small''.", "A is small."),
        ("a {{{1|x}}} b {{#if:x|y}} c", "a b c"),
        ("[[cat]]s, [[Felis|kittens]], [[CSI: Miami]], [[wikt:dog]]", "cats, kittens, CSI: Miami, dog"),
        ("A[[fr:Chat]][[zh-min-nan:Niau]][[simple:Cat]] [[:Category:Cats|cats]] [[:fr:Chat]]", "A cats Chat"),
        ("[[image:a.png|thumb|A [http://example.org b]]]Text[[ CATEGORY : X|y]]", "Text"),
        ("See [https://example.org/a?b=c the site][http://example.org] or http://example.org/x", "See the site or"),
        ("Born.\n===Early life===\nshe grew.", "Born.\nEarly life\nshe grew."),
        ("A line that is\nwrapped.\n* one\n*# two\nthree\n----\n__TOC__", "A line that is wrapped.\none\ntwo\nthree"),
        ('A\n:{| class="wikitable"\n|-\n| x\n{|\n| y\n|}\nz\n|}\nB', "A\nB"),
        ('A\n{| class="wikitable"\n! x\n| style="a" | y\n{{end}}\nB', "A\nB"),
        ('A<ref name="a/b">x {{</ref> b<REF name=c /> c<math>{{x}</math><!-- <ref> -->.', "A b c."),
        ("A<ref>open. Kept<ref>x</ref>.", "Aopen. Kept."),
        ('<span style="a:b">A</span><br />H<sub>2</sub>O 10<sup>6</sup> m<sup>2</sup>', "A\nH2O 10^6 m2"),
        ("<nowiki>''a'' <b></nowiki>", "''a'' <b>"),
        ("3 < 5 and 7 > 2", "3 < 5 and 7 > 2"),
        ("if a <b and c> d", "if a <b and c> d"),
        ("1&nbsp;km &Eacute;&#233;&#xe9; &lt;b&gt; AT&T &copy=1", "1 km Ééé <b> AT&T &copy=1"),
        ("A {{open|x=1 b [[c]].\n\nD {{gone}} e.", "A 1 b c.\nD e."),
        ("{{Infobox town\n| name = A\n\nThe rest.", "The rest."),
        ("A [[open b.\n\nC [[d|e]] {{x|[[f}} g]] h.", "A open b.\nC e g h."),
        ("", ""),
        ("[http://example.org/?a=|1|&b=2 A site], [[:de:Kategorie:Fluss]]", "A site, Fluss"),
        ("The ''Argo'''s crew rowed.\n'''Bold''' and ''it''.", "The Argo's crew rowed.\nBold and it."),
        ("'''''Both''''' '''Jo''''s '''open", "Both Jo's open"),
        ("{{chem|H|2|O}}, {{frac|1|2}}, {{val|3|u=kg}}, {{ill|A|lt=b|de}}, {{zh|p=x|c=猫}}", "H2O, 1 2, 3 kg, b, 猫"),
        (
            "[[Bild: A History]], [[Node.js]], [[Notes.pdf]][[Bild:x]][[Unheard of:a.JPG|b]]",
            "Bild: A History, Node.js, Notes.pdf",
        ),
    ],
)
def test_english(wikitext, expected):
    assert clean_page(wikitext) == expected


@pytest.mark.parametrize(
    ("lang", "wikitext", "expected"),
    [
        ("es", "Tiene {{formatnum:4200}} vecinos.", "Tiene 4200 vecinos."),
        ("es", "[[Archivo:Gato.jpg|miniatura|200px|Un [[gato]] negro]]Hola. [[Categoría:Felinos]]", "Hola."),
        ("es", "[[imagen:a.jpg]][[CATEGORÍA:B]][[File:c.jpg]]Hola.", "Hola."),
        ("es", "el {{siglo|XIX||s}} y el siglo {{siglo|XX}}", "el siglo XIX y el siglo XX"),
        ("es", "el {{fecha|4|marzo|1902}}", "el 4 de marzo de 1902"),
        ("fr", "L''''abeille''' vole.\nC'est l'''Argo'' ici.", "L'abeille vole.\nC'est l'Argo ici."),
        (
            "fr",
            "Léa, née le {{date de naissance|4|mars|1902}}, vit à {{unité|1800|m}} depuis le {{date|9|juin|1930}}.",
            "Léa, née le 4 mars 1902, vit à 1800 m depuis le 9 juin 1930.",
        ),
        ("fr", "Le {{1er|mai}} du {{s-|XIX}}, {{Lien|trad=Cat|fr=chat}}", "Le 1er mai du XIXe siècle, chat"),
        ("fr", "({{date||mai|1930}}) {{citation|{{langue|en|texte=yes}}}}", "(mai 1930) «yes»"),
        ("de", 'Auf {{Höhe|812|DE}} ({{enS|hill}}) {{"|Text=gut|Autor=X}}', "Auf 812 m (hill) „gut“"),
        ("nl", "[[Bestand:Brug.jpg|thumb|200px|De brug]]\nDe rivier.\n[[categorie: Rivier]]", "De rivier."),
        ("en", "[[Bestand:Brug.jpg|thumb|200px|De brug]]\nDe rivier.\n[[Categorie:Rivier]]", "De rivier."),
        ("vi", "[[Hình:Cau.jpg|nhỏ|250px|Cây cầu]]\nSông chảy ra biển.", "Sông chảy ra biển."),
        ("uk", "[[КАТЕГОРІЯ:Ріки]][[зображення:a|b]]Ріка.", "Ріка."),
        ("zh", "林某（{{bd|1931年|4月2日|2008年|9月9日}}），作家。", "林某（1931年4月2日 －2008年9月9日），作家。"),
        ("zh", "{{link-en|某镇|Some Town}}和{{tsl|en|Some River|某河}}", "某镇和某河"),
        ("zh", "北京（{{lang-en|Beijing}}）是城市。", "北京（Beijing）是城市。"),
        ("zh", "北京（{{IPA|x}}，）是城市。[[分類:城市]]", "北京是城市。"),
        ("zh", "他用-{zh-hans:计算机;zh-hant:電腦}-工作。", "他用计算机工作。"),
        ("zh", "-{zh-tw:滑鼠; zh-cn:鼠标;}--{H|zh-cn:a;zh-tw:b}--{}--{乾}--{A|zh-hk:[[c|d]]}-", "鼠标乾d"),
    ],
)
def test_other_languages(lang, wikitext, expected):
    assert clean_page(wikitext, lang) == expected


@pytest.mark.parametrize(
    ("lang", "wikitext", "expected"),
    [
        ("en", "The mayor of {{w|Leeds}} met {{w|Jane Roe|the minister}}.", "The mayor of Leeds met the minister."),
        ("it", "{{Maiuscoletto|Roma}} dista {{Unità|12|km}} dal mare.", "Roma dista 12 km dal mare."),
        ("pl", "Jest to {{link-interwiki|mała wieś|de}} nad rzeką.", "Jest to mała wieś nad rzeką."),
        ("uk", "Це {{нп|Місто|велике місто}} над морем.", "Це велике місто над морем."),
        ("ja", "彼は{{補助|東京}}に住む。", "彼は東京に住む。"),
        ("it", "{{Avviso|storia}}\nUna città{{Nota|Rossi}} antica.{{Nota|Bianchi}}", "Una città antica."),
        ("it", "Una {{Nota|Rossi|1990}} città {{Suono|roma.ogg}} antica {{Box|nome=Roma}}.", "Una città antica ."),
        ("en", "Won by {{flagicon|Spain}} Roe.\n* {{Film site|Some title}}", "Won by Roe."),
    ],
)
def test_unlisted_templates(lang, wikitext, expected):
    assert clean_page(wikitext, lang) == expected


def test_dump_namespaces():
    assert clean_page("[[Tập tin:a.jpg|nhỏ|b]]c[[thể_loại:D]]", "vi", ["Tập tin", "Thể loại"]) == "c"


@pytest.mark.parametrize("lang", ["en", *templates.FORMATS_BY_LANGUAGE])
def test_templates_fit_scanner_buffers(lang):
    table, _ = build_scanner_tables(lang, ())
    assert table[table[:, 1] == scanner.NUMBERED, 2].max() < scanner.MAX_ARGUMENTS
    for format_string, names in [
        *templates.COMMON_FORMATS.items(),
        *templates.FORMATS_BY_LANGUAGE.get(lang, {}).items(),
    ]:
        arguments = re.findall(r"[{|](\w+)(?=[|}])", format_string)
        assert len(arguments) == len(set(arguments))
        for name in names.split(", "):
            text = re.sub(r"\{.*?\}", "", format_string.replace("{name}", name))
            assert len(text.encode()) <= scanner.MAX_EXPANSION_FACTOR * len(f"{{{{{name}}}}}")


def test_dropped_template_counts():
    pages = pa.array(["{{Cite_web|{{inner}}}} {{cite web }} {{lang|x|y}}", None, "{{DEFAULTSORT:A}}"])
    cleaned = clean_markup(pages, "wikitext", "en")
    assert cleaned.texts.to_pylist() == ["y", "", ""]
    assert cleaned.dropped_templates == {"cite web": 2, "defaultsort": 1}


# Each input has a million bytes, so a quadratic algorithm would not finish.
@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        *[(mark, "") for mark in ["{{", "[[", "{{a|", "[[a:", "<ref>", "<ref ", "<", "-{", "\n{|", "[//a ", "&", "( "]],
        *[("", mark) for mark in ["}}", "]]", "\n|}", "=", " ", "_", "[a", "{|"]],
        ("{{nowrap|a ", "}}"),
        ("[[a ", "]]"),
        ("-{a", "}-"),
        ("[[{{", "]]"),
    ],
)
def test_deep_nesting(opening, closing):
    repeat_count = 1_000_000 // len(opening + closing)
    cleaned = clean_page(f"Before.\n\nx{opening * repeat_count}x{closing * repeat_count}x\n\nAfter [[it|that]].")
    assert cleaned.startswith("Before.")
    assert cleaned.endswith("After that.")


MARKUP_TOKENS = re.split(
    "(?<! ) ",
    "{{ }} {{{ [[ ]] [ ] | = : ; -{ }- {| |} "
    "<ref> </ref> <ref/> <nowiki> </nowiki> <!-- --> < > '' ''' .jpg & &#0; &amp; "
    "http:// File: nowrap| convert|1| quote| formatnum: snd pi hms| zh-cn: fr: <sup> <br> ( ) a é 猫 👍 1 - \0 \n  ",
)


def test_random_markup():
    rng = random.Random(1)
    pages = ["".join(rng.choices(MARKUP_TOKENS, k=rng.randrange(40))) for _ in range(20_000)]
    cleaned = clean_markup(pa.array(pages), "wikitext", "zh").texts
    cleaned.validate(full=True)
    assert cleaned.to_pylist() == clean_markup(pa.array(pages[::-1]), "wikitext", "zh").texts.to_pylist()[::-1]
    assert all(len(text.encode()) <= len(page.encode()) for text, page in zip(cleaned.to_pylist(), pages, strict=True))


def test_output_longer_than_input():
    assert clean_page("{{-s|V}}" * 1000, "fr") == "Ve siècle av. J.-C." * 1000


def wrap_in_markup(inner):
    visible = ["<b>%s</b> ", "[[Target|%s]]", "{{nowrap|%s}}", "<small>%s</small>"]
    hidden = ["{{box|field=%s}}", "[[File:a.png|thumb|%s]]", "\n{|\n| %s\n|}\n"]
    return st.one_of(
        st.builds(lambda form, part: (form % part[0], part[1]), st.sampled_from(visible), inner),
        st.builds(lambda form, part: (form % part[0], []), st.sampled_from(hidden), inner),
        st.builds(lambda first, second: (f"{first[0]} {second[0]}", first[1] + second[1]), inner, inner),
    )


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.recursive(st.text("abcñ猫", min_size=1, max_size=4).map(lambda word: (word, [word])), wrap_in_markup))
def test_nested_markup_visible_words(page):
    wikitext, words = page
    assert clean_page(wikitext).split() == words


@pytest.mark.slow
def test_paragraphs_match_mwparserfromhell():
    with bz2.open(datapath("enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2")) as dump:
        lines = [line for text in ElementTree.parse(dump).iterfind(".//{*}text") for line in text.text.split("\n")]
    # The two differ by design on templates, files and tags, so compare paragraphs that have only links and styles.
    simple = [line for line in lines if re.fullmatch(r"[A-Z'][^{}<>:=]{200,}", line) and "[[" in line][:500]
    actual = clean_markup(pa.array(simple), "wikitext", "en").texts.to_pylist()
    expected = [mwparserfromhell.parse(line).strip_code() for line in simple]
    assert len(simple) == 500
    assert [re.findall(r"\w+", text.replace("'", "")) for text in actual] == [
        re.findall(r"\w+", text.replace("'", "")) for text in expected
    ]
