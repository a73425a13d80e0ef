"""Fit all instances, the hand-eye transform and a correction of each frame to edges and depth together.

The noise of the robot and of each kind of cue is estimated along the way, by MacKay's evidence updates.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import linalg, sparse

from posegauge import progress
from posegauge.estimate.cues.cue import Evidence
from posegauge.estimate.cues.kinds.depth import DepthSurface
from posegauge.estimate.parts.outlines import PartModel
from posegauge.estimate.refine.descent import moved
from posegauge.estimate.refine.matches import STATE as EDGE_STATE
from posegauge.estimate.refine.matches import Matcher
from posegauge.estimate.survey.options import BUDGET, PRIORS, RULES
from posegauge.estimate.survey.unknowns import HAND_EYE, INSTANCE, ROBOT, SENSOR, STATE, Arrangement, Unknowns
from posegauge.estimate.survey.views import Sight, pixel_mm
from posegauge.geometry.poses import Floats, Indices, Mask, Poses, invert, nudge, step_between

_NARROWING_STEPS, _STEPS = 6, 14
# Soft matches follow the pose, so a plain step falls short.
_OVERSHOOT = 1.5
_REACH_WIDTHS, _LEAST_REACH_PX = 3.0, 6.0
# A piece counts half once its misfit is so many times the usual one.
_OUTLIER_MISFITS = 4.0
_MEDIAN_CHI_SQUARE = 5.35
# Depth has errors that stay with the part from view to view, so it counts for less than in a single one.
_MOST_INDEPENDENT = 100
_MOST_REVISION = 20.0
_WIDEST, _WIDEST_SURFACE_PX = 3.0, 4.0
# Of a piece, over what the refiner assumes. It counts as one piece when the data revise it.
_USUAL_VARIANCE = 0.1


class EdgeFit:
    """A piece is one cue of one sight. `values` and `covariance` are those of the `unknowns`."""

    def __init__(self, arrangement: Arrangement, sights: Sequence[Sight]) -> None:
        self.arrangement, self.sights = arrangement, sights
        self.unknowns = Unknowns(arrangement, sights)
        self.values, self.sigmas = np.zeros(len(self.unknowns.sigmas)), self.unknowns.sigmas.copy()
        self.covariance = np.diag(self.sigmas**2)
        self._determined = np.zeros(len(self.values))
        pieces = [(sight, cue) for sight in sights for cue in sight.cues]
        self.frame, self.instance = np.array([(sight.frame, sight.instance) for sight, _ in pieces]).T
        self.is_surface = np.array([isinstance(cue, DepthSurface) for _, cue in pieces])
        self.pixels_mm = np.array([pixel_mm(cue, *self._placed(sight)) for sight, cue in pieces])
        names = [f"{cue.view} {cue.kind} {sight.is_round} {arrangement.kinds[sight.instance]}" for sight, cue in pieces]
        self._cue = np.unique([id(cue) for _, cue in pieces], return_inverse=True)[1]
        self._group = np.unique(names, return_inverse=True)[1]
        self._least, self._per_scatter, self.trust, self._independent = np.array([cue.noise for _, cue in pieces]).T
        self._independent = np.minimum(self._independent, _MOST_INDEPENDENT)
        self._per_mm = np.where(self.is_surface, 1, 1 / self.pixels_mm)
        self.widths = self._least.copy()
        self.scatter = np.zeros(len(pieces))
        self._variances = np.ones(len(pieces))
        self._credits = np.ones(len(pieces))
        self.pixel_mm = float(np.median(self.pixels_mm))
        self._pieces = pieces
        self._starts = self.unknowns.sigmas.copy()
        self._means = np.zeros(len(self.values))
        if arrangement.guess.has_hand_eye:
            self._expect_given_hand_eye()

    def _expect_given_hand_eye(self) -> None:
        """An earlier fit to few views may have moved the start, so the prior stays on the cell's own transform."""
        placed, columns = self.arrangement, self.unknowns.columns[HAND_EYE,]
        given_from_start = placed.guess.cameras_from_mount[0] @ invert(placed.camera_from_mount)
        self._means[columns] = step_between(given_from_start, np.eye(4), placed.middle)
        # It widens by that move, so that a transform that is far off cannot pull the first steps away.
        self._determined[columns] = 1
        self._revise_priors()

    def fit(self, error_px: float) -> None:
        """Read the images around the present poses, which are about `error_px` off, and fit to edges and depth."""
        error_mm = error_px * self.pixel_mm
        evidence: list[Evidence] = []
        self._read_at = self._states()
        self._read_at[:, 6:] = 0
        for sight in progress.track(self.sights, "Fitting the reference to view"):
            model, pose = self._placed(sight)
            poses = [moved(model, pose, step[:6]) for step in self._read_at[len(evidence) :][: len(sight.cues)]]
            # A round sight follows its sharp one.
            if not sight.is_round:
                whole = model.outline(
                    sight.cues[0].camera, sight.cues[0].camera_from_first @ poses[0], BUDGET.outline_samples
                )
            outline = whole.take(whole.is_round == sight.is_round)
            reach_mm = max(_REACH_WIDTHS * error_mm, _LEAST_REACH_PX * self.pixels_mm[len(evidence)])
            evidence += [
                cue.distances(model, own, BUDGET.rays, RULES.least_facing)
                if isinstance(cue, DepthSurface)
                else cue.evidence(model, own, outline, 0, reach_mm)
                for cue, own in zip(sight.cues, poses, strict=True)
            ]
        self._matcher = Matcher(evidence)
        self._drop_mirrors()
        self.settle(error_mm)

    def _drop_mirrors(self) -> None:
        """A round outline that shows far less than the sharp one would draw the instance onto its highlights."""
        widths = np.maximum(self._least, RULES.support_px)
        matched = self.counts * self._matcher.support(np.zeros((len(widths), EDGE_STATE)), widths)
        is_round = np.array([sight.is_round for sight, _ in self._pieces])
        for instance in np.unique(self.instance):
            edges = (self.instance == instance) & ~self.is_surface
            sharp, rounded = (
                matched[own].sum() / max(self.counts[own].sum(), 1) for own in (edges & ~is_round, edges & is_round)
            )
            is_mirror = sharp >= RULES.least_sharp_support and rounded < RULES.mirror_share * sharp
            self._credits[edges & is_round] = not is_mirror

    def settle(self, error_mm: float = 0.0) -> None:
        for step in range(_STEPS):
            annealed = error_mm * max(1 - step / _NARROWING_STEPS, 0) * self._per_mm
            self.widths = np.maximum(self._own_widths(is_narrow=step > _NARROWING_STEPS or not error_mm), annealed)
            # A depth sensor's bias is unknown at first, and may be far larger than its noise.
            if error_mm:
                self.widths[self.is_surface] += PRIORS.depth_mm * max(1 - step / _NARROWING_STEPS, 0)
            self._weigh(*self._edge_equations(), is_narrow=not annealed.any())
            self._step(_OVERSHOOT if step % 2 == 0 else 1.0)
            if step >= _NARROWING_STEPS // 2:
                self._revise_priors()

    def frame_supports(self, instance: int | None = None) -> Floats:
        """For each frame, the share of one outline or of all that shows beyond chance. It is 0 in unread frames."""
        states = (self._states() - self._read_at)[:, :EDGE_STATE]
        supports = self._matcher.support(states, np.maximum(self._least, RULES.support_px))
        counts, frames = self.counts * ~self.is_surface, len(self.arrangement.centres)
        if instance is not None:
            counts[self.instance != instance] = 0
        matched, total = (np.bincount(self.frame, each, frames) for each in (counts * supports, counts))
        return matched / np.maximum(total, 1)

    @property
    def counts(self) -> Indices:
        return self._matcher.counts

    def corrected(self) -> Arrangement:
        """With the fitted hand-eye transform and instances."""
        placed, columns = self.arrangement, self.unknowns.columns
        poses = [
            moved(model, pose, self.values[columns[INSTANCE, number]])
            for number, (model, pose) in enumerate(zip(placed.models, placed.carrier_from_part, strict=True))
        ]
        camera_from_mount = nudge(self.values[columns[HAND_EYE,]], placed.middle) @ placed.camera_from_mount
        return replace(placed, camera_from_mount=camera_from_mount, carrier_from_part=np.array(poses))

    def view_corrections(self) -> dict[int, Poses]:
        """Of the further cameras, in the first one's frame."""
        steps = {cue.view: self.unknowns.columns.get((SENSOR, cue.view)) for _, cue in self._pieces}
        middle = self.arrangement.middle
        return {view: nudge(self.values[own], middle) for view, own in steps.items() if own is not None}

    def robot_scatter(self) -> tuple[float, float]:
        shift, turn = self.sigmas[self.unknowns.named(ROBOT)[[0, 3]]]
        return float(shift), float(np.degrees(turn))

    def _own_widths(self, is_narrow: bool) -> Floats:
        """Among clutter a wide match finds a wide scatter, so widths are limited, and edges' grow from their least."""
        widths = np.maximum(self._least, self._per_scatter * self.scatter)
        of_edges = self._least * (_WIDEST if is_narrow else 1)
        return np.minimum(widths, np.where(self.is_surface, _WIDEST_SURFACE_PX * self.pixels_mm, of_edges))

    def _placed(self, sight: Sight) -> tuple[PartModel, Poses]:
        return self.arrangement.models[sight.instance], self.arrangement.camera_from_part[sight.frame, sight.instance]

    def _states(self) -> Floats:
        return (self.unknowns.design @ self.values).reshape(-1, STATE)

    def _edge_equations(self) -> tuple[Floats, Floats, Mask]:
        """Each piece's normal matrix and pull, and whether it has enough matches to judge its kind by."""
        equations = self._matcher.equations((self._states() - self._read_at)[:, :EDGE_STATE], self.widths)
        group, more = self._group, (0, STATE - EDGE_STATE)
        self.scatter = np.sqrt(np.bincount(group, equations.squares) / (np.bincount(group, equations.matched) + 1e-9))
        self.scatter = self.scatter[group]
        shares = np.minimum(self._independent / np.maximum(self._shared_counts(), 1), self.trust)
        normals, pulls = equations.normals * shares[:, None, None], equations.pulls * shares[:, None]
        return np.pad(normals, [(0, 0), more, more]), np.pad(pulls, [(0, 0), more]), equations.matched > EDGE_STATE

    def _weigh(self, normals: Floats, pulls: Floats, is_matched: Mask, is_narrow: bool) -> None:
        """Samples share their errors, so a piece counts by how well the pieces of its kind agree with the fit."""
        group = self._group
        damped = normals[:, :6, :6] + np.eye(6) / PRIORS.instance_mm**2
        misfits = np.vecdot(pulls[:, :6], np.linalg.solve(damped, pulls[:, :6, None])[..., 0]) / _MEDIAN_CHI_SQUARE
        if is_narrow:
            spare = max(1 - self._determined.sum() / (6 * len(misfits)), 1 / len(misfits))
            for number in range(group.max() + 1):
                own = misfits[(group == number) & is_matched]
                total = len(own) * np.median(own) if len(own) else 0.0
                self._variances[group == number] = (total + _USUAL_VARIANCE) / (len(own) * spare + 1)
        variances = np.maximum(self._variances, self.is_surface)
        self._weights = self._credits / (variances + misfits / _OUTLIER_MISFITS)
        self.normals, self.pulls = normals * self._weights[:, None, None], pulls * self._weights[:, None]

    def _shared_counts(self) -> np.ndarray:
        """For each piece, the samples of its cue on the whole outline."""
        return np.bincount(self._cue, self.counts)[self._cue]

    def _step(self, share: float) -> None:
        count = len(self.normals)
        blocks = sparse.bsr_array((self.normals, np.arange(count), np.arange(count + 1)))
        # In units of each prior, which keeps the matrix well scaled.
        design = self.unknowns.design @ sparse.diags_array(self.sigmas)
        normal = (design.T @ (blocks @ design)).toarray() + np.eye(len(self.sigmas))
        inverse = linalg.cho_solve(linalg.cho_factor(normal), np.eye(len(normal)))
        pull = design.T @ self.pulls.ravel() - (self.values - self._means) / self.sigmas
        self.values = self.values + share * self.sigmas * (inverse @ pull)
        self.covariance = inverse * np.outer(self.sigmas, self.sigmas)
        self._determined = 1 - np.diag(inverse)

    def _revise_priors(self) -> None:
        families, starts = self.unknowns.families, self._starts
        is_revised = families >= 0
        own = families[is_revised]
        departures = self.values - self._means
        squares, counts = (np.bincount(own, each[is_revised]) for each in (departures**2, self._determined))
        variances = (squares[own] + PRIORS.strength * starts[is_revised] ** 2) / (counts[own] + PRIORS.strength)
        self.sigmas[is_revised] = np.minimum(np.sqrt(variances), _MOST_REVISION * self.unknowns.sigmas[is_revised])
