"""Files and directories on a local disk, HDFS or an object store, with one interface for the driver and tasks."""

import os
import posixpath
import re
import shutil
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath

import pyarrow as pa
from pyarrow import fs

from sparkutils.errors import JobError, convert_disk_full_errors, convert_os_errors, redact_credentials
from sparkutils.storage.stores import HADOOP_SCHEMES, OBJECT_STORES, open_filesystem
from sparkutils.temporary import open_temporary_directory

_TEMP_FILE_NAME = re.compile(r"\..+\.[0-9a-f]{32}\.tmp", re.DOTALL)
_URL = re.compile(r"(?P<scheme>[a-z][a-z0-9+]+):(?=/)(//(?P<host>[^/]*))?(?P<path>.*)", re.DOTALL | re.IGNORECASE)
_DBFS_MOUNT = "/dbfs"
_COPY_THREAD_COUNT = 4
_COPY_BLOCK_BYTES = 1 << 25


@dataclass(frozen=True, order=True)
class Location:
    """A picklable path on any supported file system. Failed file operations raise `StorageError`.

    Attributes:
        root: `scheme://host`, or an empty string for the local disk.
        path: The absolute path within that file system.
    """

    root: str
    path: str

    @classmethod
    def parse(cls, name: "str | os.PathLike[str] | Location") -> "Location":
        """Parse a local path or a URL.

        Args:
            name: The path or URL. A local path is made absolute, and `~` is expanded.

        Returns:
            The location.

        Raises:
            JobError: `name` is not a path, contains credentials or a null character, or has an unsupported scheme.
        """
        if not isinstance(name, str | os.PathLike | Location):
            raise JobError(f"a path must be a string or os.PathLike, got {type(name).__name__}")
        text = os.fsdecode(name) if isinstance(name, os.PathLike) else str(name)
        if "\0" in text:
            raise JobError(f"the path {redact_credentials(text)!r} contains a null character")
        url_match = _URL.fullmatch(text)
        if not url_match:
            return cls("", os.path.abspath(os.path.expanduser(text)))
        scheme = url_match["scheme"].lower()
        host = url_match["host"] or ""
        path = url_match["path"]
        if redact_credentials(text) != text:
            raise JobError(f"{redact_credentials(text)}: give credentials in Spark's settings or the environment")
        if isinstance(name, PurePath) and scheme != "file":
            raise JobError(f"{text}: pass a URL as a string, since a Path drops one of its slashes")
        if scheme == "file" and host in ("", "localhost"):
            return cls.parse(path or "/")
        if scheme == "dbfs" and not host and os.path.isdir(_DBFS_MOUNT):
            return cls.parse(_DBFS_MOUNT + path)
        if scheme in HADOOP_SCHEMES or (scheme in OBJECT_STORES and host):
            return cls(f"{scheme}://{host}", posixpath.normpath(f"/{path.lstrip('/')}").rstrip("/"))
        if scheme == "dbfs":
            raise JobError(f"{text}: {_DBFS_MOUNT} is not mounted")
        forms = "/PATH, file:///PATH, hdfs://[HOST]/PATH, s3a://BUCKET/PATH, gs://BUCKET/PATH or abfss://..."
        raise JobError(f"{text}: a path must have the form {forms}")

    def __str__(self) -> str:
        return self.root + self.path

    def __truediv__(self, name: str) -> "Location":
        return Location(self.root, f"{self.path.rstrip('/')}/{name}")

    @property
    def name(self) -> str:
        """The last path component."""
        return posixpath.basename(self.path)

    @property
    def parent(self) -> "Location":
        """The containing directory. A root is its own parent."""
        return Location(self.root, posixpath.dirname(self.path).rstrip("/") or ("" if self.root else "/"))

    def list_parents(self) -> list["Location"]:
        """Return all ancestor directories, nearest first."""
        return [] if self.parent == self else [self.parent, *self.parent.list_parents()]

    def is_within(self, directory: "Location") -> bool:
        """Return whether this is `directory` or a descendant of it. Symbolic links are not resolved."""
        return f"{self}/".startswith(f"{str(directory).rstrip('/')}/")

    def relative_to(self, directory: "Location") -> str:
        """Return this path relative to its ancestor `directory`."""
        return self.path.removeprefix(directory.path).lstrip("/")

    def resolve(self) -> "Location":
        """Return the canonical location, with symbolic links resolved and the S3 schemes normalized to `s3a`."""
        if self.is_local:
            return Location("", os.path.realpath(self.path))
        return Location(re.sub(r"^s3n?:", "s3a:", self.root), self.path)

    def is_link(self) -> bool:
        """Return whether this is a symbolic link."""
        return self.is_local and os.path.islink(self.path)

    @property
    def is_local(self) -> bool:
        """Whether this is on the local disk."""
        return not self.root

    @property
    def is_object_store(self) -> bool:
        """Whether this is on S3, GCS or Azure, which have neither directories nor a rename."""
        return self.root.partition("://")[0] in OBJECT_STORES

    @property
    def _bucket(self) -> str:
        """The bucket or container, which Arrow expects as the first component of an object store path."""
        return self.root.partition("://")[2].partition("@")[0] if self.is_object_store else ""

    @property
    def _key(self) -> str:
        return self._bucket + self.path or "/"

    @property
    def _fs(self) -> fs.FileSystem:
        return open_filesystem(self.root)

    def get_info(self) -> fs.FileInfo:
        """Return the file type, size and modification time."""
        with convert_os_errors(self):
            return self._fs.get_file_info(self._key)

    def exists(self) -> bool:
        """Return whether a file or directory exists at this location."""
        return bool(self.get_info().type != fs.FileType.NotFound)

    def is_directory(self) -> bool:
        """Return whether this is an existing directory."""
        return bool(self.get_info().type == fs.FileType.Directory)

    def list_children(self, *, recursive: bool = False) -> list["Location"]:
        """Return the sorted entries, with all descendants if `recursive`. A missing directory has none."""
        return list(self.list_with_info(recursive=recursive))

    def list_with_info(self, *, recursive: bool = False) -> dict["Location", fs.FileInfo]:
        """Like `list_children(recursive=recursive)`, but map each entry to its metadata without extra requests."""
        # On GCS, Arrow lists only directories that have a marker object, so derive them from the file paths.
        list_files = not recursive and self._fs.type_name == "gcs"
        with convert_os_errors(self):
            entries = self._fs.get_file_info(fs.FileSelector(self._key, True, recursive=recursive or list_files))
        if list_files:
            entries = [self._get_containing_child(info) for info in entries]
        infos = {info.path.removeprefix(self._bucket): info for info in entries}
        return {Location(self.root, path): infos[path] for path in sorted(infos)}

    def _get_containing_child(self, info: fs.FileInfo) -> fs.FileInfo:
        name, slash, _ = info.path.removeprefix(f"{self._key}/").partition("/")
        return fs.FileInfo(f"{self._key}/{name}", fs.FileType.Directory) if slash else info

    def open(self) -> pa.NativeFile:
        """Open the file for random-access binary reading."""
        with convert_os_errors(self):
            return self._fs.open_input_file(self._key)

    def open_decompressed(self) -> pa.NativeFile:
        """Open the file for sequential binary reading, decompressing it according to its extension."""
        with convert_os_errors(self):
            return self._fs.open_input_stream(self._key, "gzip" if self.name.endswith(".tgz") else "detect")

    def read(self) -> bytes:
        """Return the file's content."""
        with convert_os_errors(self), self.open() as file:
            return bytes(file.read())

    @contextmanager
    def create(self) -> Iterator[pa.NativeFile]:
        """Yield a stream that replaces the file atomically on success, so a killed task leaves no partial file."""
        self.parent.create_directory()
        with ExitStack() as stack:
            # An upload is atomic, but Arrow cannot abort one, and a remote move is a copy limited to 5 GiB.
            # The temporary file for an object store is therefore local.
            temp_directory = (
                Location.parse(stack.enter_context(open_temporary_directory())) if self.is_object_store else self.parent
            )
            temp_file = temp_directory / f".{self.name[:40]}.{uuid.uuid4().hex}.tmp"
            stack.callback(temp_file.delete)
            with convert_os_errors(self):
                stream = temp_file._fs.open_output_stream(temp_file._key, compression=None)
            with convert_disk_full_errors(temp_directory if self.is_object_store else self), stream:
                yield stream
            temp_file.move_to(self)

    def move_to(self, target: "Location") -> None:
        """Atomically replace the file `target` by this one, which is local or on the same file system.

        The directory of `target` must exist. A file that is uploaded is not deleted.
        """
        if target.root == self.root:
            with convert_os_errors(target):
                self._fs.move(self._key, target._key)
        elif target.is_object_store:
            with ThreadPoolExecutor(1) as pool:  # Ctrl-C in the main thread would commit a partial upload.
                pool.submit(self._copy_file, target).result()
        else:
            with self.open() as source, target.create() as stream:
                shutil.copyfileobj(source, stream, _COPY_BLOCK_BYTES)

    def is_temporary_file(self) -> bool:
        """Whether this is named like the temporary file of `create`, which a killed process leaves behind."""
        return bool(_TEMP_FILE_NAME.fullmatch(self.name))

    def write(self, content: bytes) -> None:
        """Atomically replace the file's content with `content`."""
        with self.create() as stream:
            stream.write(content)

    def create_directory(self) -> None:
        """Create the directory and its parents, except on an object store, where that needs bucket-wide rights."""
        if not self.is_object_store:
            with convert_os_errors(self):
                self._fs.create_dir(self._key)

    def delete(self) -> None:
        """Delete the file or directory tree if it exists. A symbolic link is deleted without its target."""
        with convert_os_errors(self):
            if self.is_link():
                os.unlink(self.path)
            elif self.is_directory():
                try:
                    self._fs.delete_dir(self._key)
                except FileNotFoundError:  # On GCS, Arrow's last step deletes a marker that never existed.
                    if self.exists():
                        raise
            elif self.exists():
                self._fs.delete_file(self._key)

    def copy_to(self, target: "Location") -> None:
        """Copy the files in this directory tree into the directory `target`."""
        target.create_directory()
        names = [file.relative_to(self) for file, info in self.list_with_info(recursive=True).items() if info.is_file]
        with ThreadPoolExecutor(_COPY_THREAD_COUNT) as pool:
            list(pool.map(lambda name: (self / name)._copy_file(target / name), names))

    def _copy_file(self, target: "Location") -> None:
        """Copy block by block, because Arrow's `copy_files` ignores an error in the last step of an upload."""
        target.parent.create_directory()
        with (
            convert_os_errors(target),
            self.open() as source,
            target._fs.open_output_stream(target._key, compression=None) as stream,
        ):
            while (block := source.read_buffer(_COPY_BLOCK_BYTES)).size:
                stream.write(block)
                if block.size == _COPY_BLOCK_BYTES:
                    stream.flush()  # Waits for the upload, so that blocks do not accumulate in memory.

    def localize(self, scratch_directory: Path) -> Path:
        """Return a local path for this directory: its own if it is local, else a copy under `scratch_directory`."""
        if self.is_local:
            return Path(self.path)
        copy_path = scratch_directory / self.path.lstrip("/")
        if not copy_path.exists():
            self.copy_to(Location.parse(copy_path))
        return copy_path

    @contextmanager
    def stage_locally(self, scratch_directory: Path) -> Iterator[Path]:
        """Yield a local directory to write to. A remote one is staged in `scratch_directory`, then uploaded."""
        self.create_directory()
        path = self.localize(scratch_directory)
        yield path
        if not self.is_local:
            Location.parse(path).copy_to(self)
