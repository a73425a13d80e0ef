"""The unknowns of the joint fit, and how each moves a part in one cue, to first order.

They are small corrections: of each instance, of the hand-eye transform, of each frame and of each further sensor. What
a cue gets wrong in every view has unknowns too, so that it stays out of the poses.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from posegauge.estimate.cues.cue import Cue
from posegauge.estimate.cues.kinds.depth import DepthSurface
from posegauge.estimate.cues.kinds.edges import ImageEdges
from posegauge.estimate.parts.outlines import PartModel
from posegauge.estimate.refine.matches import STATE as EDGE_STATE
from posegauge.estimate.survey.look import LOOK
from posegauge.estimate.survey.options import PRIORS
from posegauge.estimate.survey.views import Sight, pixel_mm
from posegauge.geometry.poses import Floats, Indices, Poses, cross_matrix, transform, unit
from posegauge.model.survey import CarrierGuess

HAND_EYE, SENSOR, ROBOT, INSTANCE, GROWTH, LENS = "hand-eye", "sensor", "robot", "instance", "growth", "lens"
SHARED_GROWTH = "shared growth"
DEPTH_ERROR, PHOTO_ERROR = "depth's error of pose", "photographs' error of pose"
HELD = 1e-9
"""The prior of an unknown that is not free yet."""
UNREAD_FRAME = -1
STATE = EDGE_STATE + LOOK
"""A piece's state is that of its edges, and then the look of its camera."""

_SHARPEST_PX = ImageEdges.noise.least_width


@dataclass(frozen=True, eq=False)
class Arrangement:
    """The poses that the unknowns correct. `kinds` index `models_by_kind`, for each instance."""

    guess: CarrierGuess
    camera_from_mount: Poses
    models_by_kind: Sequence[PartModel]
    kinds: Sequence[int] | Indices
    carrier_from_part: Poses

    @cached_property
    def models(self) -> list[PartModel]:
        return [self.models_by_kind[kind] for kind in self.kinds]

    @cached_property
    def camera_from_carrier(self) -> Poses:
        return self.camera_from_mount @ self.guess.mount_from_carrier

    @cached_property
    def camera_from_part(self) -> Poses:
        """(frames, instances, 4, 4)."""
        return self.camera_from_carrier[:, None] @ self.carrier_from_part

    @cached_property
    def centres(self) -> Floats:
        return transform(self.camera_from_part, np.array([model.centre for model in self.models]))

    @cached_property
    def freedoms(self) -> Floats:
        """For each instance, the projection that takes a round part's spin out of a step. Only its facets show that."""
        freedoms = np.tile(np.eye(6), (len(self.models), 1, 1))
        for own, model in zip(freedoms, self.models, strict=True):
            if len(model.axes):
                own[3:, 3:] -= np.linalg.pinv(model.axes) @ model.axes
        return freedoms

    @cached_property
    def middle(self) -> Floats:
        return self.centres.mean(axis=(0, 1))

    @cached_property
    def by_hand_eye(self) -> Floats:
        return self.responses(self.middle)

    @cached_property
    def by_robot(self) -> Floats:
        """A robot's error turns about its gripper."""
        camera_from_gripper = self.camera_from_mount[None] if self.guess.camera_on_robot else self.camera_from_carrier
        return self.responses(camera_from_gripper[:, None, :3, 3])

    def responses(self, pivots: Floats) -> Floats:
        """Each part's step for a shift and a turn about the pivot in the camera's axes: (frames, instances, 6, 6)."""
        back = self.camera_from_part[..., :3, :3].mT
        responses = np.zeros((*back.shape[:2], 6, 6))
        responses[..., :3, :3] = back
        responses[..., :3, 3:] = -back @ cross_matrix(self.centres - pivots)
        responses[..., 3:, 3:] = back * np.array([model.radius for model in self.models])[:, None, None]
        return responses


class Unknowns:
    """`design` takes them to the states of all pieces, which are the sights' cues in order.

    Unknowns of one number in `families` share a standard deviation that the data revise; -1 keeps its own.
    """

    def __init__(self, arrangement: Arrangement, sights: Sequence[Sight]) -> None:
        self._arrangement = arrangement
        self.columns: dict[tuple[Hashable, ...], Indices] = {}
        self._sigmas: list[float] = []
        self._families: list[Hashable] = []
        self._entries: list[tuple[Indices, Indices, Floats]] = []
        slack = 1.0 if arrangement.guess.has_hand_eye else PRIORS.unknown_hand_eye
        self._rigid((HAND_EYE,), slack * PRIORS.hand_eye_mm, slack * PRIORS.hand_eye_angle)
        for frame in sorted({UNREAD_FRAME, *(sight.frame for sight in sights)}):
            self._rigid((ROBOT, frame), PRIORS.robot_mm, PRIORS.robot_angle)
        for instance in range(len(arrangement.models)):
            self._declare((INSTANCE, instance), [PRIORS.instance_mm] * 6)
        pieces = [(sight, cue) for sight in sights for cue in sight.cues]
        # The hand-eye transform places the first sensor that has images.
        self._first_view = min(cue.view for _, cue in pieces)
        in_depth, in_photographs = (
            {sight.instance for sight, cue in pieces if isinstance(cue, kind)} for kind in (DepthSurface, ImageEdges)
        )
        self.twice_seen = in_depth & in_photographs
        """The instances that both depth and photographs show, so that each can take up some of the other's error."""
        for piece, (sight, cue) in enumerate(pieces):
            self._add_piece(piece, sight, cue)
        rows, columns, values = map(np.concatenate, zip(*self._entries, strict=True))
        self.design = sparse.csr_array((values, (rows, columns)), (STATE * len(pieces), len(self._sigmas)))
        self.sigmas = np.array(self._sigmas)
        numbers = {name: number for number, name in enumerate(dict.fromkeys([None, *self._families]), -1)}
        self.families = np.array([numbers[name] for name in self._families])

    def named(self, name: str) -> Indices:
        return np.array([column for key, own in self.columns.items() if key[0] == name for column in own], np.intp)

    def _add_piece(self, piece: int, sight: Sight, cue: Cue) -> None:
        placed, where = self._arrangement, (sight.frame, sight.instance)
        model, pose = placed.models[sight.instance], placed.camera_from_part[where]
        own = cue.camera_from_first @ pose
        centre, back = transform(own, model.centre), own[:3, :3].T
        kind = placed.kinds[sight.instance]
        terms: dict[tuple[Hashable, ...], Floats] = {
            (INSTANCE, sight.instance): placed.freedoms[sight.instance],
            (HAND_EYE,): placed.by_hand_eye[where],
            (ROBOT, sight.frame): placed.by_robot[where],
        }
        if cue.view > self._first_view:
            terms[self._rigid((SENSOR, cue.view), PRIORS.hand_eye_mm, PRIORS.hand_eye_angle)] = terms[HAND_EYE,]
        if isinstance(cue, DepthSurface):
            # Depth errs along its rays: by an offset, a scale, and a slope along each side of the image.
            sigmas = [PRIORS.depth_mm, PRIORS.depth_scale, PRIORS.depth_slope, PRIORS.depth_slope]
            levers = [1, *(centre - transform(cue.camera_from_first, placed.middle))[::-1]]
            terms[self._declare(("depth", cue.view), sigmas)] = np.outer(back @ unit(centre), levers)
            key = self._declare(("depth on part", cue.view, kind), [PRIORS.depth_on_part_mm])
            terms[key] = back @ unit(centre)[:, None]
        else:
            # In one view, a part that is larger looks like one that is nearer.
            key = (GROWTH, cue.kind, kind)
            growth_px = PRIORS.growth_beside_depth_px if self.twice_seen else PRIORS.growth_px
            sigma = growth_px * cue.noise.least_width / _SHARPEST_PX * pixel_mm(cue, model, pose) / model.radius
            terms[self._declare(key, [sigma], [key])] = -back @ centre[:, None]
            # What makes one part look smaller does so to the others, so their number does not make sizes any surer.
            shared = self._declare((SHARED_GROWTH, cue.view, cue.kind), [PRIORS.shared_growth_px])
            terms[shared] = terms[key] * pixel_mm(cue, model, pose) / model.radius
            if cue.view > self._first_view:
                # Each camera blurs and glares in its own way.
                terms[self._declare(("own growth", cue.view, cue.kind, kind), [sigma])] = terms[key]
            terms[self._declare(("edge shift", cue.view, cue.kind), [PRIORS.edge_shift_px])] = np.eye(STATE)[:, 6:7]
            if sight.is_round:
                terms[self._declare(("inset", cue.kind, kind), [PRIORS.inset_px])] = np.eye(STATE)[:, 7:8]
            elif isinstance(cue, ImageEdges):
                terms[self._declare(("look", cue.view), PRIORS.look)] = np.eye(STATE)[:, EDGE_STATE:]
        if sight.instance in self.twice_seen:
            error = DEPTH_ERROR if isinstance(cue, DepthSurface) else PHOTO_ERROR
            terms[self._declare((error, sight.instance), [HELD] * 6)] = placed.freedoms[sight.instance]
        terms[self._declare((LENS, cue.view), [HELD] * 4)] = _by_lens(centre, back, model.radius)
        for name, matrix in terms.items():
            rows, columns = np.nonzero(matrix)
            self._entries.append((STATE * piece + rows, self.columns[name][columns], matrix[rows, columns]))

    def _rigid(self, key: tuple[Hashable, ...], shift: float, turn: float) -> tuple[Hashable, ...]:
        return self._declare(key, [shift] * 3 + [turn] * 3, [(key[0], "shift")] * 3 + [(key[0], "turn")] * 3)

    def _declare(
        self, key: tuple[Hashable, ...], sigmas: Sequence[float], families: Sequence[Hashable] = ()
    ) -> tuple[Hashable, ...]:
        if key not in self.columns:
            self.columns[key] = len(self._sigmas) + np.arange(len(sigmas))
            self._sigmas += sigmas
            self._families += families or [None] * len(sigmas)
        return key


def _by_lens(centre: Floats, back: Floats, radius: float) -> Floats:
    """The steps that look like a change of the focal length, the principal point's two coordinates, and k1."""
    x, y, z = centre
    squared = (x * x + y * y) / (z * z)
    radial = np.array([x * squared, y * squared, 0]) - 2 * squared * centre
    shifts = np.array([[0, 0, -z], [z, 0, 0], [0, z, 0], radial])
    # The part still shows the side that it showed along its former ray.
    turns = np.cross(centre, shifts) / (centre @ centre)
    return np.vstack([back @ shifts.T, radius * back @ turns.T])
