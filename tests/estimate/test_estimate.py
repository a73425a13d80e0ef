import json
import shutil
from dataclasses import replace

import cv2
import numba
import numpy as np
import pytest
from helpers import write_ipd

import posegauge as pg
from posegauge.cli import main
from posegauge.estimate.cues.edge_points import edge_points
from posegauge.estimate.cues.pictures import cues_of
from posegauge.estimate.parts.aspects import aspects_of
from posegauge.estimate.parts.outlines import model_of
from posegauge.estimate.repeats import distinct_poses
from posegauge.formats.datasets import open_dataset
from posegauge.formats.meshes.reading import stl_bytes
from posegauge.geometry.poses import invert, make_poses, rotation_from_vector
from posegauge.model.sensor_names import choose_sensors
from posegauge.simulate.catalogue import built_in_parts

PARTS = {part.name: part for part in built_in_parts()}
RIG = """
distance_mm = 900
exposures_ms = [30, 200]
[sensors]
eye1 = { kind = "rgb", width = 720, height = 560, focal_px = 1000, position_mm = [0, 0, 0], distortion = [-0.1, 0, 0, 0, 0] }
eye2 = { kind = "gray", width = 720, height = 560, focal_px = 1000, position_mm = [250, 0, 0] }
eye3 = { kind = "polarization", width = 720, height = 560, focal_px = 1000, position_mm = [0, 250, 0] }
scan = { kind = "structured-light", width = 720, height = 560, focal_px = 1000, position_mm = [0, -60, 0], projector_lux = 400 }
"""  # noqa: E501


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cell")
    (folder / "rig.toml").write_text(RIG)
    (folder / "cad").mkdir()
    for name in ("clamp", "tee"):
        (folder / f"cad/{name}.stl").write_bytes(stl_bytes(PARTS[name].mesh))
    words = (
        f"simulate --parts {folder}/cad --rig {folder}/rig.toml --frames 1 --instances 3 --seed 1 --out {folder}/set"
    )
    assert main(words.split()) == 0
    return folder / "set"


@pytest.fixture(scope="module")
def parts(root):
    return pg.read_parts(root / "models", ["1", "2"])


def views_of(root, *sensors):
    return [pg.BopDataset(root).view((0, 0), sensor) for sensor in sensors]


def assert_all_found(root, sensor, parts, names, poses, within=3):
    labels = pg.BopDataset(root).labels([(0, 0)], sensor)
    assert sorted(map(str, names)) == sorted(map(str, labels.part))
    for number, label in zip(map(str, labels.part), labels.poses, strict=True):
        own = np.array([pose for name, pose in zip(names, poses, strict=True) if str(name) == number])
        assert pg.mvd(parts[number].mesh, own, label, parts[number].symmetry).min() < within


@pytest.mark.parametrize(
    ("sensors", "use"),
    [
        (["scan"], ["depth"]),
        (["eye1", "scan"], ["edges", "depth"]),
        (["eye1", "eye2", "eye3"], ["edges", "polarization"]),
    ],
)
def test_every_instance_is_found_once(root, parts, sensors, use):
    found = pg.Estimator(parts.values(), use).estimate(views_of(root, *sensors))
    assert_all_found(root, sensors[0], parts, [each.part.name for each in found], [each.pose for each in found])
    assert [each.confidence for each in found] == sorted((each.confidence for each in found), reverse=True)


def test_four_photographs_outvote_a_depth_camera_that_reads_too_far(root, parts):
    *eyes, scan = views_of(root, "eye1", "eye2", "eye3", "scan")
    too_far = replace(scan, images={**scan.images, "depth": lambda: 1.002 * scan.images["depth"]()})
    labels = pg.BopDataset(root).labels([(0, 0)], "eye1")
    own = [parts[str(number)] for number in labels.part]
    refined = pg.Refiner(["edges", "depth"]).refine([*eyes, too_far], own, labels.poses)
    shifts = [each.pose[2, 3] - label[2, 3] for each, label in zip(refined, labels.poses, strict=True)]
    assert abs(np.median(shifts)) < 0.7


def test_depth_edges_do_not_depend_on_where_arrays_lie_in_memory(root):
    cue, litter, found = cues_of(views_of(root, "scan"), ["depth"])[1], [], set()
    for size in np.random.default_rng(0).integers(1, 500_000, 12):
        litter.append(np.ones(size, np.uint8))
        found.add(edge_points(cue).strengths.tobytes())
    assert len(found) == 1


@pytest.mark.parametrize("sensors", [["scan"], ["eye1", "eye2", "eye3"]])
def test_the_same_capture_gives_the_same_poses_on_any_number_of_threads(root, parts, sensors, monkeypatch):
    estimator, views, results = pg.Estimator(parts.values()), views_of(root, *sensors), []
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 5)
    for count in (1, 5):
        monkeypatch.setattr(cv2, "getNumThreads", lambda count=count: count)
        results.append([(each.pose.tobytes(), each.confidence) for each in estimator.estimate(views)])
    assert len(results[0]) > 0
    assert results[0] == results[1]


@pytest.mark.parametrize("sensors", [["scan"], ["eye1", "eye2", "eye3"]])
def test_a_scene_without_the_part_gives_no_detection(root, sensors):
    assert pg.Estimator([PARTS["gear"], PARTS["bushing"]]).estimate(views_of(root, *sensors)) == []


@pytest.mark.parametrize("level", [0, 900])
def test_blank_images_give_no_detection(level):
    camera, blank = pg.Camera(np.array([[500, 0, 100], [0, 500, 80], [0, 0, 1.0]])), np.full((160, 200), level)
    pair = [pg.View(camera, make_poses(None, [x, 0, 0]), {"gray": lambda: blank}) for x in (0, 100)]
    for views in (pair, pair[:1], [pg.View(camera, images={"depth": lambda: blank})]):
        assert pg.Estimator([PARTS["nut"]]).estimate(views) == []


def test_each_stage_can_be_replaced(root, parts):
    views, labels = views_of(root, "scan"), pg.BopDataset(root).labels([(0, 0)], "scan")
    truth = labels.poses[labels.part == 1][0]
    x, y = views[0].camera.project(truth[:3, 3])
    boxed = pg.Stages(detection=lambda scene, prepared: [pg.Box(0, x - 60, y - 60, x + 60, y + 60)])
    (found,) = pg.Estimator([parts["1"]], stages=boxed).estimate(views)
    assert pg.mvd(parts["1"].mesh, found.pose, truth, parts["1"].symmetry) < 1

    fused = []
    given = pg.Stages(
        fusion=lambda images, times: fused.append(times) or images[0],
        initial_pose=lambda scene, prepared, boxes: pg.Candidates(truth[None], np.ones(1)),
        refinement=pg.keep_candidate,
    )
    (found,) = pg.Estimator([parts["1"]], stages=given).estimate([*views, *views_of(root, "eye2")])
    assert np.array_equal(found.pose, truth)
    assert fused == [[30, 200]]


def test_the_cache_goes_by_content_and_survives_damage(tmp_path):
    fresh = aspects_of(model_of(PARTS["nut"]), tmp_path)
    (file,) = tmp_path.iterdir()
    written = file.stat().st_mtime_ns
    aspects_of(model_of(pg.Part("renamed", PARTS["nut"].mesh)), tmp_path)
    assert file.stat().st_mtime_ns == written
    file.write_bytes(file.read_bytes()[:1000])
    assert np.array_equal(aspects_of(model_of(PARTS["nut"]), tmp_path).outlines, fresh.outlines)
    aspects_of(model_of(PARTS["tee"]), tmp_path)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("name", ["gear", "capsule", "bushing"])
def test_symmetric_poses_count_as_one(name):
    symmetry, pose = PARTS[name].symmetry, make_poses(rotation_from_vector([1, 0.3, 0]), [0, 0, 900])
    alike = pose @ symmetry.branches @ (symmetry.turn(np.array(0.7)) if len(symmetry.axes) else np.eye(4))
    tipped = make_poses(rotation_from_vector([0.5, 0.3, 0]), [0, 0, 900])
    shape, poses = PARTS[name].shape, np.array([pose, *alike, tipped])
    assert distinct_poses(symmetry, shape.centre, shape.radius, poses, 0.1, 9).tolist() == [0, len(alike) + 1]


def test_the_command_reads_no_labels_and_feeds_evaluate_and_score(root, parts, tmp_path, command):
    blind = shutil.copytree(root, tmp_path / "blind", ignore=shutil.ignore_patterns("scene_gt*", "mask*"))
    out = tmp_path / "found.csv"
    assert command("estimate", "--dataset", blind, "--sensors", "scan,eye", out=out).status == 0
    found = pg.read_bop_results(out)
    assert_all_found(root, "scan", parts, found.part, found.poses)
    assert (
        command("evaluate", out, "--dataset", root, "--sensor", "scan", "--no-report").summary["overall"]["recall"] == 1
    )
    assert (
        command("score", out, "--dataset", root, "--sensor", "scan", "--no-report").summary["scores"]["bop25_mAP"] > 0.9
    )
    command("estimate", "--dataset", blind, "--objects", 7).assert_refused("no mesh for 7")
    command("estimate", "--dataset", blind, "--sensors", "ear").assert_refused("ear", "eye1")
    command("estimate", "--dataset", blind, "--fusion", "best").assert_refused("mertens")
    command("estimate", "--dataset", tmp_path).assert_refused("--calibration")


def test_plain_folders_are_read_with_a_calibration(root, parts, tmp_path, command):
    scan, eye = views_of(root, "scan", "eye2")
    cameras = {
        name: {
            "width": view.camera.width,
            "height": view.camera.height,
            "camera_matrix": view.camera.matrix.tolist(),
            "distortion": view.camera.distortion.tolist(),
            "camera_from_first_mm": (view.camera_from_world @ invert(scan.camera_from_world)).tolist(),
        }
        for name, view in (("top", scan), ("side", eye))
    }
    (tmp_path / "cameras.json").write_text(json.dumps(cameras))
    copies = {"gray_scan/000000": "top", "depth_scan/000000": "top/depth", "exposures_eye2/000000_30000": "side/30ms"}
    for source, folder in copies.items():
        (tmp_path / folder).mkdir(parents=True)
        shutil.copy(root / f"test/000000/{source}.png", tmp_path / folder / "shot 07.png")
    words = "estimate", "--dataset", tmp_path, "--calibration", tmp_path, "--parts", root.parent / "cad"
    command(*words).assert_refused("--depth-scale")
    found = pg.read_estimates(command(*words, "--depth-scale", 0.1, out=tmp_path / "found.csv").folder)
    assert set(found.frames) == {"7"}
    assert_all_found(
        root, "scan", parts, [{"clamp": 1, "tee": 2}[name] for name in found.parts], found.camera_from_part
    )


def test_a_native_set_gives_exposures_and_depth_in_millimetres(tmp_path, command):
    write_ipd(tmp_path, pg.simulate_cell(instances=1, frames=3), cameras=("000", "21095966"), labels=False)
    for folder in tmp_path.glob("set/test/*/*"):
        (folder / "scene_camera.json").write_text('{"0": {"cam_K": [60, 0, 32, 0, 60, 24, 0, 0, 1]}}')
    for name, level in {"000/depth/000000": 17500, "21095966/rgb/0_1000": 5, "21095966/rgb/0_30000": 150}.items():
        (path := tmp_path / f"set/test/000001/{name}.png").parent.mkdir(exist_ok=True)
        cv2.imwrite(str(path), np.full((48, 64), level, np.uint16))
    ((scan, flir),) = open_dataset(tmp_path / "set", None).captures(["Photoneo", "flir"]).views.values()
    assert scan.images["depth"]()[0, 0] == pytest.approx(1750)
    assert (sorted(flir.exposures), flir.is_mosaic) == ([1, 30], True)
    done = command("estimate", "--dataset", tmp_path / "set", "--objects", "bracket", out=tmp_path / "found.csv")
    assert "Found 0 poses in 1 capture" in done.out


def test_a_family_name_stands_for_its_numbered_sensors(tmp_path):
    assert choose_sensors(["b", "a"], ["a", "a1", "b10", "b2", "bc"], tmp_path) == ["b2", "b10", "a"]


def test_a_mesh_in_metres_is_refused():
    mesh = PARTS["tee"].mesh
    with pytest.raises(pg.InputError, match="part_units"):
        pg.Estimator([pg.Part("tee", pg.Mesh(mesh.vertices / 1000, mesh.faces))])


def test_six_real_brackets_are_found_in_a_wire_basket(data):
    dataset, part = pg.BopDataset(data / "ipd", "val"), pg.read_parts(data / "ipd/models", ["18"])["18"]
    poses = np.array([each.pose for each in pg.Estimator([part]).estimate([dataset.view((0, 3), "photoneo")])])
    labels = dataset.labels([(0, 3)], "photoneo").poses
    assert len(poses) <= 8
    assert pg.mvd(part.mesh, poses, labels[:, None], part.symmetry).min(axis=1).max() < 6
