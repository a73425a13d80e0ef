"""A hand-eye transform from a one-row table, or from a matrix in text, JSON, YAML or OpenCV's YAML."""

from os import PathLike
from pathlib import Path

import numpy as np

from posegauge.errors import InputError
from posegauge.formats.documents import named_arrays, read_document
from posegauge.formats.tables.conventions import Convention, finished, no_unit, read_poses
from posegauge.formats.tables.headers import split_unit
from posegauge.geometry.poses import make_poses
from posegauge.model.pose_formats import MILLIMETRES_PER, Provenance
from posegauge.model.poses import HandEye
from posegauge.wording import some_of


def read_hand_eye(path: str | PathLike[str], convention: Convention | None = None) -> HandEye:
    """base_from_camera, or gripper_from_camera, in millimetres. `convention` says what the file does not."""
    path, convention = Path(path), convention or Convention()
    if path.suffix.lower() in (".json", ".yml", ".yaml"):
        return _from_document(path, convention)
    table, poses, provenance = read_poses(path, convention, "hand-eye")
    if len(poses) != 1:
        raise InputError(path, f"it holds {len(poses)} poses", "Give the one hand-eye transform", place=table.places[1])
    return HandEye(poses[0], provenance)


def _from_document(path: Path, convention: Convention) -> HandEye:
    document = read_document(path)
    arrays = named_arrays(document)
    matrices = {name: array for name, array in arrays.items() if len(array) in (12, 16)}
    rotations, shifts = ([name for name, array in arrays.items() if len(array) == size] for size in (9, 3))
    if len(matrices) == 1:
        ((name, entries),) = matrices.items()
        pose = np.append(entries, [0, 0, 0, 1])[:16].reshape(4, 4)
    elif not matrices and len(rotations) == len(shifts) == 1:
        name, pose = shifts[0], make_poses(arrays[rotations[0]].reshape(3, 3), arrays[shifts[0]])
    else:
        cause = f"it holds several matrices, {some_of(sorted(matrices))}" if matrices else "it holds no 4 x 4 matrix"
        raise InputError(path, cause, "Give one 4 x 4 matrix, or one 3 x 3 rotation and one translation")
    stated = str(document.get("units") or document.get("unit") or "") if isinstance(document, dict) else ""
    own_unit = convention.unit or split_unit(f"[{stated}]" if stated else name)[1]
    unit = own_unit or convention.default_unit
    if unit not in MILLIMETRES_PER:
        raise no_unit(path, "hand-eye")
    pose[:3, 3] *= MILLIMETRES_PER[unit]
    provenance = Provenance(str(path), unit, is_default_unit=own_unit is None)
    poses, provenance = finished(pose[None], provenance, convention, [f"key `{name}`" if name else "matrix"])
    return HandEye(poses[0], provenance)
