"""What a part shows from each of many directions. It is computed once for a mesh, and may be kept on the disk."""

import hashlib
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from posegauge.compiled import kernel
from posegauge.disk_cache import keep, recall
from posegauge.errors import InputError
from posegauge.estimate.parts.outlines import PartModel
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Floats, Indices, frame_along, invert, make_poses, spread_directions
from posegauge.geometry.symmetry.group import Symmetry
from posegauge.version import __version__

DIRECTIONS = spread_directions(300)
SAMPLES, PLAINS = 128, 24

# Raise it with any change to what is stored.
_REVISION = 1
_RADII_AWAY, _RADIUS_PX = 20, 100
_SEARCHED_DIRECTIONS, _SAME_DIRECTION = 200, np.radians(8)
_CREASE_CHANCE = 0.4
_LEAST_FACING, _NEIGHBOURS = 0.3, 12
_CLEARANCE_RADII, _PLAIN_SIDE_RADII = 0.08, 0.1


class Aspects(NamedTuple):
    """A row for each direction, about the part's centre. The first few samples of a row stand for all of it.

    `outlines` hold a point, its tangent and whether it is occluding; `surfaces` a point and its normal. `plains`
    are points well away from the outline, padded with NaN; on a round face, with the way that highlights run.
    `richness`, up to 1, is how much an outline can prove.
    """

    directions: Floats
    outlines: Floats
    surfaces: Floats
    plains: Floats
    richness: Floats


def facing(directions: Floats) -> Floats:
    """The rotations, camera from part, of cameras that look at the part from these directions."""
    return np.roll(frame_along(-directions), -1, axis=-1).mT


def unlike_directions(symmetry: Symmetry) -> Indices:
    """The directions from which the part looks different."""
    if symmetry.is_spherical:
        return np.zeros(1, np.intp)
    images = DIRECTIONS @ symmetry.branches[:, :3, :3]
    if len(symmetry.axes):
        latitudes = np.arccos(np.clip(images @ symmetry.axes[0], -1, 1))
        is_alike = (np.abs(latitudes[:, :, None] - latitudes[0]) < _SAME_DIRECTION).any(axis=0)
    else:
        is_alike = (images @ DIRECTIONS.T > np.cos(_SAME_DIRECTION)).any(axis=0)
    kept: list[int] = []
    for row in (spread_directions(_SEARCHED_DIRECTIONS) @ DIRECTIONS.T).argmax(axis=1):
        if not is_alike[row, kept].any():
            kept.append(row)
    return np.array(kept)


def aspects_of(model: PartModel, cache: Path | None = None) -> Aspects:
    if cache is None:
        return _compute(model)
    content = [model.mesh.vertices.tobytes(), model.mesh.faces.tobytes(), f"{__version__} {_REVISION}".encode()]
    path = cache / f"{hashlib.sha256(b''.join(content)).hexdigest()}.npz"
    if (aspects := recall(path, lambda file: Aspects(**np.load(file)))) is None:
        aspects = _compute(model)
        # A cache that cannot be written costs only time.
        with suppress(InputError):
            keep(path, partial(np.savez, **aspects._asdict()))
    return aspects


def _compute(model: PartModel) -> Aspects:
    camera, random = Camera(np.diag([_RADII_AWAY * _RADIUS_PX] * 2 + [1.0])), np.random.default_rng(0)
    outlines, surfaces = np.zeros((len(DIRECTIONS), SAMPLES, 7)), np.zeros((len(DIRECTIONS), SAMPLES, 6))
    plains, richness = np.full((len(DIRECTIONS), PLAINS, 6), np.nan), np.zeros(len(DIRECTIONS))
    for row, rotation in enumerate(facing(DIRECTIONS)):
        pose = make_poses(rotation, (0, 0, _RADII_AWAY * model.radius)) @ make_poses(None, -model.centre)
        outline = model.outline(camera, pose, 4 * SAMPLES)
        if not len(outline.points):
            continue
        points = outline.points - model.centre
        flat = points @ rotation[:2].T / model.radius
        kept = np.flatnonzero(outline.is_occluding | (random.random(len(flat)) < _CREASE_CHANCE))
        kept = kept if len(kept) else np.arange(len(flat))
        outlines[row] = np.column_stack([points, outline.tangents, outline.is_occluding])[kept[_spread(flat[kept])]]
        richness[row] = _richness(flat, outline.tangents @ rotation[:2].T)

        eye, spots = invert(pose)[:3, 3], random.uniform(flat.min(axis=0), flat.max(axis=0), (12 * SAMPLES, 2))
        rays = np.column_stack([spots / _RADII_AWAY, np.ones(len(spots))]) @ rotation
        depths, faces = model.caster.cast(eye, rays)
        slants = np.vecdot(model.normals[faces], rays)
        if not len(hit := np.flatnonzero((faces >= 0) & (np.abs(slants) > _LEAST_FACING))):
            continue
        places, normals = eye + depths[hit, None] * rays[hit] - model.centre, model.normals[faces[hit]]
        surfaces[row] = np.hstack([places, normals * -np.sign(slants[hit, None])])[_spread(spots[hit])]
        gaps, nearest = KDTree(flat).query(spots[hit])
        if len(clear := np.flatnonzero(gaps > _CLEARANCE_RADII)):
            count = min(PLAINS, len(np.unique(np.floor(spots[hit[clear]] / _PLAIN_SIDE_RADII) @ [1, 100])))
            clear = clear[_spread(spots[hit[clear]])[:count]]
            around = normals[KDTree(spots[hit]).query(spots[hit[clear]], range(1, min(_NEIGHBOURS, len(hit)) + 1))[1]]
            is_round = np.mean(np.vecdot(around, around[:, :1]) < 0.9999, axis=1) > 0.4
            plains[row, :count] = np.hstack([places[clear], outline.tangents[nearest[clear]] * is_round[:, None]])
    return Aspects(DIRECTIONS, outlines, surfaces, plains, richness / max(richness.max(), 1e-9))


def _richness(places: Floats, tangents: Floats) -> float:
    """The root of the length of each straight piece, summed: one long line, as of a sheet on edge, fits any rail."""
    angles = np.rint(np.arctan2(tangents[:, 1], tangents[:, 0]) / np.pi * 12) % 12
    sines, cosines = np.sin(angles * np.pi / 12), np.cos(angles * np.pi / 12)
    across, along = places[:, 1] * cosines - places[:, 0] * sines, places[:, 0] * cosines + places[:, 1] * sines
    pieces = np.unique(np.rint(np.column_stack([angles, 6 * across, 12 * along])), axis=0)
    return float(np.sqrt(np.unique(pieces[:, :2], axis=0, return_counts=True)[1]).sum())


@kernel
def _spread(places: Floats) -> np.ndarray:
    """Each next sample is the one farthest from those before it. Too few are repeated."""
    order, gaps = np.zeros(SAMPLES, np.intp), np.full(len(places), np.inf)
    for index in range(1, SAMPLES):
        last = places[order[index - 1]]
        gaps = np.minimum(gaps, (places[:, 0] - last[0]) ** 2 + (places[:, 1] - last[1]) ** 2)
        order[index] = gaps.argmax() if index < len(places) else order[index - len(places)]
    return order
