"""Times whole processes from a bz2 dump to tokens, compared with gensim's WikiCorpus and wikiextractor.

python -m benchmarks.extraction DATA [--megabytes 500]
"""

import argparse
import bz2
import re
import shutil
import sys
from itertools import cycle, islice
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.timing import CORPUSVEC, WORK_DIRECTORY, list_corpus_files, time_process
from corpusvec.bundled import get_sample_dump_path
from corpusvec.native.kernels import map_in_threads
from sparkutils.machine import get_cpu_count

PAGES_PER_STREAM = 100  # As in Wikimedia's multistream dumps.
PROSE = re.compile(rb"(?<= )([A-Za-z][A-Za-z0-9 ,.-]{20,})(?= )")
MARKUP = b'<>&"{}[]|=' + bytes(range(32)).replace(b"\n", b"")

# An empty dictionary avoids gensim's first pass over the dump. Short articles are kept, as in corpusvec.
GENSIM_SCRIPT = """
import sys
from gensim.corpora import WikiCorpus
dump, out, processes = sys.argv[1:]
corpus = WikiCorpus(dump, processes=int(processes), dictionary={}, article_min_tokens=1)
with open(out, "w", encoding="utf-8") as file:
    for tokens in corpus.get_texts():
        file.write(" ".join(tokens) + "\\n")
"""


def build_dump(data: Path, megabytes: int) -> Path:
    """Build a dump of `megabytes` by repeating real pages with new prose from `data`, so that the vocabulary grows."""
    target = WORK_DIRECTORY / f"enwiki-{megabytes}mb.xml.bz2"
    if target.exists():
        return target
    sources = [get_sample_dump_path(), *sorted((data / "en" / "dumps").glob("*en.xml.bz2"))]
    dumps = [bz2.decompress(Path(source).read_bytes()) for source in sources]
    pages = [PROSE.split(page) for dump in dumps for page in re.findall(rb"  <page>\n.*?</page>\n", dump, re.DOTALL)]
    articles = pq.read_table(list_corpus_files(data), columns=["text"])["text"].to_pylist()
    prose = " ".join(articles).encode().translate(None, MARKUP).replace(b"\n", b" ")
    prose_offset = 0

    def replace_prose(pieces: list[bytes]) -> bytes:
        nonlocal prose_offset
        pieces = pieces.copy()
        for index in range(1, len(pieces), 2):
            if (end := prose.find(b" ", prose_offset + len(pieces[index]))) < 0:
                raise SystemExit("the corpus has too little prose for a dump of this size")
            pieces[index] = prose[prose_offset:end]
            prose_offset = end + 1
        return b"".join(pieces)

    streams = [dumps[0][: dumps[0].index(b"  <page>")]]
    byte_count = 0
    page_cycle = cycle(pages)
    while byte_count < megabytes * 10**6:
        streams.append(b"".join(map(replace_prose, islice(page_cycle, PAGES_PER_STREAM))))
        byte_count += len(streams[-1])
    WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    target.write_bytes(b"".join(map_in_threads(bz2.compress, [*streams, b"</mediawiki>\n"])))
    print(f"built {target} from {len(pages)} pages and {prose_offset / 1e6:.0f} MB of prose")
    return target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument("--megabytes", type=int, default=500, help="the size of the uncompressed XML")
    parser.add_argument("--tools", nargs="*", default=["corpusvec", "gensim", "wikiextractor"], help="the tools to run")
    args = parser.parse_args()

    dump = build_dump(args.data, args.megabytes)
    out = WORK_DIRECTORY / "extraction"
    corpusvec_options = ["--until", "tokens", "--set", "documents.deduplicate=false"]
    extractor = ["wikiextractor.WikiExtractor", "--no-templates", "--quiet", "--processes", get_cpu_count()]
    commands = {
        "corpusvec": [CORPUSVEC, "run", "--input", dump, "--out", out, *corpusvec_options],
        "gensim": [sys.executable, "-c", GENSIM_SCRIPT, dump, out / "tokens.txt", get_cpu_count()],
        "wikiextractor": [sys.executable, "-m", *extractor, "--output", out, dump],
    }
    seconds = {}
    for tool in args.tools:
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        usage = time_process(*commands[tool])
        seconds[tool] = usage.seconds
        ratio = f"{usage.seconds / seconds['corpusvec']:5.1f}x our time" if "corpusvec" in seconds else ""
        rate = args.megabytes / usage.seconds
        print(f"{tool:14} {usage.seconds:7.1f} s {rate:6.1f} MB/s {usage.peak_gb:5.1f} GB {ratio}", flush=True)
    shutil.rmtree(out, ignore_errors=True)


if __name__ == "__main__":
    main()
