"""Tell a data set's layout, and open it."""

from pathlib import Path

from posegauge.errors import InputError
from posegauge.formats.bop.dataset import BopDataset, is_bop
from posegauge.formats.bop.recording import BopSet
from posegauge.formats.bop.results import parse_result_name
from posegauge.formats.ipd.dataset import IpdSet
from posegauge.formats.ros.sources import is_bag
from posegauge.model.dataset import Dataset
from posegauge.parameters import parameter


def open_dataset(
    root: Path,
    split: str | None,
    calibration: Path | None = None,
    results: Path | None = None,
    robot_frames: str | None = None,
) -> Dataset:
    """With a `calibration`, plain folders of images. The name of the file `results` may give a BOP set's split.

    `robot_frames` say where the robot is in a ROS bag's tf.
    """
    if calibration:
        from posegauge.formats.image_folders import ImageFolders

        return ImageFolders(root / (split or ""), calibration)
    if root.exists() and is_bag(root) and not (root.is_dir() and is_bop(root, split)):
        from posegauge.formats.ros.dataset import BagDataset

        return BagDataset(root, robot_frames)
    if not is_bop(root, split) and any(root.glob("*/*/*/scene_pose.json")):
        return IpdSet(root, split)
    if root.is_dir() and not results and not is_bop(root, None):
        remedy = f"For plain images, give {parameter('calibration')} too"
        raise InputError(root, "it is neither a BOP nor a native IPD set", remedy)
    return BopSet(open_bop(root, split, results))


def open_bop(root: Path, split: str | None, results: Path | None) -> BopDataset:
    """`root` may also be a folder of data sets, from which the name of the result file picks one."""
    named = parse_result_name(results) if results else None
    if named is None:
        return BopDataset(root, split)
    folder = root / named.dataset if (root / named.dataset).is_dir() else root
    return BopDataset(folder, split or named.split, named.dataset)
