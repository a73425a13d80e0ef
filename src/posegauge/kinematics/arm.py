"""A serial arm, as a product of exponentials, and how to recover it from a controller's log.

A joint's value is in radians, or in metres if it slides, so that `TURN_UNIT` is about a millimetre for both.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from posegauge.batches import spread_rows
from posegauge.geometry.poses import (
    Floats,
    Mask,
    Poses,
    cross_matrix,
    length,
    make_poses,
    nearest_rotation,
    nudge,
    rotate,
    rotation_from_vector,
    step_between,
    transform,
    turn_about,
    unit,
)
from posegauge.optimize.solver import Blocks, Linearised, NormalEquations, solve

FEWEST_JOINTS, MOST_JOINTS = 4, 8
_FEWEST_TURNING = 3
FEWEST_POSES = 12
"""Twice as many numbers as a six-axis arm has dimensions."""
TURN_UNIT = 1e-3
"""Radians that move a point by a millimetre at an arm's usual reach."""

_MOST_POSES, _MOST_STARTS = 40, 8
# The first is a controller's own compensation, at which the search ends. The second still gives levers to 1 %.
_CLOSE_MM, _USABLE_MM = 2.0, 10.0
_DIRECTIONS = np.vstack([np.eye(3), -np.eye(3)])
_UNITS = np.repeat([1, TURN_UNIT], 3)


@dataclass(frozen=True, eq=False)
class Arm:
    """Each joint's axis and a point on it, and the gripper's pose `home`, in the base frame with all joints at zero.

    `coupling` takes the logged values to the joints' own. Fanuc's J3, for example, is measured from the horizontal.
    It has more rows than columns if some joints only follow others.
    """

    axes: Floats
    points: Floats
    home: Poses
    coupling: Floats
    is_sliding: Mask

    @property
    def is_logged_sliding(self) -> Mask:
        """One for each of the log's joints."""
        return self.is_sliding[(self.coupling != 0).argmax(axis=0)]

    @property
    def joint_units(self) -> Floats:
        """The values of a controller's degree or millimetre."""
        return np.where(self.is_logged_sliding, TURN_UNIT, np.pi / 180)

    def gripper(self, joints: Floats) -> Poses:
        return self.links(joints)[:, -1] @ self.home

    def misfit_mm(self, joints: Floats, base_from_gripper: Poses, lever_mm: float = 1 / TURN_UNIT) -> float:
        """The distance from the logged poses that nine in ten of them stay within. Turns count at the lever's end."""
        steps = step_between(base_from_gripper, self.gripper(joints), np.zeros(3))
        return float(np.quantile(length(steps * np.repeat([1, lever_mm], 3)), 0.9))

    def drives(self, housings: Floats) -> Floats:
        """The steps for a unit of each joint's own value, from those for the steps of its housing."""
        along = np.hstack([self.axes / TURN_UNIT, self.axes])
        return np.matvec(housings, along * np.column_stack([self.is_sliding, ~self.is_sliding]).repeat(3, axis=1))

    def links(self, joints: Floats) -> Poses:
        """How the base and each link after it have moved from zero, (n, joints + 1, 4, 4)."""
        motions, is_sliding = (joints @ self.coupling.T)[..., None] * self.axes, self.is_sliding[:, None]
        turns = turn_about(rotation_from_vector(np.where(is_sliding, 0, motions)), self.points)
        turns[..., :3, 3] += np.where(is_sliding, motions / TURN_UNIT, 0)
        moves = [np.broadcast_to(np.eye(4), turns[:, 0].shape)]
        for turn in np.swapaxes(turns, 0, 1):
            moves.append(moves[-1] @ turn)
        return np.stack(moves, axis=1)

    def levers(self, joints: Floats) -> tuple[Floats, Floats]:
        """The gripper's step, (n, joints, 6, 6), for a step of each joint's housing, and for a turn of the joint."""
        links = self.links(joints)
        tips = transform(links[:, -1:], self.home[:3, 3])
        housings = carried(links[:, :-1], tips - transform(links[:, :-1], self.points))
        return housings, self.drives(housings)


def carried(rotations: Floats, levers: Floats) -> Floats:
    """The (..., 6, 6) matrices that turn a small step into other axes, and take it to the end of a lever."""
    rotations = rotations[..., :3, :3]
    matrices = np.zeros((*levers.shape[:-1], 6, 6))
    matrices[..., :3, :3] = matrices[..., 3:, 3:] = rotations
    matrices[..., :3, 3:] = -cross_matrix(levers) @ rotations
    return matrices


def approach_directions(joints: Floats) -> Floats:
    """For a log in time order, the sign of each joint's latest move, or 0 before its first."""
    moves = np.diff(joints, axis=0, prepend=joints[:1])
    has_moved = np.abs(moves) > TURN_UNIT
    latest = np.maximum.accumulate(has_moved * np.arange(len(joints))[:, None])
    return np.sign(np.take_along_axis(moves, latest, axis=0))


def some_poses(joints: Floats, base_from_gripper: Poses) -> tuple[Floats, Poses]:
    """As many as a fit of the nominal arm needs, from the whole log."""
    some = spread_rows(len(joints), _MOST_POSES)
    return joints[some], base_from_gripper[some]


def recover_arm(joints: Floats, base_from_gripper: Poses, is_sliding: Mask) -> Arm | None:
    """The arm that gives these poses at these values of its joints. None if none does."""
    if np.count_nonzero(~is_sliding) < _FEWEST_TURNING:
        return None
    joints, poses = some_poses(joints, base_from_gripper)
    best, least = None, _USABLE_MM
    for turning in _starts(joints[:, ~is_sliding], poses):
        arm = _with_slides(turning, is_sliding)
        for is_coupled in (False, True):
            arm = solve(_ArmProblem(joints, poses, is_coupled), arm, iterations=12).state
            arm = replace(arm, axes=unit(arm.axes))
            if (misfit := arm.misfit_mm(joints, poses)) < least:
                best, least = arm, misfit
            if least < _CLOSE_MM:
                return _with_points_at_joints(arm)
    return best and _with_points_at_joints(best)


@dataclass(frozen=True)
class _ArmProblem:
    """With `is_coupled`, each joint may also follow the one before it by any ratio, as in a geared wrist.

    A sliding joint's axis is a free vector, whose length shows whether the joint is logged in the right unit.
    """

    joints: Floats
    poses: Poses
    is_coupled: bool

    def linearise(self, state: Arm) -> Linearised:
        links, count = state.links(self.joints), len(self.joints)
        predicted = links[:, -1] @ state.home
        tips = predicted[:, None, :3, 3]
        before, after = (carried(each, tips - transform(each, state.points)) for each in (links[:, :-1], links[:, 1:]))
        by_joints, slides = (before - after) * _UNITS, state.is_sliding
        by_joints[:, slides] = before[:, slides] * (self.joints @ state.coupling.T)[:, slides, None, None]
        by_joints[:, slides, :, 3:] = 0
        by_axes = np.swapaxes(by_joints, 1, 2).reshape(count, 6, -1)
        by_coupling = (state.drives(before)[:, 1:] * self.joints[:, :-1, None]).mT * TURN_UNIT * self.is_coupled
        zeros = np.zeros(count, dtype=np.intp)
        return Linearised(
            step_between(self.poses, predicted, np.zeros(3)),
            Blocks(np.concatenate([by_axes, by_coupling], axis=2), zeros, 1),
            Blocks(carried(predicted, np.zeros((count, 3))) * _UNITS, zeros, 1),
        )

    def weigh(self, residuals: Floats, previous: NormalEquations | None) -> Floats:
        # The orientations alone fix the axes' directions, so they lead.
        return np.broadcast_to(np.repeat([1, 10 / TURN_UNIT], 3) ** 2, residuals.shape)

    def advance(self, state: Arm, first: Floats, second: Floats) -> Arm:
        steps, ratios = np.split(first[0], [6 * len(state.axes)])
        steps = steps.reshape(-1, 6) * _UNITS
        moves = nudge(steps, state.points)
        return Arm(
            np.where(state.is_sliding[:, None], state.axes + steps[:, :3] * TURN_UNIT, rotate(moves, state.axes)),
            transform(moves, state.points),
            state.home @ nudge(second[0] * _UNITS, np.zeros(3)),
            state.coupling + np.diag(ratios * TURN_UNIT, -1),
            state.is_sliding,
        )


def _starts(joints: Floats, poses: Poses) -> Iterator[Arm]:
    """Arms whose axes are square to each other at zero, by how well they give the angle from each pose to the next.

    That angle depends on neither the base's frame nor the tool's. Its cosine is a product of one matrix from the first
    three joints and one from the rest, so all their combinations cost one matrix product.
    """
    count = joints.shape[1]
    # The base's frame is free, so the first axis is z, and the second is parallel to it or along x.
    shoulders = _DIRECTIONS[[(2, second, third) for second in (0, 2, 5) for third in range(6)]]
    wrists = _DIRECTIONS[np.array(list(np.ndindex((6,) * (count - 3))), dtype=np.intp)]
    couplings = [np.eye(count) + ratio * np.outer(np.eye(count)[2], np.eye(count)[1]) for ratio in (0, 1, -1)]
    inner = np.concatenate([_turned(shoulders, (joints @ each.T)[:, :3]) for each in couplings], axis=1)
    outer = np.broadcast_to(np.eye(3), (len(joints), 1, 3, 3))
    for angles in joints.T[3:]:
        outer = (outer[:, :, None] @ _turned(_DIRECTIONS[:, None], angles[:, None])[:, None]).reshape(
            len(angles), -1, 3, 3
        )
    moves = poses[1:, :3, :3] @ poses[:-1, :3, :3].mT
    misfits = np.zeros((inner.shape[1], len(wrists)))
    for first, rest, move in zip(inner[:-1].mT @ inner[1:], outer[:-1] @ outer[1:].mT, moves, strict=True):
        misfits += np.abs(first.reshape(-1, 9) @ rest.reshape(-1, 9).T - np.trace(move))
    for index in np.argsort(misfits.round(6), axis=None, kind="stable")[:_MOST_STARTS]:
        coupling, shoulder, wrist = np.unravel_index(index, (len(couplings), len(shoulders), len(wrists)))
        axes = np.vstack([shoulders[shoulder], wrists[wrist]])
        turned = _turned(axes[None], joints @ couplings[coupling].T)[:, 0]
        own_moves = turned[1:] @ turned[:-1].mT
        base = nearest_rotation(_axial(moves).T @ _axial(own_moves))
        home = nearest_rotation(((base @ turned @ base.T).mT @ poses[:, :3, :3]).sum(axis=0))
        yield Arm(axes @ base.T, np.zeros((count, 3)), make_poses(home), couplings[coupling], np.zeros(count, bool))


def _with_slides(arm: Arm, is_sliding: Mask) -> Arm:
    """Put the sliding joints between the turning ones, with axes that are still to be found."""
    count, turning = len(is_sliding), np.flatnonzero(~is_sliding)
    axes, coupling = np.zeros((count, 3)), np.eye(count)
    axes[turning], coupling[np.ix_(turning, turning)] = arm.axes, arm.coupling
    return Arm(axes, np.zeros((count, 3)), arm.home, coupling, is_sliding)


def _axial(rotations: Floats) -> Floats:
    """Each axis times the sine of its angle, which unlike a rotation vector has no jump at a half turn."""
    return (rotations - rotations.mT)[:, [2, 0, 1], [1, 2, 0]] / 2


def _turned(axes: Floats, angles: Floats) -> Floats:
    """The orientations, (poses, arms, 3, 3), of arms with (arms, joints, 3) axes at (poses, joints) angles."""
    turns = rotation_from_vector(angles[:, None, :, None] * axes)
    product = turns[:, :, 0]
    for joint in range(1, axes.shape[1]):
        product = product @ turns[:, :, joint]
    return product


def _with_points_at_joints(arm: Arm) -> Arm:
    """Slide each point along its axis to where it is nearest the next, so that errors turn about the real joints."""
    points, following = arm.points.copy(), arm.home[:3, 3]
    for point, axis, is_sliding in zip(points[::-1], arm.axes[::-1], arm.is_sliding[::-1], strict=True):
        point += following - point if is_sliding else axis * ((following - point) @ axis)
        following = point
    return replace(arm, points=points)
