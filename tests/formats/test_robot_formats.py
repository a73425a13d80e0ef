import sys
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import write_cell

import posegauge as pg
from posegauge.formats.robots import READERS
from posegauge.geometry.poses import invert


@pytest.fixture
def cell(monkeypatch, tmp_path):
    """With its robot log in a format of its own, `npy`."""

    def read(path):
        poses = np.load(path)
        return pg.RobotLog(range(len(poses)), poses)

    monkeypatch.setitem(sys.modules, "npy_reader", SimpleNamespace(read=read))
    monkeypatch.setitem(READERS, "npy", "npy_reader")
    cell = pg.simulate_cell(instances=2, frames=12)
    np.save(tmp_path / "robot.npy", cell.robot.base_from_gripper)
    return cell


def test_a_registered_format_reaches_the_command(cell, tmp_path, command):
    arguments = [*write_cell(cell, tmp_path), "--no-report", "--robot", tmp_path / "robot.npy"]
    assert command("evaluate", *arguments, "--robot-format", "npy").summary["overall"]["recall"] == 1


def test_a_registered_format_is_overruled_like_a_table(cell, tmp_path):
    log = pg.read_robot_log(tmp_path / "robot.npy", pg.Convention("npy", unit="cm", invert=True))
    assert np.allclose(invert(log.base_from_gripper)[:, :3, 3], 10 * cell.robot.base_from_gripper[:, :3, 3])
    with pytest.raises(pg.InputError, match="`npy` is not known"):
        pg.read_estimates(tmp_path / "robot.npy", pg.Convention("npy"))
