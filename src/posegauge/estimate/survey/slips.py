"""Find an instance that moved on the carrier during the run. The fit would follow most frames, and ignore the rest."""

import numpy as np

from posegauge.estimate.cues.edge_cue import EdgeCue
from posegauge.estimate.survey.adjustment import Adjustment
from posegauge.estimate.survey.options import BUDGET, RULES, SLIPS
from posegauge.estimate.survey.placing import Scouts
from posegauge.estimate.survey.resolved import ResolvedModel
from posegauge.geometry.distances.measures import mvd
from posegauge.geometry.poses import Floats, Poses
from posegauge.model.survey import Slip


def slip_of(fit: Adjustment, instance: int, camera_from_part: Poses) -> Slip | None:
    """The frames at one end of the run that show the instance elsewhere, or not at all. Each frame has a pose."""
    sights = [sight for sight in fit.sights if sight.instance == instance and not sight.is_round]
    cues = {sight.frame: sight.cues for sight in sights[::-1] if any(isinstance(cue, EdgeCue) for cue in sight.cues)}
    frames = np.array(sorted(cues))
    if len(frames) < 2 * SLIPS.fewest_frames:
        return None
    supports = fit.frame_supports(instance)[frames]
    split, is_late = _step(supports)
    # It moved at some time between the two frames that were read.
    span = range(frames[split - 1] + 1, len(camera_from_part)) if is_late else range(frames[split])
    is_weak = np.isin(frames, span)
    weak = frames[is_weak][:: int(np.ceil(is_weak.sum() / BUDGET.scouts))]

    model, kind = fit.arrangement.models[instance], int(fit.arrangement.kinds[instance])
    assert isinstance(model, ResolvedModel)
    scouts, usual = Scouts([cues[frame] for frame in weak], camera_from_part[weak]), supports[~is_weak].mean()
    still, (moved,) = scouts.at(kind, model, np.eye(4)), scouts.place(kind, model, np.eye(4)[None])
    gap_mm = float(mvd(model.mesh, moved.pose[None], still.pose[None], fit.arrangement.guess.parts[kind].symmetry)[0])
    is_shown = moved.support >= max(RULES.least_support, SLIPS.shown_share * usual)
    if is_shown and moved.leads(still, SLIPS.lead) and gap_mm > SLIPS.least_px * fit.pixel_mm:
        return Slip(span, gap_mm)
    is_gone = is_weak.mean() >= SLIPS.gone_share and supports[is_weak].mean() < RULES.unmatched_share * usual
    return Slip(span, None) if is_gone else None


def _step(supports: Floats) -> tuple[int, bool]:
    """Where a step fits them best, and whether it leads down."""
    splits = np.arange(SLIPS.fewest_frames, len(supports) - SLIPS.fewest_frames + 1)
    drops = np.cumsum(supports - supports.mean())[splits - 1] / np.sqrt(splits * (len(supports) - splits))
    best = np.abs(drops).argmax()
    return int(splits[best]), bool(drops[best] > 0)
