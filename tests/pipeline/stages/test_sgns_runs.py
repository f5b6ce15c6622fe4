from collections import Counter
from itertools import pairwise

import numpy as np
import pyarrow.parquet as pq
import pytest

from corpusvec.cli.main import main
from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.recipe import load_recipe
from corpusvec.pipeline.run import ProgressListener, run
from corpusvec.pipeline.tools import word2vecf
from corpusvec.vectors import Vectors

TOPICS = [[f"{topic}{letter}" for letter in "abcdef"] for topic in ("cat", "sun", "tax")]
BASE_SETTINGS = "contexts.subsample=0", "train.dim=16"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    rng = np.random.default_rng(0)
    sentences = [rng.choice(TOPICS[index % 3], 9).tolist() for index in range(600)]
    path = tmp_path_factory.mktemp("topics") / "topics.txt"
    path.write_text("\n".join(map(" ".join, sentences)))
    return path, sentences, path.parent / "run"


@pytest.mark.parametrize(
    "settings",
    [
        "train.method=sgns",
        "train.method=cbow",
        "train.method=sgns train.sgns.start=svd",
        "train.method=sgns train.sgns.start=wmf",
        "train.method=sgns train.sgns.start=wmf contexts.positional=true",
        "train.method=sgns contexts.positional=true",
    ],
)
def test_neighbors_match_topic(run_pipeline, corpus, settings):
    path, _, out = corpus
    outputs = run_pipeline(path, *BASE_SETTINGS, *settings.split(), until="vectors", out=out)
    vectors = Vectors.load(out)
    for first, *others in TOPICS:
        assert sorted(word for word, _ in vectors.similar(first, 5)) == others
    assert ("sppmi" in outputs, "pairs" in outputs) == ("start" in settings, False)
    assert len(outputs["vectors"].counters["loss"]) == 5


def test_cbow_requires_plain_windows(run_pipeline, corpus):
    with pytest.raises(CorpusvecError, match="plain windows"):
        run_pipeline(corpus[0], "train.method=cbow", "contexts.positional=true")


def test_resume_from_checkpoint(corpus):
    class InterruptingListener(ProgressListener):
        def __init__(self, stop_epoch=None):
            self.stop_epoch = stop_epoch
            self.epochs = set()

        def on_progress(self, fraction, note):
            if note.startswith("epoch"):
                self.epochs.add(int(note[6]))
                if int(note[6]) == self.stop_epoch:
                    raise KeyboardInterrupt

    path, _, out = corpus
    recipe = load_recipe(None, [*BASE_SETTINGS, "train.method=sgns", "train.sgns.threads=1", f"inputs=['{path}']"])
    directory = run(recipe, out, until="vectors")["vectors"].folder
    expected = np.array(Vectors.load(out).matrix)
    directory.delete()
    with pytest.raises(KeyboardInterrupt):
        run(recipe, out, until="vectors", progress=InterruptingListener(stop_epoch=3))
    resumed = InterruptingListener()
    run(recipe, out, until="vectors", progress=resumed)
    assert resumed.epochs == {3, 4, 5}
    assert np.array_equal(Vectors.load(out).matrix, expected)
    assert not any("checkpoint" in file.name for file in directory.list_children())


@pytest.mark.parametrize("positional", [False, True])
def test_window_pairs_export(run_pipeline, corpus, tmp_path, monkeypatch, positional):
    path, sentences, out = corpus
    expected = [
        (word, f"{other}/{j - i:+}" if positional else other)
        for sentence in sentences
        for i, word in enumerate(sentence)
        for j, other in enumerate(sentence)
        if 0 < abs(i - j) <= 2
    ]
    settings = "contexts.window=2", "contexts.weighting=flat", f"contexts.positional={str(positional).lower()}"
    outputs = run_pipeline(path, *BASE_SETTINGS, *settings, until="pairs", out=out)
    written = pq.read_table(str(outputs["pairs"].folder)).to_pylist()
    assert Counter(tuple(row.values()) for row in written) == Counter(expected)

    monkeypatch.setattr(word2vecf, "MAX_PAIRS_IN_MEMORY", 5000)
    main(["export-pairs", str(out), "-o", str(tmp_path)])
    lines, words, contexts = (
        [tuple(line.split(" ")) for line in (tmp_path / f"{name}.txt").read_text().splitlines()]
        for name in ("pairs", "words", "contexts")
    )
    assert Counter(lines) == Counter(expected)
    assert {word: int(count) for word, count in words} == Counter(word for word, _ in expected)
    assert {context: int(count) for context, count in contexts} == Counter(context for _, context in expected)
    same_topic = [first[0][:3] == second[0][:3] for first, second in pairwise(lines)]
    assert np.mean(same_topic) == pytest.approx(1 / 3, abs=0.02)
