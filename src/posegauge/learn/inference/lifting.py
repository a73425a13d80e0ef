"""Depth for the learned pipeline: how far a box is, and keypoints lifted into space and registered."""

import numpy as np

from posegauge.estimate.cues.cue import Cue
from posegauge.estimate.parts.outlines import PartModel
from posegauge.geometry.poses import Floats, Poses, invert, length, make_poses, nearest_rotation, transform
from posegauge.learn.inference.pnp import SeenCrop, matches

_REACH_PX = 2
_INWARDS, _HIDDEN_RADII, _OUTLIER_RADII = 0.04, 0.1, 0.12
_LEAST_SPREAD_RADII = 0.15
_RAYS_A_RADIUS, _LEAST_READINGS, _PLANES = 20, 20, 100
_AGREEING_RADII, _MOST_TILT_RADII = 0.04, 1.2


def depth_in_box(surface: Cue, box: Floats) -> float | None:
    """Of the nearer readings, since the rest are background."""
    left, top, right, bottom = np.maximum(box, 0).astype(int)
    readings = surface.image[top : bottom + 1, left : right + 1]
    return float(np.quantile(readings[readings > 0], 0.3)) if (readings > 0).any() else None


def registered(sight: SeenCrop, surface: Cue, model: PartModel, pose: Poses) -> Poses:
    """From the lifted keypoints or, where depth at the corners misleads, from the pose that the image gave."""
    lifted = _onto_keypoints(sight, surface, model, pose)
    return max((_onto_surface(surface, model, each) for each in (lifted, pose)), key=lambda each: each[1])[0]


def _onto_surface(surface: Cue, model: PartModel, pose: Poses) -> tuple[Poses, float]:
    """Range and tilt from the plane that most readings on the part depart by, and the share that agrees."""
    share = 0.0
    for _ in range(2):
        step = max(
            1,
            int(
                surface.camera.matrix[0, 0]
                * model.radius
                / abs(transform(surface.camera_from_first @ pose, model.centre)[2])
                / _RAYS_A_RADIUS
            ),
        )
        seen = model.render(surface.camera.scaled(1 / step), surface.camera_from_first @ pose)
        pixels = (step * seen.window.pixels() + step // 2)[seen.depth > 0].astype(np.intp)
        pixels = np.minimum(pixels, [surface.camera.width - 1, surface.camera.height - 1])
        readings = surface.image[pixels[:, 1], pixels[:, 0], 0]
        if (readings > 0).sum() < _LEAST_READINGS:
            break
        rays, depths = surface.camera.rays(pixels[readings > 0].astype(float)), seen.depth[seen.depth > 0][readings > 0]
        gaps, trios = readings[readings > 0] - depths, np.random.default_rng(0).integers(len(rays), size=(_PLANES, 3))
        fitted = np.matvec(np.linalg.pinv(rays[trios]), gaps[trios]) @ rays.T
        misses, reach = gaps - fitted, _AGREEING_RADII * model.radius
        # Something in front may hide the part, but nothing can show through it.
        votes = (np.abs(misses) < reach).mean(axis=1) - 0.3 * (misses > reach).mean(axis=1)
        best = np.where(np.ptp(fitted, axis=1) < _MOST_TILT_RADII * model.radius, votes, -1).argmax()
        moved = _rigid_move(rays * depths[:, None], rays * (depths + fitted[best])[:, None])
        pose, share = invert(surface.camera_from_first) @ moved @ surface.camera_from_first @ pose, float(votes[best])
    return pose, share


def _rigid_move(points: Floats, targets: Floats) -> Poses:
    rotation = nearest_rotation((targets - targets.mean(axis=0)).T @ (points - points.mean(axis=0)))
    return make_poses(rotation, targets.mean(axis=0) - rotation @ points.mean(axis=0))


def _onto_keypoints(sight: SeenCrop, surface: Cue, model: PartModel, pose: Poses) -> Poses:
    """The pose that takes the visible keypoints to where the depth puts their peaks.

    Too few of them fix the distance alone, and none leave the pose as it is.
    """
    points, cells, _ = matches(sight, pose, 2.5)
    part_from_camera, camera = invert(surface.camera_from_first @ pose), surface.camera
    eye = part_from_camera[:3, 3]
    # A keypoint is a corner, so the depth is read just inside it.
    rays = points + _INWARDS * (model.centre - points) - eye
    is_seen = np.abs(model.caster.cast(eye, rays)[0] - 1) * length(rays) < _HIDDEN_RADII * model.radius
    points, rays = (
        points[is_seen],
        sight.camera.rays(cells[is_seen]) @ (surface.camera_from_first @ invert(sight.crop_from_first))[:3, :3].T,
    )
    around = np.mgrid[-_REACH_PX : _REACH_PX + 1, -_REACH_PX : _REACH_PX + 1].reshape(2, -1).T
    pixels = np.clip(np.rint(camera.project(rays))[:, None] + around, 0, [camera.width - 1, camera.height - 1]).astype(
        np.intp
    )
    readings = surface.image[pixels[..., 1], pixels[..., 0], 0]
    depths = np.where(readings > 0, readings, np.inf).min(axis=1)
    points, rays, depths = (each[np.isfinite(depths)] for each in (points, rays, depths))
    if not len(points):
        return pose
    lifted = transform(invert(surface.camera_from_first), rays * (depths / rays[:, 2])[:, None])
    shifts = lifted - transform(pose, points)
    # Background only ever lies behind a corner, so the nearer half is the part.
    shift = shifts[np.argsort(shifts @ surface.camera_from_first[2, :3])[(len(shifts) - 1) // 2]]
    is_good = length(shifts - shift) < _OUTLIER_RADII * model.radius
    points, lifted = points[is_good], lifted[is_good]
    spread = points - points.mean(axis=0)
    if len(points) < 3 or np.linalg.svd(spread)[1][1] < _LEAST_SPREAD_RADII * model.radius * len(points) ** 0.5:
        return make_poses(None, shifts[is_good].mean(axis=0)) @ pose
    return _rigid_move(points, lifted)
