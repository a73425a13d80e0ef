"""The gauntlet judges the product, so its own truth and its criteria are checked here."""

import subprocess
import sys
from pathlib import Path

import gauntlet
import numpy as np
import pytest
from gauntlet import shapes
from gauntlet.cells import Cell, Reaching, draw
from gauntlet.faults import CameraBias, Flips, Ghosts, Misses, Noise, Some
from gauntlet.rigid import about_z, pose
from gauntlet.scoring import Result, missed_criteria
from gauntlet.truth import largest_displacement


def test_drawing_a_cell_loads_nothing_of_the_product():
    script = "import sys, gauntlet.scoring as s; s.draw_case('ordinary', 0); sys.exit('posegauge' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=Path(gauntlet.__file__).parents[1]).returncode == 0


@pytest.mark.parametrize("shape", [shapes.disc(), shapes.cone(), shapes.taper_pin()], ids=repr)
def test_a_round_parts_error_is_the_least_over_all_twists(shape):
    random = np.random.default_rng(0)
    errors = pose(random.normal(0, 0.5, (20, 3)), random.normal(0, 1 / shape.size, (20, 3)))
    twisted = errors[:, None] @ about_z(np.linspace(-6, 6, 1201) / shape.size)
    moved = shape.corners @ twisted[..., :3, :3].swapaxes(-1, -2) + twisted[..., None, :3, 3]
    least = np.linalg.norm(moved - shape.corners, axis=-1).max(axis=-1).min(axis=-1)
    assert largest_displacement(shape, errors @ about_z(2.0)) == pytest.approx(least, rel=0.01)


@pytest.mark.parametrize("fault", [Misses, Flips, Ghosts])
def test_a_fault_costs_its_own_part_its_share(fault):
    parts = (shapes.wedge(), 2), (shapes.block(), 1)
    case = draw(Cell(parts, (CameraBias((0, 0, 2)), fault(Some(0.015, part=1))), population=4000), 0)
    assert list(case.shares.values()) == pytest.approx([1, 0.985])
    assert case.mean_mm == pytest.approx(2)


def test_a_tolerance_is_found_for_a_share():
    case = draw(Cell(((shapes.wedge(), 1),), (Noise(1, turn=0),), tolerance=Reaching(0.985)), 0)
    assert case.share == pytest.approx(0.985, abs=2e-4)
    assert case.tolerance_mm == pytest.approx(3.235, rel=0.03)  # The chi distribution's quantile
    assert case.mean_mm == pytest.approx(np.sqrt(8 / np.pi), rel=0.02)


def results(family, holds_mean=True, **counts):
    return [Result(family, 0, outcome, holds_mean, "") for outcome, count in counts.items() for _ in range(count)]


def test_each_criterion_can_be_missed():
    bad = results("looped", undecided=95, **{"pass": 5})
    good = results("ordinary", undecided=4, fail=1, **{"pass": 95})
    assert missed_criteria(bad + good) == []
    assert len(missed_criteria(bad + good + results("flips", **{"pass": 1}))) == 1
    assert len(missed_criteria(good + results("crowded", undecided=1))) == 1
    assert len(missed_criteria(good + results("crowded", fail=1, **{"pass": 50}))) == 1
    assert len(missed_criteria(good + results("crowded", holds_mean=False, **{"pass": 12}))) == 1
    assert len(missed_criteria(bad + results("looped", crashed=1))) == 1
