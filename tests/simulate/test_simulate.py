import json
import signal
import subprocess
import sys
import time
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.spatial import ConvexHull

import posegauge as pg
from posegauge.cli import main
from posegauge.cli import simulate as command_line
from posegauge.formats.bop.results import bop_results_csv
from posegauge.formats.images.reading import read_image
from posegauge.formats.meshes.reading import stl_bytes
from posegauge.geometry.poses import length, make_poses
from posegauge.simulate.catalogue import built_in_parts
from posegauge.simulate.materials import MATERIALS
from posegauge.simulate.stage import build_stage

SMALL = ["simulate", "--cameras", "basler-hr1,flir1,photoneo", "--scale", "0.2", "--instances", "7", "--frames", "6"]


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets") / "cell"
    assert main([*SMALL, "--out", str(folder)]) == 0
    return folder


def test_the_presets_are_the_papers_cameras():
    rig = pg.read_rig()
    sizes = {
        model: [(each.camera.width, each.camera.height) for each in rig.select([model]).sensors]
        for model in ("basler-lr", "basler-hr", "flir", "photoneo")
    }
    assert sizes == {
        "basler-lr": [(1920, 1200)] * 3,
        "basler-hr": [(2592, 1944)] * 5,
        "flir": [(2448, 2048)] * 4,
        "photoneo": [(2064, 1544)],
    }
    baselines = [
        length(first.rig_from_camera[:3, 3] - second.rig_from_camera[:3, 3])
        for first, second in combinations(rig.sensors, 2)
    ]
    assert 100 <= min(baselines) <= max(baselines) <= 1000
    assert set(command_line.MATERIALS) == set(MATERIALS)


@pytest.mark.parametrize("part", built_in_parts(), ids=lambda part: part.name)
def test_a_built_in_part_has_the_symmetry_that_it_declares(part):
    found = pg.find_symmetry(part.mesh)[0]
    assert (len(found.branches), len(found.axes)) == (len(part.symmetry.branches), len(part.symmetry.axes))


@pytest.mark.parametrize("seed", range(4))
def test_parts_rest_on_the_carrier_without_touching(seed):
    stage = build_stage(built_in_parts() * 3, "dark-board", np.random.default_rng(seed))
    vertices, board = [body.mesh.vertices for body in stage.bodies[:21]], stage.bodies[21].mesh.bounds
    assert [each[:, 2].min() for each in vertices] == pytest.approx([0] * 21, abs=1e-6)
    assert all((np.abs(each[:, :2]) < board[1, :2]).all() and (each[:, 2] < 1e-3).sum() >= 3 for each in vertices)
    for first, second in combinations(vertices, 2):
        sides = ConvexHull(first[:, :2]).equations
        assert (second[:, :2] @ sides[:, :2].T + sides[:, 2]).max(axis=1).min() > 0


def test_labels_masks_and_depth_agree(simulated):
    dataset = pg.BopDataset(simulated)
    assert (dataset.sensors, dataset.cell(0)["simulated"]) == (["basler-hr1", "flir1", "photoneo"], True)
    assert {sensor: set(dataset.view((0, 0), sensor).images) for sensor in dataset.sensors} == {
        "basler-hr1": {"rgb"},
        "flir1": {"gray", "aolp", "dolp"},
        "photoneo": {"gray", "depth"},
    }
    assert len(list(simulated.glob("test/000000/exposures_flir1/000000_*.png"))) == 4
    labels, depth = dataset.labels([(0, 0)], "photoneo"), dataset.view((0, 0), "photoneo").images["depth"]()
    for index, pose in enumerate(labels.poses):
        is_seen = (read_image(simulated / f"test/000000/mask_visib_photoneo/000000_{index:06d}.png") > 0) & (depth > 0)
        assert np.median(depth[is_seen]) == pytest.approx(pose[2, 3], abs=45)
    described = json.loads((simulated / "models/models_info.json").read_text()).values()
    assert {"thin", "small", "feature-poor"} < {each["geometry"] for each in described}


def test_evaluate_score_and_view_open_a_simulated_set(simulated, tmp_path, command):
    dataset = pg.BopDataset(simulated)
    labels = dataset.labels(dataset.images("flir1"), "flir1")
    shifted = replace(labels, poses=make_poses(None, (0, 0, 2)) @ labels.poses, scores=np.ones(42), seconds=np.ones(42))
    (tmp_path / "e.csv").write_bytes(bop_results_csv(shifted))
    words = [tmp_path / "e.csv", "--dataset", simulated, "--sensor", "flir1"]
    done = command("evaluate", *words)
    assert [each["overall"]["mvd_mm"]["mean"] for each in (done.summary, done.summary["beside"])] == pytest.approx(
        [2, 2], abs=1e-3
    )
    assert "Simulated data" in (done.folder / "report.html").read_text()
    assert command("score", *words, "--no-report").summary["scores"]["recall_3mm"] == 1
    assert len(list(command("view", *words, "--results-sensor", "flir1").folder.glob("*.png"))) == 6


def test_a_killed_run_resumes_to_the_same_files(simulated, tmp_path, command):
    folder = tmp_path / "killed"
    with subprocess.Popen([sys.executable, "-m", "posegauge", *SMALL, "--out", folder]) as process:
        while process.poll() is None and not (folder / "test/000000/rgb_basler-hr1/000002.png").exists():
            time.sleep(0.005)
        process.send_signal(signal.SIGKILL)
    assert not list(folder.glob("test/*/scene_camera*"))
    first = (folder / "test/000000/rgb_basler-hr1/000000.png").stat().st_mtime_ns
    assert command(*SMALL, "--seed", 1, out=folder).status == 2
    assert command(*SMALL, out=folder).summary == json.loads((simulated / "summary.json").read_text())
    assert (folder / "test/000000/rgb_basler-hr1/000000.png").stat().st_mtime_ns == first


def test_own_parts_and_an_own_rig(tmp_path, command):
    mesh = built_in_parts()[2].mesh
    (tmp_path / "cad").mkdir()
    (tmp_path / "cad/plate.stl").write_bytes(stl_bytes(pg.Mesh(mesh.vertices / 1000, mesh.faces)))
    rig = (
        'distance_mm = 900\nexposures_ms = [20]\n[sensors.top]\nkind = "gray"\n'
        "width = 160\nheight = 120\nfocal_px = 150\nposition_mm = [0, 0, 0]\n"
    )
    (tmp_path / "rig.toml").write_text(rig)
    words = [
        "simulate",
        "--parts",
        tmp_path / "cad",
        "--rig",
        tmp_path / "rig.toml",
        "--frames",
        1,
        "--instances",
        2,
        "--material",
        "brass",
    ]
    command(*words).assert_refused("plate.stl", "--part-units")
    done = command(*words, "--part-units", "m", "--lighting", "all", "--renderer", "physical", "--samples", 4)
    (part,) = json.loads((done.folder / "models/models_info.json").read_text()).values()
    assert (part["material"], part["geometry"], len(part["symmetries_discrete"])) == ("brass", "thin", 1)
    assert [frame["lighting"] for frame in pg.BopDataset(done.folder).cell(0)["frames"].values()] == [
        "room",
        "daylight",
        "spotlight",
    ]
    for wrong, cause in (("focal_px", "focal"), ('"gray"', '"thermal"'), ("160", "0")):
        (tmp_path / "rig.toml").write_text(rig.replace(wrong, cause))
        command(*words).assert_refused("rig.toml", "sensors.top")


def test_an_unknown_camera_or_a_used_folder_is_refused(tmp_path, command):
    command("simulate", "--cameras", "zivid").assert_refused("zivid", "photoneo")
    (tmp_path / "notes.txt").write_text("mine")
    assert command(*SMALL, out=tmp_path).status == 2
