import json

import cv2
import numpy as np
import pytest
import yaml
from calibrate.test_calibrate import pattern
from helpers import findings

import posegauge as pg
from posegauge.calibrate.board_scale import measure_board_scale
from posegauge.formats.cameras.building import camera_in, fitted_to
from posegauge.formats.cameras.intrinsics import read_intrinsics
from posegauge.formats.tables.writing import robot_csv
from posegauge.geometry.poses import invert, length, make_poses, rotation_from_vector, scale_translation
from posegauge.imaging.undistortion import undistorted
from posegauge.simulate import parts as shapes

K = [[610.0, 0, 322], [0, 609, 243], [0, 0, 1]]
NAMED = {"fx": 610, "fy": 609, "cx": 322, "cy": 243}
TERMS = [-0.12, 0.05, 0.001, -0.002, 0.01]
NAMED_TERMS = dict(zip(("k1", "k2", "p1", "p2", "k3"), TERMS, strict=True))
RATIONAL = [0.5, -2.6, 0.001, -0.0003, 1.5, 0.38, -2.4, 1.4]
FISHEYE = [0.03, -0.01, 0.002, 0.001]
GRIPPER_FROM_CAMERA = make_poses(rotation_from_vector([0.1, 0, 1]), (40, -60, 80))
POINTS = np.random.default_rng(0).uniform((-250, -190, 500), (250, 190, 700), (50, 3))


def saved(tmp_path, document, name="camera.json"):
    (tmp_path / name).write_text(json.dumps(document) if name.endswith("json") else yaml.safe_dump(document))
    return str(tmp_path / name)


@pytest.mark.parametrize("terms", [TERMS, RATIONAL, [*RATIONAL, 0.01, -0.02, 0.005, 0.003], FISHEYE, [0, 0, 0, 0]])
def test_each_lens_projects_like_opencv_and_back(terms):
    is_fisheye, still = len(terms) == 4, np.zeros(3)
    camera = pg.Camera(K, 640, 480, terms, is_fisheye)
    project = cv2.fisheye.projectPoints if is_fisheye else cv2.projectPoints
    pixels = project(POINTS[:, None], still, still, np.array(K), np.array(terms, float))[0].reshape(-1, 2)
    assert camera.project(POINTS) == pytest.approx(pixels, abs=1e-6)
    assert camera.rays(pixels) * POINTS[:, 2:] == pytest.approx(POINTS, abs=1e-3)
    assert camera.cropped(10, 20, 99, 99).scaled(0.5).project(POINTS) == pytest.approx((pixels - (10.5, 20.5)) / 2)


@pytest.mark.parametrize(("terms", "skew"), [(RATIONAL, 0), (FISHEYE, 0), (TERMS, 4)])
def test_undistorted_images_are_the_pinholes(terms, skew):
    camera = pg.Camera(K + skew * np.eye(9)[1].reshape(3, 3), 640, 480, terms, len(terms) == 4)
    places = np.stack(np.meshgrid(np.arange(640.0), np.arange(480.0)), axis=-1)
    sources = undistorted([places.astype(np.float32)], camera)[0]
    assert np.abs(sources - camera.project(camera.pinhole.rays(places)))[60:-60, 60:-60].max() < 0.05


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([np.transpose(K)], "transposed"),
        ([np.multiply(K, [1, 1, np.nan])], "finite"),
        ([np.multiply(K, [-1, 1, 1])], "focal length"),
        ([np.add(K, 50 * np.eye(9)[1].reshape(3, 3))], "skew"),
        ([np.multiply(K, 2)], "not a camera"),
        ([K, 640], "size"),
        ([K, 640, 480, [np.inf]], "finite"),
        ([K, 640, 480, [0.01] * 14], "14 distortion terms"),
    ],
)
def test_a_camera_checks_itself(arguments, cause):
    with pytest.raises(pg.InputError, match=cause):
        pg.Camera(*arguments)


@pytest.mark.parametrize("name", ["camera.json", "camera.yaml"])
@pytest.mark.parametrize(
    ("document", "terms"),
    [
        ({"width": 640, "height": 480, "intrinsic_matrix": np.ravel(K, "F").tolist()}, []),
        ({"camera_matrix": K, "coeffs": TERMS}, TERMS),
        ({"camera_matrix": K, "distortion": NAMED_TERMS}, TERMS),
        ({"K": K, "D": [TERMS], "model": "acA1300", "lens": "8 mm", "working_distance": 500}, TERMS),
        ({"mtx": K, "dist": TERMS, "rotation": [0, 0, 0.6, 0.8], "per_view_errors": [0.1] * 5}, TERMS),
        ({"K": K, **{f"dist_{term}": value for term, value in NAMED_TERMS.items()}}, TERMS),
        ({f"Camera.{key}": value for key, value in (NAMED | NAMED_TERMS).items()}, TERMS),
        ({"CameraMatrix": NAMED, "Distortion": {key.upper(): value for key, value in NAMED_TERMS.items()}}, TERMS),
        ({"K": K, "distortion_model": "rational_polynomial", "D": RATIONAL}, RATIONAL),
        ({"K": K, "dist": [*TERMS, *[0] * 9], "fisheye_model": 0}, TERMS),
        ({"intrinsics": list(NAMED.values()), "distortion_model": "radtan", "distortion_coeffs": TERMS[:4]}, TERMS[:4]),
        ({**NAMED, "model": "distortion.inverse_brown_conrady", "coeffs": [0] * 5}, []),
        ({"cam_model": {"projection_model_type": "PinholePlane", "projection_params": list(NAMED.values())}}, []),
    ],
)
def test_each_tools_file_gives_its_camera(tmp_path, name, document, terms):
    camera = read_intrinsics(saved(tmp_path, document, name))
    assert (camera.matrix.tolist(), np.trim_zeros(camera.distortion).tolist(), camera.is_fisheye) == (K, terms, False)


@pytest.mark.parametrize(
    "lens",
    [
        {"distortion_model": "equidistant", "D": FISHEYE},
        {"camera_model": "pinhole", "distortion_model": "equi", "distortion_coeffs": [*FISHEYE, 0]},
        {"fisheye_model": 1, "distortion_coefficients": {"rows": 4, "cols": 1, "data": FISHEYE}},
        {"camera_model": "OPENCV_FISHEYE", **dict(zip(("k1", "k2", "k3", "k4"), FISHEYE, strict=True))},
        {"distortion": {"type": "fisheye", "coefficients": FISHEYE}},
    ],
)
def test_a_fisheye_is_read_as_one(tmp_path, lens):
    camera = read_intrinsics(saved(tmp_path, {"K": K} | lens, "camera.yaml"))
    assert (camera.distortion.tolist(), camera.is_fisheye) == (FISHEYE, True)


@pytest.mark.parametrize(
    ("lens", "cause"),
    [
        ({"D": FISHEYE}, "fisheye"),
        ({"k1": 0.03, "k2": 0.01, "k3": 0.002, "k4": 0}, "fisheye"),
        ({"radial": [-0.1, 0.05], "tangential": [0, 0]}, "`radial`"),
        ({"params": TERMS}, "`params`"),
        ({"k": TERMS, "dist": TERMS}, "`k`"),
        ({"k1": "-0,12"}, "`k1`"),
        ({"distData": TERMS}, "`distData`"),
        ({"kappa": -1500}, "`kappa`"),
        ({"dist": "-0.12 0.05 0 0 0"}, "`dist`"),
        ({"dist": [-0.12, None, 0, 0, 0]}, "`dist`"),
        ({"dist": [-0.12, 0.05, 0.01]}, "3 terms"),
        ({"dist": TERMS, "k1": 0.3}, "different sets"),
        ({"dist": TERMS, "model": "inverse_brown_conrady"}, "inverse_brown_conrady"),
        ({"dist": TERMS, "camera_model": "omni"}, "omni"),
        ({"dist": [0] * 5, "distortion_model": "warp"}, "warp"),
        ({"cam_model": {"projection_model_type": "CameraModelType.FISHEYE624", "projection_params": [9] * 15}}, "624"),
        ({"right": {"K": np.add(K, np.diag([5, 5, 0])).tolist()}}, "2 camera matrices"),
    ],
)
def test_a_lens_in_doubt_is_refused_and_never_ignored(tmp_path, lens, cause):
    with pytest.raises(pg.InputError, match=f"camera.json.*{cause}"):
        read_intrinsics(saved(tmp_path, {"K": K} | lens))


def test_a_name_picks_a_camera_and_keeps_what_all_share():
    document = {"distortion_model": "equidistant", "a": {"K": K, "D": FISHEYE}, "b": {"K": K, "D": [0.2, 0, 0, 0]}}
    camera = camera_in(document, "rig.json", "a")
    assert (camera.distortion.tolist(), camera.is_fisheye) == (FISHEYE, True)


@pytest.mark.parametrize(
    "size",
    [
        {"image_width": 640, "image_height": 480, "board": {"width": 9, "height": 6}},
        {"resolution": [640, 480]},
        {"image_shape": [480, 640]},
        {"resolution": {"width": 640, "height": 480}},
        {},
    ],
)
@pytest.mark.parametrize("shape", [(960, 1280), (600, 800), (240, 320), (480, 848)])
def test_intrinsics_of_another_size_are_refused(size, shape):
    camera = camera_in({"K": K} | size, "camera.json")
    assert (camera.width, fitted_to(camera, (480, 640), "camera.json").width) == (640 if size else 0, 640)
    with pytest.raises(pg.InputError, match=f"camera.json.* 64. x 48. .*{shape[1]} x {shape[0]}"):
        fitted_to(camera, shape, "camera.json")


def test_a_stated_size_allows_any_principal_point():
    assert fitted_to(pg.Camera(K, 340, 260), (260, 340), "crop.json").matrix.tolist() == K


def photographed(folder, camera):
    """Photographs of a board of 25 mm squares from a camera on a robot, and the arguments of `calibrate`."""
    views = pg.plan_capture(pg.WorkVolume((0, 0, 420), (100, 60, 100)), 9).base_from_gripper
    rays, printed = (
        camera.rays(np.stack(np.meshgrid(np.arange(640.0), np.arange(480.0)), axis=-1)),
        pattern("chessboard:8x5"),
    )
    (folder / "photos").mkdir()
    for frame, board_from_camera in enumerate(invert(views)):
        turned = rays @ board_from_camera[:3, :3].T
        hits = board_from_camera[:3, 3] - turned * board_from_camera[2, 3] / turned[..., 2:]
        places = (4 * hits[..., :2] + (np.array(printed.shape[::-1]) - 1) / 2).astype(np.float32)
        image = cv2.remap(printed, places, None, cv2.INTER_LINEAR, borderValue=128)
        cv2.imwrite(str(folder / f"photos/{frame}.png"), image.astype(np.uint8))
    (folder / "robot.csv").write_bytes(robot_csv(pg.RobotLog(range(9), invert(GRIPPER_FROM_CAMERA @ views))))
    return ["calibrate", folder / "photos", "--robot", folder / "robot.csv", "--camera-on-robot", "--no-report"]


@pytest.mark.parametrize(("model", "terms"), [("equidistant", FISHEYE), ("rational_polynomial", RATIONAL)])
def test_calibrating_through_other_lenses_gives_the_hand_eye_transform(tmp_path, command, model, terms):
    document = {"camera_matrix": K, "distortion_model": model, "distortion_coefficients": terms}
    camera = camera_in(document, "camera")
    words = [*photographed(tmp_path, camera), "--board", "chessboard:8x5:25", "--intrinsics"]
    done = command(*words, saved(tmp_path, document))
    assert length((done.summary["hand_eye"]["matrix"] - GRIPPER_FROM_CAMERA)[:3, 3]) < 0.5
    written = read_intrinsics(str(done.folder / "cameras.json"))
    assert written.project(POINTS) == pytest.approx(camera.project(POINTS))
    other = saved(tmp_path, document | {"image_width": 1280, "image_height": 960}, "other.yaml")
    command(*words, other).assert_refused("other.yaml", "1280 x 960", "640 x 480")


def test_a_wrong_square_size_is_named_with_the_true_one(tmp_path, command):
    words = [*photographed(tmp_path, pg.Camera(K)), "--intrinsics", "610,609,322,243", "--board"]
    for size in (44, 24, 25.4, 1):
        command(*words, f"chessboard:8x5:{size}").assert_refused("--board", "square is about 25 mm")
    assert "board_size" not in findings(command(*words, "chessboard:8x5:25").summary)
    noted = findings(command(*words, "chessboard:8x5:24", "--no-diagnose").summary)["board_size"]
    assert noted["size_mm"] == pytest.approx(25, abs=0.05)


@pytest.mark.parametrize("factor", [0.5, 0.96, 1, 2.5])
def test_the_size_is_measured_through_outliers_and_a_symmetric_board(factor):
    symmetry = pg.Symmetry.cyclic(2)
    for seed in range(4):
        faults = pg.Faults(0.3, 0.1, outlier_rate=0.15)
        cell = pg.simulate_cell([shapes.bracket()], faults, instances=1, frames=15, camera_on_robot=seed % 2, seed=seed)
        seen = scale_translation(cell.estimates.camera_from_part, 1 / factor) @ symmetry.branches[np.arange(15) % 2]
        robot = invert(cell.robot.base_from_gripper) if seed % 2 else cell.robot.base_from_gripper
        scale = measure_board_scale(seen, robot, symmetry)
        assert (scale.factor, scale.is_wrong) == (pytest.approx(factor, abs=scale.margin), factor != 1)
        assert measure_board_scale(seen, invert(robot), symmetry) is None
        assert factor != 1 or measure_board_scale(seen, scale_translation(robot, 1e-3), symmetry) is None
