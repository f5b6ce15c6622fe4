import re

import numpy as np
import pytest

from corpusvec.evaluation import evaluate
from corpusvec.evaluation.benchmarks import Analogies, SimilarVsRelated
from corpusvec.report.page import render_report
from corpusvec.report.word_map import build_word_map
from corpusvec.text.rules import TextRules
from corpusvec.vectors import Vectors
from tests.browser import probe_page

HTML_WORDS = ["</script><img/src=x/onerror=document.title='run'>", "<!--<script>", "{{7*7}}&amp;"]
# Enters queries in the search box, and records the resulting page state.
PROBE_SCRIPT = """<script>
const box = document.getElementById("search"), map = document.querySelector("canvas");
const searchFor = (word) => {
  box.value = word;
  box.dispatchEvent(new Event("input"));
  return document.getElementById("search-result").textContent;
};
const state = { results: ["北", "</script", "absent"].map(searchFor),
  title: document.title, images: document.images.length,
  painted: map.getContext("2d").getImageData(0, 0, map.width, map.height).data.some(Boolean),
  requests: performance.getEntriesByType("resource").length, text: document.body.innerText };
document.body.textContent = JSON.stringify(state);
</script>"""


def generate_clusters(count, size):
    rng = np.random.default_rng(0)
    return np.repeat(rng.normal(size=(count, 20)), size, axis=0) + 0.2 * rng.normal(size=(count * size, 20))


@pytest.fixture(scope="module")
def page():
    words = ["北京", "上海", *HTML_WORDS, *(f"w{row}" for row in range(15))]
    matrix = generate_clusters(10, 2)
    vectors = Vectors(words, matrix, rules=TextRules(lang="zh"), counts=np.arange(20, 0, -1))
    pairs = SimilarVsRelated(HTML_WORDS[0], words[:10], words[1:11], np.array([1.0, 0] * 5))
    questions = Analogies("questions", [words[:4], words[4:8]], HTML_WORDS[:2])
    scores = [score.as_dict() for score in evaluate(vectors, [pairs, questions])]
    counters = {
        "documents": {"read": 1234, "kept": 1200, "dropped": {"redirect": 34}, "dropped_templates": {HTML_WORDS[0]: 2}},
        "vectors": {"words": 20},
        "retrofitted": {},
        "evaluation": {"scores": scores, "scores_before": scores[:1]},
    }
    settings = {"method": "svd", "file": HTML_WORDS[0]}
    manifests = {name: {"counters": values, "seconds": 1.5, "settings": settings} for name, values in counters.items()}
    return render_report(manifests, vectors, np.array([9.0, 3, 1, 0]), corpus_name=HTML_WORDS[0], methods=HTML_WORDS[1])


def test_report_sections(page):
    for part in (
        "dropped: redirect",
        "1,234",
        "before retrofitting",
        "average precision 1.000",
        "Singular values",
        "北京",
    ):
        assert part in page


def test_no_external_references(page):
    assert not re.search(r"<img|https?:|<link|url\(", page)


@pytest.fixture(scope="module")
def browser_state(page, tmp_path_factory):
    return probe_page(page, PROBE_SCRIPT, tmp_path_factory.mktemp("browser"))


@pytest.mark.slow
def test_browser_search(browser_state):
    assert browser_state["results"][0].startswith("北京: 上海, ")
    assert browser_state["results"][1].startswith(f"{HTML_WORDS[0]}: {HTML_WORDS[1]}, ")
    assert browser_state["results"][2].startswith("Not on the map")


@pytest.mark.slow
def test_browser_escapes_words(browser_state):
    assert (browser_state["title"], browser_state["images"], browser_state["requests"], browser_state["painted"]) == (
        f"corpusvec report: {HTML_WORDS[0]}",
        0,
        0,
        True,
    )
    assert all(word in browser_state["text"] for word in HTML_WORDS)


def test_map_preserves_clusters():
    word_map = build_word_map(Vectors(map(str, range(400)), generate_clusters(20, 20)))
    positions = np.array(word_map["x"]) + 1j * np.array(word_map["y"])
    nearest = (np.abs(positions - positions[:, None]) + 1e9 * np.eye(400)).argmin(axis=1)
    assert np.mean(nearest // 20 == np.arange(400) // 20) > 0.95


@pytest.mark.parametrize("shape", [(1, 1), (3, 1), (5, 4)])
def test_degenerate_vectors(shape):
    manifests = {"vectors": {"counters": {}, "seconds": 0.0, "settings": {"method": "svd"}}}
    vectors = Vectors(map(str, range(shape[0])), np.zeros(shape))
    page = render_report(manifests, vectors, np.zeros(shape[1]), corpus_name="news", methods="")
    assert re.findall('<section id="(.*?)"', page) == ["methods", "neighbours", "map", "times", "stages"]
    assert "nan" not in page.lower()
