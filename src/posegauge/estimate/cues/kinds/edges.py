"""Edges in brightness or colour."""

from collections.abc import Mapping

import numpy as np

from posegauge.estimate.cues.cue import Noise
from posegauge.estimate.cues.edge_cue import EdgeCue, smooth_slopes


class ImageEdges(EdgeCue):
    kind = "edges"
    reads = ("rgb", "gray")
    noise = Noise(least_width=0.3, width_per_scatter=1.35, trust=1.0, independent=10)
    least_slope = 0.002
    sure_slope = 0.03
    has_bright_side = shows_clutter = True

    @classmethod
    def picture(cls, images: Mapping[str, np.ndarray]) -> np.ndarray | None:
        """In 0..1, and with one channel unless it has colour."""
        if (picture := super().picture(images)) is None:
            return None
        picture = np.atleast_3d(picture)[..., :3]
        if (picture[::5, ::5] == picture[::5, ::5, :1]).all():
            picture = picture[..., :1]
        top = float(picture.max(initial=0))
        if not np.isfinite(top):
            picture = np.nan_to_num(picture, posinf=0, neginf=0)
            top = float(picture.max())
        return np.divide(picture, np.float32(max(top, 1e-20)), dtype=np.float32)

    def slopes(self) -> tuple[np.ndarray, np.ndarray]:
        # The root evens out the shot noise, so that one threshold serves shadow and highlight.
        return smooth_slopes(np.sqrt(np.abs(self.image)))


CUES = (ImageEdges,)
