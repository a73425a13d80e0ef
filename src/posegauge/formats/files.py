"""Read a user's file, or say why not."""

import hashlib
import json
import math
import os
import re
import stat
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import webencodings

from posegauge import limits
from posegauge.errors import InputError, system_refusal
from posegauge.formats.kinds import refuse_binary, require_text
from posegauge.formats.ledger import note_input

Document: TypeAlias = dict[str, Any]
"""A mapping as it was parsed from a file. Its keys are the file's own, and nothing in it has been checked."""

_AROUND_BYTES = 512
_LARGEST_REAL = 1e100
_LONG_EXPONENT = re.compile(r"[eE]\+?\d{3}")


@contextmanager
def opening(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise system_refusal(error, path) from None


def visible_paths(folder: Path) -> list[Path]:
    """Sorted, and without hidden files, such as those that macOS puts beside each of a user's."""
    with opening(folder):
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def read_bytes(path: Path, most: int) -> bytes:
    note_input(path)
    with opening(path), path.open("rb") as file:
        # The size refuses a file before it is read; the bounded read does so for a pipe.
        size = os.fstat(file.fileno()).st_size
        data = b"" if size > most else file.read(size + 1)
        if len(data) > size:
            data += file.read(most + 1 - len(data))
        if max(size, len(data)) > most:
            raise _too_long(path, most)
    if not data:
        raise InputError(path, "the file is empty", "Check that the export finished")
    return data


def require_size(data: bytes, path: Path, most: int) -> None:
    if len(data) > most:
        raise _too_long(path, most)


def _too_long(path: Path, most: int) -> InputError:
    return InputError(path, f"it is larger than the limit of {most >> 20} MB", "Split or simplify it")


def loose_text(data: bytes) -> str:
    """For text in which only ASCII matters. A controller writes its comments in the code page of its country."""
    return str(webencodings.decode(data, "utf-8", errors="replace")[0]).replace("\r\n", "\n").replace("\r", "\n")


def decode(data: bytes, path: Path) -> str:
    require_text(data, path)
    try:
        return webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        refuse_binary(error.object[max(error.start - _AROUND_BYTES, 0) : error.start + _AROUND_BYTES], path)
        line = error.object[: error.start].count(b"\n") + 1
        cause, remedy = "it is not UTF-8 text", 'Save it as UTF-8 ("CSV UTF-8" in Excel), or as xlsx'
        raise InputError(path, cause, remedy, place=f"line {line}") from None


def read_text(path: Path, most: int = limits.SMALL_FILE_BYTES) -> str:
    return decode(read_bytes(path, most), path)


def read_json(path: Path, most: int = limits.SMALL_FILE_BYTES) -> Any:
    return parse_json(read_text(path, most), path)


def parse_json(text: str, path: Path) -> Any:
    try:
        # Plain `float` keeps the parser on its fast path.
        parse_float = _real_number if _LONG_EXPONENT.search(text) else float
        return json.loads(text, parse_int=_whole_number, parse_float=parse_float)
    except json.JSONDecodeError as error:
        raise InputError(path, f"it is not JSON ({error.msg})", "Correct it", place=f"line {error.lineno}") from None
    except (RecursionError, ValueError):
        raise _too_large(path) from None


def _whole_number(text: str) -> int:
    """Python's integers have no bound, and those of arrays do."""
    if abs(number := int(text)) > limits.WHOLE_NUMBER:
        raise ValueError(text)
    return number


def _real_number(text: str) -> float:
    """One whose square would overflow is read as infinite, which is refused wherever it matters."""
    number = float(text)
    return math.copysign(math.inf, number) if abs(number) > _LARGEST_REAL else number


def read_toml(path: Path) -> Document:
    text = read_text(path)
    try:
        content = tomllib.loads(text, parse_float=_real_number)
        # TOML's integers have 64 bits, which tomllib does not check.
        json.loads(json.dumps(content, default=str), parse_int=_whole_number)
    except tomllib.TOMLDecodeError as error:
        remedy = "Correct it; a path with backslashes needs 'single quotes'"
        raise InputError(path, f"it is not TOML: {error}", remedy) from None
    except (RecursionError, ValueError):
        raise _too_large(path) from None
    return content


def _too_large(path: Path) -> InputError:
    return InputError(path, "its nesting or its numbers are too large", "Keep whole numbers below 19 digits")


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
    """A missing path is refused. A pipe, which cannot be read twice, adds nothing, and nor does a folder."""
    digest = hashlib.sha256()
    for path in paths:
        note_input(path)
        with opening(path):
            if stat.S_ISREG(path.stat().st_mode):
                with path.open("rb") as file:
                    hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()
