"""Single output files. Each carries a mark, and only a file with that mark is ever replaced."""

import io
import struct
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from posegauge.errors import InputError
from posegauge.formats.files import opening, write_whole

_MARK = b"Software\0posegauge"
_PNG_HEADER = 33
_TAIL = 256


def require_replaceable(path: Path) -> None:
    with opening(path):
        if not path.exists():
            return
        with path.open("rb") as file:
            start = file.read(_TAIL)
            file.seek(max(path.stat().st_size - _TAIL, 0))
            if _MARK not in start + file.read():
                raise InputError(path, "it exists, and posegauge did not write it", "Move it, or choose another name")


def write_marked(files: Mapping[Path, bytes]) -> None:
    """The mark is a text chunk in a PNG, a comment in a zip, and trailing bytes in the others."""
    for path in files:
        require_replaceable(path)
    for path, content in files.items():
        write_whole(path, _marked(content))


def npy_bytes(array: np.ndarray) -> bytes:
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def npz_bytes(arrays: Mapping[str, np.ndarray]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.comment = _MARK
        for name, array in arrays.items():
            archive.writestr(f"{name}.npy", npy_bytes(array))
    return content.getvalue()


def _marked(content: bytes) -> bytes:
    if content.startswith(b"\x89PNG"):
        chunk = struct.pack(">I", len(_MARK)) + b"tEXt" + _MARK + struct.pack(">I", zlib.crc32(b"tEXt" + _MARK))
        return content[:_PNG_HEADER] + chunk + content[_PNG_HEADER:]
    return content if content.endswith(_MARK) else content + _MARK
