"""Images as a camera's pinhole would see them."""

import cv2
import numpy as np

from posegauge.geometry.camera import Camera


def undistorted(images: list[np.ndarray], camera: Camera, interpolation: int = cv2.INTER_LINEAR) -> list[np.ndarray]:
    """Images of one size, as `camera.pinhole` would see them."""
    if camera.is_pinhole:
        return images
    matrix, size = camera.pinhole.matrix, images[0].shape[1::-1]
    model = cv2.fisheye if camera.is_fisheye else cv2
    columns, rows = model.initUndistortRectifyMap(matrix, camera.distortion, np.eye(3), matrix, size, cv2.CV_32FC1)
    if skew := camera.matrix[0, 1]:
        # OpenCV's maps leave the skew out.
        columns = (columns + skew * (rows - matrix[1, 2]) / matrix[1, 1]).astype(np.float32)
    return [cv2.remap(image, columns, rows, interpolation) for image in images]
