import json
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.ndimage import gaussian_filter

import posegauge as pg
from posegauge.cli import main
from posegauge.estimate.cues.kinds.depth import surfaces_in
from posegauge.estimate.cues.kinds.edges import ImageEdges
from posegauge.estimate.cues.pictures import cues_of
from posegauge.estimate.parts.outlines import PartModel
from posegauge.estimate.refine.descent import Refined, moved
from posegauge.estimate.refiner import _usual_shifts
from posegauge.formats.bop.results import bop_results_csv
from posegauge.geometry.poses import invert, make_poses, nudge, rotation_from_vector, transform, unit
from posegauge.raycast.silhouettes import whole_image
from posegauge.simulate.catalogue import built_in_parts

CAMERA = pg.Camera(np.array([[900, 0, 199.5], [0, 900, 199.5], [0, 0, 1]]), 400, 400, np.array([-0.2, 0.1, 0, 0, 0]))
TRUTH = make_poses(rotation_from_vector([2.5, 0.6, 0.3]), [20, -10, 600])


@pytest.fixture(scope="module")
def part():
    return pg.Part("bracket", built_in_parts()[0].mesh)


@pytest.fixture(scope="module")
def view(part):
    depth = PartModel(part.mesh).render(CAMERA, TRUTH).depth_over(whole_image(CAMERA))
    return pg.View(CAMERA, images={"depth": lambda: np.where(depth > 0, depth, 700)})


def off(part, pose, seed):
    shift, axis = unit(np.random.default_rng(seed).normal(size=(2, 3)))
    return pose @ nudge(np.append(5 * shift, np.radians(5) * axis), part.mesh.box_centre)


@pytest.mark.parametrize("seed", range(3))
def test_exact_depth_through_a_distorting_lens_gives_the_pose_every_time(part, view, seed):
    first, second = (pg.Refiner().refine([view], [part], [off(part, TRUTH, seed)])[0] for _ in range(2))
    assert pg.mvd(part.mesh, first.pose, TRUTH) < 0.3
    assert first.confidence > 0.4
    assert np.linalg.eigvalsh(first.covariance).min() > 0
    assert np.array_equal(first.pose, second.pose)


def test_edge_jacobians_match_finite_differences(part):
    model = PartModel(part.mesh)
    outline = model.outline(CAMERA, TRUTH, 50)
    cue = ImageEdges(CAMERA, np.eye(4), np.zeros((400, 400, 1), np.float32))

    def pixels(pose, points=outline.points):
        return CAMERA.project(transform(pose, points))

    normals = unit(pixels(TRUTH, outline.points + 1e-4 * outline.tangents) - pixels(TRUTH))[:, ::-1] * [1, -1]
    slopes = [np.vecdot(pixels(moved(model, TRUTH, 1e-4 * step)) - pixels(TRUTH), normals) / 1e-4 for step in np.eye(6)]
    assert cue.evidence(model, TRUTH, outline, 0, 2).jacobians == pytest.approx(np.transpose(slopes), abs=1e-3)


def test_depth_jacobians_match_finite_differences(part, view):
    model, cue = PartModel(part.mesh), cues_of([view], ["depth"])[0]
    here = cue.distances(model, TRUTH, 300)
    misses = [cue.distances(model, moved(model, TRUTH, 0.01 * step), 300).candidates[0, :, 0] for step in np.eye(6)]
    slopes = [(here.candidates[0, :, 0] - each) / 0.01 for each in misses if len(each) == len(here.jacobians)]
    assert len(slopes) == 6
    assert np.quantile(np.abs(here.jacobians - np.transpose(slopes)), 0.98) < 0.02


def test_an_edge_between_colours_of_one_brightness_is_seen(part):
    mask = PartModel(part.mesh).render(CAMERA.scaled(3), TRUTH).depth_over(whole_image(CAMERA.scaled(3))) > 0
    share = mask.reshape(400, 3, 400, 3).mean(axis=(1, 3))
    picture = np.dstack([0.3 + 0.4 * share, 0.5 + 0 * share, 0.7 - 0.4 * share])
    start = make_poses(None, [3, -2, 0]) @ TRUTH
    pose = pg.Refiner().refine([pg.View(CAMERA, images={"rgb": lambda: picture})], [part], [start])[0].pose
    before, after = (
        PartModel(part.mesh).render(CAMERA, each).depth_over(whole_image(CAMERA)) > 0 for each in (start, pose)
    )
    assert np.abs(after - share).sum() < 0.25 * np.abs(before - share).sum()


@pytest.mark.parametrize("wall_shade", [0.2, 0.7], ids=["as the ground", "as the face"])
def test_a_sheet_keeps_its_height_however_its_narrow_walls_look(wall_shade):
    sheet, views = built_in_parts(["tee"])[0], []
    model, lens = PartModel(sheet.mesh), pg.Camera(np.array([[2400, 0, 149.5], [0, 2400, 149.5], [0, 0, 1]]), 300, 300)
    for tilt in 0.35 * unit(np.array([(1, 2, 0), (-2, 1, 0), (-1, -2, 0), (2, -1, 0)])):
        pose = make_poses(np.diag([1.0, -1, -1]) @ rotation_from_vector(tilt), [0, 0, 1500])
        rays = lens.scaled(4).rays(np.mgrid[:1200, :1200][::-1].reshape(2, -1).T.astype(float))
        faces = model.caster.faces(invert(pose)[:3, 3], rays @ pose[:3, :3])
        shades = np.select([faces < 0, model.normals[faces, 2] > 0.5], [0.2, 0.7], wall_shade)
        picture = gaussian_filter(shades.reshape(300, 4, 300, 4).mean(axis=(1, 3)), 0.6)
        views.append(pg.View(lens, pose, {"gray": picture.copy}))
    truth = views[0].camera_from_world
    found = pg.Refiner().refine(views, [sheet], [off(sheet, truth, 0)])[0]
    assert pg.mvd(sheet.mesh, found.pose, truth, sheet.symmetry) < 0.15


def test_poses_that_cannot_be_refined_and_duplicates_get_reasons(part, view):
    aside, behind = make_poses(None, [2000, 0, 600]), make_poses(None, [0, 0, -600])
    starts = [aside, behind, TRUTH * [2, 2, 2, 1], off(part, TRUTH, 0), off(part, TRUTH, 1)]
    results = pg.Refiner().refine([view], [part] * 5, starts)
    assert [bool(each.reason) for each in results[:3]] == [True] * 3
    assert np.array_equal(results[0].pose, aside)
    assert sorted(each.reason for each in results[3:]) == ["", "it repeats a better pose"]


def test_a_scene_without_the_part_gives_no_confidence(part):
    noise = np.random.default_rng(0).random((400, 400))
    empty = pg.View(CAMERA, images={"depth": lambda: 700 + noise, "gray": lambda: noise})
    assert pg.Refiner().refine([empty], [part], [TRUTH])[0].confidence < 0.02


def test_the_command_needs_no_labels_and_overwrites_only_its_own_file(tmp_path, command):
    folder = command("simulate", "--cameras", "photoneo", "--frames", 1, "--instances", 3, "--scale", 0.5).folder
    labels = pg.BopDataset(folder).labels([(0, 0)], "photoneo")
    parts = [pg.read_parts(folder / "models", [str(number)])[str(number)] for number in labels.part]
    poses = np.array([off(part, pose, 0) for part, pose in zip(parts, labels.poses, strict=True)])
    starts, out = tmp_path / "starts.csv", tmp_path / "refined.csv"
    starts.write_bytes(bop_results_csv(replace(labels, poses=poses, scores=np.ones(3), seconds=np.zeros(3))))
    for path in folder.glob("test/*/scene_gt*"):
        path.unlink()
    words = ["refine", str(starts), "--dataset", str(folder), "--out"]
    assert [main([*words, str(path)]) for path in (out, out, starts)] == [0, 0, 2]
    for part, pose, label in zip(parts, pg.read_bop_results(out).poses, labels.poses, strict=True):
        assert pg.mvd(part.mesh, pose, label, part.symmetry) < 2
    assert np.shape(json.loads((tmp_path / "refined.csv.details.json").read_text())["rows"][2]["covariance"]) == (6, 6)
    out.write_text("edited")
    assert main([*words, str(out)]) == 2


def test_ordinary_poses_reveal_the_edge_shifts_that_a_capture_shares():
    tightnesses, shifts = [1, 2, 3, 4, 5, -3, -4], [-0.4, -0.5, -0.45, -0.6, -0.3, 2, 2]
    results = [
        Refined(TRUTH, edge_shifts={(0, "edges"): shift}, tightness=tightness)
        for tightness, shift in zip(tightnesses, shifts, strict=True)
    ]
    assert _usual_shifts(results) == {(0, "edges"): -0.45}
    assert _usual_shifts(results[1:]) == {}


def test_the_share_of_a_part_that_depth_sees_through(part, view):
    surface = surfaces_in(cues_of([view], ["depth"]))[0]
    model, depth = PartModel(part.mesh), surface.image[..., 0]
    silhouette = model.render(CAMERA, TRUTH).depth_over(whole_image(CAMERA)) > 0
    is_changed = np.random.default_rng(0).random(depth.shape) < 0.4

    def share(readings):
        return replace(surface, image=np.atleast_3d(readings).astype(np.float32)).seen_through(model, TRUTH)

    assert share(depth) == 0
    assert share(np.where(silhouette & is_changed, 0, depth)) == 0
    assert share(np.where(is_changed, depth - 100, depth)) == 0
    assert share(np.where(is_changed, depth + 100, depth)) == pytest.approx(0.4, abs=0.06)


def test_steep_faces_give_depth_evidence_only_where_it_is_asked_for():
    box = trimesh.creation.box([60, 60, 60])
    model = PartModel(pg.Mesh(box.vertices, box.faces))
    # One side is seen at a cosine of about 0.15.
    pose = make_poses(rotation_from_vector(np.array([0, 0.2, 0])), [0, 0, 600])
    depth = model.render(CAMERA, pose).depth_over(whole_image(CAMERA))
    surface = surfaces_in(cues_of([pg.View(CAMERA, images={"depth": depth.copy})], ["depth"]))[0]
    usual, steep = surface.distances(model, pose, 4000), surface.distances(model, pose, 4000, least_facing=0.05)
    assert np.abs(usual.jacobians[:, 0]).max() == pytest.approx(0, abs=1e-6)
    assert np.abs(steep.jacobians[:, 0]).max() == pytest.approx(1)
    assert steep.candidates[0] == pytest.approx(0, abs=0.01)
