"""Each instance's pose in every frame after the joint fit, and how far it may be from the truth."""

import numpy as np
from scipy.special import chdtri

from posegauge.estimate.survey.adjustment import Adjustment
from posegauge.estimate.survey.options import PRIORS, RULES
from posegauge.estimate.survey.unknowns import DEPTH_ERROR, HAND_EYE, INSTANCE, PHOTO_ERROR, ROBOT, UNREAD_FRAME
from posegauge.geometry.poses import Floats, Indices, Mask, Poses, frame_along, invert, nudge, unit
from posegauge.model.survey import Placings

_OUTSIDE = 0.05
# Twice the root mean square holds 95 % of an error along one axis.
_RADIUS_IN_RMS = 2.0
# A part that is smaller than its mesh may lie anywhere within it, evenly.
_EVEN_VARIANCE = 1 / 12


def placings(fit: Adjustment, believed_from_start: Poses | None = None) -> Placings:
    """In the true camera's frame, or else in that of a given hand-eye transform, which is then not corrected."""
    placed, columns = fit.arrangement, fit.unknowns.columns
    frames = [columns.get((ROBOT, frame), columns[ROBOT, UNREAD_FRAME]) for frame in range(len(placed.centres))]
    by_hand_eye = placed.by_hand_eye * (believed_from_start is None)
    poses, margins, spreads, noises = [], [], [], []
    for number, model in enumerate(placed.models):
        shared = np.tile(np.append(columns[HAND_EYE,], columns[INSTANCE, number]), (len(frames), 1))
        own = np.hstack([shared, frames])
        identities = np.broadcast_to(np.eye(6), (len(frames), 6, 6))
        responses = np.concatenate([by_hand_eye[:, number], identities, placed.by_robot[:, number]], axis=2)
        steps = np.matvec(responses, fit.values[own]) / np.repeat([1, model.radius], 3)
        poses.append(placed.camera_from_part[:, number] @ nudge(steps, model.centre))
        covariances = responses @ fit.covariance[own[:, :, None], own[:, None]] @ responses.mT
        noises.append(np.sqrt(np.trace(placed.freedoms[number] @ covariances, axis1=1, axis2=2)))
        # Beside depth, the photographs' common error is an unknown, and so is in the covariance already.
        common_mm = 0.0 if number in fit.unknowns.twice_seen else fit.common_mm(number)
        common_mm += stray_mm(fit, number) / _RADIUS_IN_RMS
        common_variance = common_mm**2 + _EVEN_VARIANCE * (fit.growth(number) * model.radius) ** 2
        covariances += _between_views(fit, number) + common_variance * np.eye(6)
        # Where the brightness is poorly explained, plain edges may be as right.
        gaps = np.matvec(responses, (fit.values - fit.unpolished)[own]) * (1 - fit.soundness(number)) / _RADIUS_IN_RMS
        covariances += gaps[:, :, None] * gaps[:, None]
        # A turn about a round part's axis moves nothing.
        turns = placed.freedoms[number, 3:, 3:]
        variances = np.abs(np.linalg.eigvalsh([covariances[:, :3, :3], turns @ covariances[:, 3:, 3:] @ turns]))
        margins.append(_radii(variances) / [[1], [model.radius]])
        spreads.append(np.sqrt(variances.max(axis=2).sum(axis=0)))
    shifts, angles = np.stack(margins, axis=-1)
    moved_by = np.eye(4) if believed_from_start is None else believed_from_start
    camera_from_part = moved_by @ np.stack(poses, axis=1)
    return Placings(camera_from_part, shifts, np.degrees(angles), np.column_stack(spreads), np.column_stack(noises))


def _radii(variances: Floats) -> Floats:
    """Of the balls that hold 95 % of errors with these variances along their axes, by Satterthwaite's chi-square."""
    variances = variances + np.finfo(float).eps
    total = variances.sum(axis=-1)
    freedoms = total**2 / np.square(variances).sum(axis=-1)
    return np.sqrt(total * chdtri(freedoms, _OUTSIDE) / freedoms)


def stray_mm(fit: Adjustment, instance: int) -> float:
    """How much further the fit has moved the instance from where the scouts saw it than they can be wrong."""
    step = fit.values[fit.unknowns.columns[INSTANCE, instance]]
    return max(float(np.linalg.norm(step) - RULES.most_move_px * fit.pixel_mm), 0.0)


def _between_views(fit: Adjustment, instance: int) -> Floats:
    """The jackknife's covariance of the instance's step over sectors of views, and how far depth moves it."""
    pieces = np.flatnonzero(fit.instance == instance)
    if len(pieces) == 0:
        return np.zeros((6, 6))
    normals, pulls = fit.normals[pieces, :6, :6], fit.pulls[pieces, :6]
    is_surface, own_errors = (
        fit.is_surface[pieces],
        [_own_error(fit, name, instance) for name in (PHOTO_ERROR, DEPTH_ERROR)],
    )

    def step(is_kept: Mask) -> Floats:
        """Each kind of cue pulls only as hard as its own error, which is eliminated here, allows."""
        normal, pull = np.eye(6) / PRIORS.instance_mm**2, np.zeros(6)
        for own, (error, sigmas) in zip((is_kept & ~is_surface, is_kept & is_surface), own_errors, strict=True):
            summed = normals[own].sum(axis=0)
            share = np.linalg.inv(np.eye(6) + summed * sigmas**2)
            normal += share @ summed
            pull += share @ (pulls[own].sum(axis=0) + summed @ error)
        return np.linalg.solve(normal, pull).astype(float)

    sectors = _sectors(fit, instance, fit.frame[pieces])
    steps = np.array([step(sectors != sector) for sector in np.unique(sectors)])
    without_depth = step(~is_surface)
    return steps.T @ steps * (len(steps) - 1) / len(steps) + np.outer(without_depth, without_depth)


def _own_error(fit: Adjustment, name: str, instance: int) -> tuple[Floats, Floats]:
    """Its value and its prior, both 0 where it is not an unknown."""
    columns = fit.unknowns.columns.get((name, instance))
    return (np.zeros(6), np.zeros(6)) if columns is None else (fit.values[columns], fit.sigmas[columns])


def _sectors(fit: Adjustment, instance: int, frames: Indices) -> Indices:
    """Neighbouring views share their errors, so they are left out together."""
    known, inverse = np.unique(frames, return_inverse=True)
    placed = fit.arrangement
    eyes = unit(invert(placed.camera_from_part[known, instance])[:, :3, 3] - placed.models[instance].centre)
    across = eyes @ frame_along(eyes.mean(axis=0))[:, 1:]
    ranks = np.argsort(np.argsort(np.arctan2(*across.T)))
    return (ranks * RULES.sectors // len(known))[inverse]
