"""A kind of part: its mesh and its symmetry."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import length
from posegauge.geometry.symmetry import Symmetry
from posegauge.geometry.symmetry_search import NearSymmetry, find_symmetry
from posegauge.model.declarations import declaration_of
from posegauge.model.pose_formats import MILLIMETRES_PER
from posegauge.optimize.sightings import Shape

_RADIUS_WITHOUT_MESH_MM = 40.0


@dataclass(frozen=True, eq=False)
class Part:
    """Without a mesh, a part is judged on translation alone. `unit` is its file's, if the user stated it."""

    name: str
    mesh: Mesh | None = None
    symmetry: Symmetry = field(default_factory=Symmetry)
    symmetry_source: Literal["declared", "mesh", "unknown"] = "declared"
    near_symmetries: tuple[NearSymmetry, ...] = ()
    source: str = ""
    unit: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    is_probe: bool = False
    """The mesh only stands in for a calibration target, so its size says nothing about units."""

    @classmethod
    def from_mesh(cls, name: str, mesh: Mesh, tolerance_mm: float = 1.0) -> Self:
        """A part whose symmetry is found from its mesh."""
        symmetry, near = find_symmetry(mesh, tolerance_mm)
        return cls(name, mesh, symmetry, "mesh" if len(mesh.faces) else "unknown", tuple(near))

    @cached_property
    def exact(self) -> "Part":
        """This part with only the symmetry that holds within its mesh's own tessellation error."""
        if self.mesh is None or self.symmetry_source != "mesh" or self.symmetry.order == 1:
            return self
        symmetry = find_symmetry(self.mesh, 0.1)[0]
        return self if symmetry.contains(self.symmetry) else replace(self, symmetry=symmetry)

    @cached_property
    def loosest(self) -> "Part":
        """This part with the largest symmetry that its mesh might be meant to have."""
        return self

    def declaration(self) -> str:
        """One line of JSON that declares this symmetry, for `<name>_symm.json`."""
        return declaration_of(self.symmetry, self.mesh, MILLIMETRES_PER[self.unit or "mm"])

    @cached_property
    def shape(self) -> Shape:
        if self.mesh is None:
            return Shape(self.symmetry, self.symmetry.fixed_point_near(np.zeros(3)), _RADIUS_WITHOUT_MESH_MM)
        centre = self.symmetry.fixed_point_near(self.mesh.box_centre)
        return Shape(self.symmetry, centre, float(length(self.mesh.cloud.outer_vertices - centre).max()))

    def describe(self) -> dict[str, Any]:
        """Size and symmetry, as plain data."""
        symmetry, mesh = self.symmetry, self.mesh
        return {
            "has_mesh": mesh is not None,
            "diameter_mm": mesh and mesh.diameter,
            "extents_mm": mesh and mesh.extents.tolist(),
            "symmetry": {
                "description": symmetry.describe(),
                "source": self.symmetry_source,
                "order": symmetry.order,
                "continuous_axes": symmetry.axes.tolist(),
                "point_mm": self.shape.centre.tolist(),
                "near": [
                    {
                        "description": near.describe(),
                        "order": near.order,
                        "axis": near.axis.tolist(),
                        "deviation_mm": near.deviation_mm,
                    }
                    for near in self.near_symmetries
                ],
            },
        }
