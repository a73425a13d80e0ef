"""A camera file as a flat list of keys, since every tool nests and spells them differently."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from posegauge.errors import InputError
from posegauge.geometry.poses import Floats

_MOST_KEYS, _MOST_DEPTH = 20_000, 12
_LONGEST_LIST = 32
_OPENCV_LAYOUT = {"rows", "cols", "dt", "typeid"}
# These repeat the names of the parameters that they are about.
_UNCERTAINTIES = re.compile("margins|(?<!di)std|sigma|error|uncertaint|deviation|variance")
_TRUTHS = {"true": 1, "false": 0}


@dataclass(frozen=True, eq=False)
class Key:
    """A value under the path of its keys. `numbers` is empty unless it is a number or a small array of them."""

    path: tuple[str, ...]
    numbers: Floats
    text: str = ""

    @cached_property
    def names(self) -> list[str]:
        return [_plain(name) for name in self.path]

    @property
    def label(self) -> str:
        return f"`{'.'.join(self.path)[:100]}`"

    def is_named(self, pattern: str) -> bool:
        return bool(re.fullmatch(pattern, self.names[-1]))


def keys_of(document: Any) -> list[Key]:
    """In the file's order. Values that are null, empty or an uncertainty are left out."""
    keys: list[Key] = []
    pending: list[tuple[tuple[str, ...], Any]] = [((), document)]
    for _ in range(_MOST_KEYS):
        if not pending:
            return keys
        path, node = pending.pop()
        if len(path) > _MOST_DEPTH:
            break
        if isinstance(node, dict):
            pending += reversed(_children(path, node))
        elif (numbers := _numbers(node)) is not None:
            keys += [Key(path or ("matrix",), numbers)] if len(numbers) else []
        elif isinstance(node, list) and all(isinstance(child, dict) for child in node):
            pending += reversed(_children(path, dict(enumerate(node))))
        elif node not in (None, "", "null", "~"):
            keys.append(Key(path or ("matrix",), np.zeros(0), node if isinstance(node, str) else "[...]"))
    raise InputError("camera", "it is too large or too deeply nested", "Give a file with the camera alone")


def _children(path: tuple[str, ...], node: dict[Any, Any]) -> list[tuple[tuple[str, ...], Any]]:
    if "data" in node and not isinstance(node["data"], dict):
        others = {name: child for name, child in node.items() if _plain(name) not in (*_OPENCV_LAYOUT, "data")}
        return [(path, node["data"]), *_children(path, others)]
    return [
        ((*path, *_parts(str(name), child)), child)
        for name, child in node.items()
        if not _UNCERTAINTIES.search(str(name).lower())
    ]


def _parts(name: str, child: Any) -> list[str]:
    """`Camera.fx` is a key inside another. The name of a mapping may be a folder's, and so stays whole."""
    return [name] if isinstance(child, dict) else name.split(".")


def _numbers(node: Any) -> Floats | None:
    cells = [node]
    for _ in range(3):
        cells = [cell for row in cells for cell in (row[: _LONGEST_LIST + 1] if isinstance(row, list) else [row])]
        if len(cells) > _LONGEST_LIST:
            return None
    try:
        return np.array([float(_TRUTHS.get(cell.lower(), cell) if isinstance(cell, str) else cell) for cell in cells])
    except (TypeError, ValueError, OverflowError):
        return None


def _plain(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).lower())
