"""One pose from the heatmaps of any number of views.

A peak may be any symmetric copy of its keypoint. Minimal solutions from guessed copies are judged on all heatmaps, and
the best are fitted with each copy matched to its nearest peak, which settles the branches between views.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import poselib

from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import (
    Floats,
    Poses,
    frame_along,
    invert,
    length,
    make_poses,
    nudge,
    rotate,
    spread_directions,
    transform,
    unit,
)
from posegauge.learn.crops import MAP_CELLS
from posegauge.learn.inference.association import meeting_point
from posegauge.learn.keypoints import KeypointSet, Peaks, decode
from posegauge.optimize.solver import Blocks, Linearised, NormalEquations, solve

_GUESSES, _GUESSES_A_COPY, _FITTED = 120, 12, 3
_AXES = spread_directions(150)
_FLOOR, _FULL, _CONVINCING = 2e-4, 0.04, 0.95
_GATES_CELLS = (4.0, 2.5)
_LEAST_MATCHES = 4
# Sharp peaks share their errors, and lie on one face. Trusted fully, they outvote the faint ones that fix the tilt.
_SHARED_CELLS, _OUTLIER_CELLS = 2.0, 0.5


@dataclass(frozen=True, eq=False)
class SeenCrop:
    """A crop's heatmaps, which are distributions, and the camera that they belong to."""

    layout: KeypointSet
    maps: np.ndarray
    camera: Camera
    crop_from_first: Poses

    @cached_property
    def peaks(self) -> Peaks:
        return decode(self.maps, self.layout.copies)

    def keypoints(self, poses: Poses) -> tuple[Floats, Floats]:
        """In the part's frame and in cells, (..., points, 3 or 2)."""
        seen = self.crop_from_first @ poses
        points = self.layout.seen_from(invert(seen)[..., :3, 3])
        return points, self.camera.project(points @ seen[..., :3, :3].mT + seen[..., None, :3, 3])

    def agreement(self, poses: Poses) -> Floats:
        """From 0, for keypoints where the network saw none, to 1. Each heatmap counts alike."""
        columns, rows = np.moveaxis(
            np.clip(np.rint(np.nan_to_num(self.keypoints(poses)[1])), 0, MAP_CELLS - 1).astype(np.intp), -1, 0
        )
        copies = self.layout.copies[self.layout.channels]
        chances = self.maps[self.layout.channels, rows, columns] * copies
        return (
            np.clip(np.log(chances / _FLOOR + 1e-9) / np.log(_FULL / _FLOOR), 0, 1)
            @ (1 / copies)
            / len(self.layout.copies)
        )

    def centre_ray(self) -> tuple[Floats, Floats]:
        first_from_crop = invert(self.crop_from_first)
        return first_from_crop[:3, 3], rotate(first_from_crop, unit(self.camera.rays(self.peaks.cells[0])))


def agreement(sights: Sequence[SeenCrop], poses: Poses) -> Floats:
    return np.mean([sight.agreement(poses) for sight in sights], axis=0)


def pose_from(sights: Sequence[SeenCrop], centre: Floats | None) -> Poses | None:
    """In the first camera's frame. `centre` is where the part roughly is, if depth or several views tell."""
    layout, random = sights[0].layout, np.random.default_rng(0)
    count = (_GUESSES + _GUESSES_A_COPY * len(layout.points) * (layout.copies.max() > 4)) // len(sights) + 10
    poses = np.concatenate([_minimal_solutions(sight, count, random) for sight in sights])
    if centre is not None:
        rotations = poses[:, :3, :3]
        if layout.axis is not None:
            rotations = np.concatenate([rotations, frame_along(_AXES) @ frame_along(layout.axis).T])
        centres = np.array([centre])
        if len(sights) > 1:
            centres = np.array([centre, meeting_point(*np.swapaxes([sight.centre_ray() for sight in sights], 0, 1))])
        else:
            origin, direction = sights[0].centre_ray()
            centres = np.array([origin + length(centre - origin) * direction])
        poses = make_poses(rotations, centres[:, None] - rotations @ layout.points[0]).reshape(-1, 4, 4)
    if not len(poses):
        return None
    fitted = []
    for start in poses[np.argsort(-agreement(sights, poses), kind="stable")[:_FITTED]]:
        fitted.append((float(agreement(sights, pose := _fitted(sights, start))), pose))
        if fitted[-1][0] > _CONVINCING:
            break
    return max(fitted, key=lambda each: each[0])[1]


def matches(sight: SeenCrop, pose: Poses, gate_cells: float) -> tuple[Floats, Floats, Floats]:
    """The points that have a peak nearby, its cell, and the inverse of its variance."""
    (points, cells), peaks = sight.keypoints(pose), sight.peaks
    gaps = length(cells[:, None] - peaks.cells) + np.where(sight.layout.channels[:, None] == peaks.channels, 0, np.inf)
    nearest = (gaps**2 - 4 * np.log(peaks.shares + 1e-9)).argmin(axis=1)
    rows = np.flatnonzero(gaps[np.arange(len(points)), nearest] < gate_cells)
    return points[rows], peaks.cells[nearest[rows]], 1 / (_SHARED_CELLS**2 + peaks.sigmas[nearest[rows]] ** 2)


def _minimal_solutions(sight: SeenCrop, count: int, random: np.random.Generator) -> Poses:
    layout, peaks = sight.layout, sight.peaks
    if len(peaks.cells) < 3:
        return np.zeros((0, 4, 4))
    bearings = unit(sight.camera.rays(peaks.cells))
    chosen = np.argsort(random.exponential(size=(count, len(bearings))) / (peaks.shares + 1e-3), axis=1)[:, :3]
    copies = (
        random.random((count, 3, len(layout.points))) * (peaks.channels[chosen][..., None] == layout.channels)
    ).argmax(axis=2)
    solved = [
        pose.Rt
        for rows, points in zip(chosen, layout.points[copies], strict=True)
        for pose in poselib.p3p(bearings[rows], points)
    ]
    poses = np.reshape(solved, (-1, 3, 4))
    poses = make_poses(poses[..., :3], poses[..., 3])
    poses = poses[np.isfinite(poses).all(axis=(1, 2))]
    return invert(sight.crop_from_first) @ poses[transform(poses, layout.points[0])[:, 2] > 2 * layout.radius]


def _fitted(sights: Sequence[SeenCrop], pose: Poses) -> Poses:
    for gate in _GATES_CELLS:
        problem = Reprojection(sights, [matches(sight, pose, gate) for sight in sights])
        if len(problem.weights) >= _LEAST_MATCHES:
            pose = solve(problem, pose, 6).state
    return pose


class Reprojection:
    """A step is a shift, and a turn times the radius about the part's centre, in the part's frame."""

    def __init__(self, sights: Sequence[SeenCrop], matched: Sequence[tuple[Floats, Floats, Floats]]) -> None:
        self._points, self._cells, self.weights = map(np.concatenate, zip(*matched, strict=True))
        views = np.repeat(np.arange(len(sights)), [len(points) for points, _, _ in matched])
        self._crop_from_first = np.array([sight.crop_from_first for sight in sights])[views]
        self._lenses = np.array([sight.camera.parameters[:4] for sight in sights])[views]
        self._centre, self._radius = sights[0].layout.points[0], sights[0].layout.radius

    def linearise(self, pose: Poses) -> Linearised:
        seen = self._crop_from_first @ pose
        placed = transform(seen, self._points)
        plane = placed[:, :2] / placed[:, 2:]
        slopes = (seen[:, :2, :3] - plane[..., None] * seen[:, 2:3, :3]) * (self._lenses[:, :2] / placed[:, 2:])[
            ..., None
        ]
        jacobians = np.concatenate(
            [slopes, np.cross((self._points - self._centre)[:, None] / self._radius, slopes)], axis=2
        )
        only = np.zeros(len(plane), np.intp)
        residuals = self._cells - plane * self._lenses[:, :2] - self._lenses[:, 2:]
        return Linearised(residuals, Blocks(jacobians, only, 1), Blocks(np.zeros((len(plane), 2, 1)), only, 1))

    def weigh(self, residuals: Floats, previous: NormalEquations | None) -> Floats:
        return np.repeat(self.weights / (1 + np.vecdot(residuals, residuals) / _OUTLIER_CELLS**2) + 1e-9, 2).reshape(
            -1, 2
        )

    def advance(self, pose: Poses, first: Floats, second: Floats) -> Poses:
        return pose @ nudge(np.append(first[0, :3], first[0, 3:] / self._radius), self._centre)
