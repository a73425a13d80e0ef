"""What labels or images show of the error that all views share. The motion cannot see it, and no remedy removes it."""

from dataclasses import dataclass

import numpy as np

from posegauge.evaluate.budget.design import FEWEST_TRIALS
from posegauge.evaluate.budget.shares import Shares
from posegauge.evaluate.images.bias import FLIP_DEG
from posegauge.evaluate.measuring import Measured
from posegauge.evaluate.reference.measurement import Measurement
from posegauge.geometry.poses import Floats, Mask, length, step_between
from posegauge.model.budget import Source
from posegauge.model.finding import Finding
from posegauge.model.result import Status

# In simulated cells without a bias, noise gave under twice its usual size.
_LEAST_OVER_CHANCE = 3.0
# Smaller losses may be poses on the border of a gate.
_LEAST_LOST_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class Lasting:
    """`steps` is the bias of each row's instance, `bias_mm` its mean MVD, and `chance_mm` what noise would give.

    `kept` is the share of the consistent poses that are neither flipped nor another part's, less those never found.
    """

    steps: Floats
    bias_mm: float | None
    chance_mm: float
    kept: float
    is_bound: bool = False
    """The labels are too few to tell the bias from one in the camera's frame."""

    @property
    def finding(self) -> Finding | None:
        faults = []
        if (self.bias_mm or 0) > _LEAST_OVER_CHANCE * self.chance_mm:
            faults.append(f"a bias of {'up to ' if self.is_bound else ''}{self.bias_mm:.2g} mm in the part's frame")
        if self.kept < 1 - _LEAST_LOST_SHARE:
            faults.append(f"the flips, mix-ups or misses of {1 - self.kept:.0%} of the poses")
        if not faults:
            return None
        text = (
            f"No remedy of the error budget removes what is wrong in every frame: {', and '.join(faults)}. "
            "Its forecasts include that, and its held-out MVD does not."
        )
        return Finding("budget_partial", text, {"bias_mm": self.bias_mm, "lost_share": 1 - self.kept})


def lasting_error(shares: Shares, by_motion: Measurement, truth: Measured) -> Lasting:
    """The `truth` may have only some of the run's frames."""
    design, sizes, run = shares.design, shares.sizes, shares.run
    is_labelled = np.isin(run.frames, truth.run.frames)
    errors, is_upright = _true_errors(shares, truth.measurement, is_labelled[run.sightings.frame])
    is_judged = (by_motion.status == Status.CORRECT.value) & is_labelled[by_motion.expected.frame]
    found = min(is_labelled[by_motion.expected.frame].sum() / len(truth.measurement.expected), 1)
    kept = float(found * is_upright[by_motion.estimate[is_judged]].mean()) if is_judged.any() else 1.0
    if not (is_used := is_upright[design.estimates]).any():
        return Lasting(np.zeros(errors.shape), None, 0.0, kept)

    errors -= shares.effect([Source.SCALE, Source.WARP, Source.DRIFT])
    if is_bound := len(np.unique(design.trial[is_used])) < FEWEST_TRIALS:
        # The labels lie beside the estimates if the hand-eye transform is wrong, and off them if the camera is biased.
        sides = np.zeros(errors.shape), shares.effect([Source.HAND_EYE])
        in_frame = min(sides, key=lambda side: sizes.mvd(errors - side)[is_used].mean())
    else:
        in_frame = shares.fitter.absorbed(errors, is_used)[0]
    steps = _means_in_parts(shares, errors - in_frame, is_used)

    # Noisy labels blur the bias by as much more as they scatter more than the estimates.
    scatter_mm = max(sizes.mvd(errors - in_frame - steps)[is_used].mean(), shares.fitted_mm)
    of_frame = length(shares.fit.doubt_mm) / shares.fitted_mm * np.sqrt(1 / is_used.mean())
    of_means = np.sqrt(len(np.unique(design.instance[is_used])) / is_used.sum())
    chance_mm = float(scatter_mm * np.hypot(of_frame, of_means))
    return Lasting(steps, float(sizes.mvd(steps)[is_used].mean()), chance_mm, kept, is_bound)


def _true_errors(shares: Shares, truth: Measurement, is_labelled: Mask) -> tuple[Floats, Mask]:
    """The steps of the design's rows from the truth, and which estimates have one that they are not a flip of."""
    design, seen = shares.design, shares.run.sightings
    pairs = np.flatnonzero((truth.estimate >= 0) & np.isfinite(truth.expected.poses[:, 0, 0]))
    rows, poses = np.flatnonzero(is_labelled)[truth.estimate[pairs]], seen.poses.copy()
    poses[rows] = truth.expected.poses[pairs]
    steps = step_between(seen.aligned_to(poses), poses, seen.local_centres)
    is_upright = np.isin(np.arange(len(seen)), rows) & (np.degrees(length(steps[:, 3:])) <= FLIP_DEG)
    return np.matvec(design.visible, steps[design.estimates]), is_upright


def _means_in_parts(shares: Shares, steps: Floats, is_used: Mask) -> Floats:
    """For each row, the mean of its instance's used steps in the part's axes, as a step in the camera's."""
    design = shares.design
    rotations = design.references.poses[:, :3, :3]
    own = (steps.reshape(-1, 2, 3) @ rotations).reshape(-1, 6)
    members = (design.instance == np.arange(design.instance.max() + 1)[:, None]) & is_used
    means = members @ own / np.maximum(members.sum(axis=1), 1)[:, None]
    return (means[design.instance].reshape(-1, 2, 3) @ rotations.mT).reshape(-1, 6)
