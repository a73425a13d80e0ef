"""A verifier is only as good as the labels of the scenes that it is fitted on."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree
from verifier import cell_scenes
from verifier.plain_scenes import plain_scene
from verifier.pool import SCANNED_KINDS, pool
from verifier.scenes import random_scene

from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import transform
from posegauge.raycast.silhouettes import PartRenderer, whole_image


def test_each_design_has_the_symmetry_that_it_declares():
    for design in pool(0):
        vertices, diameter = design.part.mesh.vertices, design.part.mesh.diameter
        # A scanned mesh is rough, and its vertices are up to a sixtieth of its diameter apart.
        limit = 0.015 * diameter if design.kind in SCANNED_KINDS else 0.3
        for branch in design.part.symmetry.branches:
            assert KDTree(vertices).query(transform(branch, vertices))[0].max() < limit, design.part.name


@pytest.mark.parametrize("seed", [13, 15, 19])
def test_a_visible_part_lies_where_the_depth_shows_it_at_any_resolution(seed):
    coarse, scene = (random_scene(seed, resolution=resolution) for resolution in (0.1, 0.3))
    assert np.array_equal(coarse.poses, scene.poses)
    (view,) = scene.views
    depth, best = view.images["depth"](), scene.visible_share.argmax()
    mesh = scene.parts[scene.part_rows[best]].mesh
    expected = PartRenderer(mesh).render(view.camera, scene.poses[best]).depth_over(whole_image(view.camera))
    # Some parts are made several per cent off their mesh, and some are half hidden.
    assert np.quantile(np.abs(depth - expected)[(depth > 0) & (expected > 0)], 0.25) < 0.05 * mesh.diameter


def test_the_parts_of_a_cell_stand_out_from_a_dark_board_where_their_labels_say(monkeypatch):
    monkeypatch.setattr(cell_scenes, "CARRIER_CHANCES", {"dark-board": 1})
    monkeypatch.setattr(cell_scenes, "LIGHT_CHANCES", {"room": 1})
    monkeypatch.setattr(cell_scenes, "MATERIAL_CHANCES", {"aluminium": 1})
    monkeypatch.setattr(cell_scenes, "FRAMING", replace(cell_scenes.FRAMING, width=320))
    shoot = cell_scenes.cell_shoot(1, 0)
    scene = plain_scene(shoot, 0, 1)
    camera, best = Camera(shoot.matrix, 320, 240), scene.visible_share.argmax()
    renderer = PartRenderer(scene.parts[scene.part_rows[best]].mesh)
    for view, radiance in zip(scene.views, shoot.radiance, strict=True):
        depth = renderer.render(camera, view.camera_from_world @ scene.poses[best]).depth_over(whole_image(camera))
        assert np.median(radiance[depth > 0]) > 3 * np.median(radiance)
