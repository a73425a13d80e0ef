"""Hold saved runs against a baseline, and say of each whether the cell has changed, and in what."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from posegauge import progress
from posegauge.errors import InputError
from posegauge.evaluate.monitor.quality import miss_signal, noise_signal
from posegauge.evaluate.monitor.samples import FEWEST_TRIALS_TO_FIT, Layout, RightPoses, Sample
from posegauge.evaluate.monitor.shifts import find_shifts
from posegauge.evaluate.statistics.stored_poses import POSE_COLUMNS
from posegauge.evaluate.verdict.margins import tightest_limit_mm
from posegauge.geometry.poses import Floats, Poses, invert
from posegauge.model.checks import Cause, Check, Checks, State
from posegauge.model.result import Outcome, Result
from posegauge.model.summaries import EvaluationSummary
from posegauge.parameters import parameter
from posegauge.wording import counted, some_of

# With fewer, the noise could double unseen.
_FEWEST_TRIALS = 10


def monitor_results(results: Mapping[str, Result]) -> Checks:
    """Check each of the named results of `evaluate` against the first, which is the baseline.

    All need a robot log, and the same parts in the same places on the tool or fixture. Their poses may differ.
    """
    if len(results) < 2:
        raise InputError("monitor", "there is only the baseline", "Name one or more runs after it")
    for name, result in results.items():
        _require_usable(name, result)
    (baseline_name, first), *others = results.items()
    baseline = _Baseline.of(baseline_name, first)
    runs = {name: baseline.check(name, result) for name, result in progress.track(others, "Checking run")}
    return Checks(
        options={},
        baseline=baseline_name,
        baseline_verdict=first.summary["verdict"]["outcome"],
        outcome=runs[others[-1][0]]["outcome"],
        simulated=any(result.summary.get("simulated") for result in results.values()),
        runs=runs,
    )


def _require_usable(name: str, result: Result) -> None:
    if result.summary["kind"] != "evaluate":
        raise InputError(name, f"it is a result of `{result.summary['kind']}`", "Name results of `evaluate`")
    if "given_hand_eye" not in result.summary:
        cause = "an earlier version saved it, without the poses that show whether the camera or the tool has moved"
        raise InputError(name, cause, "Run `evaluate` on its files again; nothing needs to be recorded anew")
    if not set(POSE_COLUMNS) <= set(result.errors.columns):
        cause = "it was evaluated without a robot log, so a move of the camera or the tool cannot show"
        raise InputError(name, cause, "Evaluate it with one, or use `compare`")


@dataclass(frozen=True, eq=False)
class _Baseline:
    summary: EvaluationSummary
    layout: Layout
    sample: Sample
    failures: Floats

    @classmethod
    def of(cls, name: str, result: Result[EvaluationSummary]) -> "_Baseline":
        layout = Layout.of(references) if (references := result.summary["references"]) else None
        found = RightPoses.of(result, layout, np.eye(4)) if layout else None
        if layout is None or found is None or found.trials_with_poses < _FEWEST_TRIALS:
            cause = f"a baseline needs right estimates at {_FEWEST_TRIALS} or more different poses"
            raise InputError(name, cause, "Name the acceptance run first")
        sample = Sample.of(found, layout)
        return cls(result.summary, layout.at(sample.chain.right), sample, _failures(found, sample, layout))

    def check(self, name: str, result: Result[EvaluationSummary]) -> Check:
        self._require_same_cell(name, result.summary)
        new_from_camera, notes = self._between_cameras(result.summary)
        if others := [part for part in result.summary["parts"] if part not in self.layout.parts]:
            notes.append(f"Not checked, since the baseline never found it: {some_of(others)}.")
        found = RightPoses.of(result, self.layout, new_from_camera)
        verdict = result.summary["verdict"]["outcome"]
        check = Check(
            outcome=State.UNDECIDED, causes=[], trials=len(found.captures), verdict=verdict, signals={}, notes=notes
        )
        can_fit = found.trials_with_poses >= FEWEST_TRIALS_TO_FIT and bool(result.summary.get("fitted_hand_eye"))
        if can_fit and 2 * np.count_nonzero(~found.is_in_place) >= found.captures.sum():
            notes.append(
                "Some parts are far from where they were in the baseline, or were not in it. Put them back as they "
                "were, or record a new baseline."
            )
            return check | {"outcome": State.CHANGED, "causes": [Cause.TOOL]}
        sample = Sample.of(found, self.layout) if can_fit else None
        doubts = self._measure(check, sample) if sample else []
        misses, is_suspicious = miss_signal(
            self.failures, _failures(found, sample, self.layout), len(self.layout.names)
        )
        check["signals"][Cause.MISSES] = misses
        if misses["value"] > misses["limit"]:
            check["causes"].append(Cause.MISSES)
        elif is_suspicious:
            doubts.append(f"{misses['text']} That is unusual, but may be chance. Record more poses.")
        if sample is None or sample.trials < _FEWEST_TRIALS:
            poses = counted(found.trials_with_poses, "different pose")
            doubts.append(f"The run has right estimates at {poses}, and a check needs {_FEWEST_TRIALS}.")
        if check["causes"]:
            return check | {"outcome": State.CHANGED}
        if verdict == Outcome.FAIL:
            notes.append("By itself, this run fails its requirement.")
        notes += doubts
        return check if doubts else check | {"outcome": State.UNCHANGED}

    def _measure(self, check: Check, sample: Sample) -> list[str]:
        """Enter the moves and the noise. Returns the reasons why their silence would prove little."""
        noise = noise_signal(self.sample, sample, self.layout)
        is_noisier = noise is not None and noise["value"] > noise["limit"]
        variances = np.fmax(self.sample.variances, sample.variances) if is_noisier else self.sample.variances
        shifts = find_shifts(self.sample, sample, self.layout, variances)
        check["signals"].update(shifts.moves)
        check["causes"] += shifts.causes
        check["notes"] += shifts.notes
        if noise is not None:
            check["signals"][Cause.NOISE] = noise
        if is_noisier:
            check["causes"].append(Cause.NOISE)
        least, limit = max(move["least_seen_mm"] for move in shifts.moves.values()), tightest_limit_mm(self.summary)
        doubt = f"A shift of {least:.2g} mm could go unseen, beside a limit of {limit:g} mm. Record more poses."
        return [doubt] if least > limit else []

    def _require_same_cell(self, name: str, summary: EvaluationSummary) -> None:
        if summary["options"]["camera_on_robot"] != self.summary["options"]["camera_on_robot"]:
            cause = "its camera is not mounted as the baseline's is"
            raise InputError(name, cause, f"Evaluate both with the same {parameter('camera_on_robot')}")
        if not set(summary["parts"]) & set(self.layout.parts):
            raise InputError(name, "it has none of the baseline's parts", f"Record {some_of(self.layout.parts)}")
        hand_eyes = [each["given_hand_eye"] for each in (summary, self.summary)]
        if (
            None in hand_eyes
            and len({each["options"].get("estimates_in") == "base" for each in (summary, self.summary)}) > 1
        ):
            cause = "its estimates are not in the frame of the baseline's"
            raise InputError(name, cause, "Evaluate the one in the camera's frame with its hand-eye transform")

    def _between_cameras(self, summary: EvaluationSummary) -> tuple[Poses, list[str]]:
        """What counts is where the robot is sent, so each run's estimates pass through its own hand-eye transform."""
        own, baseline = summary["given_hand_eye"], self.summary["given_hand_eye"]
        if own is None or baseline is None or np.allclose(own, baseline, rtol=0, atol=1e-6):
            return np.eye(4), []
        note = "This run has another hand-eye transform than the baseline. The camera's move is what that leaves."
        return invert(np.array(baseline)) @ np.array(own), [note]


def _failures(found: RightPoses, sample: Sample | None, layout: Layout) -> Floats:
    """A pose that jumps far out of the run's own noise counts as failed, since the fits leave it out."""
    failures = found.failures(len(layout.names))
    if sample is not None:
        failures += np.bincount(sample.jumps, minlength=len(failures)) / (len(layout.names) * found.captures)
    return failures
