"""Depth on every face that a sensor reads, however steep.

A single view does better without grazing readings. But where all views look along a part's sides, only those readings
say where it lies between them, and without them it turns after any flaw of the face in front.
"""

import numpy as np

from posegauge.estimate.cues.cue import Cue, Evidence, step_jacobians
from posegauge.estimate.cues.search_lines import PEAKS
from posegauge.estimate.parts.outlines import PartModel
from posegauge.estimate.survey.options import BUDGET, RULES
from posegauge.geometry.poses import Poses, invert, length
from posegauge.raycast.silhouettes import whole_image


def on_all_faces(cue: Cue, model: PartModel, first_from_part: Poses) -> Evidence:
    """How far each reading lies in front of the face that its ray meets."""
    pose = cue.camera_from_first @ first_from_part
    window, eye = model.window(cue.camera, pose, whole_image(cue.camera)), invert(pose)[:3, 3]
    step = max(1, round(np.sqrt(np.prod(window.shape) / BUDGET.rays)))
    rows, columns = np.mgrid[window.top : window.bottom : step, window.left : window.right : step].reshape(2, -1)
    rays, readings = cue.camera.rays(np.column_stack([columns, rows]) * 1.0) @ pose[:3, :3], cue.image[rows, columns, 0]
    depths, faces = model.caster.cast(eye, rays)
    slants = np.vecdot(model.normals[faces], rays)
    hit = (readings > 0) & (faces >= 0) & (np.abs(slants) > RULES.least_facing * length(rays))
    found = np.zeros((3, hit.sum(), PEAKS))
    found[0, :, 0], found[1, :, 0] = (depths[hit] - readings[hit]) * np.abs(slants[hit]), 1
    normals = model.normals[faces[hit]] * -np.sign(slants[hit, None])
    return Evidence(
        step_jacobians(model, eye + depths[hit, None] * rays[hit], normals), found, 1.0, np.zeros(hit.sum())
    )
