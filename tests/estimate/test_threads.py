import threading

import cv2
import numba
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from posegauge.estimate.threads import in_pieces, in_threads, side_by_side, without_blas_threads


@pytest.fixture(params=[1, 2, 5])
def cores(request, monkeypatch):
    monkeypatch.setattr(cv2, "getNumThreads", lambda: request.param)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", request.param)
    return request.param


@pytest.mark.parametrize("count", [0, 1, 7, 64, 1001])
def test_pieces_cover_each_row_once_and_in_order(cores, count):
    rows = np.arange(count)
    assert np.array_equal(np.concatenate(in_pieces(lambda own: rows[own], count, least_size=8)), rows)


def test_work_within_work_keeps_its_order_and_uses_no_further_threads(cores):
    seen = set()

    def product(one, other):
        seen.add(threading.get_ident())
        return one * other

    table = in_threads(lambda one: in_threads(lambda other: product(one, other), range(20)), range(7))
    assert np.array_equal(table, np.outer(range(7), range(20)))
    assert len(seen) <= cores


@pytest.mark.parametrize("cores", [2], indirect=True)
def test_an_idle_thread_helps_with_the_work_within_a_single_item(cores):
    meeting = threading.Barrier(2, timeout=30)
    assert sorted(in_threads(lambda _: side_by_side(meeting.wait, meeting.wait), [None])[0]) == [0, 1]


@pytest.mark.parametrize("divisors", [(0, 1, 2), (2, 1, 0)])
def test_an_error_in_work_within_work_reaches_the_caller(cores, divisors):
    with pytest.raises(ZeroDivisionError):
        in_threads(lambda _: in_threads(lambda divisor: 1 / divisor, divisors), range(3))


def test_blas_gets_its_threads_back_after_callers_that_overlap():
    def counts():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before, first, second = counts(), without_blas_threads(), without_blas_threads()
        first.__enter__()
        second.__enter__()
        assert counts() == {1}
        first.__exit__(None, None, None)
        second.__exit__(None, None, None)
        assert counts() == before
