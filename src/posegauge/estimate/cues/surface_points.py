"""A depth image as points with normals, where it is smooth, and the edges of images lifted onto it."""

from typing import NamedTuple

import cv2
import numpy as np

from posegauge.compiled import kernel, lean
from posegauge.estimate.arithmetic import unit_crosses
from posegauge.estimate.cues.cue import Cue
from posegauge.estimate.cues.depth_images import plane_through
from posegauge.estimate.cues.edge_points import EdgePoints
from posegauge.estimate.cues.kinds.depth import DepthSurface
from posegauge.estimate.options import SCAN
from posegauge.estimate.threads import in_pieces
from posegauge.geometry.poses import Floats, Indices, invert, transform, unit

_ROWS_A_PIECE = 40


class Scan(NamedTuple):
    """A depth image's smooth points, and the edges lifted onto it. Each row is a point and a normal."""

    surface: Floats
    edges: Floats
    has_picture: bool
    """Whether some of the edges are a picture's."""


def smooth_points(surface: DepthSurface, with_narrow: bool = True) -> Floats:
    """A point and its normal a row, in the first camera's frame. `with_narrow` includes faces a few pixels wide."""
    camera = surface.camera
    roughest = max(SCAN.roughest_px, SCAN.roughest_noises * surface.quality.noise_px) / camera.matrix[0, 0]
    reaches = np.array(SCAN.reaches_px if with_narrow else SCAN.reaches_px[:1])
    rows = np.arange(reaches[0], camera.height - reaches[0], SCAN.stride_px)

    def points_in(piece: slice) -> Floats:
        return _points_of(surface, _local_planes(surface.image[..., 0], rows[piece], roughest, reaches))

    return np.concatenate(in_pieces(points_in, len(rows), _ROWS_A_PIECE))


def _points_of(surface: DepthSurface, planes: Floats) -> Floats:
    camera = surface.camera
    rays = camera.rays(planes[:, :2])
    # The slopes are in depth per pixel; distortion barely turns them.
    slopes = planes[:, 3:] * camera.parameters[:2] / planes[:, 2:3]
    normals = unit(np.column_stack([slopes, -1 - np.vecdot(slopes, rays[:, :2])]))
    first_from_camera = invert(surface.camera_from_first)
    return np.hstack([transform(first_from_camera, rays * planes[:, 2:3]), normals @ first_from_camera[:3, :3].T])


def lifted_edges(edges: EdgePoints, cue: Cue, surface: Cue) -> Floats:
    """A point, and the normal of the plane through its edge and the camera, a row. An edge is on its nearer side."""
    depth, camera = surface.image[..., 0], surface.camera
    nearest = cv2.erode(np.where(depth > 0, depth, np.float32(np.inf)), np.ones((5, 5), np.uint8))
    rays = edges.rays @ (surface.camera_from_first @ invert(cue.camera_from_first))[:3, :3].T
    pixels = np.rint(camera.project(rays))
    rows = np.flatnonzero(
        ((pixels >= 0) & (pixels < [camera.width, camera.height])).all(axis=1)
        & (edges.strengths > SCAN.least_edge_strength)
    )
    depths = nearest[tuple(pixels[rows, ::-1].astype(np.intp).T)]
    rows, depths = rows[depths < 1e30], depths[depths < 1e30]
    points = transform(invert(surface.camera_from_first), rays[rows] * (depths / rays[rows, 2])[:, None])
    return np.hstack([points, unit_crosses(edges.rays[rows], edges.tangents[rows]) @ cue.camera_from_first[:3, :3]])


@kernel
def _local_planes(depth: np.ndarray, rows: Indices, roughest: float, reaches: Indices) -> Floats:
    """The column, row, depth and two slopes of each window that a plane fits, within a share of the depth."""
    found, count = np.empty((len(rows) * (depth.shape[1] // SCAN.stride_px + 1), 5)), 0
    widest = reaches[0]
    for row in rows:
        for column in range(widest, depth.shape[1] - widest, SCAN.stride_px):
            if not depth[row, column] > 0:
                continue
            for reach in reaches:
                middle, across, down, scatter = _plane_around(depth, row, column, reach)
                if scatter < roughest * middle * reach / widest:
                    found[count] = float(column), float(row), middle, across, down
                    count += 1
                    break
    return found[:count]


@lean
def _plane_around(depth: np.ndarray, row: int, column: int, reach: int) -> tuple[float, float, float, float]:
    """Its depth and two slopes, and the scatter of the readings about it. That is infinite if too few are read."""
    middle = np.float64(depth[row, column])
    n = sx = sy = sz = xx = xy = yy = xz = yz = zz = 0.0
    for y in range(-reach, reach + 1):
        for x in range(-reach, reach + 1):
            if depth[row + y, column + x] > 0:
                z = depth[row + y, column + x] - middle
                n, sx, sy, sz = n + 1, sx + x, sy + y, sz + z
                xx, xy, yy, xz, yz, zz = xx + x * x, xy + x * y, yy + y * y, xz + x * z, yz + y * z, zz + z * z
    if n < SCAN.least_read_share * (2 * reach + 1) ** 2:
        return middle, 0.0, 0.0, np.inf
    across, down, left = plane_through(n, sx, sy, sz, xx, xy, yy, xz, yz, zz)
    return middle + (sz - across * sx - down * sy) / n, across, down, np.sqrt(max(left, 0) / n)
