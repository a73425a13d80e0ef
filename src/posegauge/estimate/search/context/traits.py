"""What a guess is like by itself, beyond the verifier's odds: its colours, what is seen of it, and how it rests."""

from typing import NamedTuple

import numpy as np

from posegauge.compiled import kernel, lean
from posegauge.estimate.cues.appearance import unpacked
from posegauge.estimate.cues.maps import COLOURS, DEPTHS, IMAGE_EDGES, SURFACE, Maps
from posegauge.estimate.options import CHOICE, GROUND
from posegauge.estimate.parts.aspects import SAMPLES
from posegauge.estimate.plain_options import LANDMARKS
from posegauge.estimate.search.context.ground import Ground, ground_in_depth, ground_of_poses
from posegauge.estimate.search.context.guesses import Guesses, aspects_at, shown_points
from posegauge.estimate.search.context.relations import sure_ones
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.scene import Level, PreparedCapture
from posegauge.estimate.threads import in_threads
from posegauge.estimate.verify.odds import UNSEEN, odds_of
from posegauge.geometry.poses import Floats, Indices, Mask, Poses, unit

_SAMPLES = 64
# Colours are counted in overlapping bins, in the units of `appearance`.
_HUES, _SHADES = np.linspace(-0.24, 0.24, 9), np.linspace(0.1, 1, 10)
_COARSE_PIXEL_SIZES = 0.04
_USUAL_LEAD_ODDS = 6.0
# A reading agrees within this share of the part's size, or within so many times its noise.
_AGREEING_SIZES, _AGREEING_NOISES = 0.1, 4


class Traits(NamedTuple):
    """A row for each guess. `hues` and `shades` are unit vectors, whose products say how alike two guesses look."""

    signs: Floats
    hues: Floats
    shades: Floats
    clearances: Floats
    """The ground's share, or 0; the lowest corner above it, in sizes; and the tilt from a footing, in radians."""
    is_unread: Mask
    """The capture's only viewpoint has depth, but hardly a reading lies on it."""


def traits_of(scene: PreparedCapture, guesses: Guesses) -> Traits:
    ground = _ground_of(scene, guesses)

    def of_part(part: PreparedPart, rows: Indices) -> Traits:
        level, poses = scene.suited_to(part.model), guesses.poses[rows]
        depth, is_hidden, is_unread = _depth_signs(level.maps, part, poses)
        colour, hues, shades = _colours(level.maps, part, poses, is_hidden)
        signs = [_view_signs(level, part, poses), depth, colour, _background_signs(guesses.taken(rows))]
        is_unread &= len(level.viewpoints) == 1
        return Traits(np.hstack(signs), hues, shades, _clearances(ground, part, poses), is_unread)

    found = in_threads(lambda each: of_part(*each), list(guesses.by_part()))
    order = np.argsort(np.concatenate([rows for _, rows in guesses.by_part()]))
    return Traits(*(np.concatenate(each)[order] for each in zip(*found, strict=True)))


def _pixels(maps: Maps, cue: int, points: Floats) -> tuple[Indices, Mask]:
    """Where points in the cue's frame are among its pixels, and whether they are."""
    places = np.rint(maps.lenses[cue, :2] * points[..., :2] / np.maximum(points[..., 2:], 1e-9) + maps.lenses[cue, 2:])
    is_inside = ((places >= 0) & (places < maps.sizes[cue])).all(axis=-1)
    return np.where(is_inside, places[..., 1] * maps.sizes[cue, 0] + places[..., 0], 0).astype(np.intp), is_inside


def _background_signs(guesses: Guesses) -> Floats:
    """Modest odds mean much where nothing else resembles the part."""
    leads = guesses.odds[:, 0] - guesses.backgrounds
    return np.tanh(np.column_stack([guesses.backgrounds, leads]) / _USUAL_LEAD_ODDS)


def _view_signs(level: Level, part: PreparedPart, poses: Poses) -> Floats:
    """The part's looks from the first view, and how far the views differ about it."""
    aspects, size = aspects_at(part, poses), part.model.size
    pixel_sizes = np.abs(poses[:, 2, 3]) / level.maps.lenses[0, 0] / size
    is_inside = _pixels(level.maps, 0, shown_points(part, poses, _SAMPLES))[1]
    own = [part.aspects.richness[aspects], np.tanh(pixel_sizes / _COARSE_PIXEL_SIZES)]
    views = np.zeros((len(poses), 4))
    if len(level.viewpoints) > 1:
        odds = [odds_of(level.maps, [cues], part.tiles, size, poses, SAMPLES)[:, 0] for cues in level.viewpoints]
        is_shown = np.greater(odds, UNSEEN)
        worst, best = np.where(is_shown, odds, -UNSEEN).min(axis=0), np.max(odds, axis=0)
        views = np.column_stack([np.ones(len(poses)), is_shown.mean(axis=0), np.tanh(worst / 4), np.tanh(best / 4)])
    return np.column_stack([*own, is_inside.mean(axis=1), views])


def _depth_signs(maps: Maps, part: PreparedPart, poses: Poses) -> tuple[Floats, Mask, Mask]:
    """Whether there is depth, and how much of the surface it hides; which samples; and which poses are unread."""
    if not len(surfaces := np.flatnonzero(maps.kinds == SURFACE)):
        return np.zeros((len(poses), 2)), np.zeros((len(poses), _SAMPLES), bool), np.zeros(len(poses), bool)
    cue = surfaces[0]
    points = shown_points(part, maps.camera_from_first[cue] @ poses, _SAMPLES)
    pixels, is_inside = _pixels(maps, cue, points)
    depths = maps.depths[maps.starts[cue, DEPTHS] + pixels] * is_inside
    noise = maps.qualities[cue, 0] * points[..., 2] / maps.lenses[cue, 0]
    misses = (depths - points[..., 2]) / np.maximum(_AGREEING_SIZES * part.model.size, _AGREEING_NOISES * noise)
    is_hidden = (depths > 0) & (misses < -1)
    signs = np.column_stack([np.ones(len(poses)), is_hidden.mean(axis=1)])
    return signs, is_hidden & (maps.depth_of[0] == cue), np.mean(np.abs(misses) < 1, axis=1) < CHOICE.least_read_share


def _colours(maps: Maps, part: PreparedPart, poses: Poses, is_hidden: Mask) -> tuple[Floats, Floats, Floats]:
    """Whether there is a photograph, and one in colour; and in the first, its hues and shades."""
    if not len(photographs := np.flatnonzero(maps.kinds == IMAGE_EDGES)):
        return np.zeros((len(poses), 2)), np.zeros((len(poses), len(_HUES) ** 2)), np.zeros((len(poses), len(_SHADES)))
    cue = photographs[0]
    pixels, is_inside = _pixels(maps, cue, shown_points(part, maps.camera_from_first[cue] @ poses, _SAMPLES))
    colours = np.stack(unpacked.py_func(maps.colours[maps.starts[cue, COLOURS] + pixels]), axis=-1)  # type: ignore[attr-defined]
    hues, shades = _histograms(colours, is_inside & ~is_hidden)
    return np.broadcast_to([1.0, colours[..., 1:].any()], (len(poses), 2)), unit(np.sqrt(hues)), unit(np.sqrt(shades))


@kernel
def _histograms(colours: np.ndarray, counts: Mask) -> tuple[Floats, Floats]:
    hues, shades = np.zeros((len(colours), len(_HUES), len(_HUES))), np.zeros((len(colours), len(_SHADES)))
    for row, sample in np.argwhere(counts):
        for shade, share in _two_bins(colours[row, sample, 0], _SHADES):
            shades[row, shade] += share
        for first, first_share in _two_bins(colours[row, sample, 1], _HUES):
            for second, second_share in _two_bins(colours[row, sample, 2], _HUES):
                hues[row, first, second] += first_share * second_share
    return hues.reshape(len(colours), -1), shades


@lean
def _two_bins(value: float, middles: Floats) -> tuple[tuple[int, float], tuple[int, float]]:
    """The bins beside a value, each with its share."""
    place = min(max((value - middles[0]) / (middles[1] - middles[0]), 0.0), len(middles) - 1.0)
    below = min(int(place), len(middles) - 2)
    return (below, below + 1 - place), (below + 1, place - below)


def _ground_of(scene: PreparedCapture, guesses: Guesses) -> Ground | None:
    if not scene.has_depth:
        return ground_of_poses(sure_ones(scene, guesses)) if scene.tells_range else None
    read, sure = _ground_near_best(scene, guesses), guesses.taken(guesses.odds[:, 0] > LANDMARKS.least_odds)
    radii = np.array([part.model.radius for part in sure.parts])[sure.kinds]
    if read and (read.heights(sure.poses[:, :3, 3]) < GROUND.reach_radii * radii).any():
        return read
    # Depth reads no surface in a wire basket's floor, but the parts that rest there show it.
    shown = ground_of_poses(sure_ones(scene, guesses))
    return shown._replace(share=GROUND.usual_share * shown.share) if shown else read


def _ground_near_best(scene: PreparedCapture, guesses: Guesses) -> Ground | None:
    best = guesses.odds[:, 0].argmax()
    model = guesses.parts[guesses.kinds[best]].model
    centres = guesses.poses[guesses.odds[:, 0] >= min(guesses.odds[best, 0], 0), :3, 3]
    return ground_in_depth(scene, model, centres, GROUND.reach_radii * model.radius)[0]


def _clearances(ground: Ground | None, part: PreparedPart, poses: Poses) -> Floats:
    if ground is None:
        return np.zeros((len(poses), 3))
    ups = ground.normal @ poses[:, :3, :3]
    lowest = (ground.heights(poses[:, :3, 3]) + (ups @ part.footings.corners.T).min(axis=1)) / part.model.size
    cosines = part.footings.nearest(ups)[1]
    return np.column_stack([np.full(len(poses), ground.share), lowest, np.arccos(np.minimum(cosines, 1))])
