"""One writer at a time. The system releases the lock of a run that was killed, and the next run removes its file."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from posegauge.errors import InputError
from posegauge.formats.files import opening
from posegauge.parameters import parameter

LOCK = ".posegauge-lock"

# Long enough for another run to save a result, and short enough to turn a second simulation away at once.
_PATIENCE_S = 3


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Makes the folder if need be, and takes it away again if nothing came of it."""
    with opening(folder):
        require_folder(folder)
        is_new = not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
    try:
        with _locked(folder / LOCK, folder):
            yield
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()


@contextmanager
def locked_name(path: Path) -> Iterator[Path]:
    """For a file or a folder that arrives by one rename. Yields a hidden name beside it, to prepare it under."""
    staging = path.with_name(f".posegauge-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}")
    with opening(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    with _locked(staging.with_suffix(".lock"), path):
        yield staging


def require_folder(folder: Path) -> None:
    """One that can be written to, or made."""
    nearest = next(filter(os.path.lexists, (folder, *folder.parents)), folder)
    if not nearest.is_dir():
        raise InputError(nearest, "it is a file, not a folder", f"Give {parameter('out')} another name")
    if not os.access(nearest, os.W_OK):
        raise InputError(nearest, "it is read-only", "Check its permissions, or write elsewhere")


def is_empty(folder: Path) -> bool:
    """But for its lock, and for what a run was about to write when it was killed."""
    with opening(folder):
        return all(path.name.startswith(".posegauge-") for path in folder.iterdir())


@contextmanager
def _locked(lock_file: Path, guarded: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(lock_file)
    try:
        lock.acquire(_PATIENCE_S)
    except Timeout:
        raise InputError(guarded, "another run is writing to it", "Wait for that one, or write elsewhere") from None
    except OSError as error:
        cause = f"it cannot be written ({(error.strerror or str(error)).lower()})"
        raise InputError(guarded, cause, "Check the path and its permissions") from None
    try:
        yield
    finally:
        # It goes while it is held, so that a waiting run sees it gone and locks a new one. Windows forbids that,
        # and there filelock removes the file itself.
        with suppress(OSError):
            lock_file.unlink()
        lock.release()
