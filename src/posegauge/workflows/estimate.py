"""Take one capture's files, or a data set, through the estimator."""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from posegauge.errors import InputError
from posegauge.estimate.cues.kinds import USES
from posegauge.estimate.cues.pictures import DEFAULT_FUSION
from posegauge.estimate.depth_range import require_depth_suits
from posegauge.estimate.estimator import LEAST_CONFIDENCE, Stages, keep_candidate, require_plausible
from posegauge.estimate.search.selection import Found
from posegauge.formats.bop.results import bop_results_csv
from posegauge.formats.bop.writing import bop_ids
from posegauge.formats.capture_files import CaptureFiles
from posegauge.formats.datasets import open_dataset
from posegauge.formats.images.reading import IMAGE_SUFFIXES, png_bytes
from posegauge.formats.images.writing import require_replaceable, write_marked
from posegauge.formats.output import new_summary, require_room, write_folder
from posegauge.formats.output.estimate_files import require_own, write_estimates
from posegauge.formats.tables.writing import estimates_csv
from posegauge.learn.extra import require_extra
from posegauge.model.benchmark import BopPoses
from posegauge.model.dataset import Captures
from posegauge.model.part import Part
from posegauge.model.poses import CAMERA_FRAME, Estimates, plain_name
from posegauge.model.region import Region
from posegauge.parameters import parameter
from posegauge.progress import within
from posegauge.workflows.finder import PartFinder, Sighting
from posegauge.workflows.guards import guarded
from posegauge.workflows.inputs import PerName, hashes_of, part_folder


@dataclass(frozen=True, eq=False)
class EstimatedDataset:
    """`found` is by frame, in the first of the `sensors`. `parts` were searched for; the model lacks `untrained`."""

    found: dict[str, list[Found]]
    sensors: list[str]
    parts: list[Part]
    untrained: list[Part]
    tells_range: bool
    """Some capture has depth or a second view."""
    advice: list[str]
    """What to check, if nothing at all was found, or if a part is not the size of its mesh."""


@dataclass(frozen=True)
class _Search:
    """The arguments that both workflows share."""

    out: Path
    use: Sequence[str]
    fusion: str
    objects: Sequence[str] | None
    part_units: PerName
    symmetry_tolerance_mm: float
    least_confidence: float
    model: str | PathLike[str] | None
    refine: bool
    region: Region | None
    most: int | None
    overlay: str | PathLike[str] | None


@guarded
def estimate_capture(
    capture: CaptureFiles,
    parts: str | PathLike[str],
    out: str | PathLike[str],
    *,
    use: Sequence[str] = USES,
    objects: Sequence[str] | None = None,
    part_units: PerName = None,
    symmetry_tolerance_mm: float = 1.0,
    least_confidence: float = LEAST_CONFIDENCE,
    model: str | PathLike[str] | None = None,
    refine: bool = True,
    region: Region | None = None,
    most: int | None = None,
    overlay: str | PathLike[str] | None = None,
) -> EstimatedDataset:
    """Find `parts`, a mesh or a folder of meshes, in one capture, and write their poses to the CSV file `out`.

    Poses are in millimetres, in the camera's frame or the cloud's. The other arguments are `estimate_dataset`'s.
    """
    search = _Search(
        Path(out), use, DEFAULT_FUSION, objects, part_units, symmetry_tolerance_mm, least_confidence, model, refine,
        region, most, overlay,
    )  # fmt: skip
    require_own(search.out)
    _require_room_for(overlay, 1)
    captures = Captures(["camera"], {capture.frame: [capture.view()]}, Path(parts))
    options = {"depth_scale": capture.depth_scale, "units": capture.units, "viewpoint": capture.viewpoint}
    return _estimate(captures, captures.models, search, options, capture.paths, is_in_world=True)


@guarded
def estimate_dataset(
    dataset: str | PathLike[str],
    out: str | PathLike[str],
    *,
    split: str | None = None,
    sensors: Sequence[str] | None = None,
    scene: Sequence[int] | None = None,
    image: Sequence[int] | None = None,
    use: Sequence[str] = USES,
    fusion: str = DEFAULT_FUSION,
    objects: Sequence[str] | None = None,
    parts: str | PathLike[str] | None = None,
    part_units: PerName = None,
    symmetry_tolerance_mm: float = 1.0,
    calibration: str | PathLike[str] | None = None,
    depth_scale: float | None = None,
    least_confidence: float = LEAST_CONFIDENCE,
    model: str | PathLike[str] | None = None,
    refine: bool = True,
    region: Region | None = None,
    most: int | None = None,
    overlay: str | PathLike[str] | None = None,
) -> EstimatedDataset:
    """Find parts in a data set's images, and write their poses to the CSV file `out`, with covariances beside it.

    `dataset` is a BOP or IPD set, a ROS bag or, with the folder `calibration`, a folder of images for each camera.
    The numbers in `scene` and `image` choose among its captures. Poses are in millimetres, in the frame of the first
    of `sensors`. `use` names the cues, and `fusion` a method of `fuse`. `objects` picks among the meshes in `parts`,
    by default the data set's. `depth_scale` is in millimetres per unit, outside BOP. Poses below `least_confidence`,
    in 0..1, or outside `region` are left out, and each capture keeps the `most` best. `model` is a trained model's
    folder. `overlay` is a PNG file for the picture of one capture, or a folder for those of several.
    """
    search = _Search(
        Path(out), use, fusion, objects, part_units, symmetry_tolerance_mm, least_confidence, model, refine,
        region, most, overlay,
    )  # fmt: skip
    require_own(search.out)
    opened = open_dataset(Path(dataset), split, Path(calibration) if calibration else None)
    captures = opened.captures(sensors, depth_scale).chosen(scene, image, Path(dataset))
    _require_room_for(overlay, len(captures.views))
    options = {"sensors": captures.sensors, "split": split, "fusion": fusion, "depth_scale": depth_scale}
    return _estimate(captures, Path(parts or captures.models), search, options, [], is_in_world=False)


def _estimate(
    captures: Captures,
    meshes: Path,
    search: _Search,
    options: Mapping[str, object],
    files: list[Path],
    *,
    is_in_world: bool,
) -> EstimatedDataset:
    chosen, part_files = _read_parts(meshes, search)
    sought, stages = _stages_for(chosen, search)
    ids = _object_ids(sought) if captures.image_ids else {}
    require_plausible(sought)
    require_depth_suits(list(captures.views.values()), sought, search.use)
    finder = PartFinder(
        sought,
        search.use,
        replace(stages, fusion=search.fusion),
        region=search.region,
        most=search.most,
        least_confidence=search.least_confidence,
        cache=user_cache_path("posegauge"),
    )
    sightings: dict[str, Sighting] = {}
    rows: list[tuple[str, Found, float]] = []
    for frame in within(list(captures.views), "Capture"):
        began, views = time.perf_counter(), captures.views[frame]
        sightings[frame] = finder.in_views(views, views[0].camera_from_world if is_in_world else None)
        seconds = time.perf_counter() - began
        rows += [(frame, each, seconds) for each in sightings[frame].found]
    details = new_summary(
        "estimate",
        options=dict(options)
        | {"least_confidence": search.least_confidence, "use": search.use, "no_refine": not search.refine}
        | {"region": asdict(search.region) if search.region else None, "most": search.most},
        inputs=hashes_of([*files, *part_files]),
        frames=list(captures.views),
        rows=[_details(each) for _, each, _ in rows],
    )
    write_estimates(search.out, _table(rows, captures, ids), details)
    if search.overlay is not None:
        _write_overlays(Path(search.overlay), sightings)
    nearest_miss = max(sightings.values(), key=lambda each: each.best_rejected.confidence if each.best_rejected else 0)
    return EstimatedDataset(
        found={frame: sighting.found for frame, sighting in sightings.items()},
        sensors=captures.sensors,
        parts=sought,
        untrained=[part for part in chosen if part not in sought],
        tells_range=any(len(views) > 1 or "depth" in views[0].images for views in captures.views.values()),
        advice=_size_advice([each for _, each, _ in rows]) if rows else finder.advice(nearest_miss),
    )


def _details(found: Found) -> dict[str, object]:
    covariance = None if found.covariance is None else found.covariance.tolist()
    return {"covariance": covariance} | ({} if found.size_share == 1 else {"size_share": found.size_share})


def _size_advice(found: Sequence[Found]) -> list[str]:
    shares = {each.part.name: each.size_share for each in found if each.size_share != 1}
    return [
        f"The instances of {name} seem about {share:.0%} of its mesh's size, and were fitted at that size. "
        "Check the mesh, the depth's scale, and that they are not a similar part."
        for name, share in shares.items()
    ]


def _read_parts(meshes: Path, search: _Search) -> tuple[list[Part], list[Path]]:
    """The parts, and their files and the model's. A single mesh's symmetry may be declared beside it."""
    is_single = meshes.is_file()
    folder = part_folder(meshes.parent if is_single else meshes, search.part_units, search.symmetry_tolerance_mm)
    if is_single and search.objects:
        raise InputError(parameter("objects"), f"{parameter('parts')} is a single mesh", "Leave it out")
    parts = [folder.part(plain_name(meshes.stem), meshes)] if is_single else folder.chosen(search.objects)
    weights = [] if search.model is None else sorted(Path(search.model).glob("*.safetensors"))
    return parts, [*folder.files, *weights]


def _is_one_picture(overlay: Path) -> bool:
    return overlay.suffix.lower() == ".png"


def _require_room_for(overlay: str | PathLike[str] | None, captures: int) -> None:
    if overlay is None:
        return
    path = Path(overlay)
    if _is_one_picture(path) and captures == 1:
        require_replaceable(path)
    elif _is_one_picture(path):
        remedy = f"Name a folder, or choose one capture with {parameter('scene')} and {parameter('image')}"
        raise InputError(path, f"one picture cannot show {captures:,} captures", remedy)
    elif path.suffix.lower() in IMAGE_SUFFIXES:
        raise InputError(path, "overlays are PNG files", "End its name with .png")
    else:
        require_room(path, [], "overlays")


def _write_overlays(path: Path, sightings: dict[str, Sighting]) -> None:
    def drawn(frame: str) -> bytes:
        return png_bytes(sightings[frame].overlay())

    if _is_one_picture(path):
        write_marked({path: drawn(*sightings)})
    else:
        files = {re.sub(r"[^\w-]", "_", frame) + ".png": partial(drawn, frame) for frame in sightings}
        write_folder(path, new_summary("overlays", frames=list(sightings)), files)


def _stages_for(parts: list[Part], search: _Search) -> tuple[list[Part], Stages]:
    """The parts to search for, and how. A model is used for those that it knows, unless the caller named them."""
    if search.model is None:
        return parts, Stages() if search.refine else Stages(refinement=keep_candidate)
    require_extra()

    from posegauge.learn.inference.pipeline import LearnedModel

    model = LearnedModel(Path(search.model))
    known = parts if search.objects else list(filter(model.was_trained_on, parts)) or parts
    for part in known:
        model.kind_of(part)
    return known, model.stages(refine=search.refine)


def _object_ids(parts: list[Part]) -> dict[str, int]:
    for part in parts:
        if not part.name.removeprefix("obj_").isdecimal():
            raise InputError(part.source, "BOP's results need a number for each part", "Name it like obj_000001")
    return bop_ids([part.name for part in parts], 1)


def _table(rows: list[tuple[str, Found, float]], captures: Captures, ids: dict[str, int]) -> bytes:
    """BOP's form has no place for the names that other sets give their frames and parts."""
    frames, names = [frame for frame, _, _ in rows], [each.part.name for _, each, _ in rows]
    poses = np.reshape([each.pose for _, each, _ in rows], (-1, 4, 4))
    scores, seconds = np.reshape([(each.confidence, seconds) for _, each, seconds in rows], (-1, 2)).T
    if not captures.image_ids:
        times = [captures.times[frame] for frame in frames] if captures.times else None
        columns = {CAMERA_FRAME: [captures.camera_frame] * len(frames)} if captures.camera_frame else {}
        return estimates_csv(Estimates(frames, names, poses, scores=scores, times=times, columns=columns))
    scene, image = np.array([captures.image_ids[frame] for frame in frames], np.intp).reshape(-1, 2).T
    return bop_results_csv(BopPoses(scene, image, np.array([ids[name] for name in names]), poses, scores, seconds))
