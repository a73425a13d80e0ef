"""The budget in words: what each cause is, what to do about it, and what the run cannot tell apart."""

import numpy as np

from posegauge.evaluate.budget.joints import ADD_JOINTS
from posegauge.evaluate.budget.shares import Shares
from posegauge.geometry.poses import length
from posegauge.kinematics.arm import TURN_UNIT
from posegauge.model.budget import SOURCE_NAMES, Source
from posegauge.model.finding import Finding

KINDS = {
    Source.HAND_EYE: "camera_frame_correction",
    Source.SCALE: "range_scale",
    Source.WARP: "warp",
    Source.ROBOT: "robot_error",
    Source.DRIFT: "drift",
}

_ACTIONS = {
    Source.HAND_EYE: "Load the corrected hand-eye transform, or calibrate it again.",
    Source.SCALE: "Check the board's printed size or the mesh's scale, and the focal length, or apply the correction.",
    Source.WARP: "Calibrate the camera again over its whole field and range, or apply the correction.",
    Source.ROBOT: "Have the arm calibrated, or apply the correction to its targets.",
    Source.DRIFT: "Let the cell warm up before it is calibrated and used, and check the camera's mount.",
}
_MOTIONS = {
    frozenset({Source.SCALE, Source.WARP}): "Add poses at the nearest and farthest range, and in the field's corners.",
    frozenset({Source.SCALE, Source.ROBOT}): (
        "Add poses that show the parts at one range with the arm in other postures. No motion tells a scale from links "
        "that are all too long or too short, so also let the camera measure a bar of known length."
    ),
    frozenset(
        {Source.WARP, Source.ROBOT}
    ): "Add poses that show the parts in one place with the arm in other postures.",
}
_AGAINST_DRIFT = "Sweep the whole volume several times, and return to the first poses at the end."
_AGAINST_HAND_EYE = "Spread the poses over a larger volume, with tilts of 30 degrees."
_LEAST_BACKLASH_DEG = 0.005


def action(shares: Shares, source: Source) -> str:
    if source == Source.ROBOT and shares.is_robot_bounded:
        return f"{ADD_JOINTS}, to see whether it is the robot and to correct it."
    return _ACTIONS[source]


def cause(shares: Shares, source: Source) -> Finding:
    """`size_mm` is the mean MVD that the source would cause alone."""
    steps = shares.effect([source])
    if shares.run.hand_eye is None:
        steps = steps - shares.design.frame_steps @ shares.constant_part(steps)
    size = shares.sizes.mean_mvd(steps)
    details: dict[str, object] = {"size_mm": size, "removes_mm": shares.removes_mm[source]}
    if source == Source.HAND_EYE:
        text = (
            f"Hand-eye: the estimates are off by a constant in the camera's frame, {size:.2g} mm at the parts. That is "
            "a wrong hand-eye transform or a camera-frame bias; the robot misses its pick by either."
        )
    elif source == Source.SCALE:
        depths = shares.design.references.centres[:, 2]
        details["percent"] = percent = float(100 * (shares.effect([source])[:, 2] @ depths) / (depths @ depths))
        text = (
            f"Scale error: estimated distances are {abs(percent):.2f} % too {'long' if percent > 0 else 'short'} for "
            "the robot's motion."
        )
    elif source == Source.WARP:
        way = "in depth" if np.abs(steps[:, 2]).sum() > length(steps[:, :2]).sum() else "across the field"
        text = (
            f"Warp: the error changes smoothly with the place in the camera's view, mostly {way}, by {size:.2g} mm on "
            f"average and up to {shares.sizes.mvd(steps).max():.2g} mm."
        )
    elif source == Source.DRIFT:
        size = shares.sizes.mean_mvd(shares.design.frame_steps @ shares.drift_step)
        details |= {"size_mm": size, "frame": None}
        text = f"Drift: the estimates changed with time, and by the end had moved {size:.2g} mm in the camera's frame."
    elif shares.is_robot_bounded:
        text = (
            f"Robot: the parts in a frame share an error of {size:.2g} mm. That is the most that the robot's changing "
            "error can be, since a vision error that they share looks the same."
        )
    else:
        text = f"Robot: the arm is {size:.2g} mm from where it reports to be, on average.{_on_backlash(shares)}"
    return Finding(KINDS[source], f"{text} {action(shares, source)}", details)


def on_look_alikes(source: Source, other: Source) -> str:
    pair = frozenset({source, other})
    motion = _MOTIONS.get(pair, _AGAINST_DRIFT if Source.DRIFT in pair else _AGAINST_HAND_EYE)
    # In one order, so that two sources which look like each other give one finding.
    first, second = (SOURCE_NAMES[each] for each in Source if each in pair)
    return f"This motion cannot tell {first} from {second}. {motion}"


def on_unknown_arm(shares: Shares) -> str:
    if shares.is_robot_bounded:
        return "Robot error that is the same throughout this volume is counted as hand-eye error."
    return f"With one part in view, the robot's error can pass for the camera's. {ADD_JOINTS}, to tell them apart."


def _on_backlash(shares: Shares) -> str:
    # A joint lags by half of its play, against its direction.
    play = -2 * np.degrees(TURN_UNIT * shares.fit.coefficients["backlash"])
    if shares.joints is not None:
        play[shares.joints.arm.is_logged_sliding] = 0
    if play.max() < _LEAST_BACKLASH_DEG:
        return ""
    return f" Joint {play.argmax() + 1} has the most backlash, about {play.max():.2g} degrees."
