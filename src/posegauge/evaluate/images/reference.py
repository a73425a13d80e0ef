"""Start a survey of the images from the estimates, and turn its answer into labels for every frame."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from posegauge.errors import InputError
from posegauge.evaluate.options import Options
from posegauge.evaluate.reference.measurement import Measurement, measure_against_labels
from posegauge.evaluate.run import Run
from posegauge.geometry.poses import Floats, Indices, Poses, invert, length, transform
from posegauge.kinematics.sightings import Sightings
from posegauge.model.benchmark import LEAST_VISIBLE
from posegauge.model.part import Part
from posegauge.model.poses import DERIVED_FROM, Labels, Names, natural_order
from posegauge.model.result import REFERENCE_NOISE
from posegauge.model.survey import SAME_PLACE_RADII, CarrierGuess, CarrierSurvey, Placings, Surveyed, Surveyor
from posegauge.parameters import parameter


@dataclass(frozen=True, eq=False)
class ImageReference:
    """`run` has no labels, and its parts include those that only the images showed. Kinds index `guess.parts`.

    `entries` are the survey's instances that count, the placed ones first. `guessed` has the guesses in every
    frame, where Robot Consistency puts them, and `guess_names` are their names there. `surplus` is what only the
    search found, and is not judged.
    """

    run: Run
    guess: CarrierGuess
    guessed: Sightings
    guess_names: Names
    survey: CarrierSurvey
    entries: list[Surveyed]
    expect: Mapping[str, int]
    surplus: list[Surveyed]

    def part_of(self, entry: Surveyed) -> Part:
        return self.guess.parts[entry.kind]

    @cached_property
    def placed(self) -> list[Surveyed]:
        return [entry for entry in self.entries if entry.is_placed]

    @cached_property
    def names(self) -> list[str]:
        """An instance keeps the name that it has among the estimates; the others are numbered on."""
        names = [
            self.guess_names[each.guess] if each.guess is not None and self.guess.kinds[each.guess] == each.kind else ""
            for each in self.entries
        ]
        for row, entry in enumerate(self.entries):
            taken = {name for name, other in zip(names, self.entries, strict=True) if other.kind == entry.kind}
            names[row] = names[row] or next(str(n) for n in range(len(names) + 1) if str(n) not in taken)
        return names

    @property
    def unmatched_frames(self) -> list[str]:
        return [str(self.run.frames[frame]) for frame in self.survey.unmatched]

    def title(self, entry: Surveyed) -> str:
        return f"{self.part_of(entry).name} {self.names[self.entries.index(entry)]}"

    def has_estimate(self, entry: Surveyed) -> bool:
        """Whether any estimate of its part lies in a placed instance's place. It may have given no guess."""
        part, seen = self.part_of(entry), self.run.sightings
        own = seen[seen.kind == self.run.parts.index(part)]
        places = transform(self.survey.seen.camera_from_part[own.frame, self.placed.index(entry)], part.shape.centre)
        return bool((length(own.centres - places) < SAME_PLACE_RADII * part.shape.radius).any())

    def labels(self, placings: Placings, origin: str) -> Labels:
        """Of the placed instances, frame by frame."""
        frames, count = placings.margins_mm.shape
        columns: dict[str, ArrayLike] = {
            "uncertainty_mm": np.char.mod("%.6f", placings.margins_mm.ravel()),
            "uncertainty_deg": np.char.mod("%.6f", placings.margins_deg.ravel()),
            "visible": np.char.mod("%.2f", self.survey.in_view.ravel()),
            DERIVED_FROM: [origin] * (frames * count),
        }
        return Labels(
            np.repeat(self.run.frames, count),
            [self.part_of(entry).name for entry in self.placed] * frames,
            placings.camera_from_part.reshape(-1, 4, 4),
            instances=self.names[:count] * frames,
            columns=columns,
        )

    def measure(self, *, through_hand_eye: bool) -> tuple[Run, Measurement]:
        """An instance that is out of the cameras' view is expected only where it has an estimate."""
        placings = self.survey.believed if through_hand_eye else self.survey.seen
        labels = self._all_labels(placings)
        is_shown = self._padded(self.survey.in_view, 1) >= LEAST_VISIBLE
        run = replace(self.run, labels=labels)
        measured = measure_against_labels(run)
        if not (is_kept := is_shown | (measured.estimate >= 0)).all():
            run = replace(run, labels=labels.take(is_kept))
            measured = measure_against_labels(run)
        doubt = replace(measured.doubt, spreads_mm=self._padded(placings.spreads_mm, 0)[is_kept])
        # Through the cell's own transform, the estimates share the reference's errors, which then do not add to theirs.
        extra = {} if through_hand_eye else {REFERENCE_NOISE: self._padded(placings.noises_mm, 0)[is_kept]}
        return run, replace(measured, doubt=doubt, extra=extra)

    @cached_property
    def _roll(self) -> tuple[list[str], list[str]]:
        """The part and the name of every instance, with those last that are only counted."""
        parts, names = [self.part_of(entry).name for entry in self.entries], list(self.names)
        for part, count in self.expect.items():
            lacking = count - parts.count(part)
            parts, names = parts + [part] * lacking, names + [f"unseen {number + 1}" for number in range(lacking)]
        return parts, names

    def _padded(self, values: Floats, filler: float) -> Floats:
        """From a column for each placed instance to a value for each label."""
        return np.pad(values, [(0, 0), (0, len(self._roll[0]) - len(self.placed))], constant_values=filler).ravel()

    def _all_labels(self, placings: Placings) -> Labels:
        """An instance that is not placed stays where its estimates agree, and one that is only counted is nowhere."""
        parts, names = self._roll
        unplaced = np.array([entry.guess for entry in self.entries[len(self.placed) :]], dtype=np.intp)
        frames, placed = len(self.run.frames), len(self.placed)
        poses = np.full((frames, len(parts), 4, 4), np.nan)
        poses[:, :placed] = placings.camera_from_part
        poses[:, placed : len(self.entries)] = self.guessed.poses.reshape(frames, -1, 4, 4)[:, unplaced]
        columns: dict[str, ArrayLike] = {
            "uncertainty_mm": self._padded(placings.margins_mm, 0),
            "uncertainty_deg": self._padded(placings.margins_deg, 0),
            DERIVED_FROM: [""] * (frames * len(parts)),
        }
        blank = np.broadcast_to(np.eye(4), (frames * len(parts), 4, 4))
        labels = Labels(
            np.repeat(self.run.frames, len(parts)), parts * frames, blank, instances=names * frames, columns=columns
        )
        return labels.with_poses(poses.reshape(-1, 4, 4))


def require_rig(run: Run, options: Options, is_hand_eye_given: bool) -> None:
    source = parameter("reference", "images")
    if run.robot is None:
        cause = "the robot's poses are what makes the images one rig, and there are none"
        remedy = f"Pass {parameter('robot')}, or estimates for one scene of a data set that has scene_cell.json"
        raise InputError(source, cause, remedy)
    if run.labels is not None:
        raise InputError(source, "it takes the place of labels", f"Leave out {parameter('truth')}")
    if options.is_in_base and not is_hand_eye_given:
        cause = "estimates in the base frame do not say where the camera is"
        raise InputError(source, cause, f"Pass {parameter('hand_eye')}")


def survey_run(
    run: Run, consistent: Measurement, parts: Mapping[str, Part], expect: Mapping[str, int], surveyor: Surveyor
) -> ImageReference | None:
    """`consistent` is the run's Robot Consistency. None if the estimates give no start, or the images show no part."""
    known = {**parts, **{part.name: part for part in run.parts}}
    sources = {part.source for part in run.parts if part.source}
    wanted = [
        part
        for name, part in known.items()
        if part.mesh and (part in run.parts or (expect.get(name) != 0 and part.source not in sources))
    ]
    guess, rows = _guess(run, consistent, wanted)
    if len(guess.kinds) == 0 or (survey := surveyor(guess)) is None:
        return None
    surplus = _surplus(survey.instances, wanted, expect)
    survey = survey.without(surplus)
    if not any(entry.is_placed for entry in survey.instances):
        return None
    # A guess that the images do not bear out is a false pose, if they show as many instances as there are.
    counts = np.bincount([entry.kind for entry in survey.instances if entry.is_placed], minlength=len(wanted))
    entries = [
        entry
        for entry in survey.instances
        if entry.is_placed or counts[entry.kind] < expect.get(wanted[entry.kind].name, np.inf)
    ]
    every = sorted({*run.parts, *(wanted[entry.kind] for entry in entries)}, key=lambda part: natural_order(part.name))
    assert consistent.tracks is not None
    guessed = consistent.expected[np.isin(consistent.tracks.expected.right_index, rows)]
    return ImageReference(
        replace(run, parts=every), guess, guessed, consistent.instances[rows], survey, entries, expect, surplus
    )


def _surplus(entries: Sequence[Surveyed], parts: Sequence[Part], expect: Mapping[str, int]) -> list[Surveyed]:
    """A search may take clutter for a part. So its finds are misses only up to the count, or without one if clear."""
    counts = Counter(entry.kind for entry in entries if entry.guess is not None and entry.is_placed)
    guessed = Counter(entry.kind for entry in entries if entry.guess is not None)
    surplus = []
    for entry in sorted((entry for entry in entries if entry.guess is None), key=lambda entry: -entry.support):
        count = expect.get(parts[entry.kind].name)
        # A faint find does not displace an instance that the estimates show and the images do not.
        taken = (guessed if entry.is_faint else counts)[entry.kind]
        if entry.is_faint if count is None else taken >= count:
            surplus.append(entry)
        else:
            counts[entry.kind] += 1
            guessed[entry.kind] += 1
    return surplus


def _guess(run: Run, consistent: Measurement, parts: list[Part]) -> tuple[CarrierGuess, Indices]:
    """With the instances that it holds, which are those that have a place and a mesh."""
    assert consistent.tracks is not None
    given, fitted = run.camera_from_mount, consistent.details.get("fitted_hand_eye")
    starts: list[Poses] = [*([] if given is None else [given]), *([] if fitted is None else [invert(np.array(fitted))])]
    # The first frame's pairs are the instances, in order.
    first = consistent.expected[: len(consistent.tracks.roster)]
    kinds = np.array([parts.index(part) if part in parts else -1 for part in run.parts])[first.kind]
    rows = np.flatnonzero(np.isfinite(first.poses[:, 0, 0]) & (kinds >= 0) & bool(starts))
    poses = invert(starts[0] @ run.mount_from_carrier[0]) @ first.poses[rows] if starts else first.poses[rows]
    guess = CarrierGuess(
        run.frames,
        run.mount_from_carrier,
        run.camera_on_robot,
        np.array(starts),
        given is not None,
        parts,
        kinds[rows],
        poses,
    )
    return guess, rows
