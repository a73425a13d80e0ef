"""The joint fit to several plain cameras. Images are ray-cast here, with a grey for each way that a face points."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import trimesh

import posegauge as pg
from posegauge.estimate.cues.pictures import cues_of
from posegauge.estimate.parts.aspects import SAMPLES
from posegauge.estimate.refine.together.cameras import corrected_cues
from posegauge.estimate.refine.together.fit import fitted_among
from posegauge.estimate.refine.together.seen import Placed, Sighting, visible_pieces
from posegauge.estimate.refine.together.support import own_support
from posegauge.estimate.search.candidates import screened_on_ground
from posegauge.estimate.search.climbing import climbed
from posegauge.estimate.search.context.ground import Ground
from posegauge.estimate.search.context.guesses import Guesses
from posegauge.estimate.search.joint import _Heap, select_jointly
from posegauge.estimate.search.judged import Candidates, Judged
from posegauge.estimate.search.landmarks import Landmarks
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.regions import whole_images
from posegauge.estimate.search.rough import lookouts
from posegauge.estimate.search.scene import PreparedCapture
from posegauge.estimate.search.trials import verified
from posegauge.geometry.camera import camera_matrix
from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import invert, length, make_poses, nudge, rotation_from_vector, transform
from posegauge.raycast.silhouettes import whole_image

CAMERA = pg.Camera(camera_matrix(1200, 1200, 319.5, 239.5), 640, 480)
TILTS = [(0, 0, 0), (0.3, 0, 0), (-0.15, 0.26, 0), (-0.15, -0.26, 0)]
FIRST_FROM_TABLE = make_poses(rotation_from_vector([np.pi, 0, 0]), (0, 0, 900))
CAMERAS_FROM_FIRST = nudge(np.hstack([np.zeros((4, 3)), TILTS]), FIRST_FROM_TABLE[:3, 3])
SPOTS = [(-130, -80), (0, -90), (135, -70), (-120, 70), (10, 40), (130, 85)]
POSES = FIRST_FROM_TABLE @ [make_poses(rotation_from_vector([0, 0, n]), (*spot, 0)) for n, spot in enumerate(SPOTS)]
ERROR_MM, FINER = 1.2, 2


def prepared(*solids):
    solid = trimesh.boolean.union(solids)
    return PreparedPart(pg.Part("part", Mesh(np.array(solid.vertices), np.array(solid.faces))), None)


def box(low, high):
    return trimesh.creation.box(bounds=[low, high])


@pytest.fixture(scope="module")
def step():
    return prepared(box((-40, -15, 0), (40, 15, 10)), box((10, -15, 10), (40, 5, 35)))


@pytest.fixture(scope="module")
def roller():
    """A block with a round shaft along x."""
    shaft = trimesh.creation.cylinder(12, segment=[(-50, 0, 15), (20, 0, 15)], sections=96)
    return prepared(box((15, -20, 0), (45, 20, 30)), shaft)


def cues_showing(part, poses, background=0.1):
    camera, views = CAMERA.scaled(FINER), []
    for camera_from_first in CAMERAS_FROM_FIRST:
        window = whole_image(camera)
        grey, nearest = np.zeros(window.shape) + background, np.full(window.shape, np.inf)
        for pose in camera_from_first @ poses:
            seen = part.model.render(camera, pose)
            own = seen.window.within(window)
            is_hit = (seen.faces >= 0) & (seen.depth < nearest[own])
            nearest[own][is_hit] = seen.depth[is_hit]
            grey[own][is_hit] = 0.55 + part.model.normals[seen.faces[is_hit]] @ pose[:3, :3].T @ [0.25, 0.1, -0.2]
        grey = cv2.resize(cv2.GaussianBlur(grey, (0, 0), 1.2), (640, 480), interpolation=cv2.INTER_AREA)
        views.append(pg.View(CAMERA, camera_from_first, {"gray": lambda grey=grey: grey}))
    return cues_of(views, ["edges"])


def placed(part, pose, step_mm=(0, 0, 0)):
    return Placed(part.model, pose @ make_poses(None, step_mm), ERROR_MM)


def test_the_parts_bring_a_displaced_camera_back_to_the_others(step):
    cues = cues_showing(step, POSES)
    cues[1] = replace(cues[1], camera_from_first=make_poses(None, (0.75, 0, 0)) @ cues[1].camera_from_first)
    corrected = corrected_cues(cues, [placed(step, pose, (0.5, -0.5, 1)) for pose in POSES])

    def disagreement_px(own):
        """Left after the best move of the middle of the table, which no image can reveal."""
        tried = FIRST_FROM_TABLE[:3, 3] + np.mgrid[-20:21, -20:21, -20:21].reshape(3, -1).T / 20
        misses = [CAMERA.project(transform(cue.camera_from_first, tried)) - (319.5, 239.5) for cue in own]
        return length(np.array(misses)).max(axis=0).min()

    assert disagreement_px(cues) > 0.4
    assert disagreement_px(corrected) < 0.1


def test_a_part_hides_only_what_lies_behind_it(step):
    cues, lower = cues_showing(step, POSES[:1]), placed(step, FIRST_FROM_TABLE)
    upper, beside = (placed(step, FIRST_FROM_TABLE, step_mm) for step_mm in ((0, 0, 60), (0, 40, 60)))
    assert Sighting(cues[:1], lower, 300).are_hidden([upper]).mean() > 0.9
    assert not Sighting(cues[:1], lower, 300).are_hidden([beside]).any()
    assert not Sighting(cues[:1], upper, 300).are_hidden([lower]).any()


def test_a_rim_counts_little_until_it_has_matched_well(step, roller):
    pose = FIRST_FROM_TABLE
    cues = cues_showing(roller, [pose])
    sharp, rim = visible_pieces(cues[:1], placed(roller, pose), [], 300)
    # The shaft's two flanks are the only round silhouettes, so they hold the part across the shaft alone.
    assert rim.is_rim
    assert np.abs(rim.evidence.jacobians[:, 0]).max() < 0.01
    assert [rim.weighed(support).weight / sharp.weight for support in (0.2, 0.6)] == pytest.approx([0.1, 1])
    assert not any(piece.is_rim for piece in visible_pieces(cues, placed(step, pose), [], 300))
    assert (
        pg.mvd(roller.model.mesh, fitted_among(cues, placed(roller, pose, (0.5, 0.7, -1)), []).refined.pose, pose) < 0.5
    )


def test_only_a_pose_on_edges_of_its_own_has_support(step):
    cues, (first, second) = cues_showing(step, POSES[:2]), (placed(step, pose) for pose in POSES[:2])
    assert own_support(cues, first, [second], {}) > 0.5
    assert own_support(cues, placed(step, POSES[0], (5, 5, 0)), [second], {}) < 0.1
    assert own_support(cues, first, [first], {}) < 0.1


def test_a_resting_fit_only_slides_and_spins(step):
    up, raised = FIRST_FROM_TABLE[:3, 2], POSES[0] @ make_poses(None, (0, 0, 1))
    start = Placed(step.model, raised @ nudge(np.array([1, -1, 0, 0, 0, 0.02]), np.zeros(3)), ERROR_MM)
    pose = fitted_among(cues_showing(step, POSES[:1]), start, [], up=up).refined.pose
    assert (invert(FIRST_FROM_TABLE) @ pose)[2] == pytest.approx([0, 0, 1, 1], abs=1e-9)
    assert pg.mvd(step.model.mesh, pose, raised) < 0.5


@pytest.mark.parametrize("lift", [(0, 0, 4, 0, 0, 0), (0, 0, 9, 0, 0, 0), (0, 0, 4, 0, 0.1, 0), (0, 0, -1.5, 0, 0, 0)])
def test_a_part_that_the_images_show_off_the_ground_is_not_laid_down(step, lift):
    truths = POSES.copy()
    truths[4] = truths[4] @ nudge(np.array(lift, float), np.zeros(3))
    scene = PreparedCapture(cues_showing(step, truths))
    found = select_jointly(scene, [(step, Candidates(truths, np.zeros(6)))], 0.01).found
    assert pg.mvd(step.model.mesh, np.array([each.pose for each in found]), truths[4]).min() < 0.5


def test_a_fit_that_has_slipped_upwards_is_laid_down(step):
    scene, centred = PreparedCapture(cues_showing(step, POSES)), POSES @ invert(step.centre_from_part)
    heap = _Heap(scene, Guesses([step], np.zeros(6, int), centred, np.zeros((6, 2)), np.zeros(6)), np.arange(6))
    heap.results[4] = replace(heap.results[4], pose=POSES[4] @ make_poses(None, (0, 0, 6)))
    heap._settle(4)
    assert pg.mvd(step.model.mesh, heap.results[4].pose, POSES[4]) < 0.5


def test_two_guesses_of_one_instance_give_one_pose(step):
    near = POSES @ make_poses(None, (0.5, -0.5, 1))
    proposed = [(step, Candidates(np.concatenate([near, POSES[:1] @ make_poses(None, (0, 0, -5))]), np.zeros(7)))]
    found = select_jointly(PreparedCapture(cues_showing(step, POSES)), proposed, 0.01).found
    assert len(found) == len(POSES)
    for truth in POSES:
        assert pg.mvd(step.model.mesh, np.array([each.pose for each in found]), truth).min() < 0.5


def test_resting_templates_find_a_thin_part_on_a_wire_grid(step):
    hoop = prepared(box((-90, -60, 0), (90, -50, 10)), box((-90, 50, 0), (90, 60, 10)), box((80, -60, 0), (90, 60, 10)))
    wires = np.indices((FINER * 480, FINER * 640)).T @ [[0.95, -0.3], [0.3, 0.95]] % 24 < 6
    truth = FIRST_FROM_TABLE @ make_poses(rotation_from_vector([0, 0, 0.8]))
    scene = PreparedCapture(cues_showing(hoop, [truth], background=np.where(wires.any(axis=2).T, 0.75, 0.1)))
    centred = FIRST_FROM_TABLE @ make_poses(None, [(200, 150, 0), (-200, -150, 0)]) @ invert(step.centre_from_part)
    landmarks = Landmarks(Guesses([step], np.zeros(2, np.intp), centred, np.zeros((2, 2)), np.zeros(2)))
    up = FIRST_FROM_TABLE[:3, 2]
    ground = Ground(up, up @ FIRST_FROM_TABLE[:3, 3], 1)
    rough = lookouts(scene, hoop, whole_images(scene, hoop))[0].on_ground(landmarks, ground)
    best = screened_on_ground(scene.suited_to(hoop.model), hoop, rough, up).poses[0]
    assert pg.mvd(hoop.model.mesh, best @ hoop.centre_from_part, truth, hoop.symmetry) < 3


@pytest.mark.parametrize("up", [None, FIRST_FROM_TABLE[:3, 2]])
def test_the_verifier_alone_draws_a_doubtful_pose_towards_the_truth(step, up):
    scene = PreparedCapture(cues_showing(step, POSES))
    level = scene.suited_to(step.model)
    truths = POSES @ invert(step.centre_from_part)
    starts = truths @ nudge(np.array([2, -1.5, 0, 0, 0, 0.04]), np.zeros(3))
    found = climbed(level, step, Judged(starts, verified(level, step, starts, SAMPLES)), up)
    gaps = length(found.poses[:, None, :3, 3] - truths[:, :3, 3]).min(axis=0)
    assert (gaps < 0.8 * length(starts[:, :3, 3] - truths[:, :3, 3])).all()
    if up is not None:
        assert found.poses[:, :3, 3] @ up == pytest.approx(truths[0, :3, 3] @ up)
