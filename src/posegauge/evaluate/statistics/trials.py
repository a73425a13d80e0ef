"""Which frames are different situations. The others repeat a trial, and add no independent evidence."""

import numpy as np

from posegauge.evaluate.run import Run
from posegauge.geometry.poses import Indices, are_known
from posegauge.kinematics.repeats import first_occurrences
from posegauge.kinematics.sightings import Shape, Sightings, rows_by_value


def trials_of(run: Run, references: Sightings, is_labelled: bool) -> Indices:
    """Each frame's trial, by the robot's poses or, without a log, by the parts' own."""
    if run.robot is None:
        return _by_parts(references, len(run.frames))
    if not is_labelled:
        return run.robot_trials
    # Labels may show that the parts stood still while the robot moved.
    plain = [Shape(centre=shape.centre) for shape in references.shapes]
    by_labels = _by_parts(references.with_shapes(plain), len(run.frames))
    return by_labels if 2 * by_labels.max() < run.robot_trials.max() else run.robot_trials


def _by_parts(references: Sightings, frame_count: int) -> Indices:
    """A frame repeats an earlier one if most instances of some part lie as they did there, as in an emptying bin."""
    known = references[are_known(references.poses)]
    earlier = np.arange(frame_count)
    for shape, rows in known.each_shape():
        frames = known.frame[rows]
        first_frames = frames[first_occurrences(known.poses[rows], shape.symmetry, shape.centre)]
        is_repeat = first_frames < frames
        is_repeated = 2 * np.bincount(frames, is_repeat) > np.bincount(frames)
        some = np.flatnonzero(is_repeat & is_repeated[frames])
        for frame, own in rows_by_value(frames[some]).items():
            # Parts that each match another frame by chance, as balls do, make a new situation together.
            sources, votes = np.unique(first_frames[some[own]], return_counts=True)
            if 2 * votes.max() >= len(own):
                earlier[frame] = min(earlier[frame], sources[votes.argmax()])
    while not np.array_equal(earlier, earlier[earlier]):
        earlier = earlier[earlier]
    return np.unique(earlier, return_inverse=True)[1]
