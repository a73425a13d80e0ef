import numpy as np
import pytest
import trimesh
import yaml
from helpers import findings, write_ipd

import posegauge as pg
from posegauge.formats.meshes.reading import stl_bytes
from posegauge.simulate import parts as shapes


def test_a_native_ipd_set_is_read_with_labels_robot_and_lighting(tmp_path, command):
    cell = pg.simulate_cell(instances=4, frames=90)
    summary = command(*write_ipd(tmp_path, cell), "--by", "lighting").summary
    assert (summary["basis"], summary["beside"]["basis"]) == ("labels", "robot")
    assert summary["overall"]["mvd_mm"]["mean"] == pytest.approx(cell.true_errors().mean(), abs=1e-4)
    assert {name: each["pairs"] for name, each in summary["slices"]["lighting"].items()} == dict.fromkeys(
        ("daylight", "room", "spotlight"), 120
    )


def test_a_missing_scene_is_missed_and_a_missing_lighting_is_named(tmp_path, command):
    summary = command(*write_ipd(tmp_path, pg.simulate_cell(instances=3, frames=90), scenes=range(33, 60))).summary
    assert (summary["frames"], summary["overall"]["recall"]) == (30, 0.9)
    assert "no daylight or spotlight scene" in findings(summary)["lighting_left_out"]["text"]


def test_without_labels_the_sets_counts_are_expected(tmp_path, command):
    words = write_ipd(tmp_path, pg.simulate_cell(instances=3), labels=False)
    (tmp_path / "set/dataset_info.json").write_text(
        '[{"part_id": "clamp", "part_count": 2}, {"part_id": "pin", "part_count": 1}]'
    )
    summary = command(*words).summary
    assert (summary["basis"], summary["overall"]["instances"], summary["overall"]["recall"]) == ("robot", 5, 0.6)


def test_several_cameras_need_a_choice(tmp_path, command):
    words = write_ipd(tmp_path, pg.simulate_cell(instances=3, frames=5), cameras=("000", "40406684"))
    command(*words).assert_refused("--sensor", "40406684")
    for sensor in ("Photoneo", "40406684", "basler-hr1"):
        assert command(*words, "--sensor", sensor).summary["overall"]["recall"] == 1


def test_yaml_may_list_poses_share_rows_and_leave_scenes_empty(tmp_path):
    last = [0, 0, 0, 1]
    pose = [[1, 0, 0, 0.1], [0, 1, 0, 0], [0, 0, 1, 2], last]
    other = [*(list(row) for row in pose[:3]), last]
    (tmp_path / "e.yml").write_text(
        yaml.safe_dump({1: {"a": [pose, other], "b": None}, 2: {}, 3: None, 4: {"a": {7: pose}}})
    )
    estimates = pg.read_estimates(tmp_path / "e.yml")
    assert (list(estimates.frames), list(estimates.instances)) == (["1", "1", "4"], ["", "", "7"])
    assert estimates.camera_from_part[:, :3, 3] == pytest.approx(np.tile([100, 0, 2000], (3, 1)))


@pytest.mark.parametrize(
    "content", ["1: {a: {0: [1, 2]}}", "1: [", "[" * 10_000, "hello", "1: {a: {0: !!python/name:os.system x}}"]
)
def test_other_yaml_is_refused(tmp_path, content):
    (tmp_path / "e.yml").write_text(content)
    with pytest.raises(pg.InputError, match=r"e\.yml"):
        pg.read_estimates(tmp_path / "e.yml")


@pytest.mark.parametrize(
    ("name", "kind"), [("a.stl", "stl"), ("a.STL", "stl_ascii"), ("a.ply", "ply"), ("a.obj", "obj")]
)
def test_mesh_formats_give_one_mesh(tmp_path, name, kind):
    mesh = shapes.nut().mesh
    with (tmp_path / name).open("wb") as file:
        trimesh.Trimesh(mesh.vertices / 25.4, mesh.faces).export(file, kind)
    read = pg.read_parts(tmp_path, unit="in")["a"]
    assert (len(read.mesh.vertices), read.symmetry.order) == (24, 12)
    assert read.mesh.extents == pytest.approx(mesh.extents, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.stl", stl_bytes(shapes.nut().mesh)[:-70]),
        ("a.ply", b"ply\nnonsense"),
        ("a.obj", b"hello"),
        ("a.step", b"hello"),
        ("a.obj", b"v 0 0 nan\nv 1 0 0\nv 0 1 0\nf 1 2 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_meshes_are_refused(tmp_path, command, name, content):
    (tmp_path / name).write_bytes(content)
    command("part", tmp_path / name, "--json").assert_refused(name)


def test_a_bop_models_folder_serves_numbered_parts(data):
    parts = pg.read_parts(data / "ipd/models", ["8", "obj_000014", "000000"])
    assert {name: (part.symmetry.order, part.symmetry_source) for name, part in parts.items()} == {
        "8": (17, "declared"),
        "obj_000014": (None, "declared"),
        "0": (1, "declared"),
    }
