"""Profiles place a plate whose narrow walls move its edges, in pictures that OpenCV draws."""

import cv2
import numpy as np
import pytest
import trimesh

import posegauge as pg
from posegauge.estimate.cues.kinds.edges import ImageEdges
from posegauge.estimate.parts.outlines import PartModel
from posegauge.estimate.survey.look import LOOK, Look
from posegauge.estimate.survey.profiles import Profiles
from posegauge.geometry.poses import make_poses, rotation_from_vector, transform

CAMERA = pg.Camera(np.array([[1000, 0, 47.5], [0, 1000, 47.5], [0, 0, 1.0]]), width=96, height=96)
POSE = make_poses(rotation_from_vector([0.35, -0.3, 0.5]), (0.3, -0.2, 1000))
PLATE = trimesh.creation.box((60, 40, 3))
FINE = 32


def photograph(gamma, blur_px):
    """The walls are a pixel wide, and almost as dark as the background."""
    light = np.full((96 * FINE, 96 * FINE), 0.15, np.float32)
    for corners, normal in zip(PLATE.triangles, PLATE.face_normals, strict=True):
        if (POSE[:3, :3] @ normal) @ transform(POSE, corners[0]) < 0:
            pixels = (CAMERA.project(transform(POSE, corners)) + 0.5) * FINE - 0.5
            cv2.fillConvexPoly(light, np.rint(pixels).astype(np.int32), 0.8 if abs(normal[2]) > 0.5 else 0.2)
    coarse = cv2.resize(light, (96, 96), interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(coarse, (0, 0), blur_px)[..., None] ** np.float32(1 / gamma)


@pytest.mark.parametrize(("gamma", "blur_px"), [(1, 0.6), (2.2, 0.6), (2.2, 1.3)])
def test_profiles_find_the_shift_the_curve_and_the_blur(gamma, blur_px):
    cue = ImageEdges(CAMERA, np.eye(4), photograph(gamma, blur_px))
    model = PartModel(pg.Mesh(PLATE.vertices, PLATE.faces))
    pose, look = POSE @ make_poses(None, (0.4, -0.4, 0)), Look.of(np.zeros(LOOK))
    # One view shows neither range nor tilt well, so only the shift in the plate's plane and the look are free.
    free = [0, 1, 6, 7]
    for _ in range(6):
        normal, pull = Profiles(cue, model, pose, look).equations(np.zeros(6 + LOOK))
        step = np.linalg.solve(normal[np.ix_(free, free)], pull[free])
        pose, look = pose @ make_poses(None, (*step[:2], 0)), Look.of(look.terms + step[2:])
    assert np.linalg.norm(pose[:3, 3] - POSE[:3, 3]) < 0.1 * blur_px
    assert look.blur_px == pytest.approx(np.hypot(blur_px, 12**-0.5), rel=0.15)
    assert look.light(np.array(0.5)) == pytest.approx(0.5**gamma, abs=0.06)


@pytest.mark.parametrize("gain", [3, 5])
def test_an_overexposed_face_is_explained_and_does_not_seem_nearer(gain):
    cue = ImageEdges(CAMERA, np.eye(4), np.sqrt(np.minimum(gain * photograph(1, 0.6), 1)))
    profiles = Profiles(cue, PartModel(pg.Mesh(PLATE.vertices, PLATE.faces)), POSE, Look.of(np.zeros(LOOK)))
    normal, pull = profiles.equations(np.zeros(6 + LOOK))
    ray = POSE[2, :3]
    # A glare of half a pixel would be 20 mm in range.
    assert abs(ray @ pull[:3] / (ray @ normal[:3, :3] @ ray)) < 8
    assert profiles.misfit < 0.07
