"""Images and arrays as single files. Each carries a mark with its own hash, and is replaced only while that holds."""

import hashlib
import io
import mmap
import re
import struct
import zlib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np

from posegauge.formats.output import Pieces, require_replaceable_files, write_files

_MARK = b"Software\0posegauge"
# Files of format 1 have a mark without a hash.
_WHOLE_MARK = re.compile(_MARK + rb"(?: ([0-9a-f]{64}))?")
_PNG, _ZIP = b"\x89PNG", b"PK"
_PNG_HEADER_BYTES = 33
_PNG_CHUNK_HEAD_BYTES = 8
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
    np.savez(content, allow_pickle=False, **arrays)
    return content.getvalue()


def _marked(content: bytes) -> Pieces:
    """The mark is a text chunk in a PNG, a comment in a zip, and trailing bytes in the others."""
    mark, view = _MARK + b" " + hashlib.sha256(content).hexdigest().encode(), memoryview(content)
    if content.startswith(_PNG):
        return [view[:_PNG_HEADER_BYTES], _png_chunk(mark), view[_PNG_HEADER_BYTES:]]
    if content.startswith(_ZIP):
        return [view[: -_ZIP_COMMENT_LENGTH.size], _zip_comment(mark)]
    return [content, mark]


def _png_chunk(mark: bytes) -> bytes:
    return struct.pack(">I", len(mark)) + b"tEXt" + mark + struct.pack(">I", zlib.crc32(b"tEXt" + mark))


def _zip_comment(mark: bytes) -> bytes:
    return _ZIP_COMMENT_LENGTH.pack(len(mark)) + mark


def _is_own(path: Path) -> bool:
    status = path.stat()
    return _has_whole_mark(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


# A run looks several times at each file that it will replace. Any edit in between changes the file's `state`.
@lru_cache(maxsize=4)
def _has_whole_mark(path: Path, state: tuple[int, ...]) -> bool:
    """Arrays can be hundreds of megabytes, so the content around the mark is hashed where it lies."""
    if path.stat().st_size == 0:
        return False
    with path.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    is_png, view = data[: len(_PNG)] == _PNG, memoryview(data)
    start = _PNG_HEADER_BYTES + _PNG_CHUNK_HEAD_BYTES if is_png else data.rfind(_MARK)
    if (mark := _WHOLE_MARK.match(data, start)) is None or (not is_png and mark.end() < len(data)):
        return False
    if mark[1] is None:
        return True
    if is_png:
        place, framed = _PNG_HEADER_BYTES, _png_chunk(mark[0])
        rest = view[place + len(framed) :]
    elif data[: len(_ZIP)] == _ZIP:
        place, framed, rest = start - _ZIP_COMMENT_LENGTH.size, _zip_comment(mark[0]), memoryview(_zip_comment(b""))
    else:
        place, framed, rest = start, mark[0], view[:0]
    digest = hashlib.sha256(view[:place])
    digest.update(rest)
    return data[place : place + len(framed)] == framed and digest.hexdigest().encode() == mark[1]
