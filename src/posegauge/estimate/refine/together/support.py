"""How much of a fitted silhouette lies on edges that no sure part explains."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from posegauge.estimate.cues.cue import Cue
from posegauge.estimate.plain_options import APPEAL
from posegauge.estimate.refine.matches import STATE, Matcher
from posegauge.estimate.refine.together.fit import Edging
from posegauge.estimate.refine.together.seen import Piece, Placed, sightings_of
from posegauge.geometry.poses import length, transform


def own_support(cues: Sequence[Cue], own: Placed, sure: Sequence[Placed], edgings: Mapping[Hashable, Edging]) -> float:
    """From 0 to 1, beyond chance. It is halfway between the share of the free silhouette and that of the whole.

    So a part that is half hidden loses some of it, and one that mostly borrows its neighbours' edges has little.
    """
    photographs = [cue for cue in cues if cue.kind == cues[0].kind]
    pixel_mm = length(transform(own.pose, own.model.centre)) / cues[0].camera.matrix[0, 0]
    pieces: list[Piece] = []
    whole = 0
    for sighting in sightings_of(photographs, own, APPEAL.samples):
        is_silhouette = sighting.drops_px(APPEAL.beside_px) > APPEAL.drop_px
        is_free = np.isinf([sighting.reaches(sure, side * APPEAL.beside_px) for side in (-1, 1)]).all(axis=0)
        pieces += sighting.pieces(is_silhouette & is_free, APPEAL.reach_px * pixel_mm)
        whole += is_silhouette.sum()
    if not pieces:
        return 0.0
    matcher, states = Matcher([piece.evidence for piece in pieces]), np.zeros((len(pieces), STATE))
    states[:, 6] = [edgings.get(piece.group, Edging()).shift for piece in pieces]
    widths = np.where([piece.is_rim for piece in pieces], APPEAL.rim_match_px, APPEAL.match_px)
    return float(max(matcher.support(states, widths) @ matcher.counts, 0) / np.sqrt(matcher.counts.sum() * whole))
