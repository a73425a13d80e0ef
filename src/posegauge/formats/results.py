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
from posegauge.formats.output import SUMMARY, write_folder
from posegauge.model.result import RESULT_FORMAT, Result

ERRORS, REPORT = "errors.parquet", "report.html"


def save_result(result: Result, folder: str | PathLike[str], more_files: Mapping[str, bytes] | None = None) -> None:
    record = {key: result.summary.get(key) for key in ("format", "kind", "version", "options", "inputs")}
    parquet = io.BytesIO()
    result.errors.write_parquet(parquet, metadata={"posegauge": json.dumps(record)})
    write_folder(Path(folder), result.summary, {ERRORS: parquet.getvalue(), **(more_files or {})})


def load_result(folder: str | PathLike[str]) -> Result:
    folder = Path(folder).parent if Path(folder).name == SUMMARY else Path(folder)
    # A result may be saved over the folder that it came from, so these files do not count as inputs.
    with separate_run():
        return _read_result(folder)


def _read_result(folder: Path) -> Result:
    summary = read_json(folder / SUMMARY, limits.TABLE_BYTES)
    with expecting(folder / SUMMARY, "the summary that `posegauge evaluate` or `score` writes"):
        if summary["format"] > RESULT_FORMAT:
            cause = f"it has format {summary['format']}, and this version reads up to {RESULT_FORMAT}"
            raise InputError(folder / SUMMARY, cause, "Upgrade posegauge")
        digest = summary["files"][ERRORS]
    data = read_bytes(folder / ERRORS, 4 * limits.TABLE_BYTES)
    if hashlib.sha256(data).hexdigest() != digest:
        raise InputError(folder / ERRORS, f"it is not the file that {SUMMARY} describes", "Run the evaluation again")
    return Result(summary, pl.read_parquet(io.BytesIO(data)))
