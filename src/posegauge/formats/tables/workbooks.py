"""The sheets of a workbook as tables of text."""

import io
import re
import zipfile
import zlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO
from xml.parsers import expat

import fastexcel
import polars as pl

from posegauge import limits
from posegauge.errors import InputError

_DIGITS = "0123456789"
_SHEET_START = re.compile(rb"<(\w+:)?worksheet\b")
_HEAD_BYTES = 4096
_MOST_COLUMN_LETTERS = 7
# A rectangle this small loads at once, however empty. In a larger one, a table fills at least this share.
_HARMLESS_CELLS, _LEAST_FILLED = 5_000_000, 0.05


def read_sheets(data: bytes, path: Path) -> dict[str, pl.DataFrame]:
    try:
        if data.startswith(b"PK"):
            _require_small(zipfile.ZipFile(io.BytesIO(data)), path)
        workbook = fastexcel.read_excel(data)
        return {
            name: workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in workbook.sheet_names
        }
    except InputError:
        raise
    except (
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        zlib.error,
        expat.ExpatError,
        EOFError,
        LookupError,
        OSError,
        RuntimeError,
        ValueError,
    ) as error:
        cause = f"it cannot be opened as a workbook ({str(error).partition(chr(10))[0][:200]})"
        raise InputError(path, cause, "Save it again as xlsx without a password, or as CSV") from None


def _require_small(archive: zipfile.ZipFile, path: Path) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far away could exhaust the memory."""
    if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
        cause = f"it unpacks to more than the limit of {limits.WORKBOOK_BYTES >> 20} MB"
        raise InputError(path, cause, "Save it as CSV")
    if "xl/workbook.bin" in archive.namelist():
        raise InputError(path, "it is a binary workbook (xlsb)", "Save it as xlsx, or as CSV")
    cells = 0
    for member in archive.infolist():
        with archive.open(member) as sheet:
            if not _SHEET_START.search(sheet.read(_HEAD_BYTES)):
                continue
            sheet.seek(0)
            extent = _extent_of(sheet)
        cells += extent.cells
        is_stretched = extent.cells > max(_HARMLESS_CELLS, extent.filled / _LEAST_FILLED)
        if is_stretched or cells > limits.WORKBOOK_CELLS:
            cause = f"a sheet reaches to row {extent.rows:,} and column {extent.columns:,}, which is too many cells"
            raise InputError(path, cause, "Delete stray cells, or save the table as CSV")


@dataclass
class _Extent:
    """Of the cells that hold a value. A row or a cell that states no place follows the one before it."""

    rows: int = 0
    columns: int = 0
    filled: int = 0
    _row: int = 0
    _column: int = 0

    @property
    def cells(self) -> int:
        return self.rows * self.columns

    def enter(self, name: str, attributes: dict[str, str]) -> None:
        tag = name.rpartition(":")[2]
        if tag == "c" and (place := attributes.get("r")):
            letters = place.rstrip(_DIGITS)
            self._row, self._column = int(place[len(letters) :]), _column_number(letters)
        elif tag == "c":
            self._column += 1
        elif tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0
        elif tag in ("v", "is"):
            self.rows, self.columns = max(self.rows, self._row), max(self.columns, self._column)
            self.filled += 1


def _extent_of(sheet: IO[bytes]) -> _Extent:
    """From the cells themselves: the dimension that a sheet states is optional, and often wrong."""
    extent, parser = _Extent(), expat.ParserCreate()
    parser.StartElementHandler = extent.enter
    parser.ParseFile(sheet)
    return extent


@lru_cache(maxsize=1024)
def _column_number(letters: str) -> int:
    """A is 1, and AA is 27."""
    places = enumerate(reversed(letters[:_MOST_COLUMN_LETTERS].upper()))
    return sum(26**place * (ord(letter) - ord("A") + 1) for place, letter in places)
