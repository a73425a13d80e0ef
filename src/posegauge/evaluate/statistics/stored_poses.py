"""The poses that a table of errors keeps, so that `monitor` can fit two runs together without their files."""

import numpy as np
import polars as pl

from posegauge.geometry.poses import AXES, Floats, Poses, make_poses, rotation_from_vector, vector_from_rotation

ESTIMATE, CARRIER = "estimate", "carrier"
"""camera_from_part as it was given, and mount_from_carrier, where the mount is what holds the camera."""
POSE_COLUMNS = [f"{name}_{axis}" for name in (ESTIMATE, CARRIER) for axis in AXES]


def pose_columns(name: str, poses: Poses) -> dict[str, Floats]:
    """A position and a rotation vector."""
    values = np.hstack([poses[:, :3, 3], np.degrees(vector_from_rotation(poses))])
    return {f"{name}_{axis}": column for axis, column in zip(AXES, values.T, strict=True)}


def stored_poses(name: str, errors: pl.DataFrame) -> Poses:
    values = errors.select(f"{name}_{axis}" for axis in AXES).to_numpy()
    return make_poses(rotation_from_vector(np.radians(values[:, 3:])), values[:, :3])
