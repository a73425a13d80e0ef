"""The first face that each ray meets."""

from importlib.util import find_spec

import numpy as np

from posegauge.errors import InputError
from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import Floats, Indices, Mask


def require_embree() -> None:
    if find_spec("embreex") is None:
        cause = "it needs embreex, which is not installed and has no wheel for Linux on ARM"
        remedy = "Run this on another machine; evaluate, calibrate and compare work without it"
        raise InputError("drawing a mesh", cause, remedy)


class RayCaster:
    """Rays are in the mesh's frame."""

    def __init__(self, mesh: Mesh) -> None:
        require_embree()
        from embreex import mesh_construction, rtcore_scene

        # Embree works in single precision, so it gets coordinates about the mesh's centre.
        self._origin = mesh.box_centre
        self._scene = rtcore_scene.EmbreeScene()
        vertices = (mesh.vertices - self._origin).astype(np.float32)
        mesh_construction.TriangleMesh(self._scene, vertices, mesh.faces.astype(np.int32))

    def cast(self, origins: Floats, directions: Floats) -> tuple[Floats, Indices]:
        """How many lengths of its direction each ray travels, and the face: infinity and -1 for a miss."""
        hits = self._scene.run(*self._rays(origins, directions), output=1)
        faces = hits["primID"].astype(np.intp).reshape(np.broadcast_shapes(origins.shape, directions.shape)[:-1])
        return np.where(faces >= 0, hits["tfar"].reshape(faces.shape), np.inf), faces

    def faces(self, origins: Floats, directions: Floats) -> Indices:
        """The face that each of (n, 3) rays meets, or -1."""
        return self._scene.run(*self._rays(origins, directions))

    def is_blocked(self, origins: Floats, directions: Floats) -> Mask:
        return self._scene.run(*self._rays(origins, directions), query="OCCLUDED") >= 0

    def _rays(self, origins: Floats, directions: Floats) -> np.ndarray:
        rays = np.empty((2, *np.broadcast_shapes(origins.shape, directions.shape)), dtype=np.float32)
        # Whole columns at a time are several times faster than rows of three.
        for axis, start in enumerate(self._origin.tolist()):
            rays[0, ..., axis] = origins[..., axis] - start
        rays[1] = directions
        return rays.reshape(2, -1, 3)
