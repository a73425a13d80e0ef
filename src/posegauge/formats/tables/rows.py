"""Where the pose stands in rows that have no header, and more cells than a pose."""

from collections.abc import Sequence

import numpy as np

from posegauge.formats.tables.numbers import is_number
from posegauge.geometry.poses import Floats, Mask, length

SAMPLED_ROWS = 100
MOST_LEADING = 2

# Loose enough for numbers that were printed with three decimals.
_SLACK = 0.01
_LARGEST_ANGLE_DEG, _FARTHEST_MM = 720, 1e5
# A first column that rises in this share of the rows may be a count.
_LEAST_ORDERED_SHARE = 0.9
_JOINTS = 6


def is_rigid(entries: Floats) -> bool:
    """Whether 12 or 16 numbers, by rows or by columns, begin as a pose's matrix does."""
    rotation = np.clip(entries[:12].reshape(3, 4)[:, :3], -2, 2)
    return bool(np.abs(rotation @ rotation.T - np.eye(3)).max() < 5 * _SLACK)


def is_unit_quaternion(numbers: Floats) -> Mask:
    return np.abs(length(np.clip(numbers, -2, 2)) - 1) < _SLACK


def as_numbers(rows: Sequence[Sequence[str]]) -> Floats:
    """Roughly, and with NaN for text: enough to tell columns apart."""
    return np.array([[_number(cell) for cell in row] for row in rows])


def pose_starts(numbers: Floats, width: int) -> list[int]:
    """The columns at which a pose of `width` numbers may start. Before it may stand a frame or a time, and a part."""
    spare = numbers.shape[1] - width
    if spare == 0:
        return [0]
    is_whole = (np.isnan(numbers) | (numbers == np.round(numbers))).all(axis=0)
    steps = np.diff(numbers[:, 0])
    is_ordered = len(steps) == 0 or np.mean(steps >= 0) >= _LEAST_ORDERED_SHARE
    is_counter = np.isnan(numbers[:, 0]).all() or (is_whole[0] and np.isin(steps, (0, 1)).all() and steps.any())
    may_lead = [not is_counter, is_whole[0] or is_ordered, (is_whole[0] or is_ordered) and is_whole[1]]
    starts = [
        start
        for start in range(min(spare, MOST_LEADING) + 1)
        if may_lead[start] and _may_be_poses(numbers[:, start:], width, is_whole[start:])
    ]
    # A row ends with its pose, unless it ends with what looks like a speed or a flag.
    ends_with_pose = is_counter or is_whole.all() or not is_whole[-1]
    if spare <= MOST_LEADING and (not starts or (spare in starts and ends_with_pose)):
        return [spare]
    return starts


def _may_be_poses(numbers: Floats, width: int, is_whole: Mask) -> bool:
    """By most rows, so that a damaged one is named later."""
    fits = (np.abs(numbers[:, :width]) < _FARTHEST_MM).all(axis=1)
    if width >= 12:
        fits &= np.array([is_rigid(row) for row in numbers])
    elif width == 7:
        fits &= is_unit_quaternion(numbers[:, 3:7])
    else:
        fits &= (np.abs(numbers[:, 3:6]) <= _LARGEST_ANGLE_DEG).all(axis=1)
        # Any six numbers make a pose, also the start of a quaternion's row, of a matrix's, or of a row of joint angles.
        if numbers.shape[1] > width:
            fits &= ~is_unit_quaternion(numbers[:, 3:7]) | is_whole[6]
        fits &= np.count_nonzero(~is_whole[width:]) < _JOINTS
    return bool(fits.mean() > 0.5)


def _number(cell: str) -> float:
    try:
        return float(cell.replace("\N{MINUS SIGN}", "-").replace(",", "" if "." in cell else "."))
    except ValueError:
        # Thousands separators make it a number that is no count.
        return 0.5 if is_number(cell) else np.nan
