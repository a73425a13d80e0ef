"""Point pairs on exact points, where the right pose is known."""

import numpy as np
import pytest

import posegauge as pg
from posegauge.estimate.cues.surface_points import Scan
from posegauge.estimate.options import VOTING
from posegauge.estimate.search.context.guesses import aspects_at
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import make_poses, rotate, rotation_from_vector, transform, unit
from posegauge.simulate.catalogue import built_in_parts


def scan_of(prepared, pose):
    aspect = aspects_at(prepared, pose[None])[0]
    surface, outline = prepared.aspects.surfaces[aspect], prepared.aspects.outlines[aspect]
    points = transform(pose, outline[:, :3])
    edges = np.hstack([points, unit(np.cross(points, rotate(pose, outline[:, 3:6])))])
    return Scan(np.hstack([transform(pose, surface[:, :3]), rotate(pose, surface[:, 3:6])]), edges, has_picture=True)


@pytest.mark.parametrize("name", ["clamp", "bushing"])
def test_a_pose_among_the_best_voted_is_right_from_any_side_and_for_any_origin_of_the_mesh(name):
    rng, part = np.random.default_rng(0), next(each for each in built_in_parts() if each.name == name)
    move = make_poses(rotation_from_vector([0.3, -1.1, 0.7]), (40, -25, 60))
    moved = pg.Part(name, Mesh(transform(move, part.mesh.vertices), part.mesh.faces), part.symmetry.moved(move))
    prepared = PreparedPart(moved, None)
    for truth in make_poses(rotation_from_vector(rng.normal(size=(8, 3))), (0, 0, 1000)):
        poses, votes = prepared.pairs.vote(scan_of(prepared, truth), VOTING.small_parts, 1000)
        best = poses[np.argsort(-votes)[:20]] @ prepared.centre_from_part
        assert prepared.gaps(best, truth @ prepared.centre_from_part).min() < 0.1
