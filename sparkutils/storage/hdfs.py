"""HDFS as an Arrow file system, implemented with hdfs-native.

Arrow's HDFS client needs libhdfs and a JVM in every worker, and deletes a file before replacing it. hdfs-native's
fsspec wrapper cannot replace files, and interprets `#` and `?` in a name as URL syntax.
"""

import io
import os
import re
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import pyarrow as pa
from pyarrow import fs

if TYPE_CHECKING:
    from hdfs_native import Client, FileReader, FileStatus, FileWriter

_UMASK_SETTING = "fs.permissions.umask-mode"
_TOKEN_USES_IP_SETTING = "hadoop.security.token.service.use_ip"
SETTING_PREFIXES = (
    "dfs.",
    "fs.defaultFS",
    "fs.viewfs.",
    _UMASK_SETTING,
    "hadoop.rpc.protection",
    "hadoop.security.authentication",
    "hadoop.security.key.provider.path",
    _TOKEN_USES_IP_SETTING,
)
"""The name prefixes of the Hadoop settings that an HDFS client uses."""

_DEFAULT_PORT = 8020
_BUFFER_BYTES = 1 << 16  # Each read is a request to a DataNode.
_JAVA_ERROR = re.compile(r'\w*RPCError\("[\w.$]+", "(.*?)(?:\\n.*)?"\)', re.DOTALL)


def connect(root: str, settings: Mapping[str, str]) -> fs.FileSystem:
    """Open an HDFS file system.

    Args:
        root: `scheme://host`. An empty host means `fs.defaultFS`.
        settings: Hadoop settings by name.

    Returns:
        The file system.

    Raises:
        ValueError: Neither `root` nor `settings` names a host.
        OSError: The client cannot be created.
    """
    from hdfs_native import Client

    if user := os.environ.get("SPARK_USER"):  # YARN's containers mostly run as `yarn`, and act for this user.
        os.environ.setdefault("HADOOP_USER_NAME", user)
    settings = {name: value for name, value in settings.items() if value and name.startswith(SETTING_PREFIXES)}
    url = resolve_url(root, settings)
    if urlsplit(url).port:  # There is no standby NameNode, so time out after about 10 s instead of 3 minutes.
        settings.setdefault("dfs.client.failover.max.attempts", "4")
    with _convert_hdfs_errors(root):
        if url.startswith("viewfs:"):
            links = {name: value for name, value in settings.items() if name.startswith("fs.viewfs.")}
            settings |= {name: _match_token_service(target, settings) for name, target in links.items()}
        client = Client(_match_token_service(url, settings), settings)
    return fs.PyFileSystem(_Handler(client, root, parse_umask(settings.get(_UMASK_SETTING, "022"))))


def resolve_url(root: str, settings: Mapping[str, str]) -> str:
    """Resolve `root` with `settings` as Hadoop does, since hdfs-native treats a host without a port as a name service.

    Raises:
        ValueError: Neither `root` nor `settings` names a host.
    """
    url = urlsplit(root)
    if not url.netloc:
        url = urlsplit(settings.get("fs.defaultFS", ""))
        if url.scheme not in ("hdfs", "viewfs"):
            raise ValueError(
                "specify a host, or set HADOOP_CONF_DIR to a directory whose core-site.xml has fs.defaultFS"
            )
    if url.scheme == "viewfs" or url.port or f"dfs.ha.namenodes.{url.netloc}" in settings:
        return f"{url.scheme}://{url.netloc}"
    return "hdfs://" + settings.get(f"dfs.namenode.rpc-address.{url.netloc}", f"{url.netloc}:{_DEFAULT_PORT}")


def _match_token_service(url: str, settings: Mapping[str, str]) -> str:
    """Replace the NameNode's host name in `url` by its IP address, if this process has delegation tokens.

    Hadoop names a token by the IP address and port, and hdfs-native compares that name with the URL as a string.
    The token of a name service, whose URL has no port, is named by the service instead.
    """
    if "HADOOP_TOKEN_FILE_LOCATION" not in os.environ or settings.get(_TOKEN_USES_IP_SETTING, "").lower() == "false":
        return url
    return re.sub(r"(?<=^hdfs://)[^/:\[]+(?=:\d)", lambda host: socket.gethostbyname(host[0]), url)


def parse_umask(setting: str) -> int:
    """Parse `setting`, which is an octal mask such as `027` or the allowed permissions, such as `u=rwx,g=rx,o=`."""
    if setting.isdigit():
        return int(setting, 8)
    allowed: dict[str, str] = {}
    for user_classes, permissions in re.findall(r"([ugo]+)=([rwx]*)", setting):
        allowed |= dict.fromkeys(user_classes, permissions)
    bits = ["0" if permission in allowed.get(user_class, "") else "1" for user_class in "ugo" for permission in "rwx"]
    return int("".join(bits), 2)


@contextmanager
def _convert_hdfs_errors(url: str) -> Iterator[None]:
    """Raise an `OSError` that names `url`. hdfs-native's errors contain a Java stack trace or omit the path."""
    try:
        yield
    except (RuntimeError, OSError) as error:
        java_error = _JAVA_ERROR.fullmatch(str(error))
        error_type = type(error) if isinstance(error, OSError) else OSError
        cause = java_error[1].replace('\\"', '"') if java_error else error
        if str(error).startswith("GSSAPIError"):
            cause = f"Kerberos authentication failed: run kinit, or check this job's delegation tokens. {cause}"
        raise error_type(f"{url}: {cause}") from None


class _Reader(io.RawIOBase):
    """Wraps hdfs-native's reader, which has no `readinto` and panics on a seek past the end."""

    def __init__(self, file: "FileReader", url: str) -> None:
        self._file = file
        self._url = url
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        size = max(0, min(len(buffer), self._file.size - self._position))
        if size:
            with _convert_hdfs_errors(self._url):
                buffer[:size] = self._file.read_range(self._position, size)
        self._position += size
        return size


class _Writer(io.RawIOBase):
    def __init__(self, file: "FileWriter", url: str) -> None:
        self._file = file
        self._url = url

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        with _convert_hdfs_errors(self._url):
            return self._file.write(bytes(content))  # Any other buffer would be copied a byte at a time.

    def close(self) -> None:
        if not self.closed:
            super().close()
            with _convert_hdfs_errors(self._url):
                self._file.close()


def _to_file_info(status: "FileStatus") -> fs.FileInfo:
    file_type, size = (fs.FileType.Directory, None) if status.isdir else (fs.FileType.File, status.length)
    return fs.FileInfo(status.path, file_type, size=size, mtime_ns=status.modification_time * 10**6)


class _Handler(fs.FileSystemHandler):
    """Implements the file system operations that `Location` uses."""

    def __init__(self, client: "Client", root: str, umask: int) -> None:
        self._client = client
        self._root = root
        self._umask = umask

    def get_type_name(self) -> str:
        return "hdfs"

    def normalize_path(self, path: str) -> str:
        return path

    def get_file_info(self, paths: list[str]) -> list[fs.FileInfo]:
        return [self._get_path_info(path) for path in paths]

    def _get_path_info(self, path: str) -> fs.FileInfo:
        with _convert_hdfs_errors(self._root + path):
            try:
                return _to_file_info(self._client.get_file_info(path))
            except FileNotFoundError:
                pass
            except RuntimeError as error:
                if "is not a directory" not in str(error):  # HDFS raises this for a path below a file.
                    raise
        return fs.FileInfo(path, fs.FileType.NotFound)

    def get_file_info_selector(self, selector: fs.FileSelector) -> list[fs.FileInfo]:
        if selector.allow_not_found and self._get_path_info(selector.base_dir).type == fs.FileType.NotFound:
            return []
        with _convert_hdfs_errors(self._root + selector.base_dir):
            statuses = list(self._client.list_status(selector.base_dir, selector.recursive))
        return [_to_file_info(status) for status in statuses if status.path != selector.base_dir]

    def create_dir(self, path: str, recursive: bool) -> None:
        with _convert_hdfs_errors(self._root + path):
            self._client.mkdirs(path, 0o777 & ~self._umask, recursive)

    def delete_dir(self, path: str) -> None:
        with _convert_hdfs_errors(self._root + path):
            self._client.delete(path, recursive=True)

    def delete_file(self, path: str) -> None:
        with _convert_hdfs_errors(self._root + path):
            self._client.delete(path)

    def move(self, source: str, target: str) -> None:
        """Rename in one atomic NameNode operation, so that `target` is never missing."""
        with _convert_hdfs_errors(self._root + target):
            self._client.rename(source, target, overwrite=True)

    def open_input_file(self, path: str) -> pa.NativeFile:
        with _convert_hdfs_errors(self._root + path):
            reader = _Reader(self._client.read(path), self._root + path)
        return pa.PythonFile(io.BufferedReader(reader, _BUFFER_BYTES), "r")

    open_input_stream = open_input_file

    def open_output_stream(self, path: str, metadata: object) -> pa.NativeFile:
        from hdfs_native import WriteOptions

        options = WriteOptions(permission=0o666 & ~self._umask, overwrite=True, create_parent=False)
        with _convert_hdfs_errors(self._root + path):
            writer = _Writer(self._client.create(path, options), self._root + path)
        return pa.PythonFile(io.BufferedWriter(writer, _BUFFER_BYTES), "w")

    def _raise_unsupported(self, *arguments: object, **options: object) -> None:
        raise NotImplementedError

    copy_file = delete_dir_contents = delete_root_dir_contents = open_append_stream = _raise_unsupported
