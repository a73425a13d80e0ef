"""Judge each source by how much the held-out error rises without it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from posegauge.evaluate.budget.design import FRAME_UNITS, Design
from posegauge.evaluate.budget.fitting import SOURCE_PRICE, SUSPECT_GAIN, Fit, Fitter
from posegauge.evaluate.budget.joints import Joints
from posegauge.evaluate.budget.search import find_sources
from posegauge.evaluate.budget.sizes import Sizes
from posegauge.evaluate.run import Run
from posegauge.geometry.poses import Floats, Poses, invert, nudge
from posegauge.kinematics.error_terms import SCALE_UNIT, sum_of, warp_terms
from posegauge.model.budget import Source

# Errors add as squares, so a source that removes 3 % is a quarter as large as the noise.
_LEAST_SHARE = 0.03
_LEAST_SHARE_OF_TOLERANCE = 0.005
_LEAST_STANDARD_ERRORS = 2.0
# Chi-square with six degrees of freedom exceeds this once in a thousand.
_RARE_CHI_SQUARE = 22.46
# The motion may reveal little of a hand-eye error, which matters all the same from this size on.
_LEAST_HAND_EYE_MM = 0.3
# A calibration at other poses takes up the other errors differently, by up to this share of them.
_LEAST_SHARE_OF_OTHERS = 0.4
# As a share of the volume's sides.
_NEAR_MIDDLE = 0.1
# In simulated arms, link lengths that happen to err alike gave a scale up to 10 in log-likelihood.
_MOST_GAIN_FROM_LINKS = 12.0
_SCALE_AND_ROBOT = frozenset({Source.SCALE, Source.ROBOT})


@dataclass(frozen=True, eq=False)
class Shares:
    """The joint fit of those sources that the data support, and that lower the held-out error."""

    run: Run
    joints: Joints | None
    fitter: Fitter
    fit: Fit
    plain: Fit
    """That of the hand-eye transform alone."""
    sizes: Sizes
    is_frame_off: bool
    """Whether the camera-frame correction of the evaluation has a significant shift or turn."""

    @classmethod
    def of(cls, run: Run, design: Design, joints: Joints | None, *, is_frame_off: bool) -> "Shares":
        fitter, sources, plain = find_sources(design)
        while True:
            shares = cls(run, joints, fitter, fitter.fit(sources), plain, Sizes(run, design), is_frame_off)
            rises = {source: rise for source, rise in shares.rises_mm.items() if not shares.stands(source)}
            if not rises:
                return shares
            sources -= {min(rises, key=rises.__getitem__)}
            # The source may only have stood in for a hand-eye error.
            sources |= {Source.HAND_EYE}.intersection(fitter.candidates)

    @property
    def design(self) -> Design:
        return self.fitter.design

    @cached_property
    def fitted_mm(self) -> float:
        return self.sizes.mean_mvd(self.fit.held_out)

    def matters(self, rise_mm: float) -> bool:
        return rise_mm >= max(
            _LEAST_SHARE * self.fitted_mm, _LEAST_SHARE_OF_TOLERANCE * self.run.requirement.tolerance_mm
        )

    def stands(self, source: Source) -> bool:
        """Whether the rise matters, and is spread over the run. A source may fit a few odd frames by luck."""
        rises = self._rises_mm[source]
        deviations = np.bincount(self.design.fold, rises - rises.mean())
        return self.matters(float(rises.mean())) and rises.sum() > _LEAST_STANDARD_ERRORS * np.linalg.norm(deviations)

    @property
    def rises_mm(self) -> dict[Source, float]:
        return {source: float(rises.mean()) for source, rises in self._rises_mm.items()}

    @cached_property
    def _rises_mm(self) -> dict[Source, Floats]:
        """Of the sources that have terms. Without joints the robot's terms only keep its error out of the others'."""
        judged = sorted(each for each in self.fit.sources - {Source.HAND_EYE} if each != Source.ROBOT or self.joints)
        errors = self.sizes.mvd(self.fit.held_out)
        return {source: self.sizes.mvd(self._held_out_without(source)) - errors for source in judged}

    def _held_out_without(self, source: Source) -> Floats:
        """A warp or a longer arm can imitate a scale, and are not refitted to do so."""
        if source != Source.SCALE or self.fit.sources <= {Source.SCALE, Source.HAND_EYE}:
            return self.fitter.fit(self.fit.sources - {source}).held_out
        steps = sum_of(self.design.terms[source], self.fit.coefficients)
        return self.fit.held_out + steps - sum(self.fitter.absorbed(steps))

    @cached_property
    def own_errors(self) -> Floats:
        """The held-out residuals without what the parts in a frame share."""
        if not self.design.has_shared_frames:
            return self.fit.held_out
        return self.fitter.noise.without_shared(self.fit.held_out)

    @cached_property
    def shared_mm(self) -> float:
        return max(self.fitted_mm - self.sizes.mean_mvd(self.own_errors), 0.0)

    @property
    def is_only_noise(self) -> bool:
        """Whether nothing comes near to being named, so that more poses would not name it either."""
        if self.fitter.likeliest(self.fit.sources) - {Source.HAND_EYE}:
            return False
        return self.shared_mm < _LEAST_SHARE * self.fitted_mm / 3

    @cached_property
    def is_robot_bounded(self) -> bool:
        """Whether, for want of joints, the robot is given all that the parts in a frame share."""
        return self.joints is None and self.design.has_shared_frames and self.matters(self._robot_bound_mm)

    @cached_property
    def _robot_bound_mm(self) -> float:
        without = self.fitter.fit(self.fit.sources - {Source.ROBOT}).held_out
        return self.sizes.mean_mvd(without) - self.sizes.mean_mvd(self.own_errors)

    @property
    def remainder(self) -> Floats:
        return self.own_errors if self.is_robot_bounded else self.fit.held_out

    @cached_property
    def removes_mm(self) -> dict[Source, float]:
        """Of the named sources, the largest first."""
        found = dict(self.rises_mm)
        if self.is_robot_bounded:
            found[Source.ROBOT] = self._robot_bound_mm
        if (rise := self._hand_eye_rise_mm()) > 0:
            found[Source.HAND_EYE] = rise
        return dict(sorted(found.items(), key=lambda item: -item[1]))

    def effect(self, sources: Collection[Source]) -> Floats:
        """The steps that these sources add to the remainder."""
        return sum((self._effects[source] for source in sources), np.zeros(self.design.errors.shape))

    @cached_property
    def _effects(self) -> dict[Source, Floats]:
        effects = {source: sum_of(terms, self.fit.coefficients) for source, terms in self.design.terms.items()}
        if Source.ROBOT in self.fit.sources:
            # A fixed offset of the tool cannot be told from the instances' places on it.
            effects[Source.ROBOT] -= self.fitter.absorbed(effects[Source.ROBOT])[1]
        if self.is_robot_bounded:
            effects[Source.ROBOT] += self.fit.held_out - self.remainder
        if self.design.given_step is not None:
            effects[Source.HAND_EYE] = self.design.frame_steps @ (self.fit.frame_step - self.design.given_step)
        return effects

    def constant_part(self, steps: Floats) -> Floats:
        """The step of the hand-eye transform that takes most off these steps, with turns weighed at the parts' rims."""
        levers = self.design.levers
        columns = (self.design.frame_steps * levers[..., None]).reshape(-1, 6)
        return np.linalg.lstsq(columns.T @ columns, columns.T @ (steps * levers).ravel())[0].astype(float)

    @property
    def drift_step(self) -> Floats:
        """How far the camera's frame has drifted by the end of the run."""
        return sum_of(self.design.drift_at_end, self.fit.coefficients)[0, :6]

    def at_the_end(self) -> "Shares":
        """The cell as a correction describes it: the drift has become a change of its frame and its scale."""
        fit = self.fitter.near_given(self.fit)
        *step, stretch = sum_of(self.design.drift_at_end, fit.coefficients)[0]
        step = fit.frame_step + step - np.append(stretch * SCALE_UNIT * self.design.pivot, np.zeros(3))
        kept = {name: each for name, each in fit.coefficients.items() if name not in self.design.drift_at_end}
        kept["ray_scale"] = kept.get("ray_scale", np.zeros(1)) + stretch
        sources = fit.sources - {Source.DRIFT} | {Source.SCALE}
        return replace(self, fit=replace(fit, sources=sources, coefficients=kept, frame_step=step))

    @property
    def best_step(self) -> Floats:
        """To the hand-eye transform that leaves least error at the end of the run, if nothing else is corrected."""
        lasting = self.fit.sources - {Source.HAND_EYE, Source.DRIFT}
        return self.fit.frame_step + self.drift_step + self.constant_part(self.effect(sorted(lasting)))

    def mount_from_camera(self, frame_step: Floats) -> Poses:
        return invert(nudge(frame_step * FRAME_UNITS, self.design.pivot) @ self.design.camera_from_mount)

    def look_alikes(self, source: Source) -> list[Source]:
        """The sources that would explain the data nearly as well in this one's place."""
        if source == Source.ROBOT and self.joints is None:
            return []
        sources, least = self.fit.sources, self.fitter.score(self.fit.sources) - SOURCE_PRICE
        without = self.fitter.score(sources - {source})
        swaps = {
            other: self.fitter.score(sources ^ {source, other})
            for other in self.fitter.candidates
            if other not in sources
        }
        alike = [other for other, score in swaps.items() if score > max(least, without + SOURCE_PRICE)]
        if source == Source.DRIFT and self.design.is_one_sweep:
            alike += [other for other in (Source.WARP, Source.ROBOT) if other in sources]
        if source in _SCALE_AND_ROBOT and self._may_links_be_scale:
            alike += _SCALE_AND_ROBOT - {source, *alike}
        return alike

    @cached_property
    def _may_links_be_scale(self) -> bool:
        """Only the improbability of links that all err alike tells them from a scale, so a modest gain leaves doubt."""
        if self.joints is None or Source.ROBOT not in self.fit.sources:
            return False
        with_scale, without = (
            self.fitter.evidence(sources).log_likelihood
            for sources in (self.fit.sources | {Source.SCALE}, self.fit.sources - {Source.SCALE})
        )
        return SUSPECT_GAIN < with_scale - without < _MOST_GAIN_FROM_LINKS

    def may_be_robot(self, source: Source) -> bool:
        """Whether a source could be the error of an arm whose joints are unknown."""
        if self.is_robot_bounded:
            return source == Source.HAND_EYE
        is_smooth = bool(self.fit.sources & {Source.SCALE, Source.WARP})
        return Source.ROBOT not in self.design.terms and is_smooth and source != Source.DRIFT

    def _refit_helps(self) -> bool:
        """Other causes can hide a hand-eye error from the evaluation's test. A new calibration still gains by it,
        whether it weighs turns by their noise or, as `calibrate` does, by what they do to the part."""
        if len(self.fit.sources) == 1 or self.design.given_step is None:
            return False
        steps = self.plain.frame_step, self.fitter.free_fit(self.design.errors, self.design.levers)[:6]
        given = [self.plain.held_out + self.fitter.left_by_instances(step - self.design.given_step) for step in steps]
        return self.matters(min(map(self.sizes.mean_mvd, given)) - self.sizes.mean_mvd(self.plain.held_out))

    def _warp_near_middle(self) -> Floats:
        """The warp's shifts near the middle of the volume. It could as well be said to vanish at any of them."""
        if Source.WARP not in self.fit.sources:
            return np.empty((0, 6))
        volume = self.design.volume_mm
        places = self.design.pivot + _NEAR_MIDDLE * np.ptp(volume, axis=0) * np.vstack(
            [np.zeros(3), np.eye(3), -np.eye(3)]
        )
        return sum_of(warp_terms(places, volume), self.fit.coefficients) * np.repeat([1, 0], 3)

    def _hand_eye_rise_mm(self) -> float:
        """No other source may make up for the given transform, but it counts as right if any fair calibration gives it.

        That is one with the other errors removed, at the start or the end of a drift, or one that took them up.
        """
        if Source.HAND_EYE not in self.fit.sources or not (self.is_frame_off or self._refit_helps()):
            return 0.0
        fair = [self.fit.frame_step, self.fit.frame_step + self.drift_step, self.plain.frame_step, self.best_step]
        fair += [self.fit.frame_step + step for step in self._warp_near_middle()]
        errors = np.unique(fair, axis=0) - self.design.given_step
        if np.vecdot(errors, np.linalg.solve(self.fit.frame_covariance, errors.T).T).min() < _RARE_CHI_SQUARE:
            return 0.0
        worse = min(self.sizes.mean_mvd(self.remainder + self.fitter.left_by_instances(error)) for error in errors)
        rise = worse - self.sizes.mean_mvd(self.remainder)
        size = min(self.sizes.mean_mvd(self.design.frame_steps @ error) for error in errors)
        others = self.effect(sorted(self.fit.sources - {Source.HAND_EYE}))
        if size < _LEAST_SHARE_OF_OTHERS * self.sizes.mean_mvd(
            others - self.design.frame_steps @ self.constant_part(others)
        ):
            return 0.0
        return rise if self.matters(rise) or size >= _LEAST_HAND_EYE_MM else 0.0
