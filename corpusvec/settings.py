"""The base class of all settings groups, and the parsing of overrides."""

import copy
import tomllib
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import to_jsonable_python

from corpusvec.errors import CorpusvecError

Overrides = Mapping[str, Any] | Iterable[str]
"""Values by dotted name, where None changes nothing; or `KEY=VALUE` strings as on the command line."""


class Settings(BaseModel):
    """Typed, immutable settings that reject unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def build(cls, values: Mapping[str, Any] | None = None, overrides: Overrides = ()) -> Self:
        """Validate settings.

        Args:
            values: Nested values, as in a TOML file.
            overrides: Replace single values or groups, in order.

        Returns:
            The settings.

        Raises:
            CorpusvecError: If a name is unknown or a value is invalid.
        """
        merged = copy.deepcopy(dict(values or {}))
        for name, value in parse_overrides(overrides).items():
            _set_nested(merged, name, value)
        try:
            return cls.model_validate(merged)
        except ValidationError as error:
            errors = [details for details in error.errors() if details["type"] != "default_factory_not_called"]
            raise CorpusvecError("; ".join(map(cls._format_validation_error, errors))) from None

    @classmethod
    def list_names(cls) -> list[str]:
        """Return the dotted name of every setting."""
        names = []
        for name, field in cls.model_fields.items():
            group = field.annotation
            if isinstance(group, type) and issubclass(group, Settings):
                names += [f"{name}.{child_name}" for child_name in group.list_names()]
            else:
                names.append(name)
        return names

    def list_explicit_names(self) -> list[str]:
        """Return the dotted name of every setting that was set explicitly, even to its default."""
        names = []
        for name, value in self:
            if name in self.model_fields_set:
                is_group = isinstance(value, Settings)
                names += [f"{name}.{child_name}" for child_name in value.list_explicit_names()] if is_group else [name]
        return names

    @classmethod
    def _format_validation_error(cls, details: Mapping[str, Any]) -> str:
        key = ".".join(map(str, details["loc"]))
        value = details["input"]
        if details["type"] != "extra_forbidden":
            cause = details["msg"].removeprefix("Value error, ")
            return cause if isinstance(value, dict) else f"setting {key} = {value!r}: {cause}"
        while isinstance(value, dict) and len(value) == 1:
            [(child_name, value)] = value.items()
            key += f".{child_name}"
        suggestions = get_close_matches(key, cls.list_names(), n=1)
        return f"unknown setting {key}" + (f" (did you mean {suggestions[0]}?)" if suggestions else "")


def parse_overrides(overrides: Overrides) -> dict[str, Any]:
    """Convert overrides to plain values.

    Args:
        overrides: A mapping, whose values may include paths and NumPy numbers; or `KEY=VALUE` strings, whose values
            are TOML or else strings.

    Returns:
        JSON-compatible values by dotted name, in the order in which they apply.

    Raises:
        CorpusvecError: If a string has no `=`.
    """
    if isinstance(overrides, Mapping):
        return {
            name: to_jsonable_python(value, fallback=_convert_unknown_type)
            for name, value in overrides.items()
            if value is not None
        }
    values: dict[str, Any] = {}
    for override in overrides:
        name, separator, text = override.partition("=")
        if not separator:
            raise CorpusvecError(f"a setting must have the form KEY=VALUE, got {override!r}")
        values.pop(name.strip(), None)  # A repeated name applies at its last position.
        values[name.strip()] = _parse_value(text)
    return values


def _convert_unknown_type(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _parse_value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _set_nested(values: dict[str, Any], dotted_name: str, value: Any) -> None:
    *groups, name = dotted_name.split(".")
    for group in groups:
        values = values.setdefault(group, {})
        if not isinstance(values, dict):
            raise CorpusvecError(f"unknown setting {dotted_name}: {group} is a value, not a group of settings")
    values[name] = value
