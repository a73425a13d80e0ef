"""Who is on the carrier: the instances found, reconciled with the user's instance names and counts."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from posegauge import limits
from posegauge.errors import InputError
from posegauge.evaluate.finding import Finding
from posegauge.evaluate.grouping import Cluster
from posegauge.evaluate.run import Run
from posegauge.geometry.poses import Indices, Mask, Poses
from posegauge.model.poses import Names, natural_order
from posegauge.wording import counted

_NO_NAME = ("", "-1", "None", "nan")


@dataclass(frozen=True, eq=False)
class Roster:
    """An instance that could not be placed on the carrier has the identity for a pose.

    `claimed` gives, for each estimate, the instance that the user's `instance` column names, or -1.
    """

    kinds: Indices
    names: Names
    carrier_from_part: Poses
    is_placed: Mask
    claimed: Indices
    findings: list[Finding]

    def __len__(self) -> int:
        return len(self.kinds)


class _Entry(NamedTuple):
    kind: int
    name: str
    cluster: Cluster | None


def make_roster(run: Run, clusters: list[Cluster], expect: Mapping[str, int]) -> Roster:
    findings = []
    entries = _named_by_user(run, clusters)
    is_named = entries is not None
    if entries is None:
        entries = [_Entry(cluster.kind, "", cluster) for cluster in clusters]
        if run.estimates.instances is not None:
            text = "The `instance` column does not follow the physical parts, so they were grouped by position."
            findings.append(Finding("instance_column_ignored", text))
    roster: list[_Entry] = []
    for kind, part in enumerate(run.parts):
        own = [entry for entry in entries if entry.kind == kind]
        count = expect.get(part.name, max(len(own), _fewest(run, kind, bool(own))))
        if surplus := sum(entry.cluster is not None for entry in own[count:]):
            text = (
                f"{part.name}: {counted(surplus, 'more instance')} than the {count} expected moved with the "
                "carrier. Their estimates count as false positives."
            )
            findings.append(Finding("surplus_instances", text, {"part": part.name, "count": surplus}))
        roster += _with_names(own[:count] + [_Entry(kind, "", None)] * (count - len(own)))
    if len(roster) * len(run.frames) > limits.INSTANCE_FRAME_PAIRS:
        cause = f"{len(roster)} instances in {len(run.frames)} frames pass the limit of 2 million pairs"
        raise InputError(run.estimates.source, cause, "Evaluate fewer frames at a time")

    claimed = np.full(len(run.estimates), -1, dtype=np.intp)
    if is_named and run.estimates.instances is not None:
        numbers = {(entry.kind, entry.name): number for number, entry in enumerate(roster)}
        keys = zip(run.sightings.kind.tolist(), run.estimates.instances, strict=True)
        claimed[:] = [numbers.get(key, -1) for key in keys]
    return Roster(
        np.array([entry.kind for entry in roster], dtype=np.intp),
        np.array([entry.name for entry in roster], dtype=object),
        np.array([entry.cluster.pose if entry.cluster else np.eye(4) for entry in roster]).reshape(-1, 4, 4),
        np.array([entry.cluster is not None for entry in roster], dtype=bool),
        claimed,
        findings,
    )


def _named_by_user(run: Run, clusters: list[Cluster]) -> list[_Entry] | None:
    """The user's instances, if their names stay with the physical parts from frame to frame."""
    names = run.estimates.instances
    if names is None:
        return None
    placed: dict[tuple[int, str], Cluster] = {}
    nameless, agreeing, total = [], 0, 0
    for cluster in clusters:
        votes = Counter(name for name in names[cluster.rows] if name not in _NO_NAME)
        if not votes:
            nameless.append(_Entry(cluster.kind, "", cluster))
            continue
        name, count = votes.most_common(1)[0]
        holder = placed.setdefault((cluster.kind, name), cluster)
        if holder is not cluster and 2 * len(holder.frames & cluster.frames) > len(cluster.frames):
            return None
        agreeing, total = agreeing + count, total + votes.total()
    if agreeing < 0.85 * total:
        return None
    is_stray = np.ones(len(names), dtype=bool)
    for cluster in clusters:
        is_stray[cluster.rows] = False
    strays = Counter(zip(run.sightings.kind[is_stray].tolist(), names[is_stray], strict=True))
    unplaced = [_Entry(*key, None) for key, _ in strays.most_common() if key not in placed and key[1] not in _NO_NAME]
    return [_Entry(*key, cluster) for key, cluster in placed.items()] + nameless + unplaced


def _fewest(run: Run, kind: int, is_found: bool) -> int:
    """A part is never dropped: labels, or else its usual number of estimates, say how many there are."""
    frames = run.labelled.frame[run.labelled.kind == kind] if run.labels else np.zeros(0, dtype=np.intp)
    if len(frames) or is_found:
        return int(np.bincount(frames, minlength=1).max())
    counts = np.bincount(run.sightings.frame[run.sightings.kind == kind])
    return int(np.median(counts[counts > 0])) if counts.any() else 0


def _with_names(entries: list[_Entry]) -> list[_Entry]:
    """Number the nameless by their place on the carrier, which is the same from run to run."""
    taken = {entry.name for entry in entries}
    numbers = (str(number) for number in range(2 * len(entries)) if str(number) not in taken)
    entries = sorted(entries, key=lambda entry: entry.cluster.centre @ (1, 0.37, 0.11) if entry.cluster else np.inf)
    named = [entry._replace(name=entry.name or next(numbers)) for entry in entries]
    return sorted(named, key=lambda entry: natural_order(entry.name))
