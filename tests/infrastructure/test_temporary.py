import errno
import os
import subprocess
import sys
import tempfile

import pytest

from corpusvec.errors import CorpusvecError
from sparkutils.errors import JobError
from sparkutils.temporary import open_temporary_directory

OWNER = """
from sparkutils.temporary import get_process_directory
(get_process_directory() / "spill").write_text("data")
print(get_process_directory(), flush=True)
input()
"""


@pytest.fixture
def temp_root(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return tmp_path


@pytest.fixture
def owner(temp_root):
    """Another process with a file in a temporary directory."""
    with subprocess.Popen([sys.executable, "-c", OWNER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(bytes(temp_root))
        yield process
        process.kill()


@pytest.mark.slow
def test_killed_owner_is_cleaned_up(temp_root, owner):
    owner.kill()
    owner.wait()
    assert list(temp_root.glob("*/spill"))
    with open_temporary_directory():
        pass
    assert not list(temp_root.iterdir())


@pytest.mark.slow
def test_live_owner_is_kept(temp_root, owner):
    with open_temporary_directory():
        pass
    assert list(temp_root.glob("*/spill"))


@pytest.mark.slow
def test_process_directory_is_removed_at_exit(temp_root, owner):
    owner.communicate(b"\n")
    assert not list(temp_root.iterdir())


def test_own_live_directory_is_kept(temp_root):
    with open_temporary_directory() as outer, open_temporary_directory():
        assert outer.is_dir()


def test_unrelated_directories_are_kept(temp_root):
    names = {"corpusvec-notes", "corpusvec-0123456789ab.tmp"}
    for name in names:
        (temp_root / name).mkdir()
    with open_temporary_directory():
        pass
    assert {path.name for path in temp_root.iterdir()} == names


@pytest.mark.parametrize(
    "error",
    [
        OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)),
        Exception("No space left on device (os error 28)"),
        JobError("[Errno 28] No space left on device"),
    ],
)
def test_full_disk_names_directory(temp_root, error):
    with pytest.raises(CorpusvecError, match=f"^{temp_root}.*: No space left on device$"), open_temporary_directory():
        raise error
