"""Test a proposed symmetry against a mesh's tessellation, and measure how well one holds."""

from dataclasses import dataclass

import numpy as np

from posegauge.geometry.poses import (
    Floats,
    Indices,
    Poses,
    invert,
    nudge,
    rotate,
    rotation_from_vector,
    transform,
    turn_about,
)
from posegauge.geometry.symmetry import Symmetry
from posegauge.geometry.tessellation import Bands, Landings, Tessellation

# A proposed axis is taken to be off by at most this share of the diameter.
REACH_OF_DIAMETER = 0.01
_FITTED_PROBES, _WORST_PROBES = 128, 32
_MOST_FITS, _FIT_ROUNDS, _STEPS_A_ROUND = 4, 8, 12
_STRAY_SHARE, _PERSISTENT_SHARE = 0.02, 0.3
# No shift helps if more than this share of the probes land far from any face like their own.
_LOST_SHARE = 0.1
# The fit aims for this inner share of each band, so that it ends inside it.
_AIM = 0.92
# Beside a probe outside its band, one inside holds the axis back this much.
_INSIDE_WEIGHT = 0.01
_STEP_LENGTHS = 0.5 ** np.arange(10)
# A round of fitting that leaves more than this share of the misses has stalled.
_STALLED = 0.8
_PASSES = 2
_MOVES_FOR_WORST = 24


@dataclass(frozen=True)
class Check:
    """`symmetry` is the proposal, moved to where it fits best. `misfits` are probes that miss, worst first."""

    symmetry: Symmetry
    misfits: Indices

    @property
    def holds(self) -> bool:
        return len(self.misfits) == 0


def check(symmetry: Symmetry, bands: Bands, suspects: Indices | None = None) -> Check:
    """`suspects` are probes that are likely to tell. The fit uses them from the start."""
    mesh = bands.tessellation
    probes = np.arange(_FITTED_PROBES)
    if suspects is not None:
        probes = np.concatenate([probes, np.resize(suspects[:_WORST_PROBES], _WORST_PROBES)])
    everywhere = np.tile(np.arange(len(mesh.probes)), 1 if symmetry.order == 2 else _PASSES)
    moves = members(symmetry, len(probes))
    for _ in range(_MOST_FITS):
        shift, excess = _fitted(bands, moves, probes)
        symmetry, moves = symmetry.moved(shift), shift @ moves @ invert(shift)
        if len(missed := _telling_misses(symmetry, bands, probes, excess)):
            return Check(symmetry, probes[missed])
        all_moves = members(symmetry, len(everywhere))
        missed = _telling_misses(symmetry, bands, everywhere, bands.excess(all_moves, everywhere))
        if len(missed) == 0:
            break
        probes, moves = np.concatenate([probes, everywhere[missed]]), np.concatenate([moves, all_moves[missed]])
    return Check(symmetry, everywhere[missed])


def deviation_mm(symmetry: Symmetry, mesh: Tessellation) -> float:
    """The farthest that a member carries a probe from the mesh."""
    if symmetry.order == 1:
        return 0.0
    distances = mesh.distances(transform(members(symmetry, len(mesh.probes)), mesh.probes))
    worst = np.repeat(mesh.probes[np.argsort(-distances)[:_WORST_PROBES]], _MOVES_FOR_WORST, axis=0)
    return float(max(distances.max(), mesh.distances(transform(members(symmetry, len(worst)), worst)).max()))


def members(symmetry: Symmetry, count: int) -> Poses:
    """Members other than the identity, drawn with a fixed seed."""
    random = np.random.default_rng(0)
    if symmetry.order:
        return symmetry.branches[random.integers(1, symmetry.order, count)]
    vectors = random.uniform(-np.pi, np.pi, (count, len(symmetry.axes))) @ symmetry.axes
    # The flips alone generate a group that has any.
    return symmetry.branches[-1] @ turn_about(rotation_from_vector(vectors), symmetry.point)


def _telling_misses(symmetry: Symmetry, bands: Bands, probes: Indices, excess: Floats) -> Indices:
    """The rows that miss, worst first, unless they are few and look like faces whose sag was underestimated.

    A probe on a real feature misses under at least half of a group's members, wherever else it lands.
    """
    rows = np.argsort(-excess, kind="stable")[: np.count_nonzero(excess)]
    if len(rows) == 0 or len(rows) > _STRAY_SHARE * len(probes):
        return rows[:_WORST_PROBES]
    again = np.repeat(probes[rows], _MOVES_FOR_WORST)
    misses = bands.excess(members(symmetry, len(again)), again).reshape(len(rows), -1) > 0
    return rows[misses.mean(axis=1) > _PERSISTENT_SHARE][:_WORST_PROBES]


def _fitted(bands: Bands, moves: Poses, probes: Indices) -> tuple[Poses, Floats]:
    """The shift of the moves' axes that brings the probes into their bands, and by how much each still misses."""
    mesh = bands.tessellation
    reach = REACH_OF_DIAMETER * mesh.diameter
    shift, shifted = np.eye(4), moves
    excess = bands.excess(moves, probes)
    best, least = shift, np.inf
    for _ in range(_FIT_ROUNDS if excess.any() else 0):
        landings = bands.land(shifted, probes, reach)
        total = landings.excess.sum()
        has_stalled = total > _STALLED * least
        if total < least:
            best, least, excess = shift, total, landings.excess
        if total == 0 or has_stalled or np.mean(~landings.found) > _LOST_SHARE:
            break
        shift = _step(mesh, shifted, mesh.probes[probes], landings) @ shift
        shifted = shift @ moves @ invert(shift)
    return best, excess


def _step(mesh: Tessellation, moves: Poses, points: Floats, landings: Landings) -> Poses:
    """Point-to-plane least squares, in which a probe inside its band has no residual."""

    def jacobian(at: Floats, normals: Floats) -> Floats:
        return np.hstack([normals, np.cross(at - mesh.centroid, normals) / mesh.diameter])

    # Shifting the axes by s turns a move m into s m s^-1.
    slopes = jacobian(transform(moves, points), landings.normals)
    slopes -= jacobian(points, rotate(invert(moves), landings.normals))
    aims, step = _AIM * landings.half_widths - mesh.precision / 2, np.zeros(6)

    def residuals(steps: Floats) -> Floats:
        gaps = landings.gaps + steps @ slopes.T
        return gaps - np.clip(gaps, -aims, aims)

    for _ in range(_STEPS_A_ROUND):
        missing = residuals(step)
        if np.abs(missing).max() < mesh.precision / 4:
            break
        weights = np.where(missing == 0, _INSIDE_WEIGHT, 1)
        newton = np.linalg.lstsq(slopes * weights[:, None], missing, rcond=1e-4)[0]
        trials = step - _STEP_LENGTHS[:, None] * newton
        step = trials[np.square(residuals(trials)).sum(axis=1).argmin()]
    return nudge(step / np.repeat([1, mesh.diameter], 3), mesh.centroid)
