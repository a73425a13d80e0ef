"""Choose among the poses of an instance that only a loose symmetry makes equal.

Instances are found under the loosest symmetry that their mesh allows, which no flip can disturb. They are judged
under the exact one, so each reference is first turned to where most of its estimates are.
"""

import numpy as np

from posegauge.batches import thinned
from posegauge.evaluate.instances.matching import PAPER_GATE_ANGLE
from posegauge.evaluate.run import Run
from posegauge.geometry.poses import Poses, angle_between, frechet_mean, invert
from posegauge.geometry.symmetry.group import Symmetry
from posegauge.kinematics.chain import ChainFit
from posegauge.kinematics.sightings import Shape, rows_by_value

_MOST_CANDIDATES, _MOST_VOTERS = 32, 1000
# With fewer estimates on its branch, as when a spin is random, an instance is better placed from all of them.
_LEAST_SHARE, _FEWEST_ON_BRANCH = 0.25, 5


def on_likeliest_branches(run: Run, fit: ChainFit) -> tuple[Poses, list[Shape]]:
    """Each instance's pose on the carrier, and the shape under which each kind is best fitted from there."""
    links, poses, shapes = fit.links, fit.chain.right.copy(), list(run.exact_shapes)
    gaps = invert(links.predict(fit.chain)) @ links.observed.poses
    for instance, rows in rows_by_value(links.right_index).items():
        kind = links.observed.kind[rows[0]]
        if run.has_looser_symmetry[kind]:
            mode, share = _mode(gaps[rows], run.exact_shapes[kind].symmetry)
            poses[instance] @= run.shapes[kind].symmetry.align(np.eye(4), mode)
            if share < _LEAST_SHARE or share * len(rows) < _FEWEST_ON_BRANCH:
                shapes[kind] = run.shapes[kind]
    return poses, shapes


def _mode(poses: Poses, symmetry: Symmetry) -> tuple[Poses, float]:
    """The pose that most agree with, and their share."""
    voters = poses[thinned(len(poses), _MOST_VOTERS)]
    candidates = voters[thinned(len(voters), _MOST_CANDIDATES), None]
    aligned = symmetry.align(voters, candidates)
    agrees = angle_between(aligned, candidates) <= PAPER_GATE_ANGLE
    best = agrees.sum(axis=1).argmax()
    return frechet_mean(aligned[best, agrees[best]]), float(agrees[best].mean())
