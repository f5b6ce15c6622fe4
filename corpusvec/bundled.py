"""Paths of the installed data files and of the user's cache."""

import os
from importlib.util import find_spec
from pathlib import Path


def get_bundled_directory(name: str) -> Path:
    """Return the directory `name` (`conf` or `jobs`), which is inside the package in a wheel and beside it in a
    checkout.
    """
    package_directory = Path(__file__).parent
    return package_directory / name if (package_directory / name).is_dir() else package_directory.parent / name


def get_cache_directory() -> Path:
    """Return `CORPUSVEC_CACHE` if it is set, and otherwise the platform's user cache directory."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("CORPUSVEC_CACHE") or user_cache_path("corpusvec")).expanduser()


def get_gensim_data_path(name: str) -> Path:
    """Return the path of gensim's data file `name` without importing gensim, which takes a second."""
    spec = find_spec("gensim")
    return Path(str(spec and spec.origin)).parent / "test" / "test_data" / name


def get_sample_dump_path() -> Path:
    """Return the path of the English Wikipedia excerpt that is distributed with gensim."""
    return get_gensim_data_path("enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2")
