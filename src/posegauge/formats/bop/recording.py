"""BOP's estimates and labels as the records that `evaluate` takes."""

from dataclasses import replace

import numpy as np

from posegauge.errors import InputError
from posegauge.formats.bop.benchmark import models_folder
from posegauge.formats.bop.dataset import CELL_FILE, BopDataset
from posegauge.formats.files import expecting
from posegauge.formats.tables.conventions import Convention, finished
from posegauge.geometry.poses import scale_translation
from posegauge.model.benchmark import BopPoses, ImageId, frame_name
from posegauge.model.finding import Finding
from posegauge.model.pose_formats import MILLIMETRES_PER, Provenance
from posegauge.model.poses import DERIVED_FROM, Estimates, HandEye, Labels, Record, RobotLog, checked_poses
from posegauge.model.recording import Recording
from posegauge.wording import counted

# Some of BOP's own rotations are this far from orthonormal.
_SLACK = 0.05
# What `label` adds to scene_gt.json.
_OWN_KEYS = ("uncertainty_mm", "uncertainty_deg", DERIVED_FROM)


def as_estimates(record: type[Record], rows: BopPoses, convention: Convention) -> Record:
    """A frame is named scene/image."""
    unit, frames = convention.unit or "mm", [frame_name(image) for image in rows.image_ids]
    places = [f"estimate {number + 1}" for number in range(len(rows))]
    poses = checked_poses(scale_translation(rows.poses, MILLIMETRES_PER[unit]), rows.source, places, _SLACK)
    poses, provenance = finished(poses, Provenance(rows.source, unit), convention, places)
    return record(frames, rows.part, poses, scores=rows.scores, columns={"scene": rows.scene}, provenance=provenance)


def with_whole_names(dataset: BopDataset, estimates: Estimates) -> Estimates:
    """In a set of one scene, a frame may be named by its image alone."""
    if len(dataset.scenes) > 1 or estimates.frames is None:
        return estimates
    only = next(iter(dataset.scenes))
    return estimates.at_frames(
        np.array([name if "/" in name else f"{only}/{name}" for name in estimates.frames], object)
    )


def read_bop_recording(dataset: BopDataset, estimates: Estimates, sensor: str | None) -> Recording:
    """The scenes that the estimates cover."""
    sensor = dataset.choose_sensor(sensor)
    if estimates.frames is None or not all(name.replace("/", "", 1).isdecimal() for name in estimates.frames):
        raise InputError(
            estimates.source,
            "its frames do not name the data set's images",
            "Name them SCENE/IMAGE, or use BOP's result format",
        )
    estimates = with_whole_names(dataset, estimates)
    seen = {(int(name.partition("/")[0]), int(name.rpartition("/")[2])) for name in estimates.frames}  # type: ignore[union-attr]
    targets, scenes = dataset.targets(sensor).images, {scene for scene, _ in seen}
    images = sorted(seen | {image for image in targets if image[0] in scenes})
    recording = record_bop_images(dataset, estimates, sensor, images)
    if others := {scene for scene, _ in targets} - scenes:
        text = f"Left out: {counted(len(others), 'scene')} without any estimate."
        return replace(recording, notes=[Finding("scenes_left_out", text, blocks_pass=True)])
    return recording


def record_bop_images(dataset: BopDataset, estimates: Estimates, sensor: str, images: list[ImageId]) -> Recording:
    scenes, labels = {scene for scene, _ in images}, None
    if dataset.has_labels(sensor):
        rows = dataset.labels(images, sensor)
        frames = [frame_name(image) for image in rows.image_ids]
        poses = checked_poses(rows.poses, rows.source, [f"a label of image {frame}" for frame in frames], _SLACK)
        visible = np.where(np.isnan(rows.visible), "", rows.visible.astype(str))
        labels = Labels(
            frames,
            rows.part,
            poses,
            columns={"scene": rows.scene, "visible": visible, **dataset.label_remarks(images, sensor, _OWN_KEYS)},
            provenance=Provenance(rows.source),
        )
    cell = dataset.cell(images[0][0]) if len(scenes) == 1 and images[0][0] in dataset.scenes else {}
    recording = Recording(
        estimates,
        models=models_folder(dataset, ("models", "models_eval", "models_cad")),
        files=dataset.files,
        labels=labels,
    )
    if "frames" not in cell:
        return recording
    with expecting(
        path := dataset.scenes[images[0][0]] / CELL_FILE,
        "a base_from_gripper for each image, and a hand_eye for each sensor",
    ):
        entries, source = [cell["frames"][str(image)] for _, image in images], Provenance(str(path))
        poses = np.reshape([entry["base_from_gripper"] for entry in entries], (-1, 4, 4))
        lighting = {"lighting": [entry.get("lighting", "") for entry in entries]}
        robot = RobotLog([frame_name(image) for image in images], poses, columns=lighting, provenance=source)
        hand_eye = HandEye(np.reshape(cell["hand_eye"][sensor], (4, 4)), source)
    return replace(
        recording,
        files=[*dataset.files, path],
        robot=robot,
        hand_eye=hand_eye,
        is_simulated=bool(cell.get("simulated")),
    )
