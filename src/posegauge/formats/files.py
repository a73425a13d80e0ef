"""Read a user's file, or say why not."""

import hashlib
import json
import tomllib
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import webencodings

from posegauge import limits
from posegauge.errors import InputError


@contextmanager
def opening(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        raise InputError(error.filename or path, cause, "Check the path and its permissions") from None


def read_bytes(path: Path, most: int) -> bytes:
    with opening(path), path.open("rb") as file:
        # The size refuses a file before it is read; the bounded read does so for a pipe.
        data = b"" if path.stat().st_size > most else file.read(most + 1)
        if max(path.stat().st_size, len(data)) > most:
            raise InputError(path, f"it is larger than the limit of {most >> 20} MB", "Split or simplify it")
    if not data:
        raise InputError(path, "the file is empty", "Check that the export finished")
    return data


def write_whole(path: Path, content: bytes) -> None:
    """A kill leaves the old file or the new one."""
    staging = path.with_name(f".posegauge-{uuid.uuid4().hex}")
    with opening(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            staging.write_bytes(content)
            staging.replace(path)
        finally:
            staging.unlink(missing_ok=True)


def decode(data: bytes, path: Path) -> str:
    try:
        return webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        cause, remedy = "it is not UTF-8 text", 'Save it as UTF-8 ("CSV UTF-8" in Excel), or as xlsx'
        raise InputError(path, cause, remedy, place=f"line {line}") from None


def read_text(path: Path, most: int = limits.SMALL_FILE_BYTES) -> str:
    return decode(read_bytes(path, most), path)


def read_json(path: Path, most: int = limits.SMALL_FILE_BYTES) -> Any:
    text = read_text(path, most)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(path, f"it is not JSON ({error.msg})", "Correct it", place=f"line {error.lineno}") from None
    except (RecursionError, ValueError):
        raise InputError(path, "its nesting or its numbers are too large", "Check that it is the right file") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        remedy = "Correct it; a path with backslashes needs 'single quotes'"
        raise InputError(path, f"it is not TOML: {error}", remedy) from None


@contextmanager
def expecting(path: Path, layout: str) -> Iterator[None]:
    """Turn the errors of indexing into parsed JSON or YAML into one that states the expected layout."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(path, f"the key {error} is missing", f"It should hold {layout}") from None
    except (AttributeError, IndexError, TypeError, ValueError, OverflowError) as error:
        raise InputError(path, f"its content is not as expected ({error})", f"It should hold {layout}") from None


def sha256(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with opening(path):
            digest.update(path.read_bytes() if path.is_file() else b"")
    return digest.hexdigest()
