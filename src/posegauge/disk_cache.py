"""Work that is kept on the disk. An entry appears whole, and one that is damaged later counts as absent."""

import io
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from posegauge.errors import system_refusal

Content = TypeVar("Content")


def recall(path: Path, read: Callable[[BinaryIO], Content]) -> Content | None:
    # A damaged file can raise nearly anything, and an archive's checksums see to it that it does.
    with suppress(Exception), path.open("rb") as file:
        return read(file)
    return None


def keep(path: Path, write: Callable[[BinaryIO], object]) -> None:
    content = io.BytesIO()
    write(content)
    write_whole(path, content.getvalue())


def write_whole(path: Path, content: bytes, staging: Path | None = None) -> None:
    """For files that posegauge names itself, in a cache or a locked folder. A kill leaves the old or the new one."""
    staging = staging or path.with_name(f".posegauge-{uuid.uuid4().hex}")
    try:
        for each in (path, staging):
            each.parent.mkdir(parents=True, exist_ok=True)
        try:
            staging.write_bytes(content)
            staging.replace(path)
        finally:
            staging.unlink(missing_ok=True)
    except OSError as error:
        raise system_refusal(error, path) from None
