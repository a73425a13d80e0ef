"""How well the images support a pose, on one scale for all parts.

Agreement alone is a poor guide: a look-alike in a clean scene agrees better than the part itself among wires. So what
the images contradict counts for much more than what they fail to show.
"""

from collections.abc import Sequence

import numpy as np

from posegauge.estimate.cues.cue import Cue, by_place
from posegauge.estimate.cues.edge_cue import EdgeCue
from posegauge.estimate.cues.kinds.depth import DepthSurface, surfaces_in
from posegauge.estimate.cues.search_lines import find_edges
from posegauge.estimate.parts.outlines import Outline, PartModel
from posegauge.geometry.poses import Floats, Mask, Poses, invert, transform, unit

_OUTLINE_SAMPLES, _RAYS, _LEAST_SAMPLES = 200, 1200, 10
# The wider match, which is worth less, allows for calibration error and for a part that differs from its CAD.
_WIDTHS_PX, _WORTHS, _REACH_PX = np.array([0.9, 1.6]), np.array([1, 0.85]), 5.0
_OFFSETS_PX = np.array([0, -5.0, -3.5, 3.5, 5.0])
_CREASE_WEIGHT, _LEAST_CONTRAST = 0.3, 0.004
_SURFACE_WIDTH_PX, _BESIDE_PX, _FLUSH_PX, _FOLD_PX = 2.5, 3.0, 1.5, 12.0
_SPOTS, _AROUND, _CLEAR_PX = np.random.default_rng(0).random((200, 2)), np.vstack([np.eye(2), -np.eye(2)]), 6.0
_ACROSS = unit(np.array([(1.0, 0), (1, 1), (0, 1), (-1, 1)]))
_CONTRADICTION_COST, _CLUTTER_COST = 5.0, 1.0
_LOOSE_SHARE = 0.05


def confidence_in(cues: Sequence[Cue], model: PartModel, pose: Poses, covariance: Floats) -> float:
    """In 0..1. It falls where the step's `covariance` leaves a direction loose, as a wrong pose then fits too."""
    by_depth: dict[bool, list[tuple[float, float]]] = {}
    for own in by_place(cues):
        if (judged := _judge_place(own, model, pose)) is not None:
            by_depth.setdefault(bool(surfaces_in(own)), []).append(judged)
    if not by_depth:
        return 0.0
    agreement = np.mean([np.mean(each, axis=0)[0] for each in by_depth.values()])
    contradiction = np.mean(by_depth[True], axis=0)[1] if True in by_depth else 0.0
    # A turn about a continuous axis is free, and harmless.
    seen = np.eye(6)
    seen[3:, 3:] -= model.axes.T @ model.axes
    looseness = np.linalg.eigvalsh(seen @ covariance @ seen)[-1] / (_LOOSE_SHARE * model.radius) ** 2
    return float(agreement * np.exp(-_CONTRADICTION_COST * contradiction) / (1 + looseness))


def _judge_place(cues: list[Cue], model: PartModel, pose: Poses) -> tuple[float, float] | None:
    """How far the cues of one viewpoint agree beyond chance, and the share of samples that they contradict."""
    camera_from_part = cues[0].camera_from_first @ pose
    outline = model.outline(cues[0].camera, camera_from_part, _OUTLINE_SAMPLES)
    # What shows creases, and what shows only jumps in depth.
    matches = np.zeros((2, len(_OFFSETS_PX), len(_WIDTHS_PX), len(outline.points)))
    in_view = np.zeros(len(outline.points), bool)
    edge_cues = [cue for cue in cues if isinstance(cue, EdgeCue)]
    picture = None
    for cue in edge_cues:
        rows, own, contrast = _edge_matches(cue, model, pose, outline)
        if cue.shows_clutter:
            picture = cue, contrast
        in_view[rows] = True
        layer = matches[0 if cue.sees_creases else 1]
        layer[..., rows] = np.maximum(layer[..., rows], own)
    if in_view.sum() < _LEAST_SAMPLES:
        return None
    is_shown, surface, contradiction = in_view, None, 0.0
    if depth := next(iter(surfaces_in(cues)), None):
        is_hidden, is_flush, is_fold = _depth_beside(depth, model, pose, outline)
        is_shown = in_view & ~is_hidden
        # Where a part rests on something the depth runs on too, but an image then shows an edge.
        runs_on = is_flush * (1 - 0.6 * matches[0, 0, 0]) + 0.3 * is_fold * (1 - matches[0, 0, 0])
        surface, behind = _surface_shares(depth, model, pose)
        contradiction = behind + runs_on.sum() / max(outline.is_occluding.sum(), _LEAST_SAMPLES)
    weights = np.where(outline.is_occluding, 1, _CREASE_WEIGHT if any(cue.sees_creases for cue in edge_cues) else 0)
    hit, *chances = matches.max(axis=0) @ (weights * is_shown) / max(weights @ is_shown, 1e-9)
    chance = np.minimum(np.mean(chances, axis=0), 0.9)
    agreement = (_WORTHS * (hit - chance) / (1 - chance)).max(initial=0)
    if surface is not None:
        agreement = agreement**0.6 * surface**0.6
    elif picture is not None:
        agreement *= np.exp(-_CLUTTER_COST * _cluttered_share(*picture, model, pose, outline))
    # A sheet seen on edge fits any rail.
    breadth = min(2 * model.breadth(unit(invert(camera_from_part)[:3, 3] - model.centre)), 1)
    return agreement * np.sqrt(breadth) * (weights @ is_shown / max(weights.sum(), 1e-9)) ** 0.5, contradiction


def _pixel_mm(cue: Cue, model: PartModel, pose: Poses) -> float:
    return transform(cue.camera_from_first @ pose, model.centre)[2] / cue.camera.matrix[0, 0]


def _edge_matches(cue: EdgeCue, model: PartModel, pose: Poses, outline: Outline) -> tuple[np.ndarray, Floats, float]:
    """Which samples are in view, how well an edge lies on each and by chance beside it, and their usual contrast."""
    crossing = cue.cross_outline(model, pose, outline, _REACH_PX * _pixel_mm(cue, model, pose))
    offsets, contrasts = crossing.edges[:2]
    usual = np.median(contrasts.max(axis=1)) if len(contrasts) else 0
    strengths = np.minimum(contrasts / max(0.3 * usual, _LEAST_CONTRAST), 1)
    # Within a round part highlights run beside the outline by more than chance, so only its outside counts.
    places = np.where(outline.is_round[crossing.rows], np.abs(_OFFSETS_PX)[:, None], _OFFSETS_PX[:, None])
    nearness = np.exp(-0.5 * ((offsets - places[:, None, :, None]) / _WIDTHS_PX[:, None, None]) ** 2)
    return crossing.rows, (strengths * nearness).max(axis=-1), float(usual)


def _cluttered_share(cue: Cue, contrast: float, model: PartModel, pose: Poses, outline: Outline) -> float:
    """How much of the flat faces has edges on it. Curved ones are left out, since they mirror their surroundings."""
    camera, camera_from_part = cue.camera, cue.camera_from_first @ pose
    part_from_camera, drawn = invert(camera_from_part), camera.project(transform(camera_from_part, outline.points))
    pixels = drawn.min(axis=0) + _SPOTS * np.ptp(drawn, axis=0)
    rays = camera.rays(pixels + _CLEAR_PX * _AROUND[:, None]) @ part_from_camera[:3, :3].T
    depths, faces = model.caster.cast(part_from_camera[:3, 3], rays)
    normals, points = model.normals[faces], rays * np.where(faces >= 0, depths, 0)[..., None]
    is_flat = (faces >= 0) & (np.vecdot(normals, normals[0]) > 0.999)
    is_flat &= np.abs(np.vecdot(points - points[0], normals[0])) < _pixel_mm(cue, model, pose)
    pixels = np.repeat(pixels[is_flat.all(axis=0)], len(_ACROSS), axis=0)
    found = find_edges(cue.image, pixels, np.tile(_ACROSS, (len(pixels) // len(_ACROSS), 1)), 3, np.zeros((0, 2)))
    is_busy = (found[1] > max(0.4 * contrast, _LEAST_CONTRAST)).reshape(-1, len(_ACROSS) * found.shape[2]).any(axis=1)
    return is_busy.sum() / max(len(is_busy), _LEAST_SAMPLES)


def _surface_shares(cue: DepthSurface, model: PartModel, pose: Poses) -> tuple[float | None, float]:
    """Of the readings on the part, those that agree and those that lie behind it. Something in front may hide it."""
    misses = cue.distances(model, pose, _RAYS).candidates[0, :, 0] / (_SURFACE_WIDTH_PX * _pixel_mm(cue, model, pose))
    if len(misses) < _LEAST_SAMPLES:
        return None, 0.0
    return np.exp(-0.5 * misses**2).sum() / (len(misses) - 0.7 * (misses > 3).sum()), float(np.mean(misses < -2))


def _depth_beside(cue: Cue, model: PartModel, pose: Poses, outline: Outline) -> tuple[Mask, Mask, Mask]:
    """Which samples are hidden, and past which the surface should end but runs on: flush, or in a fold."""
    camera, camera_from_part, pixel_mm = cue.camera, cue.camera_from_first @ pose, _pixel_mm(cue, model, pose)
    part_from_camera = invert(camera_from_part)
    aside = _BESIDE_PX * pixel_mm * unit(np.cross(outline.points - part_from_camera[:3, 3], outline.tangents))
    placed = transform(camera_from_part, np.stack([outline.points + aside, outline.points - aside]))
    pixels = np.clip(np.rint(camera.project(placed)), 0, [camera.width - 1, camera.height - 1])
    rays = camera.rays(pixels) @ part_from_camera[:3, :3].T
    expected, faces = model.caster.cast(part_from_camera[:3, 3], rays)
    measured = cue.image[pixels[..., 1].astype(np.intp), pixels[..., 0].astype(np.intp), 0]
    rows, edge = np.arange(len(aside)), placed[0, :, 2]
    inner, outer = (expected.argmin(axis=0), rows), (1 - expected.argmin(axis=0), rows)
    face, normals = np.where(faces[inner] >= 0, expected[inner], edge), model.normals[faces[inner]]
    slants = np.vecdot(normals, rays[inner])
    is_on = (faces[inner] >= 0) & (np.abs((measured[inner] - face) * slants) < _SURFACE_WIDTH_PX * pixel_mm)
    is_judged = is_on & outline.is_occluding & (faces[outer] < 0) & (measured[outer] > 0)
    step = rays[outer] * measured[outer][:, None] - rays[inner] * measured[inner][:, None]
    rise = np.vecdot(step, normals) * -np.sign(slants)
    is_flush = np.abs(rise) < min(_FLUSH_PX * pixel_mm, 0.4 * model.mesh.extents.min()) * np.abs(slants)
    is_fold = (rise > _FLUSH_PX * pixel_mm) & (measured[outer] > edge - _FOLD_PX * pixel_mm)
    is_hidden = (measured[inner] > 0) & (measured[inner] < np.minimum(face, edge) - 3 * _SURFACE_WIDTH_PX * pixel_mm)
    return is_hidden, is_judged & is_flush, is_judged & is_fold
