"""Which files a run reads and which it will replace, so that no file is both.

The readers in `files` and the writers in `output` report here, and so no command has to. Files are told apart by
device and inode, which sees through symbolic links, hard links and `..`.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from posegauge.errors import InputError

_Identity: TypeAlias = tuple[int, int]


@dataclass
class _Ledger:
    inputs: set[Path] = field(default_factory=set)
    replaced: dict[_Identity, Path] = field(default_factory=dict)


_of_run: ContextVar[_Ledger | None] = ContextVar("ledger", default=None)
# A script that uses the API does not say where a run ends, so whatever it has read stays an input.
_read_outside_runs: set[Path] = set()


@contextmanager
def separate_run(inputs: Iterable[Path] = ()) -> Iterator[None]:
    """What is read inside counts only against what is written inside. `inputs` may be files or folders."""
    token = _of_run.set(_Ledger({path.absolute() for path in inputs}))
    try:
        yield
    finally:
        _of_run.reset(token)


def note_input(path: Path) -> None:
    ledger = _current()
    ledger.inputs.add(path.absolute())
    if ledger.replaced and (identity := _identity(path)) in ledger.replaced:
        raise _refusal(ledger.replaced[identity])


def note_replaced(paths: Iterable[Path], below: Path | None = None) -> None:
    """Refuse to replace or delete an input. If one of these is read later in the run, that is refused too.

    For files that are written to the folder `below`, an input folder inside it protects all that it holds. An input
    folder around it, such as the working directory, protects only what is read.
    """
    ledger = _current()
    replaced = {identity: path for path in paths if (identity := _identity(path))}
    if not replaced:
        return
    inputs = set(map(_identity, ledger.inputs))
    for identity, path in replaced.items():
        inner_folders = [folder for folder in path.parents if below in folder.parents]
        if identity in inputs or any(_identity(folder) in inputs for folder in inner_folders):
            raise _refusal(path)
    ledger.replaced |= replaced


def _current() -> _Ledger:
    return _of_run.get() or _Ledger(_read_outside_runs)


def _identity(path: Path) -> _Identity | None:
    try:
        status = path.stat()
    except OSError:
        return None
    # Some network drives give every file the inode 0.
    return status.st_dev, status.st_ino or hash(os.path.realpath(path))


def _refusal(path: Path) -> InputError:
    return InputError(path, "it is an input of this run, whose output would replace it", "Write the output elsewhere")
