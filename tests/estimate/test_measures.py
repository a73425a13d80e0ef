"""The search's small parts, against closed forms."""

import numba
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from posegauge.estimate.arithmetic import solve_in_place, turns_of
from posegauge.estimate.cues.depth_images import depth_quality, halved_depth
from posegauge.estimate.cues.edge_points import edge_points
from posegauge.estimate.cues.kinds.depth import DepthEdges, DepthSurface
from posegauge.estimate.cues.kinds.edges import ImageEdges
from posegauge.estimate.cues.maps import layer_of, match_edge, pack_maps
from posegauge.estimate.cues.surface_points import smooth_points
from posegauge.estimate.lanes import LANES, load, store
from posegauge.estimate.parts.aspects import DIRECTIONS, aspect_towards
from posegauge.estimate.parts.tiles import tiled
from posegauge.geometry.camera import Camera, camera_matrix
from posegauge.geometry.poses import unit

FOCAL, DISTANCE = 600, 900
PIXEL = DISTANCE / FOCAL
ROWS, COLUMNS = np.indices((240, 320))
SLANTED = 1 / (1 / DISTANCE + 2e-7 * (COLUMNS - 160))
BLOCKS = 20 * ((ROWS // 60 + COLUMNS // 60) % 2)


@pytest.mark.parametrize("noise_mm", [0.1, 0.5, 2.0])
def test_the_noise_of_depth_is_measured_despite_slant_steps_and_holes(noise_mm):
    rng = np.random.default_rng(0)
    depth = (SLANTED + BLOCKS + rng.normal(0, noise_mm, ROWS.shape)) * (rng.random(ROWS.shape) > 0.1)
    assert depth_quality(depth.astype(np.float32), FOCAL).noise_px * PIXEL == pytest.approx(noise_mm, rel=0.1)


@pytest.mark.parametrize("blur_px", [0, 1, 2])
def test_the_blur_of_depth_is_measured(blur_px):
    depth = SLANTED + gaussian_filter(BLOCKS.astype(float), blur_px)
    assert depth_quality(depth.astype(np.float32), FOCAL).blur_px == pytest.approx(blur_px, abs=0.25)


def test_halving_depth_invents_no_reading_between_two_surfaces():
    depth = np.array([[500, 502, 500, 900, 0, 0], [504, 506, 500, 900, 0, 700]], np.float32)
    assert halved_depth(depth, 0.02).tolist() == [[503, 500, 0]]


@numba.njit
def turns_in_last_row(tile):
    store(tile, 2, turns_of(load(tile, 0), load(tile, 1)))


def test_quick_arithmetic_agrees_with_numpy():
    rng = np.random.default_rng(0)
    vectors = unit(rng.normal(size=(20 * LANES, 3)))
    tiles = tiled(vectors)
    for tile in tiles:
        turns_in_last_row(tile)
    misses = tiles[:, 2].ravel() - np.arctan2(vectors[:, 1], vectors[:, 0]) / (2 * np.pi)
    assert abs((misses + 0.5) % 1 - 0.5).max() < 0.25 / 360
    for x, y, z in vectors:
        angles = np.degrees(np.arccos(DIRECTIONS @ [x, y, z]))
        assert angles[aspect_towards(x, y, z)] < angles.min() + 3
    rows = rng.normal(size=(20, 7))
    normal = (rows.T @ rows)[:6].copy()
    solve_in_place(normal)
    assert normal[:, 6] == pytest.approx(np.linalg.lstsq(rows[:, :6], rows[:, 6])[0])


def test_edges_under_a_spotlight_survive_the_noise_of_the_dark_around_it():
    rng, is_lit = np.random.default_rng(0), (abs(ROWS - 120) < 50) & (COLUMNS > 220)
    is_part = (abs(ROWS - 120) < 30) & (abs(COLUMNS - 270) < 30)
    picture = np.where(is_lit, 0.9 - 0.05 * is_part, 0.2 + rng.normal(0, 0.03, ROWS.shape))
    camera = Camera(camera_matrix(FOCAL, FOCAL, 160, 120), 320, 240)
    columns, rows = edge_points(ImageEdges(camera, np.eye(4), picture.astype(np.float32)[..., None])).pixels.T
    assert np.count_nonzero(abs(np.maximum(abs(rows - 120), abs(columns - 270)) - 29.5) < 1) > 200
    assert np.count_nonzero(columns < 200) < 20


@pytest.mark.parametrize(("kind", "ground", "wire", "part"), [(DepthEdges, 900, 800, 780), (ImageEdges, 0.1, 0.8, 0.4)])
def test_a_part_keeps_its_edges_where_a_wire_basket_fills_the_image(kind, ground, wire, part):
    is_part = (abs(ROWS - 120) < 30) & (abs(COLUMNS - 160) < 30)
    image = np.where(is_part, part, np.where((ROWS % 8 < 2) | (COLUMNS % 8 < 2), wire, ground))
    camera = Camera(camera_matrix(FOCAL, FOCAL, 160, 120), 320, 240)
    columns, rows = edge_points(kind(camera, np.eye(4), image.astype(np.float32)[..., None]), has_depth=True).pixels.T
    assert np.count_nonzero(abs(np.maximum(abs(rows - 120), abs(columns - 160)) - 29.5) < 2) > 120


def test_a_bar_five_pixels_wide_has_points_with_its_normal():
    depth = np.where(abs(COLUMNS - 160) <= 2, DISTANCE - 50, DISTANCE).astype(np.float32)
    camera = Camera(camera_matrix(FOCAL, FOCAL, 160, 120), 320, 240)
    points = smooth_points(DepthSurface(camera, np.eye(4), depth[..., None]))
    on_bar = points[points[:, 2] < DISTANCE - 1]
    assert len(on_bar) > 100
    assert on_bar[:, 2] == pytest.approx(DISTANCE - 50)
    assert on_bar[:, 5] == pytest.approx(-1)


@numba.njit
def match_in_place(maps, tile, width):
    ray, along = (load(tile, 0), load(tile, 1)), (load(tile, 2), load(tile, 3))
    odds, offset = match_edge(maps, 0, ray, along, width, ray[0] < 100)
    store(tile, 0, odds)
    store(tile, 1, offset)


@pytest.mark.parametrize("width_px", [3.0, 30.0])
def test_a_match_gives_the_distance_to_a_circle_from_every_side(width_px):
    radius, middle = 90, np.array([160, 120])
    picture = 0.2 + 0.5 * np.clip(radius + 0.5 - np.hypot(COLUMNS - middle[0], ROWS - middle[1]), 0, 1)
    camera = Camera(camera_matrix(FOCAL, FOCAL, *middle), 320, 240)
    maps = pack_maps([layer_of(ImageEdges(camera, np.eye(4), picture.astype(np.float32)[..., None]))])
    angles, gaps = np.linspace(0, 2 * np.pi, 10 * LANES), width_px * np.resize([-0.6, -0.3, 0.3, 0.6], 10 * LANES)
    outward = np.column_stack([np.cos(angles), np.sin(angles)])
    rays, along = outward * (radius - gaps[:, None]) / FOCAL, outward[:, ::-1] * [1, -1]
    parallel, across = tiled(np.hstack([rays, along])), tiled(np.hstack([rays, outward]))
    for tile in (*parallel, *across):
        match_in_place(maps, tile, width_px)
    # The scan runs along an axis, on which a circle curves away.
    assert parallel[:, 1].ravel() == pytest.approx(gaps, abs=0.8 + gaps.max() ** 2 / radius)
    assert (parallel[:, 0] > 0).all()
    assert width_px > 10 or not across[:, 0].any()


def test_a_faint_grey_edge_survives_stronger_noise_in_colour():
    rng, is_part = np.random.default_rng(0), (abs(ROWS - 120) < 30) & (abs(COLUMNS - 160) < 30)
    tints = rng.normal(0, 0.03, (*ROWS.shape, 3))
    roots = (0.4 + 0.02 * is_part)[..., None] + tints - tints.mean(axis=2, keepdims=True)
    camera = Camera(camera_matrix(FOCAL, FOCAL, 160, 120), 320, 240)
    columns, rows = edge_points(ImageEdges(camera, np.eye(4), np.square(roots, dtype=np.float32))).pixels.T
    assert np.count_nonzero(abs(np.maximum(abs(rows - 120), abs(columns - 160)) - 29.5) < 1) > 180
