"""Reproduces and times the published comparisons for lexicons, retrofitting, KbEMF and DEWE."""

import argparse
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy.sparse import block_diag, csr_array

from benchmarks.timing import WORK_DIRECTORY, list_corpus_files, time_call, time_run
from corpusvec.cli.tables import print_table
from corpusvec.evaluation import compare, evaluate
from corpusvec.evaluation.predictions import SimilarityModel
from corpusvec.lexicons import read_lexicons
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.pipeline.recipe import load_recipe
from corpusvec.train.retrofit.api import Retrofitter, retrofit
from corpusvec.train.retrofit.graph import LexiconGraph, build_graph
from corpusvec.train.retrofit.settings import RetrofitSettings
from corpusvec.vectors import Vectors
from corpusvec.vectors.words import get_word_index

CHECK_VALUES = {
    "cilin": {"骄傲 仔细": 0.5101, "人民 群众": 0.9577, "人民 同志": 0.6630, "人民 先锋": 0.1802},
    "hownet": {
        "旅行 轿车": 0.3902,
        "食物 水果": 0.4077,
        "兄弟 和尚": 0.8718,
        "起重机 器械": 0.4953,
        "琴弦 微笑": 0.1431,
    },
}
RETROFIT_SETS = ["SimLex-999.txt", "men-test.tsv", "combined.tab", "rw.txt"]
KBEMF_SETS = ["questions-words.txt", "rw.txt", "combined.tab", "ratings.txt"]
DEWE_SETS = ["men-test.tsv", "rw.txt", "EN-MTurk-287.txt", "SimLex-999.txt", "EN-WS-353-SIM.txt", "EN-WS-353-REL.txt"]
NO_SUBWORDS = "train.characters.weight=0"
"""The papers' comparisons use no subwords, in either the method or the baseline."""


def train_vectors(args: argparse.Namespace, recipe: str, *settings: str, lang: str = "en") -> Vectors:
    """Train `recipe` with `settings` on the `lang` corpus of `args.data`, and return the vectors."""
    out = WORK_DIRECTORY / f"knowledge-{lang}"
    inputs = [*list_corpus_files(args.data, lang), *(args.more_chinese if lang == "zh" else ())]
    run = time_run(out, inputs, *settings, arguments=["run", recipe, "--until=vectors"])
    stage = run.outputs["vectors"]
    print(f"{recipe} {' '.join(settings)}: {stage.seconds:.0f} s, {run.peak_gb:.1f} GB, {stage.counters}", flush=True)
    return Vectors.load(str(stage.folder))


def print_comparison(args: argparse.Namespace, models: Mapping[str, SimilarityModel], names: list[str]) -> None:
    """Print the scores of `models` on the benchmarks `names`, and their paired differences from the first model."""
    rows = []
    baseline = next(iter(models))
    for result in compare(models, [args.data / "en" / "benchmarks" / name for name in names]):
        differences = {
            difference.second: difference for difference in result.differences if difference.first == baseline
        }
        for name, score in result.scores.items():
            gain = (
                f"{difference.difference:+.3f} ({difference.low:+.3f} to {difference.high:+.3f})"
                if (difference := differences.get(name))
                else ""
            )
            rows.append([result.name, result.metric, result.covered, name, score, gain])
    print_table(["", "", "covered", "", "score", f"against {baseline}"], rows)


def benchmark_chinese(args: argparse.Namespace) -> None:
    """Check Cilin and HowNet similarities against published values, and score Chinese retrofitting on PKU-500."""
    lexicon_paths = [str(args.data / "zh" / "lexicons" / name) for name in ("cilin_ex.gbk.txt", "glossary.dat")]
    (cilin, hownet), read_seconds = time_call(read_lexicons, lexicon_paths)
    _, table_seconds = time_call(hownet.get_links, "synonyms")
    print(f"reading both: {read_seconds:.1f} s; HowNet's neighbor table: {table_seconds:.1f} s")
    for lexicon in cilin, hownet:
        for pair, expected in CHECK_VALUES[lexicon.kind].items():
            [value] = lexicon.similarities(*([word] for word in pair.split()))
            print(f"{lexicon.kind} {pair}: {value:.4f}, expected {expected:.4f}")

    base = train_vectors(args, "zh-multisource", lang="zh")
    recipe_settings = load_recipe("zh-multisource").retrofit
    models = {"vectors without subwords": train_vectors(args, "zh-multisource", NO_SUBWORDS, lang="zh")}
    models |= {"vectors alone": base, "HowNet alone": hownet, "Cilin alone": cilin}
    for name, lexicons, settings in (
        ("retrofitted to HowNet", lexicon_paths[1:], RetrofitSettings(min_similarity=0)),
        ("retrofitted to Cilin", lexicon_paths[:1], RetrofitSettings(min_similarity=0)),
        ("to both, nothing selected", lexicon_paths, RetrofitSettings(form="faruqui", min_similarity=0)),
        ("selected, equal weights", lexicon_paths, RetrofitSettings(weights={"hownet": 0.2, "cilin+hownet": 0.2})),
        ("selected, the paper's weights", lexicon_paths, RetrofitSettings()),
        ("the same, weighing each neighbour", lexicon_paths, RetrofitSettings(weigh="neighbours")),
        ("zh-multisource", lexicon_paths, recipe_settings),
    ):
        models[name] = retrofit(base, lexicons, settings)
    pku = args.data / "zh" / "benchmarks" / "pku-500.tsv"
    rows = []
    for name, model in models.items():
        [all_pairs], [covered] = (evaluate(model, pku, unknown=rule) for rule in ("median", "skip"))
        rows.append([name, all_pairs.score, all_pairs.low, all_pairs.high, covered.covered, covered.score])
    print_table(["PKU-500", "all pairs", "from", "to", "covered", "those only"], rows)


def retrofit_by_loop(original: np.ndarray, links: csr_array, iterations: int) -> np.ndarray:
    """Apply `iterations` of Faruqui's update to `original`, one word at a time, with the neighbors in `links`."""
    neighbors = [
        (row, neighbor_rows)
        for row, neighbor_rows in enumerate(np.split(links.indices, links.indptr[1:-1]))
        if len(neighbor_rows)
    ]
    current = original.copy()
    for _ in range(iterations):
        for row, neighbor_rows in neighbors:
            current[row] = (original[row] + current[neighbor_rows].mean(axis=0)) / 2
    return current


def benchmark_english(args: argparse.Namespace) -> None:
    """Score English retrofitting, and time it against `retrofit_by_loop`."""
    plain = train_vectors(args, "en-wikipedia")
    lexicons = [args.wordnet, args.data / "en" / "lexicons" / "ppdb-xl.txt.gz"]
    forms = {"Faruqui's form": RetrofitSettings(form="faruqui"), "en-retrofit": load_recipe("en-retrofit").retrofit}
    models = {name: retrofit(plain, lexicons, settings) for name, settings in forms.items()}
    print_comparison(args, {"plain": plain} | models, RETROFIT_SETS)

    # Tile the real graph along the diagonal, up to 200,000 words.
    word_count = 200_000
    real_links = build_graph(get_word_index(plain), read_lexicons(lexicons), RetrofitSettings().relations).merge_links()
    links = csr_array(block_diag([real_links] * -(-word_count // len(plain)), "csr")[:word_count, :word_count])
    large = Vectors([str(row) for row in range(word_count)], plain.matrix[np.arange(word_count) % len(plain)])
    empty_links = csr_array((word_count, word_count))
    graph = LexiconGraph([], {"lexicon": links}, empty_links, empty_links, [], {})
    settings = forms["Faruqui's form"]
    for _ in range(3):
        result, our_seconds = time_call(lambda: Retrofitter(large, graph).fit(settings))
        expected, loop_seconds = time_call(
            lambda: retrofit_by_loop(normalize_rows(large.matrix), links, settings.iterations)
        )
        print(
            f"{word_count:,} words, {links.nnz:,} links: "
            f"{our_seconds:.2f} s, the loop {loop_seconds:.1f} s, {loop_seconds / our_seconds:.1f}x"
        )
    print(f"largest difference: {np.abs(result.matrix - expected).max():.1e}")


def benchmark_kbemf(args: argparse.Namespace) -> None:
    """Compare KbEMF with EMF."""
    common = "kbemf", NO_SUBWORDS, f"train.emf.lexicons=['{args.wordnet}']"
    paper_settings = "train.emf.relations=['synonyms','hypernyms']", "train.emf.normalize=false", "train.emf.gamma=1"
    models = {"EMF": ("train.method=emf",), "KbEMF, the paper's links": paper_settings, "recipe kbemf": ()}
    print_comparison(
        args,
        {name: train_vectors(args, *common, *model_settings) for name, model_settings in models.items()},
        KBEMF_SETS,
    )


def benchmark_dewe(args: argparse.Namespace) -> None:
    """Compare the forms of DEWE with the SVD."""
    common = "dewe", NO_SUBWORDS, f"train.dewe.descriptions=['{args.wordnet}']"
    models = {"SVD(SPPMI)": train_vectors(args, "en-wikipedia", NO_SUBWORDS, "train.method=svd")}
    for form in "blend", "paper", "tadw", "descriptions", "joined":
        models[form] = train_vectors(args, *common, f"train.dewe.form={form}")
    models["paper, T by SVD"] = train_vectors(args, *common, "train.dewe.form=paper", "train.dewe.reduction=svd")
    print_comparison(args, models, DEWE_SETS)


def main() -> None:
    parts = {
        "chinese": benchmark_chinese,
        "english": benchmark_english,
        "kbemf": benchmark_kbemf,
        "dewe": benchmark_dewe,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument("--wordnet", default="/usr/share/wordnet", help="WordNet 3.0's database directory")
    parser.add_argument("--more-chinese", nargs="+", default=[], metavar="PATH", help="further Chinese text")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts), help="the parts to run")
    args = parser.parse_args()
    for name in args.only:
        parts[name](args)


if __name__ == "__main__":
    main()
