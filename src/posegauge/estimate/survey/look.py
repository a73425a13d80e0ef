"""How a camera turns light into pixel values, which the fit finds out along with the poses."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from posegauge.estimate.survey.options import PROFILES
from posegauge.geometry.poses import Floats

LOOK = 2
"""Its terms are the change of its bend, and the logarithm of its blur over the usual one."""

_BENDS, _BLURS_PX, _LIGHTS = (-3.0, 6.0), (0.3, 4.0), (1e-4, 1.5)
# With this factor, the curve changes about as fast with the bend on both sides of 0.
_LOG_GAMMA_PER_BEND = 0.3
_LEAST_SHOULDER = 0.01


@dataclass(frozen=True)
class Look:
    """A value v in 0..1 means the light expm1(shoulder * v ** gamma), scaled to end at 1.

    A `bend` of 0 is a gamma of 2, which is about sRGB. Below that the gamma sinks to a linear sensor's, and above it a
    shoulder compresses the highlights, as a tone map does.
    """

    bend: float
    blur_px: float

    @classmethod
    def of(cls, terms: Floats) -> Self:
        bend, blur_px = PROFILES.bend + terms[0], PROFILES.blur_px * np.exp(terms[1])
        return cls(float(np.clip(bend, *_BENDS)), float(np.clip(blur_px, *_BLURS_PX)))

    @property
    def terms(self) -> Floats:
        return np.array([self.bend - PROFILES.bend, np.log(self.blur_px / PROFILES.blur_px)])

    @property
    def _shoulder(self) -> float:
        return max(self.bend, _LEAST_SHOULDER)

    def light(self, values: np.ndarray) -> np.ndarray:
        gamma = 2 * float(np.exp(_LOG_GAMMA_PER_BEND * min(self.bend, 0)))
        return np.expm1(self._shoulder * np.maximum(values, 0) ** gamma) / float(np.expm1(self._shoulder))

    def by_bend(self, blur: Floats, sharp: Floats) -> Floats:
        """How the light `blur @ sharp` seems to change with the bend. Under a wrong curve it does not mix linearly."""
        sharp = np.clip(sharp, *_LIGHTS)
        return blur @ self._change(sharp) - self._change(blur @ sharp)

    def _change(self, light: Floats) -> Floats:
        """Without its part in proportion to the light, which does mix linearly."""
        if self.bend < 0:
            return _LOG_GAMMA_PER_BEND * light * np.log(light)
        top = float(np.expm1(self._shoulder))
        return np.log1p(top * light) / self._shoulder * (light + 1 / top)
