"""End the joint fit on the brightness across the outlines, which places a part better than its edges do."""

from collections.abc import Iterable, Sequence

import numpy as np

from posegauge import progress
from posegauge.estimate.cues.cue import Cue
from posegauge.estimate.cues.kinds.edges import ImageEdges
from posegauge.estimate.refine.descent import moved
from posegauge.estimate.refine.matches import STATE as EDGE_STATE
from posegauge.estimate.survey.edge_fit import EdgeFit
from posegauge.estimate.survey.look import Look
from posegauge.estimate.survey.options import POLISH, PRIORS, PROFILES, RULES
from posegauge.estimate.survey.profiles import Profiles
from posegauge.estimate.survey.unknowns import (
    DEPTH_ERROR,
    GROWTH,
    HELD,
    INSTANCE,
    LENS,
    PHOTO_ERROR,
    SHARED_GROWTH,
    STATE,
    Arrangement,
)
from posegauge.estimate.survey.views import Sight, sights_in
from posegauge.geometry.poses import Floats, Indices, Mask, length

_CROP_MARGIN_MM = 8.0
_PROFILE_STATE = np.r_[:6, EDGE_STATE:STATE]


class Adjustment(EdgeFit):
    """`profiles` are by piece, and `unpolished` are the values that plain edges gave."""

    def __init__(self, arrangement: Arrangement, sights: Sequence[Sight]) -> None:
        super().__init__(arrangement, sights)
        self.profiles: dict[int, Profiles] = {}
        self.unpolished = self.values
        self._profiled_at = self._states()[:, _PROFILE_STATE]
        self._linearised: dict[int, tuple[Floats, Floats, Floats]] = {}
        self._instance_columns = self.unknowns.named(INSTANCE).reshape(-1, 6)

    def polish(self) -> None:
        """Read the photographs until their look settles, and then only those of the instances that still move."""
        every = np.flatnonzero([isinstance(cue, ImageEdges) and not sight.is_round for sight, cue in self._pieces])
        # Each mesh is judged by the size that plain edges give, so a range that wrong meshes have moved is put back.
        if len(every) and self._usual_growth() > 1:
            self._trust_sizes()
            self.settle()
        self.unpolished = self.values
        if len(every) == 0:
            return
        self._edge_weights, self._least_edge_shares = self._weights, self._edge_shares()
        self._read_profiles(every)
        self._settle_twice(every)
        rows, ahead = every, np.zeros(self._instance_columns.shape)
        for _ in range(POLISH.most_readings):
            self.values[self._instance_columns] += ahead
            self._trust_sizes()
            self._doubt_glare()
            self._doubt_cues()
            self._read_profiles(rows)
            earlier, last = self._settle_twice(rows)
            ahead = _rest_of_the_way(earlier, last, POLISH.longest_leap_px * self.pixel_mm)
            is_moving = length(last + ahead) > POLISH.settled_px * self.pixel_mm
            ahead[~is_moving] = 0
            looks = self._states()[every, EDGE_STATE:] - self._profiled_at[every, 6:]
            rows = every if np.abs(looks).max() > POLISH.settled_look else every[is_moving[self.instance[every]]]
            if len(rows) == 0:
                break

    def free_lenses(self) -> None:
        self.sigmas[self.unknowns.named(LENS)] = PRIORS.lens
        if self.profiles:
            self._settle_twice(self.profiles)
        else:
            self.settle()

    def soundness(self, instance: int) -> float:
        """From 1, where its mesh and the model of the brightness explain the instance's outline, down to 0."""
        misfits = [profiles.misfit for row, profiles in self.profiles.items() if self.instance[row] == instance]
        return min(_falling(np.median(misfits or [0]) / PROFILES.sound_misfit), self._likeness(instance))

    def growth(self, instance: int) -> float:
        """The share by which it looks larger than its mesh. If the photographs yield to depth, their edges say so."""
        share = self.soundness(instance) if self._has_depth(instance) else 1
        return self._growth(share * self.values + (1 - share) * self.unpolished, instance)

    def common_mm(self, instance: int) -> float:
        """The standard deviation per axis of what all pictures of it may get wrong alike."""
        edges = (self.instance == instance) & ~self.is_surface
        if not edges.any():
            return 0.0
        pixels = np.maximum(RULES.common_px, RULES.common_scatters * self.scatter[edges])
        for place, row in enumerate(np.flatnonzero(edges).tolist()):
            if row in self.profiles:
                pixels[place] = max(RULES.least_profiled_px, RULES.common_misfits * self.profiles[row].misfit)
        weights = np.trace(self.normals[edges], 0, 1, 2) + 1e-12
        return float(np.average(pixels * self.pixels_mm[edges], weights=weights))

    def _growth(self, values: Floats, instance: int) -> float:
        column = self.unknowns.columns.get((GROWTH, ImageEdges.kind, self.arrangement.kinds[instance]))
        return 0.0 if column is None else float(values[column[0]])

    def _likeness(self, instance: int) -> float:
        """The same for its mesh alone."""
        return _falling(self._mesh_misfit(instance))

    def _mesh_misfit(self, instance: int) -> float:
        """How far its size is from its mesh's, over what is allowed."""
        growth_mm = abs(self._growth(self.unpolished, instance)) * self.arrangement.models[instance].radius
        return growth_mm / self.pixel_mm / RULES.most_growth_px

    def _has_depth(self, instance: int) -> bool:
        return instance in self.instance[self.is_surface]

    def _shares(self) -> tuple[Floats, Floats]:
        """For each piece, how much its profiles or its depth count, and how much its plain edges do.

        What is poorly explained errs alike in all views, so their agreement overrates it. Beside such profiles plain
        edges count again, or a shiny part would creep after its reflections. A wrong mesh's photographs yield to depth.
        Its depth counts less too, since from changing views its errors pass for the sensor's offset.
        """
        numbers = range(len(self.arrangement.models))
        soundness, likeness, misfit, has_depth = (
            np.array([each(number) for number in numbers])[self.instance]
            for each in (self.soundness, self._likeness, self._mesh_misfit, self._has_depth)
        )
        of_edges = np.maximum(self._least_edge_shares[self.instance], (1 - soundness) ** PROFILES.yielding)
        of_depth = 1 / np.maximum(misfit, 1)
        of_photographs = np.where(has_depth, likeness * of_depth, 1)
        return np.where(self.is_surface, of_depth, of_photographs), of_edges * of_photographs

    def _edge_shares(self) -> Floats:
        """For each instance, the weight that plain edges keep. Their bias is above their noise unless views are few."""
        normals = np.tile(np.eye(6) / PRIORS.instance_mm**2, (len(self.arrangement.models), 1, 1))
        np.add.at(normals, self.instance[~self.is_surface], self.normals[~self.is_surface, :6, :6])
        freedoms = self.arrangement.freedoms
        variances = np.trace(freedoms @ np.linalg.inv(normals), 0, 1, 2) / np.trace(freedoms, 0, 1, 2)
        return variances / (variances + (PRIORS.edge_bias_px * self.pixel_mm) ** 2)

    def _doubt_cues(self) -> None:
        """Depth and photographs found the instance together. Now each counts by what it gets wrong in all views."""
        for instance in self.unknowns.twice_seen:
            scatter_mm = np.median(self.scatter[self.is_surface & (self.instance == instance)])
            self.sigmas[self.unknowns.columns[DEPTH_ERROR, instance]] = HELD + PRIORS.depth_error_scatters * scatter_mm
            self.sigmas[self.unknowns.columns[PHOTO_ERROR, instance]] = HELD + self.common_mm(instance)

    def _trust_sizes(self) -> None:
        """Parts that prove as large as their meshes give the range too, which one camera has only from the robot.

        Where most do not, the one that happens to fit must not give it either.
        """
        columns = self.unknowns.named(GROWTH)
        self._starts[columns] = self.unknowns.sigmas[columns] * self._usual_growth()
        self._revise_priors()

    def _usual_growth(self) -> float:
        """The deviation of the parts' sizes from their meshes', over its prior."""
        columns = self.unknowns.named(GROWTH)
        shown = np.hypot(self.values[columns], np.sqrt(self.covariance[columns, columns]))
        return PRIORS.growth_per_median * float(np.median(shown / self.unknowns.sigmas[columns]))

    def _doubt_glare(self) -> None:
        """What the fit gets wrong of a camera's glare changes the size of all parts alike, and so passes for range."""
        views = np.array([self._pieces[row][1].view for row in self.profiles])
        glares_px = np.array([profiles.glare_px for profiles in self.profiles.values()])
        for view in np.unique(views):
            left_px = PRIORS.shared_growth_per_glare * glares_px[views == view].mean()
            column = self.unknowns.columns[SHARED_GROWTH, view, ImageEdges.kind]
            self.sigmas[column] = np.hypot(PRIORS.shared_growth_px, left_px)

    def _read_profiles(self, rows: Indices) -> None:
        self._profiled_at[rows] = self._states()[np.ix_(rows, _PROFILE_STATE)]
        for row in progress.track(rows.tolist(), "Sharpening the reference in view"):
            (sight, cue), state = self._pieces[row], self._profiled_at[row]
            model, pose = self._placed(sight)
            look = Look.of(state[6:])
            state[6:] = look.terms
            self.profiles[row] = Profiles(cue, model, moved(model, pose, state[:6]), look)
            if self.profiles[row].count < PROFILES.fewest_lines:
                del self.profiles[row]

    def _settle_twice(self, rows: Iterable[int]) -> tuple[Floats, Floats]:
        """Matching costs far less than reading."""
        return self._settle_profiles(rows), self._settle_profiles(rows)

    def _settle_profiles(self, rows: Iterable[int]) -> Floats:
        """Match those rows' profiles anew, and fit. Gives each instance's step."""
        start, before = self._states(), self.values[self._instance_columns]
        for row in self.profiles.keys() & rows:
            state = start[row, _PROFILE_STATE]
            self._linearised[row] = state, *self.profiles[row].equations(state - self._profiled_at[row])
        is_profiled = np.isin(self._cue, self._cue[list(self.profiles)])
        shares, of_edges = self._shares()
        self._credits[is_profiled] = PROFILES.curvature * shares[is_profiled]
        self._credits[self.is_surface] = shares[self.is_surface]
        edge_weights = self._edge_weights * of_edges * is_profiled
        edge_normals, edge_pulls, is_matched = self._edge_equations()
        normals, pulls, is_matched = self._with_profiles(edge_normals, edge_pulls, is_matched, is_profiled)
        edge_normals *= edge_weights[:, None, None]
        edge_pulls *= edge_weights[:, None]
        for _ in range(POLISH.steps):
            moves = self._states() - start
            self._weigh(normals, pulls - np.matvec(normals, moves), is_matched, is_narrow=True)
            self.normals += edge_normals
            self.pulls += edge_pulls - np.matvec(edge_normals, moves)
            self._step(1.0)
            self._revise_priors()
        return self.values[self._instance_columns] - before

    def _with_profiles(
        self, normals: Floats, pulls: Floats, is_matched: Mask, is_profiled: Mask
    ) -> tuple[Floats, Floats, Mask]:
        """The pieces' equations, with those of the profiles in place of their edges'."""
        normals, pulls = normals * ~is_profiled[:, None, None], pulls * ~is_profiled[:, None]
        is_matched, states = is_matched & ~is_profiled, self._states()[:, _PROFILE_STATE]
        for row in self.profiles:
            state, normal, pull = self._linearised[row]
            normals[row][np.ix_(_PROFILE_STATE, _PROFILE_STATE)] = normal
            pulls[row, _PROFILE_STATE] = pull - normal @ (states[row] - state)
            is_matched[row] = True
        return normals, pulls, is_matched


def _falling(misfit: float) -> float:
    """1 up to a misfit of 1."""
    return float(max(misfit, 1) ** -PROFILES.yielding)


def _rest_of_the_way(earlier: Floats, last: Floats, longest: float) -> Floats:
    """How much further steps that shrink like these two would lead, by Aitken's extrapolation."""
    along = np.vecdot(earlier, last)
    rates = np.where(along > 0, np.minimum(np.vecdot(last, last) / np.maximum(along, 1e-12), POLISH.slowest_rate), 0)
    return last * np.minimum(rates / (1 - rates), longest / np.maximum(length(last), 1e-12))[:, None]


def sights_of(placed: Arrangement, cues: Iterable[tuple[int, Sequence[Cue]]]) -> list[Sight]:
    """`cues` are each frame's, of which only crops are kept."""
    return [
        sight
        for frame, whole in cues
        for sight in sights_in(frame, whole, placed.models, placed.camera_from_part[frame], _CROP_MARGIN_MM)
    ]
