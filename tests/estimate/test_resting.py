"""Parts that rest on a plane, and parts of another size than their mesh. Images are ray-cast here, from boxes."""

import json

import numpy as np
import pytest
import trimesh

import posegauge as pg
from posegauge.cli import main
from posegauge.estimate.cues.pictures import cues_of
from posegauge.estimate.search.context.ground import Ground, ground_of_poses, laid_down
from posegauge.estimate.search.context.guesses import Guesses
from posegauge.estimate.search.landmarks import Landmarks
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.regions import whole_images
from posegauge.estimate.search.rough import lookouts
from posegauge.estimate.search.scene import PreparedCapture
from posegauge.estimate.search.screening import Leash
from posegauge.estimate.search.trials import fitted
from posegauge.geometry.camera import camera_matrix
from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import invert, make_poses, rotation_from_vector, transform

# A step, as the corners of two boxes. It stands on z = 0.
STEP = np.array([[(-40, -15, 0), (40, 15, 10)], [(10, -15, 10), (40, 5, 35)]], float)
CAMERA = pg.Camera(camera_matrix(900, 900, 239.5, 179.5), 480, 360)
CAMERA_FROM_TABLE = make_poses(rotation_from_vector([np.pi - 0.4, 0, 0]), (0, 0, 900))
SPOTS = [(-130, -80), (0, -90), (135, -70), (-120, 70), (10, 40), (130, 85)]
POSES = np.array([make_poses(rotation_from_vector([0, 0, 1.1 * n]), (*spot, 0)) for n, spot in enumerate(SPOTS)])


def solid_of(boxes):
    return trimesh.boolean.union([trimesh.creation.box(bounds=each) for each in boxes])


def part_of(solid, name="step"):
    return pg.Part(name, Mesh(np.array(solid.vertices), np.array(solid.faces)))


def seen(boxes, poses):
    """The depth, and a grey for each way that a face can point."""
    rays = CAMERA.rays(np.indices((360, 480))[::-1].reshape(2, -1).T.astype(float))
    table = invert(CAMERA_FROM_TABLE)
    depth, grey = -table[2, 3] / (rays @ table[2, :3]), np.full(len(rays), 0.1)
    for pose in invert(CAMERA_FROM_TABLE @ poses):
        for box in boxes:
            ends = (box[:, None] - pose[:3, 3]) / (rays @ pose[:3, :3].T)
            enters, leaves = ends.min(axis=0), ends.max(axis=0).min(axis=1)
            is_hit = enters.max(axis=1) < np.minimum(leaves, depth)
            depth[is_hit], grey[is_hit] = enters.max(axis=1)[is_hit], 0.4 + 0.25 * enters.argmax(axis=1)[is_hit]
    return depth.reshape(360, 480), grey.reshape(360, 480)


@pytest.fixture(scope="module")
def step():
    return PreparedPart(part_of(solid_of(STEP)), None)


def guesses_at(part, poses):
    centred = CAMERA_FROM_TABLE @ poses @ invert(part.centre_from_part)
    return Guesses([part], np.zeros(len(poses), np.intp), centred, np.zeros((len(poses), 2)), np.zeros(len(poses)))


@pytest.mark.parametrize(
    ("solid", "heights"),
    [
        (trimesh.creation.box((20, 50, 80)), [10, 25, 40]),
        (trimesh.creation.cylinder(10, 60, sections=48), [10, 30]),
        (trimesh.creation.icosphere(4, 15).apply_scale((1, 1, 3)), [15]),
    ],
)
def test_the_distinct_footings_of_plain_solids(solid, heights):
    footings = PreparedPart(part_of(solid), None).footings
    assert footings.heights[footings.distinct][: len(heights)] == pytest.approx(heights, abs=0.3)
    assert len(footings.distinct) <= len(heights) + 2


def test_a_leaning_block_cannot_rest_on_the_face_that_it_overhangs():
    block = trimesh.creation.box((20, 20, 80))
    block.vertices[:, 0] += block.vertices[:, 2]
    assert np.abs(PreparedPart(part_of(block), None).footings.ups[:, 2]).max() < 0.9


def test_the_ground_is_the_plane_on_which_most_poses_rest(step):
    poses = POSES.copy()
    poses[0] = poses[0] @ make_poses(None, (0, 0, 30))
    poses[1] = poses[1] @ make_poses(rotation_from_vector([0, 0.4, 0]))
    ground = ground_of_poses(guesses_at(step, poses))
    corners = transform(CAMERA_FROM_TABLE, np.array([(-300, -300, 0), (300, -300, 0), (0, 300, 7.0)]))
    assert ground.heights(corners) == pytest.approx([0, 0, 7], abs=0.05)
    assert ground.share == pytest.approx(4 / 7)
    assert ground_of_poses(guesses_at(step, poses[:4])) is None


def test_a_tilted_pose_is_laid_down_where_the_camera_sees_it(step):
    truth, up = guesses_at(step, POSES).poses, CAMERA_FROM_TABLE[:3, 2]
    tilted = make_poses(truth[:, :3, :3] @ rotation_from_vector([0.2, -0.1, 0]), 1.01 * truth[:, :3, 3])
    assert laid_down(step, tilted, Ground(up, up @ CAMERA_FROM_TABLE[:3, 3], 1)) == pytest.approx(truth, abs=0.01)


def test_parts_on_two_levels_give_no_layer(step):
    lowered = make_poses(None, np.outer([0, 1, 0, 1, 0, 1], (0, 0, -250))) @ POSES
    assert Landmarks(guesses_at(step, POSES)).layer is not None
    assert Landmarks(guesses_at(step, lowered)).layer is None


def test_resting_templates_find_the_parts_that_are_no_landmarks_and_the_fit_keeps_them_on_the_plane(step):
    grey = seen(STEP, POSES)[1]
    scene = PreparedCapture(cues_of([pg.View(CAMERA, images={"gray": lambda: grey})], ["edges"]))
    up = CAMERA_FROM_TABLE[:3, 2]
    ground, landmarks = Ground(up, up @ CAMERA_FROM_TABLE[:3, 3], 1), Landmarks(guesses_at(step, POSES[:4]))
    rough = lookouts(scene, step, whole_images(scene, step))[0].on_ground(landmarks, ground)
    held = fitted(scene.suited_to(step.model), step, rough, (0.06, 0.04, 0.03, 0.02, 0.02), 128, Leash(up=up))
    assert ground.heights(held[:, :3, 3]) == pytest.approx(ground.heights(rough[:, :3, 3]), abs=0.05)
    for truth in CAMERA_FROM_TABLE @ POSES[4:]:
        assert pg.mvd(step.model.mesh, held @ step.centre_from_part, truth).min() < 1.5


@pytest.mark.parametrize("share", [0.9, 1, 1.1])
def test_parts_of_another_size_than_their_mesh_are_found_and_named(share, tmp_path, capsys):
    np.save(tmp_path / "depth.npy", seen(share * STEP, POSES)[0].astype(np.float32))
    solid_of(STEP).export(tmp_path / "step.stl")
    words = f"estimate --depth {tmp_path}/depth.npy --depth-scale 1 --intrinsics 900,900,239.5,179.5 --part-units mm"
    assert main([*words.split(), "--parts", str(tmp_path / "step.stl"), "--out", str(tmp_path / "found.csv")]) == 0
    rows = json.loads((tmp_path / "found.csv.details.json").read_text())["rows"]
    assert [row.get("size_share", 1) for row in rows] == pytest.approx([share] * len(POSES), abs=0.025)
    assert ("of its mesh's size" in capsys.readouterr().out) == (share != 1)


def test_a_listed_part_is_not_taken_for_the_next_size_of_its_family():
    family, depth = (
        [part_of(solid_of(STEP), "large"), part_of(solid_of(0.9 * STEP), "small")],
        seen(0.9 * STEP, POSES)[0],
    )
    found = pg.Estimator(family).estimate([pg.View(CAMERA, images={"depth": lambda: depth})])
    assert [(each.part.name, each.size_share) for each in found] == [("small", 1)] * len(POSES)
