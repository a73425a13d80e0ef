"""Poses in simulated scenes, each with its signs and its true error, for the network to learn from."""

from functools import cache
from typing import NamedTuple

import numba
import numpy as np
from platformdirs import user_cache_path

from posegauge.estimate.lanes import LANES
from posegauge.estimate.options import SEARCH
from posegauge.estimate.parts.aspects import SAMPLES
from posegauge.estimate.search.looks import search_together
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.regions import whole_images
from posegauge.estimate.search.rough import Lookout
from posegauge.estimate.search.trials import fitted, fitted_in_round
from posegauge.estimate.verify.samples import OUTLINE, SURFACE, WHOLE
from posegauge.estimate.verify.signs import read_signs, room_for_signs
from posegauge.geometry.distances.measures import mvd
from posegauge.geometry.poses import invert, length, make_poses, nudge, rotation_from_vector, transform

LEVELS = 127
"""Signs are stored as bytes."""
DEPTH_SIGNS = [np.arange(each.depth, each.brightness) for each in (OUTLINE, SURFACE, WHOLE)]
"""The examples of captures without depth leave these out."""
LEAST_VISIBLE = 0.35
# How many poses of a part come from the search's result, from variations of those, and from near the truth.
_SEARCHED, _ROUGH, _NEAR_TRUTH = 100, 40, 50


class Examples(NamedTuple):
    """The first five have a row for each viewpoint of each pose, and the rest a row for each pose."""

    outline: np.ndarray
    surface: np.ndarray
    whole: np.ndarray
    sides: np.ndarray
    owners: np.ndarray
    errors: np.ndarray
    """In diameters. It is NaN for a pose that is right only but for a look-alike turn, which teaches nothing."""


@cache
def prepared_part(part):
    return PreparedPart(part, user_cache_path("posegauge"))


def sensed_poses(scene):
    """Where the depth shows the instances. No capture can reveal that all its depths are too long."""
    poses = scene.poses.copy()
    if scene.depth_model and len(scene.views) == 1:
        poses[:, :3, 3] *= 1 + scene.depth_model.scale_error
    return poses


def errors_of(scene, prepared, poses):
    """In diameters to the nearest instance, forgiving look-alike turns and not; and that instance's visible share."""
    loose, strict, visible = np.ones(len(poses)), np.ones(len(poses)), np.zeros(len(poses))
    diameter = prepared.model.mesh.diameter
    for row, truth, share in zip(scene.part_rows, sensed_poses(scene), scene.visible_share, strict=True):
        gaps = length(transform(poses, prepared.pivot) - transform(truth, prepared.pivot))
        if scene.parts[row] is prepared.part and len(near := np.flatnonzero(gaps < 0.25 * diameter)):
            own = prepared.gaps(poses[near], truth)
            visible[near[own < loose[near]]] = share
            loose[near] = np.minimum(loose[near], own)
            exact = mvd(prepared.corners, poses[near], truth, prepared.symmetry) / diameter
            strict[near] = np.minimum(strict[near], exact)
    return loose, strict, visible


def near_truth(scene, prepared, random):
    """Of the part's centre: true poses that are nudged, slid, or turned about their own axes."""
    is_own = np.array([scene.parts[row] is prepared.part for row in scene.part_rows], bool)
    truths = sensed_poses(scene)[is_own & (scene.visible_share > LEAST_VISIBLE)] @ invert(prepared.centre_from_part)
    if not len(truths):
        return truths
    count, radius = min(_NEAR_TRUTH, 12 * len(truths)), prepared.model.radius
    axes = prepared.variations.axes
    kinds, own_axes = random.integers(0, 5, (count, 1)), axes[random.integers(0, 3, count)]
    turns = (kinds == 0) * random.choice([0.5, 1, 1], (count, 1)) * np.pi * own_axes
    slides = (kinds == 1) * random.normal(0, 0.4 * radius, (count, 1)) * own_axes
    nudges = random.normal(size=(count, 6)) * np.repeat([radius, 1], 3) * random.uniform(0, 0.05, (count, 1))
    moves = make_poses(rotation_from_vector(turns), slides) @ nudge(nudges, np.zeros(3))
    varied = random.permutation(prepared.variations.around(truths))[: count // 2]
    return np.concatenate([truths[random.integers(0, len(truths), count)] @ moves, varied])


def prepared_parts(scene, with_absent):
    return [prepared_part(part) for part in scene.parts + scene.absent[:with_absent]]


def searched_poses(capture, parts, random, can_search):
    """Of each part. Before there are any weights, fitted rough poses stand in for those of the search."""
    boxes = whole_images(capture, None)
    if can_search:
        return [each.poses for each in search_together(capture, [(part, boxes) for part in parts])]
    return [_fitted_rough_poses(capture, part, boxes[-1:], random) for part in parts]


def _fitted_rough_poses(capture, prepared, boxes, random):
    first, *_, last = SEARCH.rounds
    rough = random.permutation(Lookout(capture, prepared, boxes).anywhere())[:_SEARCHED]
    level = capture.suited_to(prepared.model)
    return fitted(level, prepared, rough, first.widths + last.widths, SAMPLES) @ prepared.centre_from_part


def poses_to_learn_from(scene, capture, prepared, searched, random):
    """Of the part's centre. The coarse ones are as the first round of screening leaves them."""
    level, (first, *_, last) = capture.suited_to(prepared.model), SEARCH.rounds
    searched = searched @ invert(prepared.centre_from_part)
    # The best ones are the hardest.
    searched = searched[np.argsort(np.arange(1, len(searched) + 1) * random.random(len(searched)))[:_SEARCHED]]
    near = near_truth(scene, prepared, random)
    coarse = np.concatenate(
        [random.permutation(prepared.variations.around(searched, level.has_depth))[:_ROUGH], near[::4]]
    )
    fine = fitted(level, prepared, np.delete(near, np.s_[::4], axis=0), last.widths, SAMPLES)
    return np.concatenate([searched, fitted_in_round(level, prepared, coarse, first), fine])


def examples_of(scene, capture, searched, random, share=1.0):
    """`searched` has the poses of each prepared part. A random `share` of the examples is kept."""
    own = [(part, poses_to_learn_from(scene, capture, part, poses, random)) for part, poses in searched.items()]
    own = [(part, poses[random.random(len(poses)) < share]) for part, poses in own]
    return joined_examples([examples_at(scene, capture, part, poses) for part, poses in own])


@numba.njit
def _all_signs(maps, cues, aspects, size, poses):
    signs, scratch = room_for_signs(SAMPLES)
    outline, surface = np.zeros((len(poses), *signs.outline.shape)), np.zeros((len(poses), *signs.surface.shape))
    whole, sides = np.zeros((len(poses), len(signs.whole))), np.zeros((len(poses), *signs.sides.shape))
    is_shown = np.zeros(len(poses), np.bool_)
    for row in range(len(poses)):
        is_shown[row] = read_signs(maps, cues, aspects, size, poses[row], signs, scratch)
        outline[row], surface[row], whole[row], sides[row] = signs
    return outline, surface, whole, sides, is_shown


def signs_in_view(level, cues, prepared, poses):
    """Of the poses that are in view: the four tables, with a row for each sample; and which poses these are."""
    *tables, is_shown = _all_signs(level.maps, cues, prepared.tiles, prepared.model.size, poses)
    outline, surface, whole, sides = (each[is_shown] for each in tables)
    outline, surface = (each.mT.reshape(len(each), each.shape[1] * LANES, each.shape[2]) for each in (outline, surface))
    return outline, surface, whole, sides.reshape(-1, SAMPLES).astype(np.uint8), np.flatnonzero(is_shown)


def examples_at(scene, capture, prepared, poses):
    """Where a capture has depth, only those viewpoints count that have it."""
    level, columns = capture.suited_to(prepared.model), []
    for cues in (own for own in level.viewpoints if (level.maps.depth_of[own[0]] >= 0) == level.has_depth):
        *signs, sides, rows = signs_in_view(level, cues, prepared, poses)
        if not level.has_depth:
            signs = [np.delete(*each, axis=-1) for each in zip(signs, DEPTH_SIGNS, strict=True)]
        stored = [np.rint(LEVELS * np.nan_to_num(each).clip(-1, 1)).astype(np.int8) for each in signs]
        columns.append([*stored, sides, rows])
    loose, strict, _ = errors_of(scene, prepared, poses @ prepared.centre_from_part)
    return Examples(*map(np.concatenate, zip(*columns, strict=True)), np.where(strict > loose + 0.05, np.nan, strict))


def joined_examples(several):
    """Each is let go once it is copied, since all together may fill half the memory."""
    several = list(several)
    ends = np.cumsum([list(map(len, each)) for each in several], axis=0)
    tables = [np.empty((end, *own.shape[1:]), own.dtype) for end, own in zip(ends[-1], several[0], strict=True)]
    for own_ends in ends:
        each = several.pop(0)
        each = each._replace(owners=each.owners + own_ends[-1] - len(each.errors))
        for table, own, end in zip(tables, each, own_ends, strict=True):
            table[end - len(own) : end] = own
    return Examples(*tables)
