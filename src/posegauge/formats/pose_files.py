"""Estimates, labels and robot logs from tables."""

from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path

import numpy as np

from posegauge.errors import InputError
from posegauge.formats.bop.recording import as_estimates
from posegauge.formats.bop.results import is_bop_results, read_bop_results
from posegauge.formats.ipd.estimates import read_ipd_estimates
from posegauge.formats.robots import READERS
from posegauge.formats.tables.conventions import Convention, finished, pose_columns, read_poses
from posegauge.formats.tables.reading import Table
from posegauge.geometry.poses import Floats, scale_translation
from posegauge.model.pose_formats import MILLIMETRES_PER
from posegauge.model.poses import Estimates, Labels, Record, RobotLog, as_names
from posegauge.parameters import parameter

YAML_SUFFIXES = (".yml", ".yaml")


def read_estimates(
    path: str | PathLike[str], convention: Convention | None = None, part: str | None = None
) -> Estimates:
    """A table, BOP's CSV or IPD's YAML. `part` names the part of a table that has no column for it."""
    return _read_part_poses(Estimates, Path(path), convention or Convention(), "estimates", part)


def read_labels(path: str | PathLike[str], convention: Convention | None = None, part: str | None = None) -> Labels:
    """True camera_from_part poses, in any form that `read_estimates` takes."""
    return _read_part_poses(Labels, Path(path), convention or Convention(), "truth", part)


def read_robot_log(path: str | PathLike[str], convention: Convention | None = None) -> RobotLog:
    """The base_from_gripper poses in a table, or in a controller's own file if `convention` names its format."""
    convention = convention or Convention()
    if convention.format in READERS:
        return _overruled(import_module(READERS[convention.format]).read(Path(path)), convention)
    table, poses, provenance = read_poses(Path(path), convention, "robot")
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


def _read_part_poses(record: type[Record], path: Path, convention: Convention, sheet: str, part: str | None) -> Record:
    if path.suffix.lower() in YAML_SUFFIXES:
        return read_ipd_estimates(record, path, convention)
    if convention.format is None and is_bop_results(path):
        return as_estimates(record, read_bop_results(path), convention)
    table, poses, provenance = read_poses(path, convention, sheet)
    frames, times = _frames_and_times(table, convention)
    parts = table.names("part") or part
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
        if convention.format is None:
            raise InputError(table.path, "there is no `frame` column", "Add it, or a `time` column", place="header")
        frames = tuple(np.arange(len(table)).astype(str))
    return frames, times


def _other_columns(table: Table, roles: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    position, others = pose_columns(table)
    used = {*position, *others, *(table.header.role(role) for role in roles)}
    return {name: table.columns[index] for index, name in enumerate(table.header.cells) if name and index not in used}
