"""Lanes against numpy."""

import numba
import numpy as np
import pytest

from posegauge.estimate.lanes import (
    LANES,
    any_lane,
    gathered,
    gathered_pairs,
    lane_numbers,
    load,
    lowest_bit,
    product,
    spread,
    store,
    total,
    truncated,
    where,
)


def floats_from(a, b, where):
    chosen = where((a < b) & ~(a >= 0.5) | (b == 1), -a, 2)
    return a + b, 1 - a * b, a / 3, abs(a), np.sqrt(abs(b)), chosen, 1.0 * (a > 0)


def integers_from(i, j):
    return i + j, -i * j, abs(i) // 20, abs(i) % 24, (i << 3) >> 2, i & j | 5, 1 * (i != j), 1 << abs(j) % 8


def test_arithmetic_agrees_with_numpy():
    compiled_floats, compiled_integers = numba.njit(floats_from), numba.njit(integers_from)

    @numba.njit
    def run(floats, integers, out):
        a, b, i, j = load(floats, 0), load(floats, 1), load(integers, 0), load(integers, 1)
        results = (*compiled_floats(a, b, where), min(a, b), max(a, 0) + i)
        for row, each in enumerate(results):
            store(out, row, each)
        for row, each in enumerate((*compiled_integers(i, j), truncated(9 * a), lowest_bit(i), lane_numbers())):
            store(out, len(results) + row, each + spread(0))
        return total(a), product(b), total(a > 0), any_lane(a > 100), any_lane(a > 0)

    rng = np.random.default_rng(0)
    floats, integers = rng.normal(size=(2, LANES)).astype(np.float32), rng.integers(-999, 999, (2, LANES), np.int32)
    (a, b), (i, j), out = floats, integers, np.zeros((20, LANES), np.float32)
    reduced = run(floats, integers, out)
    wanted = [*floats_from(a, b, np.where), np.minimum(a, b), np.maximum(a, 0) + i, *integers_from(i, j)]
    wanted += [np.trunc(9 * a), np.log2(i & -i), np.arange(LANES)]
    assert out == pytest.approx(np.array(wanted), rel=1e-5, abs=1e-6)
    assert reduced == pytest.approx((a.sum(), b.prod(), (a > 0).sum(), False, True), rel=1e-4)


def test_nothing_is_read_beyond_a_table():
    @numba.njit
    def run(table, places, out):
        store(out, 0, gathered(table, 2, load(places, 0), lane_numbers() != 5))
        left, right = gathered_pairs(table, 2, load(places, 0), lane_numbers() >= 0)
        store(out, 1, left)
        store(out, 2, right)

    table, out = np.arange(100, 110, dtype=np.int32), np.zeros((3, LANES), np.int32)
    run(table, np.array([[-(2**31), -1, *range(13), 2**31 - 1]], np.int32), out)
    assert out[0].tolist() == [0, 0, 102, 103, 104, 0, 106, 107, 108, 109, *[0] * 6]
    assert out[1].tolist() == [0, 0, *range(102, 109), *[0] * 7]
    assert out[2].tolist() == [0, 0, *range(103, 110), *[0] * 7]
