"""Things in a measured run that deserve a sentence."""

import numpy as np
import polars as pl

from posegauge.evaluate.drift import find_changes
from posegauge.evaluate.reference.correction import clear_terms
from posegauge.evaluate.reference.measurement import Measurement
from posegauge.evaluate.run import Run
from posegauge.model.finding import Finding
from posegauge.model.result import EXPECTED, Basis, Status
from posegauge.wording import counted, some_of

_LEAST_CORRECTION_MM = 0.3
_LEAST_SCALE_PERCENT = 0.05
# What a degree does 500 mm from the middle of the work volume.
_MM_PER_DEGREE = 8.7


def find_in_table(run: Run, errors: pl.DataFrame) -> list[Finding]:
    return [
        *_without_mesh(run, errors),
        *_outlier_frames(errors),
        *_unjudged(errors),
        *_outranked(errors),
        *_repeats(errors),
    ]


def find_in_consistency(run: Run, measured: Measurement) -> list[Finding]:
    return [*measured.findings, *_corrections(measured), *find_changes(run, measured)]


def _without_mesh(run: Run, errors: pl.DataFrame) -> list[Finding]:
    expected = set(errors.drop_nulls("instance")["part"].unique())
    names = [part.name for part in run.parts if part.mesh is None and part.name in expected]
    text = (
        f"There is no mesh for {some_of(names)}. Such a part is judged on translation alone, counts in recall, "
        "is left out of the distances and prevents a pass."
    )
    return [Finding("no_mesh", text, {"parts": names}, True, tuple(names))] if names else []


def _outlier_frames(errors: pl.DataFrame) -> list[Finding]:
    status = pl.col("status")
    frames = errors.group_by("frame_index", "frame").agg(
        correct=(status == Status.CORRECT.value).any(),
        wrong=status.is_in([Status.WRONG.value, Status.FALSE_POSITIVE.value]).any(),
    )
    names = frames.filter(pl.col("wrong") & ~pl.col("correct")).sort("frame_index")["frame"].to_list()
    if not names:
        return []
    if 2 * len(names) > frames.height:
        text = (
            f"No estimate is right in {len(names)} of {frames.height} frames. Either the estimator is this bad, "
            "or the files do not belong together, or the parts are not fixed."
        )
    else:
        text = (
            f"Outlier frame {some_of(names)}: no estimate there agrees with the reference. It counts as failed and "
            "does not move the other frames' figures. Check that image and robot pose belong together."
        )
    return [Finding("outlier_frames", text, {"frames": names})]


def _unjudged(errors: pl.DataFrame) -> list[Finding]:
    status = pl.col("status")
    instances = (
        errors.drop_nulls("instance")
        .group_by("part", "instance", maintain_order=True)
        .agg(
            judged=status.is_in([Status.CORRECT.value, Status.WRONG.value]).any(),
            unjudged=(status == Status.UNJUDGED.value).sum(),
        )
        .with_columns(name=pl.format("{} {}", "part", "instance"))
    )
    findings = []
    if names := instances.filter(~pl.col("judged") & (pl.col("unjudged") > 0))["name"].to_list():
        text = f"Seen too rarely to judge: {some_of(names)}. One sighting has nothing to be compared with."
        findings.append(Finding("seen_too_rarely", text, {"instances": names}))
    if names := instances.filter(~pl.col("judged") & (pl.col("unjudged") == 0))["name"].to_list():
        findings.append(Finding("never_seen", f"Expected but never detected: {some_of(names)}.", {"instances": names}))
    if count := int(instances.filter("judged")["unjudged"].sum()):
        text = f"{counted(count, 'estimate')} could not be judged, in frames with too few parts to place the carrier."
        findings.append(Finding("carrier_not_placed", text, {"count": count}))
    if count := errors.filter(status == Status.FALSE_POSITIVE.value).height:
        text = (
            f"{counted(count, 'estimate')} matched no instance: false positives, or parts seen too rarely to judge. "
            "One that every right pose of its part outscores only lowers precision."
        )
        findings.append(Finding("false_positives", text, {"count": count}))
    return findings


def _outranked(errors: pl.DataFrame) -> list[Finding]:
    findings = []
    if count := errors.filter("outranked", pl.col("status").is_in(EXPECTED)).height:
        text = (
            f"A false pose scored at least as high as {counted(count, 'right pose')}, each of which counts as failed."
        )
        findings.append(Finding("outranked", text, {"count": count}))
    if count := errors.filter(pl.col("weight") > 0, status=Status.DUPLICATE.value).height:
        text = (
            f"{counted(count, 'further estimate')} had the same score as the top one of their instance, or none. "
            "The robot could take any, so all are judged."
        )
        findings.append(Finding("tied_estimates", text, {"count": count}))
    return findings


def _repeats(errors: pl.DataFrame) -> list[Finding]:
    frames, trials = errors["frame_index"].n_unique(), errors["trial"].n_unique()
    text = (
        f"Some frames repeat an earlier pose, so the {frames:,} frames count as {counted(trials, 'independent trial')}."
    )
    return [Finding("repeated_poses", text)] if trials < frames else []


def _corrections(measured: Measurement) -> list[Finding]:
    kept = clear_terms(measured.details.get("correction"))
    findings = []
    scale = kept.pop("range_scale_percent", None)
    if scale and abs(scale["value"]) >= _LEAST_SCALE_PERCENT:
        text = (
            f"Scale error: estimated distances are {abs(scale['value']):.2f} ± {scale['margin']:.2f} % too "
            f"{'long' if scale['value'] > 0 else 'short'} for the robot's motion. Check the board's printed size or "
            "the mesh's scale, and the focal length."
        )
        findings.append(Finding("range_scale", text, {"percent": scale["value"]}))
    if (
        scale
        and "z_mm" in kept
        and np.linalg.norm(measured.details["net_shift_mm"] or 0) < abs(kept["z_mm"]["value"]) / 2
    ):
        # The hand-eye transform was calibrated with this scale error, and makes up for it on average.
        kept = {name: entry for name, entry in kept.items() if name.endswith("deg")}
    sizes = [entry["value"] * (_MM_PER_DEGREE if name.endswith("deg") else 1) for name, entry in kept.items()]
    if measured.basis == Basis.ROBOT and np.linalg.norm(sizes) >= _LEAST_CORRECTION_MM:
        listed = ", ".join(
            "{} {:+.3g} {}".format(name.split("_")[0], entry["value"], name.split("_")[1])
            for name, entry in kept.items()
        )
        text = (
            f"The estimates are off by a constant in the camera's frame ({listed}). That is a wrong hand-eye "
            "transform or a camera-frame bias; the robot misses its pick by either, so the error includes it."
        )
        findings.append(Finding("camera_frame_correction", text))
    return findings
