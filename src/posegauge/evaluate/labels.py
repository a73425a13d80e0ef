"""Labels for every frame from the robot-consistent reference poses: the paper's semi-automatic annotation."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from posegauge.errors import InputError
from posegauge.evaluate.images.findings import UNCOUNTED, find_in_reference, uncounted
from posegauge.evaluate.images.reference import ImageReference, require_rig, survey_run
from posegauge.evaluate.inputs.base_frame import base_from_camera
from posegauge.evaluate.inputs.preparation import parts_by_name, prepare
from posegauge.evaluate.instances.matching import offsets
from posegauge.evaluate.measuring import measure_consistency
from posegauge.evaluate.options import Options
from posegauge.evaluate.origin import Origin
from posegauge.evaluate.reference.fixture import ON_FIXTURE, with_fixture
from posegauge.evaluate.reference.measurement import Measurement
from posegauge.evaluate.remarks import find_in_consistency
from posegauge.evaluate.run import Run, frames_of
from posegauge.evaluate.verdict.conditions import unanchored_parts, uncounted_parts
from posegauge.geometry.poses import Floats, Poses, invert, length, step_between
from posegauge.model.finding import Finding
from posegauge.model.part import Part
from posegauge.model.poses import DERIVED_FROM, Estimates, HandEye, Labels, RobotLog, index_of
from posegauge.model.result import Basis
from posegauge.model.survey import Reference
from posegauge.optimize.solver import sum_by
from posegauge.parameters import parameter
from posegauge.wording import counted

# Twice the root mean square holds 95 % of an error along one axis, and more of one along several.
_RADIUS_IN_RMS = 2.0


@dataclass(frozen=True, eq=False)
class Annotation:
    """Uncertainties are 95 % radii, of the part's centre and of its rotation, one for each label.

    The labels' columns repeat them, with the origin, so that an evaluation against these labels knows both.
    """

    labels: Labels
    uncertainty_mm: Floats
    uncertainty_deg: Floats
    basis: Basis
    findings: list[Finding]
    view_corrections: Mapping[int, Poses] = field(default_factory=dict)
    """Where the labels rest on images, those of `CarrierSurvey`."""

    @property
    def median_uncertainty(self) -> tuple[float, float]:
        """In millimetres and in degrees."""
        return float(np.median(self.uncertainty_mm)), float(np.median(self.uncertainty_deg))


def make_labels(
    estimates: Estimates,
    parts: Iterable[Part] | Mapping[str, Part],
    *,
    robot: RobotLog | None = None,
    hand_eye: HandEye | ArrayLike | None = None,
    labels: Labels | None = None,
    reference: Reference | None = None,
    options: Options | None = None,
) -> Annotation:
    """Label every instance in every frame, also where the estimator missed it. A few `labels` anchor the rest.

    The arguments are those of `evaluate_poses`.
    """
    options, parts = options or Options(), parts_by_name(parts)
    run, findings = prepare(estimates, parts, robot, hand_eye, labels, options)
    if reference is not None and not callable(reference):
        fixed = with_fixture(run, reference, parts)
        assert fixed.labels is not None
        return _annotation(fixed, fixed.labels, options, Basis.LABELS, [*findings, ON_FIXTURE])
    if reference is not None:
        require_rig(run, options, is_hand_eye_given=hand_eye is not None)
    measured = measure_consistency(run, options.expect)
    if reference is not None:
        return _from_images(survey_run(run, measured, parts, options.expect, reference), options, findings)
    return _from_motion(run, measured, options, findings)


def _from_motion(run: Run, measured: Measurement, options: Options, findings: list[Finding]) -> Annotation:
    tracks, expected = measured.tracks, measured.expected
    if tracks is None or tracks.fit is None:
        cause = "no estimates agree from frame to frame, so nothing can be labelled"
        raise InputError(run.estimates.source, cause, "Run `posegauge evaluate` to see why")
    is_supported = np.isin(tracks.expected.right_index, tracks.fit.links.right_index)
    if measured.basis == Basis.CARRIER:
        is_supported &= np.isin(expected.frame, tracks.fit.links.observed.frame)
    rows = np.flatnonzero(is_supported)
    uncertainty = _uncertainty(run, measured, rows)
    names = np.array([part.name for part in run.parts], dtype=object)
    findings += find_in_consistency(run, measured)
    origin = Origin(
        is_derived=True,
        is_lower_bound=measured.is_lower_bound or any(finding.blocks_pass for finding in findings),
        is_counted=len(rows) == len(expected) and not uncounted_parts(run, measured, options),
        is_anchored=not unanchored_parts(run, measured),
    )
    uncertainty[:, 1] = np.degrees(uncertainty[:, 1])
    poses = expected.poses[rows]
    if options.is_in_base and run.robot is not None:
        poses = base_from_camera(run)[expected.frame[rows]] @ poses
    made = Labels(
        run.frames[expected.frame[rows]],
        names[expected.kind[rows]],
        poses,
        instances=measured.instances[rows],
        columns={
            "uncertainty_mm": np.char.mod("%.6f", uncertainty[:, 0]),
            "uncertainty_deg": np.char.mod("%.6f", uncertainty[:, 1]),
            DERIVED_FROM: [origin.as_text(measured.basis)] * len(rows),
        },
    )
    if lacking := len(expected) - len(rows):
        text = f"{counted(lacking, 'expected pose')} got no label: the instance or the carrier could not be placed."
        findings.append(Finding("unlabelled", text, {"count": lacking}))
    findings.append(_on_inherited(measured.basis))
    return Annotation(made, uncertainty[:, 0], uncertainty[:, 1], measured.basis, findings)


def _on_inherited(basis: Basis) -> Finding:
    unseen = {
        Basis.ROBOT: f"a bias fixed in the part's frame, unless {parameter('truth')} anchors the instance",
        Basis.ROBOT_FITTED: "a bias fixed in the part's or the camera's frame",
        Basis.CARRIER: "a bias fixed in the part's frame, or whatever moves all parts together",
    }[basis]
    text = f"The labels inherit, and their uncertainty leaves out, {unseen}. They flatter the estimator that made them."
    return Finding("inherited", text)


def _from_images(reference: ImageReference | None, options: Options, findings: list[Finding]) -> Annotation:
    """An instance that the images cannot place gets no label."""
    if reference is None:
        cause = "they show none of the parts, or no estimates agree from frame to frame"
        remedy = f"Check {parameter('intrinsics')}, the meshes, and that each image belongs to its frame"
        raise InputError(parameter("images"), cause, remedy)
    found, placed = find_in_reference(reference), Counter(reference.part_of(each).name for each in reference.placed)
    origin = Origin(
        is_derived=True,
        is_lower_bound=any(each.blocks_pass and each.kind != UNCOUNTED for each in found),
        is_counted=not uncounted(reference) and placed >= Counter(options.expect),
    )
    survey = reference.survey
    labels = reference.labels(survey.seen, origin.as_text(Basis.IMAGES))
    labels = labels.take(~np.isin(frames_of(labels), reference.unmatched_frames))
    run = reference.run
    if options.is_in_base:
        run = replace(run, hand_eye=HandEye(invert(survey.camera_from_mount)))
    made = _annotation(run, labels, options, Basis.IMAGES, [*findings, *found])
    return replace(made, view_corrections=survey.view_corrections)


def _annotation(run: Run, labels: Labels, options: Options, basis: Basis, findings: list[Finding]) -> Annotation:
    if options.is_in_base:
        frames = index_of(frames_of(labels), run.frames)
        labels = labels.with_poses(base_from_camera(run)[frames] @ labels.camera_from_part)
    return Annotation(labels, labels.numbers("uncertainty_mm"), labels.numbers("uncertainty_deg"), basis, findings)


def _uncertainty(run: Run, measured: Measurement, rows: np.ndarray) -> Floats:
    """The error of each instance's mean, of the fitted frame, and of the robot; plus the correction and its doubt."""
    tracks = measured.tracks
    assert tracks is not None and tracks.fit is not None
    links, residuals = tracks.fit.links, tracks.fit.restored_residuals
    instance, frame = links.right_index, links.observed.frame
    counts = np.maximum(np.bincount(instance, minlength=len(tracks.roster)), 1)[:, None]
    squares = np.square(residuals).reshape(-1, 2, 3).sum(axis=2)
    # The mean over the kind steadies the variance of an instance with few sightings.
    of_kind = (
        sum_by(links.observed.kind, squares, len(run.parts))
        / np.maximum(np.bincount(links.observed.kind, minlength=len(run.parts)), 1)[:, None]
    )
    variances = (sum_by(instance, squares, len(counts)) + 3 * of_kind[tracks.roster.kinds]) / (counts + 3)
    own = tracks.expected.right_index[rows]
    total = (variances / counts)[own]

    in_frame = np.bincount(frame, minlength=len(run.frames))
    if measured.basis == Basis.CARRIER:
        total += 2 * squares.mean(axis=0) / in_frame[measured.expected.frame[rows], None]
    else:
        total += 2 * squares.mean(axis=0) / len(squares)
        # What the parts of one frame share may be the robot's error, which the label then has in full.
        # With one part, all of the scatter may be.
        together = np.square(sum_by(frame, residuals, len(run.frames))).reshape(-1, 2, 3).sum(axis=(0, 2))
        pairs = in_frame @ (in_frame - 1)
        total += np.maximum(together - squares.sum(axis=0), 0) / pairs if pairs else squares.mean(axis=0)
    labelled = measured.expected[rows]
    disputed = length(offsets(run, labelled.with_poses(measured.gate[rows]), labelled).reshape(-1, 2, 3))
    disputed[:, 0] += measured.doubt.margins_mm[rows]
    ends = measured.doubt.ends
    if ends.size:
        centres = np.array([shape.centre for shape in run.exact_shapes])[tracks.roster.kinds, None]
        reaches = length(step_between(ends, np.eye(4), centres).reshape(len(ends), -1, 2, 3)).max(axis=1)
        total += np.square(reaches[own] / _RADIUS_IN_RMS)
    return _RADIUS_IN_RMS * np.sqrt(total) + disputed
