"""The joint angles in a robot log, and the arm that they belong to."""

from collections.abc import Container
from dataclasses import dataclass
from itertools import count, takewhile

import numpy as np

from posegauge.errors import InputError
from posegauge.evaluate.run import Run
from posegauge.formats.tables.headers import split_unit
from posegauge.formats.tables.writing import unescaped
from posegauge.geometry.poses import Floats, Mask
from posegauge.kinematics.arm import FEWEST_JOINTS, FEWEST_POSES, MOST_JOINTS, TURN_UNIT, Arm, recover_arm
from posegauge.kinematics.mechanism import Mechanism
from posegauge.kinematics.repeats import SAME_POSE_ANGLE
from posegauge.model.pose_formats import MILLIMETRES_PER
from posegauge.model.poses import RobotLog
from posegauge.parameters import parameter

_VALUE_OF = {"deg": np.pi / 180, "rad": 1.0} | {unit: size * TURN_UNIT for unit, size in MILLIMETRES_PER.items()}
# Our own name, then those of KUKA, Universal Robots and others.
_PREFIXES = ("j", "a", "q", "joint", "axis")
_MOST_VALUE = 1e5

ADD_JOINTS = "Add the joint angles to the robot log, as the columns j1_deg, j2_deg and so on"


@dataclass(frozen=True, eq=False)
class Joints:
    """`angles` are in radians, or metres for a joint that slides, with one row for each of a run's frames."""

    arm: Arm
    angles: Floats


def joint_values(log: RobotLog) -> tuple[Floats, Mask]:
    """In radians or metres, with NaN for a cell that is no number, and which joints slide. There may be none."""
    if len(log.columns) < FEWEST_JOINTS:
        return np.empty((len(log), 0)), np.empty(0, dtype=bool)
    columns = {name: (cells, unit) for key, cells in log.columns.items() for name, unit in [split_unit(key)]}
    names = _joint_names(columns)
    values = np.array([[_number(cell) for cell in columns[name][0]] for name in names]).reshape(len(names), len(log)).T
    units = [columns[name][1] for name in names]
    is_sliding = np.array([unit in MILLIMETRES_PER for unit in units], dtype=bool)
    # No arm's angles all stay within a few degrees of zero.
    unstated = "deg" if (np.abs(values[:, ~is_sliding]) > 3 * np.pi).any() else "rad"
    return values * [_VALUE_OF.get(unit or unstated, np.nan) for unit in units], is_sliding


def find_joints(run: Run, urdf: Mechanism | None = None) -> Joints | str:
    """The arm, or else why joint columns are of no use, which is empty if there are none.

    A `urdf` is the nominal arm. Raises InputError if it cannot be checked against the log, or contradicts it.
    """
    if run.robot is None:
        if urdf is not None:
            raise InputError(urdf.source, "it is of use only with the robot's log", f"Pass {parameter('robot')} too")
        return ""
    poses, (values, is_sliding) = run.robot.base_from_gripper, joint_values(run.robot)
    is_readable = len(is_sliding) <= MOST_JOINTS and not np.isnan(values).any()
    unreadable = f"every cell must be an angle or a length, of at most {MOST_JOINTS} joints"
    if urdf is not None and not len(is_sliding):
        raise InputError(run.robot.source, f"it has no joint angles, which {urdf.source} needs", ADD_JOINTS)
    if urdf is not None and not is_readable:
        raise InputError(run.robot.source, f"for {urdf.source}, {unreadable}", "Correct the joint columns")
    if not len(is_sliding):
        return ""
    if not is_readable:
        return f"The joint columns were not used: {unreadable}."
    # Not the run's trials, since different angles can give one pose.
    distinct = np.sort(np.unique(np.round(values / SAME_POSE_ANGLE), axis=0, return_index=True)[1])
    if urdf is not None:
        return Joints(urdf.arm_for(values[distinct], poses[distinct], is_sliding), values)
    if len(distinct) < FEWEST_POSES:
        return (
            f"The joint columns were not used: the arm's fit needs {FEWEST_POSES} different poses, or a URDF. "
            f"These angles show {len(distinct)}. If there were more, radians may have been read as degrees."
        )
    if (arm := recover_arm(values[distinct], poses[distinct], is_sliding)) is None:
        return (
            "The joint columns were not used: no serial arm was found that gives the log's poses at these angles. "
            "Check their order and unit, and that all poses are for one tool and base. A joint that slides is "
            f"named like j3_mm. For an unusual arm, pass {parameter('urdf')}."
        )
    return Joints(arm, values)


def _joint_names(columns: Container[str]) -> list[str]:
    for prefix in _PREFIXES:
        first = 0 if f"{prefix}0" in columns else 1
        names = list(takewhile(columns.__contains__, (f"{prefix}{number}" for number in count(first))))
        if len(names) >= FEWEST_JOINTS:
            return names
    return []


def _number(cell: str) -> float:
    try:
        number = float(unescaped(cell).replace(",", "."))
    except ValueError:
        return np.nan
    return number if abs(number) < _MOST_VALUE else np.nan
