"""Each instance's pose in every frame after the joint fit, and how far it may be from the truth."""

import numpy as np

from posegauge.estimate.survey.adjustment import Adjustment
from posegauge.estimate.survey.options import PRIORS, RULES
from posegauge.estimate.survey.unknowns import HAND_EYE, INSTANCE, ROBOT, UNREAD_FRAME
from posegauge.geometry.poses import Floats, Indices, Poses, frame_along, invert, nudge, unit
from posegauge.model.survey import Placings

# Twice the root mean square holds 95 % of an error along one axis, and more of one along several.
_RADIUS_IN_RMS = 2.0
# A part that is smaller than its mesh may lie anywhere within it, evenly.
_EVEN_VARIANCE = 1 / 12


def placings(fit: Adjustment, believed_from_start: Poses | None = None) -> Placings:
    """In the true camera's frame, or else in that of a given hand-eye transform, which is then not corrected."""
    placed, columns = fit.arrangement, fit.unknowns.columns
    frames = [columns.get((ROBOT, frame), columns[ROBOT, UNREAD_FRAME]) for frame in range(len(placed.centres))]
    by_hand_eye = placed.by_hand_eye * (believed_from_start is None)
    poses, margins, spreads = [], [], []
    for number, model in enumerate(placed.models):
        shared = np.tile(np.append(columns[HAND_EYE,], columns[INSTANCE, number]), (len(frames), 1))
        own = np.hstack([shared, frames])
        identities = np.broadcast_to(np.eye(6), (len(frames), 6, 6))
        responses = np.concatenate([by_hand_eye[:, number], identities, placed.by_robot[:, number]], axis=2)
        steps = np.matvec(responses, fit.values[own]) / np.repeat([1, model.radius], 3)
        poses.append(placed.camera_from_part[:, number] @ nudge(steps, model.centre))
        covariances = responses @ fit.covariance[own[:, :, None], own[:, None]] @ responses.mT
        common_mm = _common_mm(fit, number) + stray_mm(fit, number) / _RADIUS_IN_RMS
        common_variance = common_mm**2 + _EVEN_VARIANCE * (fit.growth(number) * model.radius) ** 2
        covariances += _between_views(fit, number) + common_variance * np.eye(6)
        # Where the brightness is poorly explained, plain edges may be as right.
        gaps = np.matvec(responses, (fit.values - fit.unpolished)[own]) * (1 - fit.soundness(number)) / _RADIUS_IN_RMS
        covariances += gaps[:, :, None] * gaps[:, None]
        # A turn about a round part's axis moves nothing.
        turns = placed.freedoms[number, 3:, 3:]
        variances = np.abs(np.linalg.eigvalsh([covariances[:, :3, :3], turns @ covariances[:, 3:, 3:] @ turns]))
        margins.append(_RADIUS_IN_RMS * np.sqrt(variances.sum(axis=2)) / [[1], [model.radius]])
        spreads.append(np.sqrt(variances.max(axis=2).sum(axis=0)))
    shifts, angles = np.stack(margins, axis=-1)
    moved_by = np.eye(4) if believed_from_start is None else believed_from_start
    return Placings(moved_by @ np.stack(poses, axis=1), shifts, np.degrees(angles), np.column_stack(spreads))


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

    def step(is_kept: np.ndarray) -> Floats:
        return np.linalg.solve(normals[is_kept].sum(axis=0) + np.eye(6) / PRIORS.instance_mm**2, pulls[is_kept].sum(0))

    sectors = _sectors(fit, instance, fit.frame[pieces])
    steps = np.array([step(sectors != sector) for sector in np.unique(sectors)])
    without_depth = step(~fit.is_surface[pieces])
    return steps.T @ steps * (len(steps) - 1) / len(steps) + np.outer(without_depth, without_depth)


def _sectors(fit: Adjustment, instance: int, frames: Indices) -> Indices:
    """Neighbouring views share their errors, so they are left out together."""
    known, inverse = np.unique(frames, return_inverse=True)
    placed = fit.arrangement
    eyes = unit(invert(placed.camera_from_part[known, instance])[:, :3, 3] - placed.models[instance].centre)
    across = eyes @ frame_along(eyes.mean(axis=0))[:, 1:]
    ranks = np.argsort(np.argsort(np.arctan2(*across.T)))
    return (ranks * RULES.sectors // len(known))[inverse]


def _common_mm(fit: Adjustment, instance: int) -> float:
    edges = (fit.instance == instance) & ~fit.is_surface
    if not edges.any():
        return 0.0
    pixels = np.maximum(RULES.common_px, RULES.common_scatters * fit.scatter[edges])
    for place, row in enumerate(np.flatnonzero(edges).tolist()):
        if row in fit.profiles:
            pixels[place] = max(RULES.least_profiled_px, RULES.common_misfits * fit.profiles[row].misfit)
    return float(np.average(pixels * fit.pixels_mm[edges], weights=np.trace(fit.normals[edges], 0, 1, 2) + 1e-12))
