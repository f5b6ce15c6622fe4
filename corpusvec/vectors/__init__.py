"""Word vectors: queries, embedding texts, storage and the file formats of other tools."""

import lazy_loader

# The exported names are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
