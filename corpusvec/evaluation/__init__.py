"""Benchmark files, scores with intervals, comparisons and sentence similarity.

Names are imported on first use, because every Spark worker imports this package's settings.
"""

import lazy_loader

# The exported names are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
