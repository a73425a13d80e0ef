"""Poses of several kinds of part in numbered frames: the form in which the fits take their data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from posegauge.geometry.poses import Floats, Indices, Mask, Poses, angle_between, transform
from posegauge.geometry.symmetry.group import Symmetry


@dataclass(frozen=True)
class Shape:
    """What the fits need to know of a part. No symmetry moves `centre`."""

    symmetry: Symmetry = field(default_factory=Symmetry)
    centre: Floats = field(default_factory=lambda: np.zeros(3))
    radius: float = 100.0


@dataclass(frozen=True)
class Sightings:
    """One pose a row. `kind` indexes `shapes`."""

    frame: Indices
    kind: Indices
    poses: Poses
    shapes: Sequence[Shape]

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: Indices | Mask | slice) -> "Sightings":
        return Sightings(self.frame[rows], self.kind[rows], self.poses[rows], self.shapes)

    def with_poses(self, poses: Poses) -> "Sightings":
        return replace(self, poses=poses)

    def with_shapes(self, shapes: Sequence[Shape]) -> "Sightings":
        return replace(self, shapes=shapes)

    @cached_property
    def rows_by_kind(self) -> dict[int, Indices]:
        return rows_by_value(self.kind)

    def each_shape(self) -> Iterator[tuple[Shape, Indices]]:
        for kind, rows in self.rows_by_kind.items():
            yield self.shapes[kind], rows

    @cached_property
    def local_centres(self) -> Floats:
        return np.array([shape.centre for shape in self.shapes]).reshape(-1, 3)[self.kind]

    @cached_property
    def centres(self) -> Floats:
        return transform(self.poses, self.local_centres)

    @cached_property
    def radii(self) -> Floats:
        return np.array([shape.radius for shape in self.shapes])[self.kind]

    def aligned_to(self, references: Poses) -> Poses:
        """Each pose on the symmetry branch that is nearest to its reference."""
        aligned = np.empty(self.poses.shape)
        for shape, rows in self.each_shape():
            aligned[rows] = shape.symmetry.align(self.poses[rows], references[rows])
        return aligned

    def angles_to(self, references: Poses) -> Floats:
        return angle_between(self.aligned_to(references), references)


def rows_by_value(values: Indices) -> dict[int, Indices]:
    order = np.argsort(values, kind="stable")
    present, starts = np.unique(values[order], return_index=True)
    return dict(zip(present.tolist(), np.split(order, starts[1:]), strict=False))


def ranks_within(groups: Indices) -> Indices:
    """How many earlier rows share each row's group."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), dtype=np.intp)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def first_of_each(groups: Indices, *keys: np.ndarray) -> Indices:
    """For each group, the row that sorts first by the keys, the first key foremost."""
    order = np.lexsort((*keys[::-1], groups))
    return order[np.diff(groups[order], prepend=-1) != 0]
