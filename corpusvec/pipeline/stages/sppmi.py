"""The sppmi stage: converts each part of the count matrix to SPPMI."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from corpusvec.contexts.settings import SppmiSettings
from corpusvec.contexts.sppmi import compute_context_factors, compute_sppmi_rows
from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.artifacts import matrices
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import Counters, StageContext, StageSpec
from sparkutils.storage.location import Location


def plan_stage(recipe: Recipe) -> StageSpec:
    """Plan the stage for `recipe`."""
    return StageSpec(_build, version=1, needs=["cooccurrence"], settings=recipe.sppmi.model_dump(mode="json"))


def _build(stage: StageContext) -> Counters:
    counts = stage.outputs["cooccurrence"]
    settings = stage.recipe.sppmi
    results = stage.executor.map(partial(_convert_part, settings, stage.output_directory), counts.list_parts())
    cell_count, empty_row_count = map(sum, zip(*results, strict=True))
    if not cell_count:
        raise CorpusvecError(f"the SPPMI matrix is empty: no PMI is above ln(sppmi.shift = {settings.shift:g})")
    word_count, context_count = matrices.get_matrix_shape(counts)
    return {"words": word_count, "contexts": context_count, "cells": cell_count, "empty_rows": empty_row_count}


def _convert_part(settings: SppmiSettings, directory: Location, part: Location) -> tuple[int, int]:
    """Write the SPPMI rows of `part`, and return the numbers of nonzeros and of empty rows."""
    factors = compute_context_factors(matrices.read_context_totals(part.parent), settings)
    cell_count = empty_row_count = 0

    def iter_row_groups() -> Iterator[matrices.RowGroup]:
        nonlocal cell_count, empty_row_count
        for counts in matrices.read_rows(part):
            rows = matrices.RowGroup(counts.first_row, *compute_sppmi_rows(*counts[1:], factors))
            cell_count += len(rows.values)
            empty_row_count += int((rows.offsets[1:] == rows.offsets[:-1]).sum())
            yield rows

    matrices.write_rows(directory / part.name, iter_row_groups(), pa.float32())
    return cell_count, empty_row_count
