"""The formats of robot logs. The command line lists them, so a reader is imported only when it is used."""

from posegauge.model.pose_formats import POSE_FORMATS

READERS: dict[str, str] = {}
"""For each format that is no table, the module here whose `read(path: Path) -> RobotLog` reads it, in millimetres."""


def robot_formats() -> list[str]:
    return [*POSE_FORMATS, *READERS]
