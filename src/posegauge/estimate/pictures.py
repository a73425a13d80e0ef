"""The images that a view offers to each cue, with its exposures fused."""

from collections.abc import Callable, Collection, Sequence
from typing import Literal, TypeAlias

import numpy as np

from posegauge.errors import InputError
from posegauge.imaging.fusion import METHODS, best_exposure, fuse, tone_map
from posegauge.imaging.polarization import decode_polarization
from posegauge.imaging.stack import make_stack
from posegauge.model.capture import View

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


def pictures_of(view: View, use: Collection[str], fusion: Fusion) -> dict[Kind, np.ndarray]:
    picture = angle = degree = None
    if view.exposures and ("edges" in use or (view.is_mosaic and "polarization" in use)):
        times = sorted(view.exposures)
        images = [view.exposures[time]() for time in times]
        if view.is_mosaic:
            # Only a linear merge keeps the ratios between the polarizers.
            rows = [best_exposure(make_stack(images, times))] if fusion == "none" else range(len(times))
            light = decode_polarization([images[row] for row in rows], [times[row] for row in rows])
            picture, angle, degree = tone_map(light.s0), light.aolp, light.dolp
        else:
            picture = fuse(images, fusion, times).picture if isinstance(fusion, str) else fusion(images, times)
    elif "edges" in use and (name := next((name for name in ("rgb", "gray") if name in view.images), None)):
        picture = view.images[name]()
    if angle is None and "polarization" in use and {"aolp", "dolp"} <= set(view.images):
        angle, degree = view.images["aolp"](), view.images["dolp"]()
        if angle.dtype.kind == "u":
            top = np.float32(256**angle.itemsize - 1)
            angle, degree = np.multiply(angle, np.pi / top), np.divide(degree, top)
    found: dict[Kind, np.ndarray] = {}
    if picture is not None and "edges" in use:
        found["edges"] = _levelled(picture)
    if angle is not None and degree is not None and "polarization" in use:
        found["polarization"] = np.stack([degree * np.cos(2 * angle), degree * np.sin(2 * angle)], axis=-1)
    if "depth" in use and "depth" in view.images:
        found["surface"] = view.images["depth"]()
    return found


def _levelled(picture: np.ndarray) -> np.ndarray:
    """In 0..1, and with one channel unless it has colour."""
    picture = np.atleast_3d(picture)[..., :3]
    if not np.ptp(picture[::5, ::5], axis=2).any():
        picture = picture[..., :1]
    picture = np.nan_to_num(picture.astype(np.float32), copy=False, posinf=0, neginf=0)
    return picture / np.float32(max(float(picture.max(initial=0)), 1e-20))
