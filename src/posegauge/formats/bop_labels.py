"""Labels in the form of BOP's scene_gt.json."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from posegauge.geometry.poses import Floats
from posegauge.model.poses import Labels, natural_order


def bop_ids(names: Iterable[str], first: int) -> dict[str, int]:
    """BOP's ids are integers: the names themselves if they all are, otherwise counted from `first`."""
    ordered = sorted(set(names), key=natural_order)
    numbers = [re.fullmatch(r"(?:obj_)?(\d{1,9})", name) for name in ordered]
    ids = [int(number[1]) for number in numbers if number]
    return dict(zip(ordered, ids if len(set(ids)) == len(ordered) else range(first, first + len(ordered)), strict=True))


def scene_gt(
    labels: Labels, image_ids: Mapping[str, int], object_ids: Mapping[str, int], more: Mapping[str, Floats]
) -> dict[str, list[dict[str, Any]]]:
    """`more` adds keys of our own to each entry, which BOP's tools pass over."""
    assert labels.frames is not None
    images: dict[str, list[dict[str, Any]]] = {}
    for row, (frame, part, pose) in enumerate(zip(labels.frames, labels.parts, labels.camera_from_part, strict=True)):
        entry = {
            "obj_id": object_ids[part],
            "cam_R_m2c": pose[:3, :3].ravel().tolist(),
            "cam_t_m2c": pose[:3, 3].tolist(),
        }
        images.setdefault(str(image_ids[frame]), []).append(
            entry | {name: float(values[row]) for name, values in more.items()}
        )
    return images
