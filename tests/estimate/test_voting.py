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


def wires_under(pose, height, pitch=13.0):
    """The edges of a square grid in a plane of the part."""
    along, across = np.meshgrid(np.arange(-200, 200, 1.0), np.arange(-200, 200, pitch))
    turns = make_poses(rotation_from_vector([(0, 0, 0.5), (0, 0, 0.5 + np.pi / 2)]))
    line = np.column_stack([along.ravel(), across.ravel(), np.full(along.size, height)])
    points = np.vstack([transform(pose @ turn, line) for turn in turns])
    tangents = np.repeat((pose @ turns)[:, :3, 0], len(line), axis=0)
    return np.hstack([points, unit(np.cross(points, tangents))])


def test_the_wires_of_a_basket_do_not_drown_the_votes_of_a_sheet():
    prepared = PreparedPart(next(each for each in built_in_parts() if each.name == "tee"), None)
    assert prepared.skin.is_sheet
    for truth in make_poses(rotation_from_vector(np.random.default_rng(0).normal(0, 0.2, (6, 3))), (0, 0, 1000)):
        scan = scan_of(prepared, truth)
        scan = scan._replace(edges=np.vstack([scan.edges, wires_under(truth, prepared.model.mesh.extents[2])]))
        poses, votes = prepared.pairs.vote(scan, VOTING.small_parts, 1000, is_sheet=True)
        best = poses[np.argsort(-votes)[:20]] @ prepared.centre_from_part
        assert prepared.gaps(best, truth @ prepared.centre_from_part).min() < 0.1
