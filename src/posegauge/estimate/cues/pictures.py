"""The cues that a capture offers, with its exposures fused."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import TypeAlias

import cv2
import numpy as np

from posegauge.errors import InputError
from posegauge.estimate.cues import kinds
from posegauge.estimate.cues.cue import Cue
from posegauge.estimate.cues.kinds import USES
from posegauge.estimate.threads import in_threads, side_by_side
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import invert, length
from posegauge.imaging.choices import METHODS
from posegauge.imaging.fusion import best_exposure, fuse, tone_map
from posegauge.imaging.polarization import decode_polarization
from posegauge.imaging.stack import make_stack
from posegauge.model.capture import View, held

DEFAULT_FUSION = "linear"

_SAME_PLACE_MM = 2.0

Fusion: TypeAlias = str | Callable[[Sequence[np.ndarray], Sequence[float]], np.ndarray]
"""A method of `fuse`, or a function from exposures and their times in milliseconds to a picture."""


def require_known(use: Collection[str], fusion: Fusion) -> None:
    if not use or not set(use) <= set(USES):
        raise InputError("use", f"`{','.join(use)}` is not known", f"Choose among {', '.join(USES)}")
    if isinstance(fusion, str) and fusion not in METHODS:
        raise InputError("fusion", f"`{fusion}` is not known", f"Choose among {', '.join(METHODS)}")


def fused(view: View, use: Collection[str], fusion: Fusion) -> View:
    """The images that these cues need, in memory, and made from the exposures where there are any."""
    wanted = {name for kind in _kinds(use) for name in kind.reads}
    others = [name for name in view.images if name in wanted - {"rgb", "gray", "aolp", "dolp"}]
    light, *loaded = side_by_side(partial(_light_of, view, wanted, fusion), *(view.images[name] for name in others))
    return View(view.camera, view.camera_from_world, held(light | dict(zip(others, loaded, strict=True))))


def _light_of(view: View, wanted: set[str], fusion: Fusion) -> dict[str, np.ndarray]:
    images: dict[str, np.ndarray] = {}
    wants_light, wants_angles = bool(wanted & {"rgb", "gray"}), bool(wanted & {"aolp", "dolp"})
    if view.exposures and (wants_light or (view.is_mosaic and wants_angles)):
        times = sorted(view.exposures)
        raw = [view.exposures[time]() for time in times]
        if view.is_mosaic:
            # Only a linear merge keeps the ratios between the polarizers.
            rows = [best_exposure(make_stack(raw, times))] if fusion == "none" else range(len(times))
            light = decode_polarization([raw[row] for row in rows], [times[row] for row in rows])
            images |= {"gray": tone_map(light.s0)} if wants_light else {}
            images |= {"aolp": light.aolp, "dolp": light.dolp} if wants_angles else {}
        else:
            picture = fuse(raw, fusion, times).picture if isinstance(fusion, str) else fusion(raw, times)
            images["rgb" if picture.ndim == 3 else "gray"] = picture
    elif wants_light and (name := next((name for name in ("rgb", "gray") if name in view.images), None)):
        images[name] = view.images[name]()
    if wants_angles and "aolp" not in images and {"aolp", "dolp"} <= set(view.images):
        angle, degree = view.images["aolp"](), view.images["dolp"]()
        if angle.dtype.kind == "u":
            top = np.float32(256**angle.itemsize - 1)
            angle, degree = np.multiply(angle, np.pi / top), np.divide(degree, top)
        images |= {"aolp": angle, "dolp": degree}
    return images


def reduced_view(view: View, factor: float) -> View:
    """A fused view with fewer pixels. Depth and angles are sampled, since a mean across an edge is neither side's."""
    if factor == 1 or not view.images:
        return view
    images = {}
    for name, load in view.images.items():
        if name in ("depth", "aolp"):
            rows, columns = (
                np.minimum((np.arange(round(size * factor)) + 0.5) / factor, size - 1).astype(int)
                for size in load().shape
            )
            images[name] = load()[rows[:, None], columns]
        else:
            images[name] = cv2.resize(load(), None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    return View(replace(view.camera.scaled(factor), width=0, height=0), view.camera_from_world, held(images))


def pictures_of(view: View, use: Collection[str], fusion: Fusion) -> dict[type[Cue], np.ndarray]:
    images = {name: load() for name, load in fused(view, use, fusion).images.items()}
    return {kind: picture for kind in _kinds(use) if (picture := kind.picture(images)) is not None}


def cues_of(views: Sequence[View], use: Collection[str], fusion: Fusion = DEFAULT_FUSION) -> list[Cue]:
    cues: list[Cue] = []
    all_pictures = in_threads(lambda view: pictures_of(view, use, fusion), views)
    for number, (view, pictures) in enumerate(zip(views, all_pictures, strict=True)):
        if number == 0:
            placed = np.eye(4)
        elif views[0].camera_from_world is None or view.camera_from_world is None:
            raise InputError("views", "a camera's pose in the world is missing", "Give cam_R_w2c, or use one sensor")
        else:
            placed = view.camera_from_world @ np.linalg.inv(views[0].camera_from_world)
        beside = (cue.place for cue in cues if length((cue.camera_from_first @ invert(placed))[:3, 3]) < _SAME_PLACE_MM)
        place = next(beside, len(cues))
        camera = _camera_of(view, pictures)
        for kind, image in pictures.items():
            channels = np.ascontiguousarray(image, np.float32).reshape(camera.height, camera.width, -1)
            if not np.isfinite(channels.sum()):
                channels = np.nan_to_num(channels, posinf=0, neginf=0)
            cues.append(kind(camera, placed, channels, number, place))
    if not cues:
        raise InputError("views", f"no image serves for {', '.join(use)}", "Choose other sensors or cues")
    return cues


def _camera_of(view: View, pictures: dict[type[Cue], np.ndarray]) -> Camera:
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


def _kinds(use: Collection[str]) -> list[type[Cue]]:
    return [kind for name in USES if name in use for kind in import_module(f"{kinds.__name__}.{name}").CUES]
