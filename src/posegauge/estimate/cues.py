"""What one image says about a pose, to first order.

A step is a translation and a rotation vector times the part's radius, in the part's frame and about its centre.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from posegauge.errors import InputError
from posegauge.estimate.outlines import Outline, PartModel
from posegauge.estimate.search_lines import PEAKS, find_edges
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Floats, Poses, invert, length, transform, unit
from posegauge.model.capture import View
from posegauge.raycast.silhouettes import whole_image

USES = ("edges", "depth", "polarization")

_LEAST_CONTRAST = 0.01
_CREASE_STRENGTH = 0.6
_USUAL_CONTRAST_SHARE = 0.5
_LEAST_FACING = 0.25
_DEPTH_STEP_PX = 4.0
_PROBE_MM = 1e-3


@dataclass(frozen=True, eq=False)
class Cue:
    """`image` is (rows, columns, channels). "surface" and "depth edges" both hold depth."""

    kind: Literal["edges", "polarization", "depth edges", "surface"]
    camera: Camera
    camera_from_first: Poses
    image: np.ndarray


@dataclass(frozen=True, eq=False)
class Evidence:
    """A row for each sample. `candidates` are the offsets, strengths in 0..1 and signs of what it may match.

    Offsets are in pixels, or for a surface in millimetres along its normal; `per_mm` converts.
    """

    jacobians: Floats
    candidates: Floats
    per_mm: float


def cues_of(views: Sequence[View], use: Collection[str]) -> list[Cue]:
    cues, first = [], views[0].camera_from_world
    for view in views:
        if view is views[0]:
            placed = np.eye(4)
        elif first is None or view.camera_from_world is None:
            raise InputError("views", "a camera's pose in the world is missing", "Give cam_R_w2c, or use one sensor")
        else:
            placed = view.camera_from_world @ np.linalg.inv(first)
        for kind, image in _images(view, use).items():
            (height, width), known = image.shape[:2], view.camera
            if min(height, width) < 2 or (known.width and (known.height, known.width) != (height, width)):
                cause = f"an image of {width} x {height} does not fit its camera of {known.width} x {known.height}"
                raise InputError("views", cause, "Give each image its own camera")
            channels = np.nan_to_num(image.astype(np.float32).reshape(height, width, -1), copy=False, posinf=0)
            camera = Camera(known.matrix, width, height, known.distortion)
            cues.append(Cue(kind, camera, placed, channels))
            if kind == "surface":
                cues.append(Cue("depth edges", camera, placed, channels))
    return cues


def _images(view: View, use: Collection[str]) -> dict[Literal["edges", "polarization", "surface"], np.ndarray]:
    images: dict[Literal["edges", "polarization", "surface"], np.ndarray] = {}
    if "edges" in use and (name := next((name for name in ("gray", "rgb") if name in view.images), None)):
        picture = view.images[name]().astype(np.float32)
        picture = picture[..., :3].mean(axis=2) if picture.ndim == 3 else picture
        images["edges"] = picture / max(float(np.nanmax(picture)), 1e-20)
    if "polarization" in use and {"aolp", "dolp"} <= set(view.images):
        angle, degree = view.images["aolp"](), view.images["dolp"]()
        if angle.dtype.kind == "u":
            angle, degree = angle * np.float32(np.pi / np.iinfo(angle.dtype).max), degree / np.iinfo(degree.dtype).max
        images["polarization"] = np.stack([degree * np.cos(2 * angle), degree * np.sin(2 * angle)], axis=-1)
    if "depth" in use and "depth" in view.images:
        images["surface"] = view.images["depth"]()
    return images


def gather_evidence(
    cues: Sequence[Cue], model: PartModel, pose: Poses, outline_samples: int, rays: int, reach_mm: float
) -> list[Evidence]:
    outlines: dict[bytes, Outline] = {}
    evidence = []
    for cue in cues:
        if cue.kind == "surface":
            evidence.append(_surface_evidence(cue, model, pose, rays))
            continue
        # Cues from one viewpoint share their outline.
        if (place := (cue.camera_from_first.round(3) + 0).tobytes()) not in outlines:
            outlines[place] = model.outline(cue.camera, cue.camera_from_first @ pose, outline_samples)
        evidence.append(_edge_evidence(cue, model, pose, outlines[place], reach_mm))
    return evidence


def _edge_evidence(cue: Cue, model: PartModel, pose: Poses, outline: Outline, reach_mm: float) -> Evidence:
    camera, camera_from_part = cue.camera, cue.camera_from_first @ pose
    kept = outline.is_occluding if cue.kind == "depth edges" else slice(None)
    points, tangents = outline.points[kept], outline.tangents[kept]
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
    # A faint edge counts in proportion to its contrast, and clear ones count alike.
    usual = np.median(found[1].max(axis=1)) if inside.any() else 0
    found[1] /= found[1] + max(_USUAL_CONTRAST_SHARE * usual, _LEAST_CONTRAST)
    found[1] *= np.where(outline.is_occluding[kept][inside], 1, _CREASE_STRENGTH)[:, None]
    if cue.kind == "polarization":
        found[2] = 0
    return Evidence(_jacobians(model, points[inside], gradients[inside]), found, per_mm)


def _surface_evidence(cue: Cue, model: PartModel, pose: Poses, rays_wanted: int) -> Evidence:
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
    return Evidence(_jacobians(model, part_from_camera[:3, 3] + depths[hit, None] * rays[hit], normals), found, 1.0)


def _jacobians(model: PartModel, points: Floats, gradients: Floats) -> Floats:
    return np.hstack([gradients, np.cross((points - model.centre) / model.radius, gradients)])
