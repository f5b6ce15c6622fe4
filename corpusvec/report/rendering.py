"""The Jinja environment of the reports. Autoescaping covers all text from corpora and file names."""

import json
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template


def load_template(name: str) -> Template:
    """Return the template file `name` of this package."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["format_value"] = _format_value
    environment.filters["format_json"] = lambda value: json.dumps(value, indent=1, ensure_ascii=False)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment.get_template(name)


def _format_value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    if type(value) is int:
        return f"{value:,}"
    return "–" if value is None else str(value)
