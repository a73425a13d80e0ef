"""A camera's intrinsics from numbers, or from a JSON, YAML or OpenCV YAML file."""

from pathlib import Path

import numpy as np

from posegauge.errors import InputError
from posegauge.formats.documents import named_arrays, read_document
from posegauge.geometry.camera import Camera


def read_intrinsics(text: str, camera_name: str = "") -> Camera:
    """`text` is fx,fy,cx,cy with up to five distortion terms, or files joined by commas.

    In a file with several cameras, such as the cameras.json of `calibrate`, the name picks one.
    """
    try:
        parameters = np.array([float(cell) for cell in text.split(",")])
    except ValueError:
        parameters = _from_files(text, camera_name)
    if len(parameters) < 4 or parameters[9:].any() or not np.isfinite(parameters).all() or parameters[:2].min() <= 0:
        raise InputError(
            text, "these are not the intrinsics of a pinhole camera", "Give fx,fy,cx,cy and, at most, k1,k2,p1,p2,k3"
        )
    return Camera(np.eye(3)).with_parameters(np.append(parameters, np.zeros(5))[:9])


def _from_files(text: str, camera_name: str) -> np.ndarray:
    paths = [Path(text)] if Path(text).exists() else [Path(name) for name in text.split(",")]
    arrays = {name: array for path in paths for name, array in named_arrays(read_document(path)).items()}
    arrays = {name: array for name, array in arrays.items() if name.startswith(f"{camera_name}.")} or arrays
    matrices = [array for array in arrays.values() if len(array) == 9 and array[0] > 1 and array[8] == 1]
    distortions = [array for name, array in arrays.items() if "dist" in name.lower() or name.upper() == "D"]
    if len(matrices) != 1 or len(distortions) > 1:
        cause = f"it holds {len(matrices)} camera matrices and {len(distortions)} sets of distortion terms"
        raise InputError(text, cause, "Give one camera, or name each image folder like its camera")
    return np.concatenate([matrices[0][[0, 4, 2, 5]], *distortions])
