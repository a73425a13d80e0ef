import json

import numpy as np
import yaml
from scipy.spatial.transform import Rotation

import posegauge as pg
from posegauge.formats.meshes.reading import stl_bytes
from posegauge.formats.tables.writing import estimates_csv, hand_eye_csv, robot_csv
from posegauge.geometry.poses import invert, make_poses, scale_translation


def random_poses(count, seed=0, spread=200.0):
    random = np.random.default_rng(seed)
    return make_poses(Rotation.random(count, rng=random).as_matrix(), random.normal(0, spread, (count, 3)))


def evaluate(cell, basis="robot", estimates=None, labels=None, **options):
    given = {
        "robot": {"robot": cell.robot, "hand_eye": cell.hand_eye, "labels": labels},
        "robot-fitted": {"robot": cell.robot, "labels": labels},
        "carrier": {"labels": labels},
        "labels": {"labels": labels or cell.labels},
    }[basis]
    return pg.evaluate_poses(estimates or cell.estimates, cell.parts, options=pg.Options(**options), **given)


def findings(summary):
    return {finding["kind"]: finding for finding in summary["findings"]}


def write_cell(cell, folder):
    """The clean files of a cell, and the arguments of `evaluate` for them."""
    (folder / "parts").mkdir(parents=True)
    (folder / "estimates.csv").write_bytes(estimates_csv(cell.estimates))
    (folder / "truth.csv").write_bytes(estimates_csv(cell.labels))
    (folder / "robot.csv").write_bytes(robot_csv(cell.robot))
    (folder / "hand_eye.csv").write_bytes(hand_eye_csv(cell.hand_eye))
    for part in cell.parts:
        (folder / "parts" / f"{part.name}.stl").write_bytes(stl_bytes(part.mesh))
        declared = {
            "symmetries_discrete": part.symmetry.branches.reshape(-1, 16).tolist(),
            "symmetries_continuous": [{"axis": axis} for axis in part.symmetry.axes.tolist()],
        }
        (folder / "parts" / f"{part.name}_symm.json").write_text(json.dumps(declared))
    names = {"--parts": "parts", "--robot": "robot.csv", "--hand-eye": "hand_eye.csv"}
    return [folder / "estimates.csv", *(word for option, name in names.items() for word in (option, folder / name))]


def _entry(pose, rotation, translation):
    return {rotation: pose[:3, :3].ravel().tolist(), translation: pose[:3, 3].tolist()}


def write_ipd(root, cell, cameras=("000",), scenes=None, labels=True):
    """A cell in IPD's native layout, and estimates for some of its scenes."""
    write_cell(cell, root)
    (root / "parts").rename(root / "models")
    for frame, robot in zip(cell.robot.frames, cell.robot.base_from_gripper, strict=True):
        own = cell.labels.take(cell.labels.frames == frame)
        rows = zip(own.parts, own.instances, own.camera_from_part, strict=True)
        truth = [
            {"obj_name": part, "obj_id": int(number), **_entry(pose, "cam_R_m2w", "cam_t_m2w")}
            for part, number, pose in rows
        ]
        poses = _entry(robot, "rob_R_r2s", "rob_T_r2s") | _entry(invert(cell.hand_eye), "cam_R_c2r", "cam_T_c2r")
        for camera in cameras:
            folder = root / f"set/test/{int(frame):06d}/{camera}"
            folder.mkdir(parents=True)
            (folder / "scene_pose.json").write_text(json.dumps({"0": poses}))
            if labels:
                (folder / "scene_gt.json").write_text(json.dumps({"0": truth}))
    document, estimates = {}, cell.estimates
    for frame, part, pose in zip(
        estimates.frames, estimates.parts, scale_translation(estimates.camera_from_part, 1e-3), strict=True
    ):
        if scenes is None or int(frame) in scenes:
            poses = document.setdefault(int(frame), {}).setdefault(part, {})
            poses[len(poses)] = pose.tolist()
    (root / "estimates.yml").write_text(yaml.safe_dump(document))
    return ["evaluate", root / "estimates.yml", "--dataset", root / "set", "--no-report"]
