from .api import Vectors as Vectors
from .api import load as load
