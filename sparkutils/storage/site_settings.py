"""Reads the `core-site.xml` and `hdfs-site.xml` that spark-submit would read."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from xml.etree import ElementTree

# In a YARN container, Spark copies the submitter's configuration to the first of these.
_SITE_DIRECTORIES = "__spark_conf__/__hadoop_conf__", "$HADOOP_CONF_DIR", "$YARN_CONF_DIR", "$HADOOP_HOME/etc/hadoop"
_XINCLUDE = "{http://www.w3.org/2001/XInclude}"
_VARIABLE = re.compile(r"\$\{([^${}]+)\}")
_MAX_DEPTH = 20  # Hadoop's limit for nested variables, here also for nested includes.


def read_site_settings(prefixes: tuple[str, ...]) -> dict[str, str]:
    """Read Hadoop's site configuration, with its XIncludes and variables expanded.

    Args:
        prefixes: The name prefixes of the settings to return.

    Returns:
        The values by name. Empty if there is no configuration directory.

    Raises:
        ValueError: A file cannot be read or parsed.
    """
    directory = next(filter(os.path.isdir, map(os.path.expandvars, _SITE_DIRECTORIES)), None)
    files = [Path(directory, name) for name in ("core-site.xml", "hdfs-site.xml")] if directory else []
    settings = dict(entry for file in files if file.exists() for entry in _iter_properties(file, 0))
    return {name: _expand_variables(value, settings) for name, value in settings.items() if name.startswith(prefixes)}


def _iter_properties(file: Path, depth: int) -> Iterator[tuple[str, str]]:
    if depth > _MAX_DEPTH:
        raise ValueError(f"{file} is nested in more than {_MAX_DEPTH} XIncludes")
    try:
        root = ElementTree.parse(file)
    except (OSError, ElementTree.ParseError) as error:
        raise ValueError(f"{file} cannot be read: {error}") from None
    for element in root.iter():
        if element.tag == "property":
            yield element.findtext("name", "").strip(), element.findtext("value", "").strip()
        elif element.tag == f"{_XINCLUDE}include":
            included = file.parent / element.get("href", "").removeprefix("file://")
            if included.exists() or element.find(f"{_XINCLUDE}fallback") is None:
                yield from _iter_properties(included, depth + 1)


def _expand_variables(value: str, settings: Mapping[str, str]) -> str:
    """Expand `${setting}`, `${env.NAME}` and `${env.NAME:-default}`. As in Hadoop, an undefined one is kept."""

    def look_up_variable(match: re.Match[str]) -> str:
        if not match[1].startswith("env."):
            return settings.get(match[1], match[0])
        name, separator, default = match[1].removeprefix("env.").partition(":-")
        return os.environ.get(name) or (default if separator else match[0])

    for _ in range(_MAX_DEPTH):
        value = _VARIABLE.sub(look_up_variable, value)
    return value
