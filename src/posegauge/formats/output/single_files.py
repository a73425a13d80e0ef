"""Write single files."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TypeAlias

from posegauge.errors import InputError
from posegauge.formats.files import opening
from posegauge.formats.ledger import note_replaced
from posegauge.formats.output.locks import locked_name, require_folder

Ownership: TypeAlias = Callable[[Path], bool]
"""Whether an existing file is still as posegauge wrote it."""
Pieces: TypeAlias = list[bytes | memoryview]
"""A file's content, which may be too large to be worth joining."""


def require_replaceable_files(paths: Iterable[Path], is_own: Ownership) -> None:
    places: list[Path] = []
    for path in paths:
        with opening(path):
            require_folder(path.parent)
            note_replaced([path])
            if os.path.lexists(path) and not (path.is_file() and is_own(path)):
                cause = "it exists, and posegauge did not write it as it is now"
                raise InputError(path, cause, "Move it, or choose another name")
            place = path.resolve()
        if any(place.is_relative_to(other) or other.is_relative_to(place) for other in places):
            raise InputError(path, "another output of this run would overwrite it", "Give each a name of its own")
        places.append(place)


def write_files(files: Mapping[Path, Pieces], is_own: Ownership) -> None:
    """For files that the user names. None arrives until all are ready."""
    require_replaceable_files(files, is_own)
    with ExitStack() as stack:
        # One order for all runs, so that no two wait for each other.
        staged = {path: stack.enter_context(locked_name(path)) for path in sorted(files, key=Path.resolve)}
        for path, pieces in files.items():
            stack.callback(staged[path].unlink, missing_ok=True)
            with opening(path), staged[path].open("wb") as file:
                file.writelines(pieces)
        require_replaceable_files(files, is_own)
        for path in files:
            with opening(path):
                staged[path].replace(path)
