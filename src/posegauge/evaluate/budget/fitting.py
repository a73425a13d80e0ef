"""Fit any set of sources jointly, with the instances and the hand-eye transform, and predict held-out frames."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from posegauge.evaluate.budget.design import Design
from posegauge.evaluate.budget.noise import ErrorModel
from posegauge.geometry.poses import Floats, Indices, Mask
from posegauge.kinematics.error_terms import prior_names
from posegauge.kinematics.sightings import rows_by_value
from posegauge.model.budget import Source
from posegauge.optimize.evidence import ModelEvidence, weigh_evidence

Sources = frozenset[Source]

# The log-likelihood that a source must gain, and more for each of its groups. Chance gives that in under 1 % of runs.
SOURCE_PRICE, _GROUP_PRICE = 3.0, 0.5
# Chance gives a source this much in about a twentieth of runs.
SUSPECT_GAIN = 1.5
# Holds the directions that the motion leaves free, as a share of the largest information.
_RIDGE = 1e-9
# Of two variances of the frame's shift. A tilt of two degrees gives less.
_UNSEEN_RATIO = 1e3
_FRAME_GROUPS = np.repeat(["frame_shifts", "frame_turns"], 3)


@dataclass(frozen=True, eq=False)
class Fit:
    """`frame_step` moves the hand-eye transform, and `held_out` has each residual under a fit without its fold.

    `doubt_mm` is one standard deviation of the shift that all poses keep after a correction, where that is largest.
    """

    sources: Sources
    coefficients: dict[str, Floats]
    frame_step: Floats
    frame_covariance: Floats
    doubt_mm: Floats
    held_out: Floats


class Columns:
    """The design as one matrix: the hand-eye transform, the instances, every source's groups, then the errors."""

    def __init__(self, design: Design) -> None:
        self.design = design
        count = len(design.errors)
        instances = np.zeros((count, 6, design.instance.max() + 1, 6))
        instances[np.arange(count), :, design.instance] = design.instance_steps
        groups = {name: each for terms in design.terms.values() for name, each in terms.items()}
        free = [design.frame_steps, instances.reshape(count, 6, -1)]
        self.matrix = np.concatenate([*free, *groups.values(), design.errors[..., None]], axis=2)
        self.free = sum(each.shape[2] for each in free)
        self.group = np.repeat(list(groups), [each.shape[2] for each in groups.values()])
        self.prior = np.array(prior_names(groups))
        self.folds = list(rows_by_value(design.fold).values())

    def of(self, sources: Sources) -> Indices:
        """Counted from the first column that is not free."""
        return np.flatnonzero(
            np.isin(self.group, [name for source in sources for name in self.design.terms.get(source, ())])
        )

    def by_group(self, columns: Indices, values: Floats) -> dict[str, Floats]:
        names = self.group[columns]
        return {str(name): values[names == name] for name in dict.fromkeys(names)}


class Fitter:
    """For one model of the noise."""

    def __init__(self, columns: Columns, noise: ErrorModel) -> None:
        self.design, self.noise, self._columns = columns.design, noise, columns
        self._evidence: dict[Sources, ModelEvidence] = {}
        self.candidates = [*self.design.terms, *([] if self.design.given_step is None else [Source.HAND_EYE])]
        self._fits: dict[Sources, Fit] = {}
        # A pose that is visited again repeats its errors, so a trial has the weight of one frame.
        shares = 1 / self.design.repeats[self.design.trial]
        self._freedoms = max(6 * shares.sum() - columns.free, 1.0)
        self._of_folds = np.array(list(self._fold_products(np.sqrt(shares))))
        self._products = self._of_folds.sum(axis=0)
        free = slice(columns.free)
        self._products[free, free] = _with_ridge(self._products[free, free])

    def _fold_products(self, shares: Floats) -> Iterator[Floats]:
        """Each frame's shared error is eliminated, by Woodbury's identity."""
        shared, information = self.noise.frame_information()
        whiteners = np.linalg.inv(np.linalg.cholesky(information))
        for rows in self._columns.folds:
            weighted = self._columns.matrix[rows] * (self.noise.roots[rows] * shares[rows, None])[..., None]
            flat = weighted.reshape(6 * len(rows), -1)
            products = flat.T @ flat
            if self.design.has_shared_frames:
                frames, index = np.unique(self.noise.frame[rows], return_inverse=True)
                common = _add_up(index, shared[rows].mT @ weighted)
                flat = (whiteners[frames] @ common).reshape(6 * len(frames), -1)
                products -= flat.T @ flat
            yield products

    @cached_property
    def _reduced(self) -> Floats:
        """The products of the frame's steps, the terms and the errors, without what the instances explain.

        The errors are from the given hand-eye transform. Without one, the frame's steps are free, like the instances.
        """
        products, given = self._products.copy(), self.design.given_step
        if given is not None:
            products[-1] -= given @ products[:6]
            products[:, -1] -= products[:, :6] @ given
        free = slice(0 if given is None else 6, self._columns.free)
        kept = np.r_[:6, self._columns.free : len(products)]
        coupling = products[free, kept]
        return products[np.ix_(kept, kept)] - coupling.T @ np.linalg.solve(products[free, free], coupling)

    def evidence(self, sources: Sources) -> ModelEvidence:
        if sources not in self._evidence:
            self._evidence[sources] = weigh_evidence(*self._problem(sources), self._freedoms)
        return self._evidence[sources]

    def _problem(self, sources: Sources) -> tuple[Floats, Indices]:
        """The products of these sources' columns, and each column's group."""
        own = self._columns.of(sources)
        frame = np.arange(6 if Source.HAND_EYE in sources else 0)
        used, groups = np.r_[frame, 6 + own, -1], np.append(_FRAME_GROUPS[frame], self._columns.prior[own])
        return self._reduced[np.ix_(used, used)], np.unique(groups, return_inverse=True)[1]

    def score(self, sources: Sources) -> float:
        price = sum(SOURCE_PRICE + _GROUP_PRICE * len(self.design.terms.get(source, ())) for source in sources)
        return self.evidence(sources).log_likelihood - price

    def likeliest(self, sources: Sources) -> Sources:
        """From these, add, drop or swap one source at a time while the score rises."""
        while True:
            absent = [source for source in self.candidates if source not in sources]
            added = [sources | {new} for new in absent]
            dropped = [sources - {old} for old in sorted(sources)]
            swapped = [sources ^ {old, new} for old in sorted(sources) for new in absent]
            for moves in (added, dropped, swapped):
                if self.score(best := max(moves, key=self.score, default=sources)) > self.score(sources):
                    sources = best
                    break
            else:
                return sources

    def suspects(self, sources: Sources) -> Sources:
        """These, and each other source that comes near to earning a place beside them."""
        least = self.evidence(sources).log_likelihood + SUSPECT_GAIN
        return sources | {each for each in self.candidates if self.evidence(sources | {each}).log_likelihood > least}

    def fit(self, sources: Sources) -> Fit:
        """The hand-eye transform is free whether it is among the sources or not, so that no other is paid for it."""
        if sources not in self._fits:
            self._fits[sources] = self._fitted(sources)
        return self._fits[sources]

    def _fitted(self, sources: Sources) -> Fit:
        columns, evidence = self._columns, self.evidence(sources)
        own = columns.of(sources)
        variances = evidence.variances[len(evidence.variances) - len(own) :]
        live = np.flatnonzero(variances)
        used = np.append(np.arange(columns.free), columns.free + own[live])
        gram = self._products[np.ix_(used, used)] + np.diag(np.append(np.zeros(columns.free), 1 / variances[live]))
        pull = self._products[used, -1]
        wanted = np.vstack([np.eye(6, len(used)), self._final_shifts[:, used]])
        solved = np.linalg.solve(gram, np.column_stack([pull, wanted.T]))
        covariance = evidence.noise * wanted @ solved[:, 1:]
        held_out, values = np.empty(self.design.errors.shape), np.zeros(columns.matrix.shape[2])
        for rows, products in zip(columns.folds, self._of_folds, strict=True):
            values[used] = np.linalg.solve(gram - products[used][:, used], pull - products[used, -1])
            held_out[rows] = self.design.errors[rows] - columns.matrix[rows] @ values
        values[used] = solved[:, 0]
        coefficients = columns.by_group(own, values[columns.free + own])
        return Fit(sources, coefficients, solved[:6, 0], covariance[:6, :6], _weakest(covariance[6:, 6:]), held_out)

    def near_given(self, fit: Fit) -> Fit:
        """The same fit, with the given hand-eye transform trusted as far as the evidence finds it right.

        Small tilts fix the transform badly in some direction, and there a free fit would spoil a good one.
        """
        if self.design.given_step is None:
            return fit
        sources = fit.sources | {Source.HAND_EYE}
        products, roots = self._problem(sources)[0], np.sqrt(self.evidence(sources).variances)
        gram = roots[:, None] * products[:-1, :-1] * roots + np.eye(len(roots))
        values = roots * np.linalg.solve(gram, roots * products[:-1, -1])
        coefficients = self._columns.by_group(self._columns.of(sources), values[6:])
        return replace(fit, coefficients=coefficients, frame_step=self.design.given_step + values[:6])

    @cached_property
    def _final_shifts(self) -> Floats:
        """(3, columns): each column's mean shift of the poses, in the cell as it is at the end of the run."""
        columns, free = self._columns, self._columns.free
        shifts = columns.matrix[:, :3].mean(axis=0)
        shifts[:, 6:free] = 0
        drift, robot = (free + columns.of(Sources({source})) for source in (Source.DRIFT, Source.ROBOT))
        shifts[:, drift] = np.hstack([each[0, :3] for each in self.design.drift_at_end.values()])
        # What the instances take up of the robot's error is a bias in the tool, which stays out of the budget.
        shifts[:, robot] = np.linalg.solve(self._products[:free, :free], self._products[:free, robot])[:3]
        return shifts

    def absorbed(self, steps: Floats, is_used: Mask | None = None) -> tuple[Floats, Floats]:
        """The parts of some steps that a fit would take into the hand-eye transform, and into the instances."""
        roots = self.noise.roots if is_used is None else self.noise.roots * is_used[:, None]
        free, values = self._columns.matrix[..., : self._columns.free], self.free_fit(steps, roots)
        return free[..., :6] @ values[:6], free[..., 6:] @ values[6:]

    def free_fit(self, steps: Floats, roots: Floats) -> Floats:
        """The frame's step and then the instances', fitted to some steps under the square `roots` of weights."""
        weighted = (self._columns.matrix[..., : self._columns.free] * roots[..., None]).reshape(steps.size, -1)
        return np.linalg.solve(_with_ridge(weighted.T @ weighted), weighted.T @ (steps * roots).ravel())

    def left_by_instances(self, frame_step: Floats) -> Floats:
        """What a step of the hand-eye transform does to the poses, once the instances have followed it."""
        free = self._columns.free
        following = np.linalg.solve(self._products[6:free, 6:free], self._products[6:free, :6] @ frame_step)
        return self._columns.matrix[..., :free] @ np.append(frame_step, -following)


def _weakest(covariance: Floats) -> Floats:
    """One standard deviation, in the direction that the motion shows least, yet shows."""
    variances, directions = np.linalg.eigh(covariance)
    weakest = np.flatnonzero(variances <= _UNSEEN_RATIO * variances[0]).max(initial=0)
    return directions[:, weakest] * np.sqrt(abs(variances[weakest]))


def _add_up(index: Indices, matrices: Floats) -> Floats:
    """For a few groups of wide matrices, a product is the quickest sum."""
    return np.tensordot(index == np.arange(index.max() + 1)[:, None], matrices, 1)


def _with_ridge(products: Floats) -> Floats:
    return products + _RIDGE * products.max() * np.eye(len(products))
