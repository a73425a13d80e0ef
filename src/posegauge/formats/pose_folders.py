"""A folder with one file for each frame, as one table."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from posegauge import limits, progress
from posegauge.errors import InputError
from posegauge.formats.files import opening, visible_paths
from posegauge.formats.tables.conventions import pose_columns
from posegauge.formats.tables.headers import Header
from posegauge.formats.tables.reading import Table, table_of
from posegauge.model.poses import natural_order
from posegauge.wording import some_of

_SUFFIXES = (".txt", ".csv", ".tsv", ".dat", ".pose", ".json", ".yml", ".yaml", ".xml", ".npy", ".npz")
# MegaPose and SAM-6D write one folder for each image.
_IN_SUBFOLDERS = ("outputs/object_data.json", "sam6d_results/detection_pem.json")
_FOUNDATION_POSE = "ob_in_cam"
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_MOST_SERIES = 20
_NOTHING_FOUND = (b"[]", b"{}")


def pose_files_in(folder: Path) -> dict[str, dict[str, Path]]:
    """By the pattern of their names, such as `pose_#.txt`, and then by frame."""
    if (folder / _FOUNDATION_POSE).is_dir():
        folder = folder / _FOUNDATION_POSE
    series: dict[str, dict[str, Path]] = defaultdict(dict)
    for path in sorted(visible_paths(folder), key=lambda path: natural_order(path.name)):
        if path.is_dir():
            for inner in _IN_SUBFOLDERS:
                if (path / inner).is_file():
                    series[f"*/{inner}"][path.name] = path / inner
        elif path.suffix.lower() in _SUFFIXES and _NUMBER.search(path.stem):
            series[_NUMBER.sub("#", path.stem) + path.suffix][path.stem] = path
    return {pattern: _by_frame(paths) for pattern, paths in series.items()}


def folder_table(folder: Path, read: Callable[[Path], Table]) -> Table:
    """A frame is named by the number in which its file's name differs from the others."""
    files = _only_series(folder, read)
    if len(files) > limits.POSE_FILES:
        raise InputError(folder, f"it has more files than the limit of {limits.POSE_FILES:,}", "Join them in a table")
    first: Table | None = None
    rows, places = [], []
    for frame in progress.track(list(files), "Reading pose file"):
        if _is_blank(files[frame]):
            continue
        table = _without_frames(read(files[frame]))
        first = first or table
        if table.header.cells != first.header.cells:
            raise InputError(
                table.path, f"it is written in another form than {first.path.name}", "Write all files alike"
            )
        rows += [(frame, *row) for row in zip(*table.columns, strict=True)]
        places += [f"{files[frame].relative_to(folder)}, {place}" for place in table.places]
    if first is None:
        raise InputError(folder, "none of its files holds a pose", "Check the estimator's output")
    names = list(first.header.cells)
    if first.path.resolve().parent.name == _FOUNDATION_POSE:
        for column in pose_columns(first)[0]:
            names[column] += "" if first.header.units[column] else " [m]"
    return table_of(folder, ["frame", *names], rows, places, first.format)


def _by_frame(paths: dict[str, Path]) -> dict[str, Path]:
    numbers = [_NUMBER.findall(name) for name in paths]
    telling = [column for column in zip(*numbers, strict=False) if len(set(map(float, column))) == len(paths)]
    return dict(zip(telling[-1], paths.values(), strict=True)) if telling else paths


def _only_series(folder: Path, read: Callable[[Path], Table]) -> dict[str, Path]:
    """Beside the poses there may be other numbered files, such as each image's intrinsics."""
    series = pose_files_in(folder)
    if 1 < len(series) <= _MOST_SERIES:
        series = {pattern: files for pattern, files in series.items() if _holds_poses(files, read)} or series
    if len(series) > 1:
        cause = f"it holds several series of files, {some_of([f'`{pattern}`' for pattern in series])}"
        raise InputError(folder, cause, "Put the one that is meant in a folder of its own")
    if not series:
        remedy = "Give a file, or a folder of files such as pose_000.txt, in text, JSON, YAML or NumPy's formats"
        raise InputError(folder, "it is a directory without numbered pose files", remedy)
    return series.popitem()[1]


def _holds_poses(files: dict[str, Path], read: Callable[[Path], Table]) -> bool:
    try:
        return any(len(read(path)) for path in files.values() if not _is_blank(path))
    except InputError:
        return False


def _is_blank(path: Path) -> bool:
    """An empty list is an image in which nothing was found."""
    with opening(path):
        return path.is_file() and path.stat().st_size < 8 and path.read_bytes().strip() in _NOTHING_FOUND


def _without_frames(table: Table) -> Table:
    """A file's name says which frame it is. A tool that sees one image at a time calls each of them 0."""
    column = table.header.role("frame")
    if column is None:
        return table
    if table.has_own_header and len(set(table.columns[column])) > 1:
        raise InputError(table.path, "it holds several frames", "Give this file alone, or one file for each frame")
    cells, columns = list(table.header.cells), list(table.columns)
    del cells[column], columns[column]
    return replace(table, header=Header(cells), columns=columns)
