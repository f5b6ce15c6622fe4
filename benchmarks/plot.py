"""Draws time against quality, with a panel for each file of results that `benchmarks.headline` wrote."""

import argparse
import json
from pathlib import Path

from matplotlib import pyplot, ticker

LABELS = {
    "corpusvec no-subwords": "corpusvec,\nno subwords",
    "corpusvec default": "corpusvec",
    "corpusvec best": "best",
    "gensim-sg": "gensim",
    "gensim-sg, our subwords": "gensim,\nour subwords",
    "fasttext": "fastText",
}
CORPUSVEC_COLOR = "#0b62a4"
PEER_COLOR = "#707070"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="JSON files from benchmarks.headline")
    parser.add_argument("-o", "--output", default="docs/headline.png", help="the image to write")
    args = parser.parse_args()

    figure, [panels] = pyplot.subplots(1, len(args.results), figsize=(10, 3.8), squeeze=False, layout="constrained")
    for panel, file in zip(panels, args.results, strict=True):
        results = json.loads(file.read_text())
        for name in (name for name in LABELS if name in results):
            point = (results[name]["seconds"], results[name]["mean"])
            color = CORPUSVEC_COLOR if "corpusvec" in name else PEER_COLOR
            panel.plot(*point, "o", color=color)
            panel.annotate(LABELS[name], point, (0, 6), textcoords="offset points", ha="center", color=color, size=8)
        token_count = next(iter(results.values()))["tokens"]
        panel.set(xscale="log", xlabel="seconds", ylabel="mean score", title=f"{token_count / 1e6:.0f} million tokens")
        panel.xaxis.set(major_locator=ticker.LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
        panel.xaxis.set_minor_formatter(ticker.NullFormatter())
        panel.margins(0.18)
        panel.spines[["top", "right"]].set_visible(False)
    figure.savefig(args.output, dpi=130)


if __name__ == "__main__":
    main()
