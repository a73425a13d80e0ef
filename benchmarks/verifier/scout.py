"""Fit the scout, a network a sixth as large, to give the verifier's odds from a few samples."""

import numpy as np
import torch
from torch.nn.functional import smooth_l1_loss
from verifier.fitting import Batches, first_weights

from posegauge.estimate.options import SEARCH
from posegauge.estimate.verify.network import SCOUT

_WIDTHS = {"outline": (32, 16), "surface": (24, 16), "head": (48, 24)}
_POSES_A_STEP, _RATE, _DECAY = 128, 6e-3, 0.01
# How hopeless a pose is does not matter.
_LEAST_ODDS = -12.0


def scout_weights(examples, verifier, steps=9000):
    """For viewpoints with depth. `verifier` are the weights that it imitates."""
    torch.manual_seed(0)
    random, batches = np.random.default_rng(0), Batches(examples, True)
    weights, samples = first_weights(True, _WIDTHS), SEARCH.rounds[0].samples
    taught = {name: torch.tensor(verifier[name]) for name in weights}
    optimiser = torch.optim.AdamW([each.requires_grad_() for each in weights.values()], weight_decay=_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, total_steps=steps, pct_start=0.05)
    for step in range(steps):
        poses = random.choice(batches.poses, _POSES_A_STEP)
        # The same seed disturbs the signs alike for both.
        with torch.no_grad():
            wanted = batches.odds(poses, taught, samples, np.random.default_rng(step)).clip(min=_LEAST_ODDS)
        odds = batches.odds(poses, weights, samples // (1 + step % 2), np.random.default_rng(step))
        loss = smooth_l1_loss(torch.where(wanted > _LEAST_ODDS, odds, odds.clip(min=_LEAST_ODDS)), wanted)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if (step + 1) % 1000 == 0:
            print(f"scout's step {step + 1} of {steps}: loss {loss.item():.3f}", flush=True)
    return {SCOUT + name: each.detach().numpy() for name, each in weights.items()}
