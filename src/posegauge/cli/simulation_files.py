"""Write a simulated session in BOP's multi-sensor layout."""

from argparse import Namespace
from collections import Counter
from typing import Any

import numpy as np

from posegauge import progress
from posegauge.errors import InputError
from posegauge.formats.bop.dataset import CELL_FILE, sensor_file
from posegauge.formats.bop.writing import (
    bop_ids,
    camera_entry,
    cell_file,
    image_file,
    json_bytes,
    model_files,
    scene_gt,
)
from posegauge.formats.cameras.rigs import PAPER_RIG, read_rig
from posegauge.formats.images.reading import png_bytes
from posegauge.formats.output import ResumableFolder, new_summary, resumable_folder
from posegauge.geometry.poses import invert
from posegauge.model.benchmark import LEAST_VISIBLE
from posegauge.model.part import Part
from posegauge.model.poses import Labels, plain_name
from posegauge.model.rig import Sensor
from posegauge.simulate.catalogue import tagged
from posegauge.simulate.renderer_choice import make_renderer
from posegauge.simulate.session import Session
from posegauge.workflows.inputs import hashes_of, part_folder

_SCENE = "test/000000"
_OPTIONS = (
    "cameras",
    "frames",
    "instances",
    "lighting",
    "carrier",
    "renderer",
    "samples",
    "scale",
    "seed",
    "material",
    "part_units",
    "symmetry_tolerance",
)


def simulate_to_folder(arguments: Namespace) -> Session:
    rig, (parts, hashes) = read_rig(arguments.rig or PAPER_RIG), _read_parts(arguments)
    rig = rig.select([name.strip() for name in arguments.cameras.split(",")]) if arguments.cameras else rig
    rig = rig.scaled(arguments.scale)
    if not rig.has_usable_sizes:
        raise InputError("--scale", f"{arguments.scale:g} makes an image too small or too large", "Stay nearer to 1")
    chosen = {name: getattr(arguments, name) for name in ("frames", "instances", "lighting", "carrier", "seed")}
    session = Session(rig, parts, renderer=make_renderer(arguments.renderer, arguments.samples), **chosen)
    object_ids = bop_ids([part.name for part in session.parts], 1)
    options = {name: getattr(arguments, name) for name in _OPTIONS}
    inputs = hashes | hashes_of([arguments.rig or PAPER_RIG])
    summary = new_summary("simulate", options=options, inputs=inputs, simulated=True, object_ids=object_ids)
    with resumable_folder(arguments.out, summary) as folder:
        if not folder.is_complete:
            _render(session, folder, object_ids, arguments.renderer)
    return session


def _render(session: Session, folder: ResumableFolder, object_ids: dict[str, int], renderer: str) -> None:
    rig = session.rig
    infos: dict[str, dict[int, Any]] = {sensor.name: {} for sensor in rig.sensors}
    for frame, sensor in progress.track(
        [(frame, each) for frame in range(len(session.lightings)) for each in rig.sensors], "Rendering view"
    ):
        if (notes := folder.recall(step := f"{frame}-{sensor.name}")) is None:
            files, notes = _view_files(session, frame, sensor)
            folder.write(step, files, notes)
        infos[sensor.name][frame] = notes["visibility"]
    # The scene files come last, so that no tool takes a half-rendered folder for a data set.
    folder.write("scene", _scene_files(session, object_ids, infos, renderer), {})
    folder.finish()


def _read_parts(arguments: Namespace) -> tuple[list[Part] | None, dict[str, str]]:
    materials = {name and plain_name(name): material for name, material in arguments.material}
    if arguments.parts is None:
        if materials:
            raise InputError("--material", "the built-in parts have their own", "Pass --parts too")
        return None, {}
    folder = part_folder(arguments.parts, arguments.part_units, arguments.symmetry_tolerance)
    parts = folder.read(folder.names)
    if not parts or not materials.keys() <= {None, *parts}:
        cause = "it holds no mesh" if not parts else "it lacks a part that --material names"
        raise InputError(arguments.parts, cause, "Give a folder of STL, PLY, OBJ or STEP files")
    return [
        tagged(part, materials.get(name) or materials.get(None, "steel")) for name, part in parts.items()
    ], hashes_of(folder.files)


def _depth_scale(session: Session) -> float:
    """A tenth of a millimetre, unless the floor would then overflow 16 bits."""
    return 0.1 if session.rig.distance_mm < 3000 else 1.0


def _view_files(session: Session, frame: int, sensor: Sensor) -> tuple[dict[str, bytes], dict[str, Any]]:
    recorded, visibility = session.record(frame, sensor), session.visibility(frame, sensor)
    images = dict(recorded.images)
    if "depth" in images:
        units = np.rint(images["depth"] / _depth_scale(session))
        images["depth"] = np.where((units > 0) & (units < 2**16), units, 0).astype(np.uint16)
    files = {image_file(_SCENE, kind, sensor.name, frame): png_bytes(image) for kind, image in images.items()}
    for time, image in recorded.exposures.items():
        files[image_file(_SCENE, "exposures", sensor.name, frame, f"_{round(1000 * time)}.png")] = png_bytes(image)
    for index, each in enumerate(visibility):
        for kind in ("mask", "mask_visib"):
            mask = each.as_image(sensor.camera, only_visible=kind == "mask_visib")
            files[image_file(_SCENE, kind, sensor.name, frame, f"_{index:06d}.png")] = png_bytes(mask)
    return files, {"visibility": [each.info for each in visibility]}


def _scene_files(
    session: Session, object_ids: dict[str, int], infos: dict[str, dict[int, Any]], renderer: str
) -> dict[str, bytes]:
    frames, sensors = range(len(session.lightings)), session.rig.sensors
    names = [session.parts[kind].name for kind in session.kinds]
    files = model_files({object_ids[part.name]: part for part in session.parts})
    hand_eyes = {sensor.name: session.base_from_camera(sensor) for sensor in sensors}
    robot, lighting = dict(enumerate(session.base_from_gripper)), dict(enumerate(session.lightings))
    files[f"{_SCENE}/{CELL_FILE}"] = cell_file(robot, lighting, hand_eyes, simulated=True, renderer=renderer)
    files["test_targets_bop24.json"] = json_bytes([{"scene_id": 0, "im_id": frame} for frame in frames])
    shown = Counter(
        (frame, object_ids[name])
        for frame in frames
        for name, info in zip(names, infos[sensors[0].name][frame], strict=True)
        if info["visib_fract"] >= LEAST_VISIBLE
    )
    targets = [
        {"scene_id": 0, "im_id": frame, "obj_id": number, "inst_count": count}
        for (frame, number), count in shown.items()
    ]
    files["test_targets_bop19.json"] = json_bytes(targets)
    for sensor in sensors:
        poses = np.concatenate([session.camera_from_part(frame, sensor) for frame in frames])
        labels = Labels(np.repeat(frames, len(names)), names * len(frames), poses)
        camera = camera_entry(sensor.camera, invert(hand_eyes[sensor.name]), _depth_scale(session))
        for stem, content in (
            ("scene_gt", scene_gt(labels, {str(frame): frame for frame in frames}, object_ids)),
            ("scene_gt_info", infos[sensor.name]),
            ("scene_camera", dict.fromkeys(frames, camera)),
        ):
            files[f"{_SCENE}/{sensor_file(stem, sensor.name)}"] = json_bytes(content)
    return files
