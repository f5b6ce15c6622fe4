"""PySpark's worker daemon for local mode, imported from the installed package.

Spark puts its own zipped copy first on the path, which has no bytecode and takes each worker a second to compile.
"""

import runpy
import sys
from importlib.machinery import PathFinder

if __name__ == "__main__":
    unzipped_paths = [entry for entry in sys.path if not entry.endswith(("pyspark.zip", "-src.zip", ".jar"))]
    if PathFinder.find_spec("pyspark", unzipped_paths) and PathFinder.find_spec("py4j", unzipped_paths):
        sys.path[:] = unzipped_paths
    runpy.run_module("pyspark.daemon", run_name="__main__")
