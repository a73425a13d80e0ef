"""The survey's thresholds and priors, each with its reason. Pixels are those at the part's distance."""

from dataclasses import dataclass
from math import radians


@dataclass(frozen=True)
class Workload:
    most_frames: int = 40
    """More frames of one camera narrow the reference little, since its errors are then common to all."""
    most_views: int = 96
    fewest_frames: int = 8
    """However many cameras there are, the hand-eye transform needs this many robot poses."""
    scouts: int = 6
    """The frames that are held whole, for finding the instances. Of the others only crops are kept."""
    second_look: int = 18
    """The frames in which a faint instance is looked for again."""
    searched: int = 3
    """The scouts in which all parts are searched for, as one capture."""
    outline_samples: int = 200
    rays: int = 600


@dataclass(frozen=True)
class Priors:
    """Standard deviations per axis. The data revise those of the robot, the cameras and the growth."""

    robot_mm: float = 0.2
    robot_angle: float = radians(0.015)
    hand_eye_mm: float = 1.5
    hand_eye_angle: float = radians(0.1)
    unknown_hand_eye: float = 10.0
    """How much wider those two are where the transform comes from the estimates."""
    instance_mm: float = 10.0
    """It only holds what no image shows."""
    growth_px: float = 0.5
    """Blur, glare and a rough mesh make a real part look larger or smaller, which must not be read as range."""
    growth_beside_depth_px: float = 0.15
    """There the photographs' common error is an unknown of its own, which takes up the rest."""
    growth_per_median: float = 1.5
    """In the end it is this multiple of what the parts show. It takes a median to a deviation."""
    shared_growth_px: float = 0.02
    """What all parts gain or lose alike. Simulated ones lose 0.01 to 0.04."""
    shared_growth_per_glare: float = 0.08
    """Overexposed ones lose about this share of their fitted glare besides."""
    edge_bias_px: float = 0.3
    """What plain edges get wrong of a pose in all views alike, by narrow walls and shading."""
    edge_shift_px: float = 1.5
    inset_px: float = 0.5
    """Shading moves the edge of a round surface inwards."""
    look: tuple[float, ...] = (1.5, 0.5)
    """Of the terms of a camera's `Look`."""
    depth_mm: float = 3.0
    depth_on_part_mm: float = 1.0
    depth_scale: float = 0.01
    depth_slope: float = 0.005
    """A depth sensor's bias is fitted. These four limit it only where the views are too alike to show it."""
    depth_error_scatters: float = 0.4
    """Smoothing, fattened edges and reflections move and tilt a part alike in all views, by this share of the depth's
    scatter on it. So no number of frames lets a coarse sensor overrule the photographs."""
    lens: float = 0.03
    """Of the focal length, the principal point over it, and the radial term, while the lens is tested."""
    strength: float = 2.0
    """A start counts as so many observations when the data revise it."""


@dataclass(frozen=True)
class Rules:
    reach_mm: float = 14.0
    reach_radii: float = 0.2
    """The larger of these two is how far around a guess the part is looked for. The search covers the rest."""
    support_px: float = 0.7
    narrow_support_px: float = 0.4
    """How near an edge must be to support a sample. The narrow width's matches by chance lie nearer too, where a wire
    has its second edge and a part's outline has none."""
    least_facing: float = 0.05
    """The cosine under which a small step moves a ray of depth off its face. A single view stops far sooner, but where
    all views look along a part's sides, only grazing readings say where it lies between them."""
    least_support: float = 0.3
    """Under this share of its outline, beyond chance, an instance cannot pass."""
    well_viewed_support: float = 0.27
    """The same in twice as many views, of which a wrong pose cannot fit as large a share."""
    sure_support: float = 0.4
    """Under this it gets a second look, in more views."""
    faint_support: float = 0.22
    """Under this it is not even measured. Wrong poses on a wire basket reach about 0.15."""
    distinct_support: float = 0.15
    distinct_decoys: float = 4.0
    """Clutter fits an intricate outline far less. This narrow support is clear if it is so many times the decoys'."""
    mirror_share: float = 0.25
    least_sharp_support: float = 0.1
    """A round outline is taken for a mirror's if it has less than this share of the sharp one's support."""
    mirror_lead: float = 1.2
    """In looking for an instance, its sharp outline alone must have so many times the support of the whole."""
    shiny_inset_px: float = 1.2
    """A shiny rod mirrors the background at its rim, so that its edges lie this far inside its outline."""
    overexposed_share: float = 0.02
    glares_px: tuple[float, ...] = (0.0, 0.3, 0.6, 0.9, 1.2)
    """Where more than this share of a crop is clipped, bright faces may spread over their edges by any of these."""
    faint_on_surface: float = 0.1
    least_on_surface: float = 0.6
    """Less outline will do for measuring it, if depth shows this share of its surface."""
    new_confidence: float = 0.5
    new_support: float = 0.55
    """Wires and printing imitate outlines. So an instance that no estimate vouches for needs this confidence from the
    search, and this share of the others' usual support."""
    sure_new_support: float = 0.75
    """Under this share, or under `sure_support`, it is only a suspicion, which cannot fail the estimator."""
    clear_lead: float = 0.03
    overruling_lead: float = 0.1
    """By what share of support the guess must lead to be certain, and another pose to take its place."""
    lead_errors: float = 2.5
    """Either lead must also be so many of its standard errors over the views."""
    own_px: float = 2.0
    own_support: float = 0.15
    own_lead: float = 3.0
    own_errors: float = 4.0
    """A small feature also decides. Its samples lie this far from the other pose's outline, and have this support.
    That is so many times the support of the other's own samples, and ahead of it by so many standard errors,
    or by `lead_errors` if it has `sure_support`."""
    near_tie: float = 0.6
    """A pose with less than this share of another's support differs from it in more than fine detail."""
    twin_px: float = 4.0
    """Features that are shallower than this may not show, so that their absence proves nothing."""
    same_radii: float = 0.12
    same_px: float = 3.0
    """Poses that are nearer than either of these are one pose, since the joint fit takes them to one place."""
    most_growth_px: float = 0.7
    most_growth: float = 0.005
    """A part whose size departs from its mesh by more than both of these has another mesh, or another scale."""
    most_move_px: float = 8.0
    """If the fit to all frames moves an instance further than this, one of the two fits has lost it."""
    lens_chi_square: float = 30.0
    """Of four terms. It is far beyond chance, since a lens is never exactly its model."""
    further_lens_chi_square: float = 60.0
    """For the other cameras, whose lenses also take up how their edges differ from the first one's."""
    unmatched_share: float = 0.2
    """A frame with less than this share of the better frames' support has another frame's image, or none."""
    common_px: float = 0.1
    common_scatters: float = 0.3
    """The larger is the error that all views of an instance may share, so that no comparison of them shows it."""
    least_profiled_px: float = 0.05
    common_misfits: float = 2.5
    """The same where profiles place it: the latter is in pixels for a residual as large as the contrast."""
    sectors: int = 4
    """The groups of neighbouring views that are left out in turn."""


@dataclass(frozen=True)
class ProfileModel:
    """Of the brightness along lines across an outline. Brightnesses are shares of the clear lines' contrast."""

    lines: int = 150
    fewest_lines: int = 12
    reach_px: int = 2
    """Longer lines take in more clutter, and more of a shiny part's reflections."""
    bend: float = 0.5
    blur_px: float = 0.65
    """The usual camera's, from which the fit of each one starts."""
    clipped: float = 0.985
    glare_px: float = 1.0
    """A clipped face is brighter than it looks, and spreads over its edges by about so much, which each image fits."""
    directions: int = 30
    sharpness: float = 16.0
    """Faces look alike within about the inverse root of this, in radians."""
    clear_lines: float = 0.75
    """The quantile of the lines' contrasts that counts as clear."""
    noise: float = 0.03
    unlikeness: float = 0.6
    """Between faces that point the same way, by shadows, reflections and print."""
    shade: float = 10.0
    background: float = 3.0
    background_slope: float = 0.03
    """Per pixel."""
    fall: float = 2.0
    """The power by which a line's weight falls with its squared residual."""
    curvature: float = 0.35
    """A line's own brightnesses and its weight follow a shift, so its cost has only this share of Gauss-Newton's
    curvature (0.2 to 0.5 by finite differences). The lines count that much less, or they would overrule the robot."""
    independent: float = 30.0
    """Lines share their errors, so those of one image count as so many until the views' agreement says better."""
    sound_misfit: float = 0.035
    yielding: float = 4.0
    """Where the residual is a larger share of the contrast, the lines count less, by this power."""


@dataclass(frozen=True)
class ProfileRounds:
    """Of repeating the fit to the profiles. A faint outline creeps by about a fifth of its way in each round."""

    most_readings: int = 9
    steps: int = 3
    """Of the solver in each round, between which the weights and priors are revised."""
    settled_look: float = 0.3
    """All images are read again until no term of a camera's look changes by more than this."""
    settled_px: float = 0.03
    """Those of one instance are read again until it has no further to go than this."""
    slowest_rate: float = 0.9
    longest_leap_px: float = 1.0
    """These two limit how far the steps are extrapolated, so that the next lines still cross the outline."""


@dataclass(frozen=True)
class Ends:
    """Of looking for each end of a placed instance by itself, along the axes of its mesh."""

    most_views: int = 24
    beyond: float = 0.6
    """An end is what lies further out than this share of half the length."""
    least_cosine: float = 0.6
    """Between the axis and the direction in which a sample's edge can show a shift."""
    fewest_samples: int = 60
    least_px: float = 1.0
    reach_px: float = 10.0
    lead: float = 2.5
    """It lies elsewhere if it has so many times the support there. Shadows and walls give less."""
    chance: float = 4.0
    """A wire beside a small end reaches a support of up to this, over the root of the number of samples."""
    opposite_share: float = 0.4
    opposite_chance: float = 3.0
    """Narrow walls lower both ends' support. So this share of a clear opposite end's will do, beyond this chance."""


@dataclass(frozen=True)
class Slips:
    """Of looking for an instance anew at that end of the run which shows it less well."""

    fewest_frames: int = 3
    least_px: float = 1.5
    lead: float = 0.25
    shown_share: float = 0.75
    """It has moved if a pose so far away has so much more support there, and this share of that at the other end."""
    gone_share: float = 0.2
    """If it does not show in this share of the frames, all at one end, it may have been lost rather than hidden."""


@dataclass(frozen=True)
class Detail:
    """Of telling the edges that a camera resolves from finer ones."""

    probes_px: tuple[float, ...] = (0.3, 0.7, 1.1, 1.5, 1.9)
    """To either side of an edge, as far as the usual blur mixes light."""
    jump_px: float = 4.0
    least_bend: float = 0.9
    """Between the sides' mean normals. A crease of about 55 degrees has this much."""
    least_resolved: float = 0.7
    """An outline is kept whole if this share of it is resolved."""
    fewest_kept: float = 0.25
    """More samples make up for those that are dropped, down to this share."""


BUDGET, PRIORS, RULES = Workload(), Priors(), Rules()
PROFILES, POLISH, ENDS, SLIPS, DETAIL = ProfileModel(), ProfileRounds(), Ends(), Slips(), Detail()
