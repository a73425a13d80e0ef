"""The worst cases of an evaluation against its images, as crops with both outlines."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from posegauge.formats.images.reading import png_text
from posegauge.model.backdrop import backdrop
from posegauge.model.capture import View
from posegauge.model.image_figures import PicturedCase, WorstCase
from posegauge.model.part import Part
from posegauge.raycast.overlay import close_up
from posegauge.raycast.silhouettes import PartRenderer


def crops_of(
    cases: Sequence[WorstCase], parts: Mapping[str, Part], view_of: Callable[[str], tuple[View, np.ndarray]]
) -> list[PicturedCase]:
    """`view_of` gives a frame's view, and its camera from that of the poses."""
    crops: list[PicturedCase] = []
    for case in cases:
        (view, own_from_first), mesh = view_of(case["frame"]), parts[case["part"]].mesh
        if mesh is not None and (picture := backdrop(view)) is not None:
            renderer = PartRenderer(mesh)
            poses = case["reference"], case["estimate"]
            drawn = [[(renderer, own_from_first @ np.array(pose))] if pose else [] for pose in poses]
            png = png_text(close_up(picture, view.camera, *drawn))
            crops.append({**case, "png": png})
    return crops
