"""The block `images` of a summary.json, as docs/reference.md describes it."""

from typing import TypedDict


class PartBias(TypedDict):
    """In the axes of the part as it is estimated. `camera_from_part @ correction` removes it."""

    poses: int
    shift_mm: list[float]
    turn_deg: list[float]
    mvd_mm: float
    margin_mm: float
    scatter_mm: float
    correction: list[list[float]]


class InstanceFigures(TypedDict):
    part: str
    instance: str
    is_placed: bool
    support: float
    carrier_from_part: list[list[float]]
    margin_mm: float | None


class WorstCase(TypedDict):
    """Both poses are in the true camera's frame."""

    frame: str
    part: str
    instance: str
    mvd_mm: float | None
    reference: list[list[float]]
    estimate: list[list[float]] | None


class ImageFigures(TypedDict):
    frames_fitted: int
    robot_scatter_mm: float
    robot_scatter_deg: float
    hand_eye: list[list[float]]
    instances: list[InstanceFigures]
    bias: dict[str, PartBias]
    worst: list[WorstCase]


class PicturedCase(WorstCase):
    """For the report alone. `png` is in base64."""

    png: str
