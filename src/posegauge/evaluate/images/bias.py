"""The error that all estimates of a part share in its own frame, apart from their scatter."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from posegauge.evaluate.instances.matching import Gate, offsets
from posegauge.evaluate.reference.measurement import Measurement
from posegauge.evaluate.run import Run
from posegauge.geometry.distances.measures import mvd
from posegauge.geometry.poses import Poses, angle_between, frechet_mean, invert, length, step_between
from posegauge.kinematics.sightings import Shape
from posegauge.model.image_figures import PartBias
from posegauge.model.part import Part
from posegauge.model.result import Status

FLIP_DEG = 30.0

_FEWEST_POSES = 3
_MOST_CANDIDATES = 100
# A pose this many times as far from the commonest error as most are is a failure of another kind.
_OUTLIER_MEDIANS = 4.0
_RADIUS_IN_RMS = 2.0
# A smaller bias leaves most poses inside the gate, and then the figures stay those that labels would give.
_LARGE_BIAS_GATES = 0.75


def part_biases(run: Run, measured: Measurement, is_placed: np.ndarray) -> dict[str, PartBias]:
    """`is_placed` marks the pairs whose reference rests on the images."""
    biases = {}
    for kind, rows in measured.expected.rows_by_kind.items():
        rows = rows[is_placed[rows] & (measured.estimate[rows] >= 0)]
        if len(rows) >= _FEWEST_POSES:
            part, estimates = run.parts[kind].exact, measured.compared[rows]
            truths = measured.expected[rows].aligned_to(estimates)
            biases[part.name] = _bias(part, estimates, truths, float(measured.doubt.margins_mm[rows].mean()))
    return biases


def gated_without_biases(run: Run, measured: Measurement, biases: Mapping[str, PartBias]) -> Measurement:
    """A pose that is beyond the gate only by its part's bias is no blunder, so its error counts. A flip stays wrong."""
    gate, status = Gate.of(run), measured.status.copy()
    for kind, rows in measured.expected.rows_by_kind.items():
        bias, wrong = biases.get(run.parts[kind].name), rows[status[rows] == Status.WRONG.value]
        if bias is None or len(wrong) == 0:
            continue
        shift_mm, turn = np.linalg.norm(bias["shift_mm"]), np.radians(np.linalg.norm(bias["turn_deg"]))
        if shift_mm >= _LARGE_BIAS_GATES * gate.millimetres[kind] and turn <= gate.angles[kind]:
            expected = measured.expected[wrong]
            corrected = expected.with_poses(measured.compared[wrong] @ np.array(bias["correction"]))
            status[wrong[gate.admits(expected.kind, offsets(run, corrected, expected))]] = Status.CORRECT.value
    return replace(measured, status=status)


def _bias(part: Part, estimates: Poses, truths: Poses, reference_margin_mm: float) -> PartBias:
    assert part.mesh is not None
    # Where as many are flipped as not, their mean would be a quarter turn that none of them has.
    is_upright = np.degrees(angle_between(estimates, truths)) <= FLIP_DEG
    if 2 * is_upright.sum() >= len(is_upright):
        estimates, truths = estimates[is_upright], truths[is_upright]
    corrections = invert(estimates) @ truths
    candidates = corrections[:: len(corrections) // _MOST_CANDIDATES + 1]
    commonest = candidates[np.median(_gaps(candidates[:, None], candidates, part.shape), axis=1).argmin()]
    gaps = _gaps(corrections, commonest, part.shape)
    is_usual = gaps <= _OUTLIER_MEDIANS * np.median(gaps) + 1e-9
    correction = frechet_mean(corrections[is_usual])
    left = mvd(part.mesh, estimates[is_usual] @ correction, truths[is_usual], part.symmetry)
    step = step_between(np.eye(4), correction, part.shape.centre)
    return PartBias(
        poses=int(is_usual.sum()),
        shift_mm=step[:3].tolist(),
        turn_deg=np.degrees(step[3:]).tolist(),
        mvd_mm=float(mvd(part.mesh, np.eye(4)[None], correction[None], part.symmetry)[0]),
        margin_mm=float(np.hypot(reference_margin_mm, _RADIUS_IN_RMS * np.sqrt(np.mean(left**2) / len(left)))),
        scatter_mm=float(left.mean()),
        correction=correction.tolist(),
    )


def _gaps(poses: Poses, others: Poses, shape: Shape) -> np.ndarray:
    steps = step_between(poses, others, shape.centre)
    return length(steps[..., :3]) + shape.radius * length(steps[..., 3:])
