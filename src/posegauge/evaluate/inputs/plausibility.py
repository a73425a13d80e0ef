"""Refuse lengths that no camera cell has, since they come from a wrong unit."""

import numpy as np

from posegauge.errors import InputError
from posegauge.evaluate.run import Run
from posegauge.geometry.poses import Poses, length
from posegauge.model.pose_formats import MILLIMETRES_PER, UNIT_NAMES

_NEAREST_MM, _FARTHEST_MM = 20.0, 50_000.0
# Diameter over distance. 1/250 is nine pixels across on a 3 megapixel camera.
_SMALLEST, _LARGEST = 1 / 250, 5.0
_SMALLEST_WHEN_STATED = 1 / 2000


def working_range(camera_from_part: Poses) -> float:
    return float(np.median(length(camera_from_part[:, :3, 3])))


def is_plausible_range(camera_from_part: Poses) -> bool:
    return _NEAREST_MM <= working_range(camera_from_part) <= _FARTHEST_MM


def refuse_range(run: Run) -> InputError:
    distance = working_range(run.estimates.camera_from_part)
    guess = "metres read as millimetres (a factor of 1000)" if distance < _NEAREST_MM else "millimetres read as metres"
    return InputError(
        run.estimates.source,
        f"the parts would be {distance:.4g} mm from the camera, which suggests {guess}",
        f"Pass --units estimates={'m' if distance < _NEAREST_MM else 'mm'}, and likewise for each other file in that "
        "unit; or --no-diagnose if the distance is right",
    )


def require_plausible_meshes(run: Run) -> None:
    for kind, rows in run.sightings.rows_by_kind.items():
        part = run.parts[kind]
        if part.mesh is None or part.is_probe:
            continue
        distance = max(working_range(run.sightings.poses[rows]), _NEAREST_MM)
        nearest = min(distance, float(np.median(length(run.sightings.centres[rows]))))
        size = part.mesh.diameter
        if (_SMALLEST_WHEN_STATED if part.unit else _SMALLEST) * nearest <= size <= _LARGEST * distance:
            continue
        in_file = size / MILLIMETRES_PER[part.unit or "mm"]
        fits = [
            f"--part-units {unit} if it is in {UNIT_NAMES[unit]} ({in_file * MILLIMETRES_PER[unit]:.4g} mm across)"
            for unit in ("m", "in", "mm")
            if _SMALLEST_WHEN_STATED <= in_file * MILLIMETRES_PER[unit] / distance <= 1
        ]
        raise InputError(
            part.source or part.name,
            f"the mesh is {size:.4g} mm across, an implausible size for a part {distance:.0f} mm from the camera",
            "Pass " + ", or ".join(fits) if fits else "Export the mesh in millimetres, metres or inches",
        )
