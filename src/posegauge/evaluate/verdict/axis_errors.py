"""The errors that a spec limits: at its points, along and about its axes, and under the parts' symmetry."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from posegauge.evaluate.options import Options
from posegauge.evaluate.reference.measurement import Measurement
from posegauge.evaluate.run import Run
from posegauge.geometry.poses import (
    Floats,
    Indices,
    Poses,
    are_known,
    invert,
    length,
    quaternion_from_rotation,
    rotate,
    step_between,
    transform,
)
from posegauge.kinematics.sightings import Sightings
from posegauge.model.part import Part
from posegauge.model.spec import ACROSS_Z, EVERY_PART, SIGNED, Limits, Spec, key_of
from posegauge.parameters import parameter
from posegauge.wording import some_of


@dataclass(frozen=True, eq=False)
class LimitShares:
    """The largest share of a limit that each pose uses, and the least and most that the reference's doubt allows.

    `columns` hold each error, with `_low` and `_high` for its ends under that doubt. All are NaN for unknown poses.
    """

    used: Floats
    least: Floats
    most: Floats
    columns: dict[str, Floats]


def require_fit(run: Run, options: Options) -> None:
    """Refuse a spec that does not fit the run."""
    spec = options.requirement.spec
    if spec is None:
        return
    require_parts(spec, run.parts, options.expect)
    for part in run.parts:
        key = f"{key_of(spec.entry_of(part.name) or part.name)}.axes"
        axes = {each.axes for each in spec.of(part.name) if each.measured}
        if "base" in axes and run.robot is None and not options.is_in_base:
            remedy = f"Pass {parameter('robot')} and {parameter('hand_eye')}"
            raise spec.mistake(key, "the base's axes are not known", remedy)
        if "camera" in axes and options.is_in_base and not _has_real_camera(run):
            cause = "the camera's axes are not known for estimates in the base frame"
            raise spec.mistake(key, cause, f"Pass {parameter('hand_eye')}")


def require_parts(spec: Spec, parts: Sequence[Part], absent: Iterable[str] = ()) -> None:
    """Each part needs limits, and a misspelt name must not leave its part to those for all others."""
    names = sorted({*absent, *(part.name for part in parts)})
    if unknown := sorted(set(spec.parts) - {EVERY_PART, *map(spec.entry_of, names)}):
        remedy = (
            f"Choose among {some_of(names)}, or give its count with {parameter('expect', {unknown[0]: 'COUNT'})}, "
            "which is 0 if it is not in this run"
        )
        raise spec.mistake(key_of(unknown[0]), "no estimate, label or count names this part", remedy)
    for part in parts:
        spec.require_for(part)


def shares_of_limits(run: Run, measured: Measurement, pair: Indices, compared: Sightings) -> LimitShares:
    """For estimates of these pairs, under the symmetry of their shapes. A limit on the MVD is left to the caller."""
    spec, references = run.requirement.spec, measured.expected.poses[pair]
    assert spec is not None
    is_known = are_known(compared.poses, references)
    used, least, most = np.tile(np.where(is_known, 0.0, np.nan), (3, 1))
    columns = {name + end: np.full(len(pair), np.nan) for name in spec.columns for end in ("", "_low", "_high")}
    for kind, rows in compared.rows_by_kind.items():
        part, rows = run.parts[kind], rows[is_known[rows]]
        for limits in (each for each in spec.of(part.name) if each.measured and len(rows)):
            errors = _errors_at_point(run, measured, pair[rows], compared[rows], limits)
            for key, (value, low, high) in errors.items():
                for end, values in (("", value), ("_low", low), ("_high", high)):
                    columns[limits.column(key) + end][rows] = values
                if limit := limits.stated.get(key):
                    used[rows] = np.maximum(used[rows], np.abs(value) / limit)
                    least[rows] = np.maximum(least[rows], np.maximum(low, -high) / limit)
                    most[rows] = np.maximum(most[rows], np.maximum(high, -low) / limit)
    return LimitShares(used, least, most, columns)


def _has_real_camera(run: Run) -> bool:
    """Estimates in the base frame that come without a hand-eye transform get the identity for one."""
    return run.hand_eye is not None and not np.array_equal(run.hand_eye.mount_from_camera, np.eye(4))


def _errors_at_point(
    run: Run, measured: Measurement, pair: Indices, seen: Sightings, limits: Limits
) -> dict[str, tuple[Floats, Floats, Floats]]:
    """By key, each error of one part's estimates with its low and high end, in millimetres or degrees."""
    part, shape, references = run.parts[seen.kind[0]], seen.shapes[seen.kind[0]], measured.expected.poses[pair]
    # The robot goes to the point of the pose that it was given, so it is the reference that symmetry turns.
    aligned = shape.symmetry.align(references, seen.poses).copy()
    if part.mesh is None:
        aligned[:, :3, :3] = seen.poses[:, :3, :3]
    axes_from_camera = _axes_from_camera(run, measured, seen, aligned, limits)
    point = limits.point_on(part)
    shifts = rotate(axes_from_camera, transform(seen.poses, point) - transform(aligned, point))
    turns = axes_from_camera @ seen.poses[:, :3, :3] @ aligned[:, :3, :3].mT @ axes_from_camera.mT
    steps = np.hstack([shifts, np.degrees(_twists(turns))])

    def sizes(steps: Floats) -> Floats:
        named = dict(zip(SIGNED, steps.T, strict=True))
        named |= {key: np.hypot(named[first], named[second]) for key, (first, second) in ACROSS_Z.items()}
        return np.array([named[key] for key in limits.measured])

    nominal = sizes(steps)
    low, high = nominal.copy(), nominal.copy()
    levers = transform(invert(references), transform(aligned, point)) - shape.centre
    for move in _moves(measured, pair, seen, levers, axes_from_camera @ references[:, :3, :3]):
        there = sizes(steps - move)
        np.minimum(low, there, out=low)
        np.maximum(high, there, out=high)

    # A margin bounds the reference's worst point, so either a shift or a turn may take all of it.
    margins = measured.doubt.margins_mm[pair]
    of_unit = {
        "mm": margins * max(1.0, float(length(point - shape.centre)) / shape.radius),
        "deg": np.degrees(margins / shape.radius),
    }
    errors = {}
    for key, value, lowest, highest in zip(limits.measured, nominal, low, high, strict=True):
        exact = np.degrees(np.arctan2(length(turns[:, :2, 2]), turns[:, 2, 2])) if key == "tilt_deg" else value
        margin = of_unit[key.rpartition("_")[2]]
        errors[key] = exact, exact + (lowest - value) - margin, exact + (highest - value) + margin
    return errors


def _twists(turns: Floats) -> Floats:
    """The turn about each axis, in radians. A pose that reverses an axis has none about it, and gets half a turn."""
    quaternions = quaternion_from_rotation(turns)
    twists = 2 * np.arctan2(quaternions[:, :3], quaternions[:, 3:])
    return np.where(np.diagonal(turns, axis1=1, axis2=2) < 0, np.pi, twists)


def _moves(
    measured: Measurement, pair: Indices, seen: Sightings, levers: Floats, axes_from_part: Floats
) -> Iterator[Floats]:
    """For each end of the reference's doubt, how it shifts and turns the point, to first order: (n, 6)."""
    shape, instance = seen.shapes[seen.kind[0]], measured.doubt.instance[pair]
    visible = shape.symmetry.visible_turns(np.eye(4))
    for end in np.swapaxes(step_between(measured.doubt.ends, np.eye(4), shape.centre), 0, 1):
        turns = (end[:, 3:] @ visible)[instance]
        shifts = end[instance, :3] + np.cross(turns, levers)
        yield np.hstack([rotate(axes_from_part, shifts), np.degrees(rotate(axes_from_part, turns))])


def _axes_from_camera(run: Run, measured: Measurement, seen: Sightings, aligned: Poses, limits: Limits) -> Floats:
    if limits.axes == "part":
        return aligned[:, :3, :3].mT
    if limits.axes == "camera" or run.robot is None:
        return np.eye(3)[None]
    mount_from_camera = run.hand_eye.mount_from_camera if run.hand_eye else measured.details.get("fitted_hand_eye")
    if mount_from_camera is None:
        assert run.requirement.spec is not None
        raise run.requirement.spec.mistake("axes", "the base's axes are not known", f"Pass {parameter('hand_eye')}")
    base_from_mount = run.robot.base_from_gripper[seen.frame] if run.camera_on_robot else np.eye(4)[None]
    return (base_from_mount @ np.array(mount_from_camera))[:, :3, :3]
