import numpy as np
import pytest

from posegauge.estimate.search.agreement import agreed_votes
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.geometry.poses import make_poses, nudge, rotation_from_vector
from posegauge.simulate.catalogue import built_in_parts


@pytest.mark.parametrize("name", ["clamp", "bushing"])
def test_one_of_many_agreeing_poses_overtakes_lone_ones_with_more_votes(name):
    rng, prepared = np.random.default_rng(0), PreparedPart(next(p for p in built_in_parts() if p.name == name), None)
    lone = make_poses(rotation_from_vector(rng.normal(size=(200, 3))), rng.uniform(-500, 500, (200, 3)))
    group = lone[0] @ nudge(rng.normal(0, 0.01, (12, 6)), np.zeros(3))
    if name == "bushing":
        spins = rotation_from_vector(np.outer(rng.uniform(0, 6, 12), prepared.symmetry.axes[0]))
        group = group @ make_poses(spins)
    votes = agreed_votes(prepared, np.concatenate([group, lone[1:]]), np.repeat([10.0, 14.0], [12, 199]))
    assert votes[12:] == pytest.approx(14)
    assert np.count_nonzero(votes[:12] > 14) == 1
