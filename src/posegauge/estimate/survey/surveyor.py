"""From a guess and a run's images to every instance's pose in every frame."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from posegauge import progress
from posegauge.errors import InputError
from posegauge.estimate.parts.outlines import solid_mesh
from posegauge.estimate.survey.adjustment import Adjustment, sights_of
from posegauge.estimate.survey.checks import lens_misfit, reaching, with_fit, with_misfits
from posegauge.estimate.survey.margins import placings
from posegauge.estimate.survey.options import BUDGET, RULES
from posegauge.estimate.survey.resolved import ResolvedModel
from posegauge.estimate.survey.scouting import Scouting
from posegauge.estimate.survey.unknowns import Arrangement
from posegauge.estimate.survey.views import (
    Sight,
    first_with_images,
    frame_cues,
    loaded,
    sensor_from_first,
    spread_frames,
)
from posegauge.geometry.poses import Floats, Indices, invert, transform
from posegauge.model.capture import View
from posegauge.model.survey import CarrierGuess, CarrierSurvey
from posegauge.parameters import parameter
from posegauge.wording import counted, some_of

_FEWEST_FRAMES = 3
# How far off the poses may be as a round of the fit starts.
_WIDE_ERROR_PX, _LEAST_ERROR_PX = 3.0, 1.2
_PROBES = 64
# Most images may be the wrong ones, so the usual support is this quantile of the frames'.
_BETTER_FRAMES = 0.8


class ImageSurveyor:
    """The `reference` of `evaluate_poses` and `make_labels` that rests on the run's own images.

    `views_of` gives the views of any of the `frames`, which are those that have images. The first view is the
    estimates' camera. The slow share of preparing the parts is kept in the folder `cache`, if one is given.
    """

    def __init__(
        self,
        frames: Collection[str],
        views_of: Callable[[str], Sequence[View]],
        cache: str | PathLike[str] | None = None,
    ) -> None:
        self._frames, self._views_of, self._cache = frames, views_of, None if cache is None else Path(cache)

    def __call__(self, guess: CarrierGuess) -> CarrierSurvey | None:
        known = self._with_images(guess)
        models = [ResolvedModel(solid_mesh(part), part.symmetry) for part in guess.parts]
        rig = self._views_of(guess.frames[known[0]])
        given = guess.cameras_from_mount[0]
        chosen, scouted = _choose(Arrangement(guess, given, models, guess.kinds, guess.carrier_from_part), known, rig)
        scouting = Scouting(guess, models, scouted, lambda frame: self._first_views(guess.frames[frame]))
        entries = scouting.roll_call(self._cache)
        start, frame_error_px = scouting.camera_from_mount, scouting.frame_error_px
        del scouting
        if not (placed := [entry for entry in entries if entry.is_placed]):
            self._refuse_shifted_images(guess, models, scouted)
            return None

        kinds, poses = zip(*((entry.kind, entry.carrier_from_part) for entry in placed), strict=True)
        cues = (
            (frame, frame_cues(loaded(self._views_of(guess.frames[frame]))))
            for frame in progress.track(chosen, "Reading frame")
        )
        arrangement = Arrangement(guess, start, models, kinds, np.array(poses))
        # Wide matches draw a faint instance onto the clutter beside it, so they serve only where the cameras need them.
        is_wide = frame_error_px > _LEAST_ERROR_PX or len(rig) > 1
        fit = _edge_fit(arrangement, sights_of(arrangement, cues), is_wide)
        if unmatched := _unmatched(fit, chosen, rig):
            fit = _edge_fit(arrangement, [sight for sight in fit.sights if sight.frame not in unmatched], is_wide)
        fit.polish()
        corrected, seen, given_from_start = fit.corrected(), placings(fit), given @ invert(start)
        survey = CarrierSurvey(
            instances=[*with_fit(fit, placed, seen), *(entry for entry in entries if not entry.is_placed)],
            seen=seen,
            believed=placings(fit, given_from_start),
            camera_from_mount=corrected.camera_from_mount,
            in_view=_in_view(corrected, rig),
            is_fitted=np.isin(np.arange(len(guess.frames)), fit.frame),
            robot_scatter=fit.robot_scatter(),
            unmatched=unmatched,
            view_corrections=fit.view_corrections(),
        )
        # This changes the fit, so it comes last.
        if lens := lens_misfit(fit, seen):
            believed = reaching(fit, survey.believed, placings(fit, given_from_start))
            survey = replace(survey, seen=reaching(fit, seen, placings(fit)), believed=believed, lens=lens)
        return with_misfits(fit, survey)

    def _first_views(self, frame: str) -> list[View]:
        return loaded(first_with_images(self._views_of(frame)))

    def _refuse_shifted_images(self, guess: CarrierGuess, models: Sequence[ResolvedModel], frames: list[int]) -> None:
        """Images that are counted from 1 beside a log that is counted from 0 show nothing, and so do late ones."""
        for shift, which in ((1, "before"), (-1, "after")):
            names = {frame - shift: name for frame, name in enumerate(guess.frames) if name in self._frames}
            own = [frame for frame in frames if frame in names][: BUDGET.scouts]
            views = {frame: self._first_views(names[frame]) for frame in own}
            if len(own) >= _FEWEST_FRAMES and Scouting(guess, models, own, views.__getitem__).aim_at_guesses():
                cause = f"each shows the robot's pose of the frame {which} its own"
                example = f"the image of frame {names[own[0]]} is that of frame {guess.frames[own[0]]}"
                raise InputError(parameter("images"), cause, f"Number them anew: {example}")

    def _with_images(self, guess: CarrierGuess) -> Indices:
        known = np.flatnonzero([name in self._frames for name in guess.frames])
        if len(known) < _FEWEST_FRAMES:
            cause = f"the run has images of {counted(len(known), 'frame')}, and needs at least {_FEWEST_FRAMES}"
            remedy = f"Its frames are {some_of(list(guess.frames))}, and the images' {some_of(list(self._frames))}"
            raise InputError(parameter("images"), cause, remedy)
        return known


def _edge_fit(start: Arrangement, sights: Sequence[Sight], is_wide: bool) -> Adjustment:
    fit = Adjustment(start, sights)
    if is_wide:
        fit.fit(_WIDE_ERROR_PX)
    fit.fit(_LEAST_ERROR_PX)
    return fit


def _unmatched(fit: Adjustment, read: Sequence[int], rig: Sequence[View]) -> tuple[int, ...]:
    """The frames that should show a part and do not, if enough others are left."""
    supports, shown = fit.frame_supports()[read], _in_view(fit.arrangement, rig)[read].max(axis=1)
    is_matched = supports >= RULES.unmatched_share * np.quantile(supports, _BETTER_FRAMES)
    frames = np.array(read)[~is_matched & (shown == 1)]
    return tuple(sorted(frames.tolist())) if is_matched.sum() >= _FEWEST_FRAMES else ()


def _choose(start: Arrangement, known: Indices, rig: Sequence[View]) -> tuple[list[int], list[int]]:
    """The frames to fit, and the same in the order for scouting, with those first that show the most parts."""
    count = int(np.clip(BUDGET.most_views // len(rig), BUDGET.fewest_frames, BUDGET.most_frames))
    middle = transform(invert(start.camera_from_carrier[0]), start.centres[0].mean(axis=0))
    chosen = known[spread_frames(start.camera_from_carrier[known], middle, count)]
    shown = _in_view(start, rig)[chosen].mean(axis=1)
    return chosen.tolist(), chosen[np.argsort(shown < np.median(shown), kind="stable")].tolist()


def _in_view(placed: Arrangement, rig: Sequence[View]) -> Floats:
    """The largest share of each instance's vertices in any one image. An image of unknown size holds all."""
    shares = np.zeros(placed.centres.shape[:2])
    for number, model in enumerate(placed.models):
        probes = model.mesh.vertices[:: len(model.mesh.vertices) // _PROBES + 1]
        for view in rig:
            points = transform(sensor_from_first(rig, view) @ placed.camera_from_part[:, number, None], probes)
            pixels, size = view.camera.project(points), [view.camera.width, view.camera.height]
            is_inside = ((pixels >= 0) & (pixels < size)).all(axis=-1) & (points[..., 2] > 0)
            shares[:, number] = np.maximum(shares[:, number], is_inside.mean(axis=1) if view.camera.width else 1)
    return shares
