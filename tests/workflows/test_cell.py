import json

import numpy as np
import pytest
from helpers import write_cell, write_ipd

import posegauge as pg
from posegauge.formats.tables.writing import estimates_csv, robot_csv
from posegauge.workflows.calibrate import calibrate_files
from posegauge.workflows.cell_files import CellFiles, ReadAs
from posegauge.workflows.compare import compare_folders
from posegauge.workflows.demo import run_demo
from posegauge.workflows.evaluate import evaluate_files
from posegauge.workflows.label import label_files
from posegauge.workflows.part import describe_part
from posegauge.workflows.plan import write_plan


@pytest.fixture(scope="module")
def cell():
    return pg.simulate_cell(faults=pg.Faults(0.1, 0.1), instances=3, frames=15, seed=1)


@pytest.fixture
def files(cell, tmp_path, monkeypatch):
    write_cell(cell, tmp_path)
    monkeypatch.chdir(tmp_path)
    return CellFiles("estimates.csv", parts="parts", robot="robot.csv", hand_eye="hand_eye.csv")


def test_the_call_gives_what_the_command_saves(files, command):
    summary = evaluate_files(files, options=pg.Options(grasp="taught")).summary
    flags = "--parts parts --robot robot.csv --hand-eye hand_eye.csv --grasp taught --no-report"
    saved = command("evaluate", "estimates.csv", *flags.split()).summary
    assert set(saved) - set(summary) == {"files", "own_sha256", "tool"}
    for key in ("options", "inputs", "simulated", "overall"):
        assert json.loads(json.dumps(summary[key])) == saved[key]


def test_a_data_set_is_evaluated_in_one_call(cell, tmp_path):
    write_ipd(tmp_path, cell)
    summary = evaluate_files(CellFiles(tmp_path / "estimates.yml", dataset=tmp_path / "set")).summary
    assert (summary["basis"], summary["overall"]["pairs"]) == ("labels", 45)


def test_refusals_name_parameters(files):
    with pytest.raises(pg.InputError, match="Pass parts='DIR'"):
        evaluate_files(CellFiles("estimates.csv"))
    with pytest.raises(pg.InputError, match="`units`: `hand_eye` is not known"):
        ReadAs(units={"hand_eye": "m"})


def test_labels_are_written_but_never_over_an_input(files):
    assert len(label_files(files, "made").labels) == len(pg.read_labels("made/labels.csv")) == 45
    with pytest.raises(pg.InputError, match="it is an input"):
        label_files(CellFiles("made/labels.csv", parts="parts", robot="robot.csv"), "made")


def test_a_run_does_not_differ_from_itself(files, tmp_path):
    for name in "ab":
        evaluate_files(files, name, report=False)
    summary = compare_folders(["a", "b"], "compared", report=False)
    assert summary["comparisons"]["b"]["outcome"] == "no detectable difference"
    assert json.loads((tmp_path / "compared/summary.json").read_text())["inputs"] == summary["inputs"]


def test_a_plan_reads_back(tmp_path):
    plan = write_plan(str(tmp_path / "plan"), poses=8, robot_format="kuka")
    log = pg.read_robot_log(tmp_path / "plan/poses.csv", pg.Convention("kuka"))
    assert np.allclose(log.base_from_gripper, plan.base_from_gripper, atol=1e-6)


def test_a_part_is_read_in_its_unit(files, cell):
    part = describe_part(f"parts/{cell.parts[0].name}.stl", part_units="cm")
    assert part.describe()["diameter_mm"] == pytest.approx(10 * cell.parts[0].mesh.diameter, rel=1e-5)


def test_pose_pairs_give_the_hand_eye_transform(tmp_path):
    cell = pg.simulate_cell(faults=pg.Faults(0.01, 0.01), instances=1, frames=15, seed=1)
    (tmp_path / "target.csv").write_bytes(estimates_csv(cell.labels))
    (tmp_path / "robot.csv").write_bytes(robot_csv(cell.robot, "kuka"))
    read_as = ReadAs(robot_format="kuka")
    summary = calibrate_files(
        tmp_path / "target.csv", tmp_path / "out", robot=tmp_path / "robot.csv", read_as=read_as, report=False
    )
    assert np.allclose(summary["hand_eye"]["matrix"], cell.hand_eye, atol=0.01)


def test_the_demo_keeps_its_inputs(tmp_path):
    assert run_demo(tmp_path / "demo").summary["simulated"]
    assert len(pg.read_robot_log(tmp_path / "demo/inputs/robot.csv")) == 120
