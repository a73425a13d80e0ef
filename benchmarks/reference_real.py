"""How `evaluate --reference images` reads a planted part bias in real photographs, taken as a wrist camera's.

    python benchmarks/reference_real.py tless|ycbv [--seed N] [--every N] [--no-search]

The estimates are the labels with the bias, and the evaluation sees no label. Exits with 1 if a bias is misread.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

import posegauge as pg
from posegauge.estimate.survey.scouting import Scouting
from posegauge.formats.tables.writing import estimates_csv, hand_eye_csv, robot_csv
from posegauge.geometry.poses import invert, make_poses, unit

DATA = Path(os.environ.get("POSEGAUGE_DATA", Path(__file__).parents[2] / "shared/data"))
BIAS_MM = 10.0
# About the labels' own error.
LIMITS_MM = {"tless": 1.5, "ycbv": 2.5}


def read(path):
    return json.loads(path.read_text())


def pose_of(entry, kind):
    return make_poses(np.reshape(entry[f"cam_R_{kind}"], (3, 3)), entry[f"cam_t_{kind}"])


def tless_cases(work):
    """Each has four photographs of one part. Yields its name, its files, its parts' names and their labels."""
    for scene in sorted((DATA / "tless/four_views").iterdir()):
        cameras = [read(scene / f"scene_camera_cam{number}.json") for number in range(1, 5)]
        for image, (label,) in read(scene / "scene_gt_cam1.json").items():
            folder = work / f"{scene.name}-{image}"
            (folder / "images").mkdir(parents=True)
            for frame in range(4):
                (folder / f"images/{frame}.png").symlink_to(scene / f"rgb_cam{frame + 1}/{int(image):06}.png")
            lenses = {frame: {"cam_K": own[image]["cam_K"]} for frame, own in enumerate(cameras)}
            (folder / "scene_camera.json").write_text(json.dumps(lenses))
            camera_from_world = np.array([pose_of(own[image], "w2c") for own in cameras])
            (folder / "robot.csv").write_bytes(robot_csv(pg.RobotLog(range(4), invert(camera_from_world))))
            (folder / "hand_eye.csv").write_bytes(hand_eye_csv(np.eye(4)))
            labels = camera_from_world @ invert(camera_from_world[0]) @ pose_of(label, "m2c")
            files = files_of(DATA / "tless", folder, folder / "images", folder / "scene_camera.json")
            yield folder.name, files, [label["obj_id"]], dict(enumerate(labels[:, None]))


def ycbv_cases(_):
    root = DATA / "rgbd/ycbv"
    scene = root / "test/000001"
    entries = read(scene / "scene_gt.json")
    labels = {frame: [pose_of(each, "m2c") for each in own] for frame, own in entries.items()}
    names = [each["obj_id"] for each in next(iter(entries.values()))]
    yield "ycbv", files_of(root, root, scene, scene / "scene_camera.json"), names, labels


def files_of(root, cell, images, intrinsics):
    return {
        "parts": root / "models",
        "robot": cell / "robot.csv",
        "hand_eye": cell / "hand_eye.csv",
        "images": images,
        "intrinsics": intrinsics,
    }


def misses_mm(case, work, random):
    """For each part, how far the mean MVD and the shift of `bias` are from the planted bias."""
    title, files, names, labels = case
    poses = np.array(list(labels.values())) @ make_poses(None, BIAS_MM * unit(random.normal(size=(len(names), 3))))
    estimates = pg.Estimates(np.repeat(list(labels), len(names)), names * len(labels), poses.reshape(-1, 4, 4))
    (work / "estimates.csv").write_bytes(estimates_csv(estimates))
    options = pg.Options(camera_on_robot=True, expect={str(name): 1 for name in names})
    summary = pg.evaluate_files(
        pg.CellFiles(work / "estimates.csv", reference="images", **files), options=options
    ).summary
    for name in map(str, names):
        figures = summary["parts"][name]["all_mvd_mm"]
        bias = summary["images"]["bias"].get(name) if "images" in summary else None
        mean, shift = figures["mean"] or np.nan, np.linalg.norm(bias["shift_mm"]) if bias else np.nan
        low, high = np.array(figures["mean_interval"] or (None, None), float)
        kinds = [
            each["kind"] for each in summary["findings"] if each.get("part") == name and each["kind"] != "part_bias"
        ]
        print(f"{title}, part {name}: mean {mean:.2f} ({low:.1f} to {high:.1f}), shift {shift:.2f}", *kinds, flush=True)
        yield np.abs(np.array([mean, shift]) - BIAS_MM)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("set", choices=LIMITS_MM)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--every", type=int, default=1, help="take only every Nth case")
    parser.add_argument("--no-search", action="store_true", help="leave out the search, which takes most of the time")
    given = parser.parse_args()
    if given.no_search:
        Scouting._search = lambda *_: []
    random = np.random.default_rng(given.seed)
    with tempfile.TemporaryDirectory() as folder:
        cases = list({"tless": tless_cases, "ycbv": ycbv_cases}[given.set](Path(folder)))[:: given.every]
        misses = np.array([each for case in cases for each in misses_mm(case, Path(folder), random)])
    is_within = misses <= LIMITS_MM[given.set]
    print(
        "Within {} mm, of {}: {} means and {} shifts".format(LIMITS_MM[given.set], len(misses), *is_within.sum(axis=0))
    )
    sys.exit(not is_within.all())
