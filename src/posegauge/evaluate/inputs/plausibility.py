"""Refuse lengths that no camera cell has, since they come from a wrong unit."""

import numpy as np

from posegauge.errors import InputError
from posegauge.evaluate.run import Run
from posegauge.geometry.poses import length
from posegauge.model.pose_formats import MILLIMETRES_PER, UNIT_NAMES
from posegauge.model.sizes import (
    NEAREST_MM,
    SMALLEST_SHARE,
    SMALLEST_SHARE_IF_STATED,
    suits_distance,
    working_range,
)
from posegauge.parameters import parameter


def refuse_range(run: Run) -> InputError:
    distance = working_range(run.estimates.camera_from_part)
    guess = "metres read as millimetres (a factor of 1000)" if distance < NEAREST_MM else "millimetres read as metres"
    return InputError(
        run.estimates.source,
        f"the parts would be {distance:.4g} mm from the camera, which suggests {guess}",
        f"Pass {parameter('units', {'estimates': 'm' if distance < NEAREST_MM else 'mm'})}, and likewise for each "
        f"other file in that unit; or {parameter('diagnose', False)} if the distance is right",
    )


def require_plausible_meshes(run: Run) -> None:
    for kind, rows in run.sightings.rows_by_kind.items():
        part = run.parts[kind]
        if part.mesh is None or part.is_probe:
            continue
        distance = max(working_range(run.sightings.poses[rows]), NEAREST_MM)
        size, centre = part.mesh.diameter, float(np.median(length(run.sightings.centres[rows])))
        if suits_distance(size, distance, centre, SMALLEST_SHARE_IF_STATED if part.unit else SMALLEST_SHARE):
            continue
        sizes = {unit: size * MILLIMETRES_PER[unit] / MILLIMETRES_PER[part.unit or "mm"] for unit in ("m", "in", "mm")}
        fits = [
            f"{parameter('part_units', unit)} if it is in {UNIT_NAMES[unit]} ({across:.4g} mm across)"
            for unit, across in sizes.items()
            if SMALLEST_SHARE_IF_STATED <= across / distance <= 1
        ]
        raise InputError(
            part.source or part.name,
            f"the mesh is {size:.4g} mm across, an implausible size for a part {distance:.0f} mm from the camera",
            "Pass " + ", or ".join(fits) if fits else "Export the mesh in millimetres, metres or inches",
        )
