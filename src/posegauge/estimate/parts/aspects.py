"""What a part shows from each of many directions. It is computed once for a mesh, and may be kept on the disk."""

import hashlib
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from posegauge.compiled import kernel, lean
from posegauge.disk_cache import keep, recall
from posegauge.errors import InputError
from posegauge.estimate.parts.outlines import Outline, PartModel
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import (
    Floats,
    Indices,
    Poses,
    frame_along,
    invert,
    length,
    make_poses,
    spread_directions,
    transform,
    unit,
)
from posegauge.geometry.symmetry.group import Symmetry
from posegauge.version import __version__

DIRECTIONS = spread_directions(300)
SAMPLES, PLAINS = 128, 24
BESIDE_SIZES = 1 / 8
"""How far to each side of an outline sample the part's depth is stored."""

# Raise it with any change to what is stored.
_REVISION = 2
_RADII_AWAY, _RADIUS_PX = 12, 100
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
    borders: np.ndarray
    """For each outline sample: the normal just inside, the depth to its inner and outer side, whether it is round."""
    sides: np.ndarray
    """For each outline sample, which of the silhouette's two ends and two flanks it is on; or 4, within it."""
    reliefs: np.ndarray
    """For each surface sample: how far it is from the outline and from the best plane, and how far it is tilted."""
    shapes: np.ndarray
    """The silhouette's area and slenderness, the part's extent along the view, and its relief."""

    def scaled(self, share: float) -> "Aspects":
        def moved(samples: Floats) -> Floats:
            return np.concatenate([share * samples[..., :3], samples[..., 3:]], axis=-1)

        return self._replace(outlines=moved(self.outlines), surfaces=moved(self.surfaces), plains=moved(self.plains))


def _nearest_directions(cells: int) -> np.ndarray:
    """A table over the octahedron's net, whose corners are folded out from below."""
    x, y = np.meshgrid(*[(np.arange(cells) + 0.5) * 2 / cells - 1] * 2, indexing="ij")
    z = 1 - np.abs(x) - np.abs(y)
    folded = [np.where(z < 0, np.sign(one) * (1 - np.abs(other)), one) for one, other in ((x, y), (y, x))]
    return (np.dstack([*folded, z]) @ DIRECTIONS.T).argmax(axis=-1).astype(np.int16)


_NEAREST = _nearest_directions(96)


@lean
def aspect_towards(x: float, y: float, z: float) -> int:
    """The row whose direction is nearest."""
    total = abs(x) + abs(y) + abs(z) + 1e-30
    x, y = x / total, y / total
    if z < 0:
        x, y = np.copysign(1 - abs(y), x), np.copysign(1 - abs(x), y)
    half, last = len(_NEAREST) / 2, len(_NEAREST) - 1
    return _NEAREST[min(max(int((x + 1) * half), 0), last), min(max(int((y + 1) * half), 0), last)]


def facing(directions: Floats) -> Floats:
    """The rotations, camera from part, of cameras that look at the part from these directions."""
    return np.roll(frame_along(-directions), -1, axis=-1).mT


def unlike_directions(symmetry: Symmetry) -> Indices:
    """The directions from which the part looks different."""
    rows = (spread_directions(_SEARCHED_DIRECTIONS) @ DIRECTIONS.T).argmax(axis=1)
    return rows[unlike_among(DIRECTIONS[rows], symmetry)]


def unlike_among(directions: Floats, symmetry: Symmetry) -> Indices:
    """Those that repeat no earlier one."""
    if symmetry.is_spherical:
        return np.zeros(1, np.intp)
    images = directions @ symmetry.branches[:, :3, :3]
    latitudes = np.arccos(np.clip(images @ symmetry.axes[0], -1, 1)) if len(symmetry.axes) else None
    kept: list[int] = []
    for row in range(len(directions)):
        if latitudes is None:
            is_alike = images[:, row] @ directions[kept].T > np.cos(_SAME_DIRECTION)
        else:
            is_alike = np.abs(latitudes[:, row, None] - latitudes[0, kept]) < _SAME_DIRECTION
        if not is_alike.any():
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
    count = len(DIRECTIONS)
    aspects = Aspects(
        DIRECTIONS,
        outlines=np.zeros((count, SAMPLES, 7)),
        surfaces=np.zeros((count, SAMPLES, 6)),
        plains=np.full((count, PLAINS, 6), np.nan),
        richness=np.zeros(count),
        borders=np.zeros((count, SAMPLES, 6), np.float32),
        sides=np.zeros((count, SAMPLES), np.uint8),
        reliefs=np.zeros((count, SAMPLES, 3), np.float32),
        shapes=np.zeros((count, 4), np.float32),
    )
    camera, random = Camera(np.diag([_RADII_AWAY * _RADIUS_PX] * 2 + [1.0])), np.random.default_rng(0)
    for row, rotation in enumerate(facing(DIRECTIONS)):
        pose = make_poses(rotation, (0, 0, _RADII_AWAY * model.radius)) @ make_poses(None, -model.centre)
        outline = model.outline(camera, pose, 4 * SAMPLES)
        if len(outline.points):
            flat = camera.project(transform(pose, outline.points)) / _RADIUS_PX
            _sample_outline(aspects, row, model, pose, outline, flat, random)
            _sample_surface(aspects, row, model, pose, outline, flat, random)
    aspects.richness[:] /= max(aspects.richness.max(), 1e-9)
    return aspects


def _sample_outline(
    aspects: Aspects, row: int, model: PartModel, pose: Poses, outline: Outline, flat: Floats, random: Generator
) -> None:
    """`flat` is the outline in the image, in radii."""
    rotation, eye = pose[:3, :3], invert(pose)[:3, 3]
    aspects.richness[row] = _richness(flat, outline.tangents @ rotation[:2].T)
    kept = np.flatnonzero(outline.is_occluding | (random.random(len(flat)) < _CREASE_CHANCE))
    kept = kept if len(kept) else np.arange(len(flat))
    kept = kept[_spread(flat[kept])]
    points, tangents, is_occluding = outline.points[kept], outline.tangents[kept], outline.is_occluding[kept]
    aspects.outlines[row] = np.column_stack([points - model.centre, tangents, is_occluding])

    rays = points - eye
    inward = unit(np.cross(rays, tangents))
    steps = BESIDE_SIZES * model.size * np.array([1 / 3, 1, -1])
    reaches, faces = model.caster.cast(eye, rays + steps[:, None, None] * inward)
    normals = np.where(faces[0, :, None] >= 0, model.normals[faces[0]], unit(rays))
    normals *= -np.sign(np.vecdot(normals, rays))[:, None]
    drops = np.clip((reaches[1:] - 1) * length(rays) / model.size, -1, 1)
    aspects.borders[row] = np.column_stack([normals, *drops, outline.is_round[kept]])

    spreads, axes = np.linalg.eigh(np.cov(flat.T, bias=True))
    across = inward @ rotation[:2].T @ axes
    major = np.abs(across).argmax(axis=1)
    aspects.sides[row] = np.where(is_occluding, 2 * major + (across[np.arange(SAMPLES), major] > 0), 4)
    aspects.shapes[row, 1] = np.sqrt(max(spreads[0], 0) / max(spreads[1], 1e-12))
    aspects.shapes[row, 2] = np.ptp(model.mesh.cloud.outer_vertices @ rotation[2]) / model.size


def _sample_surface(
    aspects: Aspects, row: int, model: PartModel, pose: Poses, outline: Outline, flat: Floats, random: Generator
) -> None:
    rotation, eye = pose[:3, :3], invert(pose)[:3, 3]
    spots = random.uniform(flat.min(axis=0), flat.max(axis=0), (12 * SAMPLES, 2))
    rays = np.column_stack([spots / _RADII_AWAY, np.ones(len(spots))]) @ rotation
    depths, faces = model.caster.cast(eye, rays)
    slants = np.vecdot(model.normals[faces], rays)
    area = np.mean(faces >= 0) * np.ptp(flat, axis=0).prod() * model.radius**2
    aspects.shapes[row, 0] = area / (np.pi * model.size**2)
    if not len(hit := np.flatnonzero((faces >= 0) & (np.abs(slants) > _LEAST_FACING))):
        return
    spots, depths = spots[hit], depths[hit]
    places = eye + depths[:, None] * rays[hit] - model.centre
    normals = model.normals[faces[hit]] * -np.sign(slants[hit, None])
    gaps, nearest = KDTree(flat).query(spots)
    kept = _spread(spots)
    aspects.surfaces[row] = np.hstack([places, normals])[kept]

    terms = np.column_stack([spots, np.ones(len(spots))])
    heights = (depths - terms @ np.linalg.lstsq(terms, depths)[0]) / model.size
    tilts = length(normals - unit(normals.mean(axis=0)))
    aspects.reliefs[row] = np.column_stack([gaps * model.radius / model.size, heights, tilts])[kept]
    aspects.shapes[row, 3] = heights.std()

    if len(clear := np.flatnonzero(gaps > _CLEARANCE_RADII)):
        count = min(PLAINS, len(np.unique(np.floor(spots[clear] / _PLAIN_SIDE_RADII) @ [1, 100])))
        clear = clear[_spread(spots[clear])[:count]]
        around = normals[KDTree(spots).query(spots[clear], range(1, min(_NEIGHBOURS, len(hit)) + 1))[1]]
        is_round = np.mean(np.vecdot(around, around[:, :1]) < 0.9999, axis=1) > 0.4
        aspects.plains[row, :count] = np.hstack([places[clear], outline.tangents[nearest[clear]] * is_round[:, None]])


def _richness(places: Floats, tangents: Floats) -> float:
    """The root of the length of each straight piece, summed: one long line, as of a sheet on edge, fits any rail."""
    angles = np.rint(np.arctan2(tangents[:, 1], tangents[:, 0]) / np.pi * 12) % 12
    sines, cosines = np.sin(angles * np.pi / 12), np.cos(angles * np.pi / 12)
    across, along = places[:, 1] * cosines - places[:, 0] * sines, places[:, 0] * cosines + places[:, 1] * sines
    # Places are in radii, so each count stays under 100 and can be a digit of one key.
    lines = 100 * angles + np.rint(6 * across)
    pieces = np.unique(100 * lines + np.rint(12 * along))
    return float(np.sqrt(np.unique(np.rint(pieces / 100), return_counts=True)[1]).sum())


@kernel
def _spread(places: Floats) -> np.ndarray:
    """Each next sample is the one farthest from those before it. Too few are repeated."""
    order, gaps = np.zeros(SAMPLES, np.intp), np.full(len(places), np.inf)
    for index in range(1, SAMPLES):
        x, y = places[order[index - 1]]
        for row in range(len(places)):
            gaps[row] = min(gaps[row], (places[row, 0] - x) ** 2 + (places[row, 1] - y) ** 2)
        order[index] = gaps.argmax() if index < len(places) else order[index - len(places)]
    return order
