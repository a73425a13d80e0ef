"""Meshes from STL, PLY, OBJ and STEP."""

import io
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

import numpy as np

from posegauge import limits
from posegauge.errors import InputError
from posegauge.formats.files import read_bytes
from posegauge.formats.meshes.cuts import STL_FACE, STL_HEADER, binary_stl_faces, require_whole_surface, whole_file
from posegauge.geometry.mesh import Mesh
from posegauge.model.pose_formats import MILLIMETRES_PER

STEP_SUFFIXES = (".step", ".stp")
MESH_SUFFIXES = (".stl", ".ply", ".obj", *STEP_SUFFIXES)


def read_mesh(path: str | PathLike[str], unit: str = "mm", *, weld: bool = True) -> Mesh:
    """The mesh at `path`, in millimetres. `weld` joins repeated vertices.

    `unit` is the file's: "mm", "m" or "in". A STEP file states its own.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in MESH_SUFFIXES:
        raise InputError(path, "this kind of file is not a known mesh format", "Export STL, PLY, OBJ or STEP")
    data = read_bytes(path, limits.MESH_BYTES)
    if suffix in STEP_SUFFIXES and find_spec("cascadio") is None:
        raise InputError(path, "STEP needs an optional package", "Install posegauge[step], or export STL")
    # Binary STL is a plain array, and importing trimesh takes longer than reading it.
    if suffix == ".stl" and (listed := binary_stl_faces(path, data)) is not None:
        vertices, faces = listed["corners"].reshape(-1, 3), np.arange(3 * len(listed)).reshape(-1, 3)
    else:
        data, vertices, faces = _parsed(path, data)
    _check(path, vertices, faces)
    require_whole_surface(path, data, vertices, faces)
    mesh = Mesh.welded(vertices, faces) if weld else Mesh(vertices.astype(float), faces.astype(np.intp))
    if len(mesh.vertices) < 3:
        raise InputError(path, "it has fewer than three distinct vertices", "Export it again")
    return Mesh(mesh.vertices * MILLIMETRES_PER["m" if suffix in STEP_SUFFIXES else unit], mesh.faces)


def stl_bytes(mesh: Mesh) -> bytes:
    faces = np.zeros(len(mesh.faces), STL_FACE)
    faces["normal"], faces["corners"] = (mesh.area_normals / np.maximum(mesh.areas, 1e-30)[:, None], mesh.triangles)
    return bytes(STL_HEADER - 4) + len(faces).to_bytes(4, "little") + faces.tobytes()


def ply_bytes(mesh: Mesh) -> bytes:
    import trimesh

    return trimesh.exchange.ply.export_ply(trimesh.Trimesh(mesh.vertices, mesh.faces, process=False))


def _parsed(path: Path, data: bytes) -> tuple[bytes, np.ndarray, np.ndarray]:
    """The bytes that hold the geometry, its vertices and its faces."""
    import trimesh

    kind = path.suffix.lower()[1:]
    vertices: list[np.ndarray] = []
    faces = []
    try:
        data = whole_file(path, data)
        # A stream, unlike a path, lets no material or texture reference open another file.
        scene = trimesh.load_scene(io.BytesIO(data), file_type=kind, process=False, skip_materials=True)
        for node in scene.graph.nodes_geometry:
            pose, name = scene.graph.get(node)
            piece = scene.geometry[name]
            faces.append(np.reshape(getattr(piece, "faces", ()), (-1, 3)) + sum(map(len, vertices)))
            vertices.append(trimesh.transform_points(piece.vertices, pose))
    except InputError:
        raise
    except Exception as error:  # trimesh's parsers raise whatever a damaged file leads them into.
        raise InputError(path, f"it is damaged, or not {kind.upper()} ({error})", "Export it again") from None
    if sum(map(len, vertices)) == 0:
        raise InputError(path, "it holds no geometry: it is cut short or of another format", "Export it again")
    return data, np.vstack(vertices), np.vstack(faces)


def _check(path: Path, vertices: np.ndarray, faces: np.ndarray) -> None:
    if max(len(faces), len(vertices) // 3) > limits.MESH_TRIANGLES:
        raise InputError(path, f"it has more than {limits.MESH_TRIANGLES:,} triangles", "Export it more coarsely")
    if not np.abs(vertices).max() < limits.COORDINATE_MM:
        raise InputError(path, "a vertex is not finite, or absurdly far away", "Export it again")
    if len(faces) and not 0 <= faces.min() <= faces.max() < len(vertices):
        raise InputError(path, "a face refers to a vertex that is not there", "Export it again")
