"""One capture, prepared once for the search of every part."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from posegauge.errors import InputError
from posegauge.estimate.cues.cue import Cue
from posegauge.estimate.cues.edge_cue import EdgeCue
from posegauge.estimate.cues.edge_points import EdgePoints, edge_points
from posegauge.estimate.cues.kinds.depth import surfaces_in
from posegauge.estimate.cues.maps import Maps, pack_maps
from posegauge.estimate.cues.surface_points import lifted_edges, smooth_points
from posegauge.estimate.search.stereo import edges_in_space
from posegauge.geometry.poses import Floats, invert, unit

_ANCHORS, _ANCHORS_WITH_DEPTH = 3, 2


class PreparedCapture:
    """`cues` are the capture's images, each with its camera and its pose from the first camera."""

    def __init__(self, cues: Sequence[Cue]) -> None:
        self.cues = list(cues)
        self.places = [cue.place for cue in cues]
        self._scans: dict[int, tuple[Floats, Floats]] = {}

    @cached_property
    def edges(self) -> list[EdgePoints | None]:
        return [edge_points(cue) if isinstance(cue, EdgeCue) else None for cue in self.cues]

    @cached_property
    def maps(self) -> Maps:
        return pack_maps(self.cues, self.edges)

    @cached_property
    def anchors(self) -> list[int]:
        """The places from which parts are looked for: the first, then those with depth. The others only confirm."""
        has_depth = self.maps.depth_of >= 0
        places = sorted(set(self.places), key=lambda place: (place > 0, not has_depth[place], place))
        return places[: _ANCHORS_WITH_DEPTH if has_depth.any() else _ANCHORS]

    def edges_beside(self, index: int) -> tuple[Floats, Floats, Floats]:
        """The unit rays, tangents and strengths of all edges seen from a cue's place, in its axes."""
        found = []
        for cue, points, place in zip(self.cues, self.edges, self.places, strict=True):
            if points and place == self.places[index]:
                turn = (self.cues[index].camera_from_first @ invert(cue.camera_from_first))[:3, :3]
                found.append((unit(points.rays @ turn.T), points.tangents @ turn.T, points.strengths))
        rays, tangents, strengths = map(np.concatenate, zip(*found, strict=True))
        return rays, tangents, strengths

    def cue_of(self, view: int) -> int:
        for index, cue in enumerate(self.cues):
            if cue.view == view:
                return index
        raise InputError("boxes", f"view {view} has no image in use", "Give boxes in views that have one")

    def scan(self, surface: int) -> tuple[Floats, Floats]:
        """A depth image's smooth points, and the edges seen from its place, lifted onto it."""
        if surface not in self._scans:
            edges = [
                lifted_edges(points, cue, self.cues[surface])
                for cue, points, place in zip(self.cues, self.edges, self.places, strict=True)
                if points and place == self.places[surface]
            ]
            self._scans[surface] = smooth_points(self.cues[surface]), np.vstack(edges)
        return self._scans[surface]

    @cached_property
    def tells_range(self) -> bool:
        return len(set(self.places)) > 1 or bool(surfaces_in(self.cues))

    @cached_property
    def cloud(self) -> Floats:
        """Roughly where the edges are, in the first camera's frame."""
        surfaces = [surface for surface in self.maps.depth_of[self.anchors] if surface >= 0]
        clouds = [np.zeros((0, 3)), *(self.scan(surface)[1][:, :3] for surface in surfaces)]
        for anchor in self.anchors:
            cue, points = self.cues[anchor], self.edges[anchor]
            others = [other for other in self.cues if other.kind == cue.kind and other.place != cue.place]
            if points and others and self.maps.depth_of[anchor] < 0:
                clouds.append(edges_in_space(cue, points, others))
        return np.concatenate(clouds)
