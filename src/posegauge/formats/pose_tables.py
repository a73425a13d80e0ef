"""Any file of poses as a table. Its kind is told from its content."""

import re
from dataclasses import replace
from pathlib import Path

from posegauge import limits
from posegauge.errors import InputError
from posegauge.formats.documents.printed import printed_arrays
from posegauge.formats.documents.reading import is_document, parse_document
from posegauge.formats.files import loose_text, read_bytes, require_size
from posegauge.formats.kinds import refuse_known_text
from posegauge.formats.pose_folders import folder_table
from posegauge.formats.programs import language_of, program_table
from posegauge.formats.tables.grids import is_workbook
from posegauge.formats.tables.headers import Header
from posegauge.formats.tables.labelled import alternating_table, is_alternating, printed_table
from posegauge.formats.tables.reading import NoPosesError, Table, read_table
from posegauge.model.choices import require_among
from posegauge.model.pose_formats import POSE_FORMATS, format_parameter
from posegauge.parameters import parameter

# PolyScope puts pages of settings before a script's first pose.
_HEAD_BYTES = 2**17
_PRINTED_ROTATION = re.compile(r"(?i)\b(rotation|r)\b|\br_")
_UR_ROW = re.compile(r"(?<!\w)p\[[-.\d]")


def pose_table(path: Path, sheet: str, format_name: str | None) -> Table:
    """`sheet` is the file's name in options: estimates, truth, robot or hand-eye."""
    require_among(format_parameter(sheet), format_name, POSE_FORMATS)
    if path.is_dir():
        return folder_table(path, lambda file: _file_table(file, sheet, format_name))
    return _file_table(path, sheet, format_name)


def is_pair_file(path: Path) -> bool:
    """Whether it holds both the robot's poses and the target's."""
    if not path.is_file():
        return False
    data = read_bytes(path, limits.TABLE_BYTES)
    head = loose_text(data[:_HEAD_BYTES])
    if is_document(path, data, head):
        from posegauge.formats.pose_lists.tabling import holds_pairs

        return holds_pairs(_document(path, data, "robot"), path)
    return is_alternating(path, data, head)


def _file_table(path: Path, sheet: str, format_name: str | None) -> Table:
    data = read_bytes(path, limits.TABLE_BYTES)
    head = loose_text(data[:_HEAD_BYTES])
    option = parameter(format_parameter(sheet))
    if is_document(path, data, head):
        return _document_table(_document(path, data, sheet), path, sheet)
    if language := language_of(head):
        if format_name not in (None, language.format):
            raise InputError(path, f"it is {language.name}, not `{format_name}`", f"Leave out {option}")
        require_size(data, path, limits.POSE_LIST_BYTES)
        return program_table(path, loose_text(data), language)
    if is_alternating(path, data, head):
        return alternating_table(path, data, sheet)
    if printed := printed_table(path, data, head):
        return printed
    if format_name is None and _UR_ROW.search(head):
        return _ur_table(read_table(path, data, "ur", option))
    try:
        return read_table(path, data, format_name or ("matrix" if sheet == "hand-eye" else None), option)
    except NoPosesError:
        refuse_known_text(data, path)
        if sheet == "hand-eye" and not is_workbook(data) and _PRINTED_ROTATION.search(head):
            return _document_table(printed_arrays(head, path), path, sheet)
        raise


def _document_table(document: object, path: Path, sheet: str) -> Table:
    """Most files are tables, and do without the search through a document, which is slow to import."""
    from posegauge.formats.pose_lists.tabling import document_table

    return document_table(document, path, sheet)


def _ur_table(table: Table) -> Table:
    """Only URScript writes `p[...]`, and in metres."""
    cells = [f"{cell}_m" if cell in ("x", "y", "z") else cell for cell in table.header.cells]
    return replace(table, header=Header(cells), format="ur")


def _document(path: Path, data: bytes, sheet: str) -> object:
    most = limits.DOCUMENT_BYTES if sheet == "hand-eye" else limits.POSE_LIST_BYTES
    require_size(data, path, most)
    return parse_document(data, path, 2 * most)
