import numpy as np
import pytest

from posegauge.estimate.groups import first_of_each, ranks_and_sizes


@pytest.mark.parametrize("count", [0, 1, 7, 5000])
@pytest.mark.parametrize("reach", [3, 2**62])
def test_groups_are_those_that_sorting_finds(count, reach):
    random = np.random.default_rng(count)
    keys = random.choice(random.integers(-reach, reach, size=count // 3 + 1), count)
    ranks, sizes = ranks_and_sizes(keys)
    are_equal = keys[:, None] == keys
    assert ranks.tolist() == np.tril(are_equal, -1).sum(axis=1).tolist()
    assert sizes.tolist() == are_equal.sum(axis=1).tolist()
    assert first_of_each(keys).tolist() == np.unique(keys, return_index=True)[1].tolist()
