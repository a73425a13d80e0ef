"""Seeded random BOP data sets, with what makes scoring hard: ties, hidden instances, crowds and symmetries.

They use the name, parts, scenes and sensor of BOP's ipd, so that bop_toolkit scores them too.
"""

import json

import numpy as np
from scipy.spatial.transform import Rotation

import posegauge as pg
from posegauge.formats.bop.results import bop_results_csv
from posegauge.formats.bop.writing import model_files
from posegauge.geometry.poses import invert, make_poses, nudge, rotation_from_vector, transform
from posegauge.simulate import parts as shapes

MATRIX = [2320.0, 0, 1032, 0, 2320, 772, 0, 0, 1]


def random_parts():
    move, bushing = make_poses(rotation_from_vector([0.3, 0.2, 0]), (15, -8, 4)), shapes.bushing()
    leaning = pg.Symmetry(axes=move[None, :3, 2], point=move[:3, 3])
    clamp = shapes.clamp()
    parts = [shapes.bracket(), clamp, shapes.nut(), bushing, shapes.capsule(), shapes.bracket(15), shapes.nut(160)]
    parts += [pg.Part("leaning", bushing.mesh.moved(move), leaning), shapes.bracket(200)]
    parts.append(pg.Part("moved", clamp.mesh.moved(move), pg.Symmetry(move @ clamp.symmetry.branches @ invert(move))))
    return dict(zip((0, 1, 4, 8, 10, 11, 14, 18, 19, 20), parts, strict=True))


def write_random_set(root, seed, scenes=5, images=3, instances=12, most_copies=14):
    """Returns the path of a result file for the set in root/ipd."""
    random, parts, files, rows, targets = np.random.default_rng(seed), random_parts(), {}, [], []
    for scene in range(scenes):
        cameras, labels, infos = {}, {}, {}
        for image in range(images):
            numbers = random.choice(random.choice(list(parts), 4), instances)
            truth = make_poses(
                Rotation.random(instances, rng=random).as_matrix(), random.normal((0, 0, 1600), 90, (instances, 3))
            )
            visible = random.choice([0.0, 0.05, 0.1, 0.4, 0.8, 1.0], instances, p=[0.1, 0.1, 0.1, 0.1, 0.2, 0.4])
            cameras[image] = {
                "cam_K": (np.array(MATRIX) + np.eye(9)[0] * random.normal(0, 20)).tolist(),
                "depth_scale": 0.1,
            }
            labels[image] = [
                {
                    "obj_id": int(number),
                    "cam_R_m2c": pose[:3, :3].ravel().round(5).tolist(),
                    "cam_t_m2c": pose[:3, 3].tolist(),
                }
                for number, pose in zip(numbers, truth, strict=True)
            ]
            infos[image] = [{"visib_fract": share} for share in visible]
            for number in np.unique(numbers[visible >= 0.1]).tolist():
                count = int(np.sum((numbers == number) & (visible >= 0.1)))
                targets.append({"scene_id": scene, "im_id": image, "obj_id": number, "inst_count": count})
            copies = most_copies if random.random() < 0.25 else 1.3
            for index in np.repeat(np.arange(instances), random.poisson(copies, instances)):
                part, size = parts[numbers[index]], 10 ** random.uniform(-0.7, 1.6)
                pose = truth[index] @ random.choice(part.symmetry.branches)
                if len(part.symmetry.axes):
                    pose = pose @ part.symmetry.turn(np.array(random.uniform(0, 7)))
                step = random.normal(0, size, 6) * (1, 1, 2, 0.015, 0.015, 0.015) + np.eye(6)[3] * np.pi * (
                    random.random() < 0.08
                )
                number = random.choice(list(parts)) if random.random() < 0.08 else numbers[index]
                score = round(random.random() + 1 / (1 + size), 1)
                rows.append(
                    (scene, image, number, nudge(step, transform(pose, part.shape.centre)) @ pose, score, 0.5 + image)
                )
        for stem, content in (("camera", cameras), ("gt", labels), ("gt_info", infos)):
            files[f"test/{scene:06d}/scene_{stem}_photoneo.json"] = json.dumps(content).encode()
    targets = [targets[index] for index in random.permutation(len(targets))]
    listed = dict.fromkeys((target["scene_id"], target["im_id"]) for target in targets)
    files["test_targets_bop19.json"] = json.dumps(targets).encode()
    files["test_targets_bop24.json"] = json.dumps(
        [{"scene_id": scene, "im_id": image} for scene, image in listed][1:]
    ).encode()
    for name, content in (files | model_files(parts)).items():
        (root / "ipd" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "ipd" / name).write_bytes(content)
    estimates = pg.BopPoses(*map(np.array, zip(*rows, strict=True)))
    (root / "random_ipd-test.csv").write_bytes(bop_results_csv(estimates.take(random.permutation(len(rows)))))
    return root / "random_ipd-test.csv"


def disturbed_labels(benchmark):
    """Four estimates for each label, from nearly right to clearly off."""
    rows = benchmark.labels.take(np.tile(np.arange(len(benchmark.labels)), 4))
    sizes = np.repeat([1, 3, 8, 20], len(benchmark.labels))[:, None] * (1, 1, 2, 0.01, 0.01, 0.01)
    poses = nudge(np.random.default_rng(0).normal(0, sizes), rows.poses[:, :3, 3]) @ rows.poses
    return pg.BopPoses(rows.scene, rows.image, rows.part, poses, -np.arange(len(rows), dtype=float), np.ones(len(rows)))
