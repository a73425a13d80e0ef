"""Estimates, labels and robot logs from their files."""

import re
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from itertools import pairwise
from os import PathLike
from pathlib import Path

import numpy as np
import yaml

from posegauge.errors import InputError
from posegauge.formats.bop.recording import as_estimates
from posegauge.formats.bop.results import is_bop_results, read_bop_results
from posegauge.formats.files import loose_text, opening
from posegauge.formats.ipd.estimates import read_ipd_estimates
from posegauge.formats.pose_tables import pose_table
from posegauge.formats.robots import READERS
from posegauge.formats.ros.sources import is_ros, open_log
from posegauge.formats.tables.conventions import Convention, finished, pose_columns, poses_in
from posegauge.formats.tables.reading import Table
from posegauge.geometry.poses import Floats, scale_translation
from posegauge.model.pose_formats import MILLIMETRES_PER
from posegauge.model.poses import Estimates, Labels, Record, RobotLog, as_names
from posegauge.parameters import parameter

YAML_SUFFIXES = (".yml", ".yaml")

# SAM-6D gives this number to any object of the user's own.
_SAM6D_CATEGORY = "1"
_IPD_START_BYTES = 4096
_POSE_KEY = re.compile(r"(?i)(.*_)?poses?|matrix|data|trans(form|lation).*|[rt]|rotation|position|orientation")


def read_estimates(
    path: str | PathLike[str],
    convention: Convention | None = None,
    part: str | None = None,
    *,
    topic: str | None = None,
) -> Estimates:
    """A table, a list in JSON, YAML or NumPy, a folder with a file a frame, or a `topic` of a ROS bag.

    `part` serves if the file names none.
    """
    return _read_part_poses(Estimates, Path(path), convention or Convention(), "estimates", part, topic)


def read_labels(path: str | PathLike[str], convention: Convention | None = None, part: str | None = None) -> Labels:
    """True camera_from_part poses, in millimetres. The forms and the arguments are those of `read_estimates`."""
    return _read_part_poses(Labels, Path(path), convention or Convention(), "truth", part)


def read_robot_log(
    path: str | PathLike[str],
    convention: Convention | None = None,
    *,
    robot_frames: str | None = None,
    robot_topic: str | None = None,
) -> RobotLog:
    """The base_from_gripper poses in a table, a robot's program, a list, or a folder with one file for each pose.

    Of a ROS bag, those between the `robot_frames` "BASE,GRIPPER" of its tf, or those on `robot_topic`.
    """
    convention = convention or Convention()
    if convention.format in READERS:
        return _overruled(import_module(READERS[convention.format]).read(Path(path)), convention)
    if is_ros(Path(path)):
        from posegauge.formats.ros.reading import RosFile
        from posegauge.formats.ros.robots import read_robot

        with open_log(Path(path)) as log:
            return read_robot(RosFile(log), robot_frames, robot_topic, convention)
    table = pose_table(Path(path), "robot", convention.format)
    poses, provenance = poses_in(table, convention, "robot")
    frames, times = _frames_and_times(table, convention)
    first: dict[str, int] = {}
    for row, name in enumerate(() if frames is None else as_names(frames)):
        if first.setdefault(name, row) != row:
            cause = f"frame {name} is listed twice, first in {table.places[first[name]]}"
            raise InputError(path, cause, "Keep one robot pose for each frame", place=table.places[row])
    return RobotLog(frames, poses, times=times, columns=_other_columns(table, ("frame",)), provenance=provenance)


def _overruled(log: RobotLog, convention: Convention) -> RobotLog:
    unit = convention.unit or log.provenance.unit
    poses = scale_translation(log.base_from_gripper, MILLIMETRES_PER[unit] / MILLIMETRES_PER[log.provenance.unit])
    poses, provenance = finished(poses, replace(log.provenance, unit=unit), convention, None)
    return RobotLog(log.frames, poses, times=log.times, columns=log.columns, provenance=provenance)


def _read_part_poses(
    record: type[Record], path: Path, convention: Convention, sheet: str, part: str | None, topic: str | None = None
) -> Record:
    if is_ros(path):
        from posegauge.formats.ros.estimates import read_published
        from posegauge.formats.ros.reading import RosFile

        with open_log(path) as log:
            return read_published(record, RosFile(log), topic, [part] if part else [], convention).table
    if path.suffix.lower() in YAML_SUFFIXES and _is_ipd_yaml(path):
        return read_ipd_estimates(record, path, convention)
    if convention.format is None and is_bop_results(path):
        return as_estimates(record, read_bop_results(path), convention)
    table = pose_table(path, sheet, convention.format)
    poses, provenance = poses_in(table, convention, sheet)
    frames, times = _frames_and_times(table, convention)
    parts = table.names("part") or part
    if part is not None and not table.has_own_header and set(parts or ()) == {_SAM6D_CATEGORY}:
        parts = part
    if parts is None:
        remedy = f"Add it, or give a {parameter('parts')} folder that holds only one mesh"
        raise InputError(path, "there is no `part` column", remedy, place="header")
    score = table.header.role("score")
    return record(
        frames,
        parts,
        poses,
        scores=table.numbers([score]) if score is not None and any(table.columns[score]) else None,
        instances=instances if any(instances := table.names("instance") or ()) else None,
        times=times,
        columns=_other_columns(table, ("frame", "part", "score", "instance")),
        provenance=provenance,
    )


def _is_ipd_yaml(path: Path) -> bool:
    """IPD's first matrix stands under a scene, a part and perhaps an index, with nothing else before it."""
    if not path.is_file():
        return True
    with opening(path), path.open("rb") as file:
        start = loose_text(file.read(_IPD_START_BYTES))
    keys: list[str] = []
    with suppress(yaml.YAMLError):
        for before, event in pairwise(yaml.parse(start, yaml.CBaseLoader)):
            if isinstance(before, yaml.SequenceStartEvent):
                is_named = len(keys) > 1 and not any(map(_POSE_KEY.fullmatch, keys))
                # `T_cam_part: {0: ...}` lists frames under a title.
                is_named &= not (len(keys) == 2 and keys[1].isdecimal() and not keys[0][-1:].isdecimal())
                return is_named and not isinstance(event, yaml.MappingStartEvent)
            if isinstance(event, yaml.ScalarEvent):
                if isinstance(before, yaml.ScalarEvent) and before.value and event.value not in ("", "null", "~"):
                    return False
                keys.append(event.value)
    return not start.startswith("%YAML")


def _frames_and_times(table: Table, convention: Convention) -> tuple[tuple[str, ...] | None, Floats | None]:
    frames = table.names("frame")
    try:
        times = table.seconds()
    except InputError:
        # Beside frames, a time is only a remark until something needs it.
        if frames is None:
            raise
        times = None
    if frames is None and times is None:
        if convention.format is None and table.has_own_header:
            raise InputError(table.path, "there is no `frame` column", "Add it, or a `time` column", place="header")
        frames = tuple(np.arange(len(table)).astype(str))
    return frames, times


def _other_columns(table: Table, roles: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    position, others = pose_columns(table)
    used = {*position, *others, *(table.header.role(role) for role in roles)}
    return {name: table.columns[index] for index, name in enumerate(table.header.cells) if name and index not in used}
