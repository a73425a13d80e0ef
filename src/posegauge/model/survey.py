"""What an evaluation asks of the run's own images, and what they answer. Lengths are in millimetres."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias

from posegauge.geometry.poses import Floats, Indices, Mask, Poses
from posegauge.model.part import Part
from posegauge.model.poses import Names

SAME_PLACE_RADII = 0.5
"""Two parts whose centres are nearer than this share of the larger radius may be two readings of one."""


@dataclass(frozen=True, eq=False)
class CarrierGuess:
    """The robot's poses, and where the estimates put each instance. `kinds` index `parts`, all of which are looked for.

    `cameras_from_mount` are the hand-eye transforms to start from. The first is the cell's own if `has_hand_eye`.
    """

    frames: Names
    mount_from_carrier: Poses
    camera_on_robot: bool
    cameras_from_mount: Poses
    has_hand_eye: bool
    parts: Sequence[Part]
    kinds: Indices
    carrier_from_part: Poses


@dataclass(frozen=True)
class Slip:
    """The frames that show an instance so far from its place in the others. With None they do not show it at all."""

    frames: range
    move_mm: float | None


@dataclass(frozen=True, eq=False)
class Surveyed:
    """One instance. `guess` is its row among the guesses, or None if the estimates never showed it.

    `support` is the share of its outline that the images show, beyond chance. `growth` is the share by which it looks
    larger than its mesh, and `rival` a different part or turn that fits about as well.
    """

    kind: int
    carrier_from_part: Poses
    guess: int | None
    support: float = 0.0
    is_placed: bool = False
    is_faint: bool = False
    growth: float = 0.0
    fits_mesh: bool = True
    stretch_mm: float = 0.0
    """How much further out than its mesh's one of its ends lies, if it clearly does."""
    slip: Slip | None = None
    rival: "Surveyed | None" = None
    rival_moves: tuple[Poses, ...] = ()
    """In its own frame, to each pose that fits about as well. There are none if another part does so too."""


@dataclass(frozen=True, eq=False)
class Placings:
    """`camera_from_part` is (frames, instances, 4, 4), and the 95 % radii of its centre and its turn are beside it.

    `spreads_mm` are the standard deviations of a part's farthest point along its least certain direction.
    `noises_mm` are the root mean squares of the fit's random error alone, with no allowance for what it cannot see.
    """

    camera_from_part: Poses
    margins_mm: Floats
    margins_deg: Floats
    spreads_mm: Floats
    noises_mm: Floats

    def of(self, instances: Sequence[int]) -> "Placings":
        return Placings(*(each[:, instances] for each in vars(self).values()))


@dataclass(frozen=True)
class LensMisfit:
    """The change of a lens that the images ask for, and how far it would move the reference."""

    focal_percent: float
    move_mm: float


@dataclass(frozen=True, eq=False)
class CarrierSurvey:
    """`seen` is in the true camera's frame, and `believed` in the frame where the cell's hand-eye transform puts it.

    The placed `instances` come first, and the arrays have a column for each of those.
    `in_view`, (frames, instances), is the share of each that lies within a camera's image.
    `robot_scatter` is the standard deviation of the frames' corrections per axis, in millimetres and degrees.
    """

    instances: list[Surveyed]
    seen: Placings
    believed: Placings
    camera_from_mount: Poses
    in_view: Floats
    is_fitted: Mask
    robot_scatter: tuple[float, float]
    lens: LensMisfit | None = None
    unmatched: tuple[int, ...] = ()
    """The frames that were read, and whose images do not show the parts where the robot puts them."""
    view_corrections: Mapping[int, Poses] = field(default_factory=dict)
    """By its number, the move of the poses in `seen` that makes up for the error of a further camera's extrinsics."""

    def without(self, entries: Sequence[Surveyed]) -> Self:
        kept = [row for row, entry in enumerate(self.instances) if entry.is_placed and entry not in entries]
        return replace(
            self,
            instances=[entry for entry in self.instances if entry not in entries],
            seen=self.seen.of(kept),
            believed=self.believed.of(kept),
            in_view=self.in_view[:, kept],
        )


Surveyor: TypeAlias = Callable[[CarrierGuess], CarrierSurvey | None]
"""It gives None if the images show none of the parts."""


@dataclass(frozen=True, eq=False)
class Fixture:
    """Instances whose poses on the carrier were measured, with the 95 % radii of their centres and their turns."""

    parts: Names
    instances: Names
    carrier_from_part: Poses
    uncertainty_mm: Floats
    uncertainty_deg: Floats
    source: str = "fixture"


@dataclass(frozen=True, eq=False)
class TouchedPoints:
    """A row for each point: its place in the part's mesh and on the carrier, and the 95 % radius of the latter."""

    parts: Names
    instances: Names
    on_mesh: Floats
    on_carrier: Floats
    uncertainty_mm: Floats
    source: str = "touched points"


Reference: TypeAlias = Surveyor | Fixture | TouchedPoints
