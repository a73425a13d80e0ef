"""Meshes from STL, PLY, OBJ, STEP, 3MF and GLB."""

import io
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

import numpy as np

from posegauge import limits
from posegauge.errors import InputError
from posegauge.formats.files import read_bytes
from posegauge.formats.meshes.cuts import STL_FACE, STL_HEADER, binary_stl_faces, require_whole_surface, whole_file
from posegauge.formats.meshes.plain_ply import plain_ply
from posegauge.geometry.mesh import Mesh
from posegauge.model.pose_formats import MILLIMETRES_PER
from posegauge.parameters import parameter

STEP_SUFFIXES = (".step", ".stp")
MESH_SUFFIXES = (".stl", ".ply", ".obj", *STEP_SUFFIXES, ".3mf", ".glb")

# glTF prescribes metres, but many converters keep the millimetres of their input. Parts lie between these sizes.
_MOST_GLB_METRES, _LEAST_GLB_MILLIMETRES = 2, 5


def read_mesh(path: str | PathLike[str], unit: str | None = None, *, weld: bool = True) -> Mesh:
    """The mesh at `path`, in millimetres. `weld` joins repeated vertices.

    `unit` is the file's: "mm" (the default), "m" or "in". STEP and 3MF state their own. A GLB file is by default
    in metres, or in millimetres if it would be over 5 m long.
    """
    return read_mesh_and_unit(Path(path), unit, weld=weld)[0]


def read_mesh_and_unit(path: Path, unit: str | None, *, weld: bool = True) -> tuple[Mesh, str | None]:
    """The unit is that of any lengths which are declared for the mesh, or None if nothing says which."""
    suffix = path.suffix.lower()
    if suffix not in MESH_SUFFIXES:
        raise InputError(path, "this kind of file is not a known mesh format", "Export STL, PLY, OBJ, STEP, 3MF or GLB")
    data = read_bytes(path, limits.MESH_BYTES)
    if suffix in STEP_SUFFIXES and find_spec("cascadio") is None:
        raise InputError(path, "STEP needs an optional package", "Install posegauge[step], or export STL")
    # Binary STL is a plain array, and importing trimesh takes longer than reading it.
    if suffix == ".stl" and (listed := binary_stl_faces(path, data)) is not None:
        vertices, faces = listed["corners"].reshape(-1, 3), np.arange(3 * len(listed)).reshape(-1, 3)
    elif suffix == ".3mf":
        from posegauge.formats.meshes.three_mf import parse_3mf

        vertices, faces = parse_3mf(path, data)
    else:
        data, vertices, faces = _parsed(path, data)
    _check(path, vertices, faces)
    require_whole_surface(path, data, vertices, faces)
    mesh = Mesh.welded(vertices, faces) if weld else Mesh(vertices.astype(float), faces.astype(np.intp))
    if len(mesh.vertices) < 3:
        raise InputError(path, "it has fewer than three distinct vertices", "Export it again")
    if suffix in (*STEP_SUFFIXES, ".3mf"):
        return Mesh(mesh.vertices * MILLIMETRES_PER["mm" if suffix == ".3mf" else "m"], mesh.faces), "mm"
    if suffix == ".glb" and unit is None:
        unit = _glb_unit(path, float(np.ptp(mesh.vertices, axis=0).max()))
    return Mesh(mesh.vertices * MILLIMETRES_PER[unit or "mm"], mesh.faces), unit


def _glb_unit(path: Path, size: float) -> str | None:
    if _MOST_GLB_METRES < size < _LEAST_GLB_MILLIMETRES:
        cause = f"it is {size:.3g} long, which could be glTF's metres, or millimetres or inches"
        raise InputError(path, cause, f"Pass {parameter('part_units')}")
    return "m" if size <= _MOST_GLB_METRES else None


def stl_bytes(mesh: Mesh) -> bytes:
    faces = np.zeros(len(mesh.faces), STL_FACE)
    faces["normal"], faces["corners"] = (mesh.area_normals / np.maximum(mesh.areas, 1e-30)[:, None], mesh.triangles)
    return bytes(STL_HEADER - 4) + len(faces).to_bytes(4, "little") + faces.tobytes()


def ply_bytes(mesh: Mesh) -> bytes:
    import trimesh

    return trimesh.exchange.ply.export_ply(trimesh.Trimesh(mesh.vertices, mesh.faces, process=False))


def _parsed(path: Path, data: bytes) -> tuple[bytes, np.ndarray, np.ndarray]:
    """The bytes that hold the geometry, its vertices and its faces."""
    kind = path.suffix.lower()[1:]
    vertices: list[np.ndarray] = []
    faces, count = [], 0
    try:
        data = whole_file(path, data)
        if kind == "ply" and (plain := plain_ply(data)) is not None:
            return data, *plain
        import trimesh

        # A stream, unlike a path, lets no material or texture reference open another file.
        scene = trimesh.load_scene(io.BytesIO(data), file_type=kind, process=False, skip_materials=True)
        for node in scene.graph.nodes_geometry:
            pose, name = scene.graph.get(node)
            piece = scene.geometry[name]
            # CAD programs add the edges as lines.
            if kind == "glb" and not hasattr(piece, "faces"):
                continue
            own = np.reshape(getattr(piece, "faces", ()), (-1, 3))
            faces.append(count + (own if np.linalg.det(pose) > 0 else own[:, ::-1]))
            vertices.append(trimesh.transform_points(piece.vertices, pose))
            count += len(piece.vertices)
            if count > 3 * limits.MESH_TRIANGLES:
                break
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
    if not -limits.COORDINATE_MM < vertices.min() <= vertices.max() < limits.COORDINATE_MM:
        raise InputError(path, "a vertex is not finite, or absurdly far away", "Export it again")
    if len(faces) and not 0 <= faces.min() <= faces.max() < len(vertices):
        raise InputError(path, "a face refers to a vertex that is not there", "Export it again")
