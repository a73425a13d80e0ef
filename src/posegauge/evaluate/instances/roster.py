"""Who is on the carrier: the instances found, reconciled with the user's instance names and counts."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from posegauge import limits
from posegauge.errors import InputError
from posegauge.evaluate.instances.grouping import Cluster
from posegauge.evaluate.run import Run
from posegauge.geometry.poses import Indices, Mask, Poses
from posegauge.model.finding import Finding
from posegauge.model.poses import Names, natural_order
from posegauge.parameters import parameter
from posegauge.wording import counted

_NO_NAME = ("", "-1", "None", "nan")
# Without a count, as shares of the sightings of the best-seen instance: below the first it is a few false poses that
# agree, and below the second it may be.
_STRAY_SHARE, _DOUBTFUL_SHARE = 0.025, 0.25
# A surplus instance could be the real one if it is seen this often beside those that count.
_RIVAL_SIGHTINGS = 0.8
# An instance that scores under this share of what the others do looks like a steady false pose.
_WEAK_SCORE = 0.5
_NEARLY_ALL = 0.99
# The user's names follow the physical parts if this share of the estimates carries its cluster's usual one.
_STEADY_NAMES = 0.85
# Instances are numbered along a direction that no grid of parts is square to.
_NUMBERED_ALONG = (1, 0.37, 0.11)


@dataclass(frozen=True, eq=False)
class Roster:
    """An instance that could not be placed on the carrier has the identity for a pose.

    `claimed` gives, for each estimate, the instance that the user's `instance` column names, or -1.
    A doubtful instance is seen so rarely that, without a count, it may not exist.
    `is_rival` marks the estimates of instances beyond the count, which only that count tells from real ones.
    """

    kinds: Indices
    names: Names
    carrier_from_part: Poses
    is_placed: Mask
    is_doubtful: Mask
    claimed: Indices
    is_rival: Mask
    findings: list[Finding]

    def __len__(self) -> int:
        return len(self.kinds)


class _Member(NamedTuple):
    kind: int
    name: str
    cluster: Cluster | None
    sightings: int = 0


def make_roster(run: Run, clusters: list[Cluster], expect: Mapping[str, int]) -> Roster:
    findings = []
    entries = _named_by_user(run, clusters)
    is_named = entries is not None
    if entries is None:
        entries = [_Member(cluster.kind, "", cluster, len(cluster.frames)) for cluster in clusters]
        if run.estimates.instances is not None:
            text = "The `instance` column does not follow the physical parts, so they were grouped by position."
            findings.append(Finding("instance_column_ignored", text))
    roster: list[_Member] = []
    is_doubtful, is_rival = [], np.zeros(len(run.estimates), dtype=bool)
    most = max((entry.sightings for entry in entries), default=0)
    for kind, part in enumerate(run.parts):
        own = [entry for entry in entries if entry.kind == kind]
        if part.name in expect:
            own, surplus = _as_counted(run, own, expect[part.name])
            rivals = _rivals(run, own, surplus)
            findings += _on_surplus(part.name, len(own), len(surplus), is_unclear=bool(rivals))
            for rival in () if run.most_labels[kind] else rivals:
                is_rival[rival.rows] = not _outscores(run, rival, own)
            if run.most_labels[kind] < len(own):
                findings += _on_weak(run, part.name, own)
            least = expect[part.name]
        else:
            least = int(run.most_labels[kind])
            own, strays = _without_strays(run, kind, own, least, most)
            findings += _on_strays(part.name, strays)
        own = _with_names(own + [_Member(kind, "", None)] * (least - len(own)))
        is_doubtful += [len(own) > least and entry.sightings < _DOUBTFUL_SHARE * most for entry in own]
        roster += own
    if len(roster) * len(run.frames) > limits.INSTANCE_FRAME_PAIRS:
        cause = f"{len(roster)} instances in {len(run.frames)} frames pass the limit of 2 million pairs"
        raise InputError(run.estimates.source, cause, "Evaluate fewer frames at a time")

    return Roster(
        np.array([entry.kind for entry in roster], dtype=np.intp),
        np.array([entry.name for entry in roster], dtype=object),
        np.array([entry.cluster.pose if entry.cluster else np.eye(4) for entry in roster]).reshape(-1, 4, 4),
        np.array([entry.cluster is not None for entry in roster], dtype=bool),
        np.array(is_doubtful, dtype=bool),
        _claimed(run, roster) if is_named else np.full(len(run.estimates), -1, dtype=np.intp),
        is_rival,
        findings,
    )


def _claimed(run: Run, roster: list[_Member]) -> Indices:
    assert run.estimates.instances is not None
    numbers = {(entry.kind, entry.name): number for number, entry in enumerate(roster)}
    keys = zip(run.sightings.kind.tolist(), run.estimates.instances, strict=True)
    return np.array([numbers.get(key, -1) for key in keys], dtype=np.intp)


def _named_by_user(run: Run, clusters: list[Cluster]) -> list[_Member] | None:
    """The user's instances, if their names stay with the physical parts from frame to frame."""
    names = run.estimates.instances
    if names is None:
        return None
    placed: dict[tuple[int, str], Cluster] = {}
    nameless, agreeing, total = [], 0, 0
    for cluster in clusters:
        votes = Counter(name for name in names[cluster.rows] if name not in _NO_NAME)
        if not votes:
            nameless.append(_Member(cluster.kind, "", cluster, len(cluster.frames)))
            continue
        name, count = votes.most_common(1)[0]
        holder = placed.setdefault((cluster.kind, name), cluster)
        if holder is not cluster and 2 * len(holder.frames & cluster.frames) > len(cluster.frames):
            return None
        agreeing, total = agreeing + count, total + votes.total()
    if agreeing < _STEADY_NAMES * total:
        return None
    is_stray = run.is_shortlisted.copy()
    for cluster in clusters:
        is_stray[cluster.rows] = False
    strays = Counter(zip(run.sightings.kind[is_stray].tolist(), names[is_stray], strict=True))
    unplaced = [
        _Member(*key, None, count)
        for key, count in strays.most_common()
        if key not in placed and key[1] not in _NO_NAME
    ]
    return [_Member(*key, cluster, len(cluster.frames)) for key, cluster in placed.items()] + nameless + unplaced


def _as_counted(run: Run, entries: list[_Member], count: int) -> tuple[list[_Member], list[_Member]]:
    """The instances that count, and the rest. Among those that are seen equally often, the odd score goes."""
    if 0 < count < len(entries):
        often = _RIVAL_SIGHTINGS * entries[count - 1].sightings
        rivals = [entry for entry in entries if entry.cluster and entry.sightings >= often]
        if len(rivals) > count:
            usual = np.quantile([_score(run, entry) for entry in rivals], 0.5, method="higher")
            rivals.sort(key=lambda entry: abs(_score(run, entry) - usual))
            entries = rivals + [entry for entry in entries if all(entry is not rival for rival in rivals)]
    return entries[:count], [entry for entry in entries[count:] if entry.cluster]


def _rivals(run: Run, kept: list[_Member], surplus: list[_Member]) -> list[Cluster]:
    """The surplus instances that are as steady as those that count, and score about as well."""
    placed = [entry for entry in kept if entry.cluster]
    if not placed or not surplus:
        return []
    sightings, score = min(each.sightings for each in placed), min(_score(run, each) for each in placed)
    steady = [entry for entry in surplus if entry.sightings >= _RIVAL_SIGHTINGS * sightings]
    return [entry.cluster for entry in steady if entry.cluster and not _is_weak(_score(run, entry), score)]


def _outscores(run: Run, rival: Cluster, kept: list[_Member]) -> bool:
    """Whether its usual score is above nearly all of theirs, so that the robot would go for it first."""
    scores = np.concatenate([run.scores[entry.cluster.rows] for entry in kept if entry.cluster])
    return bool(np.median(run.scores[rival.rows]) > np.quantile(scores, _NEARLY_ALL))


def _on_surplus(part: str, expected: int, surplus: int, *, is_unclear: bool) -> list[Finding]:
    if not surplus:
        return []
    text = (
        f"{part}: {counted(surplus, 'more instance')} than the {expected} expected moved with the "
        "carrier. Their estimates count as false positives."
    )
    if is_unclear:
        text += " They are as steady as the others, so nothing shows which are real."
        text += f" Check {parameter('expect')}, or give {parameter('truth')}."
    return [Finding("surplus_instances", text, {"part": part, "count": surplus}, is_unclear, (part,))]


def _on_weak(run: Run, part: str, kept: list[_Member]) -> list[Finding]:
    """A steady false pose can fill the place of an instance that is never detected."""
    scores = [_score(run, entry) for entry in kept if entry.cluster]
    if not scores or not _is_weak(min(scores), float(np.quantile(scores, 0.5, method="higher"))):
        return []
    text = (
        f"{part}: one instance scores under half as well as the others. It may be a steady false pose that stands in "
        f"for one that is never detected. Labels of one frame ({parameter('truth')}) settle it."
    )
    return [Finding("weak_instance", text, {"part": part}, True, (part,))]


def _is_weak(score: float, usual: float) -> bool:
    return 0 <= score < _WEAK_SCORE * usual


def _score(run: Run, entry: _Member) -> float:
    assert entry.cluster is not None
    return float(np.median(run.scores[entry.cluster.rows]))


def _without_strays(run: Run, kind: int, entries: list[_Member], least: int, most: int) -> tuple[list[_Member], int]:
    """The instances of a part with no count, and how many are too rare. If none was found, its estimates count them."""
    if not entries and not least:
        counts = np.bincount(run.sightings.frame[run.is_shortlisted & (run.sightings.kind == kind)])
        usual = int(np.median(counts[counts > 0])) if counts.any() else 0
        entries = [_Member(kind, "", None, int(np.count_nonzero(counts)))] * usual
    kept = entries[:least] + [entry for entry in entries[least:] if entry.sightings >= _STRAY_SHARE * most]
    return kept, len(entries) - len(kept)


def _on_strays(part: str, count: int) -> list[Finding]:
    text = (
        f"{part}: {counted(count, 'possible instance')} showed in too few frames to tell from false poses, "
        f"and counted as such. {parameter('expect')} settles it."
    )
    return [Finding("rare_instances", text, {"part": part, "count": count})] if count else []


def _with_names(entries: list[_Member]) -> list[_Member]:
    """Number the nameless by their place on the carrier, which is the same from run to run."""
    taken = {entry.name for entry in entries}
    numbers = (str(number) for number in range(2 * len(entries)) if str(number) not in taken)
    entries = sorted(entries, key=lambda one: one.cluster.centre @ _NUMBERED_ALONG if one.cluster else np.inf)
    named = [entry._replace(name=entry.name or next(numbers)) for entry in entries]
    return sorted(named, key=lambda entry: natural_order(entry.name))
