import cv2
import numpy as np
import pytest
from helpers import random_poses
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

import posegauge as pg
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import invert, length, make_poses, nudge, rotation_from_vector, transform, turn_about
from posegauge.simulate import parts as shapes

seeds = st.integers(0, 10**6)
parts = st.sampled_from(
    [shapes.bracket(), shapes.clamp(), shapes.nut(), shapes.bushing(), shapes.capsule(), shapes.ball()]
)


def displacements(mesh, pose, reference):
    return length(transform((pose - reference)[..., None, :, :], mesh.vertices))


def near(poses, seed, size=1.0):
    return poses @ nudge(
        np.random.default_rng(seed).normal(0, size, (len(poses), 6)) * np.repeat([1, 0.02], 3), np.zeros(3)
    )


def random_members(symmetry, count, seed):
    random = np.random.default_rng(seed)
    spins = rotation_from_vector(random.uniform(-3, 3, (count, len(symmetry.axes))) @ symmetry.axes)
    return symmetry.branches[random.integers(len(symmetry.branches), size=count)] @ turn_about(spins, symmetry.point)


@given(seeds, st.sampled_from([3, 100, 257, 5000]), st.sampled_from([0.01, 1, 100]))
def test_distances_and_diameter_equal_brute_force(seed, count, size):
    points = np.random.default_rng(seed).normal(size=(count, 3))
    mesh = pg.Mesh.welded(points / length(points)[:, None] * (60, 40, 35) + 500)
    references = random_poses(20, seed)
    poses = near(references, seed, size)
    moved = displacements(mesh, poses, references)
    assert pg.mvd(mesh, poses, references) == pytest.approx(moved.max(axis=1), rel=1e-9)
    assert pg.add(mesh, poses, references) == pytest.approx(moved.mean(axis=1), rel=1e-5)
    assert mesh.diameter == pytest.approx(pdist(mesh.vertices).max(), rel=1e-9)


@pytest.mark.parametrize("axes", [(60, 40, 35), (500, 2, 2), (30, 30, 0), (1e-3, 2e-3, 1e-3)])
def test_a_dense_mesh_equals_brute_force_where_vertices_tie_or_stand_still(axes):
    points = np.random.default_rng(0).normal(size=(30_001, 3))
    mesh = pg.Mesh.welded(points / length(points)[:, None] * axes).moved(random_poses(1)[0])
    about_vertices = turn_about(rotation_from_vector(0.01 * points[:4]), mesh.vertices[:4])
    about_own_axes = random_poses(1) @ make_poses(rotation_from_vector(0.01 * np.eye(3))) @ invert(random_poses(1))
    shifts = make_poses(translation=[(0, 0, 0), (0, 2, 0), (1e6, 0, 0)])
    poses = np.concatenate([about_vertices, about_own_axes, shifts, near(np.tile(np.eye(4), (10, 1, 1)), 0, 0.2)])
    moved = displacements(mesh, poses, np.eye(4))
    assert pg.mvd(mesh, poses, np.eye(4)) == pytest.approx(moved.max(axis=1), rel=1e-9)


@given(parts, seeds)
def test_a_pose_is_at_no_distance_from_its_equivalents(part, seed):
    poses = random_poses(10, seed)
    assert pg.mvd(part.mesh, poses @ random_members(part.symmetry, 10, seed), poses, part.symmetry).max() < 1e-6


@given(parts, seeds)
def test_distances_ignore_the_camera_frame_the_part_frame_and_the_branch(part, seed):
    references = random_poses(10, seed)
    poses, (camera, move) = near(references, seed), random_poses(2, seed + 1)
    expected = pg.mvd(part.mesh, poses, references, part.symmetry)
    symmetry = part.symmetry
    moved = pg.Symmetry(
        move @ symmetry.branches @ invert(move), symmetry.axes @ move[:3, :3].T, transform(move, symmetry.point)
    )
    other = camera @ poses @ random_members(symmetry, 10, seed) @ invert(move)
    assert pg.mvd(part.mesh.moved(move), other, camera @ references @ invert(move), moved) == pytest.approx(
        expected, abs=1e-4
    )
    assert np.all(pg.add(part.mesh, poses, references, symmetry) <= expected)


@given(seeds, st.sampled_from([1, 10, 100]))
def test_a_continuous_axis_is_minimised_at_least_as_well_as_by_a_fine_grid(seed, size):
    mesh = pg.Mesh.welded(np.random.default_rng(seed).normal(0, 30, (40, 3)))
    symmetry = pg.Symmetry.generated([make_poses(np.diag([-1.0, 1, -1]))], [(1, 0, 0)], (0, 5, 0))
    references = random_poses(4, seed)
    poses = near(references, seed, size)
    members = (symmetry.branches[:, None] @ symmetry.turn(np.linspace(0, 2 * np.pi, 4000))).reshape(-1, 4, 4)
    grid = displacements(mesh, poses[:, None] @ members, references[:, None]).max(axis=2).min(axis=1)
    gap = grid - pg.mvd(mesh, poses, references, symmetry)
    assert np.all((gap > -2e-5) & (gap < 0.1))


def test_a_turn_moves_the_rim_by_its_chord():
    turned = make_poses(rotation_from_vector([0, 0, 0.1]))
    assert pg.mvd(shapes.bushing(60).mesh, turned, np.eye(4)) == pytest.approx(2 * 30 * np.sin(0.05))


def test_a_sphere_is_off_by_the_shift_of_its_centre():
    ball, poses = shapes.ball(), random_poses(5)
    assert pg.mvd(ball.mesh, poses, np.eye(4), ball.symmetry) == pytest.approx(length(poses[:, :3, 3]))


def test_the_frechet_mean_of_opposite_departures_is_their_middle():
    (middle,), step = random_poses(1), np.array([1, 2, 3, 0.3, -0.2, 0.1])
    assert pg.frechet_mean(nudge(np.array([step, -step]), middle[:3, 3]) @ middle) == pytest.approx(middle)


def test_the_mean_converges_as_the_inverse_square_root():
    mesh, counts, random = shapes.bracket().mesh, np.array([4, 16, 64, 256]), np.random.default_rng(0)

    def error(count):
        noisy = nudge(random.normal(0, 1, (100, count, 6)) * np.repeat([0.5, 0.01], 3), np.zeros(3))
        return pg.mvd(mesh, np.array([pg.frechet_mean(poses) for poses in noisy]), np.eye(4)).mean()

    assert np.polyfit(np.log(counts), np.log([error(count) for count in counts]), 1)[0] == pytest.approx(-0.5, abs=0.04)


def test_generators_close_into_groups():
    quarter, flip = pg.Symmetry.cyclic(4).branches[1], pg.Symmetry.cyclic(2, (1, 0, 0)).branches[1]
    assert pg.Symmetry.generated([quarter, flip]).order == 8
    assert pg.Symmetry.generated([np.eye(4), quarter, pg.Symmetry.cyclic(4, (1, 0, 0)).branches[1]]).order == 24
    assert pg.Symmetry.generated([quarter], [(1, 0, 0)]).is_spherical
    with pytest.raises(ValueError, match="more than"):
        pg.Symmetry.generated([pg.Symmetry.cyclic(7).branches[1], pg.Symmetry.cyclic(5, (1, 0, 0)).branches[1]])


def test_welding_merges_repeats_and_signed_zeros():
    mesh = pg.Mesh.welded([(0, 0, 0), (1, 0, 0), (0, 1, 0), (-0.0, 0, 0), (0, 1, 0), (0, 0, 1)], [(0, 1, 2), (3, 4, 5)])
    assert len(mesh.vertices) == 4
    assert mesh.areas == pytest.approx([0.5, 0.5])


def test_welding_tells_apart_vertices_whose_hashes_begin_alike(monkeypatch):
    points = np.random.default_rng(0).normal(size=(50, 3))
    monkeypatch.setattr("posegauge.geometry.mesh._hashes", lambda bits: bits.sum(axis=0) % np.uint64(4093))
    mesh = pg.Mesh.welded(np.tile(points, (30, 1)), np.arange(1500).reshape(-1, 3))
    assert len(mesh.vertices) == 50
    assert np.array_equal(mesh.triangles.reshape(-1, 3), np.tile(points, (30, 1)))


def test_the_camera_projects_like_opencv_and_back():
    camera = Camera(
        np.array([[900.0, 0, 320], [0, 910, 240], [0, 0, 1]]), 640, 480, np.array([-0.2, 0.1, 1e-3, -2e-3, 0.05])
    )
    points = np.random.default_rng(0).uniform((-300, -200, 900), (300, 200, 1200), (50, 3))
    pixels = cv2.projectPoints(points, np.zeros(3), np.zeros(3), camera.matrix, camera.distortion)[0].reshape(-1, 2)
    assert camera.project(points) == pytest.approx(pixels)
    assert camera.rays(pixels) * points[:, 2:] == pytest.approx(points, abs=1e-4)


@pytest.mark.parametrize("shape", [(60, 60, 60), (200, 2, 2), (80, 80, 0)])
def test_add_of_a_dense_mesh_is_the_mean_over_its_vertices(shape):
    """Such a mesh is summed by patches. A turn about an axis through the part is their hardest case."""
    random = np.random.default_rng(0)
    points = random.uniform(0, shape, (30_001, 3)) @ random_poses(1, 1)[0, :3, :3] + 500
    mesh, still = pg.Mesh(points, np.zeros((0, 3), int)), np.tile(np.eye(4), (20, 1, 1))
    turns = turn_about(rotation_from_vector(random.normal(0, 0.01, (20, 3))), points[:20])
    shifts = make_poses(translation=random.normal(0, 1, (20, 3)))
    poses = np.concatenate([turns, shifts, shifts @ turns, near(still, 1, 1e-6), random_poses(20, 2), still[:1]])
    assert pg.add(mesh, poses, np.eye(4)) == pytest.approx(displacements(mesh, poses, np.eye(4)).mean(axis=1), rel=1e-5)
