"""One posed part as a camera sees it, over the pixels that it may cover."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from posegauge.geometry.camera import Camera
from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import Floats, Indices, Poses, length, transform
from posegauge.raycast.caster import RayCaster


@dataclass(frozen=True)
class Window:
    """Pixel columns left..right and rows top..bottom, the ends excluded. It may reach outside the image."""

    left: int
    top: int
    right: int
    bottom: int

    def __or__(self, other: "Window") -> "Window":
        return Window(
            min(self.left, other.left),
            min(self.top, other.top),
            max(self.right, other.right),
            max(self.bottom, other.bottom),
        )

    def __and__(self, other: "Window") -> "Window":
        left, top = max(self.left, other.left), max(self.top, other.top)
        return Window(left, top, max(left, min(self.right, other.right)), max(top, min(self.bottom, other.bottom)))

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    def within(self, outer: "Window") -> tuple[slice, slice]:
        """Where this window lies in an array that covers the outer one."""
        top, left = self.top - outer.top, self.left - outer.left
        return slice(top, top + self.shape[0]), slice(left, left + self.shape[1])

    def pixels(self) -> Floats:
        return np.stack(
            np.meshgrid(np.arange(self.left, self.right, dtype=float), np.arange(self.top, self.bottom, dtype=float)),
            axis=-1,
        )


def whole_image(camera: Camera) -> Window:
    return Window(0, 0, camera.width, camera.height)


@dataclass(frozen=True, eq=False)
class Silhouette:
    """`depth` is z in millimetres and `faces` the face seen; 0 and -1 beside the part."""

    window: Window
    depth: Floats
    faces: Indices

    def depth_over(self, window: Window) -> Floats:
        depth, shared = np.zeros(window.shape), self.window & window
        depth[shared.within(window)] = self.depth[shared.within(self.window)]
        return depth


class PartRenderer:
    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        self._corners = np.array(list(product(*mesh.bounds.T)))

    @cached_property
    def caster(self) -> RayCaster:
        return RayCaster(self.mesh)

    def window(self, camera: Camera, camera_from_part: Poses, limit: Window) -> Window:
        corners = transform(camera_from_part, self._corners)
        if corners[:, 2].min() <= 0:
            return limit if corners[:, 2].max() > 0 else Window(0, 0, 0, 0)
        pixels = np.clip(camera.project(corners), -1e6, 1e6)
        (left, top), (right, bottom) = (
            (pixels.min(axis=0) - 2).astype(int).tolist(),
            (pixels.max(axis=0) + 3).astype(int).tolist(),
        )
        return Window(left, top, right, bottom) & limit

    def render(
        self, camera: Camera, camera_from_part: Poses, limit: Window | None = None, offset: float = 0.0
    ) -> Silhouette:
        """Rays pass `offset` right of and below each pixel's centre."""
        is_solid = abs(np.linalg.det(camera_from_part[:3, :3])) > 1e-6
        window = self.window(camera, camera_from_part, limit or whole_image(camera)) if is_solid else Window(0, 0, 0, 0)
        if 0 in window.shape:
            return Silhouette(window, np.zeros(window.shape), np.full(window.shape, -1))
        part_from_camera = np.asarray(np.linalg.inv(camera_from_part), dtype=np.float64)
        depth, faces = self.caster.cast(
            part_from_camera[:3, 3], camera.rays(window.pixels() + offset) @ part_from_camera[:3, :3].T
        )
        return Silhouette(window, np.where(faces >= 0, depth, 0), faces)


def ray_lengths(camera: Camera, window: Window) -> Floats:
    """What turns each pixel's depth into its distance from the camera."""
    return length(camera.rays(window.pixels()))
