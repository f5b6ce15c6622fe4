"""Fuzz the wikitext cleaner with atheris, with bounds checks in the kernels.

    python tests/fuzz/fuzz_wikitext.py CORPUS_DIR -max_total_time=600

The corpus directory is created and seeded. Compiled kernels report no coverage, so a custom mutator inserts markup
tokens. With NUMBA_DISABLE_JIT=1 the kernels run as instrumented Python, which is slower but coverage-guided.
"""

import contextlib
import os
import random
import sys
import tempfile
import warnings
from pathlib import Path

import atheris
import pyarrow as pa

# numba's cache key ignores NUMBA_BOUNDSCHECK, so cached kernels without checks must not be loaded.
KERNEL_CACHE = tempfile.TemporaryDirectory()
os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=KERNEL_CACHE.name)
os.environ.pop("NUMBA_CACHE_LOCATOR_CLASSES", None)
IS_INTERPRETED = os.environ.get("NUMBA_DISABLE_JIT") == "1"

# numba cannot compile instrumented bytecode.
with atheris.instrument_imports(include=["corpusvec"]) if IS_INTERPRETED else contextlib.nullcontext():
    from corpusvec.text.markup import scanner
    from corpusvec.text.markup.wikitext import clean_wikitext

LANGUAGES = ["en", "de", "es", "fr", "zh", "it"]
SEEDS = [
    "The '''mayor''' of {{w|Leeds}} met {{w|Jane Roe|the minister}} {{convert|10|to|20|km}} away.",
    "{{Infobox\n| a = [[b|c]]\n}}\n== Title ==\n* [[File:a.png|thumb|[http://example.org d]]] [[fr:e]]",
    "A<ref name=x>{{cite|y}}</ref><!-- z --> <nowiki>''b''</nowiki> 10<sup>6</sup> &amp; &#233;\n{|\n| c\n|}",
    "他用-{zh-hans:计算机;zh-hant:電腦}-和{{某|东京}}。{{-s|V}} {{lang-en|text=a}} {{formatnum:1}} {{{1|x}}}",
]
MARKUP_TOKENS = (
    "{{ }} {{{ [[ ]] [ ] | = : ; -{ }- {| |} <ref> </ref> <ref/> <nowiki> </nowiki> <!-- --> < > '' ''' .jpg "
    "& &#0; http:// File: nowrap| convert|1| quote| -s| formatnum: snd zh-cn: <sup> <br> ( ) a é 猫 👍 1 -"
)
TOKENS = [*MARKUP_TOKENS.split(), "\0", "\n", " ", " {{x|", "\n{|", "\n|}"]


def mutate_input(data, max_size, seed):
    rng = random.Random(seed)
    if rng.random() < 0.2:
        return atheris.Mutate(data, max_size)
    # Without coverage, libFuzzer retains almost none of its corpus.
    text = rng.choice(SEEDS) if rng.random() < 0.3 else data.decode(errors="ignore")
    for _ in range(rng.randint(1, 12)):
        start = rng.randint(0, len(text))
        repeat_count = rng.choice([1] * 30 + [scanner.MAX_DEPTH + 5])
        text = text[:start] + rng.choice(TOKENS) * repeat_count + text[start + rng.choice([0, 0, 1, 5, 50]) :]
    return text.encode()[:max_size]


@atheris.instrument_func
def check_input(data):
    """Check that the output is valid UTF-8 of bounded size and independent of the other pages in the batch."""
    page = data.decode(errors="ignore")
    pages = pa.array([page, page[::-1], page])
    texts, _ = clean_wikitext(pages, LANGUAGES[len(data) % len(LANGUAGES)], ())
    texts.validate(full=True)
    assert texts[0] == texts[2]
    assert len(texts[0].as_py().encode()) <= scanner.MAX_EXPANSION_FACTOR * len(data)


def main():
    corpus_directory = Path(sys.argv[1])
    corpus_directory.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(SEEDS):
        (corpus_directory / f"seed-{index}").write_text(seed, "utf-8")
    # Hashes overflow by design, which NumPy scalars report.
    warnings.filterwarnings("ignore", "overflow", RuntimeWarning)
    check_input(SEEDS[0].encode())  # Compiles the kernels before the fuzzer's clock starts.
    atheris.Setup(sys.argv, check_input, custom_mutator=mutate_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
