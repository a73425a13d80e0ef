import cv2
import numpy as np
import pytest

import posegauge as pg
from posegauge.cli import main
from posegauge.formats.meshes.reading import stl_bytes
from posegauge.simulate.catalogue import built_in_parts
from posegauge.workflows.estimate import estimate_dataset
from posegauge.workflows.exposures import fuse_files, polar_files
from posegauge.workflows.refine import refine_dataset

RIG = """
distance_mm = 600
[sensors]
scan = { kind = "structured-light", width = 400, height = 320, focal_px = 600, position_mm = [0, 0, 0], projector_lux = 400 }
"""  # noqa: E501


@pytest.fixture
def exposures(tmp_path):
    ramp = np.tile(np.linspace(5, 60, 64), (48, 1))
    for time in (1, 4):
        cv2.imwrite(tmp_path / f"{time}.png", np.uint8(time * ramp))
    return [str(tmp_path / f"{time}.png") for time in (1, 4)]


@pytest.fixture(scope="module")
def estimated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cell")
    (folder / "rig.toml").write_text(RIG)
    (folder / "cad").mkdir()
    (folder / "cad/clamp.stl").write_bytes(stl_bytes({each.name: each for each in built_in_parts()}["clamp"].mesh))
    words = f"--parts {folder}/cad --rig {folder}/rig.toml --frames 1 --instances 1 --seed 1 --out {folder}/set"
    assert main(["simulate", *words.split()]) == 0
    return folder, estimate_dataset(str(folder / "set"), str(folder / "found.csv"), use=["depth"])


def error_mm(folder, part, pose):
    return pg.mvd(part.mesh, pose, pg.BopDataset(folder / "set").labels([(0, 0)], "scan").poses[0], part.symmetry)


def test_estimate_dataset_returns_the_poses_that_it_writes(estimated):
    folder, done = estimated
    (found,) = done.found.values()
    assert error_mm(folder, found[0].part, found[0].pose) < 2
    assert pg.read_bop_results(folder / "found.csv").poses[0] == pytest.approx(found[0].pose, abs=1e-3)
    assert (done.sensors, done.tells_range) == (["scan"], True)


def test_refine_dataset_keeps_a_right_pose_and_never_replaces_its_starts(estimated):
    folder, first = estimated
    starts = str(folder / "found.csv")
    done = refine_dataset(starts, folder / "set", folder / "refined.csv")
    assert error_mm(folder, first.parts[0], done.poses.poses[0]) < 2
    assert pg.read_bop_results(folder / "refined.csv").scores[0] == pytest.approx(done.refined[0].confidence)
    with pytest.raises(pg.InputError, match="is an input"):
        refine_dataset(starts, folder / "set", starts)


def test_fuse_files_writes_what_it_returns_and_never_replaces_an_input(exposures, tmp_path):
    fused = fuse_files(exposures, tmp_path / "out.npy", method="linear", times_ms=[1, 4], mask=tmp_path / "mask.png")
    assert np.array_equal(np.load(tmp_path / "out.npy"), fused.image)
    with pytest.raises(pg.InputError, match="is an input"):
        fuse_files([tmp_path / "mask.png"], str(tmp_path / "mask.png"))
    with pytest.raises(pg.InputError, match="`times_ms`"):
        fuse_files(exposures, tmp_path / "out.npy", method="linear")


def test_polar_files_writes_what_it_returns(exposures, tmp_path):
    light = polar_files(exposures, str(tmp_path / "out.npz"), times_ms=[1, 4], intrinsics="60,60,32,24")
    assert np.array_equal(np.load(tmp_path / "out.npz")["dolp"], light.dolp)
    assert np.median(light.dolp) < 0.05
