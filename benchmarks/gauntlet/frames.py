"""What happens in a cell, frame by frame: where the parts are, and what the estimator says."""

from dataclasses import dataclass, fields, replace

import numpy as np

from .shapes import Shape

NOTHING = -1  # The instance that a false pose belongs to


@dataclass
class Estimates:
    frame: np.ndarray
    part: np.ndarray
    instance: np.ndarray
    camera_from_part: np.ndarray
    score: np.ndarray
    is_blunder: np.ndarray  # A flip, a ghost or the like, which has no place in the mean error

    def __len__(self):
        return len(self.frame)

    def __getitem__(self, rows):
        return Estimates(*(getattr(self, column.name)[rows].copy() for column in fields(self)))

    def joined(self, other):
        names = [column.name for column in fields(self)]
        return Estimates(*(np.concatenate([getattr(self, name), getattr(other, name)]) for name in names))


@dataclass
class Frames:
    shapes: tuple[Shape, ...]
    part_of: np.ndarray  # (instances,)
    camera_from_carrier: np.ndarray  # (frames, 4, 4)
    camera_from_part: np.ndarray  # (frames, instances, 4, 4): the truth
    phase: np.ndarray  # (frames,): the time, from 0 to 1
    estimates: Estimates

    def __len__(self):
        return len(self.phase)

    @property
    def sizes(self):
        """The size of the part in each estimate."""
        return np.array([shape.size for shape in self.shapes])[self.estimates.part]

    def take(self, chosen):
        """These frames in this order, with repeats."""
        rows = [np.flatnonzero(self.estimates.frame == frame) for frame in chosen]
        estimates = self.estimates[np.concatenate(rows)]
        estimates.frame = np.repeat(np.arange(len(chosen)), [len(found) for found in rows])
        return replace(
            self,
            camera_from_carrier=self.camera_from_carrier[chosen],
            camera_from_part=self.camera_from_part[chosen],
            phase=self.phase[chosen],
            estimates=estimates,
        )


def flawless(shapes, part_of, camera_from_carrier, carrier_from_part, random):
    """Frames with one exact, well-scored estimate of every instance."""
    truth = camera_from_carrier[:, None] @ carrier_from_part
    frame, instance = np.indices(truth.shape[:2]).reshape(2, -1)
    estimates = Estimates(
        frame=frame,
        part=part_of[instance],
        instance=instance,
        camera_from_part=truth[frame, instance],
        score=random.uniform(0.7, 0.9, len(frame)),
        is_blunder=np.zeros(len(frame), bool),
    )
    return Frames(shapes, part_of, camera_from_carrier, truth, np.arange(len(truth)) / len(truth), estimates)
