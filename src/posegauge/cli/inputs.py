"""Read the files that a command line names."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from posegauge import progress
from posegauge.errors import InputError
from posegauge.evaluate.options import Grasp, Options, Requirement
from posegauge.formats.bop.dataset import is_bop
from posegauge.formats.bop.recording import read_bop_recording
from posegauge.formats.files import sha256
from posegauge.formats.hand_eye import read_hand_eye
from posegauge.formats.ipd.dataset import read_ipd
from posegauge.formats.meshes.parts import PartFolder
from posegauge.formats.pose_files import read_estimates, read_labels, read_robot_log
from posegauge.formats.tables.conventions import Convention
from posegauge.model.finding import Finding
from posegauge.model.part import Part
from posegauge.model.poses import Estimates, HandEye, Labels, RobotLog, plain_name
from posegauge.workflows.bop_inputs import open_dataset


@dataclass(frozen=True)
class CellInputs:
    estimates: Estimates
    parts: dict[str, Part]
    robot: RobotLog | None
    hand_eye: HandEye | None
    labels: Labels | None
    options: Options
    hashes: dict[str, str]
    notes: list[Finding] = field(default_factory=list)
    is_simulated: bool = False


def read_cell(arguments: Namespace) -> CellInputs:
    options = options_of(arguments)
    if arguments.dataset is not None:
        return _read_dataset(arguments, options)
    if arguments.parts is None:
        raise InputError("command line", "the parts' meshes are needed", "Pass --parts DIR, or --dataset DIR")
    if arguments.split or arguments.sensor:
        raise InputError("command line", "--split and --sensor belong to a data set", "Pass --dataset DIR too")
    folder = part_folder(arguments.parts, arguments)
    only_part = folder.names[0] if len(folder.names) == 1 else None
    paths = {
        "estimates": arguments.estimates,
        "robot": arguments.robot,
        "hand-eye": arguments.hand_eye,
        "truth": arguments.truth,
    }
    sheets = read_sheets(paths, arguments, only_part)
    estimates, labels = sheets["estimates"], sheets.get("truth")
    parts = _read_parts(folder, estimates, labels, options)
    hashes = hashes_of([*filter(None, paths.values()), *folder.files])
    return CellInputs(estimates, parts, sheets.get("robot"), sheets.get("hand-eye"), labels, options, hashes)


def read_sheets(paths: dict[str, Path | None], arguments: Namespace, only_part: str | None = None) -> dict[str, Any]:
    """A bare --units serves the files that state no unit; if there is none, it overrules a format's usual one."""
    readers: dict[str, Callable[[Path, Convention], Any]] = {
        "estimates": partial(read_estimates, part=only_part),
        "truth": partial(read_labels, part=only_part),
        "robot": read_robot_log,
        "hand-eye": read_hand_eye,
    }
    conventions = {sheet: _convention(arguments, sheet) for sheet in paths}
    if lacking := [sheet for sheet in arguments.invert if paths.get(sheet) is None]:
        raise InputError("--invert", f"there is no {lacking[0]} file to invert", "Leave it out")
    sheets: dict[str, Any] = {}
    is_taken = False
    for sheet in sorted(paths, key=lambda sheet: conventions[sheet].format not in (None, "matrix")):
        convention, needs_unit = conventions[sheet], conventions[sheet].format in (None, "matrix")
        if (path := paths[sheet]) is not None:
            progress.stage(f"Reading {sheet}")
            sheets[sheet] = readers[sheet](
                path, replace(convention, default_unit=None) if is_taken and not needs_unit else convention
            )
            is_taken |= needs_unit and sheets[sheet].provenance.is_default_unit
    return sheets


def options_of(arguments: Namespace) -> Options:
    given = vars(arguments)
    return Options(
        Requirement(arguments.tolerance, arguments.recall) if "tolerance" in given else Requirement(),
        arguments.camera_on_robot,
        {plain_name(part): count for part, count in given.get("expect", ())},
        tuple(dict.fromkeys(given.get("by", ()))),
        arguments.frame_offset,
        arguments.clock_offset,
        not arguments.no_diagnose,
        given.get("grasp", Grasp.CAD),
        given.get("fixed_sample", False),
    )


def part_folder(path: Path, arguments: Namespace) -> PartFolder:
    units = {part and plain_name(part): unit for part, unit in arguments.part_units}
    return PartFolder(path, units, arguments.symmetry_tolerance)


def hashes_of(paths: list[Path]) -> dict[str, str]:
    """By file name, or by path where names repeat: a report that goes to a customer needs no folder names."""
    names = [path.name for path in dict.fromkeys(paths)]
    return {path.name if names.count(path.name) == 1 else str(path): sha256([path]) for path in paths}


def recorded_options(arguments: Namespace) -> dict[str, Any]:
    """The options that say how the files were read, for the result's record."""
    names = ("units", "part_units", "angles", "quaternion", "invert", "split", "sensor", "symmetry_tolerance")
    return {
        name: value for name, value in vars(arguments).items() if value and (name in names or name.endswith("_format"))
    }


def _convention(arguments: Namespace, sheet: str) -> Convention:
    units, angles, quaternion = (dict(pairs) for pairs in (arguments.units, arguments.angles, arguments.quaternion))
    return Convention(
        getattr(arguments, sheet.replace("-", "_") + "_format"),
        units.get(sheet),
        units.get(None),
        angles.get(sheet, angles.get(None)),
        quaternion.get(sheet, quaternion.get(None)),
        sheet in arguments.invert,
    )


def _read_parts(folder: PartFolder, estimates: Estimates, labels: Labels | None, options: Options) -> dict[str, Part]:
    named = {*estimates.parts, *(labels.parts if labels else ())}
    parts = folder.read(named | set(options.expect))
    return {name: part for name, part in parts.items() if name in named or part.mesh is not None}


def _read_dataset(arguments: Namespace, options: Options) -> CellInputs:
    if arguments.robot or arguments.camera_on_robot:
        raise InputError(
            "command line",
            "a data set has its own robot log and a fixed camera",
            "Leave out --robot and --camera-on-robot",
        )
    paths = {"estimates": arguments.estimates, "hand-eye": arguments.hand_eye, "truth": arguments.truth}
    sheets = read_sheets(paths, arguments)
    if is_bop(arguments.dataset, arguments.split):
        recording = read_bop_recording(
            open_dataset(arguments.dataset, arguments.split, arguments.estimates), sheets["estimates"], arguments.sensor
        )
    else:
        recording = read_ipd(arguments.dataset, sheets["estimates"], arguments.split, arguments.sensor)
    estimates, labels = recording.estimates, sheets.get("truth", recording.labels)
    folder = part_folder(arguments.parts or recording.models, arguments)
    options = replace(options, expect={**recording.counts, **options.expect})
    parts = {name: Part(name, symmetry_source="unknown") for name in recording.counts}
    parts |= _read_parts(folder, estimates, labels, options)
    hashes = hashes_of([*filter(None, paths.values()), *folder.files])
    hashes[f"{arguments.dataset.resolve().name} (scene files)"] = sha256(recording.files)
    notes = list(recording.notes)
    hand_eye = sheets.get("hand-eye", recording.hand_eye)
    return CellInputs(
        estimates, parts, recording.robot, hand_eye, labels, options, hashes, notes, recording.is_simulated
    )
