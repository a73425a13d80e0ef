"""Declared symmetries, in IPD's form and in BOP's."""

from pathlib import Path
from typing import Any

import numpy as np

from posegauge import limits
from posegauge.errors import InputError
from posegauge.formats.files import expecting
from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import length, scale_translation
from posegauge.geometry.symmetry.group import Symmetry
from posegauge.model.declarations import about_own_axes
from posegauge.model.poses import checked_poses

_LAYOUT = (
    '"x", "y" and "z", each null or {"mod": degrees} with 0 for any angle; '
    'or BOP\'s "symmetries_discrete" and "symmetries_continuous"'
)
_BOP_KEYS = ("symmetries_discrete", "symmetries_continuous")


def from_symm_file(declared: Any, path: Path, mesh: Mesh | None, millimetres: float) -> Symmetry:
    with expecting(path, _LAYOUT):
        if unknown := sorted(set(declared.keys()) - {*"xyz", *_BOP_KEYS, "ref_pose", "offset"}):
            raise ValueError(f"the key `{unknown[0]}` is unknown")
        if any(key in declared for key in _BOP_KEYS):
            return from_models_info(declared, path, millimetres)
        periods = {index: float(declared[axis]["mod"]) for index, axis in enumerate("xyz") if declared.get(axis)}
        return about_own_axes({index: _order(period) for index, period in periods.items()}, mesh)


def from_models_info(entry: Any, path: Path, millimetres: float) -> Symmetry:
    with expecting(path, _LAYOUT):
        listed = np.reshape(entry.get("symmetries_discrete") or [], (-1, 4, 4))
        if len(listed) > limits.SYMMETRY_ORDER:
            raise InputError(path, f"it lists more than {limits.SYMMETRY_ORDER} rotations", "Declare a continuous axis")
        moves = scale_translation(checked_poses(listed, str(path)), millimetres)
        continuous = entry.get("symmetries_continuous") or []
        axes = np.reshape([each["axis"] for each in continuous], (len(continuous), 3)).astype(float)
        points = np.reshape([each.get("offset", (0, 0, 0)) for each in continuous], axes.shape) * millimetres
        if not (np.isfinite(points).all() and np.isfinite(axes).all() and length(axes).all()):
            raise ValueError("an axis is zero or not finite")
        if len(axes) == 0:
            return Symmetry.generated(list(moves))
        across = np.eye(3) - axes[:, :, None] * axes[:, None] / length(axes)[:, None, None] ** 2
        crossing = np.linalg.lstsq(across.sum(axis=0), np.matvec(across, points).sum(axis=0), rcond=1e-6)[0]
        return Symmetry.generated(list(moves), axes, crossing)


def _order(period_deg: float) -> int | None:
    if period_deg == 0:
        return None
    order = round(360 / period_deg)
    if not 1 <= order <= limits.SYMMETRY_ORDER or abs(order * period_deg - 360) > 0.01 * 360:
        raise ValueError(f"{period_deg:g} degrees does not divide a full turn")
    return order
