"""What every workflow needs of its inputs: the parts' folder, and the files' hashes."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from posegauge.formats.files import sha256
from posegauge.formats.meshes.parts import PartFolder
from posegauge.model.poses import plain_name

AnyPath: TypeAlias = str | PathLike[str]
PerName: TypeAlias = str | Mapping[str | None, str] | Iterable[tuple[str | None, str]] | None
"""One value for all, or values by name, where the name None stands for all the others."""


def by_name(given: PerName) -> dict[str | None, str]:
    return {None: given} if isinstance(given, str) else dict(given or ())


def part_folder(path: Path, part_units: PerName = None, symmetry_tolerance_mm: float = 1.0) -> PartFolder:
    units = {part and plain_name(part): unit for part, unit in by_name(part_units).items()}
    return PartFolder(path, units, symmetry_tolerance_mm)


def hashes_of(paths: list[Path]) -> dict[str, str]:
    """By file name, or by path where names repeat: a report that goes to a customer needs no folder names."""
    paths = list(dict.fromkeys(paths))
    names = [path.name for path in paths]
    return {path.name if names.count(path.name) == 1 else str(path): sha256(_files_of(path)) for path in paths}


def _files_of(path: Path) -> list[Path]:
    # These load the table readers, which the commands on meshes and images do without.
    from posegauge.formats.pose_folders import pose_files_in
    from posegauge.formats.ros.sources import bag_files

    if (bag := bag_files(path)) or not path.is_dir():
        return bag or [path]
    return [file for series in pose_files_in(path).values() for file in series.values()]
