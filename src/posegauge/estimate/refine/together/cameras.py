"""Correct each camera's pose by what all the parts in its image share."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from posegauge.estimate.cues.cue import Cue
from posegauge.estimate.options import DESCENT
from posegauge.estimate.plain_options import TOGETHER
from posegauge.estimate.refine.matches import STATE, Matcher
from posegauge.estimate.refine.together.seen import Piece, Placed, visible_pieces
from posegauge.geometry.poses import Floats, cross_matrix, length, nudge, transform

# A part's unknowns: its step, and the edge shifts of its sharp outline and of its rim.
_OWN = 8
# Soft matches follow the pose, so every other step is lengthened.
_OVERSHOOT = 2.5


def corrected_cues(cues: Sequence[Cue], placed: Sequence[Placed]) -> list[Cue]:
    """The cues with their cameras moved a little, so that they agree about the parts. The surest parts come first.

    The unknowns are each part's own, and then a move of the whole scene as each viewpoint sees it.
    """
    used = placed[: TOGETHER.most_aligning]
    pieces: list[Piece] = []
    owners: list[int] = []
    for row, own in enumerate(used):
        others = [other for other in placed if other is not own]
        pieces += visible_pieces(cues, own, others, TOGETHER.aligning_samples)
        owners += [row] * (len(pieces) - len(owners))
    if not pieces:
        return list(cues)
    centres = np.array([transform(own.pose, own.model.centre) for own in used])
    middle, errors_mm = centres.mean(axis=0), np.array([own.error_mm for own in used])
    per_mm = np.array([piece.evidence.per_mm for piece in pieces])

    design = np.zeros((len(pieces), STATE, _OWN * len(used) + 6 * len(cues)))
    for block, piece, row in zip(design, pieces, owners, strict=True):
        block[np.arange(7), _OWN * row + np.append(np.arange(6), 6 + piece.is_rim)] = 1
        first = _OWN * len(used) + 6 * piece.cue.place
        block[:6, first : first + 6] = _step_from_move(used[row], middle)
    shift_mm = TOGETHER.calibration_px / np.median(per_mm)
    reach_mm = np.max(length(centres - middle) + [own.model.radius for own in used])
    own_slack = np.full((len(used), _OWN), DESCENT.unknown_shift_px)
    own_slack[:, :6] = TOGETHER.slack_errors * errors_mm[:, None]
    move_slack = np.tile(np.repeat([shift_mm, shift_mm / reach_mm], 3), len(cues))

    values = _fitted(pieces, design, np.append(own_slack, move_slack), errors_mm[owners] * per_mm)
    moves = nudge(values[own_slack.size :].reshape(-1, 6), middle)
    return [replace(cue, camera_from_first=cue.camera_from_first @ moves[cue.place]) for cue in cues]


def _step_from_move(own: Placed, middle: Floats) -> Floats:
    """From a shift and a turn about the `middle`, in the first camera's axes, to the part's step."""
    back, arm = own.pose[:3, :3].T, cross_matrix(middle - transform(own.pose, own.model.centre))
    return np.block([[back, back @ arm], [np.zeros((3, 3)), own.model.radius * back]])


def _fitted(pieces: Sequence[Piece], design: Floats, slack: Floats, errors_px: Floats) -> Floats:
    """`design` takes the unknowns to each piece's state. They are 0, give or take their `slack`."""
    matcher, weights = (
        Matcher([piece.evidence for piece in pieces]),
        np.array([piece.weighed().weight for piece in pieces]),
    )
    values, rows = np.zeros(len(slack)), design.reshape(-1, len(slack))
    for turn, share in enumerate(TOGETHER.aligning_widths):
        equations = matcher.equations(design @ values, share * errors_px)
        normal = rows.T @ (weights[:, None, None] * equations.normals @ design).reshape(rows.shape)
        pull = rows.T @ (weights[:, None] * equations.pulls).ravel() - values / slack**2
        values += np.linalg.solve(normal + np.diag(slack**-2), pull) * (_OVERSHOOT if turn % 2 else 1)
    return values
