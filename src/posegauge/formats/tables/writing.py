"""Tables of poses as CSV that a spreadsheet opens safely."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from posegauge.geometry.orientations import AngleForm
from posegauge.geometry.poses import Floats, Poses, scale_translation
from posegauge.model.pose_formats import MILLIMETRES_PER, POSE_FORMATS, PoseFormat
from posegauge.model.poses import Estimates, RobotLog

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

_CLEAN = PoseFormat("mm", "XYZW", ("qx", "qy", "qz", "qw"))


def csv_bytes(columns: Mapping[str, ArrayLike]) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which our reader takes off."""
    series = []
    for name, values in columns.items():
        cells = np.asarray(values)
        if cells.dtype.kind in "OU":
            series.append(pl.Series(_as_text(name), [_as_text(str(cell)) for cell in cells], dtype=pl.String))
        else:
            series.append(pl.Series(_as_text(name), cells, nan_to_null=True))
    return pl.DataFrame(series).write_csv(float_precision=9, float_scientific=False).encode()


def pose_cells(poses: Poses, format_name: str | None = None) -> dict[str, Floats]:
    """The columns of poses in the clean form or a vendor's, with units in their names."""
    form = POSE_FORMATS[format_name] if format_name else _CLEAN
    unit = form.unit or "mm"
    if form.orientation is None and form.columns:
        by_columns = scale_translation(poses, 1 / MILLIMETRES_PER[unit]).mT.reshape(-1, 16)
        return dict(zip(form.columns, by_columns.T, strict=True))
    if form.orientation is None:
        names = [f"m{row}{column}_mm" if row < column == 3 else f"m{row}{column}" for row, column in np.ndindex(4, 4)]
        return dict(zip(names, poses.reshape(-1, 16).T, strict=True))
    numbers, suffix = form.orientation.from_rotations(poses), ""
    if isinstance(form.orientation, AngleForm):
        numbers, suffix = np.degrees(numbers) if form.angle_unit == "deg" else numbers, f"_{form.angle_unit}"
    position = {f"{axis}_{unit}": poses[:, index, 3] / MILLIMETRES_PER[unit] for index, axis in enumerate("xyz")}
    return {**position, **{name + suffix: numbers[:, index] for index, name in enumerate(form.columns)}}


def estimates_csv(table: Estimates) -> bytes:
    names = {"frame": table.frames, "time": table.times, "part": table.parts, "instance": table.instances}
    cells = {**names, **pose_cells(table.camera_from_part), "score": table.scores, **table.columns}
    return csv_bytes({name: column for name, column in cells.items() if column is not None})


def robot_csv(log: RobotLog, format_name: str | None = None) -> bytes:
    cells = {"frame": log.frames, "time": log.times, **pose_cells(log.base_from_gripper, format_name), **log.columns}
    return csv_bytes({name: column for name, column in cells.items() if column is not None})


def hand_eye_csv(mount_from_camera: Poses) -> bytes:
    return csv_bytes(pose_cells(mount_from_camera[None]))


def tum_text(poses: Poses) -> bytes:
    """Separated by spaces, as TUM's tools expect. Times count the poses."""
    rows = np.column_stack([np.arange(len(poses)), *pose_cells(poses, "tum").values()])
    return "\n".join(
        ["# time x y z qx qy qz qw", *(" ".join(f"{cell:.9f}" for cell in row) for row in rows), ""]
    ).encode()


def unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell.lstrip("' ").startswith(FORMULA_STARTS) else cell


def _as_text(cell: str) -> str:
    return "'" + cell if cell.lstrip("' ").startswith(FORMULA_STARTS) else cell
