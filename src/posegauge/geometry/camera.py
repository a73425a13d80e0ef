"""A pinhole camera with OpenCV's axes, pixel centres and lens distortion."""

import math
from dataclasses import dataclass, field

import numpy as np

from posegauge.geometry.poses import Floats


@dataclass(frozen=True, eq=False)
class Camera:
    """`matrix` is K. `distortion` is k1, k2, p1, p2, k3. The size is 0 where it is not known."""

    matrix: Floats
    width: int = 0
    height: int = 0
    distortion: Floats = field(default_factory=lambda: np.zeros(5))

    @property
    def parameters(self) -> Floats:
        """fx, fy, cx, cy and the distortion."""
        return np.append(self.matrix[[0, 1, 0, 1], [0, 1, 2, 2]], self.distortion)

    def with_parameters(self, parameters: Floats) -> "Camera":
        fx, fy, cx, cy = parameters[:4]
        return Camera(np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), self.width, self.height, parameters[4:])

    def cropped(self, left: int, top: int, width: int, height: int) -> "Camera":
        """A crop is an image with its own camera. It may reach outside this one."""
        return Camera(self.matrix - [[0, 0, left], [0, 0, top], [0, 0, 0]], width, height, self.distortion)

    def scaled(self, factor: float) -> "Camera":
        """The same view with pixels `1 / factor` as large, whose grid starts at the same corner."""
        resize = np.array([[factor, 0, (factor - 1) / 2], [0, factor, (factor - 1) / 2], [0, 0, 1]])
        return Camera(
            resize @ self.matrix, math.ceil(self.width * factor), math.ceil(self.height * factor), self.distortion
        )

    def project(self, points: Floats) -> Floats:
        """Pixels, (..., 2), of points in the camera's frame."""
        plane = points[..., :2] / points[..., 2:]
        if self.distortion.any():
            plane = self._distorted(plane)
        return plane @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def rays(self, pixels: Floats) -> Floats:
        """The points at depth 1, (..., 3), that project to the pixels."""
        plane = seen = (pixels - self.matrix[:2, 2]) @ np.linalg.inv(self.matrix[:2, :2]).T
        for _ in range(40 if self.distortion.any() else 0):
            error = seen - self._distorted(plane)
            plane = plane + error
            if np.abs(error).max(initial=0) < 1e-8:
                break
        return np.concatenate([plane, np.ones_like(plane[..., :1])], axis=-1)

    def _distorted(self, plane: Floats) -> Floats:
        (k1, k2, p1, p2, k3), x, y = self.distortion, plane[..., 0], plane[..., 1]
        squared = x * x + y * y
        radial = 1 + squared * (k1 + squared * (k2 + squared * k3)) + 2 * (p1 * y + p2 * x)
        return np.stack([x * radial + p2 * squared, y * radial + p1 * squared], axis=-1)
