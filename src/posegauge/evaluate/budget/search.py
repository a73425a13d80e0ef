"""Find the sources that a run supports, together with its noise and the parts' anchors."""

from dataclasses import replace

import numpy as np

from posegauge.evaluate.budget.design import Design
from posegauge.evaluate.budget.fitting import SUSPECT_GAIN, Columns, Fit, Fitter, Sources
from posegauge.evaluate.budget.noise import measure_noise
from posegauge.geometry.poses import Floats, length, rotate
from posegauge.kinematics.error_terms import scale_terms, sum_of, warp_terms
from posegauge.model.budget import Source

_MOST_ROUNDS = 3
# An anchor 150 mm from its part's centre takes up to four moves.
_MOST_ANCHOR_MOVES = 4
# As a share of the volume's longest side. A warp is linear over a move this short.
_LAST_ANCHOR_MOVE = 0.03
# One sigma, as a share of the part's radius.
_USUAL_ANCHOR_MOVE = 0.5
_OF_CAMERA = Sources({Source.SCALE, Source.WARP})
_ANCHOR_MOVES = "anchor_moves"


def find_sources(design: Design) -> tuple[Fitter, Sources, Fit]:
    """The likeliest sources with their fitter, and the fit of the hand-eye transform alone.

    The sources that are found lower the noise, under which weaker ones may show. So do the suspects, since in a short
    run a drift or an arm's error first passes for noise that the parts in a frame share.
    """
    columns = Columns(design)
    fitter = Fitter(columns, measure_noise(design, design.first_residuals))
    plain, before, sources = fitter.fit(Sources()), Sources(), fitter.likeliest(Sources())
    for _ in range(_MOST_ROUNDS):
        suspects = fitter.suspects(sources) | design.suspects
        if suspects ^ before <= {Source.HAND_EYE} and design.suspects <= sources:
            break
        fitter = Fitter(columns, measure_noise(design, fitter.fit(suspects).held_out))
        before, sources = suspects, fitter.likeliest(sources)
    for _ in range(_MOST_ANCHOR_MOVES):
        if (anchored := _with_better_anchors(fitter, sources)) is None:
            break
        move = length(anchored.design.anchors - fitter.design.anchors).max()
        fitter = anchored
        if move < _LAST_ANCHOR_MOVE * np.ptp(design.volume_mm, axis=0).max():
            break
    return fitter, fitter.likeliest(sources), plain


def _with_better_anchors(fitter: Fitter, sources: Sources) -> Fitter | None:
    """After one Gauss-Newton step of the anchors, or None if the data do not call for it.

    An estimator rests on the features that it sees, and their middle need not be the mesh's. A part that turns then
    carries that point through the warp.
    """
    if not sources & _OF_CAMERA:
        return None
    design, fit = fitter.design, fitter.fit(sources)
    # Groups that explain nothing would only cost time.
    live = {*design.drift_at_end, *(name for name, values in fit.coefficients.items() if values.any())}
    terms = {
        source: {name: each for name, each in groups.items() if name in live} for source, groups in design.terms.items()
    }
    directions = _anchor_directions(design)
    terms[max(sources & _OF_CAMERA)][_ANCHOR_MOVES] = _anchor_terms(design, fit, directions)
    freed = Fitter(Columns(replace(design, terms=terms)), fitter.noise)
    gain = freed.evidence(sources).log_likelihood - fitter.evidence(sources).log_likelihood
    if gain < SUSPECT_GAIN:
        return None
    fit = freed.fit(sources)
    moves = np.vecmat(fit.coefficients[_ANCHOR_MOVES].reshape(-1, 3), directions)
    # Under a scale error a wrong anchor becomes a bias in the part, which no motion shows. So a long move needs more.
    usual = _USUAL_ANCHOR_MOVE * np.array([shape.radius for shape in design.references.shapes])
    if gain < SUSPECT_GAIN + np.square(length(moves) / usual).max() / 2:
        return None
    moved = design.anchored_at(design.anchors + moves)
    return Fitter(Columns(moved), measure_noise(moved, fit.held_out))


def _anchor_directions(design: Design) -> Floats:
    """(kinds, 3, 3): a millimetre along each axis of the mesh, less what the part's symmetry rules out."""
    return np.array(
        [
            [shape.symmetry.fixed_point_near(shape.centre + axis) - shape.centre for axis in np.eye(3)]
            for shape in design.references.shapes
        ]
    )


def _anchor_terms(design: Design, fit: Fit, directions: Floats) -> Floats:
    """What a move of each kind's anchor along each of its directions does to the fitted scale error and warp."""

    def steps_at(places: Floats) -> Floats:
        return sum_of(
            scale_terms(places) | warp_terms(places, design.volume_mm, is_coarse=design.is_glance), fit.coefficients
        )

    poses, kind = design.references.poses, design.references.kind
    here, terms = steps_at(design.places), np.zeros((len(kind), 6, len(directions), 3))
    for axis in range(3):
        terms[np.arange(len(kind)), :, kind, axis] = (
            steps_at(design.places + rotate(poses, directions[kind, axis])) - here
        )
    return design.from_anchors @ terms.reshape(len(kind), 6, -1)
