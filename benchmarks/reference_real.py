"""How `evaluate --reference images` reads a planted part bias in real photographs, taken as a wrist camera's.

    python benchmarks/reference_real.py tless|tless-scenes|ycbv [--seed N] [--every N] [--no-search]

The estimates are the labels with the bias, and the evaluation sees no label. Exits with 1 if a bias is misread.
"""

import argparse
import contextlib
import io
import json
import os
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np

import posegauge as pg
from posegauge.cli import main
from posegauge.estimate.survey.scouting import Scouting
from posegauge.formats.tables.writing import estimates_csv, hand_eye_csv, robot_csv
from posegauge.geometry.poses import frechet_mean, invert, length, make_poses, unit
from posegauge.workflows.inputs import part_folder

DATA = Path(os.environ.get("POSEGAUGE_DATA", Path(__file__).parents[2] / "shared/data"))
BIAS_MM = 10.0
# About the labels' own error.
LIMITS_MM = {"tless": 1.5, "tless-scenes": 1.5, "ycbv": 2.5}


def read(path):
    return json.loads(path.read_text())


def pose_of(entry, kind):
    return make_poses(np.reshape(entry[f"cam_R_{kind}"], (3, 3)), entry[f"cam_t_{kind}"])


def tless_cases(work):
    """Each has four photographs of one part. Yields its name, its files, its parts' names and their labels."""
    for scene in sorted((DATA / "tless/four_views").iterdir()):
        for image in read(scene / "scene_gt_cam1.json"):
            yield tless_case(scene, [image], work / f"{scene.name}-{image}")


def tless_scenes(work):
    """Each has all photographs of one part, which are 8 to 48."""
    for scene in sorted((DATA / "tless/four_views").iterdir()):
        yield tless_case(scene, list(read(scene / "scene_gt_cam1.json")), work / scene.name)


def tless_case(scene, images, folder):
    cameras = {number: read(scene / f"scene_camera_cam{number}.json") for number in range(1, 5)}
    views = list(product(images, cameras))
    (folder / "images").mkdir(parents=True)
    for frame, (image, number) in enumerate(views):
        (folder / f"images/{frame}.png").symlink_to(scene / f"rgb_cam{number}/{int(image):06}.png")
    entries = [cameras[number][image] for image, number in views]
    lenses = {frame: {"cam_K": each["cam_K"]} for frame, each in enumerate(entries)}
    (folder / "scene_camera.json").write_text(json.dumps(lenses))
    camera_from_world = np.array([pose_of(each, "w2c") for each in entries])
    (folder / "robot.csv").write_bytes(robot_csv(pg.RobotLog(range(len(views)), invert(camera_from_world))))
    (folder / "hand_eye.csv").write_bytes(hand_eye_csv(np.eye(4)))
    (label,) = read(scene / "scene_gt_cam1.json")[images[0]]
    labels = camera_from_world @ invert(camera_from_world[0]) @ pose_of(label, "m2c")
    # The search takes a second for each mesh in the folder.
    (folder / "models").mkdir()
    for name in ("models_info.json", f"obj_{label['obj_id']:06}.ply"):
        (folder / "models" / name).symlink_to(DATA / "tless/models" / name)
    files = files_of(folder, folder, folder / "images", folder / "scene_camera.json")
    return folder.name, files, [label["obj_id"]], dict(enumerate(labels[:, None]))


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


def misses_mm(case, work, random, gaps):
    """For each part, how far off these are: the run's mean MVD, its own, its shift's length, and its shift.

    `gaps` gains the reference's pose in the label's frame, in a list under the part's name.
    """
    title, files, names, labels = case
    planted = BIAS_MM * unit(random.normal(size=(len(names), 3)))
    poses = np.array(list(labels.values())) @ make_poses(None, planted)
    estimates = pg.Estimates(np.repeat(list(labels), len(names)), names * len(labels), poses.reshape(-1, 4, 4))
    (work / "estimates.csv").write_bytes(estimates_csv(estimates))
    words = [
        *("evaluate", work / "estimates.csv", "--reference", "images", "--camera-on-robot", "--out", work / "result"),
        *(word for name, path in files.items() for word in (f"--{name.replace('_', '-')}", path)),
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        main(list(map(str, words)))
    summary = read(work / "result/summary.json")
    overall = summary["overall"]["mvd_mm"]["mean"] or np.nan
    for name, own in zip(map(str, names), planted, strict=True):
        figures = summary["parts"][name]["mvd_mm"]
        bias = summary["images"]["bias"].get(name) if "images" in summary else None
        mean, shift = figures["mean"] or np.nan, np.array(bias["shift_mm"] if bias else [np.nan] * 3)
        if bias:
            gaps.setdefault(name, []).append(make_poses(None, own) @ bias["correction"])
        low, high = np.array(figures["mean_interval"] or (None, None), float)
        kinds = [each["kind"] for each in summary["findings"] if each.get("part") and each["kind"] != "part_bias"]
        print(
            f"{title}: mean {overall:.2f}; part {name}: mean {mean:.2f} ({low:.1f} to {high:.1f}),",
            f"shift {length(shift):.2f}, which is {length(shift - own):.2f} from the planted one",
            *dict.fromkeys(kinds),
            flush=True,
        )
        yield [*np.abs(np.array([overall, mean, length(shift)]) - BIAS_MM), length(shift - own)]


def print_gaps(gaps, models):
    """What cases with different photographs share of the gap is not their noise, but the labels' or the mesh's."""
    for name, part in part_folder(models, None, 1.0).read(set(gaps)).items():
        own = np.array(gaps[name])
        labels, mean = (np.broadcast_to(each, own.shape) for each in (np.eye(4), frechet_mean(own)))
        total, shared, rest = (
            pg.mvd(part.mesh, *pair, part.symmetry).mean() for pair in ((own, labels), (mean, labels), (own, mean))
        )
        split = f"; {len(own)} cases share {shared:.2f}, and differ from that by {rest:.2f}" if len(own) > 1 else ""
        print(f"Part {name}: the reference is {total:.2f} mm from the labels{split}")


SETS = {"tless": tless_cases, "tless-scenes": tless_scenes, "ycbv": ycbv_cases}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("set", choices=LIMITS_MM)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--every", type=int, default=1, help="take only every Nth case")
    parser.add_argument("--no-search", action="store_true", help="leave out the search, which takes most of the time")
    given = parser.parse_args()
    if given.no_search:
        Scouting._search = lambda *_: []
    random, gaps = np.random.default_rng(given.seed), {}
    with tempfile.TemporaryDirectory() as folder:
        cases = list(SETS[given.set](Path(folder)))[:: given.every]
        misses = np.array([each for case in cases for each in misses_mm(case, Path(folder), random, gaps)])
    print_gaps(gaps, DATA / ("rgbd/ycbv" if given.set == "ycbv" else "tless") / "models")
    is_within = misses <= LIMITS_MM[given.set]
    counts = "{} by the run's mean, {} by their own, {} by the shift's length, {} by the shift"
    print(f"Within {LIMITS_MM[given.set]} mm, of {len(misses)} parts:", counts.format(*is_within.sum(axis=0)))
    sys.exit(not is_within[:, :3].all())
