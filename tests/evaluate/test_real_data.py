import numpy as np
import pytest
from helpers import findings

import posegauge as pg

# ADD on the probe after a joint least-squares fit, and with each frame held out.
ROBOTS = {
    "fixed_kuka_zivid_a": (0.78, 0.94),
    "fixed_ur5_basler": (2.11, 2.26),
    "fixed_franka_visp": (2.22, 3.14),
    "wrist_aubo_i10": (1.16, 1.26),
    "wrist_kuka_2": (0.55, 0.60),
}
IPD_SETS = [
    *(f"basket_{number}" for number in (1, 2, 4, 5, 7, 8, 9)),
    *(f"darkbg_{number}" for number in (0, 1, 3, 6, 8)),
    *(f"texturedbg_{number}" for number in (0, 1, 2)),
]


def evaluate_robot(command, folder, *more, files=None):
    files = files or folder
    mount = ["--camera-on-robot"] * folder.name.startswith("wrist")
    return command(
        "evaluate",
        files / "estimates.csv",
        "--parts",
        folder / "parts",
        "--robot",
        files / "robot.csv",
        "--no-report",
        *mount,
        *more,
    )


@pytest.mark.parametrize("name", ROBOTS)
def test_real_robots_read_between_the_joint_fit_and_the_held_out_figure(data, command, name):
    summary = evaluate_robot(command, data / "robots" / name).summary
    assert 0.9 * ROBOTS[name][0] < summary["overall"]["add_mm"]["mean"] < 1.15 * ROBOTS[name][1]
    assert (summary["basis"], summary["overall"]["instances"], summary["overall"]["recall"]) == ("robot-fitted", 1, 1)


def test_the_ur5_outlier_is_named_and_moves_nothing(data, command):
    folder = data / "robots/fixed_ur5_basler"
    clean, spoilt = (
        evaluate_robot(command, folder, files=files).summary for files in (folder, folder / "with_outlier")
    )
    assert findings(spoilt)["outlier_frames"]["frames"] == ["1"]
    assert spoilt["overall"]["add_mm"]["mean"] == pytest.approx(clean["overall"]["add_mm"]["mean"], rel=0.01)


def test_the_kuka_log_reads_as_saved(data, command):
    folder = data / "robots/wrist_kuka_2"
    original = ["--robot", folder / "original/RobotPosesVec.txt", "--robot-format", "matrix"]
    evaluate_robot(command, folder, *original).assert_refused("unit of length", "--units")
    saved, clean = (
        evaluate_robot(command, folder, *more).summary["overall"]["mvd_mm"]
        for more in ([*original, "--units", "m"], [])
    )
    assert saved["mean"] == pytest.approx(clean["mean"], abs=1e-3)


def test_the_eth_streams_read_as_saved(data, command):
    folder = data / "robots/wrist_ethz_streams"
    words = [
        "evaluate",
        next(folder.glob("*target_ir.csv")),
        "--robot",
        next(folder.glob("*hinge.csv")),
        "--camera-on-robot",
    ]
    words += [
        "--robot-format",
        "tum",
        "--estimates-format",
        "tum",
        "--parts",
        data / "robots/wrist_kuka_2/parts",
        "--no-report",
    ]
    command(*words).assert_refused("--invert estimates")
    fitted, unfitted = (command(*words, "--invert", "estimates", *more).summary for more in ([], ["--clock-offset", 0]))
    assert findings(fitted)["clock_offset"]["seconds"] == pytest.approx(-0.02, abs=0.006)
    assert fitted["overall"]["mvd_mm"]["median"] < 0.9 * unfitted["overall"]["mvd_mm"]["median"]


@pytest.mark.parametrize("name", IPD_SETS)
def test_ipd_estimates_group_without_a_robot_or_indices(data, name):
    estimates = pg.read_estimates(data / f"ipd_native/estimates/dataset_{name}_PHOTONEO.yml")
    parts = pg.read_parts(data / "ipd_native/models", estimates.parts)
    whole = pg.evaluate_poses(estimates, parts).summary
    anonymous = pg.Estimates(estimates.frames, estimates.parts, estimates.camera_from_part)
    thinned = pg.evaluate_poses(anonymous.take(np.random.default_rng(0).random(len(estimates)) > 0.2), parts).summary
    assert whole["basis"] == "carrier"
    for part, figures in whole["parts"].items():
        assert figures["instances"] == (estimates.parts == part).sum() / 30
        if figures["recall"] >= 0.6:
            assert thinned["parts"][part]["instances"] == figures["instances"]
    if name == "basket_5":
        assert 3 < whole["overall"]["mvd_mm"]["mean"] < 8
        assert whole["overall"]["recall"] >= 0.6


def test_step_and_inch_meshes_agree(data):
    step, stl = pg.read_mesh(data / "cad/featuretype.STEP"), pg.read_mesh(data / "cad/featuretype.STL", "in")
    assert np.sort(step.extents) == pytest.approx(np.sort(stl.extents), abs=0.05)
    assert max(step.extents) == pytest.approx(127, abs=0.05)


def test_every_solid_of_an_ascii_stl_is_read(data):
    path = data / "cad/multibody.stl"
    assert len(pg.read_mesh(path).faces) == path.read_text().lower().count("endfacet")
