"""The verifier's network in torch, so that it can be fitted. A test holds it to the compiled one."""

import torch

from posegauge.estimate.verify.network import SIDES


def torch_view_odds(outline, surface, whole, sides, weights):
    """`outline` and `surface` are (poses, samples, signs)."""
    outline, surface = _judged(outline, whole, weights, "outline"), _judged(surface, whole, weights, "surface")
    members = (sides[:, None] == torch.arange(SIDES + 1)[:, None]).to(outline.dtype)
    sums = members @ outline
    overall = sums.sum(1) / outline.shape[1]
    by_side = (sums + overall[:, None]) / (members.sum(2)[..., None] + 1)
    around, within = by_side[:, :SIDES], by_side[:, SIDES]
    pooled = torch.hstack([overall, around.amin(1), around.amax(1), within, surface.mean(1), whole])
    return _layer(_layer(pooled, weights, "head 1"), weights, "head 2") @ weights["head 3"]


def _judged(samples, whole, weights, name):
    hidden = samples @ weights[f"{name} 1"]
    hidden += whole[:, None] @ weights[f"{name} whole"] + weights[f"{name} 1 bias"]
    return _layer(hidden.relu_(), weights, f"{name} 2")


def _layer(values, weights, name):
    return torch.nn.functional.linear(values, weights[name].T, weights[f"{name} bias"]).relu_()
