"""The tables of a run while they are being read, and what to take from a bag."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from posegauge.errors import InputError
from posegauge.model.finding import Finding
from posegauge.model.poses import Estimates, HandEye, Labels, RobotLog
from posegauge.parameters import parameter

if TYPE_CHECKING:
    from posegauge.formats.ros.mounts import Mounting


@dataclass(frozen=True)
class RosNames:
    """What to take from a bag, as in `CellFiles`."""

    topic: str | None = None
    robot_frames: str | None = None
    robot_topic: str | None = None

    def require_use(self, sheets: Collection[str]) -> None:
        """`sheets` are those that come from ROS."""
        for name, sheet in (("topic", "estimates"), ("robot_frames", "robot"), ("robot_topic", "robot")):
            if getattr(self, name) is not None and sheet not in sheets:
                where = parameter("robot") if sheet == "robot" else "the estimates"
                remedy = f"Give a .bag, .db3 or .mcap file or a bag's folder as {where}, or leave it out"
                raise InputError(parameter(name), "it chooses from a ROS bag, and none is given", remedy)


@dataclass
class Sheets:
    """The tables read so far. `frame` is the estimates', and `mounting` is where the tf in `tree_source` puts it."""

    estimates: Estimates | None = None
    robot: RobotLog | None = None
    hand_eye: HandEye | None = None
    truth: Labels | None = None
    notes: list[Finding] = field(default_factory=list)
    frame: str | None = None
    mounting: Mounting | None = None
    tree_source: Path | None = None
