from importlib.util import find_spec

import pytest

from corpusvec.pipeline.recipe import load_recipe
from corpusvec.pipeline.run import run
from sparkutils.executors.spark import SparkExecutor
from sparkutils.storage.location import Location
from tests.servers import run_minio

collect_ignore = ["hadoop", "kubernetes", "network"]  # These have separate make targets.
_SLOW_FIXTURES = {"spark_executor", "bucket"}
_TEACHER_MODULES = ("huggingface_hub", "onnx", "onnxruntime")


class _SkippedTeacherModule(pytest.Module):
    def collect(self):
        pytest.skip("needs the teacher extra: pip install '.[teacher]'", allow_module_level=True)


def pytest_pycollect_makemodule(module_path, parent):
    """Skip the teacher's test modules, without importing them, if the extra is not installed."""
    is_teacher_test = module_path.name.startswith("test_teacher") or module_path.parent.name == "teacher"
    if is_teacher_test and not all(map(find_spec, _TEACHER_MODULES)):
        return _SkippedTeacherModule.from_parent(parent, path=module_path)
    return None


@pytest.hookimpl(tryfirst=True)  # Before pytest applies the -m option.
def pytest_collection_modifyitems(items):
    """Mark as slow every test that uses Spark or MinIO."""
    for item in items:
        if _SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def spark_executor(tmp_path_factory):
    with SparkExecutor("tests", master="local[2]", log_path=tmp_path_factory.mktemp("spark") / "spark.log") as executor:
        yield executor


@pytest.fixture(scope="session")
def spark(spark_executor):
    spark_executor.context.setSystemProperty("spark.sql.shuffle.partitions", "2")
    return spark_executor.spark


@pytest.fixture(scope="session")
def run_pipeline(request, tmp_path_factory):
    """Return a function that runs a pipeline locally or, with `executor="spark"`, on the shared SparkContext."""

    def run_pipeline(inputs, *overrides, until=None, out=None, recipe=None, executor="local"):
        if executor == "spark":
            assert request.getfixturevalue("spark_executor").slots == 2
        paths = inputs if isinstance(inputs, list | tuple) else [inputs]
        recipe = load_recipe(recipe, overrides).model_copy(update={"inputs": tuple(map(str, paths))})
        return run(recipe, out or tmp_path_factory.mktemp("run"), until=until, executor=executor)

    return run_pipeline


@pytest.fixture(scope="session", autouse=True)
def _isolate_cache(tmp_path_factory):
    """Use an empty cache, since benchmarks that the user has fetched would be scored in every run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CORPUSVEC_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    with run_minio(tmp_path_factory.mktemp("minio"), "corpora") as variables, pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        patch.delenv("AWS_SESSION_TOKEN", raising=False)
        yield Location.parse("s3a://corpora")
