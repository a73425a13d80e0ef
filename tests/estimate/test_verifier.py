"""The compiled verifier against the torch model that its weights are fitted with."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("kind", ["rgbd", "images"])
def test_the_compiled_network_gives_the_odds_of_the_fitted_one(kind):
    from verifier.examples import near_truth, prepared_parts, signs_in_view
    from verifier.model import torch_view_odds
    from verifier.scenes import random_scene

    from posegauge.estimate.cues.kinds import USES
    from posegauge.estimate.cues.pictures import cues_of
    from posegauge.estimate.options import SEARCH
    from posegauge.estimate.parts.aspects import SAMPLES
    from posegauge.estimate.search.scene import PreparedCapture
    from posegauge.estimate.verify.network import fitted_network, fitted_weights, view_odds

    scene = random_scene(4, kind=kind, resolution=0.5)
    part = prepared_parts(scene, with_absent=0)[0]
    capture = PreparedCapture(cues_of(scene.views, USES))
    level = capture.suited_to(part.model)
    poses, cues = near_truth(scene, part, np.random.default_rng(0)), level.viewpoints[0]
    weights = fitted_weights(kind == "rgbd")
    compiled = view_odds(level.maps, cues, part.tiles, part.model.size, poses, SAMPLES, fitted_network(kind == "rgbd"))
    *signs, rows = signs_in_view(level, cues, part, poses)
    tensors = {name: torch.tensor(each) for name, each in weights.items()}
    fitted = torch_view_odds(*(torch.tensor(each).float() for each in signs), tensors)
    assert len(rows) > 20
    assert np.flatnonzero(np.isfinite(compiled[:, 0])).tolist() == rows.tolist()
    assert compiled[rows] == pytest.approx(fitted.numpy(), abs=2e-3)
    if kind == "rgbd":
        given = level.maps, cues, part.tiles, part.model.size, poses[rows], SEARCH.rounds[0].samples
        full, scouted = (view_odds(*given, fitted_network(True, is_scout)).mean(axis=1) for is_scout in (False, True))
        assert np.corrcoef(full, scouted)[0, 1] > 0.85
