"""Images, as the sensor saw them: an orientation tag is ignored."""

import base64
import re
from collections.abc import Collection
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from posegauge import limits
from posegauge.errors import InputError
from posegauge.formats.files import read_bytes, visible_paths
from posegauge.formats.images.headers import is_broken_png, require_bearable_header, require_bearable_size
from posegauge.model.poses import natural_order, plain_name

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm")

_AS_STORED = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION


def read_image(path: Path) -> np.ndarray:
    """(height, width) or (height, width, 3) in RGB order, of 8 or 16 bits as in the file, or else of float32."""
    return decode_image(read_bytes(path, limits.IMAGE_BYTES), path)


def decode_image(data: bytes, path: Path) -> np.ndarray:
    require_bearable_header(data, path)
    # The message below says it all; OpenCV would print its own beside it.
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    try:
        image = None if is_broken_png(data) else cv2.imdecode(np.frombuffer(data, np.uint8), _AS_STORED)
    except cv2.error:
        image = None
    if image is None:
        raise InputError(path, "it is damaged, too large or not an image", "Save it again as PNG, TIFF or JPEG")
    require_bearable_size(image.shape[1], image.shape[0], path)
    image = in_usual_type(image)
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def in_usual_type(image: np.ndarray) -> np.ndarray:
    """TIFF holds any type of number, and scripts often save 16-bit values as wider or signed integers."""
    if image.dtype in (np.uint8, np.uint16, np.float32):
        return image
    if image.dtype.kind in "iu" and image.min() >= 0 and image.max() <= np.iinfo(np.uint16).max:
        return image.astype(np.uint16)
    with np.errstate(over="ignore"):
        return image.astype(np.float32)


def as_grey(image: np.ndarray) -> NDArray[np.uint8]:
    """Deeper images are stretched to 8 bits."""
    if image.dtype == np.float32:
        image = np.nan_to_num(image, nan=0, posinf=0, neginf=0)
    grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return np.asarray(
        grey if grey.dtype == np.uint8 else cv2.convertScaleAbs(grey, alpha=255 / max(float(grey.max()), 1e-9)),
        np.uint8,
    )


def image_bytes(image: np.ndarray, suffix: str) -> bytes:
    """Grey or RGB. TIFF is left uncompressed, since OpenCV's default for colour floats loses precision."""
    settings = [cv2.IMWRITE_TIFF_COMPRESSION, 1] if suffix.startswith(".tif") else []
    ordered = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(suffix, ordered, settings)[1].tobytes()


def png_bytes(image: np.ndarray) -> bytes:
    return image_bytes(image, ".png")


def png_text(image: np.ndarray) -> str:
    """In base64, for a report to embed."""
    return base64.b64encode(png_bytes(image)).decode()


def images_by_frame(folder: Path, known_frames: Collection[str] = ()) -> dict[str, Path]:
    """An image's frame is its name, if that is a known frame, and otherwise the last number in its name."""
    paths = [path for path in visible_paths(folder) if path.suffix.lower() in IMAGE_SUFFIXES]
    if not 0 < len(paths) <= limits.IMAGES:
        raise InputError(folder, f"it holds {len(paths):,} images", f"Give a folder with 1 to {limits.IMAGES:,}")
    found: dict[str, Path] = {}
    for path in sorted(paths, key=lambda path: natural_order(path.name)):
        names = [plain_name(name) for name in (path.name, path.stem, *re.findall(r"\d+", path.stem)[-1:])]
        frame = next((name for name in names if name in known_frames), names[-1])
        if found.setdefault(frame, path) != path:
            raise InputError(
                path, f"it is frame {frame}, and so is {found[frame].name}", "End each name with its own frame number"
            )
    return found
