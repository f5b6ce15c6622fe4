"""Install dependencies that are not on PyPI from conda-forge into this environment, skipping installed ones.

python scripts/install_conda.py models [NAME...]    spaCy models; en_core_web_sm and zh_core_web_sm by default
python scripts/install_conda.py java                a JDK in <environment>/java, unless Java 17 or newer is found
python scripts/install_conda.py program NAME...     any packages, in <environment>/programs
"""

import argparse
import asyncio
import importlib.metadata
import importlib.util
import os
import sys
import sysconfig
import tempfile
from pathlib import Path

import rattler
from rattler.package_streaming import download_and_extract

from sparkutils.errors import JobError
from sparkutils.executors.jvm import check_java_version

CHANNELS = ["conda-forge"]
DEFAULT_MODELS = ["en_core_web_sm", "zh_core_web_sm"]
JAVA_SPEC = "openjdk >=17,<22"  # The releases that Spark 4 supports.


async def install_model(name: str) -> None:
    """Extract the spaCy model `name` without its conda dependencies, which would duplicate Python and spaCy."""
    if importlib.util.find_spec(name):
        return
    spacy_minor_version = ".".join(importlib.metadata.version("spacy").split(".")[:2])
    spec = f"spacy-model-{name} {spacy_minor_version}.*"
    records_by_channel = await rattler.Gateway().query(CHANNELS, ["noarch"], [spec], recursive=False)
    records = [record for channel in records_by_channel for record in channel]
    if not records:
        sys.exit(f"conda-forge has no {spec}. Try: {sys.executable} -m spacy download {name}")
    newest = max(records, key=lambda record: (record.version, record.build_number))
    site_packages = Path(sysconfig.get_path("purelib"))
    with tempfile.TemporaryDirectory(dir=site_packages) as temp_directory:
        await download_and_extract(rattler.Client.default_client(), newest.url, Path(temp_directory), newest.sha256)
        # The package itself moves last, so that an interrupted install does not look finished.
        for entry in sorted(Path(temp_directory, "site-packages").iterdir(), key=lambda entry: entry.name == name):
            if not (site_packages / entry.name).exists():
                entry.rename(site_packages / entry.name)
    print(f"installed {name} {newest.version}")


async def install_environment(specs: list[str], prefix: Path) -> None:
    """Install the conda package `specs` and their dependencies into `prefix`."""
    records = await rattler.solve(CHANNELS, specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)
    print(f"installed {', '.join(specs)} in {prefix}")


async def install_java() -> None:
    """Install a JDK, unless a supported one is available."""
    try:
        check_java_version()
    except JobError:
        await install_environment([JAVA_SPEC], Path(sys.prefix, "java"))


async def install_programs(names: list[str]) -> None:
    """Install the conda packages `names`. Previous requests are repeated, as the installer removes other packages."""
    prefix = Path(sys.prefix, "programs")
    requested_file = prefix / "requested.txt"
    installed = set(requested_file.read_text().splitlines()) if requested_file.exists() else set()
    if not installed.issuperset(names):
        requested = sorted(installed.union(names))
        await install_environment(requested, prefix)
        requested_file.write_text("\n".join(requested))


async def install_dependencies(kind: str, names: list[str]) -> None:
    """Install the dependencies of `kind` (`models`, `java` or `program`) that have the specified `names`."""
    if kind == "java":
        await install_java()
    elif kind == "program":
        await install_programs(names)
    else:
        for name in names or DEFAULT_MODELS:
            await install_model(name)


def main() -> None:
    """Run the script with the command-line arguments."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=["models", "java", "program"], help="the kind of dependency to install")
    parser.add_argument("names", nargs="*", help="spaCy model names or conda package names")
    arguments = parser.parse_args()
    asyncio.run(install_dependencies(arguments.kind, arguments.names))
    # rattler's threads cannot be stopped, and abort if Python shuts down under them (pyo3-async-runtimes issue 40).
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
