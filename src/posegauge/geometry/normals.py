"""Normals for shading: smooth over a curved surface, and sharp at its creases."""

import numpy as np

from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import Floats, unit

_CREASE_COSINE = np.cos(np.radians(25))
_MOST_NEIGHBOURS = 8


def corner_normals(mesh: Mesh) -> Floats:
    """(faces, 3, 3): at each corner, the mean normal of the faces at its vertex that are nearly level with its own."""
    order = np.argsort(mesh.faces.ravel(), kind="stable")
    vertices, weighted = mesh.faces.ravel()[order], mesh.area_normals[order // 3]
    normals, sums = unit(weighted), weighted.copy()
    for step in range(1, _MOST_NEIGHBOURS + 1):
        joins = (vertices[step:] == vertices[:-step]) & (np.vecdot(normals[step:], normals[:-step]) > _CREASE_COSINE)
        sums[step:] += joins[:, None] * weighted[:-step]
        sums[:-step] += joins[:, None] * weighted[step:]
    return unit(sums)[np.argsort(order)].reshape(-1, 3, 3)
