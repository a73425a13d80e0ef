"""Write randomised scenes as a BOP set with COCO masks. It resumes after a kill, and is the same for the same seed."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import loky
import numpy as np

from posegauge import progress
from posegauge.formats.bop.writing import SceneFiles, camera_entry, model_files
from posegauge.formats.images.reading import png_bytes
from posegauge.formats.output import write_whole
from posegauge.learn.data.randomisation import Rendered, random_views
from posegauge.learn.recipe import Recipe
from posegauge.model.part import Part
from posegauge.model.poses import Labels
from posegauge.raycast.silhouettes import PartRenderer
from posegauge.raycast.visibility import instance_map

SPLIT = "train"
AT_ONCE = min(loky.cpu_count(), 8)


def write_training_set(root: Path, parts: Sequence[Part], recipe: Recipe, most_scenes: int, seconds: float) -> None:
    """Parts are numbered from 1. Rendering stops after `seconds`, but not before there are two scenes."""
    for name, content in model_files(dict(enumerate(parts, 1))).items():
        write_whole(root / name, content)
    renderers, end = [PartRenderer(part.mesh) for part in parts if part.mesh], time.monotonic() + seconds

    def write(scene: int) -> None:
        target = SceneFiles({str(number): number for number in range(1, len(parts) + 1)}, SPLIT, scene)
        if (root / target.folder / "scene_camera.json").exists() or (scene > 1 and time.monotonic() > end):
            return
        progress.stage(f"Rendering training scene {scene + 1}")
        random = np.random.default_rng([recipe.seed, scene])
        views = list(random_views(parts, recipe.input, recipe.distance_mm, 1.3 * recipe.px_per_mm(parts), random))
        for name, content in _scene_files(target, views, renderers).items():
            write_whole(root / name, content)

    with ThreadPoolExecutor(AT_ONCE) as pool:
        for first in range(0, most_scenes, 4 * AT_ONCE):
            list(pool.map(write, range(first, min(first + 4 * AT_ONCE, most_scenes))))


def _scene_files(target: SceneFiles, views: list[Rendered], renderers: list[PartRenderer]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    coco: dict[str, list[dict[str, object]]] = {
        "categories": [{"id": number, "name": name} for name, number in target.object_ids.items()],
        "images": [],
        "annotations": [],
    }
    for image, view in enumerate(views):
        files |= target.of_image("", image, {kind: png_bytes(picture) for kind, picture in view.images.items()}, {})
        name = f"{next(iter(view.images))}/{image:06d}.png"
        size = {"width": view.camera.width, "height": view.camera.height}
        coco["images"].append({"id": image, "file_name": name, **size})
        owners = instance_map(view.camera, [renderers[kind] for kind in view.kinds], view.camera_from_part)
        columns = owners.T.copy()
        for index, kind in enumerate(view.kinds.tolist()):
            if (mask := columns == index).any():
                own = {"id": len(coco["annotations"]) + 1, "image_id": image, "category_id": kind + 1, "iscrowd": 0}
                coco["annotations"].append(own | _coco_shape(mask))
    frames = np.repeat(range(len(views)), [len(view.kinds) for view in views])
    numbers = np.concatenate([view.kinds + 1 for view in views])
    labels = Labels(frames, numbers, np.vstack([view.camera_from_part for view in views]))
    cameras = {image: camera_entry(view.camera, np.eye(4), 1.0) for image, view in enumerate(views)}
    return files | target.of_sensor("", cameras, labels, scene_gt_coco=coco)


def _coco_shape(columns: np.ndarray) -> dict[str, object]:
    """From a transposed mask, since COCO's runs go down the columns. The first run is of zeros."""
    changes = np.flatnonzero(np.diff(columns.ravel(), prepend=False))
    xs, ys = np.flatnonzero(columns.any(axis=1)).tolist(), np.flatnonzero(columns.any(axis=0)).tolist()
    return {
        "area": int(columns.sum()),
        "bbox": [xs[0], ys[0], xs[-1] - xs[0] + 1, ys[-1] - ys[0] + 1],
        "segmentation": {"size": list(columns.shape[::-1]), "counts": np.diff([0, *changes, columns.size]).tolist()},
    }
