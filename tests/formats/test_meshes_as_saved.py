import io
from pathlib import Path

import numpy as np
import pytest
import trimesh

import posegauge as pg
from posegauge.formats.meshes.cuts import whole_file
from posegauge.formats.meshes.plain_ply import plain_ply

BOX = trimesh.creation.box((40, 30, 20)).subdivide()
TEXT_STL = trimesh.exchange.stl.export_stl_ascii(BOX).encode()
FILES = {
    "binary.stl": BOX.export(file_type="stl"),
    "solid.stl": b"solid" + BOX.export(file_type="stl")[5:],
    "text.stl": TEXT_STL,
    "binary.ply": BOX.export(file_type="ply"),
    "text.ply": BOX.export(file_type="ply", encoding="ascii"),
    "text.obj": BOX.export(file_type="obj", header=None).encode().strip() + b"\n",
}
GERMAN = "Gehäuse Ø 40".encode("cp1252")


def read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    return pg.read_mesh(tmp_path / name)


def is_box(mesh):
    return (len(mesh.faces), mesh.extents.tolist(), round(np.abs(mesh.triangles).sum())) == (
        len(BOX.faces),
        [40, 30, 20],
        round(np.abs(BOX.triangles).sum()),
    )


@pytest.mark.parametrize("name", FILES)
def test_a_file_cut_anywhere_is_refused_or_has_lost_no_vertex(tmp_path, name):
    content = FILES[name]
    for end in [*range(1, len(content), 13), *range(len(content) - 60, len(content))]:
        try:
            mesh = read(tmp_path, name, content[:end])
        except pg.InputError:
            continue
        # An OBJ that ends with a whole line, and uses every vertex, is simply an open surface.
        is_open_obj = name == "text.obj" and content[:end].endswith(b"\n")
        assert len(np.unique(mesh.faces)) == len(BOX.vertices) if is_open_obj else is_box(mesh), end


def test_a_cut_between_parts_of_a_file_is_refused(tmp_path):
    faces_start = len(FILES["binary.ply"]) - 13 * len(BOX.faces)
    cuts = [
        ("a.ply", FILES["binary.ply"][:faces_start]),
        ("a.ply", b"".join(FILES["text.ply"].splitlines(keepends=True)[:-1])),
        ("a.stl", TEXT_STL + b"\n" + TEXT_STL[:900]),
        ("a.obj", FILES["text.obj"] + b"o second\nv 0 0 50\nv 0 1 50\n"),
        ("a.obj", b"".join(FILES["text.obj"].splitlines(keepends=True)[:-30])),
    ]
    for name, content in cuts:
        with pytest.raises(pg.InputError, match="cut short"):
            read(tmp_path, name, content)


@pytest.mark.slow
def test_a_cut_step_file_is_refused(tmp_path):
    pytest.importorskip("cascadio")
    with pytest.raises(pg.InputError, match="cut short"):
        read(tmp_path, "a.step", b"ISO-10303-21;\nHEADER;\nENDSEC;\nDATA;\n#1=CARTESIAN_POINT('',(0.,0.,0.));\n")


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("tail", [b"\r\n", b"\x1a", bytes(2), bytes(500)])
def test_bytes_after_the_end_are_passed_over(tmp_path, name, tail):
    assert is_box(read(tmp_path, name, FILES[name] + tail))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.stl", TEXT_STL.replace(b"solid", b"solid " + GERMAN)),
        ("a.stl", GERMAN + FILES["binary.stl"][len(GERMAN) :]),
        ("a.obj", b"# " + GERMAN + b"\no " + GERMAN + b"\n" + FILES["text.obj"]),
        ("a.ply", FILES["text.ply"].replace(b"comment", b"comment " + GERMAN)),
        ("a.ply", FILES["binary.ply"].replace(b"comment", b"comment " + GERMAN)),
        ("a.obj", FILES["text.obj"].decode().encode("utf-8-sig")),
        ("a.obj", FILES["text.obj"].strip()),
        ("a.stl", TEXT_STL.decode().encode("utf-16")),
        ("a.ply", FILES["text.ply"].strip().replace(b"\n", b"\r\n")),
    ],
    ids=range(9),
)
def test_names_comments_and_line_ends_change_nothing(tmp_path, name, content):
    assert is_box(read(tmp_path, name, content))


def test_faces_past_the_count_of_a_binary_stl_are_not_dropped(tmp_path):
    with pytest.raises(pg.InputError, match="more faces follow"):
        read(tmp_path, "a.stl", FILES["binary.stl"] * 2)


def test_an_open_surface_is_read(tmp_path):
    plate = b"v 0 0 0\nv 9 0 0\nv 9 9 0\nv 0 9 0\nf 1 2 3\nf 1 3 4\n"
    assert len(read(tmp_path, "plate.obj", plate).faces) == 2


@pytest.mark.parametrize("has_extras", [False, True])
def test_a_plain_binary_ply_is_read_as_trimesh_reads_it(has_extras):
    mesh = trimesh.creation.icosphere(2)
    if has_extras:
        mesh.visual.vertex_colors = [200, 30, 30, 255]
    data = whole_file(Path("part.ply"), mesh.export(file_type="ply", vertex_normal=has_extras))
    expected = trimesh.load_mesh(io.BytesIO(data), "ply", process=False)
    vertices, faces = plain_ply(data)
    assert np.array_equal(vertices, expected.vertices)
    assert np.array_equal(faces, expected.faces)
