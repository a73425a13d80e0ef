"""From a few whole frames of one sensor: a better hand-eye transform, and what lies where on the carrier."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from posegauge import progress
from posegauge.estimate.cues.cue import Cue
from posegauge.estimate.cues.edge_cue import EdgeCue
from posegauge.estimate.estimator import Estimator
from posegauge.estimate.survey.adjustment import Adjustment, sights_of
from posegauge.estimate.survey.margins import placings
from posegauge.estimate.survey.options import BUDGET, RULES
from posegauge.estimate.survey.placing import Placing, Scouts, margin_mm
from posegauge.estimate.survey.resolved import ResolvedModel
from posegauge.estimate.survey.roll_call import Proposal, RollCall
from posegauge.estimate.survey.unknowns import Arrangement
from posegauge.estimate.survey.views import cropped, frame_cues, sensor_from_first
from posegauge.geometry.poses import Poses, invert, length, transform
from posegauge.model.capture import View
from posegauge.model.survey import CarrierGuess, Surveyed

# How far off the poses may be as each round of the fit starts.
_ERRORS_PX = (4.0, 1.5)
# Each proposal costs a check in all scouts, so a search may add only so many to the number of guesses.
_MOST_FURTHER_FINDS = 8
# While the cameras are still off, even a right pose has little support.
_ROUGH_SUPPORT = RULES.least_support / 3
# The worst of the other frames may be so many times as far off as the worst of the scouts.
_UNSEEN_FRAMES = 2.0


class Scouting:
    """`read` gives the views of any of the `frames`, of which the first few are held in memory.

    `camera_from_mount` improves as the scouting goes on. `frame_error_px` is how far a frame may be off beyond that.
    """

    def __init__(
        self,
        guess: CarrierGuess,
        models: Sequence[ResolvedModel],
        frames: Sequence[int],
        read: Callable[[int], list[View]],
    ) -> None:
        self._guess, self._models, self._read = guess, models, read
        self._guesses = list(map(Proposal, guess.kinds.tolist(), guess.carrier_from_part))
        self._views = {frame: read(frame) for frame in progress.track(frames[: BUDGET.scouts], "Reading frame")}
        self._further = list(frames[BUDGET.scouts : BUDGET.second_look])
        self._cues = {frame: frame_cues(own) for frame, own in self._views.items()}
        self._mount_from_carrier = guess.mount_from_carrier[list(self._views)]
        self.camera_from_mount, self.frame_error_px = guess.cameras_from_mount[0], np.inf
        self._camera_from_carrier = self.camera_from_mount @ self._mount_from_carrier

    def aim_at_guesses(self) -> bool:
        """Whether the images clearly show one of them."""
        return self._aim(self._guesses)

    def roll_call(self, cache: Path | None) -> list[Surveyed]:
        is_aimed = self.aim_at_guesses()
        found = self._search(cache)
        if found and not is_aimed:
            self._aim(found)
        scouts = Scouts(list(self._cues.values()), self._camera_from_carrier)
        return RollCall(scouts, self._more_scouts, self._guess.parts, self._models).take(self._guesses, found)

    def _more_scouts(self, proposals: Sequence[Proposal]) -> list[Scouts]:
        if not proposals:
            return []
        further = self.camera_from_mount @ self._guess.mount_from_carrier[self._further]
        cameras, crops = np.concatenate([self._camera_from_carrier, further]), []
        for frame, camera in zip(progress.track([*self._cues, *self._further], "Reading frame"), cameras, strict=True):
            cues = self._cues.get(frame) or frame_cues(self._read(frame))
            crops.append([self._crops(cues, kind, camera @ pose) for kind, pose, _ in proposals])
        return [
            Scouts([each for each in own if each], cameras[list(map(bool, own))]) for own in zip(*crops, strict=True)
        ]

    def _crops(self, cues: Sequence[Cue], kind: int, pose: Poses) -> list[Cue]:
        """None unless one shows edges."""
        crops = [
            crop for cue in cues if (crop := cropped(cue, self._models[kind], pose, margin_mm(self._models[kind])))
        ]
        return crops if any(isinstance(crop, EdgeCue) for crop in crops) else []

    def _aim(self, proposals: Sequence[Proposal]) -> bool:
        """Fit the cameras to the proposals that the images bear out, if there are any."""
        progress.stage("Looking for the parts near their estimates")
        trials = [(start, self._near(start, proposals)) for start in self._guess.cameras_from_mount]
        start, placed = max(trials, key=lambda trial: sum(each.support for each in trial[1]))
        best = max(each.support for each in placed)
        if best < _ROUGH_SUPPORT:
            return False
        kinds, poses = zip(*((each.kind, each.pose) for each in placed if 2 * each.support >= best), strict=True)
        arrangement = Arrangement(self._guess, start, self._models, kinds, np.array(poses))
        fit = Adjustment(arrangement, sights_of(arrangement, self._cues.items()))
        for error_px in _ERRORS_PX:
            fit.fit(error_px)
        corrected = fit.corrected()
        self.camera_from_mount = corrected.camera_from_mount
        camera_from_first = placings(fit).camera_from_part[list(self._views), 0]
        self._camera_from_carrier = camera_from_first @ invert(corrected.carrier_from_part[0])
        centre = corrected.models[0].centre
        moves = (transform(camera_from_first, centre) - corrected.centres[list(self._views), 0])[:, :2]
        self.frame_error_px = _UNSEEN_FRAMES * float(length(moves).max() / fit.pixel_mm)
        return best >= RULES.least_support

    def _near(self, camera_from_mount: Poses, proposals: Sequence[Proposal]) -> list[Placing]:
        scouts = Scouts(list(self._cues.values()), camera_from_mount @ self._mount_from_carrier)
        return [scouts.place(kind, self._models[kind], pose[None])[0] for kind, pose, _ in proposals]

    def _search(self, cache: Path | None) -> list[Proposal]:
        """What the images show unaided, with a few frames as the cameras of one capture."""
        parts = list(self._guess.parts)
        rig = [
            replace(own[-1], camera_from_world=sensor_from_first(own, own[-1]) @ pose)
            for own, pose in zip(self._views.values(), self._camera_from_carrier, strict=True)
        ]
        most = len(self._guess.kinds) + _MOST_FURTHER_FINDS
        estimator = Estimator(parts, cache=cache)
        found, carrier_from_sensor = (
            estimator.estimate(rig[: BUDGET.searched]),
            invert(np.asarray(rig[0].camera_from_world)),
        )
        return [
            Proposal(parts.index(each.part), carrier_from_sensor @ each.pose, each.confidence) for each in found[:most]
        ]
