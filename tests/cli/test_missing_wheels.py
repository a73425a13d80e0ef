"""Linux on ARM has no wheel of embreex or poselib."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from helpers import write_cell
from packaging.requirements import Requirement

import posegauge as pg

MISSING = {"embreex", "poselib"}
PROGRAM = f"import sys; sys.modules.update(dict.fromkeys({MISSING})); from posegauge.cli import run; run()"


@pytest.fixture
def without_wheels(tmp_path):
    write_cell(pg.simulate_cell(instances=1, frames=12), tmp_path)

    def run(words):
        line = [sys.executable, "-c", PROGRAM, *words.split()]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


@pytest.mark.parametrize(("machine", "left_out"), [("aarch64", MISSING), ("x86_64", set())])
def test_pip_leaves_them_out_only_there(machine, left_out):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    needed = map(Requirement, [*project["dependencies"], *project["optional-dependencies"]["learn"]])
    system = {"sys_platform": "linux", "platform_machine": machine}
    assert {each.name for each in needed if each.marker and not each.marker.evaluate(system)} == left_out


def test_evaluate_calibrate_and_compare_write_their_reports(without_wheels, tmp_path):
    for out, words in {
        "fitted": "evaluate estimates.csv --parts parts --robot robot.csv",
        "calibrated": "calibrate estimates.csv --robot robot.csv",
        "compared": "compare fitted fitted",
    }.items():
        done = without_wheels(f"{words} --out {out}")
        assert done.returncode == 0, done.stderr
        assert (tmp_path / out / "report.html").is_file()


@pytest.mark.parametrize("words", ["simulate --frames 1", "train --parts parts"])
def test_a_command_that_needs_one_says_so_and_writes_nothing(without_wheels, tmp_path, words):
    done = without_wheels(f"{words} --out out")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "Linux on ARM" in done.stderr
    assert not (tmp_path / "out").exists()
