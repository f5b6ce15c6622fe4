"""From Wikipedia and Weibo dumps to evaluated word vectors, on Spark.

Names are imported on first use, so that importing this package is fast.
"""

import lazy_loader

# The exported names are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
