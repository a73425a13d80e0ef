"""Which poses the robot would get, whether each is within tolerance, and where the run cannot tell."""

from dataclasses import dataclass

import numpy as np

from posegauge.evaluate.instances.matching import Gate, offsets
from posegauge.evaluate.reference.doubt import END_IN_SIGMAS
from posegauge.evaluate.reference.measurement import Measurement, distances
from posegauge.evaluate.run import Run
from posegauge.evaluate.verdict.axis_errors import LimitShares, shares_of_limits
from posegauge.geometry.poses import Floats, Indices, Mask, are_known, length, rotate, step_between
from posegauge.kinematics.sightings import Sightings, ranks_within, rows_by_value
from posegauge.model.poses import Names
from posegauge.model.result import LIMIT_USED, Status, Unsure


@dataclass(frozen=True, eq=False)
class Judgement:
    """One entry for each pair, then one for each estimate that ties with a pair's own and shares its `weight`."""

    pair: Indices
    estimate: Indices
    status: Names
    weight: Floats
    mvd_mm: Floats
    add_mm: Floats
    steps: Floats
    fall_mm: Floats
    rise_mm: Floats
    is_true_positive: Mask
    is_outranked: Mask
    unsure: Names
    of_spec: dict[str, Floats]
    """Further columns for the table of errors."""


def judge(run: Run, measured: Measurement) -> Judgement:
    pair, estimate, compared = _handed_out(run, measured)
    expected, count = measured.expected[pair], len(measured.expected)
    mvd, add = distances(run, compared, expected.poses, with_add=True).T
    steps = _known_offsets(run, compared, expected)
    errors = np.where(np.isnan(mvd), length(steps[:, :3]), mvd)
    shares = _shares(run, measured, pair, compared, errors)
    is_close = shares.used <= 1

    status = np.append(measured.status, np.full(len(pair) - count, Status.DUPLICATE.value, dtype=object))
    is_correct = status == Status.CORRECT.value
    at_gate = _known_offsets(run, compared, expected.with_poses(measured.gate[pair]))
    is_true_positive = is_correct & Gate.of_paper(run).admits(expected.kind, at_gate)
    status[is_close & (status == Status.WRONG.value)] = Status.CORRECT.value

    is_right = np.bincount(pair, is_close, count) > 0
    is_outranked, is_beside_ghost = (each[pair] for each in _false_poses_strike(run, measured, is_right))
    unsure = np.full(len(pair), None, dtype=object)
    if measured.tracks is not None:
        is_doubtful = measured.tracks.roster.is_doubtful[measured.tracks.expected.right_index[pair]]
        unsure[is_doubtful & ~is_close] = Unsure.COUNT.value
    unsure[status == Status.UNJUDGED.value] = Unsure.UNJUDGED.value
    unsure[is_beside_ghost & is_close] = Unsure.ABSENT_PART.value
    unsure[is_close & (np.bincount(pair, ~is_close)[pair] > 0)] = Unsure.TIE.value
    unsure[(shares.least <= 1) & (shares.most > 1)] = Unsure.REFERENCE.value
    unsure[_is_close_if_looser(run, measured, pair, compared, shares.used)] = Unsure.SYMMETRY.value
    unsure[is_outranked] = None
    if measured.tracks is not None and (is_rival := measured.tracks.roster.is_rival).any():
        is_outranked_anyway = _false_poses_strike(run, measured, is_right, is_rival)[0][pair]
        unsure[is_outranked & ~is_outranked_anyway] = Unsure.SURPLUS.value

    fall, rise = _shifts_of_error(measured, pair, np.where(is_correct[:, None], steps, np.nan))
    weight = 1 / np.bincount(pair)[pair]
    of_spec = {LIMIT_USED: shares.used, **shares.columns} if run.requirement.spec else {}
    return Judgement(
        pair, estimate, status, weight, mvd, add, steps, fall, rise, is_true_positive, is_outranked, unsure, of_spec
    )


def _handed_out(run: Run, measured: Measurement) -> tuple[Indices, Indices, Sightings]:
    """The pair, row and pose of every estimate that is judged."""
    tied = np.flatnonzero(measured.matches.is_tied)
    tied = tied[are_known(measured.compared[measured.matches.owner[tied]])]
    pair = np.append(np.arange(len(measured.expected)), measured.matches.owner[tied])
    poses = np.concatenate([measured.compared, run.sightings.poses[tied]])
    return pair, np.append(measured.estimate, tied), measured.expected[pair].with_poses(poses)


def _known_offsets(run: Run, compared: Sightings, expected: Sightings) -> Floats:
    steps = np.full((len(expected), 6), np.nan)
    known = np.flatnonzero(are_known(compared.poses, expected.poses))
    steps[known] = offsets(run, compared[known], expected[known])
    return steps


def _false_poses_strike(
    run: Run, measured: Measurement, is_right: Mask, is_spared: Mask | bool = False
) -> tuple[Mask, Mask]:
    """The pairs that fail because the robot could take a false pose first, and those beside a part that is not there.

    A miss and a false pose in one frame are one failure: that pose is what the robot got for the missed part.
    """
    seen, pairs = run.sightings, measured.expected
    is_false = (measured.matches.owner < 0) & np.logical_not(is_spared)
    is_false[measured.estimate[measured.estimate >= 0]] = False
    false_scores, scores = run.scores[is_false], np.append(run.scores, -np.inf)[measured.estimate]
    is_absent = ~np.isin(run.groups(seen)[is_false], run.groups(pairs))

    def struck(false_groups: Indices, threats: Floats, groups: Indices) -> Mask:
        lowest = np.full(len(run.frames) * len(run.parts) if len(threats) else 0, np.inf)
        if len(lowest) == 0:
            return np.zeros(len(groups), dtype=bool)
        np.minimum.at(lowest, groups[is_right], scores[is_right])
        counts = np.bincount(false_groups, threats >= lowest[false_groups], len(lowest))
        counts -= np.bincount(groups, ~is_right & (scores < lowest[groups]), len(lowest))
        order = np.lexsort((scores, ~is_right))
        places = ranks_within(groups[order])[np.argsort(order)]
        return is_right & (places < counts[groups])

    return (
        struck(run.groups(seen)[is_false], false_scores, run.groups(pairs)),
        struck(seen.frame[is_false][is_absent], false_scores[is_absent], pairs.frame),
    )


def _shares(run: Run, measured: Measurement, pair: Indices, compared: Sightings, mvd: Floats) -> LimitShares:
    """How much each pose uses of the limit that it comes nearest to, or exceeds most."""
    tolerances = _mvd_limits(run)[compared.kind]
    of_mvd = np.array([mvd, *_mvd_range(run, measured, pair, compared, mvd, tolerances)]) / tolerances
    if run.requirement.spec is None:
        return LimitShares(of_mvd[0], of_mvd[1], of_mvd[2], {})
    by_axis = shares_of_limits(run, measured, pair, compared)
    used, least, most = np.maximum(of_mvd, [by_axis.used, by_axis.least, by_axis.most])
    return LimitShares(used, least, most, by_axis.columns)


def _mvd_limits(run: Run) -> Floats:
    """For each kind of part; infinite where there is none."""
    limits = (run.requirement.limits_of(part.name) for part in run.parts)
    return np.array([min(each.mvd_mm or np.inf for each in points) for points in limits])


def _mvd_range(
    run: Run, measured: Measurement, pair: Indices, compared: Sightings, errors: Floats, tolerances: Floats
) -> tuple[Floats, Floats]:
    """The least and most that the reference's own doubt allows, exact wherever that could cross the tolerance."""
    doubt, expected = measured.doubt, measured.expected[pair]
    margins, instance = doubt.margins_mm[pair], doubt.instance[pair]
    farthest = np.zeros(len(doubt.ends))
    for number, rows in rows_by_value(instance).items():
        steps = step_between(doubt.ends[number], np.eye(4), expected.local_centres[rows[0]])
        farthest[number] = (length(steps[:, :3]) + length(steps[:, 3:]) * expected.radii[rows[0]]).max(initial=0)
    rows = np.flatnonzero(np.abs(errors - tolerances) < margins + farthest[instance])
    least, most = errors.copy(), errors.copy()
    for end in np.swapaxes(doubt.ends, 0, 1) if len(rows) else ():
        there = distances(run, compared[rows], expected.poses[rows] @ end[instance[rows]])[:, 0]
        least[rows] = np.fmin(least[rows], there)
        most[rows] = np.fmax(most[rows], there)
    return least - margins, most + margins


def _is_close_if_looser(run: Run, measured: Measurement, pair: Indices, compared: Sightings, used: Floats) -> Mask:
    rows = np.flatnonzero((used > 1) & run.has_looser_symmetry[compared.kind])
    is_close = np.zeros(len(used), dtype=bool)
    loosely = compared[rows].with_shapes(run.shapes)
    is_close[rows] = (
        distances(run, loosely, measured.expected.poses[pair[rows]])[:, 0] <= _mvd_limits(run)[loosely.kind]
    )
    if run.requirement.spec is not None:
        is_close[rows] &= shares_of_limits(run, measured, pair[rows], loosely).used <= 1
    return is_close


def _shifts_of_error(measured: Measurement, pair: Indices, steps: Floats) -> Floats:
    """How far one standard deviation of the reference can lower, and raise, each instance's mean error: (2, n)."""
    doubt, expected = measured.doubt, measured.expected[pair]
    shifts = np.tile(doubt.deviations_mm[pair], (2, 1))
    known = np.flatnonzero(np.isfinite(steps[:, 0]))
    for number, some in rows_by_value(doubt.instance[pair[known]]).items() if doubt.ends.shape[1] else ():
        rows = known[some]
        lever = np.array([[1.0], [expected.radii[rows[0]]]])
        errors = rotate(expected.poses[rows, None, :3, :3].mT, steps[rows].reshape(-1, 2, 3)) * lever
        ends = step_between(doubt.ends[number], np.eye(4), expected.local_centres[rows[0]]).reshape(-1, 2, 3) * lever
        means = np.array([length(errors - end).sum(axis=1).mean() for end in (0, *ends)])
        changes = np.array([[means[0] - means.min()], [means.max() - means[0]]])
        shifts[:, rows] = np.hypot(shifts[:, rows], changes / END_IN_SIGMAS)
    return shifts
