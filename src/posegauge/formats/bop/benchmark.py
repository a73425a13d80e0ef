"""Everything that scoring needs from a BOP data set, with BOP's rules for each set."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from posegauge import progress
from posegauge.errors import InputError
from posegauge.formats.bop.dataset import BopDataset, sensor_file
from posegauge.formats.files import expecting, read_json
from posegauge.formats.meshes.reading import read_mesh
from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import Poses, length, transform
from posegauge.geometry.symmetry.group import Symmetry
from posegauge.model.benchmark import Benchmark, BopPart, ImageId
from posegauge.model.capture import View
from posegauge.model.choices import Task
from posegauge.model.sizes import (
    SMALLEST_SHARE_IN_BOP,
    suits_distance,
    working_range,
)

_AXIS_STEPS = 315
_MOST_ESTIMATES = {"xyzibd": 200}
_VISIBILITY_MARGINS_MM = {"itodd": 5.0, "itoddmv": 5.0}
# MSPD is scaled by the width that the toolkit assumes, whatever is on the disk.
_IMAGE_SIZES = {
    **{(name, ""): (640, 480) for name in ("lm", "lmo", "tudl", "tyol", "ruapc", "icmi", "icbin", "ycbv", "hb")},
    **{(name, ""): (1920, 1080) for name in ("hope", "hopev2")},
    **{("ipd", f"cam{number}"): (3840, 2160) for number in (1, 2, 3)},
    ("tless", ""): (720, 540),
    ("itodd", ""): (1280, 960),
    ("handal", ""): (1920, 1440),
    ("ipd", "photoneo"): (2064, 1544),
    ("xyzibd", "xyz"): (1440, 1080),
    ("itoddmv", "3dlong"): (1280, 960),
}
_SPLITS_OF_THAT_SIZE = ("test", "val", "test_primesense", "val_primesense")
_UNIT_REMEDY = "Give both in millimetres; a mesh in metres is 1000 times too small"


def read_benchmark(
    dataset: BopDataset, task: Task = "detection", sensor: str | None = None, targets: Path | None = None
) -> Benchmark:
    """The labels, meshes and cameras that `task` is scored against, in millimetres.

    `sensor` defaults to the one that BOP scores, and the file `targets` to the split's own list of images.
    """
    sensor = dataset.choose_sensor(sensor)
    if not dataset.has_labels(sensor):
        cause = f"it has no {sensor_file('scene_gt', sensor)}, so nothing can be scored"
        raise InputError(dataset.folder, cause, "Use `posegauge check` for a split without labels")
    progress.stage("Reading labels")
    wanted = dataset.targets(sensor, targets, with_counts=task == "localization")
    labels, folder = dataset.labels(wanted.images, sensor), dataset.models_folder("models_eval")
    notes = []
    if not wanted.source:
        notes.append(f"There is no targets file, so all {len(wanted.images):,} labelled images are scored.")
    if folder.name != "models_eval":
        notes.append("There is no models_eval folder, so the meshes in models are used.")
    parts = read_bop_parts(dataset, np.unique(labels.part).tolist(), folder)
    for number, part in parts.items():
        require_mesh_in_millimetres(part.mesh, folder / f"obj_{number:06d}.ply", labels.poses[labels.part == number])
    return Benchmark(
        dataset.name,
        dataset.split,
        sensor,
        wanted,
        sized_views(dataset, wanted.images, sensor),
        labels,
        parts,
        most_estimates(dataset.name),
        visibility_margin(dataset.name),
        bool(dataset.cell(next(iter(dataset.scenes))).get("simulated")),
        tuple(notes),
    )


def most_estimates(dataset_name: str) -> int:
    return _MOST_ESTIMATES.get(dataset_name, 100)


def visibility_margin(dataset_name: str) -> float:
    return _VISIBILITY_MARGINS_MM.get(dataset_name, 15.0)


def object_ids(root: Path) -> set[int]:
    return {int(path.stem[4:]) for path in root.glob("models*/obj_*.ply") if path.stem[4:].isdecimal()}


def read_bop_parts(dataset: BopDataset, numbers: Iterable[int], folder: Path) -> dict[int, BopPart]:
    path, parts = folder / "models_info.json", {}
    dataset.files.append(path)
    with expecting(path, "a diameter for each object id"):
        entries = {int(number): entry for number, entry in read_json(path).items()}
        for number in progress.track(list(numbers), "Reading part"):
            entry, file = entries[number], folder / f"obj_{number:06d}.ply"
            dataset.files.append(file)
            # The toolkit's ADD counts a repeated vertex each time.
            mesh, diameter = read_mesh(file, weld=False), float(entry["diameter"])
            _require_diameter(mesh, file, diameter)
            moves = np.array([np.eye(4), *np.reshape(entry.get("symmetries_discrete", []), (-1, 4, 4))])
            turns = [
                Symmetry.cyclic(_AXIS_STEPS, each["axis"], each["offset"]).branches
                for each in entry.get("symmetries_continuous", [])
            ]
            listed = (np.concatenate(turns or [np.eye(4)[None]]) @ moves[:, None]).reshape(-1, 4, 4)
            listed[:, 3] = (0, 0, 0, 1)
            first = np.unique(listed.round(9).reshape(-1, 16) + 0.0, axis=0, return_index=True)[1]
            parts[number] = BopPart(mesh, diameter, listed[np.sort(first)])
    return parts


def read_posed_mesh(folder: Path, number: int, camera_from_part: Poses) -> Mesh:
    """A part's mesh, held against these poses of it and against models_info.json, if that gives its diameter."""
    file, path = folder / f"obj_{number:06d}.ply", folder / "models_info.json"
    mesh = read_mesh(file)
    with expecting(path, "a diameter for each object id"):
        entries = {int(name): entry for name, entry in read_json(path).items()} if path.exists() else {}
        if "diameter" in entries.get(number, {}):
            _require_diameter(mesh, file, float(entries[number]["diameter"]))
    require_mesh_in_millimetres(mesh, file, camera_from_part)
    return mesh


def require_mesh_in_millimetres(mesh: Mesh, file: str | Path, camera_from_part: Poses) -> None:
    """A mesh in another unit than its poses covers no pixel, or every one."""
    size, origin = float(length(mesh.extents)), working_range(camera_from_part)
    centre = float(np.median(length(transform(camera_from_part, mesh.box_centre))))
    if not suits_distance(size, origin, centre, SMALLEST_SHARE_IN_BOP):
        guess = "the mesh seems to be" if size < origin else "the poses seem to be"
        cause = f"it is {max(mesh.extents):.4g} long at a distance of {origin:.4g}, so {guess} in metres"
        raise InputError(file, cause, _UNIT_REMEDY)


def _require_diameter(mesh: Mesh, file: Path, diameter: float) -> None:
    if not 0.5 < np.linalg.norm(mesh.extents) / max(diameter, 1e-9) < 3:
        cause = f"it is {max(mesh.extents):.4g} long, and models_info.json gives a diameter of {diameter:.4g}"
        raise InputError(file, cause, _UNIT_REMEDY)


def sized_views(dataset: BopDataset, images: list[ImageId], sensor: str) -> list[View]:
    """Views whose cameras know their size: from BOP's table, the scene file, an image, or the set's camera file."""
    views = [dataset.view(image, sensor) for image in images]
    official = _IMAGE_SIZES.get((dataset.name, sensor)) if dataset.split in _SPLITS_OF_THAT_SIZE else None
    by_matrix: dict[bytes, tuple[int, int]] = {}
    usual = cache(partial(_declared_size, dataset, sensor, views))

    def sized(view: View) -> View:
        camera, key = view.camera, view.camera.matrix.tobytes()
        if not (official or camera.width) and key not in by_matrix:
            by_matrix[key] = _size_of_image(view) if view.images else usual()
        width, height = official or by_matrix.get(key) or (camera.width, camera.height)
        return replace(view, camera=replace(camera, width=width, height=height))

    return [sized(view) for view in views]


def _size_of_image(view: View) -> tuple[int, int]:
    height, width = next(iter(view.images.values()))().shape[:2]
    return width, height


def _declared_size(dataset: BopDataset, sensor: str, views: list[View]) -> tuple[int, int]:
    path = dataset.root / sensor_file("camera", sensor)
    if not path.exists():
        if pictured := next((view for view in views if view.images), None):
            return _size_of_image(pictured)
        raise InputError(
            path, "it is missing, and no image gives the width that MSPD needs", 'Add it, with "width" and "height"'
        )
    with expecting(path, "width and height"):
        declared = read_json(path)
        return int(declared["width"]), int(declared["height"])
