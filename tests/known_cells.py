"""The gauntlet's cells, whose truth is known, put through the command."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

import pytest
from gauntlet import product, shapes
from gauntlet.cells import Case, Cell, draw
from gauntlet.faults import Noise
from gauntlet.truth import judge

WEDGE = shapes.wedge()
SLIGHT_NOISE = Noise(0.2)


def wedges(count, *faults, noise=SLIGHT_NOISE, **changes):
    return Cell(((WEDGE, count),), (noise, *faults), **{"population": 4000, **changes})


@dataclass
class Evaluated:
    case: Case
    folder: Path
    summary: dict
    printed: str

    @property
    def outcome(self):
        return self.summary["verdict"]["outcome"]

    @property
    def overall(self):
        return self.summary["overall"]

    @property
    def holds_the_mean(self):
        low, high = self.overall["mvd_mm"]["mean_interval"]
        return low <= self.case.mean_mm <= high

    def assert_shares_are_true(self, within=1e-6):
        """Each part's share is the true one, among the frames of this run."""
        cell = self.case.cell
        shares = judge(self.case.run, is_scored=cell.has_scores).shares(self.case.tolerance_mm)
        found = [self.summary["parts"][name]["within_tolerance"] for name in cell.names]
        assert found == pytest.approx(shares, abs=within)


def evaluate_case(tmp_path, case):
    folder = Path(mkdtemp(dir=tmp_path))
    answer = product.evaluate(case, folder)
    assert answer.summary, answer.printed
    return Evaluated(case, folder, answer.summary, answer.printed)


def evaluate_cell(tmp_path, cell, seed=0):
    return evaluate_case(tmp_path, draw(cell, seed))
