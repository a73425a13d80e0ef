"""The quantiles agree with scipy's."""

import math

import numpy as np
import pytest
from scipy import stats

from posegauge.distributions import chi_square_quantile, f_quantile, normal_quantile, t_quantile

FREEDOMS = (1, 1.3, 2, 3, 6, 29, 88.5, 1000, 10**6)
SHARES = (1e-6, 0.001, 0.025, 0.3, 0.5, 0.6, 0.95, 0.975, 1 - 1e-5, 1 - 1e-9)


@pytest.mark.parametrize("freedoms", FREEDOMS)
def test_t_and_chi_square(freedoms):
    for own, scipys in ((t_quantile, stats.t), (chi_square_quantile, stats.chi2)):
        assert [own(freedoms, share) for share in SHARES] == pytest.approx(scipys.ppf(SHARES, freedoms), rel=1e-9)


@pytest.mark.parametrize("freedoms", FREEDOMS)
def test_f(freedoms):
    for other in FREEDOMS:
        expected = stats.f.ppf(SHARES, freedoms, other)
        assert [f_quantile(freedoms, other, share) for share in SHARES] == pytest.approx(expected, rel=1e-8)


def test_normal():
    assert [normal_quantile(share) for share in SHARES] == pytest.approx(stats.norm.ppf(SHARES), rel=1e-9)


def test_the_ends_and_what_has_no_answer():
    assert (t_quantile(3, 0), t_quantile(3, 1), chi_square_quantile(3, 0)) == (-math.inf, math.inf, 0)
    assert np.isnan([t_quantile(0, 0.9), t_quantile(math.nan, 0.9), f_quantile(-1, 2, 0.9), f_quantile(1, 2, 2)]).all()
