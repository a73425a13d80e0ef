"""Meshes from STL, PLY, OBJ and STEP."""

import io
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

import numpy as np
import trimesh

from posegauge import limits
from posegauge.errors import InputError
from posegauge.formats.files import read_bytes
from posegauge.geometry.mesh import Mesh
from posegauge.model.pose_formats import MILLIMETRES_PER

STEP_SUFFIXES = (".step", ".stp")
MESH_SUFFIXES = (".stl", ".ply", ".obj", *STEP_SUFFIXES)


def read_mesh(path: str | PathLike[str], unit: str = "mm") -> Mesh:
    """A STEP file states its own unit, so `unit` is for the other formats."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in MESH_SUFFIXES:
        raise InputError(path, "this kind of file is not a known mesh format", "Export STL, PLY, OBJ or STEP")
    data = read_bytes(path, limits.MESH_BYTES)
    if suffix in STEP_SUFFIXES:
        if find_spec("cascadio") is None:
            raise InputError(path, "STEP needs an optional package", "Install posegauge[step], or export STL")
        unit = "m"
    try:
        # A stream, unlike a path, lets no material or texture reference open another file.
        scene = trimesh.load_scene(io.BytesIO(data), file_type=suffix[1:], process=False, skip_materials=True)
        pieces = [(scene.geometry[name], pose) for pose, name in map(scene.graph.get, scene.graph.nodes_geometry)]
        vertices = [trimesh.transform_points(piece.vertices, pose) for piece, pose in pieces]
        starts = np.cumsum([0, *map(len, vertices)])
        faces = [np.reshape(getattr(piece, "faces", ()), (-1, 3)) + start for (piece, _), start in zip(pieces, starts, strict=False)]
    except Exception as error:  # trimesh's parsers raise whatever a damaged file leads them into.
        raise InputError(path, f"it cannot be read as {suffix[1:].upper()} ({error})", "Export it again") from None
    if starts[-1] == 0:
        raise InputError(path, "it holds no geometry: it is cut short or of another format", "Export it again")
    return _checked(path, np.vstack(vertices) * MILLIMETRES_PER[unit], np.vstack(faces))


def stl_bytes(mesh: Mesh) -> bytes:
    return trimesh.exchange.stl.export_stl(trimesh.Trimesh(mesh.vertices, mesh.faces, process=False))


def _checked(path: Path, vertices: np.ndarray, faces: np.ndarray) -> Mesh:
    if max(len(faces), len(vertices) // 3) > limits.MESH_TRIANGLES:
        raise InputError(path, f"it has more than {limits.MESH_TRIANGLES:,} triangles", "Export it more coarsely")
    if not np.abs(vertices).max() < limits.COORDINATE_MM:
        raise InputError(path, "a vertex is not finite, or over 10 km away", "Check --part-units, or export it again")
    if len(faces) and not 0 <= faces.min() <= faces.max() < len(vertices):
        raise InputError(path, "a face refers to a vertex that is not there", "Export it again")
    mesh = Mesh.welded(vertices, faces)
    if len(mesh.vertices) < 3:
        raise InputError(path, "it has fewer than three distinct vertices", "Export it again")
    return mesh
