"""What release cf97b13 wrote for `stored_cell()`, at a recall of 0.5, opens in this one."""

import shutil
from pathlib import Path

import pytest
from helpers import evaluate, write_cell

import posegauge as pg

STORED = Path(__file__).parents[1] / "stored" / "format_1"
LENIENT = {"requirement": pg.Requirement(recall=0.5), "grasp": "taught", "expect": {"bracket": 1, "clamp": 1}}


def stored_cell(**faults):
    return pg.simulate_cell(faults=pg.Faults(miss_rate=0.05, **faults), instances=2, frames=16)


def test_an_old_pass_opens_whole_and_its_report_says_to_evaluate_again():
    old = pg.load_result(STORED / "evaluate")
    assert (old.summary["format"], old.summary["verdict"]["outcome"], old.errors.height) == (1, "pass", 32)
    assert "Evaluate the run again" in pg.render_report(old)


def test_the_same_cell_still_has_the_old_figures():
    old, new = pg.load_result(STORED / "evaluate").summary["overall"], evaluate(stored_cell()).summary["overall"]
    for name in ("mvd_mm", "paper_mvd_mm", "scatter_mm"):
        assert new[name]["mean"] == pytest.approx(old[name]["mean"], abs=1e-3)
    assert (new["recall"], new["within_tolerance"]) == (old["recall"], old["within_tolerance"])


@pytest.mark.parametrize(("bias", "outcome"), [(0, "no detectable difference"), (5, "changed")])
def test_an_old_baseline_shows_a_moved_reference(tmp_path, command, bias, outcome):
    pg.save_result(evaluate(stored_cell(part_bias_mm=(bias, 0, 0))), tmp_path / "new")
    comparison = command("compare", STORED / "evaluate", tmp_path / "new").summary["comparisons"]["new"]
    assert (comparison["outcome"], comparison["is_paired"]) == (outcome, True)


def test_an_old_result_is_replaced_by_a_new_run(tmp_path, command):
    out = shutil.copytree(STORED / "evaluate", tmp_path / "result")
    assert command("evaluate", *write_cell(stored_cell(), tmp_path / "cell"), out=out).summary["format"] == 2


def test_old_labels_are_known_to_be_derived():
    summary = evaluate(stored_cell(), "labels", labels=pg.read_labels(STORED / "labels.csv"), **LENIENT).summary
    assert (summary["verdict"]["outcome"], summary["is_lower_bound"]) == ("undecided", True)
    assert evaluate(stored_cell(), "labels", **LENIENT).summary["verdict"]["outcome"] == "pass"
