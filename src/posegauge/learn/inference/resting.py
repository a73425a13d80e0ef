"""Keypoints tell a tilt poorly, and plain cameras may show little of it. The plane that the parts lie on does."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from posegauge.estimate.options import SEARCH
from posegauge.estimate.search.candidates import finished, screened_on_ground, screened_with_variations
from posegauge.estimate.search.context.ground import Ground, ground_of_poses, laid_down
from posegauge.estimate.search.judged import Candidates, Judged, merged
from posegauge.estimate.search.looks import sure_among
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.scene import PreparedCapture
from posegauge.geometry.poses import Poses, invert


class FirstFit(NamedTuple):
    """Poses of the part's centre: those from the keypoints, and what a brief fit to the images makes of them."""

    rough: Poses
    screened: Judged


def first_fit(scene: PreparedCapture, prepared: PreparedPart, poses: Poses) -> FirstFit:
    rough, level = poses @ invert(prepared.centre_from_part), scene.suited_to(prepared.model)
    return FirstFit(rough, screened_with_variations(level, prepared, rough, SEARCH.variation_rounds))


def ground_under(scene: PreparedCapture, fits: Mapping[PreparedPart, FirstFit]) -> Ground | None:
    """The plane that the sure poses rest on, if there is one."""
    return ground_of_poses(sure_among(scene, [(part, fit.screened) for part, fit in fits.items()]))


def last_fit(scene: PreparedCapture, prepared: PreparedPart, first: FirstFit, ground: Ground | None) -> Candidates:
    """With a `ground`, each pose also competes as it would lie on that."""
    level, found = scene.suited_to(prepared.model), first.screened
    if ground:
        starts = np.concatenate([first.rough, found.poses[found.scores > SEARCH.plausible_odds]])
        resting = screened_on_ground(level, prepared, laid_down(prepared, starts, ground), ground.normal)
        found = merged(prepared, [found, resting])
    return finished(level, prepared, found)
