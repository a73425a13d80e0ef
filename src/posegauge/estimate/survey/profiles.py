"""Explain a photograph's brightness along short lines across a part's outline, and so place it to a tenth of a pixel.

The steepest slope of an image is not where a part ends: a narrow wall, a fillet and the camera's curve all move it, in
much the same way in every view. So each line is modelled: rays say which face lies where on it, faces that point the
same way look alike in one image, the background is free, and the lens blurs it all.
"""

import cv2
import numpy as np
from scipy.special import ndtr

from posegauge.estimate.cues.cue import Cue, step_jacobians
from posegauge.estimate.parts.outlines import PartModel
from posegauge.estimate.survey.look import Look
from posegauge.estimate.survey.options import PROFILES, RULES
from posegauge.geometry.poses import Floats, Poses, frame_along, invert, transform, unit

_PROBE_MM = 1e-3
_DARKEST = 1e-4
# Most lines may cross clutter, so the misfit is this quantile of theirs.
_UNCLUTTERED = 0.3
# Perspective lets a face be seen that turns this far away from the part's middle ray.
_GRAZING = 0.2
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
# The borders of the stretches that get one ray each, in pixels at the usual blur. The outline is at 0.
_BORDERS = np.array([0.25, 0.5, 0.8, 1.1, 1.45, 1.8, 2.3, 3.0, 4.0])
_BORDERS = np.concatenate([-_BORDERS[::-1], [0], _BORDERS])
_MIDDLES = (_BORDERS[1:] + _BORDERS[:-1]) / 2


class Profiles:
    """One instance in one image, linearised at a pose and a `look`. A state is a step and a change of that look."""

    def __init__(self, cue: Cue, model: PartModel, first_from_part: Poses, look: Look) -> None:
        camera, pose = cue.camera, cue.camera_from_first @ first_from_part
        outline, eye = model.outline(camera, pose, PROFILES.lines), invert(pose)[:3, 3]
        rays = outline.points - eye
        aside = unit(np.cross(rays, outline.tangents))
        probes = outline.points + _PROBE_MM * np.stack([0 * aside, outline.tangents, aside])
        pixels, along, beside = camera.project(transform(pose, probes))
        normals = unit(along - pixels)[:, ::-1] * [1, -1]
        per_mm = np.vecdot(beside - pixels, normals)[:, None] / _PROBE_MM
        # A softer image is read along longer lines.
        self._look, self._pitch = look, max(look.blur_px / PROFILES.blur_px, 1.0)
        reach = self._pitch * _BORDERS[-1]
        rows = ((pixels >= reach) & (pixels < np.array([camera.width, camera.height]) - reach)).all(axis=1)
        self.count = int(rows.sum())
        self._pixels, self._normals = pixels[rows], self._pitch * normals[rows]
        self._jacobians = step_jacobians(model, outline.points, aside * per_mm / self._pitch)[rows]
        self._light = look.light(cue.image)
        self.misfit = 1.0
        """The usual residual of the clear lines, over their contrast."""
        if self.count < PROFILES.fewest_lines:
            return

        fans = rays[rows, None] + self._pitch * _MIDDLES[:, None] * (aside / per_mm)[rows, None]
        faces = model.caster.faces(eye, fans.reshape(-1, 3)).reshape(self.count, -1)
        self._shades = _shades(model, faces, unit(eye - model.centre))
        behind = (faces < 0)[..., None] * np.column_stack([_MIDDLES < 0, _MIDDLES > 0, _MIDDLES])
        behind = behind * [PROFILES.background, PROFILES.background, PROFILES.background_slope]
        # What each line has of its own, in units of the noise.
        own = np.concatenate([PROFILES.unlikeness * self._shades, behind], axis=2) / PROFILES.noise
        self._places = np.arange(-PROFILES.reach_px, PROFILES.reach_px + 1, dtype=float)
        self._blur, self._by_shift, self._by_blur = _blurs(self._places, look.blur_px / self._pitch)
        blurred = self._blur @ own
        self._precisions = np.linalg.inv(blurred @ blurred.mT + np.eye(len(self._places)))
        self._own_from_residual = (own @ blurred.mT).astype(np.float32)
        self._shared = self._blur @ self._shades
        self._weights = np.ones(self.count)
        self._shades = self._shades.astype(np.float32)
        self.glare_px, self._glare_sides = 0.0, np.zeros(self.count)
        is_clipped = self._read(np.zeros(6)).max(axis=2) > look.light(np.array(PROFILES.clipped))
        self._glare_sides = -np.sign(is_clipped @ self._places) / self._pitch
        if self._glare_sides.any():
            # Steps from none would stall, since the lines that show the glare have lost their weight.
            self.glare_px = min(RULES.glares_px, key=self._cost_of_glare)

    def _cost_of_glare(self, glare_px: float) -> float:
        self.glare_px = glare_px
        squares = self._squares(self._read(np.zeros(6)))
        return float(np.log1p(squares / PROFILES.noise**2) @ np.abs(self._glare_sides))

    def _squares(self, seen: Floats) -> Floats:
        """Each line's mean squared residual."""
        residuals = seen - self._shared @ self._fit_shades(seen)[1]
        return (residuals * (self._precisions @ residuals)).mean(axis=2).sum(axis=1) / (len(self._places) - 1)

    def equations(self, state: Floats) -> tuple[Floats, Floats]:
        """The normal matrix and the pull, with all brightnesses and the glare eliminated."""
        sums = self._sums(state)
        sums[0, 0] += PROFILES.glare_px**-2
        sums[0, -1] = sums[-1, 0] = sums[0, -1] - self.glare_px / PROFILES.glare_px**2
        self.glare_px = max(self.glare_px + sums[0, -1] / sums[0, 0], 0)
        sums = sums[1:, 1:] - np.outer(sums[0, 1:], sums[0, 1:]) / sums[0, 0]
        return sums[:-1, :-1], sums[:-1, -1]

    def _sums(self, state: Floats) -> Floats:
        """The products of the columns of the glare, the state and the residuals."""
        seen = self._read(state[:6])
        contrasts = np.square(np.ptp(seen, axis=1)).mean(axis=1)
        usual = max(float(np.quantile(contrasts, PROFILES.clear_lines)), _DARKEST**2)
        variance = PROFILES.noise**2 * usual

        # A line that the model cannot explain, as where a wire runs beside the part, loses its weight.
        squares = self._squares(seen)
        self._weights = (1 + squares / variance) ** -PROFILES.fall
        is_clear = contrasts >= usual / 2
        if is_clear.any():
            self.misfit = float(np.sqrt(np.quantile(squares[is_clear] / contrasts[is_clear], _UNCLUTTERED)))

        covariance, shades = self._fit_shades(seen)
        residuals = seen - self._shared @ shades
        sharp = self._shades @ shades + self._own_from_residual @ (self._precisions @ residuals)
        # (lines, places, channels, terms), where the terms are the line's shift and the look.
        changes = self._changes(sharp)
        # Clipping steepens an edge, which would pass for another curve or a sharper lens.
        changes[self._glare_sides != 0, ..., 1:] = 0
        residuals = residuals - changes[..., 1:] @ state[6:]
        moves = changes[..., :1] * np.column_stack([self._glare_sides, self._jacobians])[:, None, None]
        columns = np.concatenate([moves, changes[..., 1:], residuals[..., None]], axis=3)
        lines, places, channels, terms = columns.shape
        weighed = (self._weights[:, None, None] * self._precisions) @ columns.reshape(lines, places, -1)
        sums = columns.reshape(-1, terms).T @ weighed.reshape(-1, terms)
        coupled = self._shared.reshape(lines * places, -1).T @ weighed.reshape(lines * places, -1)
        sums -= coupled.reshape(-1, terms).T @ (covariance @ coupled).reshape(-1, terms)
        return sums * PROFILES.independent / (lines * channels * variance)

    def _read(self, step: Floats) -> Floats:
        places = self._places + (self._jacobians @ step + self.glare_px * self._glare_sides)[:, None]
        pixels = (self._pixels[:, None] + places[..., None] * self._normals[:, None]).astype(np.float32)
        values = cv2.remap(self._light, pixels, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        return np.atleast_3d(values).astype(float)

    def _fit_shades(self, seen: Floats) -> tuple[Floats, Floats]:
        """The covariance and the colours of the directions that faces may have."""
        count = self._shared.shape[2]
        weighed = (self._weights[:, None, None] * self._precisions @ self._shared).reshape(-1, count)
        prior = np.eye(count) * (PROFILES.noise / PROFILES.shade) ** 2
        covariance = np.linalg.inv(weighed.T @ self._shared.reshape(-1, count) + prior).astype(float)
        return covariance, covariance @ (weighed.T @ seen.reshape(len(weighed), -1))

    def _changes(self, sharp: Floats) -> Floats:
        """How the lines change with a shift and with each term of the look. `sharp` is their light before the blur."""
        return np.stack([self._by_shift @ sharp, self._look.by_bend(self._blur, sharp), self._by_blur @ sharp], 3)


def _shades(model: PartModel, faces: np.ndarray, towards_eye: Floats) -> Floats:
    """For each face, its shares of the colours of some directions, which cover the side that the camera sees."""
    numbers = np.arange(PROFILES.directions)
    heights = 1 - (numbers + 0.5) / PROFILES.directions
    across = np.sqrt(1 - heights**2) * np.exp(1j * _GOLDEN_ANGLE * numbers)
    directions = frame_along(towards_eye) @ np.stack([heights, across.real, across.imag])
    known, inverse = np.unique(faces, return_inverse=True)
    normals = model.normals[known]
    # A mesh may be wound either way.
    normals = normals * np.where(normals @ towards_eye < -_GRAZING, -1, 1)[:, None]
    shares = np.exp(PROFILES.sharpness * (normals @ directions - 1))
    return (shares / shares.sum(axis=1, keepdims=True) * (known >= 0)[:, None])[inverse]


def _blurs(places: Floats, blur: float) -> tuple[Floats, Floats, Floats]:
    """Each stretch's share of each place, and its changes with a shift and with the logarithm of the blur."""
    gaps = (_BORDERS[1:-1] - places[:, None]) / blur
    density = np.exp(-0.5 * gaps**2) / np.sqrt(2 * np.pi)
    return (
        np.diff(ndtr(gaps), prepend=0, append=1),
        np.diff(density / blur, prepend=0, append=0),
        np.diff(-gaps * density, prepend=0, append=0),
    )
