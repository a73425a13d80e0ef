"""Test a proposed symmetry against a mesh's tessellation, and measure how well one holds."""

from dataclasses import dataclass

import numpy as np

from posegauge.geometry.neighbours import Tree
from posegauge.geometry.poses import (
    Floats,
    Indices,
    Poses,
    frame_along,
    invert,
    nudge,
    rotate,
    rotation_from_vector,
    transform,
    turn_about,
)
from posegauge.geometry.symmetry.bands import Bands, Landings
from posegauge.geometry.symmetry.group import Symmetry
from posegauge.geometry.symmetry.probed_mesh import ProbedMesh

# A proposed axis is taken to be off by at most this share of the diameter.
REACH_OF_DIAMETER = 0.01
_FITTED_PROBES, _WORST_PROBES = 128, 32
_MOST_FITS, _FIT_ROUNDS, _STEPS_A_ROUND = 8, 8, 12
# Where under the first share of the probes miss, one counts only if it misses again in the second share of new moves.
_STRAY_SHARE, _PERSISTENT_SHARE = 0.02, 0.3
# No shift helps if more than this share of the probes land far from any face like their own.
_LOST_SHARE = 0.1
# The fit aims for this inner share of each band, so that it ends inside it.
_AIM = 0.92
# Beside a probe outside its band, one inside holds the axis back this much.
_INSIDE_WEIGHT = 0.1
_STEP_LENGTHS = 0.5 ** np.arange(10)
# A round of fitting that leaves more than this share of the misses has stalled. A second such round ends the fit.
_STALLED = 0.8
_CENTRING_REACH_OF_DIAMETER, _CENTRING_ROUNDS = 0.03, 8
_PASSES = 2
_MOVES_FOR_WORST = 24


@dataclass(frozen=True)
class SymmetryCheck:
    """`symmetry` is the proposal, moved to where it fits best. `misfits` are probes that miss, worst first."""

    symmetry: Symmetry
    misfits: Indices

    @property
    def holds(self) -> bool:
        return len(self.misfits) == 0


def check(symmetry: Symmetry, bands: Bands, suspects: Indices | None = None) -> SymmetryCheck:
    """`suspects` are probes that are likely to tell. The fit uses them from the start."""
    mesh = bands.mesh
    probes = np.arange(_FITTED_PROBES)
    if suspects is not None:
        probes = np.concatenate([probes, np.resize(suspects[:_WORST_PROBES], _WORST_PROBES)])
    everywhere = np.tile(np.arange(len(mesh.probes)), 1 if symmetry.order == 2 else _PASSES)
    moves = members(symmetry, len(probes))
    for _ in range(_MOST_FITS):
        shift, excess = _fitted(bands, moves, probes)
        if not np.array_equal(shift, np.eye(4)):
            symmetry, moves = symmetry.moved(shift), shift @ moves @ invert(shift)
        if len(missed := _telling_misses(symmetry, bands, probes, excess)):
            return SymmetryCheck(symmetry, probes[missed])
        all_moves = _trial_moves(symmetry, mesh, everywhere)
        missed = _telling_misses(symmetry, bands, everywhere, bands.misses(all_moves, everywhere).astype(float))
        if len(missed) == 0:
            break
        probes, moves = np.concatenate([probes, everywhere[missed]]), np.concatenate([moves, all_moves[missed]])
    return SymmetryCheck(symmetry, everywhere[missed])


def centred(symmetry: Symmetry, bands: Bands) -> Symmetry:
    """A symmetry that only nearly holds, moved to where most of the surface's area agrees with it."""
    mesh = bands.mesh
    probes, reach = mesh.probes_by_area, _CENTRING_REACH_OF_DIAMETER * mesh.diameter
    for _ in range(_CENTRING_ROUNDS):
        moves = members(symmetry, len(probes))
        landings = bands.land(moves, probes, reach)
        # With these weights the fit is like a median, which the features do not move.
        trust = (landings.excess < reach) / np.sqrt(1 + landings.excess / mesh.precision)
        shift = _step(mesh, moves, mesh.probes[probes], landings, trust)
        symmetry = symmetry.moved(shift)
        if np.abs(transform(shift, mesh.probes) - mesh.probes).max() < mesh.precision:
            break
    return symmetry


def deviation_mm(symmetry: Symmetry, mesh: ProbedMesh) -> float:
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


def _trial_moves(symmetry: Symmetry, mesh: ProbedMesh, probes: Indices) -> Poses:
    """A member for each probe. A round part's flips carry corners onto corners, where the bands are narrowest."""
    moves = members(symmetry, len(probes))
    if len(symmetry.axes) != 1 or len(symmetry.branches) == 1:
        return moves

    def profile_and_azimuths(points: Floats) -> tuple[Floats, Floats]:
        along, x, y = ((points - symmetry.point) @ frame_along(symmetry.axes[0])).T
        return np.column_stack([along, np.hypot(x, y)]), np.arctan2(y, x)

    rows = np.flatnonzero(probes % 2 == 0)[::2]
    targets, wanted = profile_and_azimuths(mesh.probes[::2])
    landed, azimuths = profile_and_azimuths(transform(moves[rows], mesh.probes[probes[rows]]))
    moves[rows] = symmetry.turn(wanted[Tree(targets).nearest(landed)[1][:, 0]] - azimuths) @ moves[rows]
    return moves


def _telling_misses(symmetry: Symmetry, bands: Bands, probes: Indices, excess: Floats) -> Indices:
    """The rows that miss, worst first, unless they are few and look like faces whose sag was underestimated.

    A probe on a real feature misses under at least half of a group's members, wherever else it lands.
    """
    rows = np.argsort(-excess, kind="stable")[: np.count_nonzero(excess)]
    if len(rows) == 0 or len(rows) > _STRAY_SHARE * len(probes):
        return rows[:_WORST_PROBES]
    again = np.repeat(probes[rows], _MOVES_FOR_WORST)
    misses = bands.misses(_trial_moves(symmetry, bands.mesh, again), again).reshape(len(rows), -1)
    return rows[misses.mean(axis=1) > _PERSISTENT_SHARE][:_WORST_PROBES]


def _fitted(bands: Bands, moves: Poses, probes: Indices) -> tuple[Poses, Floats]:
    """The shift of the moves' axes that brings the probes into their bands, and by how much each still misses."""
    mesh = bands.mesh
    reach = REACH_OF_DIAMETER * mesh.diameter
    shift, shifted = np.eye(4), moves
    best, least, stalls = shift, np.inf, 0
    for _ in range(_FIT_ROUNDS):
        landings = bands.land(shifted, probes, reach)
        total = landings.excess.sum()
        stalls += total > _STALLED * least
        if total < least:
            best, least, excess = shift, total, landings.excess
        if total == 0 or stalls > 1 or np.mean(landings.excess == reach) > _LOST_SHARE:
            break
        # A tight band is known best, so a miss of a wide one must not drag the axes out of it.
        trust = np.sqrt(landings.half_widths.min() / landings.half_widths)
        shift = _step(mesh, shifted, mesh.probes[probes], landings, trust) @ shift
        shifted = shift @ moves @ invert(shift)
    return best, excess


def _step(mesh: ProbedMesh, moves: Poses, points: Floats, landings: Landings, trust: Floats) -> Poses:
    """Point-to-plane least squares, in which a probe inside its band has no residual."""

    def jacobian(at: Floats, normals: Floats) -> Floats:
        return np.hstack([normals, np.cross(at - mesh.centroid, normals) / mesh.diameter])

    # Shifting the axes by s turns a move m into s m s^-1.
    slopes = jacobian(transform(moves, points), landings.normals)
    slopes -= jacobian(points, rotate(invert(moves), landings.normals))
    aims, step = _AIM * landings.half_widths - mesh.precision / 2, np.zeros(6)

    def residuals(steps: Floats) -> Floats:
        gaps = landings.gaps + steps @ slopes.T
        return trust * (gaps - np.clip(gaps, -aims, aims))

    for _ in range(_STEPS_A_ROUND):
        missing = residuals(step)
        if np.all(np.abs(missing) <= trust * mesh.precision / 8):
            break
        weights = trust * np.where(missing == 0, _INSIDE_WEIGHT, 1)
        newton = np.linalg.lstsq(slopes * weights[:, None], missing, rcond=1e-4)[0]
        trials = step - _STEP_LENGTHS[:, None] * newton
        step = trials[np.square(residuals(trials)).sum(axis=1).argmin()]
    return nudge(step / np.repeat([1, mesh.diameter], 3), mesh.centroid)
