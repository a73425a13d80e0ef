"""The silhouettes and creases of a mesh that a camera can see. Everything is in the part's frame."""

from dataclasses import dataclass

import numpy as np

from posegauge.compiled import kernel
from posegauge.errors import InputError
from posegauge.estimate.arithmetic import unit_crosses
from posegauge.estimate.groups import first_of_each
from posegauge.geometry.camera import Camera
from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import Floats, Indices, Mask, Poses, invert, length, transform, unit
from posegauge.geometry.symmetry.group import Symmetry
from posegauge.model.part import Part
from posegauge.raycast.silhouettes import PartRenderer

_CREASE_COSINE = np.cos(np.radians(35))
_CANDIDATES_PER_SAMPLE = 4
_BESIDE_PX = 0.2
_JUMP_PX = 4.0
_WALL_PX = 3.0


@dataclass(frozen=True, eq=False)
class Outline:
    points: Floats
    tangents: Floats
    """They run so that the background is always on the same side."""
    is_occluding: Mask
    """The surface ends here, so that depth jumps."""
    is_round: Mask
    """The surface turns away smoothly."""

    def take(self, is_kept: Mask) -> "Outline":
        return Outline(*(column[is_kept] for column in vars(self).values()))


class PartModel(PartRenderer):
    def __init__(self, mesh: Mesh, symmetry: Symmetry | None = None) -> None:
        super().__init__(mesh)
        self.axes = (symmetry or Symmetry()).axes
        self.centre = mesh.box_centre
        self.radius = float(length(mesh.vertices - self.centre).max())
        # The radius of a disc as large as the part's mean silhouette, by Cauchy's formula. Tolerances are shares of it.
        self.size = min(float(np.sqrt(mesh.areas.sum() / (4 * np.pi))), self.radius)
        self.is_slender = self.radius > 2 * self.size
        self.normals = unit(mesh.area_normals)
        solid = np.flatnonzero(mesh.areas > 0)
        ends = np.sort(mesh.faces[solid][:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2), axis=1)
        keys = ends[:, 0] * len(mesh.vertices) + ends[:, 1]
        order = np.argsort(keys)
        firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        first, last = order[firsts], order[np.append(firsts[1:], len(keys)) - 1]
        # An open mesh's border counts as a fold of the surface onto itself.
        left, right = self.normals[solid[first // 3]], self.normals[solid[last // 3]]
        right[first == last] *= -1
        is_bent = np.vecdot(left, right) < 1 - 1e-9
        starts, stops = mesh.vertices[ends[first].T]
        self._edges = np.stack([starts, stops - starts, left, right], axis=1)[is_bent].astype(np.float32)

    def outline(self, camera: Camera, camera_from_part: Poses, count: int) -> Outline:
        """About `count` samples, spread evenly in the image, so that a screw thread cannot take them all."""
        eye = invert(camera_from_part)[:3, 3]
        chosen, shares = _spread_over_edges(self._edges, eye, _CANDIDATES_PER_SAMPLE * count)
        starts, spans = self._edges[chosen, 0].astype(float), self._edges[chosen, 1].astype(float)
        points, tangents = starts + shares[:, None] * spans, unit(spans)
        rays = points - eye
        pixel = length(rays)[:, None] / camera.matrix[0, 0]
        aside = _BESIDE_PX * pixel * unit_crosses(rays, tangents)
        reaches = self.caster.cast(eye, np.stack([rays + aside, rays - aside]))[0]
        drops_px = (reaches.max(axis=0) - 1) * camera.matrix[0, 0]
        tangents[reaches[0] > reaches[1]] *= -1
        seen = np.flatnonzero(drops_px > -1.5)
        if len(seen) > count:
            pixels = camera.project(transform(camera_from_part, points[seen]))
            seen = seen[_one_a_cell(pixels, count)]
        is_round = np.vecdot(self._edges[chosen[seen], 2], self._edges[chosen[seen], 3]) > _CREASE_COSINE
        return Outline(points[seen], tangents[seen], drops_px[seen] > _JUMP_PX, is_round)

    def narrow_walls(self, camera: Camera, camera_from_part: Poses, outline: Outline) -> tuple[Floats, Mask]:
        """The pixels from each silhouette sample to a crease close beside it, or 0; and which lie on such creases."""
        eye = invert(camera_from_part)[:3, 3]
        rays = outline.points - eye
        inward = length(rays)[:, None] / camera.matrix[0, 0] * unit_crosses(rays, outline.tangents)
        first = np.where(outline.is_occluding, _BESIDE_PX, -_WALL_PX)
        probes = np.stack([rays + first[:, None] * inward, rays + _WALL_PX * inward])
        reaches, faces = self.caster.cast(eye, probes)
        normals, is_on = self.normals[faces], (faces >= 0).all(axis=0)
        heights = np.where(is_on, reaches, 0) * np.vecdot(probes, normals)
        # The normal of the plane through the eye and the line in which the two faces meet.
        across = heights[0, :, None] * normals[1] - heights[1, :, None] * normals[0]
        widths = -np.vecdot(rays, across) / (np.vecdot(inward, across) + 1e-12)
        is_wall = outline.is_occluding & ~outline.is_round & (np.vecdot(*normals) < _CREASE_COSINE)
        return np.where(is_wall & (widths > 0) & (widths < _WALL_PX), widths, 0), ~is_on & ~outline.is_occluding


def solid_mesh(part: Part) -> Mesh:
    if part.mesh is None or not part.mesh.areas.any():
        raise InputError(f"part {part.name}", "it has no mesh with faces", "Add its CAD file to the models")
    return part.mesh


def model_of(part: Part) -> PartModel:
    return PartModel(solid_mesh(part), part.symmetry)


def _one_a_cell(pixels: Floats, count: int) -> Indices:
    x, y = pixels.T
    side = max(2.0, 2 * (np.ptp(x) + np.ptp(y)) / count)
    kept = first_of_each((np.floor(x / side) + 1e6 * np.floor(y / side)).astype(np.intp))
    return kept[np.linspace(0, len(kept) - 1, min(len(kept), 2 * count)).astype(np.intp)]


@kernel
def _spread_over_edges(edges: np.ndarray, eye: Floats, count: int) -> tuple[Indices, Floats]:
    """Which edges, and where on each, at equal steps of apparent length. A row is start, span and two face normals."""
    totals, total = np.empty(len(edges)), 0.0
    for index in range(len(edges)):
        left = right = bend = along = span = ray = 0.0
        for axis in range(3):
            towards = eye[axis] - edges[index, 0, axis]
            left += towards * edges[index, 2, axis]
            right += towards * edges[index, 3, axis]
            bend += edges[index, 2, axis] * edges[index, 3, axis]
            along += towards * edges[index, 1, axis]
            span += edges[index, 1, axis] ** 2
            ray += towards * towards
        if left * right <= 0 or (bend < _CREASE_COSINE and left > 0):
            total += np.sqrt(max(span - along * along / ray, 0.0))
        totals[index] = total
    steps = (np.arange(count if total > 0 else 0) + 0.5) * (total / count)
    chosen = np.searchsorted(totals, steps)
    before = np.where(chosen > 0, totals[chosen - 1], 0.0)
    return chosen, (steps - before) / (totals[chosen] - before)
