import json

import numpy as np
from scipy.spatial.transform import Rotation

import posegauge as pg
from posegauge.formats.meshes import stl_bytes
from posegauge.formats.writing import estimates_csv, hand_eye_csv, robot_csv
from posegauge.geometry.poses import make_poses


def random_poses(count, seed=0, spread=200.0):
    random = np.random.default_rng(seed)
    return make_poses(Rotation.random(count, rng=random).as_matrix(), random.normal(0, spread, (count, 3)))


def true_errors(cell):
    errors = []
    for part in cell.parts:
        rows = (cell.estimates.parts == part.name) & np.isfinite(cell.true_poses[:, 0, 0])
        errors.append(pg.mvd(part.mesh, cell.estimates.camera_from_part[rows], cell.true_poses[rows], part.symmetry))
    return np.concatenate(errors)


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
