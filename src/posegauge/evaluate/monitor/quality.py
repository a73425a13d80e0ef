"""Whether a run is noisier than the baseline, or misses more. Trials, not poses, are taken as independent."""

import numpy as np

from posegauge.distributions import f_quantile
from posegauge.evaluate.monitor.samples import FEWEST_TRIALS_TO_FIT, Layout, Sample
from posegauge.evaluate.monitor.shifts import CHANCE
from posegauge.geometry.poses import Floats
from posegauge.model.checks import Signal

_DIRECTIONS = {"across the view": slice(0, 2), "in depth": slice(2, 3), "in its turns": slice(3, 6)}
# Another choice of poses changes a real camera's noise by this much.
_LEAST_NOISE_RATIO = 1.25
# The camera's and the instances' fit takes up about this many trials.
_FITTED_TRIALS = 2
_DRAWS = 50_000
# Misses that chance gives this rarely leave a check undecided.
_SUSPICIOUS = 0.01


def noise_signal(baseline: Sample, run: Sample, layout: Layout) -> Signal | None:
    """The ratio of standard deviations, for the part and direction in which it comes nearest to its limit."""
    signals = []
    for kind, name in enumerate(layout.parts):
        for direction, axes in _DIRECTIONS.items():
            before, after = (_squares(sample, kind, axes) for sample in (baseline, run))
            if min(len(before), len(after)) < FEWEST_TRIALS_TO_FIT:
                continue
            floor = np.finfo(float).eps
            shares = np.concatenate([(each + floor) / (each.mean() + floor) for each in (before, after)])
            # Parts that share their error, and long tails, leave a trial fewer degrees of freedom.
            most = (axes.stop - axes.start) * np.count_nonzero(layout.places.kind == kind)
            each_trial = 2 / max(shares.var(ddof=2), 2 / most)
            own, other = (each_trial * (len(each) - _FITTED_TRIALS) for each in (after, before))
            limit = np.sqrt(f_quantile(own, other, 1 - CHANCE / (len(_DIRECTIONS) * len(layout.parts))))
            ratio = float(np.sqrt((after.mean() + floor) / (before.mean() + floor)))
            text = f"The noise of {name} {direction} is {ratio:.3g} times the baseline's."
            signals.append(Signal(value=ratio, limit=max(float(limit), _LEAST_NOISE_RATIO), text=text))
    return max(signals, key=lambda signal: signal["value"] / signal["limit"], default=None)


def _squares(sample: Sample, kind: int, axes: slice) -> Floats:
    """One part's mean squared residual in each trial that has it."""
    rows = sample.links.observed.kind == kind
    trial = np.unique(sample.trial[rows], return_inverse=True)[1]
    return np.bincount(trial, np.square(sample.residuals[rows, axes]).sum(axis=1)) / np.bincount(trial)


def miss_signal(before: Floats, after: Floats, instances: int) -> tuple[Signal, bool]:
    """From each trial's share of failures, by a permutation test. Also whether the run is suspicious short of that."""
    shares, counts = np.unique(np.append(before, after).round(3), return_counts=True)
    drawn = np.random.default_rng(0).multivariate_hypergeometric(counts, len(after), _DRAWS) @ shares / len(after)
    suspicious, limit = np.quantile(drawn, [1 - _SUSPICIOUS, 1 - CHANCE], method="higher").round(9)
    # Even where nothing was ever missed, a few failed trials could all fall to the run by chance.
    earlier = np.arange(len(after))
    by_chance = np.count_nonzero(np.cumprod((len(after) - earlier) / (len(before) + len(after) - earlier)) > CHANCE)
    limit = max(limit, by_chance / (len(after) * instances))
    share = round(float(after.round(3).mean()), 9)
    text = (
        f"{100 * after.mean():.1f} % of the poses are missed or far off, against {100 * before.mean():.1f} % in the "
        "baseline."
    )
    return Signal(value=100 * share, limit=100 * float(limit), text=text), bool(share > suspicious)
