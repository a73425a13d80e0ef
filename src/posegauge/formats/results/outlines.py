"""The keys and types that a summary must have, so that an edited one is refused at load, not halfway through a report.

An outline has its summary's shape, with each value replaced by the name of its type, or by None where any will do.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Any

NUMBER, TEXT = "a number", "text"
_TYPE_NAMES = {bool: "true or false", int: NUMBER, float: NUMBER, str: TEXT, list: "a list", dict: "an object"}


@dataclass(frozen=True)
class Each:
    """An object or a list with any number of entries, which are all alike."""

    container: type
    entry: Any


@dataclass(frozen=True)
class Nullable:
    outline: Any


def outline_of(value: Any) -> Any:
    """Of what `json.loads` gave."""
    if isinstance(value, dict):
        return {key: outline_of(each) for key, each in value.items()}
    return list(map(outline_of, value)) if isinstance(value, list) else _TYPE_NAMES.get(type(value))


def departures(value: Any, outline: Any, place: str = "") -> Iterator[str]:
    """Each way in which the value does not fit, as the cause of an error."""
    if isinstance(outline, Nullable):
        if value is not None:
            yield from departures(value, outline.outline, place)
    elif outline is not None and _TYPE_NAMES.get(type(value)) != _type_name(outline):
        yield f"`{place}` is not {_type_name(outline)}"
    elif isinstance(outline, list) and len(outline) != len(value):
        yield f"`{place}` has {len(value)} entries, not {len(outline)}"
    else:
        for key, inner in _entries(value, outline):
            inner_place = f"{place}.{key}".removeprefix(".")
            if isinstance(value, list) or key in value:
                yield from departures(value[key], inner, inner_place)
            else:
                yield f"the key `{inner_place}` is missing"


def _type_name(outline: Any) -> str:
    if isinstance(outline, str):
        return outline
    return _TYPE_NAMES[outline.container if isinstance(outline, Each) else type(outline)]


def _entries(value: Any, outline: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(outline, Each):
        yield from zip(value if isinstance(value, dict) else range(len(value)), repeat(outline.entry))
    elif isinstance(outline, dict):
        yield from outline.items()
    elif isinstance(outline, list):
        yield from enumerate(outline)
