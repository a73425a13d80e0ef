"""Which distances and mesh sizes a camera cell can have. Any other comes from a wrong unit."""

import numpy as np

from posegauge.errors import InputError
from posegauge.geometry.poses import Poses, length
from posegauge.model.part import Part
from posegauge.parameters import parameter

NEAREST_MM, FARTHEST_MM = 20.0, 50_000.0
# Size over distance. 1/250 is nine pixels across on a 3 megapixel camera, and a mesh in metres is under 1/1000.
SMALLEST_SHARE, SMALLEST_SHARE_IN_BOP, SMALLEST_SHARE_IF_STATED = 1 / 250, 1 / 700, 1 / 2000
_LARGEST_SHARE = 5
_SMALLEST_MM, _SMALLEST_MM_IF_STATED = 8, 1


def working_range(camera_from_part: Poses) -> float:
    return float(np.median(length(camera_from_part[:, :3, 3])))


def is_plausible_range(camera_from_part: Poses) -> bool:
    return NEAREST_MM <= working_range(camera_from_part) <= FARTHEST_MM


def suits_distance(size_mm: float, origin_mm: float, centre_mm: float, smallest_share: float) -> bool:
    """The distances are from the camera to the mesh's origin and to its centre, which may lie far apart."""
    return smallest_share * min(origin_mm, centre_mm) <= size_mm <= _LARGEST_SHARE * origin_mm


def require_plausible_size(part: Part, largest_mm: float, purpose: str = "") -> None:
    """For a part that has no poses to be held against."""
    if part.mesh and not (_SMALLEST_MM_IF_STATED if part.unit else _SMALLEST_MM) <= part.mesh.diameter <= largest_mm:
        cause = f"the mesh is {part.mesh.diameter:.4g} mm across, an implausible size {purpose}".rstrip()
        raise InputError(part.source or part.name, cause, f"Pass {parameter('part_units', 'm')}, in or mm")
