"""Measures leaked markup and lost prose on real dumps, compared with wikiextractor, gensim and mwparserfromhell.

python -m benchmarks.cleaning DATA [--langs ...] [--extractors ...]

No extractor receives a dump's <siteinfo>.
"""

import argparse
import bz2
import html
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import mwparserfromhell
import pyarrow as pa
from gensim.corpora.wikicorpus import filter_wiki
from mwparserfromhell import nodes
from wikiextractor.extract import Extractor

from benchmarks.timing import time_call
from corpusvec.bundled import get_sample_dump_path
from corpusvec.text.markup import clean_markup

# Chinese, Japanese and Korean are counted by character, because no space separates a word from adjacent markup.
WORD = re.compile(r"[\u3041-\u30ff\u4e00-\u9fff\uac00-\ud7a3]|[^\W\d_\u3041-\u30ff\u4e00-\u9fff\uac00-\ud7a3]+")
NON_ARTICLE = re.compile("<redirect|<ns>[1-9]|<title>Wikipedia:")  # The oldest dumps have no <ns>.
LEAK = re.compile(
    r"\{\{|\}\}|\[\[|\]\]|\{\||\|\}|-\{|\}-|'''|^=+|^\s*[|!]|</?[a-z]+[^<>\n]*>|&#?\w+;|https?://|__[A-Z]+__"
    r"|\b(?:class|style|align|colspan|rowspan|width|bgcolor) ?=|\|\s*\w+\s*=|\b\d+px\b|\bthumb\||\.(?i:jpe?g|png|svg)\b"
    r"|(?i:category|file|image|categoría|archivo|imagen|分类|分類):\S|\b(?:formula|codice)_\d|[(（][ ,;，；]*[)）]"
    r"|(?i:datei|bild|kategorie|fichier|catégorie|файл|категория|ملف|تصنيف|चित्र|श्रेणी|ファイル|画像|파일|분류|ไฟล์|หมวดหมู่):\S"
    r"|\b(?:mini|miniatur|vignette|мини|تصغير|サムネイル|섬네일)\|",
    re.MULTILINE,
)


Extract = Callable[[list[str]], list[str]]


def find_dumps(data: Path, lang: str) -> list[Path]:
    """Return the Wikipedia dumps of `lang` under `data`."""
    paths = [*(data / lang / "dumps").glob("*.xml*"), *(data / "other").glob(f"{lang}-*.xml*")]
    if lang == "en":
        paths.append(Path(get_sample_dump_path()))
    return sorted(dump for dump in paths if "voyage" not in dump.name)


def read_articles(dump: Path) -> list[str]:
    """Return the wikitext of each article in `dump`. Regular expressions are used because some dumps are truncated."""
    xml = (bz2.decompress(dump.read_bytes()) if dump.suffix == ".bz2" else dump.read_bytes()).decode()
    pages = [page for page in re.findall("(?s)<page>.*?</page>", xml) if not NON_ARTICLE.search(page)]
    return [html.unescape(text) for page in pages for text in re.findall("(?s)<text[^>]*[^/]>(.*?)</text>", page)[:1]]


def count_paragraph_words(wikitext: str) -> Counter[str]:
    """Count the paragraph words of `wikitext` with mwparserfromhell, excluding templates, tags, tables and lists."""
    visible_text = []
    for node in mwparserfromhell.parse(wikitext, skip_style_tags=True).nodes:
        if isinstance(node, nodes.Text):
            visible_text.append(node.value)
        elif isinstance(node, nodes.HTMLEntity):
            visible_text.append(node.normalize())
        elif isinstance(node, nodes.Wikilink) and ":" not in node.title:
            visible_text.append((node.text or node.title).strip_code())
        elif isinstance(node, nodes.Tag) and node.wiki_markup:
            visible_text.append("*")
        else:
            visible_text.append(" ")
    lines = [line for line in "".join(visible_text).split("\n") if not re.match(r"\s*[*|!{]", line) and len(line) > 40]
    return count_words(re.sub(r"-\{.*?\}-", " ", "\n".join(lines)))


def count_words(text: str) -> Counter[str]:
    """Count the words of `text`. Runs of quotes are emphasis markup, except that the first of four is an apostrophe."""
    return Counter(WORD.findall(re.sub("''+", lambda run: "'" if len(run[0]) == 4 else "", text)))


def build_extractors(lang: str) -> dict[str, Extract]:
    """Return each extractor for `lang`, by name."""

    def run_wikiextractor(page: str) -> str:
        return "\n".join(Extractor(1, 1, "", "", []).clean_text(page, expand_templates=False, html_safe=False))

    return {
        "corpusvec": lambda pages: clean_markup(pa.array(pages), "wikitext", lang).texts.to_pylist(),
        "wikiextractor": lambda pages: list(map(run_wikiextractor, pages)),
        "gensim": lambda pages: list(map(filter_wiki, pages)),
        "mwparserfromhell": lambda pages: [mwparserfromhell.parse(page).strip_code() for page in pages],
    }


def measure_extractor(extract: Extract, pages: list[str], prose: list[Counter[str]]) -> dict[str, float]:
    """Run `extract` on `pages`, and count its leaks and the words of `prose` that it loses."""
    extract(pages[:1])
    texts, seconds = time_call(extract, pages)
    word_counts = list(map(count_words, texts))
    return {
        "pages": len(pages),
        "bytes": sum(len(page.encode()) for page in pages),
        "seconds": seconds,
        "words": sum(map(Counter.total, word_counts)),
        "leaks": sum(len(LEAK.findall(text)) for text in texts),
        "prose": sum(map(Counter.total, prose)),
        "lost": sum((expected - actual).total() for expected, actual in zip(prose, word_counts, strict=True)),
    }


def print_row(title: str, name: str, figures: dict[str, float]) -> None:
    """Print the table row of corpus `title` and extractor `name` from `figures`."""
    print(
        f"| {title} ({figures['pages']} pages) | {name} | {1e4 * figures['leaks'] / figures['words']:.2f} "
        f"| {figures['lost'] / figures['prose']:.3%} | {figures['bytes'] / 1e6 / figures['seconds']:.1f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument(
        "--langs",
        nargs="+",
        default=["en", "es", "zh", "ar", "de", "fr", "hi", "ja", "ko", "ru", "th"],
        help="the languages",
    )
    parser.add_argument("--extractors", nargs="+", default=list(build_extractors("en")), help="the extractors to run")
    args = parser.parse_args()
    print("| language | extractor | leaks per 10,000 words | prose lost | MB/s |\n|---|---|---|---|---|")
    other_language_totals: dict[str, Counter[str]] = {name: Counter() for name in args.extractors}
    for lang in args.langs:
        pages = [page for dump in find_dumps(args.data, lang) for page in read_articles(dump)]
        prose = list(map(count_paragraph_words, pages))
        for name in args.extractors:
            figures = measure_extractor(build_extractors(lang)[name], pages, prose)
            print_row(lang, name, figures)
            if not (args.data / lang).is_dir():
                other_language_totals[name].update(figures)
    for name, figures in other_language_totals.items():
        if figures:
            print_row("all of other/", name, figures)


if __name__ == "__main__":
    main()
