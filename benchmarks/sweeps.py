"""The tuning-set sweeps that selected the defaults and the built-in recipes. Without --run they are only listed."""

import argparse
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

from benchmarks.knowledge import NO_SUBWORDS
from benchmarks.timing import CORPUSVEC, WORK_DIRECTORY, list_corpus_files


class Grid(NamedTuple):
    """One sweep: a recipe, its `--grid` axes, the language, fixed settings and a glob of tuning sets."""

    recipe: str
    axes: str
    lang: str = "en"
    fixed: tuple[str, ...] = ()
    """Settings, in which `{wordnet}` and `{lexicons}` are replaced with paths."""
    tuning: str = "*"


ENGLISH_LEXICONS = ('retrofit.lexicons=["{wordnet}", "{lexicons}/ppdb-xl.txt.gz"]',)
CHINESE_LEXICONS = ('retrofit.lexicons=["{lexicons}/cilin_ex.gbk.txt", "{lexicons}/glossary.dat"]',)
# A small vocabulary, since EMF is slow.
KBEMF = NO_SUBWORDS, 'train.emf.lexicons=["{wordnet}"]', "vocabulary.max_size=20000", "train.dim=128"
DEWE = NO_SUBWORDS, 'train.dewe.descriptions=["{wordnet}"]'
PAIRS = "*.tsv"  # Without the analogies, for the recipes that are for similarity.

GRIDS = {
    "window": Grid("en-wikipedia", "contexts.window=2,5,10 contexts.weighting=flat,linear,harmonic"),
    "subsample": Grid("en-wikipedia", "contexts.subsample=0,1e-3,1e-4,1e-5"),
    "sppmi": Grid("en-wikipedia", "sppmi.shift=1,2,5 sppmi.smoothing=0.75,1"),
    "wmf": Grid("en-wikipedia", "train.wmf.power=0.5,0.6,0.75 train.wmf.negatives=3,5,10 train.wmf.depth=1.5,1.75"),
    "wmf-sweeps": Grid("en-wikipedia", "train.wmf.sweeps=4,6,12 train.wmf.penalty=70,130,220"),
    "svd": Grid("en-wikipedia", "train.svd.power=0,0.25,0.5 train.svd.add_contexts=true,false"),
    "svd-iterations": Grid("en-wikipedia", "train.svd.iterations=2,3,6"),
    "subwords": Grid("en-wikipedia", "train.characters.weight=0,0.3,0.6,1 train.characters.half_count=2000,20000"),
    "best": Grid("best", "train.wmf.sweeps=6,14 train.sgns.alpha=0.005,0.012 train.sgns.whiten=0.1,0.17"),
    "en-retrofit": Grid(
        "en-retrofit",
        "retrofit.concepts=0,1,2 retrofit.antonyms=0,2,5 retrofit.own_weight=0.1,0.2 retrofit.whiten=0,0.25",
        fixed=ENGLISH_LEXICONS,
        tuning=PAIRS,
    ),
    "zh-vectors": Grid(
        "zh-multisource", "train.svd.power=0,0.25 train.characters.weight=0,0.6,1.2", "zh", CHINESE_LEXICONS
    ),
    "zh-multisource": Grid(
        "zh-multisource",
        "retrofit.concepts=0,0.15,0.3 retrofit.characters=0,0.3 retrofit.own_weight=0.15,0.3,0.6",
        "zh",
        CHINESE_LEXICONS,
    ),
    "kbemf": Grid("kbemf", "train.emf.gamma=1,5,15,40,100 train.emf.normalize=true,false", fixed=KBEMF),
    "dewe": Grid("dewe", "train.dewe.weight=0.5,1,1.5 train.dewe.reduction=vectors,svd", fixed=DEWE, tuning=PAIRS),
}


def build_sweep_arguments(grid: Grid, data: Path, wordnet: str) -> list[str]:
    """Return the `corpusvec` arguments that run `grid` on `data`, with WordNet in the directory `wordnet`."""
    directory = data / grid.lang
    fixed = [f"--set={setting.format(wordnet=wordnet, lexicons=directory / 'lexicons')}" for setting in grid.fixed]
    corpus = sorted({file.parent for file in list_corpus_files(data, grid.lang)})
    path_options = ["--input", *corpus, "--out", WORK_DIRECTORY / f"sweeps-{grid.lang}"]
    files = sorted((directory / "tuning").glob(grid.tuning))
    return list(
        map(str, ["sweep", grid.recipe, *path_options, *fixed, "--grid", *grid.axes.split(), "--files", *files])
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument("--wordnet", default="/usr/share/wordnet", help="WordNet 3.0's database directory")
    parser.add_argument("--run", nargs="+", choices=GRIDS, default=[], metavar="NAME", help=", ".join(GRIDS))
    args = parser.parse_args()
    for name in args.run or GRIDS:
        arguments = build_sweep_arguments(GRIDS[name], args.data, args.wordnet)
        print(f"# {name}\ncorpusvec {shlex.join(arguments)}\n", flush=True)
        if args.run:
            subprocess.run([CORPUSVEC, *arguments], check=True)


if __name__ == "__main__":
    main()
