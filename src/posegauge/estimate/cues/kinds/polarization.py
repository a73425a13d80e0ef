"""Edges in the linear polarization, as a vector that has no wrap, unlike the angle."""

from collections.abc import Mapping

import numpy as np

from posegauge.estimate.cues.cue import Noise
from posegauge.estimate.cues.edge_cue import EdgeCue


class PolarizationEdges(EdgeCue):
    kind = "polarization"
    reads = ("aolp", "dolp")
    noise = Noise(least_width=0.5, width_per_scatter=1.35, trust=0.5, independent=5)
    least_slope = 0.004

    @classmethod
    def picture(cls, images: Mapping[str, np.ndarray]) -> np.ndarray | None:
        if "aolp" not in images:
            return None
        angle, degree = 2 * images["aolp"], images["dolp"]
        return np.stack([degree * np.cos(angle), degree * np.sin(angle)], axis=-1)


CUES = (PolarizationEdges,)
