"""Checks that hold for every command line, so that no command can forget them."""

import os
import re
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from itertools import permutations
from pathlib import Path
from typing import Any

from posegauge import limits
from posegauge.errors import InputError
from posegauge.formats.ledger import separate_run

# Every other path on a command line is an input.
_OUTPUTS = ("out", "mask", "picture")
# In text that a command parses itself, such as a board's size. No name has this many digits in a row.
_ENDLESS_NUMBER = re.compile(r"\d{100}")


def guarding_files(arguments: Namespace) -> AbstractContextManager[None]:
    """Inside it, the paths that the command line names as inputs, and every file that is read, cannot be replaced."""
    paths = [(name, value) for name, value in _values(arguments) if isinstance(value, Path)]
    outputs = {name: Path(os.path.realpath(path)) for name, path in paths if name in _OUTPUTS}
    for first, second in permutations(outputs, 2):
        if outputs[first].is_relative_to(outputs[second]):
            cause = f"{_flag(first)} and {_flag(second)} would overwrite each other"
            raise InputError("command line", cause, "Give each a name of its own")
    return separate_run(path for name, path in paths if name not in _OUTPUTS)


def require_usable_numbers(arguments: Namespace, default_of: Callable[[str], Any]) -> None:
    """Refuse what would overflow before the command's own, narrower check is reached."""
    for name, value in _values(arguments):
        if _is_extreme(value) and value != default_of(name):
            raise InputError(_flag(name), "the number is out of range", "Give a finite one, with fewer digits")
        if name == "seed" and value < 0:
            raise InputError(_flag(name), "it is negative", "Give 0 or more")


def _is_extreme(value: Any) -> bool:
    if isinstance(value, int):
        return abs(value) > limits.WHOLE_NUMBER
    if isinstance(value, float):
        return value != 0 and not 1 / limits.OPTION_NUMBER <= abs(value) <= limits.OPTION_NUMBER
    return isinstance(value, str) and _ENDLESS_NUMBER.search(value) is not None


def _values(arguments: Namespace) -> Iterator[tuple[str, Any]]:
    """Each option's name with each of its values."""
    for name, value in vars(arguments).items():
        yield from ((name, each) for each in _flattened(value) if each is not None)


def _flattened(value: Any) -> list[Any]:
    return [leaf for each in value for leaf in _flattened(each)] if isinstance(value, list | tuple) else [value]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
