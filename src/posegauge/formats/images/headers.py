"""What can be known of an image before it is decoded. A small file can unpack to more than the memory holds."""

import io
import re
import struct
import warnings
from pathlib import Path

from PIL import Image, PngImagePlugin, TiffImagePlugin

from posegauge import limits
from posegauge.errors import InputError

_RADIANCE_SIZE = re.compile(rb"\n-Y\s*(\d{1,12})\s*\+X\s*(\d{1,12})")
_BIG_TIFF = 43


def require_bearable_header(data: bytes, path: Path) -> None:
    """A header that cannot be read is left to the decoder. The formats that only it knows are not compressed."""
    with warnings.catch_warnings(action="ignore"):
        try:
            width, height = _stated_size(data)
        except Image.DecompressionBombError:
            raise _too_large(path, "more pixels than") from None
        except (OSError, SyntaxError, ValueError, LookupError, TypeError, RuntimeError, OverflowError, struct.error):
            return
    require_bearable_size(width, height, path)


def require_bearable_size(width: int, height: int, path: Path) -> None:
    if width * height > limits.IMAGE_PIXELS:
        raise _too_large(path, f"{width:,} x {height:,} pixels, past")


def is_broken_png(data: bytes) -> bool:
    """By its checksums. libpng would see it too, but prints a message of its own that cannot be silenced."""
    if not data.startswith(b"\x89PNG"):
        return False
    try:
        PngImagePlugin.PngImageFile(io.BytesIO(data)).verify()
    except (OSError, SyntaxError, IndexError):
        return True
    except ValueError:
        # Pillow's own limit on the size of metadata, which says nothing of the pixels.
        return False
    return False


def _stated_size(data: bytes) -> tuple[int, int]:
    if data.startswith(b"#?") and (found := _RADIANCE_SIZE.search(data)):
        return int(found[2]), int(found[1])
    if data.startswith(tuple(TiffImagePlugin.PREFIXES)):
        return _tiff_size(data)
    with Image.open(io.BytesIO(data)) as image:
        return image.size


def _tiff_size(data: bytes) -> tuple[int, int]:
    """From the tags alone, since Pillow does not open every pixel type that OpenCV does."""
    tags = TiffImagePlugin.ImageFileDirectory_v2(data[: 16 if data[2] == _BIG_TIFF else 8])
    file = io.BytesIO(data)
    file.seek(tags.next)
    tags.load(file)
    return int(tags[TiffImagePlugin.IMAGEWIDTH]), int(tags[TiffImagePlugin.IMAGELENGTH])


def _too_large(path: Path, size: str) -> InputError:
    cause = f"it has {size} the limit of {limits.IMAGE_PIXELS // 10**6} megapixels"
    return InputError(path, cause, "Crop it, or scale it down")
