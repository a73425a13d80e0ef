"""What a data set holds for one sensor, beside the estimates that were made on it."""

from dataclasses import dataclass, field
from pathlib import Path

from posegauge.model.poses import Estimates, HandEye, Labels, RobotLog


@dataclass(frozen=True, eq=False)
class Recording:
    """`notes` are findings by kind. A kind that ends in `_left_out` says that part of the set was not judged."""

    estimates: Estimates
    models: Path
    files: list[Path]
    robot: RobotLog | None = None
    hand_eye: HandEye | None = None
    labels: Labels | None = None
    counts: dict[str, int] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    is_simulated: bool = False
