"""How poses lie to each other and to the ground, against closed forms."""

import numpy as np
import pytest
import trimesh

import posegauge as pg
from posegauge.estimate.cues.pictures import cues_of
from posegauge.estimate.estimator import LEAST_CONFIDENCE
from posegauge.estimate.search.champions import Champions
from posegauge.estimate.search.context.background import backgrounds_of
from posegauge.estimate.search.context.ground import ground_under
from posegauge.estimate.search.context.guesses import Guesses
from posegauge.estimate.search.context.relations import Relations
from posegauge.estimate.search.context.shadows import are_flush
from posegauge.estimate.search.context.standing import chances, weighed_against_pairs
from posegauge.estimate.search.judged import Judged
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.scene import PreparedCapture
from posegauge.estimate.search.selection import with_doubt_if_alone
from posegauge.estimate.verify.network import fitted_weights
from posegauge.geometry.camera import camera_matrix
from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import make_poses, rotation_from_vector, unit

PLACES = {
    "first": (0, 0, 2000),
    "nearly the first": (2, 0, 2000),
    "beside": (100, 0, 2000),
    "across both": (50, 0, 2000),
    "over half of the first": (-50, 0, 1900),
}
FIRST, NEARLY, BESIDE, ACROSS, OVER = range(len(PLACES))


def relations_of(sides, poses):
    box = trimesh.creation.box(sides)
    part = PreparedPart(pg.Part("carton", Mesh(box.vertices, box.faces)), None)
    view = pg.View(pg.Camera(camera_matrix(500, 500, 50, 50)), images={"depth": lambda: np.full((100, 100), 2020.0)})
    guesses = Guesses([part], np.zeros(len(poses), np.intp), poses, np.zeros((len(poses), 2)), np.zeros(len(poses)))
    return Relations(PreparedCapture(cues_of([view], ["depth"])), guesses)


@pytest.fixture(scope="module")
def cartons():
    return relations_of((100, 70, 40), make_poses(None, np.array(list(PLACES.values()), float)))


@pytest.mark.parametrize(("second_odds", "chosen"), [(1, [1, 2]), (-3, [0])])
def test_two_likely_cartons_on_edge_beat_a_likelier_one_across_both(second_odds, chosen):
    on_edge = make_poses(rotation_from_vector([np.pi / 2, 0, 0]), [(0, -18, 2017), (0, 18, 2017)])
    relations = relations_of((100, 70, 36), np.array([make_poses(None, (0, 0, 2000)), *on_edge]))
    odds = weighed_against_pairs(relations, np.array([3.0, 2, second_odds]).repeat(2).reshape(3, 2))
    assert relations.leaders(odds.sum(axis=1)).tolist() == chosen


def test_packed_cartons_are_no_rivals_but_a_pose_across_them_is_one_of_both(cartons):
    assert np.flatnonzero(cartons.are_rivals[FIRST]).tolist() == [FIRST, NEARLY, ACROSS]
    assert np.flatnonzero(cartons.are_alike[FIRST]).tolist() == [FIRST, NEARLY]
    assert cartons.leaders(np.array([3, 2, 1, 0, -1])).tolist() == [FIRST, BESIDE, OVER]
    assert cartons.leaders(np.array([3, 2, 1, 4, -1])).tolist() == [ACROSS, OVER]


def test_the_shares_that_poses_hide_and_pierce(cartons):
    hidden, hiding = cartons.overlaps(np.array([OVER]))[2:]
    assert hidden[[FIRST, BESIDE], 0] == pytest.approx([0.5, 0], abs=0.13)
    assert hiding[FIRST, 0] == 0
    piercing = cartons.overlaps(np.array([FIRST, OVER]))[1]
    assert piercing[[FIRST, BESIDE, ACROSS], 0] == pytest.approx([1, 0, 0.45], abs=0.2)


@pytest.mark.parametrize("seed", range(3))
def test_the_ground_is_the_floor_and_not_the_larger_plane_of_the_parts_tops(seed):
    rng = np.random.default_rng(seed)
    spots = rng.uniform(-150, 150, (5000, 2))
    heights = 40 * (np.abs(spots).max(axis=1) < 120) + rng.normal(0, 0.5, len(spots))
    turn = rotation_from_vector(0.5 * unit(rng.normal(size=3)))
    readings = np.column_stack([spots, -heights]) @ turn.T + [0, 0, 800]
    ground = ground_under(readings, np.array([[0, 0, 780.0]]), 240, 2, np.zeros(3))
    assert ground.heights(readings) == pytest.approx(heights, abs=0.3)
    assert ground.share == pytest.approx(0.36, abs=0.05)


def test_far_clutter_that_fits_by_chance_casts_no_doubt_on_near_poses():
    near, far = ([(2 * place, 0, distance) for place in range(-5, 5)] for distance in (30, 90))
    odds = np.repeat([-5.0, -1.0], 10)
    odds[0] = 3
    assert backgrounds_of(np.array(near + far, float), odds).tolist() == [-5] * 10 + [-1] * 10


def test_a_modest_pose_needs_sure_company_and_a_clear_one_does_not():
    def is_kept(*odds):
        return (chances(with_doubt_if_alone(np.array(odds)), fitted_weights(True)) >= LEAST_CONFIDENCE).tolist()

    assert is_kept(1.0) == [False]
    assert is_kept(1.0, 0.2, -3.0) == [False, False, False]
    assert is_kept(1.6, 0.9) == [True, False]
    assert is_kept(1.0, 3.0) == [True, True]
    assert is_kept(2.0) == [True]


def test_only_a_far_worse_pose_on_a_champions_surface_is_outclassed():
    box = trimesh.creation.box((100, 70, 40))
    part = PreparedPart(pg.Part("carton", Mesh(box.vertices, box.faces)), None)
    poses = make_poses(None, np.array(list(PLACES.values()), float))
    judged = Judged(poses, np.array([8.0, 4, -4, -4, -4]).repeat(2).reshape(-1, 2))
    assert np.flatnonzero(Champions([(part, judged)]).outclass(part, judged)).tolist() == [ACROSS]
    assert not Champions().outclass(part, judged).any()


def test_a_changed_copy_of_candidates_does_not_keep_their_odds():
    box = trimesh.creation.box((100, 70, 40))
    part = PreparedPart(pg.Part("carton", Mesh(box.vertices, box.faces)), None)
    candidates = Judged(np.eye(4)[None], np.array([[1.0, 3.0]])).as_candidates(part)
    assert candidates.scores.tolist() == [2]
    assert candidates.odds.tolist() == [[1, 3]]
    assert candidates._replace(poses=make_poses(None, [(5, 0, 0)])).odds is None


def test_a_bent_sheet_is_flush_only_if_all_that_it_shows_is_level_with_the_floor():
    foot = trimesh.creation.box(bounds=[(-40, -40, 0), (40, 40, 2)])
    wall = trimesh.creation.box(bounds=[(-40, -40, -60), (-38, 40, 0)])
    angle = foot + wall
    bent, flat = (PreparedPart(pg.Part("sheet", Mesh(each.vertices, each.faces)), None) for each in (angle, foot))
    camera = pg.Camera(camera_matrix(1000, 1000, 150, 150))
    scene = PreparedCapture(
        cues_of([pg.View(camera, images={"depth": lambda: np.full((300, 300), 2000.0)})], ["depth"])
    )
    tipped = make_poses(rotation_from_vector([0, np.pi / 4, 0]), (0, 0, 1970))
    placed = [(0, make_poses(None, (40, 0, 2000))), (0, make_poses(None, (40, 0, 1980))), (0, tipped)]
    placed.append((1, make_poses(None, (0, 0, 2000))))
    kinds, parts = np.array([kind for kind, _ in placed]), [bent, flat]
    poses = np.array([pose @ make_poses(None, parts[kind].model.centre) for kind, pose in placed])
    guesses = Guesses(parts, kinds, poses, np.zeros((4, 2)), np.zeros(4))
    assert are_flush(scene, guesses).tolist() == [True, False, False, False]
