import json

import numpy as np
import pytest
import trimesh
from helpers import random_poses

import posegauge as pg
from posegauge.formats.meshes.reading import stl_bytes
from posegauge.geometry.poses import make_poses, rotate
from posegauge.simulate import parts as shapes


def mesh_of(*solids):
    solid = trimesh.util.concatenate(solids)
    return pg.Mesh.welded(solid.vertices, solid.faces)


def peg(x, y, height=8):
    return trimesh.creation.box((6, 6, height), make_poses(None, (x, y, 5 + height / 2)))


TETRAHEDRON = trimesh.convex.convex_hull(30.0 * np.array([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]))
CASES = {
    "bracket": (shapes.bracket().mesh, 1, 0),
    "clamp": (shapes.clamp().mesh, 2, 0),
    "nut": (shapes.nut().mesh, 12, 0),
    "bushing": (shapes.bushing().mesh, 1, 1),
    "capsule": (shapes.capsule().mesh, 2, 1),
    "ball": (shapes.ball().mesh, 1, 3),
    "tiny nut": (shapes.nut(5).mesh, 12, 0),
    "brick": (mesh_of(trimesh.creation.box((50, 30, 20))), 4, 0),
    "cube": (mesh_of(trimesh.creation.box((50, 50, 50))), 24, 0),
    "tetrahedron": (mesh_of(TETRAHEDRON), 12, 0),
    "cylinder with equal moments": (mesh_of(trimesh.creation.cylinder(20, 20 * 3**0.5, sections=64)), 2, 1),
    "disc with two pegs": (mesh_of(trimesh.creation.cylinder(100, 10, sections=96), peg(60, 0), peg(-60, 0)), 2, 0),
}


@pytest.mark.parametrize("name", CASES)
def test_symmetries_are_found_in_any_pose(name):
    mesh, branches, axes = CASES[name]
    symmetry, _ = pg.find_symmetry(mesh.moved(random_poses(1, len(name))[0]))
    assert (len(symmetry.branches), len(symmetry.axes)) == (branches, axes)
    assert symmetry.branches[0] == pytest.approx(np.eye(4))


def test_a_near_symmetry_is_listed_but_not_applied_until_the_tolerance_allows_it():
    mesh = mesh_of(trimesh.creation.box((200, 100, 10)), peg(50, 20, height=3))
    symmetry, near = pg.find_symmetry(mesh)
    assert symmetry.order == 1
    assert [each.deviation_mm for each in near] == pytest.approx([3, 3, 3], abs=0.2)
    assert pg.find_symmetry(mesh, tolerance_mm=4)[0].order == 4


@pytest.mark.parametrize(("number", "order"), [(8, 17), (18, 2), (19, 2), (20, 2), (14, None), (0, 1), (10, 1)])
def test_ipd_objects_after_a_rigid_move(data, command, tmp_path, number, order):
    (move,) = random_poses(1, number)
    mesh = pg.read_mesh(data / f"ipd/models/obj_{number:06d}.ply").moved(move)
    (tmp_path / "moved.stl").write_bytes(stl_bytes(mesh))
    described = json.loads(command("part", tmp_path / "moved.stl", "--json").out)
    declared = json.loads((data / "ipd/models/models_info.json").read_text())[str(number)]
    assert described["symmetry"]["order"] == order
    assert described["diameter_mm"] == pytest.approx(declared["diameter"], abs=0.01)
    if order is None:
        (axis,) = described["symmetry"]["continuous_axes"]
        assert abs(rotate(move, np.array([0.0, 1, 0])) @ axis) > 0.9999
        assert described["symmetry"]["near"][0]["deviation_mm"] == pytest.approx(7, abs=1)


def test_a_declaration_overrides_the_mesh(command, tmp_path):
    (tmp_path / "nut.stl").write_bytes(stl_bytes(shapes.nut().mesh))
    (tmp_path / "nut_symm.json").write_text('{"x": null, "y": null, "z": {"mod": 120}}')
    symmetry = json.loads(command("part", tmp_path / "nut.stl", "--json").out)["symmetry"]
    assert (symmetry["order"], symmetry["source"]) == (3, "declared")
    assert json.loads(command("part", tmp_path / "nut.stl", "--json", "--from-mesh").out)["symmetry"]["order"] == 12


def test_a_declared_axis_passes_through_an_off_centre_mesh(tmp_path):
    (tmp_path / "bushing.stl").write_bytes(stl_bytes(shapes.bushing().mesh.moved(make_poses(None, (40, -25, 7)))))
    (tmp_path / "bushing_symm.json").write_text('{"z": {"mod": 0}}')
    assert pg.read_parts(tmp_path)["bushing"].symmetry.point[:2] == pytest.approx([40, -25], abs=1e-3)


def test_the_picture_replaces_only_its_own_kind(command, tmp_path):
    (tmp_path / "nut.stl").write_bytes(stl_bytes(shapes.nut().mesh))
    for _ in range(2):
        assert "12 rotations" in command("part", tmp_path / "nut.stl", "--picture", tmp_path / "nut.png").out
    assert (tmp_path / "nut.png").read_bytes().startswith(b"\x89PNG")
    (tmp_path / "nut.png").write_text("mine")
    command("part", tmp_path / "nut.stl", "--picture", tmp_path / "nut.png").assert_refused("did not write")
    assert (tmp_path / "nut.png").read_text() == "mine"
