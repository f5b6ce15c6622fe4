import importlib
import sys

import pytest

from corpusvec.native import digest

KERNEL_IMPORT = "from corpusvec.native.kernels import kernel\n"
SOURCES = {
    "__init__": "",
    "constants": "STEP = 1\n",
    "inner": KERNEL_IMPORT + "@kernel\ndef inner(x):\n    return x + 10\n",
    "middle": KERNEL_IMPORT + "from toy.inner import inner\n@kernel\ndef middle(x):\n    return inner(x)\n",
    "outer": KERNEL_IMPORT + "from toy import middle\nfrom toy.constants import STEP\n@kernel\ndef outer(x):\n"
    "    return middle.middle(x) + STEP\n",
    "unrelated": KERNEL_IMPORT + "@kernel\ndef other(x):\n    return x + 10\n",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changed", "result", "from_cache"), [("inner", 21, False), ("constants", 12, False), ("unrelated", 11, True)]
)
def test_dependency_change_invalidates_cache(tmp_path, monkeypatch, changed, result, from_cache):
    def import_and_call():
        importlib.import_module("toy.unrelated")
        outer = importlib.import_module("toy.outer").outer
        outcome = outer(0), bool(outer.stats.cache_hits)
        for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
            del sys.modules[name]
        digest._hash_module_source.cache_clear()  # As in a new process.
        return outcome

    (tmp_path / "toy").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / "toy" / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    assert import_and_call() == (11, False)
    (tmp_path / "toy" / f"{changed}.py").write_text(SOURCES[changed].replace("1", "2"))
    assert import_and_call() == (result, from_cache)
