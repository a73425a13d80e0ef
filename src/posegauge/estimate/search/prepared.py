"""All that the search needs of one part."""

import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from posegauge.estimate.options import CHOICE
from posegauge.estimate.parts.aspects import aspects_of, unlike_directions
from posegauge.estimate.parts.footings import Footings, footings_of
from posegauge.estimate.parts.outlines import PartModel, solid_mesh
from posegauge.estimate.parts.skin import Skin, skin_of
from posegauge.estimate.parts.tiles import AspectTiles, tiles_of
from posegauge.estimate.search.templates import Templates
from posegauge.estimate.search.variations import Variations
from posegauge.estimate.search.voting import PairTable
from posegauge.geometry.distances.measures import mvd
from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import Floats, Poses, make_poses, spread_directions, transform
from posegauge.geometry.symmetry.group import Symmetry
from posegauge.geometry.symmetry.search import find_symmetry
from posegauge.model.part import Part

# Below this diameter `find_symmetry` shrinks its tolerance in proportion.
_SMALL_MM = 50


class PreparedPart:
    """What the search needs of `part`. Each table is built when it is first used."""

    def __init__(self, part: Part, cache: Path | None) -> None:
        self.part = part
        self.symmetry = self._within(CHOICE.same_diameters)
        """The part's, or the mesh's own if that is larger: a data set may omit it."""
        self.model = PartModel(solid_mesh(part), self.symmetry)
        self.aspects, self._rows = aspects_of(self.model, cache), unlike_directions(self.symmetry)
        self.centre_from_part = make_poses(None, -self.model.centre)
        self.pivot: Floats = self.symmetry.fixed_point_near(self.model.centre)
        self.size_share = 1.0
        """Of the mesh's."""
        self._resized: dict[float, PreparedPart] = {}

    def resized(self, share: float) -> "PreparedPart":
        """The same part, with a mesh that is scaled about the pivot."""
        if share not in self._resized:
            other, mesh = copy.copy(self), self.model.mesh
            # Every table that was built on first use is built again, but the symmetry stays.
            for name in ("skin", "tiles", "templates", "pairs", "footings", "variations", "corners"):
                vars(other).pop(name, None)
            other.model = PartModel(Mesh(self.pivot + share * (mesh.vertices - self.pivot), mesh.faces), self.symmetry)
            other.aspects, other.size_share = self.aspects.scaled(share), share
            other.centre_from_part = make_poses(None, -other.model.centre)
            self._resized[share] = other
        return self._resized[share]

    @cached_property
    def look_alike(self) -> Symmetry:
        """The turns that images cannot be relied on to show."""
        loose = self._within(CHOICE.look_alike_diameters)
        if loose is self.part.symmetry or len(loose.axes):
            return loose
        # A carton that is nearly square in section is as near in the worst spot as a dented one, but not on average.
        samples = self.aspects.surfaces[..., :3].reshape(-1, 3) + self.model.centre
        gaps = (
            KDTree(samples).query(transform(loose.branches[:, None], samples[:: len(samples) // 300]))[0].mean(axis=1)
        )
        return replace(loose, branches=loose.branches[gaps <= CHOICE.look_alike_mean_sizes * self.model.size])

    @cached_property
    def skin(self) -> Skin:
        samples = np.hstack([self.aspects.surfaces[..., :3], self.aspects.outlines[..., :3]])
        return skin_of(samples.reshape(-1, 3), CHOICE.touch_sizes * self.model.size)

    @cached_property
    def tiles(self) -> AspectTiles:
        return tiles_of(self.aspects)

    @cached_property
    def templates(self) -> Templates:
        return Templates(self.tiles, self._rows, self.model.radius)

    @cached_property
    def pairs(self) -> PairTable:
        return PairTable(self.aspects, self._rows, self.model.radius, self.look_alike.moved(self.centre_from_part))

    @cached_property
    def footings(self) -> Footings:
        return footings_of(self.model, self.symmetry)

    @cached_property
    def variations(self) -> Variations:
        return Variations(self.model.mesh, self.corners.vertices - self.model.centre, self.model.radius)

    def gaps(self, poses: Poses, references: Poses) -> Floats:
        """About how far the farthest vertex is off, in diameters, but for turns that look alike."""
        return mvd(self.corners, poses, references, self.look_alike) / self.model.mesh.diameter

    @cached_property
    def corners(self) -> Mesh:
        """The vertices that reach farthest in a few directions."""
        vertices = self.model.mesh.cloud.outer_vertices
        return Mesh(vertices[np.unique((spread_directions(32) @ vertices.T).argmax(axis=1))], np.zeros((0, 3), np.intp))

    def _within(self, diameters: float) -> Symmetry:
        mesh = solid_mesh(self.part)
        found = find_symmetry(mesh, diameters * max(mesh.diameter, _SMALL_MM))[0]
        return max(self.part.symmetry, found, key=lambda each: (len(each.axes), len(each.branches)))
