"""Alternate between grouping estimates and fitting the chain that explains them, until both hold still."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from posegauge.evaluate.instances.branches import on_likeliest_branches
from posegauge.evaluate.instances.grouping import Cluster, find_instances
from posegauge.evaluate.instances.matching import Matching, match
from posegauge.evaluate.instances.roster import Roster, make_roster
from posegauge.evaluate.run import Run
from posegauge.geometry.poses import Indices, Mask, Poses, invert, transform
from posegauge.kinematics.chain import Chain, ChainFit, Links, fit_chain
from posegauge.kinematics.sightings import Sightings

_MOST_ROUNDS = 5


@dataclass(frozen=True, eq=False)
class Motion:
    """How each frame enters the chain. In a frame that is not `is_posed` the carrier's pose is unknown."""

    left_index: Indices
    middle: Poses
    is_posed: Mask
    free: Mask
    fewest_in_frame: int = 1

    def links(self, observed: Sightings, instances: Indices) -> Links:
        return Links(observed, self.left_index[observed.frame], self.middle[observed.frame], instances)


@dataclass(frozen=True, eq=False)
class Tracks:
    """`expected` has every instance in every frame, frame by frame; `fit` rests on its rows `linked`."""

    roster: Roster
    expected: Links
    references: Poses
    matches: Matching
    linked: Indices
    fit: ChainFit | None


def group(run: Run, motion: Motion, chain: Chain, rounds: int = _MOST_ROUNDS) -> tuple[list[Cluster], Chain]:
    """The instances, and the chain with one right end for each."""
    rows = np.flatnonzero(motion.is_posed[run.sightings.frame] & run.is_shortlisted)
    seen, grouped = run.sightings[rows], 0
    for _ in range(rounds):
        unscaled = seen.poses.copy()
        unscaled[:, :3, 3] -= transform(seen.poses, seen.local_centres) * chain.range_scale / (1 + chain.range_scale)
        carrier_from_camera = invert(chain.left[motion.left_index] @ motion.middle)
        clusters = find_instances(run, seen.with_poses(carrier_from_camera[seen.frame] @ unscaled), rows)
        chain = replace(chain, right=np.array([cluster.pose for cluster in clusters]).reshape(-1, 4, 4))
        if not clusters:
            break
        members = np.concatenate([cluster.rows for cluster in clusters])
        instances = np.repeat(np.arange(len(clusters)), [len(cluster.rows) for cluster in clusters])
        chain = fit_chain(motion.links(run.sightings[members], instances), chain, motion.free, 6).chain
        clusters = [replace(cluster, pose=pose) for cluster, pose in zip(clusters, chain.right, strict=True)]
        if len(members) == len(seen) or 0 <= len(members) - grouped <= 0.01 * len(members):
            break
        grouped = len(members)
    return clusters, chain


def track(run: Run, motion: Motion, clusters: list[Cluster], chain: Chain, expect: Mapping[str, int]) -> Tracks:
    """Match at the gate and fit to the correct poses, so that no wrong pose moves the reference."""
    roster = make_roster(run, clusters, expect)
    tracks = _settled(run, run.sightings, motion, roster, replace(chain, right=roster.carrier_from_part))
    if tracks.fit is None or not run.has_looser_symmetry.any():
        return tracks
    poses, shapes = on_likeliest_branches(run, tracks.fit)
    return _settled(run, run.sightings.with_shapes(shapes), motion, roster, replace(tracks.fit.chain, right=poses))


def _settled(run: Run, seen: Sightings, motion: Motion, roster: Roster, chain: Chain) -> Tracks:
    frame, instance = np.divmod(np.arange(len(run.frames) * len(roster)), max(len(roster), 1))
    blank = np.broadcast_to(np.eye(4), (len(frame), 4, 4))
    expected = motion.links(Sightings(frame, roster.kinds[instance], blank, seen.shapes), instance)
    is_known = motion.is_posed[frame] & roster.is_placed[instance]
    fit, linked = None, np.zeros(0, dtype=np.intp)
    for round_ in range(_MOST_ROUNDS + 1):
        references = np.where(is_known[:, None, None], expected.predict(chain), np.nan)
        matches = match(run, seen, run.scores, expected.observed.with_poses(references))
        correct = _confirmed(np.flatnonzero(matches.is_correct), frame, instance, motion.fewest_in_frame)
        if len(correct) == 0:
            fit, linked = None, correct
        if np.array_equal(correct, linked) or round_ == _MOST_ROUNDS:
            break
        linked, rows = correct, matches.estimate[correct]
        fit = fit_chain(motion.links(seen[rows], instance[linked]), chain, motion.free)
        chain, settled = fit.chain, matches
    if fit is not None and round_ == _MOST_ROUNDS:
        matches = settled
    return Tracks(roster, expected, references, matches, linked, fit)


def _confirmed(pairs: Indices, frame: Indices, instance: Indices, fewest_in_frame: int) -> Indices:
    """Drop the correct poses that only agree with themselves: the sole one of an instance, or of a carrier pose."""
    while True:
        is_confirmed = np.bincount(instance[pairs])[instance[pairs]] >= 2
        is_confirmed &= np.bincount(frame[pairs])[frame[pairs]] >= fewest_in_frame
        if is_confirmed.all():
            return pairs
        pairs = pairs[is_confirmed]
