"""A run as a linear problem: its errors about the fitted chain, and each source's terms that might explain them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from posegauge.evaluate.budget.joints import Joints
from posegauge.evaluate.instances.tracking import Tracks
from posegauge.evaluate.run import Run
from posegauge.geometry.poses import Floats, Indices, Mask, Poses, invert, length, step_between, transform
from posegauge.kinematics.arm import TURN_UNIT, approach_directions, carried
from posegauge.kinematics.chain import STEP_UNITS, ChainFit
from posegauge.kinematics.error_terms import Terms, arm_terms, drift_terms, position_terms, scale_terms, warp_terms
from posegauge.kinematics.sightings import Sightings, ranks_within
from posegauge.model.budget import Source
from posegauge.model.finding import Finding

FRAME_UNITS = np.repeat([1, TURN_UNIT], 3)
FEWEST_TRIALS = 6

# More poses than these would cost time, and hardly change the fit.
_MOST_INSTANCES, _MOST_POSES = 12, 2500
# In this many poses, the smallest source that would be named gains about ten times the likelihood that it needs.
_POSES_AT_A_GLANCE, _PARTS_AT_A_GLANCE = 350, 3
# Neighbouring frames have like errors, so a long run is held out in stretches.
_MOST_FOLDS, _MOST_STRETCHES = 20, 60
# With one of them held out, an instance must still be placed.
_FEWEST_FOLDS = 3
# As a share of the run. In a random order, like poses are a third of it apart.
_MOST_GAP_IN_ONE_SWEEP = 0.24
_TURN_LEVER_MM, _MOST_COMPARED = 200, 200


@dataclass(frozen=True, eq=False)
class Design:
    """One row for each correct pose that is used, with its (6,) step in the camera's axes at the part's centre.

    `errors` are from the `references`, which rest on `camera_from_mount`. `frame_steps`, (n, 6, 6), move that transform
    about `pivot`, and `instance_steps` the row's instance. `expected` counts the poses that each frame should have.
    """

    references: Sightings
    errors: Floats
    first_residuals: Floats
    estimates: Indices
    instance: Indices
    track: Indices
    """The instance's number in the run's roster, which a slip does not change."""
    trials: Indices
    expected: Indices
    camera_from_mount: Poses
    pivot: Floats
    visible: Floats
    """For each row, the (6, 6) projection that drops a turn about the part's axis of symmetry."""
    frame_steps: Floats
    instance_steps: Floats
    given_step: Floats | None
    """The frame step that leads to the given hand-eye transform, if there is one."""
    terms: dict[Source, Terms]
    drift_at_end: Terms
    """The drift's terms in the last frame, for a step of the camera's frame and a stretch about `pivot`."""
    suspects: frozenset[Source]
    """Those that the evaluation has found by itself."""
    anchors: Floats
    """For each kind of part, the point in its mesh whose place decides the scale error and the warp."""
    is_glance: bool

    def anchored_at(self, anchors: Floats) -> "Design":
        moved = replace(self, anchors=anchors)
        return replace(moved, terms=self.terms | moved.camera_terms())

    def camera_terms(self) -> dict[Source, Terms]:
        warps = warp_terms(self.places, self.volume_mm, is_coarse=self.is_glance)
        return _each_times(self.from_anchors, {Source.SCALE: scale_terms(self.places), Source.WARP: warps})

    @cached_property
    def from_anchors(self) -> Floats:
        """For each row, the (6, 6) matrix that takes a step at the anchor to the visible one at the centre."""
        return self.visible @ carried(np.eye(3), self.references.centres - self.places)

    @cached_property
    def places(self) -> Floats:
        """Where each row's anchor is."""
        return transform(self.references.poses, self.anchors[self.references.kind])

    @cached_property
    def levers(self) -> Floats:
        """What each component of a step does at the part's rim, in millimetres."""
        return np.repeat(np.column_stack([np.ones(len(self.errors)), self.references.radii]), 3, axis=1)

    @cached_property
    def trial(self) -> Indices:
        return self.trials[self.references.frame]

    @cached_property
    def fold(self) -> Indices:
        return _folds(self.trial)

    @cached_property
    def repeats(self) -> Indices:
        """For each trial, how many of its frames are used."""
        return np.maximum(np.bincount(self.trials, self.expected > 0), 1).astype(np.intp)

    @cached_property
    def has_shared_frames(self) -> bool:
        return _has_shared_frames(self.references.frame)

    @cached_property
    def is_one_sweep(self) -> bool:
        """Whether like poses were visited at like times, so that an error of place looks like one of time."""
        rows = np.flatnonzero(self.instance == np.bincount(self.instance).argmax())
        rows = rows[:: 1 + len(rows) // _MOST_COMPARED]
        poses, order = self.references.poses[rows], np.linspace(0, 1, len(rows))
        places = (poses[:, :3] * [_TURN_LEVER_MM, _TURN_LEVER_MM, _TURN_LEVER_MM, 1]).reshape(-1, 12)
        nearest = length(places[:, None] - places).argsort(axis=1)[:, 1 : 2 + len(rows) // 10]
        return bool(np.abs(order[nearest] - order[:, None]).mean() < _MOST_GAP_IN_ONE_SWEEP)

    @cached_property
    def volume_mm(self) -> Floats:
        return np.array([self.places.min(axis=0), self.places.max(axis=0)])


def design_of(
    run: Run, tracks: Tracks, joints: Joints | None, changes: Sequence[Finding], *, is_glance: bool = False
) -> Design | None:
    """None if there are too few different poses. `changes` are the run's findings of slip and drift.

    A glance has a small share of the poses, and is None for a run that has no more than those.
    """
    assert run.robot is not None and tracks.fit is not None
    fit = tracks.fit
    is_chosen, is_sampled = _sample(run, tracks)
    frame, instance = fit.links.observed.frame, _split_at_slips(run, tracks, changes)
    rows = np.flatnonzero(is_chosen[fit.links.right_index] & is_sampled[frame])
    if is_glance:
        rows = _few_of(rows, fit)
    if len(np.unique(run.robot_trials[frame[rows]])) < FEWEST_TRIALS:
        return None
    seen_in = np.unique(instance[rows] * _MOST_FOLDS + _folds(run.robot_trials[frame[rows]])) // _MOST_FOLDS
    rows = rows[np.bincount(seen_in)[instance[rows]] >= _FEWEST_FOLDS]
    if len(np.unique(run.robot_trials[frame[rows]])) < FEWEST_TRIALS:
        return None

    links, frame, given = fit.links[rows], frame[rows], run.camera_from_mount
    references = links.observed.with_poses(links.predict(replace(fit.chain, range_scale=0)))
    centres, pivot, camera_from_mount = references.centres, fit.pivots[0], fit.chain.left[0]
    visible = np.tile(np.eye(6), (len(rows), 1, 1))
    for shape, some in references.each_shape():
        visible[some, 3:, 3:] = shape.symmetry.visible_turns(references.poses[some])
    frame_steps = carried(np.eye(3), centres - pivot) * FRAME_UNITS
    # Heat stretches the range too.
    drifting = np.concatenate([frame_steps, scale_terms(centres - pivot)["ray_scale"]], axis=2)
    jumps = np.array([first_frame(run, each) for each in changes if each.kind == "drift" and each.details["frame"]])
    terms = {Source.DRIFT: drift_terms(drifting, _elapsed(run)[frame], (frame[:, None] >= jumps).astype(float))}
    if joints is not None or _has_shared_frames(frame):
        terms[Source.ROBOT] = _robot_terms(run, joints, references, camera_from_mount)
    if any(len(shape.symmetry.axes) for shape, _ in references.each_shape()):
        terms = _each_times(visible, terms)
    design = Design(
        references,
        step_between(links.observed.aligned_to(references.poses), references.poses, references.local_centres),
        fit.restored_residuals[rows],
        tracks.matches.estimate[tracks.linked[rows]],
        np.unique(instance[rows], return_inverse=True)[1],
        links.right_index,
        run.robot_trials,
        is_sampled * int(is_chosen.sum()),
        camera_from_mount,
        pivot,
        visible,
        visible @ frame_steps,
        visible @ carried(references.poses, np.zeros(centres.shape)) * STEP_UNITS[:6],
        None if given is None else step_between(given @ invert(camera_from_mount), np.eye(4), pivot) / FRAME_UNITS,
        terms,
        drift_terms(np.eye(7)[None], np.ones(1), np.ones((1, len(jumps)))),
        frozenset(Source.DRIFT for each in changes if each.kind == "drift"),
        np.array([shape.centre for shape in references.shapes]),
        is_glance,
    )
    return replace(design, terms=design.camera_terms() | terms)


def _each_times(matrices: Floats, terms: dict[Source, Terms]) -> dict[Source, Terms]:
    return {source: {name: matrices @ each for name, each in groups.items()} for source, groups in terms.items()}


def _sample(run: Run, tracks: Tracks) -> tuple[Mask, Mask]:
    """The instances and frames to use: each kind's best-seen ones, and frames from the whole run."""
    assert tracks.fit is not None
    sightings = np.bincount(tracks.fit.links.right_index, minlength=len(tracks.roster))
    order = np.argsort(-sightings, kind="stable")
    chosen = order[np.argsort(ranks_within(tracks.roster.kinds[order]), kind="stable")][:_MOST_INSTANCES]
    # At random, since a stride could fall in step with a cycle of poses.
    places = np.random.default_rng(0).permutation(len(run.frames))
    if run.labels is not None and len(labelled := np.unique(run.labelled.frame)) < len(run.frames):
        # Only these can show a part's bias.
        places[labelled[:_MOST_FOLDS]] = 0
    return np.isin(np.arange(len(sightings)), chosen), places < _MOST_POSES // len(chosen)


def _few_of(rows: Indices, fit: ChainFit) -> Indices:
    """Evenly from the smallest error to the largest, so that they have the mean error of all."""
    in_a_frame = len(rows) // max(len(np.unique(fit.links.observed.frame[rows])), 1)
    stride = min(len(rows) // _POSES_AT_A_GLANCE, in_a_frame // _PARTS_AT_A_GLANCE)
    if stride < 2:
        return rows[:0]
    shifts, turns = length(fit.residuals[rows].reshape(-1, 2, 3)).T
    order = np.argsort(shifts + turns * fit.links.observed.radii[rows])
    return np.sort(rows[order[stride // 2 :: stride]])


def _split_at_slips(run: Run, tracks: Tracks, changes: Sequence[Finding]) -> Indices:
    """An instance that has slipped is another one from then on."""
    assert tracks.fit is not None
    links = tracks.fit.links
    numbers = links.right_index
    for slip in (each for each in changes if each.kind == "slip" and each.details["frame"]):
        is_later = links.observed.frame >= first_frame(run, slip)
        has_slipped = is_later & instances_of(run, tracks, slip)[links.right_index]
        numbers = np.unique(2 * numbers + has_slipped, return_inverse=True)[1]
    return numbers


def instances_of(run: Run, tracks: Tracks, slip: Finding) -> Mask:
    """The one that a slip names, or else all."""
    roster = tracks.roster
    if "instance" not in slip.details:
        return np.ones(len(roster), dtype=bool)
    is_part = np.array([part.name == slip.details["part"] for part in run.parts])
    return is_part[roster.kinds] & (roster.names == slip.details["instance"])


def first_frame(run: Run, change: Finding) -> int:
    return int((run.frames == change.details["frame"]).argmax())


def _robot_terms(run: Run, joints: Joints | None, references: Sightings, camera_from_mount: Poses) -> Terms:
    assert run.robot is not None
    frames, row = np.unique(references.frame, return_inverse=True)
    poses = run.robot.base_from_gripper[frames]
    if joints is None:
        terms = position_terms(poses[:, :3, 3])
    else:
        terms = arm_terms(joints.arm, joints.angles[frames], approach_directions(joints.angles)[frames])
    if run.camera_on_robot:
        # The parts seem to move against the camera.
        to_parts = -carried((camera_from_mount @ invert(poses))[row], references.centres - camera_from_mount[:3, 3])
    else:
        to_parts = carried(camera_from_mount, references.centres - (camera_from_mount @ poses)[row, :3, 3])
    return {name: to_parts @ each[row] for name, each in terms.items()}


def _elapsed(run: Run) -> Floats:
    """The share of the run that has passed at each frame, by the clock if there is one."""
    assert run.robot is not None
    times = run.robot.times
    if times is None or np.ptp(times) == 0:
        times = np.arange(len(run.frames), dtype=float)
    return (times - times.min()) / np.ptp(times)


def _folds(trials: Indices) -> Indices:
    present, trials = np.unique(trials, return_inverse=True)
    return trials * min(_MOST_STRETCHES, len(present)) // len(present) % _MOST_FOLDS


def _has_shared_frames(frame: Indices) -> bool:
    """Whether most poses have another in their frame."""
    return bool(np.median(np.bincount(frame)[frame]) >= 2)
