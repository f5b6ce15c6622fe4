"""Times tokenization on one core: English against spaCy, Chinese against jieba with OpenCC.

python -m benchmarks.tokenising DATA [--scale 1]
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

import jieba
import opencc
import pyarrow as pa
import pyarrow.parquet as pq
import spacy

from benchmarks.timing import time_call
from corpusvec.text.rules import TextRules
from corpusvec.text.tokenizer import Tokenizer

BATCH_BYTES = 6_000_000


def read_texts(directory: Path, megabytes: float) -> list[str]:
    """Return the first `megabytes` of text from the last Parquet file in `directory`."""
    texts = []
    byte_count = 0
    for text in pq.read_table(max(directory.glob("*.parquet")))["text"].to_pylist():
        if byte_count < megabytes * 1e6:
            texts.append(text)
            byte_count += len(text.encode())
    return texts


def compare_tokenizers(title: str, lang: str, texts: list[str], peer: Callable[[str], Iterable[object]]) -> None:
    """Print the row `title` for `texts` in `lang`. corpusvec and `peer` start initialized, with empty caches."""
    peer("Warm up 學習.")
    Tokenizer(TextRules(lang=lang)).tokenize_surface(
        pa.array(["Warm up 學習."] + [str(number) for number in range(9999)])
    )
    column = pa.array(texts)
    batch_size = max(1, len(texts) * BATCH_BYTES // column.nbytes)

    def tokenize_batches() -> list[pa.Array]:
        tokenizer = Tokenizer(TextRules(lang=lang))
        return [
            tokenizer.tokenize_surface(column[first : first + batch_size]) for first in range(0, len(texts), batch_size)
        ]

    batches, our_seconds = time_call(tokenize_batches)
    theirs, their_seconds = time_call(lambda: [peer(text) for text in texts])
    ours = [text.values.flatten().dictionary_decode().to_pylist() for batch in batches for text in batch]
    theirs = [[token for token in map(str, tokens) if token.strip()] for tokens in theirs]
    matched_count = sum((Counter(first) & Counter(second)).total() for first, second in zip(ours, theirs, strict=True))
    our_count = sum(map(len, ours))
    their_count = sum(map(len, theirs))
    print(
        f"| {title} | {column.nbytes / 1e6:.0f} | {our_seconds:.2f} | {their_seconds:.1f} "
        f"| {their_seconds / our_seconds:.1f}x | {our_count / their_count - 1:+.2%} "
        f"| {matched_count / their_count:.2%} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument("--scale", type=float, default=1, help="a multiplier for the amount of text")
    args = parser.parse_args()
    print(
        "| text and peer | MB | ours, s | peer, s | speed | token count | peer's tokens matched |\n" + "|---" * 7 + "|"
    )
    english = spacy.blank("en").tokenizer
    compare_tokenizers("English, spaCy", "en", read_texts(args.data / "en/wikipedia", 20 * args.scale), english)
    jieba.setLogLevel("ERROR")
    convert = opencc.OpenCC("t2s").convert
    chinese = read_texts(args.data / "zh/wikipedia", 10 * args.scale)
    compare_tokenizers("Chinese, jieba with OpenCC", "zh", chinese, lambda text: jieba.lcut(convert(text)))


if __name__ == "__main__":
    main()
