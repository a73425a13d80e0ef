"""Keypoints from a mesh, their heatmaps, and the peaks of those.

A heatmap stands for a keypoint and all its symmetric copies together. So the target does not depend on which of its
equivalent poses a label names, and the network never has to choose between branches.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from posegauge.geometry.poses import Floats, Indices, length, transform, unit
from posegauge.model.part import Part

CHANNELS = 9
# The standard deviation of a peak that the network is trained to give.
TARGET_CELLS = 0.9

_POINTS_WANTED, _SAME_RADII = 16, 0.08
_PEAK_REACH = 2


@dataclass(frozen=True, eq=False)
class KeypointSet:
    """`points` are in the part's frame, the centre first, and `channels` gives each one's heatmap.

    With a continuous `axis`, the last two points lie on the part's left and right as the camera sees it.
    """

    points: Floats
    channels: Indices
    radius: float
    axis: Floats | None = None

    def seen_from(self, eyes: Floats) -> Floats:
        """(..., points, 3) for cameras at (..., 3) in the part's frame."""
        points = np.tile(self.points, (*eyes.shape[:-1], 1, 1))
        if self.axis is not None:
            side = length(self.points[-1] - self.points[0]) * unit(np.cross(self.axis, eyes - self.points[0]))
            points[..., -2, :], points[..., -1, :] = self.points[0] - side, self.points[0] + side
        return points

    @property
    def copies(self) -> Indices:
        return np.bincount(self.channels)


class Peaks(NamedTuple):
    """In cells. `shares` are of the probability that one copy of the keypoint has; `sigmas` are standard deviations."""

    channels: Indices
    cells: Floats
    sigmas: Floats
    shares: Floats


def layout_of(part: Part) -> KeypointSet:
    assert part.mesh is not None
    centre, radius, symmetry = part.shape.centre, part.shape.radius, part.symmetry
    vertices = part.mesh.cloud.outer_vertices
    if len(symmetry.axes):
        axis = symmetry.axes[0]
        heights = (vertices - centre) @ axis
        width = length(vertices - centre - np.outer(heights, axis)).max()
        # The ends of a disc are too close together to show its tilt.
        reach = max(np.abs(heights).max(), 0.6 * radius)
        side = width * unit(np.cross(axis, np.eye(3)[np.abs(axis).argmin()]))
        channels = [0, 1, 1, 2, 2] if len(symmetry.branches) > 1 or symmetry.is_spherical else [0, 1, 2, 3, 3]
        return KeypointSet(
            centre + np.array([0 * axis, reach * axis, -reach * axis, -side, side]), np.array(channels), radius, axis
        )
    points, channels = [centre], [0]
    for channel in range(1, 1 + int(np.clip(_POINTS_WANTED // len(symmetry.branches), 1, CHANNELS - 1))):
        farthest = vertices[length(vertices[:, None] - np.array(points)).min(axis=1).round(3).argmax()]
        for copy in transform(symmetry.branches, farthest):
            if length(copy - np.array(points)).min() > _SAME_RADII * radius:
                points.append(copy)
                channels.append(channel)
    return KeypointSet(np.array(points), np.array(channels), radius)


def decode(maps: np.ndarray, copies: Indices) -> Peaks:
    """The highest peaks of distributions, one more than there are copies, to a fraction of a cell."""
    found, around = [], np.arange(-_PEAK_REACH, _PEAK_REACH + 1)
    for channel, count in enumerate(copies.tolist()):
        own = np.pad(maps[channel].astype(np.float32), _PEAK_REACH, constant_values=1e-12) + np.float32(1e-12)
        rows, columns = np.nonzero(
            (own == cv2.dilate(own, np.ones((3, 3), np.uint8)))[_PEAK_REACH:-_PEAK_REACH, _PEAK_REACH:-_PEAK_REACH]
        )
        best = np.argsort(-maps[channel, rows, columns], kind="stable")[: count + 1]
        rows, columns = rows[best], columns[best]
        windows = own[
            (rows + _PEAK_REACH)[:, None, None] + around[:, None], (columns + _PEAK_REACH)[:, None, None] + around
        ]
        # A Gaussian's logarithm is a parabola, whose top and width three samples give exactly.
        logs = np.log(np.stack([windows[:, 1:-1].sum(axis=1), windows[:, :, 1:-1].sum(axis=2)], axis=1)[..., 1:-1])
        bends = np.maximum(2 * logs[..., 1] - logs[..., 0] - logs[..., 2], 0.02)
        cells = np.column_stack([columns, rows]) + np.clip((logs[..., 2] - logs[..., 0]) / (2 * bends), -1, 1)
        sigmas = np.sqrt(np.maximum((1 / bends).mean(axis=1) - TARGET_CELLS**2, 0.3**2))
        found.append((np.full(len(best), channel), cells, sigmas, np.minimum(count * windows.sum(axis=(1, 2)), 1)))
    return Peaks(*map(np.concatenate, zip(*found, strict=True)))
