"""Roughly how far away the edges of one image are, from corners that the other images show too."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from posegauge.compiled import kernel, lean
from posegauge.estimate.cues.cue import Cue
from posegauge.estimate.cues.edge_points import EdgePoints
from posegauge.estimate.lanes import LANES, Lanes, any_lane, gathered_pairs, load, spread, store, truncated, where
from posegauge.estimate.plain_options import STEREO
from posegauge.estimate.threads import in_threads
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Floats, Mask, Poses, invert, length, transform
from posegauge.imaging.undistortion import undistorted


class Sketch(NamedTuple):
    """An image as corners are matched in it: small, grey and without distortion."""

    image: np.ndarray
    matrix: Floats
    camera_from_first: Poses


class Corners(NamedTuple):
    """Those of one sketch that the others show too. The rays are at depth 1."""

    rays: Floats
    depths: Floats
    sketch: Sketch


def corners_seen_from(anchors: Sequence[int], cues: Sequence[Cue]) -> dict[int, Corners]:
    """For each of these cues in which enough corners match."""
    kinds = {cues[anchor].kind for anchor in anchors}
    alike = [cue for cue in cues if cue.kind in kinds]
    if len({cue.place for cue in alike}) < 2:
        return {}
    sketches = dict(zip(alike, in_threads(_sketch_of, alike), strict=True))

    def matched(anchor: int) -> Corners | None:
        cue = cues[anchor]
        others = [sketches[other] for other in alike if other.kind == cue.kind and other.place != cue.place]
        return _matched(sketches[cue], others) if others else None

    return {anchor: own for anchor, own in zip(anchors, in_threads(matched, anchors), strict=True) if own}


def edges_in_space(corners: Corners, edges: EdgePoints) -> Floats:
    """In the first camera's frame. An edge borrows the depth of a corner near it."""
    clear = edges.rays[edges.strengths > STEREO.least_strength]
    # The edges of one cell share their lenders.
    cells = np.floor(clear[:, :2] * (corners.sketch.matrix[0, 0] / STEREO.reach_px / 2)) @ [1, 1e6]
    _, firsts, owners = np.unique(cells, return_index=True, return_inverse=True)
    lenders = KDTree(corners.rays[:, :2]).query(clear[firsts, :2], range(1, STEREO.lenders + 1))[1]
    lent = corners.depths[lenders[owners, np.arange(len(owners)) % STEREO.lenders]]
    return transform(invert(corners.sketch.camera_from_first), clear * lent[:, None])


def _sketch_of(cue: Cue) -> Sketch:
    factor = min(1.0, STEREO.side_px / max(cue.image.shape))
    image = np.atleast_3d(cv2.resize(cue.image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA))
    grey = np.sqrt(np.abs(image) @ np.full(image.shape[2], 1 / image.shape[2], np.float32))
    camera = replace(cue.camera.scaled(factor), width=grey.shape[1], height=grey.shape[0])
    grey = undistorted([grey], camera, cv2.INTER_LINEAR)[0]
    return Sketch(cv2.GaussianBlur(grey, (0, 0), 0.8), camera.pinhole.matrix, cue.camera_from_first)


def _matched(own: Sketch, others: Sequence[Sketch]) -> Corners | None:
    image, matrix = own.image, own.matrix
    corners = cv2.goodFeaturesToTrack(
        image, STEREO.corners, 0.0005, max(image.shape) / STEREO.corners_across, blockSize=5
    )
    if corners is None:
        return None
    pixels = corners.reshape(-1, 2).astype(float)
    moves = np.array([other.camera_from_first for other in others]) @ invert(own.camera_from_first)
    baselines = length(moves[:, :3, 3])
    step = STEREO.step_px / (matrix[0, 0] * baselines.max())
    tiles = int(1 / (STEREO.nearest_baselines * baselines.max() * step * LANES)) + 1
    nearness = step * np.arange(1, tiles * LANES + 1)
    totals, counts = np.zeros((2, len(pixels), tiles, LANES), np.float32)
    for index in np.argsort(baselines):
        other, lens, _ = others[index]
        warp = lens @ moves[index, :3] @ np.block([[np.linalg.inv(matrix), np.zeros((3, 1))], [np.zeros(3), 1]])
        _add_likeness(image, other, warp, pixels, nearness.astype(np.float32).reshape(-1, LANES), totals, counts)
    # A view that cannot see the spot counts as a poor match, so that several good ones beat a single lucky one.
    means = (totals + STEREO.least_likeness * 0.8 * (len(others) - counts)).reshape(len(pixels), -1) / len(others)
    is_good = means.max(axis=1) > STEREO.least_likeness
    if is_good.sum() < STEREO.least_matches:
        return None
    rays, depths = Camera(matrix).rays(pixels[is_good]), 1 / nearness[means.argmax(axis=1)[is_good]]
    is_backed = _are_backed(rays, depths)
    if is_backed.sum() >= STEREO.least_matches:
        rays, depths = rays[is_backed], depths[is_backed]
    return Corners(rays, depths, own)


def _are_backed(rays: Floats, depths: Floats) -> Mask:
    """Which corners have neighbours at about their depth. A chance match lies alone."""
    angles, neighbours = KDTree(rays[:, :2]).query(rays[:, :2], range(2, STEREO.neighbours + 2))
    slack = STEREO.backing_share + np.minimum(angles, STEREO.backing_share)
    is_near = np.abs(np.log(depths[neighbours] / depths[:, None])) < slack
    return is_near.sum(axis=1) >= STEREO.least_backers


@lean
def _sample(values: np.ndarray, columns: int, x: Lanes, y: Lanes, is_asked: Lanes) -> Lanes:
    column, row = truncated(x), truncated(y)
    x, y, at = x - column, y - row, row * columns + column
    upper, lower = gathered_pairs(values, 0, at, is_asked), gathered_pairs(values, columns, at, is_asked)
    above, below = upper[0] + x * (upper[1] - upper[0]), lower[0] + x * (lower[1] - lower[0])
    return above + y * (below - above)


@kernel
def _add_likeness(
    image: np.ndarray,
    other: np.ndarray,
    warp: Poses,
    pixels: Floats,
    nearness: np.ndarray,
    totals: np.ndarray,
    counts: np.ndarray,
) -> None:
    """The correlation of each corner's patch at each inverse depth. `warp` takes (column, row, 1, that) to `other`."""
    side, margin = 2 * STEREO.reach_px + 1, 4 * STEREO.reach_px
    patch, values, (rows, columns) = np.empty((side, side)), other.ravel(), other.shape
    for corner in range(len(pixels)):
        column, row = pixels[corner, 0], pixels[corner, 1]
        if not (margin < column < image.shape[1] - margin and margin < row < image.shape[0] - margin):
            continue
        patch[:] = image[
            int(row) - STEREO.reach_px : int(row) + STEREO.reach_px + 1,
            int(column) - STEREO.reach_px : int(column) + STEREO.reach_px + 1,
        ]
        patch -= patch.mean()
        patch /= np.sqrt(np.sum(patch**2)) + 1e-9
        far = warp[:, 0] * column + warp[:, 1] * row + warp[:, 2]
        for tile in range(len(nearness)):
            near = load(nearness, tile)
            z = far[2] + near * warp[2, 3]
            x, y = (far[0] + near * warp[0, 3]) / z, (far[1] + near * warp[1, 3]) / z
            right_x, right_y = (warp[0, 0] - x * warp[2, 0]) / z, (warp[1, 0] - y * warp[2, 0]) / z
            down_x, down_y = (warp[0, 1] - x * warp[2, 1]) / z, (warp[1, 1] - y * warp[2, 1]) / z
            border = 2 + STEREO.reach_px * (abs(right_x) + abs(right_y) + abs(down_x) + abs(down_y))
            is_shown = (z > 0) & (min(x, columns - x) > border) & (min(y, rows - y) > border)
            before, count = load(totals[corner], tile), load(counts[corner], tile)
            store(counts[corner], tile, count + is_shown)
            is_asked = is_shown & (before >= STEREO.hopeless_likeness * count)
            if not any_lane(is_asked):
                continue
            # Values are taken from the middle one, since sums of their squares would lose a faint pattern.
            middle, total = _sample(values, columns, x, y, is_asked), spread(0.0)
            squares = product = total
            for down in range(-STEREO.reach_px, STEREO.reach_px + 1):
                for right in range(-STEREO.reach_px, STEREO.reach_px + 1):
                    at_x, at_y = x + right * right_x + down * down_x, y + right * right_y + down * down_y
                    value = _sample(values, columns, at_x, at_y, is_asked) - middle
                    total, squares = total + value, squares + value * value
                    product += value * patch[down + STEREO.reach_px, right + STEREO.reach_px]
            likeness = product / np.sqrt(max(squares - total * total / side**2, 1e-9))
            store(totals[corner], tile, before + where(is_asked, likeness, 0.0))
