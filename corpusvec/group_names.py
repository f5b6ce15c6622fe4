"""The order of a run's groups, and the selection of groups by a value or a range."""

import re
from collections.abc import Iterable

from corpusvec.errors import CorpusvecError

DATE_GROUP_PATTERN = r"\d{4}(?:-\d\d){0,2}"
"""A year, a month or a day, as `documents.group_by` names them."""

_DIGITS = re.compile(r"(\d+)")
_MAX_LISTED_GROUPS = 12


def sort_groups(groups: Iterable[str]) -> list[str]:
    """Return `groups` in natural order, in which `week2` precedes `week10`."""
    return sorted(groups, key=lambda group: (_split_numbers(group), group))


def resolve_groups(name: str, groups: Iterable[str]) -> list[str]:
    """Select groups by name.

    Args:
        name: A group, a year or month that contains groups, or an inclusive range such as `1954..1978`, of which
            either end may be omitted.
        groups: The groups of a run.

    Returns:
        The selected groups in natural order.

    Raises:
        CorpusvecError: No group is selected, or a range starts or ends inside a group.

    Example:
        >>> resolve_groups("..1954", ["1954-03", "1954-11", "1955-01"])
        ['1954-03', '1954-11']
    """
    groups = sort_groups(groups)
    if not groups:
        raise CorpusvecError(f"cannot select the group {name!r}: the run was made without documents.group_column")
    if name in groups:
        return [name]
    first, separator, last = map(str.strip, name.partition(".."))
    if not separator:
        last = first
    for bound in (first, last):
        if not bound or bound in groups:
            continue
        if not re.fullmatch(rf"\d+|{DATE_GROUP_PATTERN}", bound):
            raise _build_error(bound, groups)
        if any(bound.startswith(f"{group}-") for group in groups):
            raise CorpusvecError(f"{bound} is only part of a group: run again with a shorter documents.group_by")
    selected = [
        group
        for group in groups
        if (not first or _split_numbers(group) >= _split_numbers(first))
        and (not last or _split_numbers(group) <= _split_numbers(last) or _is_in_period(group, last))
    ]
    if not (name.strip() and selected):
        raise _build_error(name, groups)
    return selected


def _split_numbers(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(_DIGITS.split(name))]


def _is_in_period(group: str, period: str) -> bool:
    return group.startswith(f"{period}-") and bool(re.fullmatch(DATE_GROUP_PATTERN, group))


def _build_error(name: str, groups: list[str]) -> CorpusvecError:
    listed = groups if len(groups) <= _MAX_LISTED_GROUPS else [*groups[: _MAX_LISTED_GROUPS - 2], "...", groups[-1]]
    return CorpusvecError(f"there is no group {name!r}: the groups are {', '.join(listed)}")
