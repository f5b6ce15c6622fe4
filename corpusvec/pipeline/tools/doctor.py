"""Checks that the driver and the executors have what a run needs."""

import contextlib
import platform
import shutil
import socket
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import corpusvec
from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.executors import ExecutorName, create_executor, select_executor
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.run import get_library_versions, plan_stages
from corpusvec.pipeline.run_directory import RunDirectory
from corpusvec.pipeline.stages import STAGE_ORDER
from corpusvec.pipeline.table_input import describe_table, open_catalog_session, split_inputs
from corpusvec.readers.discovery import find_files
from corpusvec.readers.formats import is_conllu_corpus
from corpusvec.text import segmenters
from corpusvec.text.parser.models import compute_model_digest
from corpusvec.text.rules import TextRules
from corpusvec.train.teacher.models import find_teacher, resolve_teacher_name
from sparkutils.errors import JobError
from sparkutils.executors.connect import ConnectExecutor
from sparkutils.executors.connect_session import uses_connect
from sparkutils.executors.interface import Executor
from sparkutils.executors.jvm import check_java_version
from sparkutils.executors.spark import SparkExecutor
from sparkutils.storage.location import Location

_MAX_PROBED_FILES = 16
_PROBE_TASKS_PER_SLOT = 4  # Several tasks for each slot, to reach every executor.


class Check(NamedTuple):
    """The result of one check. The field names are the keys of `doctor --json`.

    Attributes:
        where: `driver`, or `executor` followed by a host name.
        what: The name of the check.
        ok: Whether it passed.
        found: The observed value, or the error message.
    """

    where: str
    what: str
    ok: bool
    found: str


def run_checks(recipe: Recipe, out: str | None, executor: ExecutorName, master: str | None) -> tuple[list[Check], int]:
    """Check the driver and the executor that a run would use. The run directory is left unchanged.

    Args:
        recipe: The run's recipe.
        out: The run directory, if its access is to be checked.
        executor: The user's choice. Without input files, `auto` checks Spark.
        master: The Spark master URL that the user passed.

    Returns:
        The checks, and the number of tasks that run concurrently, which is 0 if the executor failed.

    Raises:
        CorpusvecError: `executor` conflicts with `master`.
    """
    checks = []
    inputs: list[Location] = []
    tables, paths = split_inputs(recipe.inputs)
    if paths and not tables:  # The stages depend on a copy of each table, which only a run makes.
        checks.append(_run_probe("driver", "stages", lambda: " ".join(plan_stages(recipe, STAGE_ORDER[-1]))))
        if checks[-1].ok:
            inputs = [file.location for file in find_files(recipe.inputs, recipe.documents)[0]]
    if executor == "auto" and not inputs:
        executor = "spark"
    executor = select_executor(executor, inputs, Location.parse(out) if out else None, master=master)
    if executor == "spark" and not uses_connect(master, None):
        checks.insert(0, _run_probe("driver", "java", check_java_version))
    needs_trees = recipe.contexts.definition.stage == "parses"
    needs_parser = needs_trees and not (inputs and is_conllu_corpus(recipe.inputs, recipe.documents))
    model = recipe.parser.resolve_model(recipe.text.lang) if needs_parser else None
    teacher = resolve_teacher_name(recipe.train.teacher, recipe.text.lang) if recipe.train.teacher else None
    marker = _find_existing_ancestor(Location.parse(out)) / f".doctor-{uuid.uuid4().hex}" if out else None
    slot_count = 0
    try:
        if marker:
            probe_output = partial(_probe_output, Location.parse(str(out)), recipe, inputs, marker)
            checks.append(_run_probe("driver", "output", probe_output))
            if not checks[-1].ok:
                marker = None
        iter_probes = partial(
            _iter_probes, recipe.text, model, teacher, inputs[:: len(inputs) // _MAX_PROBED_FILES + 1], marker
        )
        driver_checks = {
            name: _run_probe("driver", name, probe) for name, probe in iter_probes() if name != "shared output"
        }
        checks += driver_checks.values()
        log_path = Path(tempfile.mkdtemp(prefix="corpusvec-doctor-")) / "spark.log"
        with (
            open_catalog_session(master, None, log_path) if tables else contextlib.nullcontext() as spark,
            create_executor(
                executor, [], None, log_path=log_path, app_name="corpusvec doctor", master=master, spark=spark
            ) as task_executor,
        ):
            checks += [_run_probe("driver", table, partial(describe_table, spark, table)) for table in tables if spark]
            task_checks = task_executor.map(
                partial(_run_executor_probes, iter_probes), range(_PROBE_TASKS_PER_SLOT * task_executor.slots)
            )
            slot_count = task_executor.slots
            backend = _describe_backend(task_executor)
            checks.append(Check("driver", executor, True, f"{backend}, {slot_count} cores"))
        shutil.rmtree(log_path.parent)  # It is kept only after a failure, whose message names it.
        checks += dict.fromkeys(
            _compare_with_driver(check, driver_checks) for results in task_checks for check in results
        )
    except JobError as error:
        checks.append(Check("driver", executor, False, str(error)))
    finally:
        if marker:
            with contextlib.suppress(OSError, JobError):  # The `output` check has already reported this failure.
                marker.delete()
    return checks, slot_count


def _describe_backend(executor: Executor) -> str:
    if isinstance(executor, ConnectExecutor):
        return f"Spark Connect {executor.spark.version}"
    return str(executor.context.master) if isinstance(executor, SparkExecutor) else "worker processes"


def _find_existing_ancestor(location: Location) -> Location:
    """Return `location` if it is remote, or else its nearest existing ancestor, which may be itself."""
    while location.is_local and not location.exists() and location.parent != location:
        location = location.parent
    return location


Probes = Iterator[tuple[str, Callable[[], str]]]


def _iter_probes(
    rules: TextRules, model: str | None, teacher: str | None, inputs: Sequence[Location], marker: Location | None
) -> Probes:
    """Yield the name and the function of each check that runs on the executors."""
    yield "code", lambda: str(Path(corpusvec.__file__).parent)
    yield "versions", partial(_describe_versions, rules)
    if model:
        yield "model", lambda: f"{model} {compute_model_digest(model)}"
    if teacher:
        yield "teacher", partial(_probe_teacher, teacher, rules.lang)
    if inputs:
        yield "input", lambda: f"{sum(bool(file.open().size()) for file in inputs)} of the files opened"
    if marker:
        yield "shared output", partial(_probe_shared_output, marker)


def _describe_versions(rules: TextRules) -> str:
    # Spark requires the same minor Python version only, and supplies pyspark to its workers.
    versions = get_library_versions() | {"python": platform.python_version().rpartition(".")[0]}
    versions |= segmenters.get_segmenter_versions(rules)
    return ", ".join(f"{name} {version}" for name, version in versions.items() if name != "pyspark")


def _probe_teacher(name: str, lang: str) -> str:
    teacher = find_teacher(name, lang)
    from corpusvec.train.teacher.encoder import check_teacher  # `find_teacher` has checked its optional dependencies.

    check_teacher(teacher)
    return f"{teacher.name} {teacher.digest}"


def _probe_output(out: Location, recipe: Recipe, inputs: Sequence[Location], marker: Location) -> str:
    run_directory = RunDirectory(out)
    run_directory.check_writable()
    run_directory.check_inputs_apart(recipe.inputs, inputs)
    (marker / "driver").write(b"")
    return f"can write in {marker.parent}"


def _probe_shared_output(marker: Location) -> str:
    """Check that this executor can read the driver's file in `marker` and write beside it."""
    if not (marker / "driver").exists():
        raise CorpusvecError(
            f"{marker.parent} is not the same directory on the driver and the executor: use a shared file system"
        )
    (marker / "executor").write(b"")
    return f"sees and writes {marker.parent}"


def _run_executor_probes(iter_probes: Callable[[], Probes], _: int) -> list[Check]:
    return [_run_probe(f"executor {socket.gethostname()}", name, probe) for name, probe in iter_probes()]


def _compare_with_driver(check: Check, driver_checks: dict[str, Check]) -> Check:
    """Mark an executor's `check` as failed if its versions, model or teacher differ from the driver's."""
    if check.ok and check.what in ("versions", "model", "teacher") and check.found != driver_checks[check.what].found:
        return check._replace(ok=False, found=f"differs from the driver: {check.found}")
    return check


def _run_probe(process_label: str, name: str, probe: Callable[[], str]) -> Check:
    try:
        return Check(process_label, name, True, probe())
    except (CorpusvecError, JobError, OSError) as error:
        return Check(process_label, name, False, str(error))
