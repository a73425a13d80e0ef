"""A view as a picture for people."""

import cv2
import numpy as np

from posegauge.model.capture import View


def backdrop(view: View, prefer_depth: bool = False) -> np.ndarray | None:
    """The view's picture as 8-bit RGB, with deep or dark images brightened; None if it has none."""
    order = ("depth", "rgb", "gray") if prefer_depth else ("rgb", "gray", "depth")
    modality = next((name for name in order if name in view.images), None)
    if modality is None:
        return None
    image = view.images[modality]()
    sample = image[::4, ::4][image[::4, ::4] > 0]
    low, high = np.quantile(sample, [0.02, 0.99]) if sample.size else (0, 1)
    if modality == "depth":
        image = np.where(image > 0, 235 - 190 * np.clip((image - low) / max(high - low, 1e-6), 0, 1), 0)
    elif image.dtype != np.uint8 or high < 150:
        image = 255 * np.sqrt(np.clip(image / np.float32(high), 0, 1))
    image = image.astype(np.uint8)
    return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
