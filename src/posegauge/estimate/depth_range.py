"""Refuse a data set whose depth, at its stated scale, cannot hold the parts. A search in it would just find nothing."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from posegauge.errors import InputError
from posegauge.estimate.parts.outlines import solid_mesh
from posegauge.imaging.depth import depth_scale_remedy, depth_span
from posegauge.model.capture import View
from posegauge.model.part import Part

_SAMPLED_CAPTURES = 5
# No part is found that is narrower than this in the image, or that is nearer than its own size.
_LEAST_DIAMETER_PX = 15
# Up to here a scene is believed, even if the parts are too small for its camera.
_ORDINARY_RANGE_MM = 3000
# Starts and depth are this many times apart only through a wrong scale, which is a power of ten.
_MOST_RATIO = 3


def require_depth_suits(captures: Sequence[Sequence[View]], parts: Sequence[Part], use: Collection[str]) -> None:
    """Somewhere, the depth must show something at a distance where a part could be found."""
    sizes = [solid_mesh(part).diameter for part in parts]

    def findable(view: View) -> tuple[float, float]:
        return min(sizes), max(max(sizes) * view.camera.matrix[0, 0] / _LEAST_DIAMETER_PX, _ORDINARY_RANGE_MM)

    _require_overlap(captures, use, findable, f"no part of {min(sizes):.4g} mm can be found")


def require_depth_near(captures: Sequence[Sequence[View]], distance_mm: float, use: Collection[str]) -> None:
    """Somewhere, the first view's depth must show something about as far away as the poses are."""
    wanted = distance_mm / _MOST_RATIO, distance_mm * _MOST_RATIO
    firsts = [views[:1] for views in captures]
    _require_overlap(firsts, use, lambda _: wanted, f"the poses, at {distance_mm:.4g} mm, are not")


def _require_overlap(
    captures: Sequence[Sequence[View]], use: Collection[str], wanted: Callable[[View], tuple[float, float]], what: str
) -> None:
    """One capture may show an empty bin or the gripper, so only a sensor that never fits is refused."""
    for sensor in range(max(map(len, captures), default=0) if "depth" in use else 0):
        views = [each[sensor] for each in captures if sensor < len(each) and "depth" in each[sensor].images]
        misfit = None
        for view in views[:: int(np.ceil(len(views) / _SAMPLED_CAPTURES)) or 1]:
            if span := depth_span(view.images["depth"]()):
                nearest, farthest = wanted(view)
                misfit = None if span[1] >= nearest and span[0] <= farthest else span
                if misfit is None:
                    break
        if misfit:
            cause = f"at its scale the scene is {misfit[0]:.0f} to {misfit[1]:.0f} mm away, where {what}"
            raise InputError("depth", cause, f"{depth_scale_remedy()}; and check the unit of the meshes")
