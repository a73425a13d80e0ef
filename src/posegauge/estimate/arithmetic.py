"""Small sums for compiled loops, on numbers or on lanes of them, in place of arrays."""

import numpy as np

from posegauge.compiled import kernel, lean
from posegauge.estimate.lanes import Lanes, load, where
from posegauge.geometry.poses import Floats, Poses

Vector = tuple[Lanes, Lanes, Lanes]


@lean
def turns_of(x: Lanes, y: Lanes) -> Lanes:
    """A vector's angle as a share of a full turn, within a quarter of a degree (Rajan et al. 2006)."""
    ratio = min(abs(x), abs(y)) / (max(abs(x), abs(y)) + 1e-30)
    turns = ratio * (0.125 + 0.04345 * (1 - ratio))
    turns = where(abs(y) > abs(x), 0.25 - turns, turns)
    turns = where(x < 0, 0.5 - turns, turns)
    return where(y < 0, 1 - turns, turns)


@lean
def turned(pose: Poses, x: Lanes, y: Lanes, z: Lanes) -> Vector:
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z,
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z,
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z,
    )


@lean
def turned_back(pose: Poses, x: Lanes, y: Lanes, z: Lanes) -> Vector:
    return (
        pose[0, 0] * x + pose[1, 0] * y + pose[2, 0] * z,
        pose[0, 1] * x + pose[1, 1] * y + pose[2, 1] * z,
        pose[0, 2] * x + pose[1, 2] * y + pose[2, 2] * z,
    )


@lean
def vector_in(tile: np.ndarray, first: int) -> Vector:
    return load(tile, first), load(tile, first + 1), load(tile, first + 2)


@lean
def placed(pose: Poses, tile: np.ndarray) -> Vector:
    """The points with which a tile begins."""
    x, y, z = turned(pose, *vector_in(tile, 0))
    return x + pose[0, 3], y + pose[1, 3], z + pose[2, 3]


@lean
def dot(one: Vector, other: Vector) -> Lanes:
    return one[0] * other[0] + one[1] * other[1] + one[2] * other[2]


@lean
def cross(one: Vector, other: Vector) -> Vector:
    (x, y, z), (a, b, c) = one, other
    return y * c - z * b, z * a - x * c, x * b - y * a


@lean
def row_of(vectors: Floats, row: int) -> Vector:
    return vectors[row, 0], vectors[row, 1], vectors[row, 2]


@lean
def put_row(table: Floats, row: int, values: tuple[float, ...]) -> None:
    for column, value in enumerate(values):
        table[row, column] = value


@kernel
def unit_crosses(firsts: Floats, seconds: Floats) -> Floats:
    """The unit vector across each pair of rows, or zeros."""
    found = np.empty((len(firsts), 3))
    for row in range(len(firsts)):
        x, y, z = cross(row_of(firsts, row), row_of(seconds, row))
        size = max(np.sqrt(x * x + y * y + z * z), 1e-300)
        put_row(found, row, (x / size, y / size, z / size))
    return found


@lean
def extent(x: Lanes, y: Lanes) -> Lanes:
    return np.sqrt(x * x + y * y)


@lean
def direction_in_image(point: Vector, tangent: Vector) -> tuple[Lanes, Lanes]:
    """The unit vector along which a tangent at a point runs in the image, or zeros."""
    x, y, z = point
    along_x, along_y = tangent[0] - x / z * tangent[2], tangent[1] - y / z * tangent[2]
    size = extent(along_x, along_y) + 1e-12
    return along_x / size, along_y / size


@lean
def bell(value: Lanes, width: Lanes) -> Lanes:
    """Much like a Gaussian, but 0 beyond 2.45 widths."""
    root = max(1 - value * value * (1 / (6 * width * width)), 0.0)
    return root * root * root


@lean
def compose(a_from_b: Poses, b_from_c: Poses, a_from_c: Poses) -> None:
    """Fills the first three rows of `a_from_c`."""
    for column in range(4):
        x, y, z = turned(a_from_b, b_from_c[0, column], b_from_c[1, column], b_from_c[2, column])
        a_from_c[0, column], a_from_c[1, column], a_from_c[2, column] = x, y, z
    for axis in range(3):
        a_from_c[axis, 3] += a_from_b[axis, 3]


@lean
def squashed(value: Lanes, unit: Lanes) -> Lanes:
    """Into -1..1, with `unit` at one half."""
    return value / (abs(value) + unit)


@lean
def solve_in_place(normal: Floats) -> None:
    """`normal` is a positive definite matrix, of which the upper half is read, and one more column: the solution."""
    size = len(normal)
    for pivot in range(size):
        for row in range(pivot + 1, size):
            share = normal[pivot, row] / normal[pivot, pivot]
            for column in range(row, size + 1):
                normal[row, column] -= share * normal[pivot, column]
    for row in range(size - 1, -1, -1):
        for column in range(row + 1, size):
            normal[row, size] -= normal[row, column] * normal[column, size]
        normal[row, size] /= np.float64(normal[row, row])
