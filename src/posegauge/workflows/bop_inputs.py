"""Open the BOP data set that a result file's name points to."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from posegauge.errors import InputError
from posegauge.formats.bop.dataset import BopDataset
from posegauge.formats.bop.results import parse_result_name
from posegauge.model.benchmark import BopPoses, frame_name


def open_dataset(root: Path, split: str | None, results: Path | None) -> BopDataset:
    """`root` may also be a folder of data sets, from which the name of the result file picks one."""
    named = parse_result_name(results) if results else None
    if named is None:
        return BopDataset(root, split)
    folder = root / named.dataset if (root / named.dataset).is_dir() else root
    return BopDataset(folder, split or named.split, named.dataset)


def carried_to(dataset: BopDataset, estimates: BopPoses, source: str, target: str) -> BopPoses:
    """The estimates in another sensor's frame. Those of images that either sensor lacks are left out."""
    if source == target:
        return estimates
    images = sorted(set(estimates.image_ids) & set(dataset.images(source)) & set(dataset.images(target)))
    moves = []
    for image in images:
        first, second = (dataset.view(image, sensor).camera_from_world for sensor in (source, target))
        if first is None or second is None:
            cause = f"image {frame_name(image)} has no cam_R_w2c to take poses from {source} to {target}"
            raise InputError(dataset.root / dataset.split, cause, "Use the sensor that the estimates were made for")
        moves.append(second @ np.linalg.inv(first))
    positions = estimates.positions_in(images)
    kept = estimates.take(positions >= 0)
    return replace(kept, poses=np.reshape(moves, (-1, 4, 4))[positions[positions >= 0]] @ kept.poses)
