"""The linear system of retrofitting, Q = diag(self_weights) Q_original + neighbor_weights Q, and its Jacobi solver."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from corpusvec.errors import CorpusvecError
from corpusvec.native.kernels import kernel, map_in_threads
from corpusvec.native.simd import (
    SIMD_WIDTH,
    allocate_aligned_zeros,
    broadcast,
    load,
    multiply_add,
    prefetch_read,
    store,
)
from corpusvec.train.retrofit.graph import LexiconGraph
from corpusvec.train.retrofit.settings import RetrofitSettings
from sparkutils.machine import get_cpu_count

# The default weights of neighbors, from Liang et al. (2018).
_SINGLE_LEXICON_WEIGHT = 0.2
_HOWNET_WEIGHT = 0.1
_OVERLAP_WEIGHT = 0.5
_INDIRECT_ANTONYM_WEIGHT = 0.5  # Relative to direct antonyms.
_PANEL_WIDTH = 2 * SIMD_WIDTH
_PREFETCH_DISTANCE = 24  # In nonzeros.


def weight_link_groups(graph: LexiconGraph, settings: RetrofitSettings) -> dict[str, tuple[float, csr_array]]:
    """Return the weight and links of each group of neighbors in `graph`, by name. Faruqui's form has one group.

    Raises:
        CorpusvecError: `settings.weights` names an unknown lexicon, or is set for Faruqui's form.
    """
    if settings.form == "faruqui" and settings.weights:
        raise CorpusvecError('retrofit.weights requires retrofit.form="multisource", got "faruqui"')
    if settings.form == "faruqui":
        return {"all": (_SINGLE_LEXICON_WEIGHT, graph.merge_links())}
    overrides = {"+".join(sorted(name.split("+"))): weight for name, weight in settings.weights.items()}
    if unknown_names := sorted({source for name in overrides for source in name.split("+")} - graph.links.keys()):
        raise CorpusvecError(
            f"retrofit.weights has the unknown lexicon {unknown_names[0]}: expected one of {', '.join(graph.links)}"
        )
    defaults = {"hownet": _HOWNET_WEIGHT} if len(graph.links) > 1 else {}
    return {
        name: ((defaults | overrides).get(name, _OVERLAP_WEIGHT if "+" in name else _SINGLE_LEXICON_WEIGHT), links)
        for name, links in graph.group_links().items()
    }


def compute_coefficients(graph: LexiconGraph, settings: RetrofitSettings) -> tuple[np.ndarray, csr_array]:
    """Return the system's `self_weights` and `neighbor_weights` for `graph` and `settings`.

    The absolute values in each row sum to 1, so the Jacobi iteration converges.
    """
    neighbor_weights = (
        -settings.antonyms
        * settings.own_weight
        * (_divide_by_degree(graph.antonyms) + _INDIRECT_ANTONYM_WEIGHT * _divide_by_degree(graph.indirect_antonyms))
    )
    for weight, links in weight_link_groups(graph, settings).values():
        neighbor_weights += weight * (_divide_by_degree(links) if settings.weigh == "groups" else links)
    totals = settings.own_weight + abs(neighbor_weights).sum(axis=1)
    return settings.own_weight / totals, csr_array(diags_array(1 / totals) @ neighbor_weights, dtype=np.float32)


def solve_jacobi(matrix: np.ndarray, self_weights: np.ndarray, neighbor_weights: csr_array, iterations: int) -> None:
    """Solve the system by Jacobi iteration. Columns are independent, so threads solve separate panels of them.

    Args:
        matrix: The original vectors, which are overwritten with the solution.
        self_weights: The weight of each word's original vector.
        neighbor_weights: The word-by-word weights of the neighbors.
        iterations: The number of iterations.
    """
    # Most words of a large vocabulary have no links, and are skipped.
    is_linked = np.diff(neighbor_weights.indptr) > 0
    is_linked[neighbor_weights.indices] = True
    rows = np.flatnonzero(is_linked)
    self_weights, neighbor_weights = self_weights[rows].astype(np.float32), neighbor_weights[rows]
    offsets = neighbor_weights.indptr.astype(np.int64)
    columns = (np.cumsum(is_linked) - 1)[neighbor_weights.indices] * _PANEL_WIDTH

    def solve_panels(panel_starts: range) -> None:
        original, *buffers = (allocate_aligned_zeros(len(rows), _PANEL_WIDTH) for _ in range(3))
        for panel_start in panel_starts:
            panel = matrix[:, panel_start : panel_start + _PANEL_WIDTH]
            current = original
            original[:, : panel.shape[1]] = panel[rows]
            for iteration in range(iterations):
                _apply_jacobi_step(
                    offsets, columns, neighbor_weights.data, self_weights, original, current, buffers[iteration % 2]
                )
                current = buffers[iteration % 2]
            panel[rows] = current[:, : panel.shape[1]]

    panels = range(0, matrix.shape[1], _PANEL_WIDTH)
    map_in_threads(
        solve_panels, [panels[thread :: get_cpu_count()] for thread in range(min(get_cpu_count(), len(panels)))]
    )


def _divide_by_degree(links: csr_array) -> csr_array:
    return csr_array(diags_array(1 / np.maximum(links.sum(axis=1), 1)) @ links)


@kernel
def _apply_jacobi_step(
    offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    self_weights: np.ndarray,
    original: np.ndarray,
    current: np.ndarray,
    updated: np.ndarray,
) -> None:
    """Write the next iterate of one panel to `updated`. `columns` contains element offsets into `current`."""
    zero = broadcast(np.float32(0))
    last_index = len(columns) - 1
    for row in range(len(self_weights)):
        offset = row * _PANEL_WIDTH
        weight = broadcast(self_weights[row])
        low = multiply_add(weight, load(original, offset), zero)
        high = multiply_add(weight, load(original, offset + SIMD_WIDTH), zero)
        for index in range(offsets[row], offsets[row + 1]):
            prefetch_offset = columns[np.uint64(min(index + _PREFETCH_DISTANCE, last_index))]
            prefetch_read(current, prefetch_offset)
            prefetch_read(current, prefetch_offset + SIMD_WIDTH)
            neighbor_offset = columns[np.uint64(index)]
            weight = broadcast(values[np.uint64(index)])
            low = multiply_add(weight, load(current, neighbor_offset), low)
            high = multiply_add(weight, load(current, neighbor_offset + SIMD_WIDTH), high)
        store(updated, offset, low)
        store(updated, offset + SIMD_WIDTH, high)
