"""A camera with OpenCV's axes, pixel centres and lens models."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from posegauge.errors import InputError
from posegauge.geometry.poses import Floats, length

LENS_TERMS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6", "s1", "s2", "s3", "s4")
FISHEYE_TERMS = ("k1", "k2", "k3", "k4")

_USUAL_TERMS = 5
# Of the focal length. A calibration that frees the skew finds about a tenth of this.
_MOST_SKEW = 0.01
_MOST_SIDE_PX = 10**6
_MOST_ITERATIONS, _CLOSE_ENOUGH = 40, 1e-8
# A ray is given at depth 1, which a fisheye's ray at a right angle to the axis never reaches.
_WIDEST_ANGLE = math.radians(89)


@dataclass(frozen=True, eq=False)
class Camera:
    """`matrix` is K, row by row. The size is 0 where it is not known.

    `distortion` is OpenCV's k1, k2, p1, p2, k3, then optionally k4, k5, k6 and s1 to s4.
    With `is_fisheye` it is k1 to k4 of OpenCV's equidistant model. Terms left out are 0.
    Raises InputError for numbers that describe no camera.
    """

    matrix: Floats
    width: int = 0
    height: int = 0
    distortion: Floats = field(default_factory=lambda: np.zeros(_USUAL_TERMS))
    is_fisheye: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "matrix", _checked_matrix(self.matrix))
        object.__setattr__(self, "distortion", _checked_terms(self.distortion, self.is_fisheye))
        is_sized = all(0 < side <= _MOST_SIDE_PX and side % 1 == 0 for side in (self.width, self.height))
        if not (is_sized or self.width == self.height == 0):
            cause = f"the image size is {self.width:g} x {self.height:g}"
            raise InputError("camera", cause, "Give both the width and the height, in whole pixels")
        object.__setattr__(self, "width", int(self.width))
        object.__setattr__(self, "height", int(self.height))

    @property
    def parameters(self) -> Floats:
        """fx, fy, cx, cy and the distortion."""
        return np.append(self.matrix[[0, 1, 0, 1], [0, 1, 2, 2]], self.distortion)

    @property
    def is_pinhole(self) -> bool:
        """Whether fx, fy, cx and cy say everything."""
        return not (self._bends_rays or self.matrix[0, 1])

    @property
    def has_usual_lens(self) -> bool:
        """Whether those and the five usual terms say everything."""
        return len(self.distortion) == _USUAL_TERMS and not self.matrix[0, 1]

    @property
    def pinhole(self) -> "Camera":
        """The same focal lengths and principal point, without distortion or skew."""
        return Camera(camera_matrix(*self.parameters[:4]), self.width, self.height)

    def with_parameters(self, parameters: Floats) -> "Camera":
        matrix = camera_matrix(*parameters[:4])
        matrix[0, 1] = self.matrix[0, 1]
        return replace(self, matrix=matrix, distortion=parameters[4:])

    def cropped(self, left: int, top: int, width: int, height: int) -> "Camera":
        """A crop is an image with its own camera. It may reach outside this one."""
        return replace(self, matrix=self.matrix - [[0, 0, left], [0, 0, top], [0, 0, 0]], width=width, height=height)

    def scaled(self, factor: float) -> "Camera":
        """The same view with pixels `1 / factor` as large, whose grid starts at the same corner."""
        resize = np.array([[factor, 0, (factor - 1) / 2], [0, factor, (factor - 1) / 2], [0, 0, 1]])
        width, height = math.ceil(self.width * factor), math.ceil(self.height * factor)
        return replace(self, matrix=resize @ self.matrix, width=width, height=height)

    def project(self, points: Floats) -> Floats:
        """Pixels, (..., 2), of points in the camera's frame."""
        plane = points[..., :2] / points[..., 2:]
        if self._bends_rays:
            plane = self._through_fisheye(plane) if self.is_fisheye else self._distorted(plane)
        return plane @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def rays(self, pixels: Floats) -> Floats:
        """The points at depth 1, (..., 3), that project to the pixels."""
        plane = (pixels - self.matrix[:2, 2]) @ np.linalg.inv(self.matrix[:2, :2]).T
        if self._bends_rays:
            plane = self._back_through_fisheye(plane) if self.is_fisheye else self._undistorted(plane)
        return np.concatenate([plane, np.ones_like(plane[..., :1])], axis=-1)

    @property
    def _bends_rays(self) -> bool:
        return self.is_fisheye or bool(self.distortion.any())

    def _distorted(self, plane: Floats) -> Floats:
        k1, k2, p1, p2, k3 = self.distortion[:_USUAL_TERMS]
        x, y = plane[..., 0], plane[..., 1]
        squared = x * x + y * y
        radial = 1 + squared * (k1 + squared * (k2 + squared * k3))
        shift_x, shift_y = p2, p1
        if len(self.distortion) > _USUAL_TERMS:
            k4, k5, k6, s1, s2, s3, s4 = self.distortion[_USUAL_TERMS:]
            radial = radial / (1 + squared * (k4 + squared * (k5 + squared * k6)))
            shift_x, shift_y = p2 + s1 + s2 * squared, p1 + s3 + s4 * squared
        gain = radial + 2 * (p1 * y + p2 * x)
        return np.stack([x * gain + shift_x * squared, y * gain + shift_y * squared], axis=-1)

    def _undistorted(self, seen: Floats) -> Floats:
        plane = seen
        for _ in range(_MOST_ITERATIONS):
            error = seen - self._distorted(plane)
            plane = plane + error
            if np.abs(error).max(initial=0) < _CLOSE_ENOUGH:
                break
        return plane

    def _fisheye_radius(self, angle: Floats) -> Floats:
        return angle * np.polyval([*self.distortion[::-1], 1], angle * angle)

    def _through_fisheye(self, plane: Floats) -> Floats:
        radius = np.maximum(length(plane), _CLOSE_ENOUGH)[..., None]
        return plane * self._fisheye_radius(np.arctan(radius)) / radius

    def _back_through_fisheye(self, seen: Floats) -> Floats:
        radius = np.maximum(length(seen), _CLOSE_ENOUGH)[..., None]
        angle = np.minimum(radius, _WIDEST_ANGLE)
        for _ in range(_MOST_ITERATIONS):
            angle = np.clip(angle + radius - self._fisheye_radius(angle), 0, _WIDEST_ANGLE)
        return seen * np.tan(angle) / radius


def camera_matrix(fx: float, fy: float, cx: float, cy: float) -> Floats:
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], dtype=float)


def _checked_matrix(given: Floats) -> Floats:
    matrix = np.asarray(given, dtype=float)
    if matrix.shape != (3, 3) or not np.isfinite(matrix).all():
        cause = "the camera matrix is not 3 x 3 finite numbers"
    elif matrix[2, :2].any() and not matrix[:2, 2].any():
        cause = "the camera matrix is transposed"
    elif matrix[1, 0] or matrix[2].tolist() != [0, 0, 1]:
        cause = "the matrix is not a camera's"
    elif min(matrix[0, 0], matrix[1, 1]) <= 0:
        cause = "a focal length is not above zero"
    elif abs(matrix[0, 1]) > _MOST_SKEW * matrix[0, 0]:
        cause = f"the camera matrix has a skew of {matrix[0, 1]:g}, more than any sensor's"
    else:
        return matrix
    raise InputError("camera", cause, "Give fx, 0, cx / 0, fy, cy / 0, 0, 1, in pixels")


def _checked_terms(given: Floats, is_fisheye: bool) -> Floats:
    """Padded to the length that OpenCV expects."""
    terms = np.asarray(given, dtype=float).ravel()
    names = FISHEYE_TERMS if is_fisheye else LENS_TERMS
    if not np.isfinite(terms).all():
        raise InputError("camera", "a distortion term is not finite", "Calibrate the camera again")
    if terms[len(names) :].any():
        cause = f"there are {len(terms)} distortion terms, and this lens model has {len(names)}"
        raise InputError("camera", cause, f"Give at most {', '.join(names)}, or undistort the images first")
    count = len(names) if is_fisheye or terms[_USUAL_TERMS:].any() else _USUAL_TERMS
    return np.append(terms, np.zeros(count))[:count]
