"""Linear algebra on float32 matrices: normalization, whitening, orthonormalization, products and bfloat16."""

import numpy as np
from numpy.typing import NDArray

Float32Matrix = NDArray[np.float32]
Float64Matrix = NDArray[np.float64]
