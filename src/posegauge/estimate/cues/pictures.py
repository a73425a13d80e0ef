"""The images that a view offers to each cue, with its exposures fused."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Literal, TypeAlias

import cv2
import numpy as np

from posegauge.errors import InputError
from posegauge.imaging.choices import METHODS
from posegauge.imaging.fusion import best_exposure, fuse, tone_map
from posegauge.imaging.polarization import decode_polarization
from posegauge.imaging.stack import make_stack
from posegauge.model.capture import View, held

USES = ("edges", "depth", "polarization")
DEFAULT_FUSION = "linear"

Fusion: TypeAlias = str | Callable[[Sequence[np.ndarray], Sequence[float]], np.ndarray]
"""A method of `fuse`, or a function from exposures and their times in milliseconds to a picture."""
Kind: TypeAlias = Literal["edges", "polarization", "depth edges", "surface"]


def require_known(use: Collection[str], fusion: Fusion) -> None:
    if not use or not set(use) <= set(USES):
        raise InputError("use", f"`{','.join(use)}` is not known", f"Choose among {', '.join(USES)}")
    if isinstance(fusion, str) and fusion not in METHODS:
        raise InputError("fusion", f"`{fusion}` is not known", f"Choose among {', '.join(METHODS)}")


def fused(view: View, use: Collection[str], fusion: Fusion) -> View:
    """The images that these cues need, in memory, and made from the exposures where there are any."""
    images: dict[str, np.ndarray] = {}
    wants_edges, wants_angles = "edges" in use, "polarization" in use
    if view.exposures and (wants_edges or (view.is_mosaic and wants_angles)):
        times = sorted(view.exposures)
        raw = [view.exposures[time]() for time in times]
        if view.is_mosaic:
            # Only a linear merge keeps the ratios between the polarizers.
            rows = [best_exposure(make_stack(raw, times))] if fusion == "none" else range(len(times))
            light = decode_polarization([raw[row] for row in rows], [times[row] for row in rows])
            images |= {"gray": tone_map(light.s0)} if wants_edges else {}
            images |= {"aolp": light.aolp, "dolp": light.dolp} if wants_angles else {}
        else:
            picture = fuse(raw, fusion, times).picture if isinstance(fusion, str) else fusion(raw, times)
            images["rgb" if picture.ndim == 3 else "gray"] = picture
    elif wants_edges and (name := next((name for name in ("rgb", "gray") if name in view.images), None)):
        images[name] = view.images[name]()
    if wants_angles and "aolp" not in images and {"aolp", "dolp"} <= set(view.images):
        angle, degree = view.images["aolp"](), view.images["dolp"]()
        if angle.dtype.kind == "u":
            top = np.float32(256**angle.itemsize - 1)
            angle, degree = np.multiply(angle, np.pi / top), np.divide(degree, top)
        images |= {"aolp": angle, "dolp": degree}
    if "depth" in use and "depth" in view.images:
        images["depth"] = view.images["depth"]()
    return View(view.camera, view.camera_from_world, held(images))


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


def pictures_of(view: View, use: Collection[str], fusion: Fusion) -> dict[Kind, np.ndarray]:
    images = {name: load() for name, load in fused(view, use, fusion).images.items()}
    found: dict[Kind, np.ndarray] = {}
    if (picture := images.get("rgb", images.get("gray"))) is not None:
        found["edges"] = _levelled(picture)
    if "aolp" in images:
        angle, degree = 2 * images["aolp"], images["dolp"]
        found["polarization"] = np.stack([degree * np.cos(angle), degree * np.sin(angle)], axis=-1)
    if "depth" in images:
        found["surface"] = images["depth"]
    return found


def _levelled(picture: np.ndarray) -> np.ndarray:
    """In 0..1, and with one channel unless it has colour."""
    picture = np.atleast_3d(picture)[..., :3]
    if (picture[::5, ::5] == picture[::5, ::5, :1]).all():
        picture = picture[..., :1]
    top = float(picture.max(initial=0))
    if not np.isfinite(top):
        picture = np.nan_to_num(picture, posinf=0, neginf=0)
        top = float(picture.max())
    return np.divide(picture, np.float32(max(top, 1e-20)), dtype=np.float32)
