"""How near `evaluate --reference images` comes to the true mean MVD, on sets that `simulate` wrote.

    posegauge simulate --cameras basler-lr1 --frames 24 --instances 7 --seed 201 --out SET
    python benchmarks/reference.py SET... [--biases 0,1,3,8] [--runs 1] [--depth-bias MM] [--frames N] [--no-search]

Every run is a new cell around the same images: its own robot noise, hand-eye error, part biases and estimates.
`--frames` repeats the set's frames up to that number, for timing. Exits with 1 if a mean is over 0.1 mm off.
"""

import argparse
import contextlib
import io
import json
import resource
import sys
import tempfile
import time
import zlib
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

import posegauge as pg
from posegauge.cli import main
from posegauge.estimate.survey.scouting import Scouting
from posegauge.formats.tables.writing import estimates_csv, hand_eye_csv, robot_csv
from posegauge.geometry.poses import invert, make_poses, nudge, unit
from posegauge.workflows.inputs import part_folder

ROBOT_NOISE = np.repeat([0.1, np.radians(0.01)], 3)
ESTIMATE_NOISE = np.repeat([0.15, np.radians(0.1)], 3)
HAND_EYE_MM = 1.0
TARGET_MM = 0.1
# 24 frames can prove this much.
RECALL = 0.8


class Scene:
    """The first camera's images and true poses."""

    def __init__(self, root, work, depth_bias_mm, frames=None):
        folder, self.root, self.work = root / "test/000000", root, work
        cell = json.loads((folder / "scene_cell.json").read_text())
        sensor, hand_eye = next(iter(cell["hand_eye"].items()))
        labels = list(json.loads((folder / f"scene_gt_{sensor}.json").read_text()).values())
        shown = np.arange(frames or len(labels)) % len(labels)
        self.ids = [str(each["obj_id"]) for each in labels[0]]
        self.truth = np.array(
            [[make_poses(np.reshape(each["cam_R_m2c"], (3, 3)), each["cam_t_m2c"]) for each in own] for own in labels]
        )[shown]
        self.parts = part_folder(root / "models", None, 1.0).read(set(self.ids))
        # Whatever errors the set has, this robot and this transform agree exactly with its images.
        self.hand_eye = np.reshape(hand_eye, (4, 4))
        first = np.reshape(cell["frames"]["0"]["base_from_gripper"], (4, 4))
        base_from_part = self.hand_eye @ self.truth[:, 0]
        self.robot = base_from_part @ invert(base_from_part[0]) @ first
        lens = json.loads((folder / f"scene_camera_{sensor}.json").read_text())["0"]
        (work / "scene_camera.json").write_text(json.dumps(dict.fromkeys(range(len(shown)), lens)))
        for kind in ("rgb", "gray", "depth"):
            paths = sorted(folder.glob(f"{kind}_{sensor}/*.png"))
            for frame, source in enumerate(shown if paths else ()):
                path = work / f"images/{kind}/{frame}.png"
                path.parent.mkdir(parents=True, exist_ok=True)
                if kind == "depth":
                    depth, units = (
                        cv2.imread(str(paths[source]), cv2.IMREAD_UNCHANGED),
                        depth_bias_mm / lens["depth_scale"],
                    )
                    cv2.imwrite(str(path), (depth + round(units) * (depth > 0)).astype(np.uint16))
                else:
                    path.symlink_to(paths[source].resolve())

    def write_cell(self, bias_mm, random):
        """Gives the true mean MVD of its estimates."""
        frames, work = range(len(self.truth)), self.work
        biases = {name: make_poses(None, bias_mm * unit(random.normal(size=3))) for name in sorted(self.parts)}
        poses, errors = np.empty_like(self.truth), []
        for number, name in enumerate(self.ids):
            part, truth = self.parts[name], self.truth[:, number]
            noise = nudge(ESTIMATE_NOISE * random.normal(size=(len(frames), 6)), part.mesh.box_centre)
            poses[:, number] = truth @ noise @ biases[name]
            errors.append(pg.mvd(part.mesh, poses[:, number], truth, part.symmetry))
        estimates = pg.Estimates(np.repeat(frames, len(self.ids)), self.ids * len(frames), poses.reshape(-1, 4, 4))
        logged = self.robot @ nudge(ROBOT_NOISE * random.normal(size=(len(frames), 6)), np.zeros(3))
        hand_eye = make_poses(None, HAND_EYE_MM * unit(random.normal(size=3))) @ self.hand_eye
        (work / "estimates.csv").write_bytes(estimates_csv(estimates))
        (work / "robot.csv").write_bytes(robot_csv(pg.RobotLog(frames, logged)))
        (work / "hand_eye.csv").write_bytes(hand_eye_csv(hand_eye))
        return float(np.mean(errors))

    def evaluate(self):
        work = self.work
        words = [
            *("evaluate", work / "estimates.csv", "--parts", self.root / "models", "--robot", work / "robot.csv"),
            *("--hand-eye", work / "hand_eye.csv", "--reference", "images", "--images", work / "images"),
            *("--intrinsics", work / "scene_camera.json", "--recall", RECALL, "--out", work / "result"),
            *("--expect", *(f"{name}={count}" for name, count in Counter(self.ids).items())),
        ]
        with contextlib.redirect_stdout(io.StringIO()):
            main(list(map(str, words)))
        return json.loads((work / "result/summary.json").read_text())

    def miss_mm(self, bias_mm, run):
        seed = zlib.crc32(f"{self.root.name} {bias_mm}".encode())
        true, start = self.write_cell(bias_mm, np.random.default_rng([seed, run])), time.process_time()
        summary = self.evaluate()
        figures, verdict = summary["overall"]["mvd_mm"], summary["verdict"]
        low, high = (np.inf if each is None else each for each in figures["mean_interval"])
        stops = {each["text"] for each in verdict["limits"] if each["effect"] == "prevents_pass"}
        wrong = [each for each in summary["findings"] if each["text"] in stops or each["kind"] in ("slip", "drift")]
        causes = [f"{each['kind']}({each.get('part', '')})" for each in wrong]
        peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"{self.root.name}, bias {bias_mm:g}: {figures['mean'] - true:+.3f} mm from the true {true:.2f}, which "
            f"{low:.2f} to {high:.2f} {'holds' if low <= true <= high else 'MISSES'}; {verdict['outcome']}",
            *causes,
            f"({time.process_time() - start:.0f} CPU s, {peak_gb:.1f} GB)",
            flush=True,
        )
        return abs(figures["mean"] - true)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--biases", default="0,1,3,8")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--depth-bias", type=float, default=0)
    parser.add_argument("--frames", type=int)
    parser.add_argument("--exact-robot", action="store_true", help="leave only the error of the images")
    parser.add_argument("--no-search", action="store_true", help="leave out the search, which takes most of the time")
    given = parser.parse_args()
    if given.exact_robot:
        ROBOT_NOISE[:] = 0
    if given.no_search:
        Scouting._search = lambda *_: []
    misses = []
    for root in given.sets:
        with tempfile.TemporaryDirectory() as work:
            scene = Scene(root, Path(work), given.depth_bias, given.frames)
            misses += [scene.miss_mm(float(bias), run) for bias in given.biases.split(",") for run in range(given.runs)]
    sys.exit(max(misses) > TARGET_MM)
