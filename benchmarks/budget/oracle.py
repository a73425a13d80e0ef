"""The best correction that a run allows: a fit that is told the cell's causes, their formulas and their usual sizes."""

from copy import copy
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from budget.cells import NOISE_DEG, TABLE_ERRORS, pose

# One sigma of the faults as `Cell` draws them. The parts' places are all but free.
_HAND_EYE = np.repeat([np.radians(0.033), 0.88], 3)
_PLACE = np.repeat([0.01, 10.0], 3)
_SCALE, _BOWL_MM, _SADDLE, _DRIFT_MM, _ARM = 0.0023, 1.9, 0.23, 0.88, 1.1
_WARM_UP, _LOG_WARM_UP_SIGMA = 0.5, 0.45
_BACKLASH_DEG, _BACKLASH_SIGMA_DEG = 0.011, 0.007
_ROUNDS, _STEP, _MOST_VALUES = 2, 1e-3, 1000


def corrected_by_oracle(cell, first, second):
    """The `second` capture, less the faults that the `first` one shows. It is that of a cell without faults."""
    count = len(_guess(cell, np.zeros(_MOST_VALUES))[1])
    values, noise = np.zeros(count), np.append(cell.noise_mm, np.full(3, np.radians(NOISE_DEG)))

    def misfits(values):
        seen = _guess(cell, values)[0].without_noise(first.joints, first.elapsed)[1]
        return (_steps(first.estimates, seen) / noise).ravel()

    for _ in range(_ROUNDS):
        left = misfits(values)
        slopes = np.array([left - misfits(values + step) for step in _STEP * np.eye(count)]) / _STEP
        values = np.linalg.solve(slopes @ slopes.T + np.eye(count), slopes @ (left + values @ slopes))
    seen = _guess(cell, values)[0].without_noise(second.joints, second.elapsed)[1]
    return without_faults(cell, second, seen)


def without_faults(cell, capture, seen):
    """The capture of a perfect cell with the believed hand-eye transform, and the errors that `seen` leaves."""
    moved = np.linalg.inv(capture.logged) if cell.is_wrist else capture.logged
    poses, steps = np.linalg.inv(cell.believed) @ moved[:, None] @ cell.layout, _steps(capture.estimates, seen)
    poses[..., :3, 3] += steps[..., :3]
    poses[..., :3, :3] = pose(steps[..., 3:])[..., :3, :3] @ poses[..., :3, :3]
    return replace(capture, estimates=poses)


def _steps(poses, origins):
    turns = Rotation.from_matrix((poses[..., :3, :3] @ origins[..., :3, :3].mT).reshape(-1, 3, 3)).as_rotvec()
    return np.concatenate([(poses - origins)[..., :3, 3], turns.reshape(*poses.shape[:-2], 3)], axis=-1)


def _guess(cell, values):
    """The cell whose faults are these many sigmas, and the values that it took."""
    guess, taken = copy(cell), []

    def take(cause, sigmas):
        if cause is not None and cause not in cell.causes:
            return np.zeros(np.shape(sigmas))
        taken.extend(values[len(taken) : len(taken) + np.size(sigmas)])
        return np.reshape(taken[-np.size(sigmas) :], np.shape(sigmas)) * sigmas

    guess.layout = cell.layout @ pose(*np.split(take(None, np.tile(_PLACE, (len(cell.layout), 1))), 2, axis=1))
    guess.hand_eye = cell.believed @ pose(*np.split(take("hand_eye", _HAND_EYE), 2))
    guess.scale, guess.bowl_mm, guess.saddle = take("scale", _SCALE), take("warp", _BOWL_MM), take("warp", _SADDLE)
    guess.drift_mm = take("drift", np.full(3, _DRIFT_MM))
    guess.warm_up = _WARM_UP * np.exp(take("drift", _LOG_WARM_UP_SIGMA))
    nominal = np.c_[cell.table, np.zeros(len(cell.table))]
    guess.true_table = nominal + take("robot", _ARM * (cell.true_table != nominal) * TABLE_ERRORS)
    guess.backlash_deg = _BACKLASH_DEG * ("robot" in cell.causes)
    guess.backlash_deg += take("robot", np.full(len(nominal), _BACKLASH_SIGMA_DEG))
    return guess, taken
