"""The joint fit, its margins and the support of an outline, on pictures that OpenCV draws."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import trimesh

import posegauge as pg
from posegauge.estimate.cues.kinds.depth import DepthSurface
from posegauge.estimate.cues.kinds.edges import ImageEdges
from posegauge.estimate.parts.outlines import PartModel, model_of
from posegauge.estimate.survey import placing
from posegauge.estimate.survey.adjustment import Adjustment, sights_of
from posegauge.estimate.survey.checks import with_fit
from posegauge.estimate.survey.margins import _radii, placings
from posegauge.estimate.survey.options import PRIORS, RULES
from posegauge.estimate.survey.placing import Placing, Scouts
from posegauge.estimate.survey.resolved import ResolvedModel
from posegauge.estimate.survey.roll_call import Proposal, RollCall
from posegauge.estimate.survey.slips import slip_of
from posegauge.estimate.survey.stretch import stretch_mm
from posegauge.estimate.survey.unknowns import GROWTH, INSTANCE, SHARED_GROWTH, Arrangement
from posegauge.estimate.survey.views import Sight
from posegauge.geometry.poses import angle_between, invert, make_poses, rotation_from_vector, transform
from posegauge.model.survey import CarrierGuess, Surveyed

SIDE, FINE, FRAMES = 240, 8, 8
CAMERA = pg.Camera(np.array([[1000, 0, 119.5], [0, 1000, 119.5], [0, 0, 1.0]]), width=SIDE, height=SIDE)
PLATES = [trimesh.creation.box(size) for size in ((60, 40, 8), (50, 50, 8), (70, 30, 8))]
CARRIER_FROM_PART = make_poses(None, [(-45, -40, 0), (45, -35, 0), (0, 45, 0)])
RANDOM = np.random.default_rng(0)
CAMERA_FROM_CARRIER = make_poses(
    rotation_from_vector(RANDOM.normal(0, (0.3, 0.3, 1), (FRAMES, 3))), RANDOM.normal((0, 0, 1000), 12, (FRAMES, 3))
)
TRUTH = CAMERA_FROM_CARRIER[:, None] @ CARRIER_FROM_PART


def photograph(poses, scale, solids=PLATES):
    light = np.full((SIDE * FINE, SIDE * FINE), 0.4, np.float32)
    for plate, pose, own_scale in zip(solids, poses, np.broadcast_to(scale, (len(solids), 3)), strict=True):
        for corners, normal in zip(own_scale * plate.triangles, plate.face_normals, strict=True):
            if (pose[:3, :3] @ normal) @ transform(pose, corners[0]) < 0:
                pixels = (CAMERA.project(transform(pose, corners)) + 0.5) * FINE - 0.5
                shade = 0.8 if abs(normal[2]) > 0.5 else 0.15
                cv2.fillConvexPoly(light, np.rint(256 * pixels).astype(np.int32), shade, shift=8)
    coarse = cv2.resize(light, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return np.sqrt(cv2.GaussianBlur(coarse, (0, 0), 0.6))[..., None]


def overexposed(picture):
    """The plates are far brighter than the sensor's range, and the background as before."""
    return np.sqrt(np.minimum(picture**2 + 20 * np.maximum(picture**2 - 0.4, 0), 1))


def scan(poses, parts, random):
    """A coarse depth image that shows every plate turned by a degree and a half."""
    tilt = make_poses(rotation_from_vector([np.radians(1.5), 0, 0]), (0, 0, 0))
    rays = CAMERA.rays(np.mgrid[:SIDE, :SIDE][::-1].reshape(2, -1).T.astype(float))
    depth = np.zeros(SIDE**2, np.float32)
    for part, back in zip(parts, invert(poses @ tilt), strict=True):
        reaches, faces = model_of(part).caster.cast(back[:3, 3], rays @ back[:3, :3].T)
        depth[faces >= 0] = random.normal(reaches[faces >= 0], 1.0)
    return DepthSurface(CAMERA, np.eye(4), depth.reshape(SIDE, SIDE, 1))


def fitted(scale, start_off_mm=0, with_depth=False, truth=TRUTH, is_overexposed=False):
    """The robot moves so little that it gives the range only to about a millimetre."""
    parts = [pg.Part(str(number), pg.Mesh(each.vertices, each.faces)) for number, each in enumerate(PLATES)]
    logged = make_poses(None, np.random.default_rng(1).normal(0, 0.1, (FRAMES, 3))) @ CAMERA_FROM_CARRIER
    frames, kinds = np.arange(FRAMES).astype(str), np.arange(len(parts))
    guess = CarrierGuess(frames, logged, False, np.eye(4)[None], True, parts, kinds, CARRIER_FROM_PART)
    start = Arrangement(
        guess,
        make_poses(None, (0, 0, start_off_mm)),
        [ResolvedModel(part.mesh) for part in parts],
        kinds,
        CARRIER_FROM_PART,
    )
    cues = [[ImageEdges(CAMERA, np.eye(4), photograph(poses, scale))] for poses in truth]
    if is_overexposed:
        cues = [[replace(own, image=overexposed(own.image))] for (own,) in cues]
    if with_depth:
        random = np.random.default_rng(2)
        grainy = [replace(own, image=random.normal(own.image, 0.04).astype(np.float32)) for (own,) in cues]
        cues = [[own, scan(poses, parts, random)] for own, poses in zip(grainy, TRUTH, strict=True)]
    fit = Adjustment(start, sights_of(start, enumerate(cues)))
    fit.fit(1.2)
    return fit


def placed(scale, start_off_mm=0, with_depth=False):
    fit = fitted(scale, start_off_mm, with_depth)
    fit.polish()
    return placings(fit)


def test_a_tilt_that_all_depth_images_share_does_not_overrule_grainy_photographs():
    turns = angle_between(placed(1, with_depth=True).camera_from_part, TRUTH)
    assert np.degrees(turns).max() < 0.3


@pytest.mark.parametrize("variances", [(1, 0, 0), (1, 1, 0), (1, 1, 1), (1, 0.2, 0.1)])
def test_a_margin_holds_95_percent_of_errors_whatever_their_shape(variances):
    errors = np.random.default_rng(0).normal(size=(20_000, 3)) * np.sqrt(variances)
    assert np.mean(np.linalg.norm(errors, axis=1) < _radii(np.array(variances))) == pytest.approx(0.95, abs=0.005)


def test_a_part_that_is_smaller_than_its_mesh_has_a_wider_margin():
    true_to_size, smaller = placed(1), placed(0.98)
    for each in (true_to_size, smaller):
        assert (np.linalg.norm((each.camera_from_part - TRUTH)[..., :3, 3], axis=2) < each.margins_mm).all()
        assert (each.spreads_mm < each.margins_mm).all()
    # 2 % of a plate's radius is 0.7 mm, which leaves room for a turn of about a degree.
    assert true_to_size.margins_deg.max() < 0.5 < smaller.margins_deg.min()


@pytest.mark.parametrize(("support", "narrow", "leads"), [(0.36, 0.4, True), (0.36, 0.1, False), (0.3, 0.4, False)])
def test_close_matches_settle_a_near_tie_but_do_not_reverse_it(support, narrow, leads):
    scatter = np.resize([0.15, -0.15], 18)
    rival = Placing(0, None, np.eye(4), np.full(18, 0.32), np.full(18, 0.1))
    own = Placing(0, None, np.eye(4), support + scatter, narrow + scatter)
    assert not own.leads(rival, 0.03)
    assert own.leads_narrowly(rival) == leads


def rod(pitch_mm):
    """10 mm thick, with grooves on one half."""
    heights = np.arange(-40, 0, pitch_mm / 2)
    grooves = np.column_stack([np.resize([5, 4.4], len(heights)), heights])
    shape = trimesh.creation.revolve([(0, -40), *grooves, (5, 0), (5, 40), (0, 40)], sections=32)
    return pg.Mesh(shape.vertices, shape.faces)


def lying(turn):
    return make_poses(rotation_from_vector([0, 0, turn]) @ rotation_from_vector([np.pi / 2, 0, 0]), (0, 0, 1000))


def test_grooves_that_the_camera_cannot_resolve_get_few_samples():
    def inner_share(model):
        points = model.outline(CAMERA, lying(0), 200).points
        return np.mean((np.abs(points[:, 0]) < 3) & (points[:, 2] > -39) & (points[:, 2] < -1))

    assert inner_share(PartModel(rod(1.2))) > 0.25
    assert inner_share(ResolvedModel(rod(1.2))) < 0.05


def test_a_rod_whose_rim_mirrors_the_background_is_clear():
    model, poses = PartModel(rod(80)), np.array([lying(turn) for turn in (0.2, 1.0, 2.0)])
    frames = []
    for pose in poses:
        light = np.full((SIDE * FINE, SIDE * FINE), 0.2, np.float32)
        corners = transform(pose, np.array([(-3.1, 0, -38.1), (3.1, 0, -38.1), (3.1, 0, 38.1), (-3.1, 0, 38.1)]))
        cv2.fillConvexPoly(light, np.rint((CAMERA.project(corners) + 0.5) * FINE - 0.5).astype(np.int32), 0.8)
        picture = cv2.GaussianBlur(cv2.resize(light, (SIDE, SIDE), interpolation=cv2.INTER_AREA), (0, 0), 0.6)
        frames.append([ImageEdges(CAMERA, np.eye(4), picture[..., None])])
    scouts = Scouts(frames, poses)
    (supports,) = scouts._supports(model, np.eye(4), scouts._cues, [0.7])
    (beside,) = scouts._supports(model, make_poses(None, (14, 0, 0)), scouts._cues, [0.7])
    assert beside.max() < RULES.faint_support < RULES.sure_support < supports.min()


def test_a_start_that_an_earlier_fit_moved_does_not_move_the_range():
    # The views differ so little that the range rests mostly on the given transform.
    errors = placed(0.98, start_off_mm=4).camera_from_part - placed(0.98).camera_from_part
    assert abs(errors[..., 2, 3].mean()) < 0.3


def test_where_most_meshes_are_wrong_the_size_of_the_one_that_fits_is_doubted_as_much():
    fit = fitted(np.array([[0.96], [0.96], [1]]))
    fit.polish()
    assert fit.sigmas[fit.unknowns.named(GROWTH)] == pytest.approx(0.05, abs=0.02)


def test_overexposed_parts_have_less_sure_sizes_and_margins_that_hold():
    fit = fitted(1, is_overexposed=True)
    fit.polish()
    assert fit.sigmas[fit.unknowns.named(SHARED_GROWTH)] > 2 * PRIORS.shared_growth_px
    found = placings(fit)
    errors_mm = np.linalg.norm((found.camera_from_part - TRUTH)[..., :3, 3], axis=2)
    assert (errors_mm.mean(axis=0) < found.margins_mm.mean(axis=0)).all()


def test_the_polish_goes_all_the_way_from_edges_that_were_far_off():
    fit = fitted(1)
    fit.values[fit.unknowns.columns[INSTANCE, 0]] += (0, 0, 3, 2, 0, 0)
    fit.polish()
    # Against another plate, since the range of all is weakly held.
    found, expected = (
        invert(each[:, 1]) @ each[:, 0] for each in (placings(fit).camera_from_part, placed(1).camera_from_part)
    )
    assert pg.mvd(fit.arrangement.models[0].mesh, found, expected).max() < 0.1


@pytest.mark.parametrize("share", [0.9, 1, 1.1])
def test_a_mesh_of_another_length_is_found(share):
    fit = fitted(np.array([share, 1, 1]))
    fit.polish()
    for number, plate in enumerate(PLATES):
        found = stretch_mm(fit, number, placings(fit).camera_from_part[:, number])
        # The fit follows one end, or lies between the two.
        assert found * np.sign(share - 1) >= 0.4 * plate.extents[0] * abs(share - 1)
        assert abs(found) <= 1.2 * plate.extents[0] * abs(share - 1)


def test_an_end_that_does_not_show_is_not_taken_for_another_edge_of_the_part():
    # The foot is as dark as the background, and the body's edge runs beside its end.
    body, foot = box((20, 60, 8), (-4, 0, 0)), box((8, 60, 4), (10, 0, 2))
    solid = trimesh.util.concatenate([body, foot])
    model, poses = ResolvedModel(pg.Mesh(solid.vertices, solid.faces)), CAMERA_FROM_CARRIER
    cues = [ImageEdges(CAMERA, np.eye(4), photograph([pose], 1, [body])) for pose in poses]
    sights = [Sight(frame, 0, [cue], is_round=False) for frame, cue in enumerate(cues)]
    fit = SimpleNamespace(sights=sights, pixel_mm=1.0, arrangement=SimpleNamespace(models=[model]))
    assert stretch_mm(fit, 0, poses) == 0


def test_a_wrong_mesh_counts_less_and_its_photographs_yield_to_depth():
    fit = fitted(np.array([[1], [1], [0.94]]), with_depth=True)
    fit.polish()
    shares, _ = fit._shares()
    is_wrong = fit.instance == 2
    assert shares[~is_wrong] == pytest.approx(1)
    assert shares[is_wrong & ~fit.is_surface].max() < 0.1 * shares[is_wrong & fit.is_surface].min() < 0.05
    found = placings(fit)
    # The true meshes keep their places, and the wrong one takes the tilt that depth shows.
    turns_deg = np.degrees(angle_between(found.camera_from_part, TRUTH))
    assert turns_deg[:, :2].max() < 0.5
    assert turns_deg[:, 2] == pytest.approx(1.5, abs=0.4)
    assert (turns_deg < found.margins_deg).all()


@pytest.mark.parametrize(
    ("frames", "shift_mm", "turn_deg", "move_mm"),
    [(range(5, 8), 4, 0, 4), (range(3), 0, 6, 4), (range(5, 8), 400, 0, None)],
)
def test_a_part_that_moves_during_the_run_is_found(frames, shift_mm, turn_deg, move_mm):
    truth = TRUTH.copy()
    truth[frames, 2] = TRUTH[frames, 2] @ make_poses(
        rotation_from_vector([0, 0, np.radians(turn_deg)]), (0, shift_mm, 0)
    )
    fit = fitted(1, truth=truth)
    *still, slip = (
        slip_of(fit, number, own) for number, own in enumerate(placings(fit).camera_from_part.swapaxes(0, 1))
    )
    assert still == [None, None]
    assert slip.frames == frames
    assert slip.move_mm == pytest.approx(move_mm, abs=1)


def test_a_slip_is_sought_only_where_the_mesh_fits():
    truth = TRUTH.copy()
    truth[5:, 1:] = TRUTH[5:, 1:] @ make_poses(None, (0, 4, 0))
    fit = fitted(np.array([[1], [1], [0.94]]), truth=truth)
    entries = [Surveyed(kind, pose, kind, 0.6, is_placed=True) for kind, pose in enumerate(CARRIER_FROM_PART)]
    found = with_fit(fit, entries, placings(fit))
    assert [(each.fits_mesh, each.slip is not None) for each in found] == [(True, False), (True, True), (False, False)]


def box(size, middle=(0, 0, 0)):
    return trimesh.creation.box(size, make_poses(None, middle))


def roll_call(mesh, pictures, guess):
    """Its part lies in the middle of the carrier."""
    part, model = pg.Part("part", pg.Mesh(mesh.vertices, mesh.faces)), ResolvedModel(pg.Mesh(mesh.vertices, mesh.faces))
    frames = [[ImageEdges(CAMERA, np.eye(4), picture)] for picture in pictures]
    first, second = (Scouts(frames * times, np.tile(CAMERA_FROM_CARRIER, (times, 1, 1))) for times in (1, 2))
    (entry,) = RollCall(first, lambda some: [second] * len(some), [part], [model]).take([Proposal(0, guess)], [])
    return entry, float(pg.mvd(part.mesh, entry.carrier_from_part[None], np.eye(4)[None])[0])


HALF_TURN = make_poses(rotation_from_vector([0, 0, np.pi]))


@pytest.mark.parametrize("guess", [np.eye(4), HALF_TURN])
def test_a_small_feature_tells_a_part_from_its_flip(guess):
    solids = box((150, 110, 8)), box((9, 9, 4), (40, 20, -6))
    pictures = [photograph([pose] * 2, 1, solids) for pose in CAMERA_FROM_CARRIER]
    # The small block is lit from the side, so that it stands out from the plate.
    blocks = [photograph([pose], 1, solids[1:]) for pose in CAMERA_FROM_CARRIER]
    pictures = [picture - 2 * np.abs(block - block[0, 0]) for picture, block in zip(pictures, blocks, strict=True)]
    entry, error_mm = roll_call(trimesh.util.concatenate(solids), pictures, guess)
    assert entry.rival is None
    assert error_mm < 1


@pytest.mark.parametrize("guess", [np.eye(4), HALF_TURN])
def test_a_notch_tells_a_part_from_its_flip_where_unseen_detail_covers_it(guess):
    solids = box((150, 104, 6), (0, -3, 0)), box((90, 6, 6), (-30, 52, 0)), box((30, 6, 6), (60, 52, 0))
    pictures = [photograph([pose] * 3, 1, solids) for pose in CAMERA_FROM_CARRIER]
    # The flip lays these ribs along the notch.
    ribs = [box((40, 1.5, 3), (-30, y, -4.5)) for y in (-43, -46, -49, -52)]
    entry, error_mm = roll_call(trimesh.util.concatenate([*solids, *ribs]), pictures, guess)
    assert entry.rival is None
    assert error_mm < 1


@pytest.mark.parametrize(("own", "others", "shown"), [(3, 0, "one"), (3, 2, None), (0.5, 0, None)])
def test_a_feature_that_most_views_hide_decides_if_it_is_clear_in_the_rest(monkeypatch, own, others, shown):
    matched = {"one": own, "other": others}
    monkeypatch.setattr(placing, "_matches", lambda view, pose, _: (5, matched[pose]) if view < 7 else (0, 0))
    assert placing._shown(range(18), ("one", "other"), lambda *_: None) == shown


def test_an_overexposed_part_has_the_support_of_a_well_exposed_one():
    pictures = np.array([photograph([pose], 1, PLATES[:1]) for pose in CAMERA_FROM_CARRIER])
    usual, glaring = (roll_call(PLATES[0], each, np.eye(4))[0] for each in (pictures, overexposed(pictures)))
    assert glaring.support > 0.9 * usual.support


def test_a_flip_does_not_win_by_hiding_detail_that_is_too_fine_to_see():
    plate = box((60, 40, 6))
    embossed = [box((8, 8, 1), (x, y, -3.5)) for x in (-18, 0, 18) for y in (-9, 9)]
    pictures = [photograph([pose], 1, [plate]) for pose in CAMERA_FROM_CARRIER]
    entry, error_mm = roll_call(trimesh.util.concatenate([plate, *embossed]), pictures, np.eye(4))
    assert entry.rival is not None
    assert entry.carrier_from_part @ entry.rival_moves[0] == pytest.approx(entry.rival.carrier_from_part)
    assert error_mm < 2


def test_a_shiny_rod_is_placed_by_its_sharp_ends():
    ends = box((14, 14, 12), (-66, 0, 0)), box((10, 16, 12), (64, 0, 0))
    shaft = trimesh.creation.cylinder(6, 118, transform=make_poses(rotation_from_vector([0, np.pi / 2, 0])))
    # All that shows of the shaft is a highlight, 4 mm above its axis.
    highlight = box((118, 6, 0.01), (0, 0, -4))
    pictures = [photograph([pose] * 3, 1, [highlight, *ends]) for pose in CAMERA_FROM_CARRIER]
    entry, error_mm = roll_call(trimesh.util.concatenate([shaft, *ends]), pictures, make_poses(None, (3, -4, 2)))
    assert entry.is_placed
    assert not entry.is_faint
    assert error_mm < 1


@pytest.mark.parametrize(("decoys", "is_clear"), [(0.03, True), (0.08, False), (np.inf, False)])
def test_little_support_is_clear_only_far_ahead_of_the_decoys(decoys, is_clear):
    supports = np.full(18, 0.19)
    assert Placing(0, None, np.eye(4), supports, supports, decoy_support=decoys).is_clear == is_clear
