"""Whether points lie on or in a part, and whether the part hides them, by a grid of cells."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from posegauge.compiled import kernel, lean
from posegauge.estimate.arithmetic import Vector, turned_back, vector_in
from posegauge.estimate.lanes import LANES, Lanes, any_lane, gathered, spread, total, truncated
from posegauge.geometry.poses import Floats, Poses, length

_MOST_CELLS, _CORE_SAMPLES = 160, 32
OUTSIDE, TOUCHING, CORE = 0, 1, 2


class Skin(NamedTuple):
    """`cells` are TOUCHING near the surface and CORE well inside it. The first begins at `corner`."""

    cells: np.ndarray
    corner: Floats
    step: float
    radius: float
    core: Floats
    """Some points well inside. They are NaN if the part is too thin to have any."""

    @property
    def is_sheet(self) -> bool:
        """Flat or bent."""
        return bool(np.isnan(self.core).any())


def skin_of(points: Floats, touch_mm: float) -> Skin:
    """From points all over the surface, about the part's centre."""
    step = max(touch_mm / 1.5, float(np.ptp(points, axis=0).max()) / _MOST_CELLS)
    corner = points.min(axis=0) - 2 * step
    places = ((points - corner) / step).astype(np.intp)
    surface = np.zeros(places.max(axis=0) + 3, bool)
    surface[tuple(places.T)] = True
    near = ndimage.binary_dilation(surface)
    cells = ndimage.binary_fill_holes(near).astype(np.uint8)
    cells[(cells > 0) & ~near] = CORE
    inner = corner + (np.argwhere(cells == CORE) + 0.5) * step
    core = np.random.default_rng(0).choice(inner, _CORE_SAMPLES) if len(inner) else np.full((_CORE_SAMPLES, 3), np.nan)
    return Skin(cells, corner, step, float(length(points).max()) + step, core)


@lean
def _in_cells(skin: Skin, x: Lanes, y: Lanes, z: Lanes) -> Vector:
    return (x - skin.corner[0]) / skin.step, (y - skin.corner[1]) / skin.step, (z - skin.corner[2]) / skin.step


@lean
def _cell(skin: Skin, x: float, y: float, z: float) -> int:
    x, y, z = _in_cells(skin, x, y, z)
    if 0 <= x < skin.cells.shape[0] and 0 <= y < skin.cells.shape[1] and 0 <= z < skin.cells.shape[2]:
        return skin.cells[int(x), int(y), int(z)]
    return OUTSIDE


class Clouds(NamedTuple):
    """A few `points` for each of several poses, in one frame. They lie within `radii` of the `centres`."""

    points: Floats
    centres: Floats
    radii: Floats
    ranges: Floats
    """They are compared as if these were equal. All are 1 where the distances are known."""

    def rows(self, rows: np.ndarray) -> "Clouds":
        return Clouds(*(each[rows] for each in self))


@kernel
def shares_inside(clouds: Clouds, skin: Skin, hosts: Poses, ranges: Floats, least: int) -> np.ndarray:
    """For each cloud and each pose of the skin's part, the share of its points in cells of at least this kind."""
    shares, count = np.zeros((len(clouds.points), len(hosts)), np.float32), clouds.points.shape[1]
    tiles, cells = np.full((-(-count // LANES), 3, LANES), np.nan, np.float32), skin.cells.ravel()
    for row, points in enumerate(clouds.points):
        for sample in range(count):
            tiles[sample // LANES, :, sample % LANES] = points[sample]
        for column in range(len(hosts)):
            scale, gap = ranges[column] / clouds.ranges[row], 0.0
            for axis in range(3):
                gap += (scale * clouds.centres[row, axis] - hosts[column, axis, 3]) ** 2
            if gap < (scale * clouds.radii[row] + skin.radius) ** 2:
                shares[row, column] = _count_inside(tiles, scale, skin, cells, hosts[column], least) / count
    return shares


@lean
def _count_inside(tiles: np.ndarray, scale: float, skin: Skin, cells: np.ndarray, pose: Poses, least: int) -> float:
    """The last few cells cannot be looked up, but they are OUTSIDE anyway."""
    counts, (_, rows, columns) = spread(0), skin.cells.shape
    for tile in range(len(tiles)):
        x, y, z = vector_in(tiles[tile], 0)
        point = turned_back(pose, scale * x - pose[0, 3], scale * y - pose[1, 3], scale * z - pose[2, 3])
        x, y, z = _in_cells(skin, *point)
        is_in = (x >= 0) & (x < len(skin.cells)) & (y >= 0) & (y < rows) & (z >= 0) & (z < columns)
        if any_lane(is_in):
            at = (truncated(x) * rows + truncated(y)) * columns + truncated(z)
            counts += (gathered(cells, 0, at, is_in) & 255) >= least
    return total(counts)


@kernel
def shares_hidden(clouds: Clouds, skin: Skin, hosts: Poses, eye: Floats) -> np.ndarray:
    """The same, for the share that the part hides from an eye."""
    shares, count = np.zeros((len(clouds.points), len(hosts)), np.float32), clouds.points.shape[1]
    for column, pose in enumerate(hosts):
        seen_from = turned_back(pose, eye[0] - pose[0, 3], eye[1] - pose[1, 3], eye[2] - pose[2, 3])
        for row, points in enumerate(clouds.points):
            if not _is_hidden(skin, pose, clouds.centres[row], seen_from, clouds.radii[row]):
                continue
            for sample in range(count):
                shares[row, column] += _is_hidden(skin, pose, points[sample], seen_from, 0.0) / count
    return shares


@lean
def _is_hidden(skin: Skin, pose: Poses, point: Floats, eye: tuple[float, float, float], margin: float) -> bool:
    """`eye` is in the part's frame. With a margin, only whether the ray passes within that of the part's sphere."""
    x, y, z = turned_back(pose, point[0] - pose[0, 3], point[1] - pose[1, 3], point[2] - pose[2, 3])
    a, b, c = eye[0] - x, eye[1] - y, eye[2] - z
    distance = np.sqrt(a * a + b * b + c * c)
    a, b, c = a / distance, b / distance, c / distance
    nearest = -(x * a + y * b + z * c)
    square = (skin.radius + margin) ** 2 - (x * x + y * y + z * z - nearest * nearest)
    if margin > 0 or not square > 0:
        return square > 0
    # A part that only touches the point does not hide it.
    along, last = max(nearest - np.sqrt(square), 3 * skin.step), nearest + np.sqrt(square)
    while along < last:
        if _cell(skin, x + along * a, y + along * b, z + along * c) != OUTSIDE:
            return True
        along += 2 * skin.step
    return False
