"""Consistency without a robot: three or more parts on one rigid carrier fix its pose in each frame."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from posegauge import progress
from posegauge.errors import InputError
from posegauge.evaluate.instances.registration import CarrierMap
from posegauge.evaluate.instances.tracking import Motion, group, track
from posegauge.evaluate.reference.measurement import Measurement, measure_tracks, paper_mvd
from posegauge.evaluate.run import Run
from posegauge.kinematics.chain import RIGID, Chain
from posegauge.kinematics.sightings import Sightings, rows_by_value
from posegauge.model.result import Basis
from posegauge.parameters import parameter
from posegauge.wording import counted

FEWEST_PARTS, MOST_PARTS = 3, 300

_TRIED_LAYOUTS, _TRIAL_FRAMES = 8, 10
_PASSES = 3


def most_parts_at_once(run: Run) -> int:
    return int(np.bincount(run.sightings.frame[run.is_shortlisted], minlength=1).max())


def first_layout(views: list[Sightings], tried: int = _TRIED_LAYOUTS) -> CarrierMap:
    """The frame, among the fullest, that explains a few others best."""
    random = np.random.default_rng(0)
    shuffled = [views[index] for index in random.permutation(len(views))]
    fullest = sorted(shuffled, key=lambda view: -len(view))[:tried]

    def support(layout: CarrierMap, own: Sightings) -> float:
        others = [view for view in shuffled if view is not own][:_TRIAL_FRAMES]
        return sum(layout.register(view)[1] for view in others)

    return max(((CarrierMap(view), view) for view in fullest), key=lambda pair: support(*pair))[0]


def views_of(run: Run, sightings: Sightings) -> list[Sightings]:
    """Each frame's shortlisted estimates, the top-scored first."""
    rows = np.flatnonzero(run.is_shortlisted)
    rows = rows[np.argsort(-run.scores[rows], kind="stable")]
    return [sightings[rows[some]] for some in rows_by_value(sightings.frame[rows]).values()]


def require_carrier(run: Run) -> None:
    most, source = most_parts_at_once(run), run.estimates.source
    if most < FEWEST_PARTS or len(run.frames) < 2:
        cause = (
            f"{counted(len(run.frames), 'frame')} with at most {counted(most, 'part')} cannot show an error "
            "without a robot log or labels"
        )
        references = f"{parameter('robot')} or {parameter('truth')}"
        remedy = f"Pass {references}, or record three or more parts on one rigid carrier in several frames"
        raise InputError(source, cause, remedy)
    if most > MOST_PARTS:
        cause = f"a frame has {most} estimates, past the limit of {MOST_PARTS} for a run without a robot log"
        raise InputError(source, cause, f"Pass {parameter('robot')}, or drop low scores")


def measure_on_carrier(run: Run, expect: Mapping[str, int]) -> Measurement:
    require_carrier(run)
    frames, views = len(run.frames), views_of(run, run.sightings)
    identities = np.tile(np.eye(4), (frames, 1, 1))
    layout, chain = first_layout(views), Chain(identities, np.empty((0, 4, 4)))
    support = np.zeros(frames)
    for _ in range(_PASSES):
        left = chain.left.copy()
        for view in progress.track(views, "Placing the carrier in frame"):
            frame = view.frame[0]
            guess = left[frame] if support[frame] else None
            # A pose that explains nearly every estimate needs no second search.
            if support[frame] < 0.75 * len(view):
                left[frame], support[frame] = layout.register(view, guess)
        motion = Motion(np.arange(frames), identities, support > 0, RIGID, fewest_in_frame=2)
        clusters, chain = group(run, motion, replace(chain, left=left), rounds=2)
        if len(clusters) < 2:
            break
        kinds = np.array([cluster.kind for cluster in clusters])
        layout = CarrierMap(Sightings(0 * kinds, kinds, chain.right, run.sightings.shapes))

    tracks = track(run, motion, clusters, chain, expect)
    if len(tracks.roster) < FEWEST_PARTS:
        tracks = track(run, motion, clusters, chain, {**_usual_counts(run.only_shortlist()), **expect})
    if tracks.fit is None:
        return measure_tracks(run, tracks, Basis.CARRIER, tracks.references, np.empty((0, 4, 4)))
    measured = measure_tracks(run, tracks, Basis.CARRIER, tracks.references, tracks.fit.restored_poses)
    return replace(measured, extra={"paper_mvd_mm": paper_mvd(run, tracks, tracks.fit.chain.left)})


def _usual_counts(run: Run) -> dict[str, int]:
    """When too few parts move together, the others are either badly estimated or not there at all."""
    counts = {
        run.parts[kind].name: int(np.quantile(np.bincount(run.sightings.frame[rows], minlength=len(run.frames)), 0.75))
        for kind, rows in run.sightings.rows_by_kind.items()
    }
    if sum(counts.values()) < FEWEST_PARTS:
        cause = f"most frames show fewer than the {FEWEST_PARTS} parts that fix a carrier"
        remedy = f"Pass {parameter('robot')} or {parameter('truth')}, or add parts to the carrier"
        raise InputError(run.estimates.source, cause, remedy)
    return counts
