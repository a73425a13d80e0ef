import numpy as np
import pytest

from posegauge.estimate.cues.cue import Evidence
from posegauge.estimate.cues.search_lines import find_edges
from posegauge.estimate.options import DESCENT
from posegauge.estimate.refine.alignment import Aligner

STATE = np.array([0.3, -0.2, 0.1, 0.2, 0.05, -0.4, 0.25, -0.1])
LOOSE = np.full(len(STATE), 1e4)


def evidence_of(random, shift, count, wall=0.0):
    """Each sample has its true edge, and a second one far away. With a wall, every other one shows only its top."""
    jacobians, signs = random.normal(size=(count, 6)), random.choice([-1.0, 1.0], count)
    walls, candidates = wall * (np.arange(count) % 2), np.zeros((3, count, 5))
    candidates[:, :, 0] = jacobians @ STATE[:6] + signs * shift - walls, np.ones(count), signs
    candidates[:2, :, 1] = candidates[0, :, 0] + 30, np.ones(count)
    return Evidence(jacobians, candidates, 1.0, walls)


@pytest.mark.parametrize("wall", [0.0, 9.0])
def test_exact_evidence_gives_its_step_and_shifts(wall):
    random = np.random.default_rng(0)
    evidence = [evidence_of(random, STATE[6], 301, wall), evidence_of(random, STATE[7], 50)]
    found = Aligner(evidence, 0 * STATE, LOOSE).align(0 * STATE, np.ones((40, 2)), np.ones(2))
    assert np.append(found.step, found.shifts) == pytest.approx(STATE, abs=0.005)
    assert found.support == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("miss", [0.5, 2.0, 3.4, 3.6])
def test_a_match_weighs_as_a_gaussian_of_its_miss(miss):
    candidates = np.zeros((3, 1, 5))
    candidates[:2, 0, 0] = miss, 1
    evidence = Evidence(np.eye(6)[:1], candidates, 1.0, np.zeros(1))
    found = Aligner([evidence], np.zeros(7), LOOSE[:7]).align(np.zeros(7), np.ones((1, 1)), np.ones(1))
    weight = np.exp(-(miss**2) / 2) * (miss < 3.5)
    assert found.information[0, 0] == pytest.approx(weight / (weight + DESCENT.no_match), rel=1e-4, abs=1e-7)


def test_an_even_slope_gives_only_edges_on_its_line():
    """Its steps differ by rounding alone, which makes peaks with no bend."""
    random = np.random.default_rng(0)
    depth = np.broadcast_to(np.arange(500, 564, dtype=np.float32)[:, None], (64, 64, 1)).copy()
    pixels, angles = random.uniform(20, 44, (2000, 2)), random.uniform(0, 2 * np.pi, 2000)
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    offsets = find_edges(depth, pixels, normals, 8, np.tile([490.0, 580.0], (2000, 1)))[0]
    assert np.abs(offsets).max() <= 8.5
