"""Images, and data sets of them, that could give a wrong result without a word."""

import json

import cv2
import numpy as np
import pytest
from imaging.test_polarization import angle_gap, malus

import posegauge as pg
from posegauge.formats.bop.results import bop_results_csv
from posegauge.formats.images.reading import png_bytes
from posegauge.formats.ipd.dataset import read_lens
from posegauge.formats.meshes.reading import ply_bytes
from posegauge.geometry.poses import make_poses, rotation_from_vector
from posegauge.raycast.silhouettes import PartRenderer, whole_image
from posegauge.simulate import parts as shapes

MATRIX = np.array([[570.0, 0, 160], [0, 570, 120], [0, 0, 1]])
POSE = make_poses(rotation_from_vector([2.4, 0.4, 0.2]), (20, 10, 600))
RATIONAL = [0.5, -2.6, 0.001, -0.0003, 1.5, 0.38, -2.4, 1.4]


def write_set(root, mesh_scale=1.0, stated_scale=1.0, **camera):
    """One labelled bracket before a wall, and the arguments that name the set."""
    mesh, lens = shapes.bracket().mesh, pg.Camera(MATRIX, 320, 240)
    depth = PartRenderer(mesh).render(lens, POSE).depth_over(whole_image(lens))
    label = {"obj_id": 1, "cam_R_m2c": POSE[:3, :3].ravel().tolist(), "cam_t_m2c": POSE[:3, 3].tolist()}
    documents = {
        "test/000000/scene_camera.json": {"0": {"cam_K": MATRIX.ravel().tolist(), "depth_scale": 1} | camera},
        "test/000000/scene_gt.json": {"0": [label]},
        "models/models_info.json": {"1": {"diameter": mesh.diameter * stated_scale}},
    }
    files = {name: json.dumps(content).encode() for name, content in documents.items()} | {
        "test/000000/depth/000000.png": png_bytes(np.where(depth > 0, depth, 700).astype(np.uint16)),
        "models/obj_000001.ply": ply_bytes(pg.Mesh(mesh.vertices * mesh_scale, mesh.faces)),
        "starts.csv": bop_results_csv(pg.BopPoses(*np.array([[0], [0], [1]]), POSE[None], np.ones(1), np.ones(1))),
    }
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return ["--dataset", root]


def searches(root):
    return [["estimate"], ["refine", root / "starts.csv"]]


@pytest.mark.parametrize("scale", [0.001, 0.1, 10, 1000, 0])
def test_a_wrong_depth_scale_is_named(tmp_path, command, scale):
    dataset = write_set(tmp_path, depth_scale=scale)
    for words in searches(tmp_path):
        command(*words, *dataset).assert_refused("depth_scale", "millimetres per unit")


def test_depth_in_metres_is_refused_in_memory_too():
    view = pg.View(pg.Camera(MATRIX), images={"depth": lambda: np.full((240, 320), 0.7, np.float32)})
    with pytest.raises(pg.InputError, match="metres read as millimetres"):
        pg.Refiner().refine([view], [shapes.bracket()], POSE[None])


@pytest.mark.parametrize("stated_scale", [1, 0.001])
def test_a_mesh_in_metres_is_named(tmp_path, command, stated_scale):
    dataset, starts = write_set(tmp_path, 0.001, stated_scale), tmp_path / "starts.csv"
    for words in (["view", "--masks"], ["view", starts], ["score", starts], ["refine", starts]):
        command(*words, *dataset).assert_refused("obj_000001.ply", "in metres")


@pytest.mark.parametrize(
    "camera", [{"width": 640, "height": 480}, {"cam_K": (MATRIX * [[2], [2], [1]]).ravel().tolist()}]
)
def test_a_data_sets_camera_of_another_size_is_refused(tmp_path, command, camera):
    dataset = write_set(tmp_path, **camera)
    for words in [*searches(tmp_path), ["view"], ["view", "--masks"]]:
        command(*words, *dataset).assert_refused("scene_camera.json", "640 x 480", "320 x 240")


def test_a_data_sets_lens_keeps_every_term(tmp_path):
    write_set(tmp_path, cam_dist=RATIONAL)
    points, still = np.array([[150.0, 110, 600]]), np.zeros(3)
    pixels = cv2.projectPoints(points, still, still, MATRIX, np.array(RATIONAL))[0][0]
    bop, ipd = pg.BopDataset(tmp_path).view((0, 0), "").camera, read_lens(tmp_path / "test/000000/scene_camera.json")[0]
    assert (bop.project(points), ipd.project(points)) == (pytest.approx(pixels), pytest.approx(pixels))


@pytest.mark.parametrize(
    "camera",
    [
        {"cam_model": "fisheye", "cam_dist": [0.03, 0, 0, 0]},
        {"cam_model": {"projection_model_type": "CameraModelType.FISHEYE624", "projection_params": [9] * 15}},
    ],
)
def test_a_search_through_a_fisheye_is_refused(tmp_path, command, camera):
    done = command("refine", tmp_path / "starts.csv", *write_set(tmp_path, **camera))
    assert (done.status, "fisheye" in done.err.lower()) == (2, True)


@pytest.mark.parametrize("gamma", [1, 2.2])
@pytest.mark.parametrize("method", ["debevec", "robertson"])
def test_what_is_always_clipped_reads_as_a_lower_bound(method, gamma):
    times = [0.1, 0.5, 2.5, 12]
    radiance = np.geomspace(0.01, 3, 160) * np.random.default_rng(0).uniform(0.8, 1.2, (120, 160))
    radiance[:12, :12] = 10.5
    images = [np.rint(255 * np.minimum(radiance * time, 1) ** (1 / gamma)).astype(np.uint8) for time in times]
    fused = pg.fuse(images, method, times)
    corner = fused.image[:12, :12] / np.median((fused.image / radiance)[fused.valid])
    assert 8 < corner.min() <= corner.max() <= 10.5


@pytest.mark.parametrize("offset", [(0, 0), (2, 0), (1, 3)])
@pytest.mark.parametrize("colour", [(1, 0.5, 0.15), (0.7, 1, 0.7), (0.93, 1, 0.95)])
@pytest.mark.parametrize("dolp", [0, 0.4])
def test_a_colour_sensors_mosaic_gives_the_true_polarization(colour, dolp, offset):
    red, green, blue = colour
    filters = np.tile(np.kron([[red, green], [green, blue]], np.ones((2, 2))), (16, 20))
    mosaic = (malus(0.9, 0.5, dolp, shape=(64, 80)) * filters)[offset[0] :, offset[1] :]
    light = pg.decode_polarization([mosaic], layout=np.roll([[90, 45], [135, 0]], offset, (0, 1)).ravel().tolist())
    assert light.dolp == pytest.approx(dolp, abs=1e-4)
    assert dolp * angle_gap(light.aolp, 0.5).max() < 1e-4


def test_noise_and_edges_are_not_taken_for_colour_filters():
    random = np.random.default_rng(0)
    blocks = np.kron(random.uniform(0.1, 0.9, (30, 30)), np.ones((9, 7)))
    for mosaic in (blocks, random.uniform(0, 1, (256, 256)), random.poisson(2, (256, 256)) / 255):
        assert not pg.decode_polarization([mosaic]).has_colour_filters
