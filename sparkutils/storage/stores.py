"""Opens HDFS and object stores with pyarrow, using the settings from Spark and from the environment."""

import os
from collections.abc import Callable, Mapping
from functools import cache
from urllib.parse import urlsplit

import pyarrow as pa
from pyarrow import fs

from sparkutils.errors import JobError
from sparkutils.storage import hdfs, s3
from sparkutils.storage.site_settings import read_site_settings

StoreSettings = Mapping[str, str]

_HADOOP_PREFIX = "spark.hadoop."
_STORE_VARIABLES = (
    "AWS_ENDPOINT_URL",
    "AWS_DEFAULT_REGION",
    "AWS_REGION",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AZURE_STORAGE_KEY",
    "AZURE_STORAGE_ENDPOINT",
    "STORAGE_EMULATOR_HOST",
)
_SITE_PREFIXES = (*hdfs.SETTING_PREFIXES, s3.SETTING_PREFIX, "fs.azure.account.key")
_SITE_ERROR = "site configuration error"
"""The key of the reason why Hadoop's files are unreadable, which must not fail a run on local files."""

_driver_settings: dict[str, str] = {}


def get_store_settings() -> dict[str, str]:
    """Return Hadoop's file system settings and the stores' environment variables. A task gets the driver's."""
    from sparkutils.spark_settings import get_spark_settings

    hadoop_settings = {
        key.removeprefix(_HADOOP_PREFIX): value
        for key, value in get_spark_settings().items()
        if key.startswith(_HADOOP_PREFIX)
    }
    prefixes = ("fs.", *hdfs.SETTING_PREFIXES)
    store_settings = {key: value for key, value in hadoop_settings.items() if key.startswith(prefixes)}
    variables = {name: os.environ[name] for name in _STORE_VARIABLES if os.environ.get(name)}
    try:
        site_settings = read_site_settings(_SITE_PREFIXES)
    except ValueError as error:
        site_settings = {_SITE_ERROR: str(error)}
    return variables | site_settings | store_settings | _driver_settings


def use_driver_settings(settings: StoreSettings) -> None:
    """Make this worker process use the driver's store `settings`."""
    if settings != _driver_settings:
        _driver_settings.clear()
        _driver_settings.update(settings)
        open_filesystem.cache_clear()


def _open_gcs(bucket: str, settings: StoreSettings) -> fs.FileSystem:
    if emulator := settings.get("STORAGE_EMULATOR_HOST"):
        url = urlsplit(emulator if "://" in emulator else f"http://{emulator}")
        return fs.GcsFileSystem(anonymous=True, scheme=url.scheme, endpoint_override=url.netloc)
    return fs.GcsFileSystem()


def _open_azure(authority: str, settings: StoreSettings) -> fs.FileSystem:
    host = authority.partition("@")[2]
    account, _, domain = host.partition(".dfs.")
    if not domain:
        raise ValueError("the URL must have the form abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH")
    options = {"blob_storage_authority": f".blob.{domain}", "dfs_storage_authority": f".dfs.{domain}"}
    if endpoint := settings.get("AZURE_STORAGE_ENDPOINT"):
        url = urlsplit(endpoint)
        options = {f"{api}_storage_authority": url.netloc for api in ("blob", "dfs")}
        options |= {f"{api}_storage_scheme": url.scheme for api in ("blob", "dfs")}
    key = settings.get(f"fs.azure.account.key.{host}") or settings.get("fs.azure.account.key")
    return fs.AzureFileSystem(account, account_key=key or settings.get("AZURE_STORAGE_KEY"), **options)


OBJECT_STORES: dict[str, Callable[[str, StoreSettings], fs.FileSystem]] = {
    **dict.fromkeys(("s3", "s3a", "s3n"), s3.connect),
    **dict.fromkeys(("gs", "gcs"), _open_gcs),
    **dict.fromkeys(("abfss", "abfs"), _open_azure),
}
HADOOP_SCHEMES = ("hdfs", "viewfs")


@cache
def open_filesystem(root: str) -> fs.FileSystem:
    """Return the cached file system for `root`, which is `scheme://authority`, or empty for the local disk.

    Raises:
        JobError: The file system cannot be opened.
    """
    if not root:
        return fs.LocalFileSystem()
    scheme, _, authority = root.partition("://")
    settings = get_store_settings()
    if _SITE_ERROR in settings:  # Without the site's endpoint, requests could go to the wrong server.
        raise JobError(f"{root} cannot be opened: {settings[_SITE_ERROR]}")
    try:
        if scheme in OBJECT_STORES:
            return OBJECT_STORES[scheme](authority, settings)
        return hdfs.connect(root, settings)
    except (pa.ArrowException, ValueError, OSError) as error:
        raise JobError(f"{root} cannot be opened: {error}") from None
