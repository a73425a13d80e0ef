"""Intensity, angle, degree and edges of polarization, side by side."""

import io

import cv2
import numpy as np

from posegauge.imaging.fusion import tone_map
from posegauge.imaging.polarization import Polarization
from posegauge.report.drawing import drawing

_WIDEST = 800


def polarization_picture(light: Polarization) -> bytes:
    """A PNG. Invalid pixels are white, and the angle fades to black where there is little polarization."""
    factor = min(1, _WIDEST / light.s0.shape[1])
    s0, s1, s2, valid, edges = (
        np.asarray(cv2.resize(each, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA), np.float32)
        for each in (light.s0, light.s1, light.s2, light.valid.astype(np.float32), light.edges())
    )
    small = Polarization(s0, s1, s2, valid > 0.5)
    strongest = max(float(np.quantile(small.dolp * small.valid, 0.99)), 0.05)
    panels = (
        ("Intensity, tone-mapped", tone_map(s0), "gray", 1),
        ("Angle (degrees)", np.where(small.valid, np.degrees(small.aolp), np.nan), "hsv", 180),
        ("Degree", np.where(small.valid, small.dolp, np.nan), "viridis", strongest),
        ("Edge cue (per pixel)", edges, "magma", max(float(np.quantile(edges, 0.995)), 1e-3)),
    )
    with drawing(11, 0.8 + 9 * min(s0.shape[0] / s0.shape[1], 2)) as figure:
        for axes, (title, values, colours, top) in zip(figure.subplots(2, 2).flat, panels, strict=True):
            shown = axes.imshow(values, cmap=colours, vmin=0, vmax=top, interpolation="nearest")
            if colours == "hsv":
                axes.imshow(
                    np.zeros_like(s0), cmap="gray", alpha=small.valid * np.clip(1 - 3 * small.dolp / strongest, 0, 1)
                )
            figure.colorbar(shown, shrink=0.8)
            axes.set_title(title)
            axes.set_axis_off()
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=130)
    return picture.getvalue()
