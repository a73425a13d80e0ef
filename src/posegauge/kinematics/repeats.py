"""Tell new poses from those that repeat an earlier one."""

from collections.abc import Callable

import numpy as np

from posegauge.geometry.neighbours import Tree
from posegauge.geometry.poses import Floats, Indices, Mask, Poses, angle_between, length, transform
from posegauge.geometry.symmetry.group import Symmetry

SAME_POSE_MM, SAME_POSE_ANGLE = 10.0, np.radians(2)

_ORIGIN = np.zeros(3)


def is_same_pose(first: Poses, second: Poses, centre: Floats = _ORIGIN) -> Mask:
    is_near = length(transform(first, centre) - transform(second, centre)) <= SAME_POSE_MM
    return is_near & (angle_between(first, second) <= SAME_POSE_ANGLE)


def count_trials(poses: Poses) -> int:
    return len(np.unique(number_trials(poses)))


def number_trials(poses: Poses) -> Indices:
    """Number poses in order. One that repeats the first pose of an earlier trial gets that trial's number."""
    return np.unique(first_occurrences(poses), return_inverse=True)[1]


def first_occurrences(poses: Poses, symmetry: Symmetry | None = None, centre: Floats = _ORIGIN) -> Indices:
    """For each pose, the row of the earliest new pose that it repeats, or its own."""
    group = symmetry or Symmetry()
    # The position, and each of the two axes, differs by at most 1 between poses that are the same.
    points = transform(poses, centre) / SAME_POSE_MM
    if group.order == 1:
        points = np.hstack([points, poses[:, :3, :2].reshape(-1, 6) / SAME_POSE_ANGLE])

    def repeats(rows: Indices, first: int) -> Mask:
        return is_same_pose(group.align(poses[rows], poses[first]), poses[first], centre)

    return _follow_leaders(points, repeats)


def _follow_leaders(points: Floats, repeats: Callable[[Indices, int], Mask]) -> Indices:
    reach = np.sqrt(points.shape[1] / 3) + 1e-9
    # A tree is slow on many equal points, which a robot that stands still logs.
    distinct, which, copies = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    gaps = Tree(distinct).nearest(distinct, count=2, reach=reach)[0][:, 1]
    crowded = np.flatnonzero((np.isfinite(gaps) | (copies > 1))[which])
    leaders, is_free = np.arange(len(points)), np.ones(len(points), dtype=bool)
    tree = Tree(points[crowded])
    for row in crowded.tolist():
        if is_free[row]:
            near = crowded[tree.within(points[row], reach)]
            near = near[is_free[near]]
            same = near[repeats(near, row)]
            leaders[same] = row
            is_free[same] = False
    return leaders
