import re

import numpy as np
import pyarrow as pa
import pytest

from corpusvec.text.script_runs import UNSEGMENTED, ScriptRunSegmenter


def bracket_runs(runs):
    return "\n".join(run and f"<{run}>" for run in runs.split("\n"))


@pytest.mark.parametrize("max_length", [2, 500])
def test_runs_match_regex(max_length):
    rng = np.random.default_rng(max_length)
    pieces = [*"中文字词语句，é😀a \n", f"{UNSEGMENTED}不切{UNSEGMENTED}"]
    texts = ["".join(rng.choice(pieces, rng.integers(30))) for _ in range(400)]
    pattern = re.compile(f"{UNSEGMENTED}.*?{UNSEGMENTED}|([一-龥]{{1,{max_length}}})")
    expected = [pattern.sub(lambda match: f" <{match[1]}> " if match[1] else match[0], text) for text in texts[3:]]
    segmented = ScriptRunSegmenter("一-龥", bracket_runs, max_length)(pa.array(texts)[3:]).to_pylist()
    assert [text.split() for text in segmented] == [text.split() for text in expected]


def test_texts_without_runs():
    segment = ScriptRunSegmenter("一-龥", bracket_runs)
    assert segment(pa.array([], pa.string())).to_pylist() == []
    assert [text.strip() for text in segment(pa.array(["", None, "año"])).to_pylist()] == ["", "", "año"]
