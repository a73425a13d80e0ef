"""A table of poses that posegauge made, and beside it what its format has no columns for."""

import hashlib
from functools import partial
from pathlib import Path

from posegauge.formats.output import file_digest, own_summary, require_replaceable_files, sealed, write_files


def details_file(path: Path) -> Path:
    return path.parent / f"{path.name}.details.json"


def require_own(path: Path) -> None:
    """Only an earlier output that is unchanged may be replaced, and that goes for its details too."""
    require_replaceable_files([path, details_file(path)], partial(_is_own, path))


def write_estimates(path: Path, content: bytes, details: dict[str, object]) -> None:
    described = sealed(details | {"csv_sha256": hashlib.sha256(content).hexdigest()}, indent=None)
    write_files({path: [content], details_file(path): [described]}, partial(_is_own, path))


def _is_own(table: Path, path: Path) -> bool:
    details = own_summary(details_file(table), indent=None) or {}
    return "csv_sha256" in details and (path != table or details["csv_sha256"] == file_digest(table))
