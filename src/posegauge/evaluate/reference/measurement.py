"""The error of every expected (instance, frame) pair, whatever the reference rests on."""

from dataclasses import dataclass, field, replace

import numpy as np

from posegauge import progress
from posegauge.evaluate.instances.matching import Gate, Matching, match, offsets
from posegauge.evaluate.instances.tracking import Tracks
from posegauge.evaluate.origin import origin_of, stated_margins
from posegauge.evaluate.reference.doubt import Doubt
from posegauge.evaluate.reference.placement import Placement
from posegauge.evaluate.run import Run
from posegauge.geometry.distances.measures import mvd, mvd_and_add
from posegauge.geometry.poses import Floats, Indices, Mask, Poses, frechet_mean, invert
from posegauge.kinematics.sightings import Sightings, rows_by_value
from posegauge.model.finding import Finding
from posegauge.model.poses import Names
from posegauge.model.result import Basis, Status
from posegauge.model.summaries import FitDetails

# One sighting agrees with itself, whatever its error.
_FEWEST_TO_JUDGE = 2


@dataclass(frozen=True, eq=False)
class Measurement:
    """One entry for each pair. Poses that are not known are NaN.

    `expected` holds the references and `compared` the estimates, corrected for the fit where there was one.
    `gate` holds the references under the fitted camera-frame correction, which decide the status.
    `estimate` is the estimate's row, or -1. `extra` holds further columns for the table of errors.
    `anchored` lists the instances whose reference rests on labels. `without_hand_eye` holds the references that a
    fitted hand-eye transform would have given, where there are labels to compare them with.
    """

    basis: Basis
    expected: Sightings
    instances: Names
    estimate: Indices
    status: Names
    compared: Poses
    gate: Poses
    matches: Matching
    doubt: Doubt
    is_lower_bound: bool = False
    extra: dict[str, Floats] = field(default_factory=dict)
    details: FitDetails = field(default_factory=FitDetails)
    findings: list[Finding] = field(default_factory=list)
    tracks: Tracks | None = None
    placement: Placement | None = None
    without_hand_eye: Poses | None = None
    anchored: Indices = field(default_factory=lambda: np.zeros(0, dtype=np.intp))


def measure_against_labels(run: Run) -> Measurement:
    assert run.labels is not None
    matches = match(run, run.sightings, run.scores, run.labelled)
    names = run.labels.instances
    if names is None:
        names = np.empty(len(run.labelled), dtype=object)
        for rows in rows_by_value(run.groups(run.labelled)).values():
            names[rows] = [str(number) for number in range(len(rows))]
    expected = run.labelled.with_shapes(run.exact_shapes)
    measured = Measurement(
        Basis.LABELS,
        expected,
        names,
        matches.estimate,
        _status(matches.estimate, matches.is_correct),
        _poses_of(run, matches.estimate),
        expected.poses,
        matches,
        Doubt.of_margins(np.nan_to_num(stated_margins(run.labels, expected.radii))),
        is_lower_bound=origin_of(run.labels).is_lower_bound,
    )
    return _with_exact_status(run, measured) if run.has_looser_symmetry.any() else measured


def measure_tracks(run: Run, tracks: Tracks, basis: Basis, references: Poses, restored: Poses) -> Measurement:
    """`restored` are the corrected estimates of the linked pairs."""
    roster, pairs, instance = tracks.roster, tracks.expected.observed, tracks.expected.right_index
    is_known = np.isfinite(tracks.references[:, 0, 0])
    estimate = _with_leftovers(run, tracks, is_known)
    is_linked = np.isin(np.arange(len(pairs)), tracks.linked)
    status = _status(estimate, is_linked)

    sightings = np.bincount(instance[estimate >= 0], minlength=len(roster))
    is_alone = np.bincount(run.sightings.frame[run.is_shortlisted], minlength=len(run.frames))[pairs.frame] < 3
    is_unchecked = (sightings[instance] < _FEWEST_TO_JUDGE) | (~is_known & roster.is_placed[instance] & is_alone)
    status[(estimate >= 0) & ~is_linked & is_unchecked] = Status.UNJUDGED.value

    compared = _poses_of(run, estimate)
    # A lone true positive set its own reference, so its distance of zero would mean nothing.
    compared[tracks.matches.is_correct | (status == Status.UNJUDGED.value)] = np.nan
    compared[tracks.linked] = restored
    measured = Measurement(
        basis,
        pairs.with_poses(np.where(is_known[:, None, None], references, np.nan)).with_shapes(run.exact_shapes),
        roster.names[instance],
        estimate,
        status,
        compared,
        tracks.references,
        tracks.matches,
        Doubt.of_margins(np.zeros(len(pairs))),
        is_lower_bound=basis != Basis.ROBOT,
        findings=list(roster.findings),
        tracks=tracks,
    )
    return _with_exact_status(run, measured) if run.has_looser_symmetry.any() else measured


def with_moved_references(run: Run, measured: Measurement, moves: Poses) -> Measurement:
    """Move each instance's reference in its own frame, in every frame."""
    assert measured.tracks is not None
    of_pairs = moves[measured.tracks.expected.right_index]
    expected = measured.expected.with_poses(measured.expected.poses @ of_pairs)
    moved = replace(
        measured,
        expected=expected,
        gate=measured.gate @ of_pairs,
        doubt=measured.doubt.moved(moves),
        placement=measured.placement and measured.placement.moved(moves),
    )
    return _with_exact_status(run, moved)


def distances(run: Run, seen: Sightings, references: Poses, *, with_add: bool = False) -> Floats:
    """MVD under the sightings' symmetry, and ADD beside it if asked for. NaN where a pose or the mesh is unknown."""
    found = np.full((len(seen), 1 + with_add), np.nan)
    is_known = np.isfinite(seen.poses[:, 0, 0] + references[:, 0, 0])
    for kind, rows in progress.track(list(seen.rows_by_kind.items()), "Measuring parts"):
        part, rows = run.parts[kind], rows[is_known[rows]]
        if part.mesh is not None:
            arguments = part.mesh, seen.poses[rows], references[rows], seen.shapes[kind].symmetry
            found[rows] = np.column_stack(mvd_and_add(*arguments) if with_add else [mvd(*arguments)])
    return found


def on_linked_pairs(tracks: Tracks, values: Floats) -> Floats:
    spread = np.full(len(tracks.references), np.nan)
    spread[tracks.linked] = values
    return spread


def paper_mvd(run: Run, tracks: Tracks, camera_from_carrier: Poses) -> Floats:
    """The paper's formula: the distance to the Frechet mean in the carrier's frame, with no correction."""
    assert tracks.fit is not None
    is_true_positive = Gate.of_paper(run).admits(tracks.fit.links.observed.kind, tracks.fit.residuals)
    links = tracks.fit.links[is_true_positive]
    moved = camera_from_carrier[links.observed.frame]
    held = invert(moved) @ links.observed.aligned_to(links.predict(tracks.fit.chain))
    means = np.empty_like(held)
    for rows in rows_by_value(links.right_index).values():
        means[rows] = frechet_mean(held[rows])
    found = np.full(len(is_true_positive), np.nan)
    found[is_true_positive] = distances(run, links.observed, moved @ means)[:, 0]
    return on_linked_pairs(tracks, found)


def _with_exact_status(run: Run, measured: Measurement) -> Measurement:
    status = measured.status.copy()
    judged = np.flatnonzero(np.isfinite(measured.compared[:, 0, 0] + measured.gate[:, 0, 0]))
    seen = run.sightings[measured.estimate[judged]].with_shapes(run.exact_shapes)
    is_correct = Gate.of(run).admits(seen.kind, offsets(run, seen, seen.with_poses(measured.gate[judged])))
    status[judged] = _status(measured.estimate[judged], is_correct)
    return replace(measured, status=status)


def _status(estimate: Indices, is_correct: Mask) -> Names:
    unless_correct = np.where(estimate >= 0, Status.WRONG.value, Status.MISSED.value)
    return np.where(is_correct, Status.CORRECT.value, unless_correct).astype(object)


def _poses_of(run: Run, estimate: Indices) -> Poses:
    return np.append(run.sightings.poses, np.full((1, 4, 4), np.nan), axis=0)[estimate]


def _with_leftovers(run: Run, tracks: Tracks, is_known: Mask) -> Indices:
    """Give unmatched estimates to the instance that they name, else to one whose pose is unknown."""
    seen, roster, estimate = run.sightings, tracks.roster, tracks.matches.estimate.copy()
    is_left = tracks.matches.owner < 0
    for row in np.flatnonzero(is_left & (roster.claimed >= 0)):
        pair = seen.frame[row] * len(roster) + roster.claimed[row]
        if estimate[pair] < 0:
            estimate[pair], is_left[row] = row, False
    pairs, vacant = tracks.expected.observed, np.flatnonzero(~is_known & (estimate < 0))
    vacancies = rows_by_value(run.groups(pairs)[vacant])
    left = np.flatnonzero(is_left)
    left = left[np.argsort(-run.scores[left], kind="stable")]
    for key, rows in rows_by_value(run.groups(seen)[left]).items():
        places = vacant[vacancies.get(key, rows[:0])[: len(rows)]]
        estimate[places] = left[rows[: len(places)]]
    return estimate
