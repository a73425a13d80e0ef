"""From thousands of rough poses to a short list of distinct ones that are worth refining."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from posegauge.compiled import kernel
from posegauge.estimate.parts.aspects import aspects_of, unlike_directions
from posegauge.estimate.parts.outlines import model_of
from posegauge.estimate.search.regions import Box, are_in_boxes, tiles_with_edges
from posegauge.estimate.search.scene import PreparedCapture
from posegauge.estimate.search.screening import fit_poses, place_along_rays
from posegauge.estimate.search.templates import Templates
from posegauge.estimate.search.voting import PairTable, thinned
from posegauge.geometry.poses import Floats, Indices, Poses, invert, make_poses, nudge, transform
from posegauge.model.part import Part

_VOTED_POSES, _MATCHED_POSES = 4000, 1500
_RANK_POWER = 0.2
# The widths in radii, the samples, how many poses go on, and how many radii apart they must be.
_SCREENINGS = (
    ((0.12, 0.1, 0.08, 0.06, 0.04, 0.025), 32, 700, 0.1),
    ((0.05, 0.045, 0.04, 0.03), 48, 300, 0.08),
    ((0.04, 0.03, 0.03, 0.02, 0.02, 0.015, 0.01, 0), 128, 200, 0.04),
)
_SPOT_RADII, _MOST_IN_SPOT = 0.25, 6
# The same near a start, in shares of its expected error.
_NEAR_SCREENINGS = (((0.8, 0.6, 0.5, 0.4, 0.3, 0.2), 48, 10, 0.3), ((0.3, 0.2, 0.2, 0.1, 0.1, 0.08), 128, 4, 0.3))
_SCATTER = np.vstack([np.zeros(6), 0.6 * np.random.default_rng(0).normal(size=(47, 6))])
_TURNS, _NOWHERE = np.radians([5, 15]), np.eye(4)
_SHAKEN_POSES = 60
_SHAKES = np.random.default_rng(0).normal(size=(10, 6)) * [0.08, 0.08, 0.08, 0.15, 0.15, 0.15]


class Candidates(NamedTuple):
    """Poses of a part in the first view's camera, and scores that say which to try first."""

    poses: Poses
    scores: Floats


class PreparedPart:
    """What the search needs of `part`. Each table is built when it is first used."""

    def __init__(self, part: Part, cache: Path | None) -> None:
        self.part, self.model = part, model_of(part)
        self.aspects, self._rows = aspects_of(self.model, cache), unlike_directions(part.symmetry)
        self.centre_from_part = make_poses(None, -self.model.centre)

    @cached_property
    def skin(self) -> KDTree:
        """Points all over the surface that can be seen."""
        samples = np.hstack([self.aspects.surfaces[..., :3], self.aspects.outlines[..., :3]]).reshape(-1, 3)
        return KDTree(thinned(samples, 0.02 * self.model.radius) + self.model.centre)

    @cached_property
    def templates(self) -> Templates:
        return Templates(self.aspects, self._rows, self.model.radius)

    @cached_property
    def pairs(self) -> PairTable:
        return PairTable(self.aspects, self._rows, self.model.radius)


def search_boxes(scene: PreparedCapture, prepared: PreparedPart, boxes: Sequence[Box]) -> Candidates:
    """Point pairs vote where a box has depth, and elsewhere templates are matched."""
    radius, found = prepared.model.radius, [np.zeros((0, 4, 4))]
    for view in sorted({box.view for box in boxes}):
        index, own = scene.cue_of(view), [box for box in boxes if box.view == view]
        cue = scene.cues[index]
        if scene.maps.depth_of[index] >= 0:
            surface, edges = (
                each[are_in_boxes(transform(cue.camera_from_first, each[:, :3]), cue.camera, own)]
                for each in scene.scan(scene.maps.depth_of[index])
            )
            poses, votes = prepared.pairs.vote(surface, edges)
            found.append(poses[_best_here_and_there(cue.camera_from_first @ poses, votes, radius, _VOTED_POSES)])
        elif tiles := tiles_with_edges(scene, index, own, radius):
            poses, scores = prepared.templates.search(scene.edges_beside(index), tiles)
            poses = invert(cue.camera_from_first) @ poses[_best_here_and_there(poses, scores, radius, _MATCHED_POSES)]
            found.append(place_along_rays(scene.maps, prepared.aspects, radius, poses, index))
    return _short_list(scene, prepared, np.concatenate(found))


def _short_list(scene: PreparedCapture, prepared: PreparedPart, poses: Poses) -> Candidates:
    """From poses of the part's centre."""
    first, second, last = _SCREENINGS
    poses = _screened(scene, prepared, poses, *first).poses
    # A fit often settles on a neighbouring edge, so the best poses start again from nearby.
    best = poses[distinct_poses(prepared.part, poses @ prepared.centre_from_part, 0.3, _SHAKEN_POSES)]
    shaken = best[:, None] @ nudge(_SHAKES * np.repeat([prepared.model.radius, 1], 3), np.zeros(3))
    poses = np.concatenate([poses, _screened(scene, prepared, shaken.reshape(-1, 4, 4), *first).poses[: first[2] // 4]])
    poses, scores = _screened(scene, prepared, _screened(scene, prepared, poses, *second).poses, *last)
    return Candidates(poses @ prepared.centre_from_part, scores)


def hypotheses_near(scene: PreparedCapture, prepared: PreparedPart, start: Poses, search_mm: float) -> Poses:
    """The few best distinct poses of the part about `search_mm` and a few degrees from a start."""
    radius, middle = prepared.model.radius, start @ invert(prepared.centre_from_part)
    turn = np.clip(search_mm / radius, *_TURNS)
    poses = middle @ nudge(_SCATTER * np.repeat([search_mm, turn], 3), np.zeros(3))
    for shares, samples, count, apart in _NEAR_SCREENINGS:
        widths = np.array(shares) * search_mm / radius
        poses = _screened(
            scene,
            prepared,
            poses,
            widths,
            samples,
            count,
            apart * search_mm / radius,
            middle,
            max(search_mm, turn * radius),
        ).poses
    return poses @ prepared.centre_from_part


def _screened(
    scene: PreparedCapture,
    prepared: PreparedPart,
    poses: Poses,
    widths: ArrayLike,
    samples: int,
    count: int,
    apart: float,
    start: Poses = _NOWHERE,
    search_mm: float = np.inf,
) -> Candidates:
    poses, scores = fit_poses(
        scene.maps, prepared.aspects, prepared.model.radius, poses, np.array(widths), samples, start, float(search_mm)
    )
    order = np.argsort(-scores, kind="stable")
    kept = order[distinct_poses(prepared.part, poses[order] @ prepared.centre_from_part, apart, count)]
    return Candidates(poses[kept], scores[kept])


def distinct_poses(part: Part, poses: Poses, apart_radii: float, count: int) -> Indices:
    """The first `count` that no earlier one repeats, and only a few for one spot."""
    centres = transform(poses, part.shape.centre) / part.shape.radius
    if len(part.symmetry.axes):
        # Only the axis tells such poses apart.
        turns = np.zeros((len(poses), 3, 3))
        turns[:, :, 0] = poses[:, :3, :3] @ part.symmetry.axes[0] * (np.sqrt(2) * (not part.symmetry.is_spherical))
        branches = np.array([np.eye(3), -np.eye(3)])[: len(part.symmetry.branches)]
    else:
        turns, branches = poses[:, :3, :3].copy(), part.symmetry.branches[:, :3, :3].copy()
    return _first_distinct(centres, turns, branches, apart_radii, count)


@kernel
def _first_distinct(centres: Floats, turns: Floats, branches: Floats, apart: float, count: int) -> Indices:
    kept, size = np.empty(count, np.intp), 0
    for row in range(len(centres)):
        crowd = 0
        for other in kept[:size]:
            gap = 0.0
            for axis in range(3):
                gap += (centres[row, axis] - centres[other, axis]) ** 2
            crowd += gap < _SPOT_RADII**2
            if gap < apart**2:
                for index in range(len(branches)):
                    crowd += _MOST_IN_SPOT * (np.sum((turns[row] @ branches[index] - turns[other]) ** 2) < 2 * apart**2)
            if crowd >= _MOST_IN_SPOT:
                break
        if crowd < _MOST_IN_SPOT and size < count:
            kept[size] = row
            size += 1
    return kept[:size]


def _best_here_and_there(poses: Poses, scores: Floats, radius: float, count: int) -> Indices:
    """By score, lowered by the rank among neighbours, lest the echoes of a clear part crowd out a faint one."""
    centres = poses[:, :3, 3]
    distance = np.median(centres[:, 2]) if len(centres) else 1.0
    cells = np.floor(centres[:, :2] / centres[:, 2:] * (2 * distance / radius)) @ [1, 1e6]
    order = np.lexsort((-scores, cells))
    ranks = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    # Neighbours stay together, and find their pixels in the processor's cache.
    return order[np.sort(np.argsort(-scores[order] / (1 + ranks) ** _RANK_POWER, kind="stable")[:count])]
