"""A capture's edges and depth without distortion, packed so that compiled loops can look up thousands of poses."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from posegauge.compiled import kernel, lean
from posegauge.estimate.arithmetic import bell, turns_of
from posegauge.estimate.cues.appearance import appearance, unpacked
from posegauge.estimate.cues.cue import Cue
from posegauge.estimate.cues.depth_images import DepthQuality
from posegauge.estimate.cues.edge_cue import EdgeCue
from posegauge.estimate.cues.edge_points import EdgePoints, edge_points
from posegauge.estimate.cues.kinds.depth import DepthSurface
from posegauge.estimate.lanes import Lanes, any_lane, gathered, gathered_pairs, lowest_bit, truncated, where
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Floats, Indices, Poses
from posegauge.imaging.undistortion import undistorted

IMAGE_EDGES, DEPTH_EDGES, SURFACE, OTHER = 0, 1, 2, -1
ANGLES = 240

_EDGES, _DENSITIES, COLOURS, DEPTHS, _PLANES = range(5)

_TOLERANCE = 26
_PLANE_COUNT = 24
_PLANE_ANGLES = ANGLES // _PLANE_COUNT
# Four bytes hold so many bits of a plane, wherever in the first byte they begin.
_BITS_A_LOOKUP = 24
_BINS, _CELL_PX, _CELLS_AROUND = 12, 16, 5
_LEAST_DENSITY = 0.01
_BESIDE_EDGE, _LEAST_BUSY_STRENGTH, _BUSY_ON_PARTS = 255, 128, 0.25


class Maps(NamedTuple):
    """A row for each cue. Its share of the long arrays begins at its `starts`, of which DEPTHS is one column.

    An edge is two bytes: its tangent's angle in half turns over ANGLES, and its strength. `densities` say how many
    edges of each direction a line meets by chance in one pixel. `depth_of` is the surface that was seen from the same
    place, or -1.
    """

    kinds: Indices
    lenses: Floats
    sizes: Indices
    camera_from_first: Poses
    depth_of: Indices
    starts: Indices
    edges: np.ndarray
    densities: np.ndarray
    depths: np.ndarray
    qualities: Floats
    """Of a surface, its `DepthQuality`."""
    colours: np.ndarray
    slopes: np.ndarray
    """Of a photograph: the `appearance` of each pixel."""
    planes: np.ndarray
    """For each narrow range of angles, a bit a pixel: whether an edge there can match. The bits run across it."""


class Layer(NamedTuple):
    """One cue's share of the maps."""

    cue: Cue
    points: EdgePoints | None = None
    edges: np.ndarray = np.zeros(0, np.uint16)
    densities: np.ndarray = np.zeros(0, np.float32)
    depths: np.ndarray = np.zeros(0, np.float32)
    quality: DepthQuality = DepthQuality(0.0, 0.0)
    colours: np.ndarray = np.zeros(0, np.int32)
    slopes: np.ndarray = np.zeros(0, np.float32)
    planes: np.ndarray = np.zeros(0, np.uint8)


def layer_of(cue: Cue, has_depth: bool = False) -> Layer:
    """`has_depth` is of the cue's viewpoint."""
    if isinstance(cue, DepthSurface):
        depths = undistorted([cue.image[..., 0]], cue.camera, cv2.INTER_NEAREST)[0]
        return Layer(cue, depths=depths.ravel().astype(np.float32, copy=False), quality=cue.quality)
    if not isinstance(cue, EdgeCue):
        return Layer(cue)
    points = edge_points(cue, has_depth)
    edges, densities = _drawn(points, cue.camera)
    layer = Layer(cue, points, edges.view(np.uint16).ravel(), densities.ravel(), planes=_planes(edges))
    if cue.sees_creases:
        colours, slopes = appearance(undistorted([cue.image], cue.camera, cv2.INTER_LINEAR)[0], has_depth)
        return layer._replace(colours=colours.ravel(), slopes=slopes.ravel())
    return layer


def pack_maps(layers: Sequence[Layer]) -> Maps:
    cues = [layer.cue for layer in layers]
    lengths = np.array([[*map(len, (own.edges, own.densities, own.colours, own.depths, own.planes))] for own in layers])
    surfaces = [index for index, cue in enumerate(cues) if isinstance(cue, DepthSurface)]
    return Maps(
        np.array([_role(cue) for cue in cues]),
        np.array([cue.camera.parameters[:4] for cue in cues]),
        np.array([(cue.camera.width, cue.camera.height) for cue in cues]),
        np.array([cue.camera_from_first for cue in cues]),
        np.array([next((index for index in surfaces if cue.place == cues[index].place), -1) for cue in cues]),
        np.cumsum(lengths, axis=0) - lengths,
        np.concatenate([layer.edges for layer in layers]),
        np.concatenate([layer.densities for layer in layers]),
        np.concatenate([layer.depths for layer in layers]),
        np.array([layer.quality for layer in layers]),
        np.concatenate([layer.colours for layer in layers]),
        np.concatenate([layer.slopes for layer in layers]),
        np.concatenate([layer.planes for layer in layers]),
    )


def as_packed(layer: Layer, maps: Maps, row: int) -> Layer:
    """The layer of this row, as views of the maps, so that its own copy can be freed."""
    names = "edges", "densities", "colours", "slopes", "depths", "planes"
    firsts = maps.starts[row, [_EDGES, _DENSITIES, COLOURS, COLOURS, DEPTHS, _PLANES]]
    views = {
        name: getattr(maps, name)[first:][: len(getattr(layer, name))]
        for name, first in zip(names, firsts, strict=True)
    }
    return layer._replace(**views)


def _role(cue: Cue) -> int:
    if isinstance(cue, EdgeCue):
        return IMAGE_EDGES if cue.sees_creases else DEPTH_EDGES
    return SURFACE if isinstance(cue, DepthSurface) else OTHER


def _drawn(found: EdgePoints, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    pixels = np.rint(camera.pinhole.project(found.rays)).astype(np.intp)
    inside = ((pixels >= 0) & (pixels < [camera.width, camera.height])).all(axis=1)
    (columns, rows), strengths = pixels[inside].T, found.strengths[inside]
    angles = (np.arctan2(found.tangents[inside, 1], found.tangents[inside, 0]) / np.pi * ANGLES).round().astype(
        np.intp
    ) % ANGLES
    drawn = np.zeros((camera.height, camera.width, 2), np.uint8)
    drawn[rows, columns] = np.column_stack([angles, 255 * strengths])
    shape = camera.height // _CELL_PX + 1, camera.width // _CELL_PX + 1, _BINS
    cells = np.ravel_multi_index((rows // _CELL_PX, columns // _CELL_PX, angles * _BINS // ANGLES), shape)
    counts = np.bincount(cells, strengths, np.prod(shape)).reshape(shape).astype(np.float32)
    counts = counts + 0.8 * (np.roll(counts, 1, axis=2) + np.roll(counts, -1, axis=2))
    is_busy = cv2.dilate((drawn[..., 1] > _LEAST_BUSY_STRENGTH).view(np.uint8), np.ones((5, 5), np.uint8))
    drawn[..., 0][(is_busy > 0) & (drawn[..., 1] == 0)] = _BESIDE_EDGE
    busy_shares = cv2.resize(is_busy * np.uint8(255), shape[1::-1], interpolation=cv2.INTER_AREA) / np.float32(255)
    densities = np.dstack([counts / _CELL_PX**2 + _LEAST_DENSITY, busy_shares])
    return drawn, cv2.blur(densities, (_CELLS_AROUND, _CELLS_AROUND))


@kernel
def _planes(drawn: np.ndarray) -> np.ndarray:
    rows, columns, _ = drawn.shape
    planes = np.zeros((_PLANE_COUNT, _plane_bytes(rows, columns)), np.uint8)
    for row in range(rows):
        for column in range(columns):
            if drawn[row, column, 1]:
                angle = np.intp(drawn[row, column, 0]) + ANGLES
                for near in range((angle - _TOLERANCE) // _PLANE_ANGLES, (angle + _TOLERANCE) // _PLANE_ANGLES + 1):
                    plane = near % _PLANE_COUNT
                    bit = column * rows + row if _is_level(plane) else row * columns + column
                    planes[plane, bit >> 3] |= 1 << (bit & 7)
    return planes.ravel()


@lean
def _plane_bytes(rows: int, columns: int) -> int:
    return rows * columns // 8 + 4


@lean
def _is_level(plane: Lanes) -> Lanes:
    return (plane < _PLANE_COUNT // 4) | (plane >= 3 * _PLANE_COUNT // 4)


@lean
def pixel_of(maps: Maps, cue: int, ray_x: Lanes, ray_y: Lanes) -> tuple[Lanes, Lanes]:
    return maps.lenses[cue, 0] * ray_x + maps.lenses[cue, 2], maps.lenses[cue, 1] * ray_y + maps.lenses[cue, 3]


@lean
def is_within(maps: Maps, cue: int, x: Lanes, y: Lanes, margin: int) -> Lanes:
    """The `margin` is on the right and below."""
    return (x >= 0) & (x < maps.sizes[cue, 0] - margin) & (y >= 0) & (y < maps.sizes[cue, 1] - margin)


@lean
def match_edge(
    maps: Maps, cue: int, ray: tuple[Lanes, Lanes], along: tuple[Lanes, Lanes], width: float, is_asked: Lanes
) -> tuple[Lanes, Lanes]:
    """The odds over chance of the best edge across a unit tangent, and its offset along (-along[1], along[0]).

    The odds are -1 outside the image.
    """
    columns, rows = maps.sizes[cue, 0], maps.sizes[cue, 1]
    (x, y), (along_x, along_y) = pixel_of(maps, cue, *ray), along
    is_inside = is_within(maps, cue, x, y, 1)
    angle = truncated(turns_of(along_x, along_y) * (2 * ANGLES) + 0.5) % ANGLES
    plane, column, row = angle // _PLANE_ANGLES, truncated(x + 0.5), truncated(y + 0.5)
    # Steps along the nearer axis cannot slip between the pixels of an edge.
    is_level = _is_level(plane)
    gain, stride = where(is_level, along_x, -along_y), where(is_level, columns, 1)
    place, limit = where(is_level, row, column), where(is_level, rows, columns)
    reach, middle = truncated(2.2 * width / max(abs(gain), 0.5)) + 1, row * columns + column
    middle_bit = where(is_level, column * rows + row, middle)
    first = max(-reach, -place)
    end = where(is_inside & is_asked, min(reach + 1, limit - place), first)
    middle_miss = (row - y) * along_x - (column - x) * along_y
    best = offset = where(is_inside, 0.0, 0.0)
    while any_lane(first < end):
        bit = middle_bit + first
        at = plane * _plane_bytes(rows, columns) + (bit >> 3)
        bits = gathered(maps.planes, maps.starts[cue, _PLANES], at, first < end) >> (bit & 7)
        bits &= (1 << min(max(end - first, 0), _BITS_A_LOOKUP)) - 1
        while any_lane(bits != 0):
            step = first + lowest_bit(bits)
            edge = gathered(maps.edges, maps.starts[cue, _EDGES], middle + step * stride, bits != 0)
            turn, miss = abs((edge & 255) - angle), step * gain + middle_miss
            weight = (edge >> 8 & 255) * bell(miss, width)
            is_better = (min(turn, ANGLES - turn) <= _TOLERANCE) & (weight > best)
            best, offset = where(is_better, weight, best), where(is_better, miss, offset)
            bits &= bits - 1
        first += _BITS_A_LOOKUP
    density = _density(maps, cue, column, row, angle // (ANGLES // _BINS), best > 0)
    return where(best > 0, best / (255 * 2.2 * width * density), where(is_inside, 0.0, -1.0)), offset


@lean
def plainness(maps: Maps, cue: int, ray_x: Lanes, ray_y: Lanes) -> Lanes:
    """The odds that a part's plain face covers a spot. Only among many edges does their lack say anything."""
    x, y = pixel_of(maps, cue, ray_x, ray_y)
    column, row = truncated(x + 0.5), truncated(y + 0.5)
    usual = _density(maps, cue, column, row, _BINS, is_within(maps, cue, x, y, 1))
    tells = usual > _BUSY_ON_PARTS
    edge = gathered(maps.edges, maps.starts[cue, _EDGES], row * maps.sizes[cue, 0] + column, tells)
    is_busy = ((edge & 255) == _BESIDE_EDGE) | ((edge >> 8 & 255) > _LEAST_BUSY_STRENGTH)
    return where(tells, where(is_busy, _BUSY_ON_PARTS / usual, (1 - _BUSY_ON_PARTS) / (1 - min(usual, 0.9))), 1.0)


@lean
def _density(maps: Maps, cue: int, column: Lanes, row: Lanes, layer: Lanes, is_asked: Lanes) -> Lanes:
    cell = row // _CELL_PX * (maps.sizes[cue, 0] // _CELL_PX + 1) + column // _CELL_PX
    return gathered(maps.densities, maps.starts[cue, _DENSITIES], cell * (_BINS + 1) + layer, is_asked)


@lean
def read_depth(maps: Maps, cue: int, ray_x: Lanes, ray_y: Lanes) -> Lanes:
    """The reading along a ray: 0 if there is none, -1 outside the image."""
    x, y = pixel_of(maps, cue, ray_x, ray_y)
    is_inside = is_within(maps, cue, x + 0.5, y + 0.5, 0)
    at = truncated(y + 0.5) * maps.sizes[cue, 0] + truncated(x + 0.5)
    return where(is_inside, gathered(maps.depths, maps.starts[cue, DEPTHS], at, is_inside), -1.0)


@lean
def read_colour(maps: Maps, cue: int, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The brightness and the two chromaticities between pixels, or zeros outside the image."""
    column, row, is_inside = truncated(x), truncated(y), is_within(maps, cue, x, y, 1)
    at, first = row * maps.sizes[cue, 0] + column, maps.starts[cue, COLOURS]
    upper = gathered_pairs(maps.colours, first, at, is_inside)
    lower = gathered_pairs(maps.colours, first, at + maps.sizes[cue, 0], is_inside)
    right, down = where(is_inside, x - column, 0.0), where(is_inside, y - row, 0.0)
    above = _between(unpacked(upper[0]), unpacked(upper[1]), right)
    return _between(above, _between(unpacked(lower[0]), unpacked(lower[1]), right), down)


@lean
def _between(one: tuple[Lanes, ...], other: tuple[Lanes, ...], share: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    return (
        one[0] + share * (other[0] - one[0]),
        one[1] + share * (other[1] - one[1]),
        one[2] + share * (other[2] - one[2]),
    )


@lean
def read_usual_slope(maps: Maps, cue: int, x: Lanes, y: Lanes) -> Lanes:
    at = truncated(y + 0.5) * maps.sizes[cue, 0] + truncated(x + 0.5)
    return gathered(maps.slopes, maps.starts[cue, COLOURS], at, is_within(maps, cue, x, y, 1))
