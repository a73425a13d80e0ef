"""The searches agree with a comparison of all pairs, and with scipy."""

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from posegauge.geometry.neighbours import Tree, compact_blocks, components


def cloud(count, seed, dimensions=3):
    """Far from the origin, where single precision alone would not do."""
    return np.random.default_rng(seed).uniform(0, 100, (count, dimensions)) + 1e7


@pytest.mark.parametrize(("size", "dimensions"), [(1, 3), (2, 3), (700, 2), (700, 3), (700, 9)])
def test_the_nearest_points(size, dimensions):
    points, queries = cloud(size, 0, dimensions), cloud(200, 1, dimensions)
    gaps = np.pad(cdist(queries, points), ((0, 0), (0, 3)), constant_values=np.inf)
    distances, rows = Tree(points).nearest(queries, count=3)
    assert distances == pytest.approx(np.sort(gaps)[:, :3], abs=1e-9)
    assert np.array_equal(rows, np.where(np.isfinite(distances), gaps.argsort()[:, :3], -1))
    assert (Tree(points).nearest(queries, slack=2)[0] <= 2 * distances[:, :1]).all()


def test_a_search_keeps_to_its_group_and_its_reach():
    random = np.random.default_rng(2)
    points, queries = cloud(900, 0), cloud(500, 1)
    # Single precision cannot tell these numbers apart, and some groups are small or absent.
    groups, wanted = 2**40 + random.integers(0, 300, 900), 2**40 + random.integers(-5, 305, 500)
    gaps = cdist(queries, points)
    gaps[(gaps >= 70) | (wanted[:, None] != groups)] = np.inf
    distances, rows = Tree(points, groups).nearest(queries, wanted, 4, reach=70)
    assert distances == pytest.approx(np.sort(gaps)[:, :4], abs=1e-9)
    assert np.array_equal(rows, np.where(np.isfinite(distances), gaps.argsort()[:, :4], -1))


@pytest.mark.parametrize("reach", [0, 5, 30, 500])
def test_a_ball_holds_all_its_points_however_many(reach):
    points = np.vstack([cloud(3000, 0), np.tile(cloud(1, 0), (400, 1))])
    tree = Tree(points)
    for point in (*points[:5], *cloud(5, 1)):
        assert np.array_equal(tree.within(point, reach), np.flatnonzero(cdist([point], points)[0] <= reach))


def test_no_points_no_queries_and_bad_points():
    empty = Tree(np.zeros((0, 3)))
    assert [each.tolist() for each in empty.nearest(np.zeros(3))] == [[np.inf], [-1]]
    assert len(empty.within(np.zeros(3), 1)) == 0
    assert Tree(cloud(5, 0)).nearest(np.zeros((0, 3)), count=2)[1].shape == (0, 2)
    with pytest.raises(ValueError, match="finite"):
        Tree(cloud(5, 0)).nearest(np.full(3, np.nan))


@pytest.mark.parametrize("count", [1, 32, 33, 5001])
def test_blocks_hold_every_point_and_are_compact(count):
    points = cloud(count, 0)
    rows = compact_blocks(points, 32)
    assert rows.shape[1] <= 32
    assert rows.size >= count
    assert np.array_equal(np.sort(rows, axis=None), np.arange(rows.size))
    assert np.ptp(points.take(rows, axis=0, mode="wrap"), axis=1).prod(axis=1).sum() <= 100**3


@pytest.mark.parametrize("links", [0, 300, 1000, 5000])
def test_components_are_numbered_as_scipy_does(links):
    pairs = np.random.default_rng(links).integers(0, 2000, (2, links))
    graph = coo_array((np.ones(links), tuple(pairs)), shape=(2000, 2000))
    assert np.array_equal(components(pairs, 2000), connected_components(graph, directed=False)[1])
