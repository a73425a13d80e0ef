"""Cells that differ only in how they estimate have the same images, so one reference serves them all."""

from dataclasses import replace

import numpy as np

from posegauge.geometry.poses import length, transform
from posegauge.model.survey import SAME_PLACE_RADII, CarrierGuess, CarrierSurvey, Surveyor


class SharedSurveyor:
    """It surveys anew only for a guess with an instance that no earlier survey has placed."""

    def __init__(self, surveyor: Surveyor) -> None:
        self._surveyor = surveyor
        self._earlier: list[tuple[CarrierGuess, CarrierSurvey]] = []

    def __call__(self, guess: CarrierGuess) -> CarrierSurvey | None:
        for first, earlier in self._earlier:
            if _is_same_run(first, guess) and (reused := _answering(earlier, guess)):
                return reused
        if survey := self._surveyor(guess):
            self._earlier.append((guess, survey))
        return survey


def _is_same_run(one: CarrierGuess, other: CarrierGuess) -> bool:
    names, other_names = ([part.name for part in each.parts] for each in (one, other))
    return names == other_names and np.array_equal(one.frames, other.frames)


def _answering(survey: CarrierSurvey, guess: CarrierGuess) -> CarrierSurvey | None:
    """With each of the guess's instances tied to the one in its place, whatever its part and turn, if all have one."""
    placed = [entry for entry in survey.instances if entry.is_placed]
    shapes = [part.shape for part in guess.parts]
    places = np.array([transform(entry.carrier_from_part, shapes[entry.kind].centre) for entry in placed])
    guessed = transform(guess.carrier_from_part, np.array([shapes[kind].centre for kind in guess.kinds]))
    gaps = length(guessed[:, None] - places) / [shapes[entry.kind].radius for entry in placed]
    rows = {nearest: row for row, nearest in enumerate(gaps.argmin(axis=1).tolist())}
    if len(rows) < len(guessed) or gaps.min(axis=1).max() > SAME_PLACE_RADII:
        return None
    return replace(survey, instances=[replace(entry, guess=rows.get(number)) for number, entry in enumerate(placed)])
