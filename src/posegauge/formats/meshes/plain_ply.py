"""Binary PLY in its usual layout, which is two plain arrays. Importing trimesh takes far longer than reading them."""

import re

import numpy as np

_HEADER = re.compile(
    rb"ply\nformat binary_little_endian 1\.0\n"
    rb"element vertex ([1-9]\d*)\nproperty float x\nproperty float y\nproperty float z\n"
    rb"((?:property (?:float|uchar) (?:n[xyz]|red|green|blue|alpha)\n)*)"
    rb"element face ([1-9]\d*)\nproperty list uchar int vertex_ind(?:ices|ex)\nend_header\n"
)
_FACE = np.dtype([("count", "u1"), ("corners", "<i4", 3)])


def plain_ply(data: bytes) -> tuple[np.ndarray, np.ndarray] | None:
    """The vertices and triangles of a file that `whole_file` has checked and tidied. None for any other layout."""
    if (header := _HEADER.match(data)) is None:
        return None
    other_bytes = 4 * header[2].count(b"float") + header[2].count(b"uchar")
    vertex = np.dtype([("point", "<f4", 3), ("others", "u1", (other_bytes,))])
    vertices = np.frombuffer(data, vertex, int(header[1]), header.end())
    start = header.end() + vertices.nbytes
    # The check saw to it that all faces have as many corners as the first.
    if data[start] != 3:
        return None
    return vertices["point"].astype(float), np.frombuffer(data, _FACE, int(header[3]), start)["corners"].astype(np.intp)
