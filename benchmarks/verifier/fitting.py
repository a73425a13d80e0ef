"""Fit the verifier's network to examples."""

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from verifier.examples import DEPTH_SIGNS, LEVELS
from verifier.model import torch_view_odds

from posegauge.estimate.lanes import LANES
from posegauge.estimate.options import CHOICE
from posegauge.estimate.verify.odds import joined
from posegauge.estimate.verify.samples import OUTLINE, SURFACE, WHOLE, SignGroups
from posegauge.learn.training.losses import reduced_precision

# With depth, and without.
_WIDTHS = {
    True: {"outline": (96, 56), "surface": (56, 32), "head": (160, 80)},
    False: {"outline": (64, 40), "surface": (32, 24), "head": (128, 64)},
}
_POSES_A_STEP, _RATE, _DECAY = 96, 2e-3, 0.05
# Weights that are trained further should keep what earlier scenes taught them.
_RESUMED_RATE_SHARE = 0.6
# A real sensor differs from every simulated one, so each column is now and then weakened, and all are jittered.
_GAIN_SPREAD, _JITTER = 0.1, 0.03
_SATURATIONS = 0.6, 3.0
# A pose that is learnt is seen less often, and then counts for more.
_LEARNT_LOSS, _LEAST_CHANCE = 0.08, 0.15
# How often a view loses its colour, and one with depth its picture.
_WITHOUT_COLOUR, _WITHOUT_PICTURE = 0.15, 0.1


def columns_of(has_depth):
    """Of the outline, the surface and the whole, as the examples hold them."""
    return [
        own if has_depth else SignGroups(own.depth, *np.subtract(own[1:], len(gone)))
        for own, gone in zip((OUTLINE, SURFACE, WHOLE), DEPTH_SIGNS, strict=True)
    ]


def _depth_rows(weights):
    """In each table of weights that reads signs, the rows for those of depth."""
    outline, surface, whole = DEPTH_SIGNS
    pooled = 4 * weights["outline 2"].shape[1] + weights["surface 2"].shape[1]
    rows = {"outline 1": outline, "surface 1": surface, "head 1": pooled + whole}
    return rows | {"outline whole": whole, "surface whole": whole}


def first_weights(has_depth, widths):
    outline, surface, whole = columns_of(has_depth)
    shapes = {"head 3": (widths["head"][1], 2)}
    pooled = 4 * widths["outline"][1] + widths["surface"][1] + whole.total
    for name, count in (("outline", outline.total), ("surface", surface.total), ("head", pooled)):
        first, second = widths[name]
        shapes |= {f"{name} 1": (count, first), f"{name} 2": (first, second)}
        shapes |= {} if name == "head" else {f"{name} whole": (whole.total, first)}
    weights = {name: torch.randn(shape) * (1.5 / shape[0]) ** 0.5 for name, shape in shapes.items()}
    weights |= {f"{name} bias": torch.zeros(shape[1]) for name, shape in shapes.items() if name[-1] in "12"}
    return weights | {"start": torch.zeros(2)}


def targets_of(errors):
    limits = torch.tensor([CHOICE.right_diameters, CHOICE.tight_diameters])
    return torch.sigmoid(torch.log(limits / (errors[:, None] + 1e-6)) * torch.tensor([10, 4]))


class Batches:
    def __init__(self, examples, has_depth):
        self._examples, self._order = examples, np.argsort(examples.owners, kind="stable")
        self._has_depth, self._columns = has_depth, columns_of(has_depth)
        self._counts = np.bincount(examples.owners, minlength=len(examples.errors))
        self._firsts = np.cumsum(self._counts) - self._counts
        self.poses = np.flatnonzero((self._counts > 0) & np.isfinite(examples.errors))

    def odds(self, poses, weights, samples, random=None):
        """With `random`, the signs are disturbed."""
        counts = np.arange(self._counts[poses].max()) < self._counts[poses, None]
        rows = self._order[(self._firsts[poses, None] + np.arange(counts.shape[1]))[counts]]
        examples = self._examples
        on_surface = LANES * ((samples // LANES + 1) // 2)
        tables = [examples.outline[rows, :samples], examples.surface[rows, :on_surface], examples.whole[rows, None]]
        gains = _disturbances(self._columns, self._has_depth, len(rows), random) if random else [np.float32(1)] * 3
        outline, surface, whole = (
            torch.from_numpy(table).float().mul_(torch.as_tensor(gain / LEVELS))
            for table, gain in zip(tables, gains, strict=True)
        )
        if random:
            _recolour((outline, surface, whole), self._columns, random)
            whole += 2 * _JITTER * torch.randn(whole.shape) * (whole != 0)
        signs = outline, surface, whole[:, 0], torch.from_numpy(examples.sides[rows, :samples])
        counts = torch.from_numpy(counts)
        odds = torch.zeros((*counts.shape, 2))
        with reduced_precision(outline.device):
            odds[counts] = torch_view_odds(*signs, weights).float()
        return joined(odds, counts, weights, torch)


def _disturbances(all_columns, has_depth, count, random):
    no_picture = has_depth & (random.random(count) < _WITHOUT_PICTURE)
    no_colour = no_picture | (random.random(count) < _WITHOUT_COLOUR)
    gains = []
    for columns in all_columns:
        gain = 1 + _GAIN_SPREAD * random.standard_normal((count, 1, columns.total), np.float32)
        gain[no_picture, :, columns.brightness : columns.colour] = 0
        gain[no_colour, :, columns.colour : columns.setting] = 0
        gains.append(gain)
    return gains


def _recolour(tables, all_columns, random):
    """As if the colours were paler or stronger. The first columns of each table are on an absolute scale."""
    gain = torch.from_numpy(np.exp(random.uniform(*np.log(_SATURATIONS), (len(tables[0]), 1, 1)))).float()
    for table, columns, count in zip(tables, all_columns, (3, 2, 1), strict=True):
        own = table[..., columns.colour : columns.colour + count].clamp_(max=1)
        own.copy_(gain * own / (1 + (gain - 1) * own))


def trained_weights(examples, has_depth, steps, start=None, seed=0):
    """Weights as numpy arrays, from those of `start` if it is given."""
    torch.manual_seed(seed)
    random, batches = np.random.default_rng(seed), Batches(examples, has_depth)
    weights = first_weights(has_depth, _WIDTHS[has_depth])
    unused = {} if has_depth else _depth_rows(start or weights)
    if start:
        weights = {name: torch.tensor(np.delete(start[name], unused.get(name, []), axis=0)) for name in weights}
    optimiser = torch.optim.AdamW([each.requires_grad_() for each in weights.values()], weight_decay=_DECAY, fused=True)
    targets = targets_of(torch.from_numpy(examples.errors).float())
    floors = binary_cross_entropy_with_logits(torch.logit(targets, 1e-6), targets, reduction="none").mean(axis=1)
    rate = _RATE * (_RESUMED_RATE_SHARE if start else 1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps, pct_start=0.1)
    chances, losses = np.ones(len(targets)), []
    while len(losses) < steps:
        drawn = random.permutation(batches.poses[random.random(len(batches.poses)) < chances[batches.poses]])
        for poses in np.array_split(drawn, max(len(drawn) // _POSES_A_STEP, 1))[: steps - len(losses)]:
            odds = batches.odds(poses, weights, random.choice([32, 48, 128], p=[0.3, 0.15, 0.55]), random)
            own = binary_cross_entropy_with_logits(odds, targets[poses], reduction="none").mean(axis=1) - floors[poses]
            shares = torch.from_numpy(1 / chances[poses])
            loss = (own * shares).sum() / shares.sum()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            chances[poses] = np.clip(own.detach().numpy() / _LEARNT_LOSS, _LEAST_CHANCE, 1)
            losses.append(loss.item())
        print(f"step {len(losses)} of {steps}: loss {np.mean(losses[-200:]):.4f}", flush=True)
    fitted = {name: each.detach().numpy() for name, each in weights.items()}
    return fitted | {name: np.insert(fitted[name], [rows[0]] * len(rows), 0, axis=0) for name, rows in unused.items()}
