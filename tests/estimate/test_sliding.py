"""Templates slid over a tile."""

import numpy as np
import pytest

from posegauge.estimate.lanes import LANES
from posegauge.estimate.search import sliding
from posegauge.estimate.search.sliding import FEATURES, FULL_WEIGHT, GROUPS, Bank

SIDE, SPOTS, ZERO = 48, 32, 10


def test_each_groups_best_is_that_of_plain_sums():
    random = np.random.default_rng(0)
    grids = random.integers(0, 32, (40, SIDE, SIDE), np.uint8)
    grids[:10] = 31
    layers, (lines, columns) = random.integers(0, 40, (72, FEATURES)), random.integers(0, 16, (2, 72, FEATURES))
    layers[5] %= 10
    weights, groups = random.integers(1, FULL_WEIGHT + 1, 72, np.int32), np.arange(72) % GROUPS
    weights[5] = FULL_WEIGHT
    bank = Bank(((layers * SIDE + lines) * SIDE + columns).astype(np.int32), weights, groups)

    windows = np.lib.stride_tricks.sliding_window_view(grids, (SPOTS, SPOTS), axis=(1, 2))
    sums = windows[layers, lines, columns].sum(axis=1, dtype=int) - ZERO * FEATURES
    scores = (sums // 2 * weights[:, None, None]).reshape(3, GROUPS, SPOTS, SPOTS)
    words = sliding._bests(grids.ravel(), bank)
    assert np.array_equal(words >> 16, scores.max(axis=0))
    assert np.array_equal(0xFFFF - (words & 0xFFFF), GROUPS * scores.argmax(axis=0) + np.arange(GROUPS)[:, None, None])


@pytest.mark.parametrize(("column", "line", "direction"), [(0, 0, 0), (70, 71, 3), (143, 5, 11), (-2, 145, 7)])
def test_an_edge_answers_around_its_cell_and_its_direction(column, line, direction):
    angle, edges = np.pi * direction / sliding.BINS, np.zeros((7, 1 + LANES), np.float32)
    edges[:, 0] = (column - 70.5 - 0.2) / 1000, (line - 70.5 + 0.2) / 1000, 1, np.cos(angle), np.sin(angle), 0, 0.8
    responses = sliding._responses(sliding._drawn(edges, 0, 1, np.eye(3), 1000.0))[: sliding.BINS]

    def fading(at):
        gaps = np.arange(3 * SIDE) - at
        return np.exp(-0.5 * (gaps / 1.5) ** 2) * (np.abs(gaps) <= 3)

    turns = (np.arange(sliding.BINS) - direction + 6) % sliding.BINS - 6
    wanted = np.einsum("d,l,c->dlc", 0.8 * np.maximum(1 - turns**2 / 4, 0) ** 2, fading(line), fading(column))
    assert responses.swapaxes(2, 3).reshape(wanted.shape) == pytest.approx(wanted, abs=0.012)
