import cv2
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import posegauge as pg
from posegauge.estimate.cues.kinds.depth import DepthSurface
from posegauge.estimate.parts.outlines import model_of
from posegauge.geometry.poses import invert, make_poses, rotation_from_vector, transform, unit
from posegauge.learn.crops import crop_at
from posegauge.learn.data import samples
from posegauge.learn.inference.association import Rays, associate
from posegauge.learn.inference.lifting import registered
from posegauge.learn.inference.pnp import Reprojection, SeenCrop, matches, pose_from
from posegauge.learn.keypoints import decode, layout_of
from posegauge.learn.recipe import mesh_digest
from posegauge.raycast.silhouettes import whole_image
from posegauge.simulate.catalogue import built_in_parts

PARTS = {part.name: part for part in built_in_parts()}
CAMERA = pg.Camera(np.array([[1500, 0, 400], [0, 1500, 300], [0, 0, 1.0]]), 800, 600, np.array([-0.1, 0, 0, 0, 0]))
RIG = [
    make_poses(None, [0, 0, 900]) @ make_poses(rotation_from_vector(turn)) @ make_poses(None, [0, 0, -900])
    for turn in ([0, 0, 0], [0.3, 0, 1], [0, 0.3, 0])
]


def target_maps(cells, channels):
    return samples.target_maps(torch.tensor(cells[None]).float(), torch.tensor(channels[None]))[0].numpy()


def random_pose(seed):
    return make_poses(Rotation.random(rng=seed).as_matrix(), [30, -20, 900])


def ideal_sights(part, pose, rig=RIG):
    layout, sights = layout_of(part), []
    for placed in rig:
        crop = crop_at(np.zeros((600, 800, 1)), CAMERA, transform(placed @ pose, layout.points[0]) + 2, layout.radius)
        seen = crop.crop_from_camera @ placed @ pose
        maps = target_maps(crop.camera.project(transform(seen, layout.seen_from(invert(seen)[:3, 3]))), layout.channels)
        sights.append(SeenCrop(layout, maps, crop.camera, crop.crop_from_camera @ placed))
    return sights


@pytest.mark.parametrize("name", PARTS)
def test_equivalent_poses_have_the_same_heatmaps(name):
    symmetry, pose = PARTS[name].symmetry, random_pose(0)
    other = pose @ symmetry.branches[-1] @ (symmetry.turn(np.array(1.0)) if len(symmetry.axes) else np.eye(4))
    first, second = (ideal_sights(PARTS[name], each)[0].maps for each in (pose, other))
    assert first == pytest.approx(second, abs=1e-4)


def test_peaks_are_decoded_to_a_fraction_of_a_cell_and_broad_ones_are_less_sure():
    maps = target_maps(np.array([[20.3, 11.8], [20.3, 11.8]]), np.array([0, 1]))
    maps[1] = cv2.GaussianBlur(maps[1], (0, 0), 1.5)
    peaks = decode(maps, np.array([1, 1]))
    rows = [np.flatnonzero(peaks.channels == channel)[0] for channel in (0, 1)]
    assert peaks.cells[rows] == pytest.approx(np.array([[20.3, 11.8]] * 2), abs=0.02)
    assert peaks.sigmas[rows] == pytest.approx([0.3, 1.5], abs=0.05)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", PARTS)
def test_ideal_heatmaps_give_the_pose_whatever_the_symmetry(name, seed):
    part, pose = PARTS[name], random_pose(seed)
    found = pose_from(ideal_sights(part, pose), transform(pose, part.shape.centre) + 3)
    assert pg.mvd(part.mesh, found, pose, part.symmetry) < 1.5


def test_one_view_gives_a_pose_and_depth_fixes_its_range():
    part, pose = PARTS["bracket"], random_pose(1)
    (sight,) = ideal_sights(part, pose, RIG[:1])
    assert pg.mvd(part.mesh, pose_from([sight], None), pose) < 8
    depth = model_of(part).render(CAMERA, pose).depth_over(whole_image(CAMERA))
    surface = DepthSurface(CAMERA, np.eye(4), np.where(depth > 0, depth, 1100)[..., None])
    too_far = make_poses(None, 0.02 * pose[:3, 3]) @ pose
    assert pg.mvd(part.mesh, registered(sight, surface, model_of(part), too_far), pose) < 3


def test_reprojection_jacobians_match_finite_differences():
    pose = random_pose(2)
    sights = ideal_sights(PARTS["clamp"], pose)
    problem = Reprojection(sights, [matches(sight, pose, 3) for sight in sights])
    here = problem.linearise(pose)
    moved = [problem.linearise(problem.advance(pose, 1e-5 * step[None], None)).residuals for step in np.eye(6)]
    assert here.first.jacobians == pytest.approx(np.moveaxis(here.residuals - moved, 0, -1) / 1e-5, abs=1e-4)


def test_a_crop_shows_a_point_where_its_camera_says():
    point, image = np.array([120.0, 80, 900]), np.zeros((600, 800, 3), np.float32)
    image[..., 0] = np.exp(-np.square(whole_image(CAMERA).pixels() - CAMERA.project(point)).sum(axis=2) / 20)
    crop = crop_at(image, CAMERA, point + 12, 40)
    weights = crop.image[..., 0]
    middle = np.tensordot(weights, np.mgrid[:96, :96][::-1], ([0, 1], [1, 2])) / weights.sum()
    assert middle == pytest.approx(crop.camera.scaled(2).project(transform(crop.crop_from_camera, point)), abs=0.15)


def test_boxes_are_associated_across_views_and_a_stray_one_is_left():
    centres, origins = (
        np.array([[0, 0, 900.0], [70, 0, 900], [0, 60, 950]]),
        invert(np.array(RIG))[:, :3, 3].repeat(3, axis=0),
    )
    directions = unit(np.tile(centres, (3, 1)) - origins)
    directions[4] = unit(np.array([0.3, 0.3, 1]))
    found, alone = associate(Rays(np.repeat([0, 1, 2], 3), origins, directions, np.full(9, 30 / 900), np.ones(9)), 30)
    assert sorted(found.round(2).tolist()) == sorted(centres.tolist())
    assert alone.tolist() == [4]


def test_faint_boxes_that_meet_by_chance_do_not_take_a_clear_parts_ray():
    part, origins = np.array([0, 0, 900.0]), invert(np.array(RIG))[[0, 1, 1, 2], :3, 3]
    behind = 1.2 * part
    directions = unit(np.array([part, part, behind, behind]) - origins)
    rays = Rays(np.array([0, 1, 1, 2]), origins, directions, np.full(4, 30 / 900), np.array([0.9, 0.9, 0.2, 0.2]))
    assert associate(rays, 30)[0][0] == pytest.approx(part, abs=0.01)


def test_a_meshs_digest_ignores_vertex_order_but_not_size():
    mesh = PARTS["gear"].mesh
    assert mesh_digest(pg.Mesh(mesh.vertices[::-1].astype(np.float32), mesh.faces)) == mesh_digest(mesh)
    assert mesh_digest(pg.Mesh(mesh.vertices * 1.001, mesh.faces)) != mesh_digest(mesh)
