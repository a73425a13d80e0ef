"""Bundle adjustment of cameras and board poses, as a problem for the shared solver."""

from dataclasses import dataclass

import cv2
import numpy as np

from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Floats, Indices, Mask, Poses, cross_matrix, length, nudge, rotate, transform
from posegauge.optimize.solver import Blocks, Linearised, NormalEquations

# A camera's block is a shift, a turn, fx, fy, cx, cy and five distortion terms, each scaled to about a pixel.
CAMERA_UNITS = np.array([1, 1, 1, 1e-3, 1e-3, 1e-3, 1, 1, 1, 1, 1e-2, 1e-1, 1e-3, 1e-3, 1])
_BOARD_UNITS = np.array([1, 1, 1, 1e-2, 1e-2, 1e-2])
_LEAST_NOISE_PX = 0.01
# The step of the numerical derivative.
_PROBE_MM = 1e-3


@dataclass(frozen=True, eq=False)
class BundleState:
    """The first camera's frame is the reference."""

    cameras: list[Camera]
    camera_from_first: Poses
    first_from_board: Poses

    def with_camera_steps(self, steps: Floats) -> "BundleState":
        steps = steps * CAMERA_UNITS
        cameras = [
            camera.with_parameters(camera.parameters + step[6:]) if camera.has_usual_lens else camera
            for camera, step in zip(self.cameras, steps, strict=True)
        ]
        return BundleState(cameras, nudge(steps, np.zeros(3)) @ self.camera_from_first, self.first_from_board)


@dataclass(frozen=True, eq=False)
class Bundle:
    """One corner a row. `free`, (cameras, 15), says which of each camera's parameters may move."""

    camera: Indices
    frame: Indices
    points: Floats
    pixels: Floats
    free: Mask

    def linearise(self, state: BundleState) -> Linearised:
        camera_from_board = state.camera_from_first[self.camera] @ state.first_from_board[self.frame]
        points = transform(camera_from_board, self.points)
        predicted = np.empty_like(self.pixels)
        by_camera = np.empty((len(points), 2, 15))
        for index, camera in enumerate(state.cameras):
            rows = self.camera == index
            predicted[rows], by_camera[rows] = camera.project(points[rows]), _slopes(camera, points[rows])
        by_point = by_camera[..., 3:6].copy()
        by_camera[..., :3], by_camera[..., 3:6] = by_point, -by_point @ cross_matrix(points)
        by_shift = rotate(camera_from_board[:, None, :3, :3].mT, by_point)
        by_board = np.concatenate([by_shift, -by_shift @ cross_matrix(self.points)], axis=2)
        return Linearised(
            self.pixels - predicted,
            Blocks(by_camera * (CAMERA_UNITS * self.free)[self.camera, None], self.camera, len(state.cameras)),
            Blocks(by_board * _BOARD_UNITS, self.frame, len(state.first_from_board)),
        )

    def weigh(self, residuals: Floats, previous: NormalEquations | None) -> Floats:
        sizes = length(residuals)
        spare = max(1 - (6 * (self.frame.max() + 1) + self.free.sum()) / residuals.size, 0.05)
        # The median length of a two-dimensional unit Gaussian is 1.177.
        medians = np.array([np.median(sizes[self.camera == index]) for index in range(len(self.free))])
        noise = np.maximum(medians / 1.177 / np.sqrt(spare), _LEAST_NOISE_PX)[self.camera]
        return np.repeat((noise**-2 / (1 + (sizes / (4 * noise)) ** 4))[:, None], 2, axis=1)

    def advance(self, state: BundleState, first: Floats, second: Floats) -> BundleState:
        moved = state.with_camera_steps(first)
        return BundleState(
            moved.cameras, moved.camera_from_first, state.first_from_board @ nudge(second * _BOARD_UNITS, np.zeros(3))
        )


def _slopes(camera: Camera, points: Floats) -> Floats:
    """(n, 2, 15) in OpenCV's order, where 3 to 5 are by the point. Only the usual lens is ever fitted."""
    if camera.has_usual_lens:
        still = np.zeros(3)
        return np.reshape(cv2.projectPoints(points, still, still, camera.matrix, camera.distortion)[1], (-1, 2, 15))
    slopes, probes = np.zeros((len(points), 2, 15)), _PROBE_MM * np.eye(3)
    ahead, behind = camera.project(points[:, None] + probes), camera.project(points[:, None] - probes)
    slopes[..., 3:6] = (ahead - behind).mT / (2 * _PROBE_MM)
    return slopes
