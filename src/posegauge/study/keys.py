"""How an error names the key of a study file that led to it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from posegauge.errors import InputError

_TABLES: dict[str, type[Section]] = {
    "train": Training,
    "grid": Axes,
    "dataset": DatasetSettings,
    "simulation": Simulation,
    "requirement": Required,
}
# The library's parameters that a study sets: those that a table has under the same name, and then the others.
_KEYS = {name: f"{table}.{name}" for table, section in _TABLES.items() for name in section.model_fields} | {
    **{f"units.{file}": f"dataset.units.{file}" for file in get_args(_PoseFile)},
    "units": "dataset.units.FILE",
    "expect.PART": "dataset.expect.PART",
    "dataset": "dataset.path",
    "parts": "parts.path",
    "objects": "parts.objects",
    "part_units": "parts.units",
    "sensor": "grid.cameras",
    "sensors": "grid.cameras",
    "use": "cameras.NAME.use",
    "out": "the cache",
}


class _Key(str):
    """Tells an error's source that is a key from one that is a file."""

    __slots__ = ()


def as_key(name: str, value: object) -> str:
    """How a study spells the library's parameters: `units`, {"robot": "m"} is dataset.units.robot = "m"."""
    if isinstance(value, Mapping):
        return _Key(", ".join(as_key(f"{name}.{inner}", each) for inner, each in value.items()))
    key = _KEYS.get(name.replace("-", "_"))
    text = (key or name) if value is None else f"{key or name} = {json.dumps(value, default=str)}"
    return _Key(text if key else f"{text} (not a key of a study, so correct the file)")


class KeyMistakeError(InputError):
    """A mistake whose source is a key of the study file."""


@contextmanager
def at_key(key: str) -> Iterator[None]:
    """Name the key that led to an error in some other file or value."""
    try:
        yield
    except KeyMistakeError:
        raise
    except InputError as error:
        is_named = isinstance(error.source, _Key) or error.source in key.split(".")
        raise KeyMistakeError(key, error.cause if is_named else f"{error.where}: {error.cause}", error.remedy) from None
