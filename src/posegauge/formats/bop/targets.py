"""BOP's lists of the images to score."""

from pathlib import Path

from posegauge import limits
from posegauge.formats.files import expecting, read_json
from posegauge.model.benchmark import ImageId, Targets


def find_targets(root: Path, split: str, given: Path | None, with_counts: bool) -> Path | None:
    """A given name may also be relative to the data set."""
    if given is not None:
        return root / given if not given.exists() and (root / given).exists() else given
    versions = ["bop19"] if with_counts else ["bop24", "multiview_bop25", "bop19"]
    return next(
        filter(Path.exists, (root / f"{split.partition('_')[0]}_targets_{each}.json" for each in versions)), None
    )


def read_targets(path: Path, sensor: str, with_counts: bool) -> Targets:
    """Scene by scene, each in the order of its first mention, which is the order in which the toolkit breaks ties."""
    by_scene: dict[int, dict[ImageId, None]] = {}
    counts = {}
    with expecting(path, "a list of scene_id and im_id" + ", obj_id and inst_count" * with_counts):
        for entry in read_json(path, limits.TABLE_BYTES):
            scene, listed = int(entry["scene_id"]), entry["im_id"]
            numbers = [number for name, number in listed if name == sensor] if isinstance(listed, list) else [listed]
            for number in map(int, numbers):
                by_scene.setdefault(scene, {})[scene, number] = None
                if with_counts:
                    counts[scene, number, int(entry["obj_id"])] = int(entry["inst_count"])
        if not by_scene:
            raise ValueError("it lists no image" + f" of {sensor}" * bool(sensor))
    return Targets(
        [image for images in by_scene.values() for image in images], counts if with_counts else None, str(path)
    )
