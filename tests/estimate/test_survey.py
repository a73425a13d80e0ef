"""The reference from a run's own images, through the commands, on a small simulated set."""

import json
import shutil

import numpy as np
import pytest
import trimesh
from helpers import findings

import posegauge as pg
from posegauge.estimate.survey.roll_call import Proposal
from posegauge.estimate.survey.scouting import Scouting
from posegauge.evaluate.images.bias import _bias
from posegauge.evaluate.images.findings import NOTHING_PLACED
from posegauge.formats.meshes.reading import stl_bytes
from posegauge.formats.tables.writing import estimates_csv, hand_eye_csv, robot_csv
from posegauge.geometry.poses import invert, make_poses, rotation_from_vector, turn_about
from posegauge.model.survey import CarrierSurvey, Placings, Surveyed
from posegauge.raycast.silhouettes import PartRenderer, whole_image
from posegauge.simulate.catalogue import built_in_parts

FRAMES = 12
RIG = """distance_mm = 700
exposures_ms = [5, 40]
[sensors]
top = { kind = "gray", width = 560, height = 420, focal_px = 900, position_mm = [0, 0, 0] }
"""


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """The set, with its labels spoilt so that nothing can read them, and the true poses."""
    folder = tmp_path_factory.mktemp("survey")
    (folder / "parts").mkdir()
    (folder / "rig.toml").write_text(RIG)
    for number, part in enumerate(built_in_parts(["bracket", "clamp"]), 1):
        (folder / "parts" / f"{number}.stl").write_bytes(stl_bytes(part.mesh))
    session = pg.simulate_dataset(
        folder / "set",
        parts=folder / "parts",
        material="plastic",
        rig=folder / "rig.toml",
        frames=FRAMES,
        instances=2,
        errors=pg.CellErrors(robot_mm=0.1, hand_eye_mm=1),
        seed=4,
    )
    (folder / "set/test/000000/scene_gt_top.json").write_text("spoilt")
    sensor = session.rig.sensors[0]
    return folder / "set", session, np.array([session.camera_from_part(frame, sensor) for frame in range(FRAMES)])


@pytest.fixture
def searched(scene, monkeypatch):
    """The estimator has its own tests and is slow, so here it finds each part 2 mm off, and a ghost on the wires."""
    _, session, truth = scene
    poses = invert(session.base_from_gripper[0]) @ session.base_from_camera(session.rig.sensors[0]) @ truth[0]
    found = [Proposal(kind, make_poses(None, (2, 0, 0)) @ pose) for kind, pose in enumerate(poses)]
    ghost = Proposal(1, make_poses(None, (0, 150, 0)) @ poses[1], 0.99)
    monkeypatch.setattr(Scouting, "_search", lambda *_: [*found, ghost])


def write_estimates(path, poses):
    """With noise that adds nothing to a part's bias."""
    shifts = np.random.default_rng(0).normal(0, 0.1, (*poses.shape[:2], 3))
    noise = make_poses(None, shifts - shifts.mean(axis=0))
    count = poses.shape[1]
    estimates = pg.Estimates(
        np.repeat(range(FRAMES), count), [1, 2][:count] * FRAMES, (poses @ noise).reshape(-1, 4, 4)
    )
    path.write_bytes(estimates_csv(estimates))
    return path


def test_simulated_errors_enter_the_cell_file_alone(scene):
    root, session, _ = scene
    cell = json.loads((root / "test/000000/scene_cell.json").read_text())
    error = invert(session.base_from_camera(session.rig.sensors[0])) @ np.reshape(cell["hand_eye"]["top"], (4, 4))
    logged = np.reshape([frame["base_from_gripper"] for frame in cell["frames"].values()], (-1, 4, 4))
    assert np.linalg.norm(error[:3, 3]) == pytest.approx(1)
    assert (logged - session.base_from_gripper)[:, :3, 3].std() == pytest.approx(0.1, rel=0.3)


@pytest.mark.usefixtures("searched")
def test_a_good_part_passes_and_a_biased_one_fails(scene, command, tmp_path):
    root, _, truth = scene
    estimates = write_estimates(tmp_path / "poses.csv", truth @ make_poses(None, [[0, 8, 0], [0, 0, 0]]))
    summary = command(
        "evaluate",
        estimates,
        "--dataset",
        root,
        "--reference",
        "images",
        "--expect",
        "1=1",
        "2=1",
        "--recall",
        0.5,
        "--tolerance",
        4,
        "--no-report",
    ).summary
    biased, good = summary["parts"]["1"], summary["parts"]["2"]
    assert (summary["basis"], good["verdict"]["outcome"], biased["verdict"]["outcome"]) == ("images", "pass", "fail")
    assert biased["mvd_mm"]["mean_interval"][0] < 8 < biased["mvd_mm"]["mean_interval"][1]
    assert summary["images"]["bias"]["1"]["shift_mm"] == pytest.approx([0, 8, 0], abs=0.2)
    assert np.array(summary["images"]["bias"]["1"]["correction"])[:3, 3] == pytest.approx([0, -8, 0], abs=0.2)
    # No calibration removes that bias, so the budget can promise only the good part's poses.
    assert {each["within_tolerance"] for each in summary["budget"]["remedies"]} == {0.5}
    assert "budget_partial" in {each["kind"] for each in summary["findings"]}


@pytest.mark.usefixtures("searched")
def test_labels_mend_a_flip_and_hold_a_part_that_was_never_found(scene, command, tmp_path):
    root, session, truth = scene
    flip = turn_about(rotation_from_vector([np.pi, 0, 0]), session.parts[0].shape.centre)
    estimates, out = write_estimates(tmp_path / "poses.csv", truth[:, :1] @ flip), tmp_path / "labels"
    summary = command("label", estimates, "--dataset", root, "--reference", "images", out=out).summary
    assert {"constant_flip", "never_found"} <= set(findings(summary))
    dataset = pg.BopDataset(out)
    assert dataset.view((0, 0), "").images["gray"]().shape == (420, 560)
    labels = dataset.labels(dataset.images(""), "")
    for number, part in enumerate(session.parts):
        assert pg.mvd(part.mesh, labels.poses[labels.part == number + 1], truth[:, number], part.symmetry).mean() < 0.3


def test_labels_come_with_the_pictures_of_every_camera_and_make_up_for_its_extrinsics(command, tmp_path, monkeypatch):
    monkeypatch.setattr(Scouting, "_search", lambda *_: [])
    side = 'side = { kind = "gray", width = 480, height = 400, focal_px = 800, position_mm = [200, 0, 0] }'
    (tmp_path / "rig.toml").write_text(RIG + side)
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/1.stl").write_bytes(stl_bytes(built_in_parts(["bracket"])[0].mesh))
    setting = {"parts": tmp_path / "parts", "material": "plastic", "rig": tmp_path / "rig.toml", "seed": 4}
    errors = pg.CellErrors(extrinsics_mm=1.5)
    session = pg.simulate_dataset(tmp_path / "set", **setting, frames=FRAMES, instances=1, errors=errors)
    truths = np.array([[session.camera_from_part(n, each) for n in range(FRAMES)] for each in session.rig.sensors])
    estimates, out = write_estimates(tmp_path / "poses.csv", truths[0]), tmp_path / "labels"
    command("label", estimates, "--dataset", tmp_path / "set", "--reference", "images", out=out)
    dataset = pg.BopDataset(out)
    assert len(dataset.images("")) == 2 * FRAMES
    for number, (sensor, truth) in enumerate(zip(session.rig.sensors, truths, strict=True)):
        assert dataset.view((number, 0), "").images["gray"]().shape == (sensor.camera.height, sensor.camera.width)
        labels = dataset.labels([(number, frame) for frame in range(FRAMES)], "")
        assert pg.mvd(session.parts[0].mesh, labels.poses, truth[:, 0]).mean() < 0.4


@pytest.mark.usefixtures("searched")
def test_a_search_that_finds_everything_does_not_replace_the_counts(scene, command, tmp_path):
    words = bag_of(scene, scene[2], tmp_path / "run", "eye", delay=0)
    options = "--reference", "images", "--recall", 0.5, "--tolerance", 3, "--no-report"
    summary = command("evaluate", *words, *options).summary
    assert summary["verdict"]["outcome"] == "undecided"
    (limit,) = summary["verdict"]["limits"]
    assert "--expect 1=1 2=1" in limit["text"]


@pytest.mark.parametrize(
    ("is_faint", "count", "misses", "outcome"),
    [(True, 1, 0, "pass"), (False, 1, 0, "undecided"), (True, None, 0, "undecided"), (True, 2, 12, "fail")],
)
def test_a_find_of_the_search_alone_is_a_miss_only_within_the_count(scene, is_faint, count, misses, outcome):
    _, session, truth = scene
    part, camera = session.parts[0], session.base_from_camera(session.rig.sensors[0])

    def surveyor(guess):
        poses = np.array([guess.carrier_from_part[0], make_poses(None, (0, 150, 0)) @ guess.carrier_from_part[0]])
        entries = [Surveyed(0, poses[0], 0, 0.6, True), Surveyed(0, poses[1], None, 0.4, True, is_faint)]
        ones = np.ones((FRAMES, 2))
        seen = Placings((invert(camera) @ guess.mount_from_carrier)[:, None] @ poses, *[0.1 * ones] * 4)
        return CarrierSurvey(entries, seen, seen, invert(camera), ones, np.ones(FRAMES, bool), (0.1, 0.01))

    result = pg.evaluate_poses(
        pg.Estimates(range(FRAMES), [part.name] * FRAMES, truth[:, 0]),
        [part],
        robot=pg.RobotLog(range(FRAMES), session.base_from_gripper),
        hand_eye=camera,
        reference=surveyor,
        options=pg.Options(
            pg.Requirement(recall=0.6 if misses == 0 else 0.9), expect={part.name: count} if count else {}
        ),
    )
    assert (result.errors["status"] == "missed").sum() == misses
    assert result.summary["verdict"]["outcome"] == outcome
    assert ("further_instance" in findings(result.summary)) == (misses == 0)


@pytest.mark.parametrize(("fits_mesh", "outcome"), [(True, "pass"), (False, "undecided")])
def test_a_misfit_whose_slip_was_not_sought_passes_neither_itself_nor_through_its_labels(scene, fits_mesh, outcome):
    _, session, truth = scene
    part, camera = session.parts[0], session.base_from_camera(session.rig.sensors[0])

    def surveyor(guess):
        ones = np.ones((FRAMES, 1))
        seen = Placings(truth[:, :1], *[0.1 * ones] * 4)
        entry = Surveyed(0, guess.carrier_from_part[0], 0, 0.6, is_placed=True, growth=0.01, fits_mesh=fits_mesh)
        return CarrierSurvey([entry], seen, seen, invert(camera), ones, np.ones(FRAMES, bool), (0.1, 0.01))

    run = pg.Estimates(range(FRAMES), [part.name] * FRAMES, make_poses(None, (0.1, 0, 0)) @ truth[:, 0]), [part]
    cell = {"robot": pg.RobotLog(range(FRAMES), session.base_from_gripper), "hand_eye": camera}
    for grasp in ("cad", "taught"):
        options = pg.Options(pg.Requirement(recall=0.5), expect={part.name: 1}, grasp=grasp)
        labels = pg.make_labels(*run, **cell, reference=surveyor, options=options).labels
        for given in ({**cell, "reference": surveyor}, {"labels": labels}):
            assert pg.evaluate_poses(*run, **given, options=options).summary["verdict"]["outcome"] == outcome


def test_an_instance_with_estimates_is_not_called_never_found(scene):
    _, session, truth = scene
    camera, names = session.base_from_camera(session.rig.sensors[0]), [part.name for part in session.parts]

    def surveyor(guess):
        poses, ones = invert(invert(camera) @ guess.mount_from_carrier[0]) @ truth[0], np.ones((FRAMES, 2))
        seen = Placings(truth, *[0.1 * ones] * 4)
        entries = [Surveyed(kind, pose, None, 0.6, is_placed=True) for kind, pose in enumerate(poses)]
        return CarrierSurvey(entries, seen, seen, invert(camera), ones, np.ones(FRAMES, bool), (0.1, 0.01))

    summary = pg.evaluate_poses(
        pg.Estimates(range(FRAMES), [names[0]] * FRAMES, truth[:, 0]),
        session.parts,
        robot=pg.RobotLog(range(FRAMES), session.base_from_gripper),
        hand_eye=camera,
        reference=surveyor,
    ).summary
    assert [each["part"] for each in summary["findings"] if each["kind"] == "never_found"] == names[1:]


def test_an_instance_that_is_not_placed_leaves_the_error_without_an_upper_end(scene):
    _, session, truth = scene
    camera, names = session.base_from_camera(session.rig.sensors[0]), [part.name for part in session.parts]

    def surveyor(guess):
        poses, ones = guess.carrier_from_part, np.ones((FRAMES, 1))
        seen = Placings((invert(camera) @ guess.mount_from_carrier)[:, None] @ poses[:1], *[0.1 * ones] * 4)
        entries = [Surveyed(0, poses[0], 0, 0.6, is_placed=True), Surveyed(1, poses[1], 1, 0.1)]
        return CarrierSurvey(entries, seen, seen, invert(camera), ones, np.ones(FRAMES, bool), (0.1, 0.01))

    summary = pg.evaluate_poses(
        pg.Estimates(np.repeat(range(FRAMES), 2), names * FRAMES, truth.reshape(-1, 4, 4)),
        session.parts,
        robot=pg.RobotLog(range(FRAMES), session.base_from_gripper),
        hand_eye=camera,
        reference=surveyor,
    ).summary
    figures = *(summary["parts"][name] for name in names), summary["overall"]
    assert [each["mvd_mm"]["mean_interval"][1] is None for each in figures] == [False, True, True]


def test_a_flip_that_the_images_cannot_tell_comes_with_the_declaration_that_settles_it(scene, tmp_path):
    _, session, truth = scene
    camera = session.base_from_camera(session.rig.sensors[0])
    body, pip = trimesh.creation.box((80, 40, 20)), trimesh.creation.box((6, 6, 8), make_poses(None, (25, 0, 10)))
    (body + pip).export(tmp_path / "block.stl")
    half_turn = make_poses(rotation_from_vector([0, 0, np.pi]), (0, 0, 0))

    def surveyor(guess):
        pose, ones = guess.carrier_from_part[0], np.ones((FRAMES, 1))
        seen = Placings(truth[:, :1], *[0.1 * ones] * 4)
        entry = Surveyed(0, pose, 0, 0.6, is_placed=True, rival=Surveyed(0, pose @ half_turn, None, 0.6))
        return CarrierSurvey([entry], seen, seen, invert(camera), ones, np.ones(FRAMES, bool), (0.1, 0.01))

    part = pg.read_parts(tmp_path)["block"]
    summary = pg.evaluate_poses(
        pg.Estimates(range(FRAMES), ["block"] * FRAMES, truth[:, 0]),
        [part],
        robot=pg.RobotLog(range(FRAMES), session.base_from_gripper),
        hand_eye=camera,
        reference=surveyor,
    ).summary
    (tmp_path / "block_symm.json").write_text(findings(summary)["instance_ambiguous"]["text"].splitlines()[-1])
    poses = np.eye(4)[None], half_turn[None]
    before, after = (pg.mvd(part.mesh, *poses, each.symmetry) for each in (part, pg.read_parts(tmp_path)["block"]))
    assert after < 0.5 < 50 < before


@pytest.mark.parametrize(
    ("limits", "outcome"),
    [
        ("point_mm = [0, 0, 10]\nradial_mm = 1\ntilt_deg = 2", "pass"),
        ("point_mm = [25, 0, 10]\nradial_mm = 1\ntilt_deg = 2", "undecided"),
        ("point_mm = [0, 0, 10]\nradial_mm = 1\nrz_deg = 100", "undecided"),
        ("mvd_mm = 3", "undecided"),
    ],
)
def test_turns_that_the_images_cannot_tell_prevent_a_pass_only_if_one_matters(scene, tmp_path, limits, outcome):
    _, session, truth = scene
    part, camera = session.parts[0], session.base_from_camera(session.rig.sensors[0])
    moves = tuple(make_poses(rotation_from_vector([(0, 0, np.pi / 2), (0, 0, np.pi)])))

    def surveyor(guess):
        pose, ones = guess.carrier_from_part[0], np.ones((FRAMES, 1))
        seen, rival = Placings(truth[:, :1], *[0.1 * ones] * 4), Surveyed(0, pose @ moves[0], None, 0.6)
        entry = Surveyed(0, pose, 0, 0.6, is_placed=True, rival=rival, rival_moves=moves)
        return CarrierSurvey([entry], seen, seen, invert(camera), ones, np.ones(FRAMES, bool), (0.1, 0.01))

    (tmp_path / "spec.toml").write_text(f'recall = 0.5\n[parts."*"]\n{limits}')
    summary = pg.evaluate_poses(
        pg.Estimates(range(FRAMES), [part.name] * FRAMES, make_poses(None, (0.1, 0, 0)) @ truth[:, 0]),
        [part],
        robot=pg.RobotLog(range(FRAMES), session.base_from_gripper),
        hand_eye=camera,
        reference=surveyor,
        options=pg.Options(
            pg.Requirement(recall=0.5, spec=pg.read_spec(tmp_path / "spec.toml")), expect={part.name: 1}
        ),
    ).summary
    assert (summary["verdict"]["outcome"], "instance_ambiguous" in findings(summary)) == (outcome, True)


def test_the_references_noise_stays_out_of_the_mean_and_in_the_verdict(scene):
    _, session, truth = scene
    camera, part = session.base_from_camera(session.rig.sensors[0]), session.parts[0]

    def surveyor(guess):
        ones = np.ones((FRAMES, 1))
        seen = Placings(make_poses(None, (0, 0, 0.3)) @ truth[:, :1], 0.6 * ones, 0 * ones, 0.3 * ones, 0.3 * ones)
        entry = Surveyed(0, guess.carrier_from_part[0], 0, 0.6, is_placed=True)
        return CarrierSurvey([entry], seen, seen, invert(camera), ones, np.ones(FRAMES, bool), (0.1, 0.01))

    result = pg.evaluate_poses(
        pg.Estimates(range(FRAMES), [part.name] * FRAMES, make_poses(None, (0.4, 0, 0)) @ truth[:, 0]),
        [part],
        robot=pg.RobotLog(range(FRAMES), session.base_from_gripper),
        hand_eye=camera,
        reference=surveyor,
        options=pg.Options(pg.Requirement(tolerance_mm=1.05, recall=0.5), expect={part.name: 1}),
    )
    assert result.summary["overall"]["mvd_mm"]["mean"] == pytest.approx(0.4)
    assert result.errors["mvd_mm"].to_numpy() == pytest.approx(0.5)
    assert result.summary["verdict"]["outcome"] == "undecided"


@pytest.mark.parametrize(("shift_mm", "turn", "mean"), [(10, 0, 10), (25, 0, 25), (0, np.pi, None)])
def test_a_bias_beyond_the_gate_is_read_and_a_flip_stays_wrong(scene, shift_mm, turn, mean):
    _, session, truth = scene
    camera, part = session.base_from_camera(session.rig.sensors[0]), session.parts[0]

    def surveyor(guess):
        ones = np.ones((FRAMES, 1))
        seen = Placings(truth[:, :1], 0.1 * ones, 0 * ones, 0.1 * ones, 0 * ones)
        entry = Surveyed(0, guess.carrier_from_part[0], 0, 0.6, is_placed=True)
        return CarrierSurvey([entry], seen, seen, invert(camera), ones, np.ones(FRAMES, bool), (0.1, 0.01))

    shifts = np.outer(shift_mm + 0.5 * (-1) ** np.arange(FRAMES), [1, 0, 0])
    errors = make_poses(None, shifts) @ turn_about(rotation_from_vector([turn, 0, 0]), part.shape.centre)
    summary = pg.evaluate_poses(
        pg.Estimates(range(FRAMES), [part.name] * FRAMES, truth[:, 0] @ errors),
        [part],
        robot=pg.RobotLog(range(FRAMES), session.base_from_gripper),
        hand_eye=camera,
        reference=surveyor,
        options=pg.Options(expect={part.name: 1}),
    ).summary
    assert summary["overall"]["mvd_mm"]["mean"] == pytest.approx(mean)
    assert (summary["verdict"]["outcome"], summary["overall"]["recall"]) == ("fail", 0.5 * (shift_mm == 10))


def test_one_flipped_instance_of_two_stays_out_of_the_parts_bias(scene):
    _, session, truth = scene
    part = session.parts[0]
    flip = turn_about(rotation_from_vector([np.pi, 0, 0]), part.shape.centre)
    errors = np.array([flip, make_poses(None, (2, 0, 0))] * (FRAMES // 2))
    bias = _bias(part, truth[: len(errors), 0] @ errors, truth[: len(errors), 0], 0.1)
    assert (bias["mvd_mm"], bias["poses"]) == (pytest.approx(2), FRAMES // 2)


def test_images_that_gave_no_reference_are_not_advised(scene):
    _, session, truth = scene
    result = pg.evaluate_poses(
        pg.Estimates(range(FRAMES), [session.parts[0].name] * FRAMES, truth[:, 0]),
        session.parts[:1],
        robot=pg.RobotLog(range(FRAMES), session.base_from_gripper),
        hand_eye=session.base_from_camera(session.rig.sensors[0]),
        reference=lambda _: None,
        options=pg.Options(pg.Requirement(recall=0.5), expect={session.parts[0].name: 1}),
    )
    verdict = result.summary["verdict"]
    assert verdict["outcome"] == "undecided"
    assert [each["text"] for each in verdict["limits"]] == [NOTHING_PLACED.text]


def depth_of(session, time):
    """In metres, and 2 mm too long."""
    sensor = session.rig.sensors[0]
    pose = invert(session.base_from_camera(sensor)) @ session.world_from_carrier[time]
    depth = PartRenderer(session.stage.mesh).render(sensor.camera, pose).depth_over(whole_image(sensor.camera))
    return np.where(np.isfinite(depth) & (depth > 0), (depth + 2) / 1000, np.nan).astype("<f4")


def bag_of(scene, poses, path, frame, delay, is_depth=False):
    """The camera runs on while the robot moves, and shows nothing then. Estimates are stamped `delay` late."""
    ros = pytest.importorskip("ros_cells")
    root, session, _ = scene
    cell, camera = json.loads((root / "test/000000/scene_cell.json").read_text()), session.rig.sensors[0].camera
    metres = np.ones((4, 4))
    metres[:3, 3] = 0.001
    hand_eye, link = np.reshape(cell["hand_eye"]["top"], (4, 4)) * metres, ros.pose((0, 90, 0), (0, 0.02, 0))
    fixed = ros.transform(None, "base_link", "link", hand_eye @ link), ros.transform(None, "link", "eye", invert(link))
    lens = {"header": ros.header(0, "eye"), "width": 560, "height": 420, "k": camera.matrix}
    messages = [ros.tf(-1, *fixed, topic="/tf_static"), ("/camera_info", "sensor_msgs/msg/CameraInfo", 0, lens)]
    own_from_camera = {"eye": np.eye(4), "link": invert(link), "base_link": hand_eye}[frame]
    for time, entry in enumerate(cell["frames"].values()):
        gripper = np.reshape(entry["base_from_gripper"], (4, 4)) * metres
        times = time + np.arange(-4, 5) / 10
        messages += [ros.tf(each, ros.transform(each, "base_link", "tool0", gripper)) for each in times]
        picture = pg.BopDataset(root).view((0, time), "top").images["gray"]()
        picture, encoding = (depth_of(session, time), "32FC1") if is_depth else (picture, "mono8")
        picture = picture.view(np.uint8)
        for stamp, pixels in ((time, picture), (time + 0.5, 0 * picture)):
            fields = {"header": ros.header(stamp, "eye"), "width": 560, "height": 420, "step": len(pixels[0])}
            messages.append(
                ("/image", "sensor_msgs/msg/Image", stamp, {**fields, "encoding": encoding, "data": pixels})
            )
        for part, pose in enumerate(own_from_camera @ (poses[time] * metres), 1):
            fields = {"header": ros.header(time + delay, frame), "pose": ros.pose_fields(pose)}
            messages.append((f"/part{part}", "geometry_msgs/msg/PoseStamped", time + 0.4, fields))
    bag = ros.write_bag(path, messages, "mcap")
    return bag, "--topic", "/part1=1,/part2=2", "--robot", bag, *ros.FRAMES, "--parts", root / "models"


@pytest.mark.usefixtures("searched")
def test_a_bag_gives_the_labels_of_the_same_run_in_folders(scene, command, tmp_path):
    root, _, truth = scene
    estimates = write_estimates(tmp_path / "poses.csv", truth @ make_poses(None, (0, 2, 0)))
    poses = pg.read_estimates(estimates).camera_from_part.reshape(truth.shape)
    runs = (estimates, "--dataset", root), bag_of(scene, poses, tmp_path / "run", "eye", delay=0.3)
    folders = [command("label", *words, "--reference", "images").folder for words in runs]
    from_folders, from_bag = (pg.read_labels(folder / "labels.csv").camera_from_part for folder in folders)
    assert from_bag == pytest.approx(from_folders, abs=0.01)
    assert len(list(folders[1].glob("train/*/rgb/*.png"))) == FRAMES


@pytest.mark.usefixtures("searched")
@pytest.mark.parametrize("frame", ["link", "base_link"])
def test_tf_leads_from_the_estimates_frame_to_a_bags_images(scene, command, tmp_path, frame):
    truth = scene[2]
    noise = make_poses(None, np.random.default_rng(0).normal(0, 0.1, (FRAMES, 2, 3)))
    words = bag_of(scene, noise @ truth @ make_poses(None, (0, 5, 0)), tmp_path / "run", frame, delay=0)
    summary = command("evaluate", *words, "--reference", "images", "--no-report").summary
    # In the base frame the estimates also hold the hand-eye transform's error.
    assert summary["overall"]["mvd_mm"]["mean"] == pytest.approx(5, abs=1.2 if frame == "base_link" else 0.3)
    assert summary["basis"] == "images"


@pytest.mark.usefixtures("searched")
def test_a_bags_depth_serves_alone_and_its_bias_stays_out(scene, command, tmp_path):
    words = bag_of(scene, scene[2] @ make_poses(None, (0, 0, 5)), tmp_path / "run", "eye", delay=0, is_depth=True)
    summary = command("evaluate", *words, "--reference", "images", "--no-report").summary
    assert summary["basis"] == "images"
    assert summary["overall"]["mvd_mm"]["mean"] == pytest.approx(5, abs=0.5)


@pytest.mark.usefixtures("searched")
def test_a_wrong_lens_neither_passes_nor_fails_good_poses(scene, command, tmp_path):
    (focal, _, x), (_, _, y), _ = scene[1].rig.sensors[0].camera.matrix
    (tmp_path / "cam_K.txt").write_text(f"{1.01 * focal} 0 {x}\n0 {1.01 * focal} {y}\n0 0 1\n")
    words = *bag_of(scene, scene[2], tmp_path / "run", "eye", delay=0), "--intrinsics", tmp_path / "cam_K.txt"
    options = "--reference", "images", "--expect", "1=1", "2=1", "--recall", 0.5, "--no-report"
    summary = command("evaluate", *words, *options).summary
    assert summary["overall"]["mvd_mm"]["mean"] > 3
    assert (summary["verdict"]["outcome"], "lens_misfit" in findings(summary)) == ("undecided", True)


def with_images(scene, folder, order):
    """The words of a run in plain folders, in which each frame has the image of that frame in `order`."""
    root, session, truth = scene
    own = root / "test/000000"
    (folder / "images").mkdir()
    for frame, other in enumerate(order):
        shutil.copy(own / f"gray_top/{other:06}.png", folder / f"images/Cam 2 (left)_{frame:03}.PNG")
    (folder / "robot.csv").write_bytes(robot_csv(pg.RobotLog(range(FRAMES), session.base_from_gripper)))
    (folder / "hand_eye.csv").write_bytes(hand_eye_csv(session.base_from_camera(session.rig.sensors[0])))
    return (
        *(write_estimates(folder / "poses.csv", truth), "--parts", root / "models", "--reference", "images"),
        *("--robot", folder / "robot.csv", "--hand-eye", folder / "hand_eye.csv"),
        *("--images", folder / "images", "--intrinsics", own / "scene_camera_top.json"),
    )


@pytest.mark.usefixtures("searched")
def test_frames_with_the_wrong_image_are_named_and_get_no_label(scene, command, tmp_path):
    done = command("label", *with_images(scene, tmp_path, [0, 1, 2, 7, 4, 5, 6, 3, 8, 9, 10, 11]))
    assert findings(done.summary)["images_unmatched"]["frames"] == ["3", "7"]
    assert set(pg.read_labels(done.folder / "labels.csv").frames) == set(map(str, range(FRAMES))) - {"3", "7"}


@pytest.mark.usefixtures("searched")
@pytest.mark.parametrize(("shift", "word"), [(1, "before"), (-1, "after")])
def test_images_that_are_one_stop_off_are_refused(scene, command, tmp_path, shift, word):
    done = command("evaluate", *with_images(scene, tmp_path, np.roll(range(FRAMES), shift)))
    assert (done.status, f"of the frame {word} its own" in done.err) == (2, True)


def test_images_need_their_camera_and_exclude_labels(command, tmp_path):
    words = "evaluate", tmp_path / "poses.csv", "--parts", tmp_path
    command(*words, "--reference", "images", "--images", tmp_path).assert_refused("--intrinsics")
    command(*words, "--images", tmp_path).assert_refused("--reference images")
    command(*words, "--reference", "images", "--truth", tmp_path).assert_refused("Choose one")
