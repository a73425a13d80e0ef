"""What one image says about a pose, to first order.

A step is a translation and a rotation vector times the part's radius, in the part's frame and about its centre.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from posegauge.errors import InputError
from posegauge.estimate.cues.pictures import DEFAULT_FUSION, Fusion, Kind, pictures_of
from posegauge.estimate.cues.search_lines import PEAKS, find_edges
from posegauge.estimate.parts.outlines import Outline, PartModel
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Floats, Indices, Poses, invert, length, transform, unit
from posegauge.imaging.depth import require_millimetres
from posegauge.model.capture import View
from posegauge.raycast.silhouettes import whole_image

_LEAST_CONTRAST = 0.01
_CREASE_STRENGTH, _WALL_STRENGTH = 0.3, 0.7
_USUAL_CONTRAST_SHARE = 0.5
_LEAST_FACING = 0.25
_DEPTH_STEP_PX = 4.0
_SAME_PLACE_MM = 2.0
_PROBE_MM = 1e-3


@dataclass(frozen=True, eq=False)
class Cue:
    """`image` is (rows, columns, channels). "surface" and "depth edges" both hold depth.

    `view` numbers its view, and `place` the first cue that was seen from the same spot.
    """

    kind: Kind
    camera: Camera
    camera_from_first: Poses
    image: np.ndarray
    view: int = 0
    place: int = 0


@dataclass(frozen=True, eq=False)
class Evidence:
    """A row for each sample. `candidates` are the offsets, strengths in 0..1 and signs of what it may match.

    Offsets are in pixels, or for a surface in millimetres along its normal; `per_mm` converts. A sample with a width in
    `walls` may also match an edge that lies so much further in, where offsets are negative.
    """

    jacobians: Floats
    candidates: Floats
    per_mm: float
    walls: Floats


class Crossing(NamedTuple):
    """The samples of an outline that are in view, the pixels that each moves per mm, and the edges across it."""

    rows: Indices
    gradients: Floats
    edges: Floats
    per_mm: float


def cues_of(views: Sequence[View], use: Collection[str], fusion: Fusion = DEFAULT_FUSION) -> list[Cue]:
    cues: list[Cue] = []
    for number, view in enumerate(views):
        if number == 0:
            placed = np.eye(4)
        elif views[0].camera_from_world is None or view.camera_from_world is None:
            raise InputError("views", "a camera's pose in the world is missing", "Give cam_R_w2c, or use one sensor")
        else:
            placed = view.camera_from_world @ np.linalg.inv(views[0].camera_from_world)
        beside = (cue.place for cue in cues if length((cue.camera_from_first @ invert(placed))[:3, 3]) < _SAME_PLACE_MM)
        place = next(beside, len(cues))
        pictures = pictures_of(view, use, fusion)
        camera = _camera_of(view, pictures)
        for kind, image in pictures.items():
            channels = np.ascontiguousarray(image, np.float32).reshape(camera.height, camera.width, -1)
            if not np.isfinite(channels.sum()):
                channels = np.nan_to_num(channels, posinf=0, neginf=0)
            cues.append(Cue(kind, camera, placed, channels, number, place))
            if kind == "surface":
                require_millimetres(channels, "views", "Give depth in millimetres")
                cues.append(Cue("depth edges", camera, placed, channels, number, place))
    if not cues:
        raise InputError("views", f"no image serves for {', '.join(use)}", "Choose other sensors or cues")
    return cues


def _camera_of(view: View, pictures: dict[Kind, np.ndarray]) -> Camera:
    """With the size of its pictures, which must all have the same."""
    camera = view.camera
    if camera.is_fisheye and pictures:
        # The search looks through the camera's pinhole, and would miss every part near the image's border.
        cause = "a camera has a fisheye (equidistant) lens, through which parts cannot be searched for"
        raise InputError("views", cause, "Undistort its images first, and give their pinhole camera")
    for image in pictures.values():
        height, width = image.shape[:2]
        if min(height, width) < 2 or (camera.width and (camera.width, camera.height) != (width, height)):
            cause = f"an image of {width} x {height} does not fit its camera of {camera.width} x {camera.height}"
            raise InputError("views", cause, "Give each image its own camera")
        camera = replace(camera, width=width, height=height)
    return camera


def by_place(cues: Sequence[Cue]) -> list[list[Cue]]:
    """Cues from one viewpoint share their outline."""
    places: dict[int, list[Cue]] = {}
    for cue in cues:
        places.setdefault(cue.place, []).append(cue)
    return list(places.values())


def gather_evidence(
    cues: Sequence[Cue], model: PartModel, pose: Poses, outline_samples: int, rays: int, reach_mm: float
) -> list[Evidence]:
    outlines = {
        own[0].place: model.outline(own[0].camera, own[0].camera_from_first @ pose, outline_samples)
        for own in by_place(cues)
    }
    return [
        surface_evidence(cue, model, pose, rays)
        if cue.kind == "surface"
        else edge_evidence(cue, model, pose, outlines[cue.place], reach_mm)
        for cue in cues
    ]


def cross_outline(cue: Cue, model: PartModel, pose: Poses, outline: Outline, reach_mm: float) -> Crossing:
    camera, camera_from_part = cue.camera, cue.camera_from_first @ pose
    rows = np.flatnonzero(outline.is_occluding | (cue.kind != "depth edges"))
    points, tangents = outline.points[rows], outline.tangents[rows]
    aside = unit(np.cross(points - invert(camera_from_part)[:3, 3], tangents))
    placed = transform(camera_from_part, np.stack([points, points + _PROBE_MM * tangents, points + _PROBE_MM * aside]))
    pixels, along, moved = camera.project(placed)
    normals = unit(along - pixels)[:, ::-1] * [1, -1]
    gradients = aside * (np.vecdot(moved - pixels, normals) / _PROBE_MM)[:, None]
    inside = (pixels >= 1).all(axis=1) & (pixels <= [camera.width - 2, camera.height - 2]).all(axis=1)
    per_mm = camera.matrix[0, 0] / transform(camera_from_part, model.centre)[2]
    ranges = np.zeros((0, 2))
    if cue.kind == "depth edges":
        ranges = placed[0, inside, 2:] + np.array([-reach_mm, reach_mm + _DEPTH_STEP_PX / per_mm])
    found = find_edges(cue.image, pixels[inside], normals[inside], int(min(reach_mm * per_mm, 200)) + 2, ranges)
    return Crossing(rows[inside], gradients[inside], found, per_mm)


def edge_evidence(cue: Cue, model: PartModel, pose: Poses, outline: Outline, reach_mm: float) -> Evidence:
    rows, gradients, found, per_mm = cross_outline(cue, model, pose, outline, reach_mm)
    # A faint edge counts in proportion to its contrast, and clear ones count alike.
    usual = np.median(found[1].max(axis=1)) if len(rows) else 0
    found[1] /= found[1] + max(_USUAL_CONTRAST_SHARE * usual, _LEAST_CONTRAST)
    found[1] *= np.where(outline.is_occluding[rows], 1, _CREASE_STRENGTH)[:, None]
    if cue.kind == "polarization":
        found[2] = 0
    walls: Floats = np.zeros(len(rows))
    if cue.kind != "depth edges":
        # A narrow wall, as of a sheet, shows one edge: at its foot if it looks like the face, else at its top.
        widths, is_top = model.narrow_walls(cue.camera, cue.camera_from_first @ pose, outline)
        walls = widths[rows]
        found[1] *= (np.where(widths > 0, _WALL_STRENGTH, 1) * ~is_top)[rows, None]
    return Evidence(_jacobians(model, outline.points[rows], gradients), found, per_mm, walls)


def surface_evidence(cue: Cue, model: PartModel, pose: Poses, rays_wanted: int) -> Evidence:
    """Point-to-plane distances along rays through pixel centres. A positive one is a reading in front of the part."""
    camera_from_part = cue.camera_from_first @ pose
    part_from_camera = invert(camera_from_part)
    window = model.window(cue.camera, camera_from_part, whole_image(cue.camera))
    step = max(1, round(np.sqrt(np.prod(window.shape) / rays_wanted)))
    rows, columns = np.mgrid[window.top : window.bottom : step, window.left : window.right : step].reshape(2, -1)
    measured = cue.image[rows, columns, 0]
    pixels, measured = np.stack([columns, rows], axis=1)[measured > 0], measured[measured > 0]
    rays = cue.camera.rays(pixels.astype(float)) @ part_from_camera[:3, :3].T
    depths, faces = model.caster.cast(part_from_camera[:3, 3], rays)
    slants = np.vecdot(model.normals[faces], rays)
    hit = np.flatnonzero((faces >= 0) & (np.abs(slants) > _LEAST_FACING * length(rays)))
    normals = model.normals[faces[hit]] * -np.sign(slants[hit, None])
    found = np.zeros((3, len(hit), PEAKS))
    found[0, :, 0], found[1, :, 0] = (depths[hit] - measured[hit]) * np.abs(slants[hit]), 1
    return Evidence(
        _jacobians(model, part_from_camera[:3, 3] + depths[hit, None] * rays[hit], normals),
        found,
        1.0,
        np.zeros(len(hit)),
    )


def _jacobians(model: PartModel, points: Floats, gradients: Floats) -> Floats:
    return np.hstack([gradients, np.cross((points - model.centre) / model.radius, gradients)])
