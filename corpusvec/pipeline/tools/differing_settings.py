"""Finds the settings in which runs differ, from their manifests, so that comparisons can label the vectors."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from corpusvec.files.run_layout import resolve_vectors_location
from corpusvec.pipeline.recipe import Recipe
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import MANIFEST_FILE, StageOutput

# For each stage, the recipe groups from which its stored keys come, in order of precedence. "" is the top level.
_STAGE_GROUPS = {
    "documents": ("documents", "text"),
    "tokens": ("text",),
    "parses": ("parser", ""),
    "pairs": ("contexts",),
    "cooccurrence": ("contexts",),
    "encodings": ("train", "train.distill"),
    "retrofitted": ("retrofit",),
}
# The vectors stage stores the keys of one group, which depends on the method, without their prefix.
_METHOD_GROUPS = {"cbow": "train.sgns", "emf": "train.svd", "kbemf": "train.svd"}
# The values that disable optional stages. They are the defaults for a run that lacks the stage.
_DISABLED_STAGE_SETTINGS = {
    "retrofit.lexicons": [],
    "phrases.find": False,
    "train.teacher": None,
    "train.prior": None,
    "train.contrastive.epochs": 0,
}


def find_differing_settings(paths: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Return, for each of `paths`, its values of the settings that differ. Vectors without a manifest have none."""
    stored = {path: _read_stored_settings(Location.parse(path)) for path in paths}
    runs = [settings for settings in stored.values() if settings]

    def is_different(name: str, value: Any) -> bool:
        return any(run.get(name, value) != value for run in runs)

    return {
        path: {name: value for name, value in settings.items() if is_different(name, value)}
        for path, settings in stored.items()
    }


def _read_stored_settings(location: Location) -> dict[str, Any]:
    """Return the settings that produced the vectors at `location`, by dotted name."""
    directory = resolve_vectors_location(location)
    if not (directory / MANIFEST_FILE).exists():
        return {}
    settings: dict[str, Any] = dict(_DISABLED_STAGE_SETTINGS)
    for manifest in _read_lineage(directory.parent.parent, StageOutput.read(directory).manifest).values():
        stage = manifest["stage"]
        settings |= _resolve_setting_names(stage, manifest["settings"])
        if stage == "phrases":
            settings["phrases.find"] = True
        if stage == "documents":
            files = manifest["files"]
            settings["inputs"] = f"{len(files):,} file(s) of {sum(size for _, size, _ in files):,} bytes"
    return settings


def _read_lineage(run: Location, manifest: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    """Return `manifest` and the manifests of its transitive dependencies that still exist, by stage."""
    lineage = {manifest["stage"]: manifest} if "stage" in manifest else {}
    for stage, key in manifest["needs"].items():
        if stage not in (*lineage, "evaluation", "report") and (run / key / MANIFEST_FILE).exists():
            lineage |= _read_lineage(run, StageOutput.read(run / key).manifest)
    return lineage


def _resolve_setting_names(stage: str, stored: Mapping[str, Any]) -> dict[str, Any]:
    """Key a manifest's settings by their recipe names. Other values, such as library versions, get `stage.key`."""
    groups = _STAGE_GROUPS.get(stage, (stage,))
    if stage == "vectors":
        groups = ("train", _METHOD_GROUPS.get(stored["method"], f"train.{stored['method']}"), "")
    recipe_names = set(Recipe.list_names())

    def resolve_names(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
        for key, value in values.items():
            candidates = (f"{group}.{prefix}{key}".removeprefix(".") for group in groups)
            name = next((candidate for candidate in candidates if candidate in recipe_names), None)
            if name is None and isinstance(value, dict):
                yield from resolve_names(value, f"{prefix}{key}.")
            else:
                yield name or f"{stage}.{prefix}{key}", value

    named = dict(resolve_names(stored))
    if "tokens.joints" in named:
        named["phrases.find"] = named.pop("tokens.joints")
    return named
