import html
import re

import pytest

from corpusvec.report.methods import format_corpus_name
from tests.corpora import generate_topical_documents, write_documents


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["/home/ana/news.csv"], "news.csv"),
        (["/data/a.txt", "s3://bucket/b.txt"], "a.txt and b.txt"),
        ([f"/data/en/wikipedia/{part}.parquet" for part in range(5)], "en/wikipedia (5 files)"),
        ([f"/data/news/daily/{year}/text.csv" for year in range(2000, 2010)], "news/daily (10 files)"),
        ([f"/{name}/text.csv" for name in "abcd"], "4 files"),
    ],
)
def test_corpus_name(files, expected):
    assert format_corpus_name(files) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "present", "absent"),
    [
        (
            ["vocabulary.max_size=100", "train.replicates=2"],
            [
                "news.jsonl: 200 documents",
                "100 most frequent words",
                "threshold 0.01.",
                "least squares",
                "on 2 bootstrap",
            ],
            ["skip-gram", "retrofitted"],
        ),
        (
            ["train.method=sgns", "train.epochs=1", "contexts.window=2", "text.lowercase=false"],
            ["skip-gram", "1 epoch,", "the 2 words on each side"],
            ["lowercased", "smoothing", "bootstrap", "group"],
        ),
        (
            ["train.method=svd", "sppmi.shift=2", "contexts.subsample=0", "train.characters.weight=0"],
            ["truncated SVD", "shift 2,", "not subsampled"],
            ["related"],
        ),
    ],
)
def test_methods_follow_settings(run_pipeline, tmp_path, settings, present, absent):
    corpus = write_documents(tmp_path / "news.jsonl", generate_topical_documents(200))
    run_pipeline(corpus, "train.dim=8", *settings, out=tmp_path / "run")
    page = (tmp_path / "run" / "report.html").read_text()
    methods = html.unescape(re.search("<h2>Methods</h2>\n<p>(.*?)</p>", page)[1])
    assert [text for text in [*present, "8 dimensions"] if text not in methods] == []
    assert [text for text in absent if text in methods] == []
