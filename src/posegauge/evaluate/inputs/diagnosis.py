"""Stop when the data fits far better under another reading of the files.

A misfit is how far an estimate lies from where the other data puts it, as a share of its distance from the
camera. A bad estimator misfits under every reading, so it goes on to get its bad score.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from posegauge import progress
from posegauge.errors import InputError
from posegauge.evaluate.inputs.base_frame import repeats_itself
from posegauge.evaluate.inputs.plausibility import refuse_range, require_plausible_meshes
from posegauge.evaluate.inputs.readings import Reading, Sheets, other_readings, provenances
from posegauge.evaluate.reference.carrier import FEWEST_PARTS, MOST_PARTS, first_layout, most_parts_at_once, views_of
from posegauge.evaluate.run import Run
from posegauge.geometry.neighbours import Tree
from posegauge.geometry.poses import Floats, Poses, invert
from posegauge.kinematics.frame_pairs import FramePairs
from posegauge.kinematics.sightings import Sightings
from posegauge.model.finding import Finding
from posegauge.model.sizes import is_plausible_range, working_range
from posegauge.parameters import parameter

_SAMPLED_FRAMES, _SAMPLED_CARRIER_FRAMES = 48, 6
_FEWEST_FRAMES_TO_FIT = 5
# Both, so that a mistake is seen through 30 % of outliers, and also when it spares a few frames.
_QUANTILES = (0.25, 0.5)
# A misfit under the first needs no other reading, and one over the second rules a reading out.
_CLOSE_FIT, _LOOSEST_FIT = 2e-3, 0.04
# Another reading must lower the misfit by this factor.
_FAR_BETTER = 4.0
# No calibration is so bad. Below it, a fitted hand-eye transform would excuse the error that is to be measured.
_OTHER_FRAME_MISFIT = 0.15
# A wrong turn counts as what it does at this share of the distance.
_RANGES_PER_RADIAN = 0.1
_FEWEST_FRAMES_TO_REORIENT = 3


def diagnose(run: Run, frame_offset: int = 0, *, is_in_base: bool = False) -> list[Finding]:
    """Raises InputError with every reading that fits, if the present one does not.

    The run's poses are as they were given, and so in the robot's base frame if `is_in_base`.
    """
    if len(run.estimates) == 0:
        return []
    findings = []
    is_plausible = is_plausible_range(run.estimates.camera_from_part)
    if is_plausible:
        require_plausible_meshes(run)
    if run.robot is not None:
        sample = _Sample(run, "robot", is_in_base)
        _diagnose(sample, frame_offset)
        findings += _seems_in_base(sample)
    if run.labels is not None:
        _diagnose(_Sample(run, "truth"), frame_offset)
    if run.robot is None and run.labels is None:
        _diagnose(_Sample(run, "estimates"), frame_offset)
    if not is_plausible:
        raise refuse_range(run)
    return findings


def typical_misfit(run: Run) -> float:
    """The median misfit of the shortlisted estimates, as a share of their distance. Infinite if nothing can tell."""
    run = run.only_shortlist()
    if run.robot is None and not FEWEST_PARTS <= most_parts_at_once(run) <= MOST_PARTS:
        return np.inf
    return float(_Sample(run, "estimates" if run.robot is None else "robot").misfit(())[-1])


def _diagnose(sample: "_Sample", frame_offset: int) -> None:
    present = sample.misfit(())
    if present[0 if sample.needs_fit else -1] < _CLOSE_FIT or not sample.can_tell:
        return
    singles = list(filter(sample.can_test, other_readings(sample.run, frame_offset, sample.is_in_base)))
    if sample.is_in_base and present[0] < _OTHER_FRAME_MISFIT:
        singles = [reading for reading in singles if not reading.switches_frame]
    simple = [reading for reading in singles if reading.is_simple]
    for count in (1, 2, 3):
        options = [
            option
            for option in combinations(singles if count == 1 else simple, count)
            if len({reading.subject for reading in option}) == count
            and (count < 3 or len({reading.change is invert for reading in option}) == 1)
            and not sample.would_excuse_stuck(option)
        ]
        misfits = np.array([sample.misfit(option) for option in progress.track(options, "Trying other readings")])
        misfits = misfits.reshape(-1, len(_QUANTILES))
        is_better = ((_FAR_BETTER * misfits < present) & (misfits < _LOOSEST_FIT)).any(axis=1)
        if is_better.any():
            fits = is_better & (misfits[:, 0] < _FAR_BETTER * misfits[is_better, 0].min() + _CLOSE_FIT / 10)
            order = [index for index in np.argsort(misfits[:, 0].round(4), kind="stable") if fits[index]]
            raise _refusal(sample, present, [(options[index], misfits[index]) for index in order])


def _seems_in_base(sample: "_Sample") -> list[Finding]:
    """A fitted hand-eye transform suits estimates in the base frame too, and then hides the error of their own."""
    is_fitted = sample.needs_fit and not sample.run.camera_on_robot and not sample.run.estimates.provenance.is_measured
    if not is_fitted or sample.misfit([Reading("estimates", "", "", np.copy, switches_frame=True)])[-1] > _LOOSEST_FIT:
        return []
    text = (
        "The estimates seem to be in the robot's base frame. If they are, pass "
        f"{parameter('estimates_in', 'base')}, so that the error of the cell's hand-eye transform is measured too."
    )
    return [Finding("seems_in_base", text)]


def _refusal(sample: "_Sample", present: Floats, fitting: list[tuple[Sequence[Reading], Floats]]) -> InputError:
    lines = [
        "\n  - " + " and ".join(reading.cause for reading in option)
        + ": " + " ".join(reading.option for reading in option)
        + f" (misfit {misfit[-1] * sample.range_under(option):.3g} mm)"
        for option, misfit in fitting
    ]  # fmt: skip
    known = provenances(sample.run)
    sources = dict.fromkeys(known[reading.sheet].source for option, _ in fitting for reading in option)
    distance = sample.range_under(())
    if np.isfinite(present[-1]):
        as_read = f"as read, the poses misfit by {present[-1] * distance:.3g} mm"
    else:
        as_read = f"as read, the parts are {distance:.4g} mm from the camera"
    cause = f"{as_read}, and the data fits far better under another reading"
    remedy = "Choose the one that is true:" if len(fitting) > 1 else "It is:"
    remedy += "".join(lines) + f"\nOr pass {parameter('diagnose', False)} to go on as read"
    return InputError(", ".join(sources), cause, remedy)


class _Sample:
    """A sample of a run on which readings are tried, judged against the robot, the truth or the estimates alone."""

    def __init__(self, run: Run, against: str, is_in_base: bool = False) -> None:
        frames = np.unique(run.labelled.frame if against == "truth" else run.sightings.frame)
        most = _SAMPLED_CARRIER_FRAMES if against == "estimates" else _SAMPLED_FRAMES
        self._frames = np.sort(np.random.default_rng(0).permutation(frames)[:most])
        self._whole, self._against, self.run = run, against, run.in_frames(self._frames)
        self.sheets: Sheets = {"estimates": self.run.estimates.camera_from_part}
        self.can_tell = len(self.run.estimates) >= 3 and (against == "truth" or len(self._frames) > 1)
        self.is_in_base = is_in_base
        # Without a hand-eye transform, each reading needs one fitted, or the carrier placed.
        self.needs_fit = against != "truth" and run.hand_eye is None and not is_in_base
        if against == "truth":
            self.sheets["truth"] = self.run.labelled.poses
        elif self.run.robot is not None:
            self._pairs = FramePairs(self.run.sightings)
            self.sheets["robot"] = self.run.robot.base_from_gripper
            if run.hand_eye is not None:
                self.sheets["hand-eye"] = run.hand_eye.mount_from_camera[None]
            fewest = _FEWEST_FRAMES_TO_FIT if self.needs_fit else 3
            self.can_tell = len(self._pairs) > 0 and len(self._frames) >= fewest

    def can_test(self, reading: Reading) -> bool:
        if reading.switches_frame:
            return self._against == "robot"
        if self._against == "estimates":
            # Estimates agree with each other in any unit.
            return reading.sheet == "estimates" and not reading.changes_unit
        if self._against == "truth" and reading.sheet == "estimates":
            # In a frame or two, a flip can look like another reading. A robot log has already checked the reading.
            return len(self._frames) >= _FEWEST_FRAMES_TO_REORIENT or (reading.is_simple and self.run.robot is None)
        return reading.sheet in self.sheets

    def would_excuse_stuck(self, readings: Sequence[Reading]) -> bool:
        """Parts before a camera on the robot stand still in the base frame, and so do a stuck estimator's."""
        is_in_base, is_on_robot = self._cell_under(readings)
        if not (is_in_base and is_on_robot) or self._cell_under(()) == (True, True):
            return False
        return self._cell_under(()) == (False, False) or repeats_itself(self.run)

    def range_under(self, readings: Sequence[Reading]) -> float:
        return working_range(self._read(readings)["estimates"])

    def misfit(self, readings: Sequence[Reading]) -> Floats:
        sheets = self._read(readings)
        if not self.can_tell or not is_plausible_range(sheets["estimates"]):
            return np.full(len(_QUANTILES), np.inf)
        seen = self.run.sightings.with_poses(sheets["estimates"])
        is_in_base, is_on_robot = self._cell_under(readings)
        if is_in_base:
            base_from_carrier = np.eye(4) if is_on_robot else self._mount_from_carrier(sheets)
            distances, angles = self._pairs.misfits(seen, np.broadcast_to(base_from_carrier, sheets["robot"].shape))
        else:
            measure = {"robot": self._against_robot, "truth": self._against_truth}.get(self._against, self._on_carrier)
            distances, angles = measure(seen, sheets)
        misfits = distances / working_range(seen.poses) + _RANGES_PER_RADIAN * angles
        # Placing a carrier spends up to half of a frame's parts, which then fit under any reading.
        quantiles = (0.5, 0.6) if self._against == "estimates" else _QUANTILES
        return np.quantile(np.minimum(misfits, 1e9), quantiles) if len(misfits) else np.ones(len(_QUANTILES))

    def _cell_under(self, readings: Sequence[Reading]) -> tuple[bool, bool]:
        """Whether the estimates are in the base frame, and whether the camera is on the robot."""
        is_in_base = self.is_in_base != any(reading.switches_frame for reading in readings)
        return is_in_base, self.run.camera_on_robot != any(reading.switches_mount for reading in readings)

    def _mount_from_carrier(self, sheets: Sheets) -> Poses:
        return invert(sheets["robot"]) if self.run.camera_on_robot else sheets["robot"]

    def _read(self, readings: Sequence[Reading]) -> Sheets:
        sheets = dict(self.sheets)
        for reading in readings:
            if reading.frame_offset and self._whole.robot is not None:
                rows = self._frames + reading.frame_offset
                sheets["robot"] = self._whole.robot.base_from_gripper.take(rows, axis=0, mode="clip")
            sheets[reading.sheet] = reading.change(sheets[reading.sheet])
        return sheets

    def _against_robot(self, seen: Sightings, sheets: Sheets) -> tuple[Floats, Floats]:
        mount_from_carrier = self._mount_from_carrier(sheets)
        if "hand-eye" in sheets:
            camera_from_mount = invert(sheets["hand-eye"][0])
        else:
            camera_from_mount = self._pairs.find_hand_eye(seen, mount_from_carrier, is_quick=True)
        return self._pairs.misfits(seen, camera_from_mount @ mount_from_carrier)

    def _against_truth(self, seen: Sightings, sheets: Sheets) -> tuple[Floats, Floats]:
        labels, kinds = self.run.labelled.with_poses(sheets["truth"]), len(self.run.parts)
        tree = Tree(seen.centres, seen.frame * kinds + seen.kind)
        distances, nearest = tree.nearest(labels.centres, labels.frame * kinds + labels.kind)
        found = nearest[:, 0] >= 0
        return distances[found, 0], seen[nearest[found, 0]].angles_to(labels.poses[found])

    def _on_carrier(self, seen: Sightings, _: Sheets) -> tuple[Floats, Floats]:
        views = views_of(self.run, seen)
        layout = first_layout(views, tried=2)
        misfits = [layout.misfits(view, layout.register(view)[0][None]) for view in views]
        # The layout's own frame fits exactly under any reading.
        others = sorted(misfits, key=lambda misfit: misfit[0].sum())[1:]
        distances, angles = (np.hstack([misfit[side][0] for misfit in others]) for side in (0, 1))
        return distances, angles
