"""Poses worth trying beside a good one. A fit often settles on a neighbouring edge, or with the part turned over."""

import numpy as np

from posegauge.estimate.options import SEARCH
from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import Floats, Poses, frame_along, length, make_poses, nudge, rotation_from_vector, unit

# Images hold a shift across the view better than a turn, or than a shift along the view.
_TREMBLE_SHARES = np.array([0.5, 0.5, 0.5, 2, 2, 2, 2.5])
# A spin, and two shifts.
_GROUND_SHARES = np.array([1.5, 0.7, 0.7])


class Variations:
    """All poses are those of the part's centre."""

    def __init__(self, mesh: Mesh, corners: Floats, radius: float) -> None:
        """`corners` are the outermost vertices, about the centre."""
        self._outer, self._radius = corners, radius
        self.axes = _principal_axes(mesh)
        reaches = self._outer @ self.axes.T
        middle = (reaches.max(axis=0) + reaches.min(axis=0)) / 2 @ self.axes
        self._steps = np.ptp(reaches, axis=0)[:, None] * self.axes
        turns = rotation_from_vector(np.vstack([np.pi * self.axes, np.pi / 2 * self.axes]))
        self._turns = make_poses(turns, middle - turns @ middle)
        spreads = np.repeat([SEARCH.shake_radii * radius, SEARCH.shake_radians], 3)
        self._shakes = nudge(np.random.default_rng(0).normal(size=(SEARCH.shakes, 6)) * spreads, np.zeros(3))
        self._mirrors = make_poses(_mirrors(self.axes), 2 * (self.axes @ middle)[:, None] * self.axes)

    def around(self, poses: Poses, has_depth: bool = True) -> Poses:
        kinds = [poses[:, None] @ self._shakes, self._turned(poses), self._neighbours(poses)]
        return np.concatenate(kinds if has_depth else [*kinds, self._lookalikes(poses)], axis=1).reshape(-1, 4, 4)

    def slipped(self, poses: Poses) -> Poses:
        """Moved a little across the view or along the longest axis, as the fit of a slender part often is."""
        along = poses[:, :3, :3] @ self.axes[2]
        across = unit(np.cross(along, poses[:, :3, 3]))
        width, _, reach = length(self._steps)
        moves = [share * width * across for share in SEARCH.slips_across]
        moves += [share * reach * along for share in SEARCH.slips_along]
        return (make_poses(None, np.stack([*moves, *np.negative(moves)], axis=1)) @ poses[:, None]).reshape(-1, 4, 4)

    def closely_around(self, poses: Poses, spread: float) -> Poses:
        """`spread` is in radii."""
        steps = spread * np.random.default_rng(1).normal(size=(SEARCH.trembles, 7)) * _TREMBLE_SHARES
        moved = poses[:, None] @ make_poses(rotation_from_vector(steps[:, 3:6]), self._radius * steps[:, :3])
        moved[..., :3, 3] += self._radius * steps[:, 6:] * unit(poses[:, None, :3, 3])
        return moved.reshape(-1, 4, 4)

    def along_ground(self, poses: Poses, spread: float, up: Floats) -> Poses:
        """Slid and spun on a plane. `spread` is in radii."""
        steps = spread * np.random.default_rng(1).normal(size=(SEARCH.trembles, 3)) * _GROUND_SHARES
        moved = np.repeat(poses[:, None], len(steps), axis=1)
        moved[..., :3, :3] = rotation_from_vector(np.outer(steps[:, 0], up)) @ moved[..., :3, :3]
        moved[..., :3, 3] += self._radius * steps[:, 1:] @ frame_along(up)[:, 1:].T
        return moved.reshape(-1, 4, 4)

    def _lookalikes(self, poses: Poses) -> Poses:
        """One image hardly tells a part's distance, nor which end of a flat or round part is the nearer."""
        rays = unit(poses[:, :3, 3])
        moved = (
            make_poses(None, self._radius * np.array(SEARCH.range_shakes_radii)[:, None] * rays[:, None])
            @ poses[:, None]
        )
        in_depth = make_poses(_mirrors(rays), 2 * poses[:, :3, 3])
        return np.concatenate([moved, (in_depth @ poses)[:, None] @ self._mirrors], axis=1)

    def _turned(self, poses: Poses) -> Poses:
        """With the side that faces the camera as near as before."""
        turned = poses[:, None] @ self._turns
        facing = self.axes[self._facing(poses)]
        forward = np.einsum("nij,nj->ni", poses[:, :3, :3], facing)
        forward *= np.sign(np.vecdot(forward, poses[:, :3, 3]))[:, None]
        before, after = (self._fronts(each, forward) for each in (poses[:, None], turned))
        turned[..., :3, 3] += (before - after)[..., None] * forward[:, None]
        return turned

    def _neighbours(self, poses: Poses) -> Poses:
        """Where the next part lies if they are packed."""
        steps = self._steps[(self._facing(poses)[:, None] + [1, 2]) % 3]
        return poses[:, None] @ make_poses(None, np.concatenate([steps, -steps], axis=1))

    def _facing(self, poses: Poses) -> np.ndarray:
        return np.abs(np.einsum("ni,nij,kj->nk", unit(poses[:, :3, 3]), poses[:, :3, :3], self.axes)).argmax(axis=1)

    def _fronts(self, poses: Poses, forward: Floats) -> Floats:
        along = np.einsum("ni,nkij->nkj", forward, poses[..., :3, :])
        return (along[..., :3] @ self._outer.T).min(axis=-1) + along[..., 3]


def _mirrors(normals: Floats) -> Floats:
    return np.eye(3) - 2 * normals[:, :, None] * normals[:, None]


def _principal_axes(mesh: Mesh) -> Floats:
    """Of the surface, as rows. Where its moments are equal, as a cube's are, the mesh's own axes win."""
    corners = mesh.triangles - mesh.centroid
    middles = corners.mean(axis=1)
    moments = np.einsum("n,nki,nkj->ij", mesh.areas, corners, corners) + 9 * (mesh.areas * middles.T) @ middles
    return np.linalg.eigh(moments + 1e-6 * np.trace(moments) * np.diag([0, 1, 2]))[1].T
