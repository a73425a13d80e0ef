"""A result folder: summary.json, errors.parquet and, usually, report.html."""

import hashlib
import io
import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path

import polars as pl

from posegauge import limits
from posegauge.errors import InputError
from posegauge.formats.files import expecting, read_bytes, read_json
from posegauge.formats.ledger import separate_run
from posegauge.formats.output import SEAL, SUMMARY, as_written, write_folder
from posegauge.formats.results.format_1 import format_1_outline
from posegauge.formats.results.outlines import departures, outline_of
from posegauge.model.result import RESULT_FORMAT, Result

ERRORS, REPORT = "errors.parquet", "report.html"

_OUTLINE = "posegauge.outline"
_ADDED_ON_WRITING = ("files", SEAL)
_LAYOUT = "the summary that `posegauge evaluate`, `score` or `study` writes"


def save_result(result: Result, folder: str | PathLike[str], more_files: Mapping[str, bytes] | None = None) -> None:
    """Write summary.json, errors.parquet and `more_files`, by name. Only an earlier result is replaced."""
    record = {key: result.summary.get(key) for key in ("format", "kind", "version", "options", "inputs")}
    written = as_written(result.summary)
    outline = outline_of({key: value for key, value in written.items() if key not in _ADDED_ON_WRITING})
    parquet = io.BytesIO()
    result.errors.write_parquet(parquet, metadata={"posegauge": json.dumps(record), _OUTLINE: json.dumps(outline)})
    write_folder(Path(folder), result.summary, {ERRORS: parquet.getvalue(), **(more_files or {})})


def load_result(folder: str | PathLike[str]) -> Result:
    """Read a folder that `save_result` or a command wrote. One that was edited since is refused."""
    folder = Path(folder).parent if Path(folder).name == SUMMARY else Path(folder)
    # A result may be saved over the folder that it came from, so these files do not count as inputs.
    with separate_run():
        return _read_result(folder)


def _read_result(folder: Path) -> Result:
    summary = read_json(folder / SUMMARY, limits.TABLE_BYTES)
    with expecting(folder / SUMMARY, _LAYOUT):
        if summary["format"] > RESULT_FORMAT:
            cause = f"it has format {summary['format']}, and this version reads up to {RESULT_FORMAT}"
            raise InputError(folder / SUMMARY, cause, "Upgrade posegauge")
        digest = summary["files"][ERRORS]
    data = read_bytes(folder / ERRORS, 4 * limits.TABLE_BYTES)
    if hashlib.sha256(data).hexdigest() != digest:
        raise InputError(folder / ERRORS, f"it is not the file that {SUMMARY} describes", "Run the evaluation again")
    with expecting(folder / SUMMARY, _LAYOUT):
        if summary["format"] == 1:
            outline = format_1_outline(summary)
        else:
            outline = json.loads(pl.read_parquet_metadata(io.BytesIO(data))[_OUTLINE])
    if departure := next(departures(summary, outline), None):
        raise InputError(folder / SUMMARY, departure, "Undo the edit, or run its command again")
    return Result(summary, pl.read_parquet(io.BytesIO(data)))
