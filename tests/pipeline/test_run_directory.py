import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpusvec.cli.main import main
from corpusvec.pipeline.run_directory import RunDirectory
from corpusvec.pipeline.stage_cache import StageCache, read_cached_part
from corpusvec.pipeline.stages import STAGE_ORDER, load_planner
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import write_record


def write_dataframe_copy(run, digit):
    """Write the files that Spark and `store_dataframe` write for a DataFrame."""
    copy = run / "input" / (digit * 32)
    copy.mkdir(parents=True)
    pq.write_table(pa.table({"text": [f"post number {digit}"]}), copy / "part-00000-c000.snappy.parquet")
    (copy / "_SUCCESS").touch()
    (copy.parent / f"{digit * 16}.txt").write_text(copy.name)
    return copy


@pytest.fixture
def dataframe_run(run_pipeline, tmp_path):
    """A run directory that was run on copy `a`, and then on copy `b`."""
    for digit in "ab":
        run_pipeline(write_dataframe_copy(tmp_path / "run", digit), out=tmp_path / "run", until="documents")
    return tmp_path / "run"


@pytest.mark.slow
def test_prune_deletes_old_dataframe_copies(dataframe_run):
    moved = shutil.move(dataframe_run, dataframe_run.with_name("moved"))
    assert main(["prune", str(moved)]) == 0
    assert {path.name for path in (moved / "input").iterdir()} == {"b" * 32, "b" * 16 + ".txt"}


@pytest.mark.slow
def test_prune_keeps_copy_with_added_file(dataframe_run):
    notes = dataframe_run / "input" / ("a" * 32) / "notes.txt"
    notes.write_text("mine")
    assert main(["prune", str(dataframe_run)]) == 0
    assert notes.read_text() == "mine"


def test_lock_removes_stale_temp_file(tmp_path):
    temp_file = tmp_path / f".current.json.{'0' * 32}.tmp"
    user_file = tmp_path / ".notes.tmp"
    temp_file.touch()
    user_file.touch()
    with RunDirectory.parse(tmp_path).lock():
        assert (temp_file.exists(), user_file.exists()) == (False, True)


@pytest.mark.parametrize("stage", STAGE_ORDER)
def test_stage_is_registered(stage):
    assert load_planner(stage).__module__ == f"corpusvec.pipeline.stages.{stage}"


def test_cache_finds_same_settings_newest_first(tmp_path):
    run_directory = RunDirectory.parse(tmp_path)
    identity = {"stage": "parses", "version": 1, "settings": {"model": "a"}}
    outputs = {"a": {}, "b": {"version": 2}, "c": {}, "d": {"settings": {"model": "b"}}}
    for year, (digit, changes) in enumerate(outputs.items(), 2000):
        manifest = identity | changes | {"finished": str(year)}
        write_record(run_directory.root / f"parses/{digit * 16}/_manifest.json", manifest)
    cache = StageCache(run_directory, identity)
    assert [output.folder.name[0] for output in cache.find_outputs(cache.has_same_settings)] == ["c", "a"]


def test_damaged_cached_part_is_a_miss(tmp_path):
    (tmp_path / "part.parquet").write_bytes(b"PAR1 truncated")
    assert read_cached_part(Location.parse(tmp_path / "part.parquet")) == []
