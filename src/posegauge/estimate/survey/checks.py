"""What the joint fit says of the meshes and the lenses that it took as given."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from posegauge.estimate.survey.adjustment import Adjustment
from posegauge.estimate.survey.margins import placings, stray_mm
from posegauge.estimate.survey.options import RULES
from posegauge.estimate.survey.slips import slip_of
from posegauge.estimate.survey.stretch import stretch_mm
from posegauge.estimate.survey.unknowns import LENS
from posegauge.geometry.poses import Floats, angle_between, length, transform
from posegauge.model.survey import CarrierSurvey, LensMisfit, Placings, Surveyed


def with_fit(fit: Adjustment, entries: Sequence[Surveyed], seen: Placings) -> list[Surveyed]:
    """With the fitted poses, and with how much larger than its mesh each part looks in the photographs."""
    sized = []
    for number, (entry, pose) in enumerate(zip(entries, fit.corrected().carrier_from_part, strict=True)):
        growth = fit.growth(number)
        pixels = abs(growth) * fit.arrangement.models[number].radius / fit.pixel_mm
        fits = bool(abs(growth) <= RULES.most_growth or pixels <= RULES.most_growth_px)
        is_faint = entry.is_faint or stray_mm(fit, number) > 0
        entry = replace(entry, carrier_from_part=pose, growth=growth, fits_mesh=fits, is_faint=is_faint)
        poses = seen.camera_from_part[:, number]
        # A wrong mesh fits each few views best somewhere else, and prevents a pass anyway.
        slip = slip_of(fit, number, poses) if fits else None
        sized.append(replace(entry, stretch_mm=stretch_mm(fit, number, poses), slip=slip))
    return sized


def with_misfits(fit: Adjustment, survey: CarrierSurvey) -> CarrierSurvey:
    """With margins as much wider as an instance has slipped, or differs from its mesh. The fit follows either end."""
    placed = zip(survey.instances, fit.arrangement.models, strict=False)
    moves_mm = np.array(
        [
            max(abs(each.stretch_mm), 0 if each.fits_mesh else 2 * model.radius * abs(each.growth))
            for each, model in placed
        ]
    )
    moves_mm = np.tile(moves_mm, (len(survey.is_fitted), 1))
    for own, entry in zip(moves_mm.T, survey.instances, strict=False):
        if entry.slip and entry.slip.move_mm:
            own[entry.slip.frames] += entry.slip.move_mm
    seen, believed = (
        replace(each, margins_mm=each.margins_mm + moves_mm, spreads_mm=each.spreads_mm + moves_mm)
        for each in (survey.seen, survey.believed)
    )
    return replace(survey, seen=seen, believed=believed)


def lens_misfit(fit: Adjustment, before: Placings) -> LensMisfit | None:
    """Free the lenses, which changes the fit, and see whether one moves by more than chance."""
    fit.free_lenses()
    lenses = fit.unknowns.named(LENS).reshape(-1, 4)
    squares = [fit.values[own] @ np.linalg.solve(fit.covariance[np.ix_(own, own)], fit.values[own]) for own in lenses]
    sizes = np.array(squares) / [RULES.lens_chi_square, *[RULES.further_lens_chi_square] * (len(lenses) - 1)]
    if sizes.max() < 1:
        return None
    moves = _moves_mm(fit, before, placings(fit))
    return LensMisfit(100 * float(fit.values[lenses[np.argmax(sizes), 0]]), float(np.median(moves)))


def reaching(fit: Adjustment, given: Placings, freed: Placings) -> Placings:
    """With margins that also hold the poses under the lens that the images ask for, so that neither fails a cell."""
    turns_deg = np.degrees(angle_between(given.camera_from_part, freed.camera_from_part))
    moves_mm = _moves_mm(fit, given, freed)
    return replace(
        given,
        margins_mm=freed.margins_mm + moves_mm,
        margins_deg=freed.margins_deg + turns_deg,
        spreads_mm=freed.spreads_mm + moves_mm,
    )


def _moves_mm(fit: Adjustment, one: Placings, other: Placings) -> Floats:
    centres = np.array([model.centre for model in fit.arrangement.models])
    return length(transform(one.camera_from_part, centres) - transform(other.camera_from_part, centres))
