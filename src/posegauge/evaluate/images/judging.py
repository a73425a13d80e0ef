"""The measurement against the images, and what it adds to an evaluation's findings and summary."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from posegauge.evaluate.images.bias import gated_without_biases, part_biases
from posegauge.evaluate.images.findings import blind_spots, find_in_biases, find_in_reference
from posegauge.evaluate.images.reference import ImageReference
from posegauge.evaluate.images.rivals import harmlessly_ambiguous
from posegauge.evaluate.options import Options
from posegauge.evaluate.reference.measurement import Measurement
from posegauge.evaluate.run import Run
from posegauge.evaluate.verdict.decision import Standard, decide
from posegauge.evaluate.verdict.table import error_table
from posegauge.geometry.poses import Mask, invert, length, transform
from posegauge.kinematics.motion import missing_motion
from posegauge.kinematics.sightings import first_of_each
from posegauge.model.finding import Finding
from posegauge.model.image_figures import ImageFigures, InstanceFigures, PartBias, WorstCase
from posegauge.model.result import Basis, Outcome, Status
from posegauge.model.summaries import EvaluationSummary, Figures
from posegauge.wording import some_of

_WORST_CASES = 8


@dataclass(frozen=True, eq=False)
class AgainstImages:
    """The measurement is one against labels, which the images gave."""

    reference: ImageReference
    run: Run
    measurement: Measurement
    errors: pl.DataFrame
    biases: dict[str, PartBias]
    findings: list[Finding]
    is_in_base: bool

    def complete(self, summary: EvaluationSummary) -> None:
        reference, survey = self.reference, self.reference.survey
        summary["basis"], summary["is_lower_bound"] = Basis.IMAGES, len(reference.placed) < len(reference.entries)
        summary["verdict"]["blind_spots"] = blind_spots(reference)
        unplaced = {reference.part_of(entry).name for entry in reference.entries if not entry.is_placed}
        for name in unplaced:
            _open_upwards(summary["parts"][name])
            _open_upwards(summary["overall"])
        summary["images"] = ImageFigures(
            frames_fitted=int(survey.is_fitted.sum()),
            robot_scatter_mm=survey.robot_scatter[0],
            robot_scatter_deg=survey.robot_scatter[1],
            hand_eye=invert(survey.camera_from_mount).tolist(),
            instances=[self._instance(row) for row in range(len(reference.entries))],
            bias=self.biases,
            worst=self._worst(),
        )

    def _instance(self, row: int) -> InstanceFigures:
        entry, seen = self.reference.entries[row], self.reference.survey.seen
        part, margin = self.reference.part_of(entry), None
        if entry.is_placed:
            margin = float(
                np.median(seen.margins_mm[:, row] + np.radians(seen.margins_deg[:, row]) * part.shape.radius)
            )
        return InstanceFigures(
            part=part.name,
            instance=self.reference.names[row],
            is_placed=entry.is_placed,
            support=entry.support,
            carrier_from_part=entry.carrier_from_part.tolist(),
            margin_mm=margin,
        )

    def _worst(self) -> list[WorstCase]:
        """Each instance's worst pose, or else a miss, among the frames whose images were fitted."""
        measured, survey = self.measurement, self.reference.survey
        pairs = self.errors.head(len(measured.expected))
        sizes = pairs["mvd_mm"].fill_null(-1).to_numpy()
        rows = np.flatnonzero(survey.is_fitted[measured.expected.frame] & np.isfinite(measured.expected.poses[:, 0, 0]))
        instances = np.unique((pairs["part"] + "/" + pairs["instance"]).to_numpy(), return_inverse=True)[1]
        rows = rows[first_of_each(instances[rows], -sizes[rows])]
        rows = rows[np.argsort(-np.where(sizes[rows] < 0, np.inf, sizes[rows]))][:_WORST_CASES]
        true_from_own = np.eye(4)
        if self.is_in_base:
            true_from_own = survey.camera_from_mount @ invert(self.reference.guess.cameras_from_mount[0])
        return [
            WorstCase(
                frame=pair["frame"],
                part=pair["part"],
                instance=pair["instance"],
                mvd_mm=pair["mvd_mm"],
                reference=(true_from_own @ measured.expected.poses[row]).tolist(),
                estimate=None if pair["status"] == Status.MISSED else (true_from_own @ measured.compared[row]).tolist(),
            )
            for row, pair in zip(rows, pairs[rows].to_dicts(), strict=True)
        ]


def _open_upwards(figures: Figures) -> None:
    """The errors of an instance that is not placed leave out its bias, which may be of any size."""
    for sizes in (figures["mvd_mm"], figures["all_mvd_mm"]):
        for interval in (sizes["mean_interval"], sizes["median_interval"], sizes["p99_interval"]):
            if interval:
                interval[1] = None


def against_images(reference: ImageReference, options: Options) -> AgainstImages:
    """Estimates in the base frame hold the cell's hand-eye transform, so its error is in their figures."""
    run, measured = reference.measure(through_hand_eye=options.is_in_base)
    is_placed: Mask = measured.doubt.margins_mm > 0
    biases = part_biases(run, measured, is_placed)
    measured = gated_without_biases(run, measured, biases)
    errors = error_table(run, measured, options.by)
    findings = [*find_in_reference(reference, harmlessly_ambiguous(reference)), *find_in_biases(biases)]
    if reference.guess.has_hand_eye:
        findings += _on_hand_eye(reference, errors, options)
    return AgainstImages(reference, run, measured, errors, biases, findings, options.is_in_base)


def _on_hand_eye(reference: ImageReference, errors: pl.DataFrame, options: Options) -> list[Finding]:
    """The robot gets the poses through the cell's transform, so they must also pass with its error."""
    survey, robot = reference.survey, reference.run.robot
    assert robot is not None
    if missing := missing_motion(robot.base_from_gripper[survey.is_fitted]):
        text = f"The images cannot check the hand-eye transform, because {missing[0]}. {missing[1]}."
        return [Finding("missing_motion", text, blocks_pass=True)]
    centres = np.array([reference.part_of(entry).shape.centre for entry in reference.placed])
    seen, believed = (transform(each.camera_from_part, centres) for each in (survey.seen, survey.believed))
    gap = float(length(seen - believed).mean())
    text = f"The images put the hand-eye transform {gap:.2g} mm off at the parts."
    if not options.is_in_base:
        standard = Standard(options.requirement, options.fixed_sample)
        with_hand_eye = error_table(*reference.measure(through_hand_eye=True))
        own, through = (decide(each, standard).parts for each in (errors, with_hand_eye))
        ranks = list(Outcome)
        names = [name for name in own if ranks.index(through[name]["outcome"]) < ranks.index(own[name]["outcome"])]
        if names:
            fails = any(through[name]["outcome"] == Outcome.FAIL for name in names)
            text += (
                f" The figures are in the camera's frame and leave that out. With it, the poses of {some_of(names)} "
                f"{'fail' if fails else 'do not prove'} the requirement. Calibrate it again."
            )
            return [Finding("hand_eye_off", text, {"mm": gap}, True, tuple(names))]
        text += " The figures are in the camera's frame and leave that out; it does not change the verdict."
    return [Finding("hand_eye_off", text, {"mm": gap})] if gap > survey.seen.margins_mm.mean() else []
