"""Decide what lies where on the carrier: each guess against its flips, and against what a search finds unaided."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from posegauge import progress
from posegauge.estimate.survey.options import RULES
from posegauge.estimate.survey.placing import Placing, Scouts
from posegauge.estimate.survey.resolved import ResolvedModel
from posegauge.geometry.distances.measures import mvd
from posegauge.geometry.poses import Poses, invert, length, rotation_from_vector, transform, turn_about
from posegauge.model.part import Part
from posegauge.model.survey import SAME_PLACE_RADII, Surveyed

_QUARTER_TURN = 4


class Proposal(NamedTuple):
    kind: int
    carrier_from_part: Poses
    confidence: float = 1.0


@dataclass(frozen=True, eq=False)
class _Entry:
    """`rivals` are the different placings that the winner does not clearly beat."""

    winner: Placing
    rivals: list[Placing]
    guess: int | None = None
    is_placed: bool = True
    is_sure: bool = True


class RollCall:
    """`more_scouts` gives each of some proposals scouts of its own, with more views."""

    def __init__(
        self,
        scouts: Scouts,
        more_scouts: Callable[[Sequence[Proposal]], list[Scouts]],
        parts: Sequence[Part],
        models: Sequence[ResolvedModel],
    ) -> None:
        self._scouts, self._more_scouts, self._parts, self._models = scouts, more_scouts, parts, models
        self._searches: dict[int, Part] = {}

    def take(self, guesses: Sequence[Proposal], found: Sequence[Proposal]) -> list[Surveyed]:
        """Every guess gets an entry, placed or not."""
        confidences = {
            self._place(self._scouts, kind, pose[None])[0]: confidence
            for kind, pose, confidence in progress.track(found, "Checking found part")
        }
        unaided = sorted((each for each in confidences if each.is_clear), key=_weakness)
        near_guesses = [
            self._scouts.place_thoroughly(kind, self._models[kind], pose)
            for kind, pose, _ in progress.track(guesses, "Looking for instance")
        ]
        own = [placings[0] for placings in near_guesses]

        def judged(number: int, scouts: Scouts, placings: Sequence[Placing]) -> _Entry:
            return self._judge(scouts, placings, own[:number] + own[number + 1 :], unaided)

        sure = [number for number, each in enumerate(own) if each.support >= RULES.sure_support]
        contests = {
            number: judged(number, self._scouts, near_guesses[number])
            for number in progress.track(sure, "Trying flips of instance")
        }
        unsure = [number for number in range(len(own)) if number not in contests or contests[number].rivals]
        more = self._more_scouts([guesses[number] for number in unsure])
        for number, scouts in zip(progress.track(unsure, "Looking again at instance"), more, strict=True):
            kind, pose, _ = guesses[number]
            placings = scouts.place_thoroughly(kind, self._models[kind], pose, is_faint=number not in contests)
            contests[number] = judged(number, scouts, placings)
        entries: list[_Entry] = []
        for number, entry in sorted(contests.items()):
            is_placed = entry.winner.is_seen and not self._is_among(entry.winner, _taken(entries))
            entries.append(replace(entry, guess=number, is_placed=is_placed))
        self._add_new(entries, [each for each in unaided if confidences[each] >= RULES.new_confidence])
        return [self._described(entry, guesses) for entry in entries]

    def _judge(
        self, scouts: Scouts, placings: Sequence[Placing], others: Sequence[Placing], unaided: Sequence[Placing]
    ) -> _Entry:
        """The first placing against the rest, its flips and the search's finds, but for those of other guesses."""
        own, *beside = placings
        near = [each for each in unaided if self._gap(each, own) < SAME_PLACE_RADII]
        if scouts is not self._scouts:
            models = {**dict(enumerate(self._models)), own.kind: own.model}
            near = [scouts.place(each.kind, models[each.kind], each.pose[None])[0] for each in near]
        taken = [each for each in others if each.is_seen]
        rivals = [each for each in [*near, *beside, *self._flips(scouts, own)] if not self._is_among(each, taken)]
        best = min([own, *rivals], key=_weakness)
        # The guess may have been caught by clutter that its flip escaped, so the flip is turned back.
        if not self._is_among(best, [own]):
            rivals += [each for each in self._flips(scouts, best) if not self._is_among(each, taken)]
        entry = self._contest(scouts, own, rivals)
        if scouts is self._scouts or entry.winner.is_clear or entry.winner.support < RULES.distinct_support:
            return entry
        return replace(entry, winner=scouts.with_decoys(entry.winner))

    def _add_new(self, entries: list[_Entry], found: Sequence[Placing]) -> None:
        """The search may have fitted clutter in its few frames, so what it adds must hold in more."""
        usual = np.median([each.support for each in _taken(entries)] or [0])
        least, sure = RULES.new_support * usual, max(RULES.sure_new_support * usual, RULES.sure_support)
        new = [each for each in found if each.support >= least and self._is_free(each, entries)]
        more = self._more_scouts([Proposal(each.kind, each.pose) for each in new])
        for first, scouts in zip(new, more, strict=True):
            each = self._place(scouts, first.kind, first.pose[None])[0]
            if each.is_clear and each.support >= least and self._is_free(each, entries):
                entry = self._contest(scouts, each, self._flips(scouts, each))
                if entry.winner.support >= sure:
                    self._enrol(entries, entry)
                else:
                    entries.append(replace(entry, is_sure=False))

    def _is_free(self, placing: Placing, entries: Sequence[_Entry]) -> bool:
        return all(self._gap(placing, other) >= SAME_PLACE_RADII for other in _taken(entries))

    def _place(self, scouts: Scouts, kind: int, poses: Poses) -> list[Placing]:
        return scouts.place(kind, self._models[kind], poses)

    def _flips(self, scouts: Scouts, placing: Placing) -> list[Placing]:
        """Half turns about the mesh's axes and its principal ones, and the turns that nearly map it onto itself."""
        part, model = self._searched(placing.kind), placing.model
        corners = model.mesh.vertices[model.mesh.faces].reshape(-1, 3)
        axes = np.linalg.eigh(np.cov(corners.T, aweights=np.repeat(model.mesh.areas, 3)))[1].T
        near = [each.axis * 2 * np.pi / (each.order or _QUARTER_TURN) for each in part.near_symmetries]
        vectors = np.vstack([np.pi * np.eye(3), np.pi * axes, *near, *np.negative(near)])
        turns = np.concatenate([turn_about(rotation_from_vector(vectors), model.centre), _looser_turns(part)])
        distinct = [placing]
        for pose in placing.pose @ turns:
            if not self._is_among(flip := replace(placing, pose=pose), distinct):
                distinct.append(flip)
        return scouts.place(placing.kind, model, np.array([each.pose for each in distinct[1:]])) if distinct[1:] else []

    def _searched(self, kind: int) -> Part:
        """With the near symmetries of its mesh, which a declared symmetry does not list."""
        if kind not in self._searches:
            part = self._parts[kind]
            is_searched = part.symmetry_source == "mesh"
            self._searches[kind] = part if is_searched else Part.from_mesh(part.name, self._models[kind].mesh)
        return self._searches[kind]

    def _contest(self, scouts: Scouts, guessed: Placing, rivals: Sequence[Placing]) -> _Entry:
        every = sorted([guessed, *rivals], key=_weakness)
        winner = next(each for each in every if each is guessed or self._is_among(each, [guessed]))
        for each in every:
            is_rival = each.is_clear and not self._is_among(each, [winner])
            if is_rival and _beats(scouts, each, winner, each.leads(winner, RULES.overruling_lead)):
                winner = each
        others = (each for each in every if not self._is_among(each, [winner]))
        unbeaten = [
            each
            for each in others
            if not _beats(scouts, winner, each, winner.leads(each, RULES.clear_lead) or winner.leads_narrowly(each))
        ]
        return _Entry(winner, unbeaten)

    def _enrol(self, entries: list[_Entry], new: _Entry) -> None:
        """It takes the place of the nearest guess that the images did not bear out: one of its kind, or right there."""
        gaps = {
            row: self._gap(new.winner, each.winner)
            for row, each in enumerate(entries)
            if not each.is_placed
            and (each.winner.kind == new.winner.kind or self._gap(new.winner, each.winner) < SAME_PLACE_RADII)
        }
        if gaps:
            row = min(gaps, key=gaps.__getitem__)
            entries[row] = replace(new, guess=entries[row].guess)
        else:
            entries.append(new)

    def _described(self, entry: _Entry, guesses: Sequence[Proposal]) -> Surveyed:
        winner, rival = entry.winner, next(iter(entry.rivals), None)
        if not entry.is_placed and entry.guess is not None:
            kind, pose, _ = guesses[entry.guess]
            return Surveyed(kind, pose, entry.guess, winner.support)
        other = None if rival is None else Surveyed(rival.kind, rival.pose, None, rival.support)
        is_one_kind = all(each.kind == winner.kind for each in entry.rivals)
        return Surveyed(
            winner.kind,
            winner.pose,
            entry.guess,
            winner.support,
            is_placed=True,
            is_faint=not (winner.is_clear and entry.is_sure),
            rival=other,
            rival_moves=tuple(invert(winner.pose) @ each.pose for each in entry.rivals) if is_one_kind else (),
        )

    def _gap(self, one: Placing, other: Placing) -> float:
        """Between their centres, in radii of the larger."""
        first, second = self._models[one.kind], self._models[other.kind]
        gap = length(transform(one.pose, first.centre) - transform(other.pose, second.centre))
        return float(gap / max(first.radius, second.radius))

    def _is_among(self, one: Placing, others: Sequence[Placing]) -> bool:
        model, symmetry = self._models[one.kind], self._parts[one.kind].exact.symmetry
        poses = np.array([each.pose for each in others if each.kind == one.kind and self._gap(one, each) < 1])
        if len(poses) == 0:
            return False
        gaps = mvd(model.mesh, np.broadcast_to(one.pose, poses.shape), poses, symmetry)
        return bool(gaps.min() < max(RULES.same_radii * model.radius, RULES.same_px * self._scouts.pixel_mm(one)))


def _beats(scouts: Scouts, one: Placing, other: Placing, leads: bool) -> bool:
    """Faint detail, such as a countersink, lowers the support of the pose that shows it.

    So in a near tie the edges that are seen decide first, and a lead counts only if the two differ in more than that.
    """
    if min(one.support, other.support) <= RULES.near_tie * max(one.support, other.support):
        return leads
    if shown := scouts.by_features(one, other):
        return shown is one
    move, within_mm = invert(one.pose) @ other.pose, RULES.twin_px * scouts.pixel_mm(one)
    return leads and not (one.kind == other.kind and one.model.maps_onto_itself(move, within_mm))


def _looser_turns(part: Part) -> Poses:
    """A few of the turns under which the part is symmetric only loosely."""
    symmetry = part.loosest.symmetry
    spins = turn_about(rotation_from_vector(symmetry.axes.reshape(-1, 3) * 2 * np.pi / _QUARTER_TURN), symmetry.point)
    turns = np.concatenate([symmetry.branches[1 : 2 * _QUARTER_TURN], spins])
    return turns[:0] if part.loosest is part.exact else turns


def _taken(entries: Sequence[_Entry]) -> list[Placing]:
    return [entry.winner for entry in entries if entry.is_placed]


def _weakness(placing: Placing) -> float:
    return -placing.support
