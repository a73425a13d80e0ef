"""Images and arrays as single files. Each carries a mark with its own hash, and is replaced only while that holds."""

import hashlib
import io
import re
import struct
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from posegauge.formats.output import require_replaceable_files, write_files

_MARK = b"Software\0posegauge"
# Files of format 1 have a mark without a hash.
_WHOLE_MARK = re.compile(_MARK + rb"(?: ([0-9a-f]{64}))?")
_PNG, _ZIP = b"\x89PNG", b"PK"
_PNG_HEADER_BYTES = 33
_PNG_CHUNK_HEAD_BYTES, _PNG_CHUNK_CHECK_BYTES = 8, 4
_ZIP_COMMENT_LENGTH = struct.Struct("<H")


def require_replaceable(*paths: Path) -> None:
    require_replaceable_files(paths, _is_own)


def write_marked(files: Mapping[Path, bytes]) -> None:
    write_files({path: _marked(content) for path, content in files.items()}, _is_own)


def npy_bytes(array: np.ndarray) -> bytes:
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def npz_bytes(arrays: Mapping[str, np.ndarray]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, array in arrays.items():
            archive.writestr(f"{name}.npy", npy_bytes(array))
    return content.getvalue()


def _marked(content: bytes) -> bytes:
    """The mark is a text chunk in a PNG, a comment in a zip, and trailing bytes in the others."""
    mark = _MARK + b" " + hashlib.sha256(content).hexdigest().encode()
    if content.startswith(_PNG):
        chunk = struct.pack(">I", len(mark)) + b"tEXt" + mark + struct.pack(">I", zlib.crc32(b"tEXt" + mark))
        return content[:_PNG_HEADER_BYTES] + chunk + content[_PNG_HEADER_BYTES:]
    if content.startswith(_ZIP):
        return content[: -_ZIP_COMMENT_LENGTH.size] + _ZIP_COMMENT_LENGTH.pack(len(mark)) + mark
    return content + mark


def _is_own(path: Path) -> bool:
    data = path.read_bytes()
    start = _PNG_HEADER_BYTES + _PNG_CHUNK_HEAD_BYTES if data.startswith(_PNG) else data.rfind(_MARK)
    if (mark := _WHOLE_MARK.match(data, start)) is None:
        return False
    if data.startswith(_PNG):
        content = data[:_PNG_HEADER_BYTES] + data[mark.end() + _PNG_CHUNK_CHECK_BYTES :]
    elif mark.end() < len(data):
        return False
    elif data.startswith(_ZIP):
        content = data[: start - _ZIP_COMMENT_LENGTH.size] + _ZIP_COMMENT_LENGTH.pack(0)
    else:
        content = data[:start]
    return mark[1] is None or _marked(content) == data
