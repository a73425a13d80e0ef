"""The budgets of the real robot logs, and what their corrections do to frames that took no part in any fit."""

from contextlib import suppress

import numpy as np

import posegauge as pg

_FOLDS = 6


def report(folder):
    files = pg.CellFiles(folder / "estimates.csv", parts=folder / "parts", robot=folder / "robot.csv")
    options = pg.Options(camera_on_robot=folder.name.startswith("wrist"))
    budget = pg.evaluate_files(files, options=options).summary["budget"]
    named = ", ".join(f"{each['source']} {budget[each['source']]['removes_mm']:.2f}" for each in budget["remedies"])
    line = f"{folder.name}: {named or 'nothing'}; {budget['refitted_add_mm']:.2f} to {budget['remaining_add_mm']:.2f}"
    calibrated, corrected = np.mean(list(_withheld(folder, options)), axis=0)
    return f"{line}; withheld {calibrated:.2f} to {corrected:.2f}"


def _withheld(folder, options):
    """For each frame, its ADD after `calibrate` alone and after the correction, both fitted to the other folds."""
    estimates, robot = pg.read_estimates(folder / "estimates.csv"), pg.read_robot_log(folder / "robot.csv")
    assert np.array_equal(estimates.frames, robot.frames)
    (part,) = pg.read_parts(folder / "parts", estimates.parts[:1]).values()
    seen, logged = estimates.camera_from_part, robot.base_from_gripper
    for fold in range(_FOLDS):
        is_fitted = np.arange(len(robot)) % _FOLDS != fold
        rows = np.flatnonzero(is_fitted)
        hand_eye = pg.calibrate_hand_eye(seen[rows], logged[rows], camera_on_robot=options.camera_on_robot)
        plain = [_held(*each, hand_eye.mount_from_camera, options) for each in zip(seen, logged, strict=True)]
        correction = pg.evaluate_poses(
            estimates.take(rows), [part], robot=robot.take(rows), hand_eye=hand_eye.mount_from_camera, options=options
        ).correction
        corrected = plain if correction is None else list(_corrected(seen, robot, part, correction, options))
        errors = [
            pg.add(part.mesh, poses[~is_fitted], pg.frechet_mean(poses[is_fitted]))
            for poses in np.array([plain, corrected])
        ]
        yield from np.transpose(errors)


def _corrected(seen, robot, part, correction, options):
    """What the correction refuses stays as it is."""
    joints = np.array([cells.astype(float) for cells in robot.columns.values()]).reshape(-1, len(robot)).T
    directions = np.zeros(joints.shape[1])
    for row, (estimate, gripper) in enumerate(zip(seen, robot.base_from_gripper, strict=True)):
        move = joints[row] - joints[max(row - 1, 0)]
        directions = np.where(move != 0, move, directions)
        with suppress(pg.InputError):
            estimate = correction.correct_estimate(estimate, part.name)
        with suppress(pg.InputError):
            gripper = correction.true_gripper_pose(gripper, joints[row], directions)
        yield _held(estimate, gripper, correction.mount_from_camera, options)


def _held(camera_from_part, base_from_gripper, mount_from_camera, options):
    carrier_from_mount = base_from_gripper if options.camera_on_robot else np.linalg.inv(base_from_gripper)
    return carrier_from_mount @ mount_from_camera @ camera_from_part
