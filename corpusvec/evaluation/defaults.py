"""Selects the default benchmarks."""

from collections.abc import Sequence
from pathlib import Path

from corpusvec.bundled import get_gensim_data_path
from corpusvec.fetch.catalog import load_catalog, resolve_resource_names

_GENSIM_BENCHMARKS = ("wordsim353.tsv", "simlex999.txt", "questions-words.txt")


def resolve_benchmark_files(names: Sequence[str], lang: str) -> list[str]:
    """Return the files for `names`. If there are none, return the fetched and bundled word benchmarks for `lang`."""
    if names:
        return resolve_resource_names(names)
    files = [Path(get_gensim_data_path(name)) for name in _GENSIM_BENCHMARKS if lang == "en"]
    gensim_names = {file.stem for file in files}
    for resource in load_catalog().values():
        if resource.kind == "words" and resource.lang == lang and resource.is_fetched:
            files += [path for path in resource.paths if path.stem not in gensim_names]
    return [str(file) for file in files]
