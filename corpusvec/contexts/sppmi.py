"""Shifted positive pointwise mutual information (Levy and Goldberg 2014; Levy, Goldberg and Dagan 2015).

SPPMI(w, c) = max(ln(#(w, c) * sum(#c'^a) / (#w * #c^a * k)), 0), with smoothing exponent a and shift k.
"""

import numpy as np
from numpy.typing import NDArray

from corpusvec.contexts.settings import SppmiSettings
from corpusvec.native.kernels import kernel

_MIN_EXCESS = 1e-12  # A ratio that exceeds 1 by less is rounding error.


def compute_context_factors(totals: NDArray[np.int64], settings: SppmiSettings) -> NDArray[np.float64]:
    """Return sum(#c'^a) / (k * #c^a) for each context c, from the column sums `totals` and a and k in `settings`."""
    smoothed = totals.astype(np.float64) ** settings.smoothing
    return np.divide(smoothed.sum() / settings.shift, smoothed, out=np.zeros_like(smoothed), where=totals > 0)


def compute_sppmi_rows(
    offsets: NDArray[np.int32], columns: NDArray[np.int32], counts: NDArray[np.int64], factors: NDArray[np.float64]
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float32]]:
    """Convert complete rows of counts to SPPMI.

    Args:
        offsets: The CSR row offsets.
        columns: The context id of each nonzero.
        counts: The count of each nonzero.
        factors: The result of `compute_context_factors`.

    Returns:
        The CSR offsets, columns and values of the positive entries.
    """
    offsets, columns, excess = _compute_excess_ratios(offsets, columns, counts, factors)
    return offsets, columns, np.log1p(excess, out=excess)


@kernel
def _compute_excess_ratios(
    offsets: NDArray[np.int32], columns: NDArray[np.int32], counts: NDArray[np.int64], factors: NDArray[np.float64]
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float32]]:
    """Return the positive values of ratio - 1 in CSR form. This keeps float32 precise where the logarithm is near 0."""
    output_offsets = np.zeros(len(offsets), np.int32)
    output_columns = np.empty(len(columns), np.int32)
    excess = np.empty(len(columns), np.float32)
    cell_count = 0
    for row in range(len(offsets) - 1):
        row_total = 0
        for cell in range(offsets[row], offsets[row + 1]):
            row_total += counts[cell]
        for cell in range(offsets[row], offsets[row + 1]):
            cell_excess = counts[cell] * factors[columns[cell]] / row_total - 1
            output_columns[cell_count] = columns[cell]
            excess[cell_count] = cell_excess
            cell_count += cell_excess > _MIN_EXCESS
        output_offsets[row + 1] = cell_count
    return output_offsets, output_columns[:cell_count], excess[:cell_count]
