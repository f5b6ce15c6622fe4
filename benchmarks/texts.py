"""Compares text embeddings and out-of-vocabulary vectors with other methods.

`quality` trains gensim and fastText on the same sample, which takes about ten core-minutes for each language. Later
runs reuse them. `baselines` compares with TF-IDF and pretrained static models, which it downloads from Hugging Face.

python -m benchmarks.texts DATA [--lang en] [--only speed] [--runs out/{lang}]
"""

import argparse
import csv
import gzip
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from model2vec import StaticModel
from scipy.sparse import issparse
from scipy.stats import spearmanr
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import ndcg_score
from sklearn.model_selection import train_test_split

from benchmarks.same_corpus import CorpusSample
from benchmarks.search import ENGLISH_MODELS
from benchmarks.timing import WORK_DIRECTORY
from corpusvec import Vectors
from corpusvec.cli.tables import print_table
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.vectors.api import get_embedder
from corpusvec.vectors.texts import to_arrow
from corpusvec.vectors.words import get_word_index

Embed = Callable[[Sequence[str]], Any]
"""Returns a dense or sparse matrix with a unit row for each text."""

LABELED_DATASETS = {"en": ["ag-news"], "es": [], "zh": ["thucnews-titles", "chnsenticorp"]}


def score_sts(data: Path, lang: str, split: str, embed: Embed) -> float:
    """Return the Spearman correlation of `embed` on the STS-B `split` of `lang` in `data`."""
    with gzip.open(data / lang / "texts" / f"stsb-{split}.csv.gz", "rt", encoding="utf-8") as file:
        first, second, gold = zip(*csv.reader(file), strict=True)
    embeddings = embed([*first, *second])
    left = embeddings[: len(gold)]
    right = embeddings[len(gold) :]
    cosines = left.multiply(right) @ np.ones(left.shape[1]) if issparse(left) else np.vecdot(left, right, dtype=float)
    return float(spearmanr(cosines, np.array(gold, float))[0])


def score_classification(file: Path, split: str, embed: Embed) -> float:
    """Return the logistic regression accuracy of `embed` on `split` of `file`. C is tuned on held-out rows."""
    table = pq.read_table(file).to_pydict()
    features = embed(table["text"])
    labels = np.array(table["label"])
    is_train = np.array(table["split"]) == "train"
    training_rows, validation_rows = train_test_split(np.flatnonzero(is_train), random_state=0)

    def compute_accuracy(inverse_penalty: float, train: np.ndarray, test: np.ndarray) -> float:
        model = LogisticRegression(C=inverse_penalty, max_iter=500, tol=3e-4).fit(features[train], labels[train])
        return model.score(features[test], labels[test])

    best, inverse_penalty = max(
        (compute_accuracy(inverse_penalty, training_rows, validation_rows), inverse_penalty)
        for inverse_penalty in (1, 10, 100, 1000)
    )
    return best if split == "dev" else compute_accuracy(inverse_penalty, is_train, ~is_train)


def score_cranfield(directory: Path, embed: Embed) -> float:
    """Return the nDCG@10 of `embed` on the Cranfield collection in `directory`."""

    def read_text(name: str) -> str:
        return gzip.decompress((directory / name).read_bytes()).decode()

    documents = re.findall(r"(?s)<text>(.*?)</text>", read_text("cran.all.1400.xml.gz"))
    queries = re.findall(r"(?s)<title>(.*?)</title>", read_text("cran.qry.xml.gz"))
    relevant = np.zeros((len(queries), len(documents)))
    for query, _, document, grade in map(str.split, read_text("cranqrel.trec.txt.gz").splitlines()):
        relevant[int(query) - 1, int(document) - 1] = int(grade) > 0
    return ndcg_score(relevant, embed(queries) @ embed(documents).T, k=10)


def score_card_660(file: Path, guess: Embed) -> float:
    """Return the Spearman correlation of `guess` on the Card-660 pairs in `file`."""
    first, second, gold = zip(*(line.split("\t") for line in file.read_text().splitlines()), strict=True)
    return spearmanr(np.vecdot(guess(first), guess(second)), np.array(gold, float))[0]


def score_misspellings(file: Path, vocabulary: Vectors, guess: Embed) -> float:
    """Return the fraction of pairs in `file` whose correction is a top-10 neighbor in `vocabulary` under `guess`."""
    wrong, right = zip(*(line.lower().split("\t") for line in file.read_text().splitlines()), strict=True)
    cosines = guess(wrong) @ guess(vocabulary.words).T
    for index, word in enumerate(wrong):
        if word in get_word_index(vocabulary).index:
            cosines[index, get_word_index(vocabulary).index[word]] = -1
    nearest = np.argpartition(-cosines, 10)[:, :10]
    return np.mean(
        [get_word_index(vocabulary).index.get(word, -1) in rows for word, rows in zip(right, nearest, strict=True)]
    )


def read_paragraphs(data: Path, lang: str) -> list[str]:
    """Return the distinct paragraphs of one file of the Wikipedia of `lang` in `data`."""
    articles = pq.read_table(data / lang / "wikipedia" / "part-01.parquet")["text"].to_pylist()
    return list(dict.fromkeys(line for article in articles for line in article.split("\n") if line))


def load_vectors(args: argparse.Namespace, lang: str) -> Vectors:
    """Return the vectors of `--runs` for `lang`, or else those of the sample."""
    if args.runs:
        return Vectors.load(args.runs.format(lang=lang))
    return CorpusSample(args.data, lang, args.million_tokens, args.cache).train_corpusvec()


def create_tfidf_embedders(vectors: Vectors, lang: str, *, for_classifier: bool) -> dict[str, Embed]:
    """Return TF-IDF over words and over character n-grams, each fitted on the texts that it is given.

    `vectors` segment Chinese. A classifier also gets word bigrams, and no feature that occurs in only one text.
    """
    create = partial(TfidfVectorizer, sublinear_tf=True, min_df=2 if for_classifier else 1)
    segmentation = {"tokenizer": vectors.tokenize, "token_pattern": None} if lang == "zh" else {}
    words = create(ngram_range=(1, 2 if for_classifier else 1), **segmentation)
    characters = create(analyzer="char_wb", ngram_range=(1, 2) if lang == "zh" else (3, 5))
    return {"word TF-IDF": words.fit_transform, "character TF-IDF": characters.fit_transform}


def benchmark_baselines(args: argparse.Namespace, lang: str) -> None:
    """Print the scores of corpusvec, pretrained static models and TF-IDF for `lang`."""
    vectors = load_vectors(args, lang)
    dense = {"ours": vectors.embed} | {name: StaticModel.from_pretrained(name).encode for name in ENGLISH_MODELS}
    embedders = dense | create_tfidf_embedders(vectors, lang, for_classifier=False)
    rows = [["STS-B", *(score_sts(args.data, lang, args.split, embed) for embed in embedders.values())]]
    embedders = dense | create_tfidf_embedders(vectors, lang, for_classifier=True)
    for name in LABELED_DATASETS[lang]:
        file = args.data / lang / "texts" / f"{name}.parquet"
        rows.append([name, *(score_classification(file, args.split, embed) for embed in embedders.values())])
    print_table([lang, *embedders], rows, width=140)
    print()


def benchmark_quality(args: argparse.Namespace, lang: str) -> None:
    """Print the scores of every model for `lang`."""
    corpus = CorpusSample(args.data, lang, args.million_tokens, args.cache)
    ours = corpus.train_corpusvec()
    gensim = corpus.train_gensim()
    fasttext = corpus.train_fasttext()
    cache = {}

    def tokenize_texts(texts: Sequence[str]) -> list[list[str]]:
        """Tokenize `texts` for the peers with corpusvec's cleaning and rules."""
        if (key := tuple(texts)) not in cache:
            cache[key] = get_embedder(ours).splitter.split_words(to_arrow(texts)).to_pylist()
        return cache[key]

    def embed_with_gensim(texts: Sequence[str]) -> np.ndarray:
        return normalize_rows(np.stack([gensim.get_mean_vector(words or [""]) for words in tokenize_texts(texts)]))

    def embed_with_fasttext(texts: Sequence[str]) -> np.ndarray:
        return normalize_rows(
            np.stack([fasttext.get_sentence_vector(" ".join(words)) for words in tokenize_texts(texts)])
        )

    def embed_fasttext_words(words: Sequence[str]) -> np.ndarray:
        return normalize_rows(np.stack([fasttext[word.lower()] for word in words]))

    def embed_fasttext_parts(words: Sequence[str]) -> np.ndarray:
        """Embed each phrase as the sum of its parts, as corpusvec does."""
        return normalize_rows(
            np.stack([fasttext.get_sentence_vector(re.sub("[_-]", " ", word.lower())) for word in words])
        )

    pooled = Vectors(gensim.index_to_key, gensim.vectors, rules=ours.rules, markup=ours.markup)
    models = {"ours": ours, "gensim": None, "fastText": None, "gensim's vectors, our code": pooled}
    models |= {"ours, whole corpus": Vectors.load(args.runs.format(lang=lang))} if args.runs else {}
    peers = {"gensim": embed_with_gensim, "fastText": embed_with_fasttext}
    embedders = [peers.get(name) or vectors.embed for name, vectors in models.items()]
    directory = args.data / lang
    rows = [["STS-B", *(score_sts(args.data, lang, args.split, embed) for embed in embedders)]]
    for name in LABELED_DATASETS[lang]:
        file = directory / "texts" / f"{name}.parquet"
        rows.append([name, *(score_classification(file, args.split, embed) for embed in embedders)])
    if lang == "en" and args.split == "test":
        rows.append(["Cranfield", *(score_cranfield(directory / "texts" / "cranfield", embed) for embed in embedders)])
        card = directory / "words" / "card-660.tsv"
        typos = directory / "words" / "misspellings.tsv"
        card_scores = {name: score_card_660(card, vectors.guess) for name, vectors in models.items() if vectors}
        card_scores["fastText"] = max(
            score_card_660(card, guess) for guess in (embed_fasttext_words, embed_fasttext_parts)
        )
        misspelling_scores = {
            name: score_misspellings(typos, vectors, vectors.guess) for name, vectors in models.items() if vectors
        }
        misspelling_scores["fastText"] = score_misspellings(typos, ours, embed_fasttext_words)
        rows += [["Card-660", *map(card_scores.get, models)], ["misspellings", *map(misspelling_scores.get, models)]]
    print_table([lang, *models], [[name, *(score and float(score) for score in scores)] for name, *scores in rows])
    print()


def benchmark_speed(args: argparse.Namespace, lang: str) -> None:
    """Time embedding for `lang`: a first call that initializes, new texts, and the same texts with warm caches."""
    from gensim.models import KeyedVectors

    vectors = load_vectors(args, lang)
    lines = read_paragraphs(args.data, lang)
    first = lines[:1000]
    texts = lines[1000 : 1000 + args.texts]
    keyed = KeyedVectors(vectors.dim)
    keyed.add_vectors(vectors.words, vectors.matrix)
    with tempfile.TemporaryDirectory() as directory:
        vectors.export(Path(directory) / "model", "model2vec")
        static = StaticModel.from_pretrained(Path(directory) / "model")
    splitter = get_embedder(vectors.replace()).splitter
    tokenized = [splitter.split_words(to_arrow(part)).to_pylist() for part in (first, texts)]
    models = {
        "ours": (vectors.replace().embed, first, texts),
        "model2vec": (lambda texts: static.encode(texts, max_length=None), first, texts),
        "gensim, given our tokens": (
            lambda texts: [keyed.get_mean_vector(token_list or [""]) for token_list in texts],
            *tokenized,
        ),
    }
    seconds: dict[str, list[float]] = {}
    for name, (embed, warm_up_texts, rest) in models.items():
        seconds[name] = []
        for batch in (warm_up_texts, rest, rest):
            start = args.clock()
            embed(batch)
            seconds[name].append(args.clock() - start)
    print(f"{lang}: {len(texts):,} paragraphs of {sum(map(len, tokenized[1])):,} words")
    print_table(
        ["seconds", "1,000 others first", "new", "again", "times ours, new", "again"],
        [[name, *times, *np.divide(times, seconds["ours"])[1:].tolist()] for name, times in seconds.items()],
    )
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument("--lang", nargs="+", default=["en", "es", "zh"], help="the corpus language")
    parser.add_argument("--only", choices=["quality", "baselines", "speed"], help="the parts to run")
    parser.add_argument("--split", choices=["test", "dev"], default="test", help="the data split; tune on dev only")
    parser.add_argument("--million-tokens", type=float, default=4, help="the size of the slice")
    parser.add_argument(
        "--cache", type=Path, default=WORK_DIRECTORY / "texts", help="where the slices and models are kept"
    )
    parser.add_argument("--runs", metavar="PATTERN", help="our runs on the whole corpus, such as out/{lang}")
    parser.add_argument("--texts", type=int, default=20_000, help="how many paragraphs are timed")
    parser.add_argument(
        "--cpu",
        dest="clock",
        action="store_const",
        const=time.process_time,
        default=time.perf_counter,
        help="measure CPU time",
    )
    args = parser.parse_args()
    parts = {"quality": benchmark_quality, "baselines": benchmark_baselines, "speed": benchmark_speed}
    for part, measure in parts.items():
        if args.only in (None, part):
            for lang in args.lang:
                measure(args, lang)


if __name__ == "__main__":
    main()
