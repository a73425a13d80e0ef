"""The first face that each ray meets."""

import numpy as np
from embreex import mesh_construction, rtcore_scene

from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import Floats, Indices


class RayCaster:
    """Rays are in the mesh's frame."""

    def __init__(self, mesh: Mesh) -> None:
        # Embree works in single precision, so it gets coordinates about the mesh's centre.
        self._origin = mesh.box_centre
        self._scene = rtcore_scene.EmbreeScene()
        vertices = (mesh.vertices - self._origin).astype(np.float32)
        mesh_construction.TriangleMesh(self._scene, vertices, mesh.faces.astype(np.int32))

    def cast(self, origins: Floats, directions: Floats) -> tuple[Floats, Indices]:
        """How many lengths of its direction each ray travels, and the face: infinity and -1 for a miss."""
        origins, directions = np.broadcast_arrays(origins - self._origin, directions)
        flat = (np.ascontiguousarray(rays.reshape(-1, 3), dtype=np.float32) for rays in (origins, directions))
        hits = self._scene.run(*flat, output=1)
        faces = hits["primID"].astype(np.intp).reshape(origins.shape[:-1])
        return np.where(faces >= 0, hits["tfar"].reshape(faces.shape), np.inf), faces
