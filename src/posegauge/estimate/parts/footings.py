"""The ways in which a part can rest on a plane."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from posegauge.estimate.parts.aspects import unlike_among
from posegauge.estimate.parts.outlines import PartModel
from posegauge.estimate.plain_options import RESTING
from posegauge.geometry.poses import Floats, Indices, spread_directions
from posegauge.geometry.symmetry.group import Symmetry

_HULL_DIRECTIONS = spread_directions(600)


class Footings(NamedTuple):
    """For each, which way is up in the part's frame, and how high the part's centre then lies."""

    ups: Floats
    heights: Floats
    distinct: Indices
    """The lowest few that do not look alike."""
    corners: Floats
    """Of the hull, about the centre."""

    def nearest(self, ups: Floats) -> tuple[Indices, Floats]:
        """The footing that is most like each of these directions, and the cosine between the two."""
        cosines = ups @ self.ups.T
        return cosines.argmax(axis=-1), cosines.max(axis=-1)


def footings_of(model: PartModel, symmetry: Symmetry) -> Footings:
    """The faces of the hull that about lie under the surface's centroid, which stands in for the centre of mass."""
    mesh, vertices = model.mesh, model.mesh.vertices - model.centre
    corners = vertices[np.unique([(vertices @ direction).argmax() for direction in _HULL_DIRECTIONS])]
    # A mesh without thickness has a hull too, with two more corners close beside it.
    aside = 1e-3 * model.radius * model.normals[mesh.areas.argmax()]
    corners = np.vstack([corners, corners.mean(axis=0) + np.outer([1, -1], aside)])
    planes = np.unique(ConvexHull(corners, qhull_options="QJ").equations.round(6), axis=0)
    downs, heights = planes[:, :3], -planes[:, 3]
    centroid = mesh.centroid - model.centre
    feet = centroid + (heights - downs @ centroid)[:, None] * downs
    overhangs = (feet @ downs.T - heights).max(axis=1)
    rows = np.flatnonzero(overhangs <= max(RESTING.overhang_radii * model.radius, overhangs.min()))
    rows = rows[np.argsort(heights[rows] - downs[rows] @ centroid, kind="stable")]
    # The rough hull cuts into a round part.
    heights = np.array([(vertices @ down).max() for down in downs[rows]])
    return Footings(-downs[rows], heights, unlike_among(-downs[rows], symmetry)[: RESTING.most_footings], corners)
