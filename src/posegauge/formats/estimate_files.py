"""A table of poses that posegauge made, and beside it what its format has no columns for."""

import hashlib
from pathlib import Path
from typing import Any

from posegauge import limits
from posegauge.errors import InputError
from posegauge.formats.bop_writing import json_bytes
from posegauge.formats.files import opening, read_json, sha256, write_whole


def details_file(path: Path) -> Path:
    return path.with_name(path.name + ".details.json")


def require_own(path: Path, source: Path | None = None) -> None:
    """Only an earlier output that is unchanged may be replaced."""
    with opening(path):
        if not path.exists():
            return
        if source and path.samefile(source):
            raise InputError(path, "it is the input", "Choose another name")
        known = read_json(details_file(path), limits.TABLE_BYTES) if details_file(path).is_file() else None
        if not (path.is_file() and isinstance(known, dict) and known.get("csv_sha256") == sha256([path])):
            raise InputError(path, "it exists, and is not as posegauge wrote it", "Move it, or choose another name")


def write_estimates(path: Path, content: bytes, details: dict[str, Any]) -> None:
    write_whole(details_file(path), json_bytes(details | {"csv_sha256": hashlib.sha256(content).hexdigest()}))
    write_whole(path, content)
