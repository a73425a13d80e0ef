"""Parts from a folder: plain meshes, or a BOP or IPD models folder."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from posegauge import limits, progress
from posegauge.errors import InputError
from posegauge.formats.files import Document, expecting, read_json, visible_paths
from posegauge.formats.meshes.reading import MESH_SUFFIXES, read_mesh_and_unit
from posegauge.formats.meshes.symmetries import from_models_info, from_symm_file
from posegauge.model.part import Part
from posegauge.model.pose_formats import MILLIMETRES_PER
from posegauge.model.poses import loose_name, plain_name
from posegauge.parameters import parameter
from posegauge.wording import some_of


def read_parts(
    folder: str | PathLike[str], names: Iterable[str] | None = None, unit: str | None = None
) -> dict[str, Part]:
    """The parts in `names`, or all in `folder`, in millimetres. A name with no mesh gives a part without one.

    `unit` is that of the mesh files: "mm" (the default), "m" or "in".
    """
    parts = PartFolder(Path(folder), {None: unit} if unit else {})
    return parts.read(parts.names if names is None else names)


class PartFolder:
    """`units` are by part name, and under None for all others. `files` lists what has been read."""

    def __init__(self, path: Path, units: Mapping[str | None, str], symmetry_tolerance_mm: float = 1.0) -> None:
        self.path, self._units, self._tolerance = path, units, symmetry_tolerance_mm
        self.files: list[Path] = []
        self._meshes = _listing(path, MESH_SUFFIXES)
        if not self._meshes and (path / "models").is_dir():
            self.path = path / "models"
            self._meshes = _listing(self.path, MESH_SUFFIXES)
        folders = [folder for folder in (self.path / "symmetries", self.path) if folder.is_dir()]
        self._declarations = {name: file for each in folders for name, file in _listing(each, ("_symm.json",)).items()}

    @property
    def names(self) -> list[str]:
        return list(self._meshes)

    def read(self, names: Iterable[str]) -> dict[str, Part]:
        wanted = sorted({plain_name(name) for name in names})
        if unknown := [name for name in self._units if name is not None and name not in (*wanted, *self._meshes)]:
            remedy = f"Choose among {some_of(wanted)}"
            raise InputError(parameter("part_units"), f"there is no part `{unknown[0]}`", remedy)
        # More names than that are refused when the run is joined, so no time goes into reading them.
        wanted = wanted if len(wanted) <= limits.PART_TYPES else []
        return {name: self.part(name, _find(self._meshes, name)) for name in progress.track(wanted, "Reading parts")}

    def chosen(self, names: Iterable[str] | None) -> list[Part]:
        """The named parts, or all. Each must have a mesh."""
        parts = list(self.read(names or self.names).values())
        if not parts or any(part.mesh is None for part in parts):
            lacking = some_of([part.name for part in parts if part.mesh is None]) if parts else "any part"
            raise InputError(self.path, f"there is no mesh for {lacking}", "Check the folder and the parts' names")
        return parts

    def part(self, name: str, path: Path | None, *, use_declaration: bool = True) -> Part:
        unit = self._units.get(name) or self._units.get(None)
        mesh = None
        if path is not None:
            mesh, unit = read_mesh_and_unit(path, unit)
        millimetres = MILLIMETRES_PER[unit or "mm"]
        self.files += [path] if path else []
        if use_declaration and (declaration := _find(self._declarations, name)):
            self.files.append(declaration)
            part = Part(name, mesh, from_symm_file(read_json(declaration), declaration, mesh, millimetres))
        elif use_declaration and (entry := _find(self._models_info, name)) is not None:
            part = Part(name, mesh, from_models_info(entry, self.path / "models_info.json", millimetres))
        elif mesh is not None:
            part = Part.from_mesh(name, mesh, self._tolerance)
        else:
            part = Part(name, symmetry_source="unknown")
        return replace(part, source=str(path or ""), unit=unit)

    def stated_tags(self, name: str) -> dict[str, str]:
        """What `simulate` adds to models_info.json."""
        entry = _find(self._models_info, name) or {}
        return {tag: str(entry[tag]) for tag in ("material", "geometry") if tag in entry}

    @cached_property
    def _models_info(self) -> Document:
        path = self.path / "models_info.json"
        if not path.exists():
            return {}
        self.files.append(path)
        with expecting(path, "an entry for each object id"):
            return {plain_name(name): entry for name, entry in read_json(path).items()}


def _listing(folder: Path, endings: tuple[str, ...]) -> dict[str, Path]:
    """Files by part name. Where a part has several, the earlier ending wins."""
    paths = visible_paths(folder)
    return {
        plain_name(path.name[: -len(ending)]): path
        for ending in reversed(endings)
        for path in paths
        if path.name.lower().endswith(ending)
    }


def _find(named: Mapping[str, Any], name: str) -> Any:
    if name in named:
        return named[name]
    return next((named[key] for key in named if loose_name(key) == loose_name(name)), None)
