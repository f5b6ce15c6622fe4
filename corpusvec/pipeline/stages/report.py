"""The report stage: writes the HTML report of the run."""

import numpy as np

from corpusvec.contexts.subsampling import choose_threshold
from corpusvec.files.run_layout import REPORT_FILE, RunLayout
from corpusvec.pipeline.artifacts.token_ids import read_vocabulary
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import Counters, StageContext, StageSpec
from corpusvec.report.methods import describe_methods, format_corpus_name
from corpusvec.report.page import render_report
from corpusvec.vectors import Vectors
from sparkutils.storage.manifests import StageOutput


def plan_stage(recipe: Recipe) -> StageSpec:
    """Plan the stage, which does not depend on any setting of `recipe`."""
    return StageSpec(_build, version=2, needs=["evaluation"])


def _build(stage: StageContext) -> Counters:
    vectors = Vectors.load(stage.localize_output("retrofitted" if "retrofitted" in stage.outputs else "vectors"))
    spectrum_path = stage.localize_output("vectors") / "singular_values.npy"
    manifests = {name: output.manifest for name, output in stage.outputs.items()}
    spectrum = np.load(spectrum_path) if spectrum_path.exists() else None
    corpus_name = _get_corpus_name(stage.outputs["documents"])
    vocabulary = stage.outputs["vocabulary"]
    default_subsample = choose_threshold(read_vocabulary(vocabulary).counts, vocabulary.counters["tokens"])
    methods = describe_methods(manifests, corpus_name, default_subsample)
    page = render_report(manifests, vectors, spectrum, corpus_name=corpus_name, methods=methods).encode()
    (stage.output_directory / REPORT_FILE).write(page)
    return {"bytes": len(page)}


def _get_corpus_name(documents: StageOutput) -> str:
    files = [path for path, *_ in documents.manifest["files"]]
    dataframe_directory = RunLayout.from_output_directory(documents.folder).input_directory
    is_dataframe = all(file.startswith(f"{dataframe_directory}/") for file in files)
    return "a table" if is_dataframe else format_corpus_name(files)
