"""A saved run as the monitor sees it: one capture of each trial, fitted by itself, on the baseline's instances."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from posegauge.evaluate.compare.moves import symmetry_of
from posegauge.evaluate.instances.matching import PAPER_GATE_MM
from posegauge.evaluate.statistics.stored_poses import CARRIER, ESTIMATE, stored_poses
from posegauge.geometry.neighbours import Tree
from posegauge.geometry.poses import Floats, Indices, Mask, Poses, invert, length
from posegauge.kinematics.chain import EVERYTHING, Chain, Links, fit_chain
from posegauge.kinematics.sightings import Shape, Sightings, first_of_each
from posegauge.model.poses import index_of
from posegauge.model.result import Result, Status
from posegauge.model.summaries import EvaluationSummary, PartReferences

FEWEST_TRIALS_TO_FIT = 5

# Normal noise is never this many times its median size, unless one axis has nearly all of it.
_JUMP_IN_MEDIANS = 6.0
# A part that is turned farther has been put down anew.
_SAME_PLACE_ANGLE = np.radians(30)
# Finer than a file is rounded, so that a run without noise still has weights.
_LEAST_NOISE_MM = 1e-4
# An axis about which a round part's turns show less than this has next to no say.
_LEAST_VISIBLE = 0.01


@dataclass(frozen=True, eq=False)
class Layout:
    """The baseline's instances. `places` are their poses on the carrier, and `shapes` go with `parts`."""

    parts: list[str]
    names: list[str]
    places: Sightings

    @classmethod
    def of(cls, references: dict[str, PartReferences]) -> "Layout":
        shapes = [
            Shape(symmetry_of(part), np.array(part["centre_mm"]), part["radius_mm"] or Shape.radius)
            for part in references.values()
        ]
        rows = [
            (kind, f"{name} {number}", instance["carrier_from_part"])
            for kind, (name, part) in enumerate(references.items())
            for number, instance in part["instances"].items()
        ]
        kinds, names, poses = zip(*rows, strict=True)
        places = Sightings(np.zeros(len(rows), dtype=np.intp), np.array(kinds), np.array(poses), shapes)
        return cls(list(references), list(names), places)

    def at(self, carrier_from_part: Poses) -> "Layout":
        return replace(self, places=self.places.with_poses(carrier_from_part))


@dataclass(frozen=True, eq=False)
class RightPoses:
    """The right poses of a run. Each link's frame is its trial, and `capture` its frame in the run.

    `captures` counts each trial's frames. `is_in_place` says whether a pose lies where its instance does.
    """

    links: Links
    held: Poses
    capture: Indices
    captures: Indices
    is_in_place: Mask
    camera_from_mount: Poses

    @classmethod
    def of(cls, result: Result[EvaluationSummary], layout: Layout, new_from_camera: Poses) -> "RightPoses":
        """`new_from_camera` takes the estimates into the baseline's camera frame."""
        errors = result.errors.with_columns(pl.col("trial").rank("dense").cast(pl.Int64) - 1)
        captures = np.bincount(errors.unique("frame_index")["trial"].to_numpy())
        right = errors.filter(pl.col("part").is_in(layout.parts), status=Status.CORRECT.value, outranked=False)
        kinds = index_of(right["part"].to_numpy(), layout.parts)
        poses, middle = new_from_camera @ stored_poses(ESTIMATE, right), stored_poses(CARRIER, right)
        seen = Sightings(right["trial"].to_numpy(), kinds, poses, layout.places.shapes)
        camera_from_mount = new_from_camera @ invert(np.array(result.summary.get("fitted_hand_eye") or np.eye(4)))
        held = seen.with_poses(invert(camera_from_mount @ middle) @ poses)
        distances, nearest = Tree(layout.places.centres, layout.places.kind).nearest(held.centres, kinds)
        is_in_place = distances[:, 0] <= np.maximum(seen.radii, PAPER_GATE_MM)
        is_in_place &= held.angles_to(layout.places.poses[nearest[:, 0]]) <= _SAME_PLACE_ANGLE
        links = Links(seen, np.zeros(len(seen), dtype=np.intp), middle, nearest[:, 0])
        return cls(links, held.poses, right["frame_index"].to_numpy(), captures, is_in_place, camera_from_mount)

    @property
    def trials_with_poses(self) -> int:
        return len(np.unique(self.links.observed.frame))

    def failures(self, instances: int) -> Floats:
        """For each trial, the share of the instances without a right pose."""
        once = first_of_each(self.capture * instances + self.links.right_index)
        found = np.bincount(self.links.observed.frame[once], minlength=len(self.captures))
        return 1 - found / (self.captures * instances)


@dataclass(frozen=True, eq=False)
class Sample:
    """`residuals` are the `links`' noise about the run's own `chain`. `jumps` are the trials of those left out."""

    links: Links
    chain: Chain
    residuals: Floats
    jumps: Indices

    @classmethod
    def of(cls, found: RightPoses, layout: Layout) -> "Sample":
        """Repeats share most of their error, so each instance counts once in a trial."""
        instances = len(layout.names)
        rows = first_of_each(found.links.observed.frame * instances + found.links.right_index, found.capture)
        links, right = found.links[rows], layout.places.poses.copy()
        right[links.right_index] = links.observed.with_poses(found.held[rows]).aligned_to(right[links.right_index])
        fit = fit_chain(links, Chain(found.camera_from_mount[None], right), EVERYTHING)
        sizes = length(fit.restored_residuals.reshape(-1, 2, 3) * _levers(links.observed)[:, ::3, None])
        is_jump = np.zeros(len(rows), dtype=bool)
        for own in links.observed.rows_by_kind.values():
            usual = np.median(sizes[own], axis=0) + _LEAST_NOISE_MM
            is_jump[own] = (sizes[own] > _JUMP_IN_MEDIANS * usual).any(axis=1)
        return cls(links[~is_jump], fit.chain, fit.restored_residuals[~is_jump], links.observed.frame[is_jump])

    @cached_property
    def trial(self) -> Indices:
        """Of each link, numbered without gaps."""
        return np.unique(self.links.observed.frame, return_inverse=True)[1]

    @property
    def trials(self) -> int:
        return int(self.trial.max()) + 1

    @cached_property
    def visible_turns(self) -> Floats:
        visible = np.empty((len(self.trial), 3, 3))
        for shape, rows in self.links.observed.each_shape():
            visible[rows] = shape.symmetry.visible_turns(self.links.observed.poses[rows])
        return visible

    @cached_property
    def variances(self) -> Floats:
        """Of each kind of part, (kinds, 6), along and about the camera's axes. NaN for a kind that was not found."""
        observed = self.links.observed
        variances = np.full((len(observed.shapes), 6), np.nan)
        for kind, rows in observed.rows_by_kind.items():
            visible = np.diagonal(self.visible_turns[rows].mean(axis=0))
            shares = np.append(np.ones(3), np.maximum(visible, _LEAST_VISIBLE))
            least = _LEAST_NOISE_MM / _levers(observed[rows[:1]])[0]
            variances[kind] = np.square(self.residuals[rows]).mean(axis=0) / shares + least**2
        return variances


def _levers(observed: Sightings) -> Floats:
    """What turns a residual into millimetres, (n, 6)."""
    return np.repeat(np.column_stack([np.ones(len(observed)), observed.radii]), 3, axis=1)
