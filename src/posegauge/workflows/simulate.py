"""Write a simulated session in BOP's multi-sensor layout."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import TypedDict

import numpy as np

from posegauge import progress
from posegauge.errors import InputError
from posegauge.formats.bop.writing import SceneFiles, bop_ids, camera_entry, image_file, model_files
from posegauge.formats.cameras.rigs import PAPER_RIG, read_rig
from posegauge.formats.images.reading import png_bytes
from posegauge.formats.meshes.parts import PartFolder
from posegauge.formats.output import ResumableFolder, new_summary, resumable_folder
from posegauge.geometry.poses import invert
from posegauge.model.benchmark import LEAST_VISIBLE
from posegauge.model.choices import require_among
from posegauge.model.part import Part
from posegauge.model.poses import Labels, plain_name
from posegauge.model.rig import Rig, Sensor
from posegauge.parameters import parameter
from posegauge.raycast.caster import require_embree
from posegauge.raycast.visibility import VisibilityEntry
from posegauge.simulate.beliefs import Beliefs, CellErrors
from posegauge.simulate.catalogue import built_in_parts, tagged
from posegauge.simulate.choices import SAMPLE_COUNTS, CarrierName, RendererName, SampleCount, SensorsName
from posegauge.simulate.materials import MATERIALS
from posegauge.simulate.renderers import make_renderer
from posegauge.simulate.session import Session
from posegauge.workflows.guards import guarded
from posegauge.workflows.inputs import PerName, by_name, hashes_of, part_folder


class _Staging(TypedDict, total=False):
    """The arguments of a `Session` that its summary records."""

    frames: int
    instances: int
    lighting: str
    carrier: CarrierName
    distractors: int
    deviation_mm: float
    sensors: SensorsName


@guarded
def simulate_dataset(
    out: str | PathLike[str],
    *,
    parts: str | PathLike[str] | None = None,
    material: PerName = None,
    part_units: PerName = None,
    symmetry_tolerance_mm: float = 1.0,
    rig: str | PathLike[str] | None = None,
    cameras: str | Sequence[str] | None = None,
    scale: float = 1.0,
    frames: int = 5,
    instances: int = 10,
    lighting: str = "room",
    carrier: CarrierName = "basket",
    distractors: int = 0,
    deviation_mm: float = 0.0,
    sensors: SensorsName = "ideal",
    errors: CellErrors | None = None,
    renderer: RendererName = "draft",
    samples: SampleCount = 16,
    seed: int = 0,
) -> Session:
    """Render a labelled BOP data set into `out`, and return its `Session`. The same call resumes after a kill.

    `parts` is a folder of meshes (default: the built-in parts); `material` and `part_units` are for all or by name.
    `cameras` are models or sensors of the `rig` file (default: the paper's, or RGB-D cameras by name).
    `scale` multiplies their resolution. `samples` are per pixel, for the physical renderer.
    `errors` enter the robot log and the calibration that are written. By default they are typical ones for "realistic"
    `sensors`, and none for "ideal" ones. The other arguments are those of `Session`.
    """
    rig_file, materials = Path(rig or PAPER_RIG), by_name(material)
    cameras = cameras if cameras is None or isinstance(cameras, str) else ",".join(cameras)
    whole_rig = read_rig(rig_file)
    meshes = None if parts is None else part_folder(Path(parts), part_units, symmetry_tolerance_mm)
    own_parts = _with_materials(meshes, materials)
    require_among("samples", samples, SAMPLE_COUNTS)
    staging: _Staging = {"frames": frames, "instances": instances, "lighting": lighting, "carrier": carrier}
    # A set that uses none of these keeps the summary that earlier versions wrote, and so can be resumed.
    if distractors or deviation_mm:
        staging |= {"distractors": distractors, "deviation_mm": deviation_mm}
    if sensors != "ideal":
        staging["sensors"] = sensors
    chosen_rig = _chosen(whole_rig, cameras, scale)
    session = Session(chosen_rig, own_parts, renderer=make_renderer(renderer, samples), seed=seed, **staging)
    errors = CellErrors(**session.realism.cell_errors({})) if errors is None else errors
    options = {"cameras": cameras, **staging, "renderer": renderer, "samples": samples, "scale": scale, "seed": seed}
    options |= {"material": list(materials.items()), "part_units": list(by_name(part_units).items())}
    options["symmetry_tolerance"] = symmetry_tolerance_mm
    options |= {"errors": asdict(errors)} if errors else {}
    object_ids = bop_ids([part.name for part in session.parts], 1)
    inputs = hashes_of(meshes.files if meshes else []) | hashes_of([rig_file])
    summary = new_summary("simulate", options=options, inputs=inputs, simulated=True, object_ids=object_ids)
    require_embree()
    folder: ResumableFolder[_ViewNotes]
    with resumable_folder(Path(out), summary) as folder:
        if not folder.is_complete:
            _render(session, Beliefs(session, errors, seed), folder, SceneFiles(object_ids), renderer)
    return session


def _chosen(rig: Rig, cameras: str | None, scale: float) -> Rig:
    rig = rig.select([name.strip() for name in cameras.split(",")]) if cameras else rig
    if scale <= 0 or not (rig := rig.scaled(scale)).has_usable_sizes:
        raise InputError(parameter("scale"), f"{scale:g} makes an image too small or too large", "Stay nearer to 1")
    return rig


def _with_materials(folder: PartFolder | None, given: dict[str | None, str]) -> list[Part]:
    materials = {name and plain_name(name): material for name, material in given.items()}
    for material in materials.values():
        require_among("material", material, MATERIALS)
    if folder is None:
        built_in = built_in_parts()
        for name in filter(None, materials):
            require_among("material", name, [part.name for part in built_in])
        chosen = [materials.get(part.name) or materials.get(None, part.tags["material"]) for part in built_in]
        return [
            replace(part, tags={**part.tags, "material": each}) for part, each in zip(built_in, chosen, strict=True)
        ]
    parts = folder.read(folder.names)
    if not parts or not materials.keys() <= {None, *parts}:
        cause = f"it lacks a part that {parameter('material')} names" if parts else "it holds no mesh"
        raise InputError(folder.path, cause, "Give a folder of STL, PLY, OBJ or STEP files")
    return [tagged(part, materials.get(name) or materials.get(None, "steel")) for name, part in parts.items()]


class _ViewNotes(TypedDict, total=False):
    visibility: list[VisibilityEntry]


def _render(
    session: Session, beliefs: Beliefs, folder: ResumableFolder[_ViewNotes], scene: SceneFiles, renderer: RendererName
) -> None:
    views = [(frame, sensor) for frame in range(len(session.lightings)) for sensor in session.rig.sensors]
    infos: dict[str, dict[int, list[VisibilityEntry]]] = {sensor.name: {} for sensor in session.rig.sensors}
    for frame, sensor in progress.track(views, "Rendering view"):
        if (notes := folder.recall(step := f"{frame}-{sensor.name}")) is None:
            files, notes = _view_files(session, scene, frame, sensor)
            folder.write(step, files, notes)
        infos[sensor.name][frame] = notes["visibility"]
    # The scene files come last, so that no tool takes a half-rendered folder for a data set.
    folder.write("scene", _scene_files(session, beliefs, scene, infos, renderer), {})
    folder.finish()


def _depth_scale(session: Session) -> float:
    """A tenth of a millimetre, unless the floor would then overflow 16 bits."""
    return 0.1 if session.rig.distance_mm < 3000 else 1.0


def _view_files(session: Session, scene: SceneFiles, frame: int, sensor: Sensor) -> tuple[dict[str, bytes], _ViewNotes]:
    recorded, visibility = session.record(frame, sensor), session.visibility(frame, sensor)
    images = dict(recorded.images)
    if "depth" in images:
        units = np.rint(images["depth"] / _depth_scale(session))
        images["depth"] = np.where((units > 0) & (units < 2**16), units, 0).astype(np.uint16)
    exposures = {round(1000 * time): image for time, image in recorded.exposures.items()}
    files = {name: png_bytes(image) for name, image in scene.of_image(sensor.name, frame, images, exposures).items()}
    for index, each in enumerate(visibility):
        whole, visible = (each.as_image(sensor.camera, only_visible=only) for only in (False, True))
        masks = {"mask": png_bytes(whole)}
        masks["mask_visib"] = masks["mask"] if np.array_equal(whole, visible) else png_bytes(visible)
        for kind, content in masks.items():
            files[image_file(scene.folder, kind, sensor.name, frame, f"_{index:06d}.png")] = content
    return files, {"visibility": [each.info for each in visibility]}


def _scene_files(
    session: Session,
    beliefs: Beliefs,
    scene: SceneFiles,
    infos: dict[str, dict[int, list[VisibilityEntry]]],
    renderer: RendererName,
) -> dict[str, bytes]:
    frames, sensors = range(len(session.lightings)), session.rig.sensors
    names = [session.parts[kind].name for kind in session.kinds]
    files = model_files({scene.object_ids[part.name]: part for part in session.parts})
    hand_eyes = {sensor.name: beliefs.base_from_camera(sensor) for sensor in sensors}
    robot, lighting = dict(enumerate(beliefs.base_from_gripper)), dict(enumerate(session.lightings))
    files |= scene.of_cell(robot, lighting, hand_eyes, simulated=True, renderer=renderer)
    shown = Counter(
        (frame, name)
        for frame in frames
        for name, info in zip(names, infos[sensors[0].name][frame], strict=True)
        if info["visib_fract"] >= LEAST_VISIBLE
    )
    files |= scene.of_counts(shown)
    for sensor in sensors:
        poses = np.concatenate([session.camera_from_part(frame, sensor) for frame in frames])
        labels = Labels(np.repeat(frames, len(names)), names * len(frames), poses)
        camera = camera_entry(beliefs.camera(sensor), invert(hand_eyes[sensor.name]), _depth_scale(session))
        files |= scene.of_sensor(sensor.name, dict.fromkeys(frames, camera), labels, scene_gt_info=infos[sensor.name])
    return files
