"""The settings of the search from images alone, in the units of `options`."""

from typing import NamedTuple

from posegauge.estimate.options import Round, Screening


class Guidance(NamedTuple):
    """Without depth, the sure poses of a first look are landmarks for a second."""

    least_odds: float = 2.0
    least_poses: int = 4
    thickest_share: float = 0.06
    """So many, within this share of their distance from one plane, show the layer in which the other parts lie."""
    slope: float = 0.15
    """How far that plane may be tilted."""
    reach_radii: float = 3.0
    """The second look reaches this far beyond the room between the landmarks."""
    explained_px: int = 2


class Resting(NamedTuple):
    """Without depth, the ground is the plane on which sure poses rest."""

    overhang_radii: float = 0.02
    """The centre of mass is not known, so a part may rest even if it seems to overhang by this."""
    least_poses: int = 3
    tried_footings: int = 6
    tilt_deg: float = 7.0
    tried_slope: float = 0.05
    fitted_slope: float = 0.01
    """How far a plane may be tilted that one pose gives, and one that is fitted to several."""
    refits: int = 2
    most_footings: int = 16
    yaws: int = 72
    coarse_radii: float = 1.5
    """Templates read images that are halved as for a part of this size. In finer ones a wire grid fills every cell."""
    rounds: tuple[Screening, ...] = (
        Screening(widths=(0.06, 0.05, 0.04, 0.03), samples=32, survivors=500, apart=0.06),
        Screening(widths=(0.03, 0.025), samples=48, survivors=200, apart=0.06),
    )
    tremble_radii: tuple[float, ...] = (0.06, 0.035)
    least_trembled: int = 6
    sufficient_share: float = 0.7
    """If so many landmarks rest on the ground, the second look is for resting poses only."""
    least_settled_errors: float = 2.0
    most_settled_radii: float = 0.35
    settled_odds_share: float = 0.87
    """A fitted pose that is between these from resting is laid down, if it keeps this share of its log odds.

    A nearer one stays as the images have it, since no carrier is exactly flat.
    """


class Climb(NamedTuple):
    """So many poses of a part, between these odds, try so many random steps at each of these spreads."""

    poses: int = 10
    doubtful_odds: tuple[float, float] = (-7.0, 3.0)
    tries: int = 16
    spreads_radii: tuple[float, ...] = (0.08, 0.055, 0.04, 0.022)
    shift_share: float = 0.6
    """Of the spread. Images hold a shift better than a turn."""
    softness_odds: float = 0.7
    """A step that is worse by this weighs about a third as much in the mean."""
    apart_radii: float = 0.3


class Tiles(NamedTuple):
    """Where templates are tried, without depth."""

    distance_step: float = 1.12
    nearest_radii: float = 3.0
    least_radius_px: float = 10.0
    least_radius_share: float = 0.04
    """Of the image, where nothing tells the distance."""
    least_edge_radii: float = 3.0
    """A tile needs edges this long around some spot."""
    least_cross_sizes: float = 0.5
    """So much of them must run across the rest, since a joint in the floor is no part."""
    distance_share: float = 0.08
    """How far off the distance of a matched template may be."""
    stereo_share: float = 0.02
    """How far off that of the edges around it may be, since they borrow it."""
    most_points: int = 5000
    neighbours: int = 12
    """Those edges are so many among a sample of the cloud."""


class Sifting(NamedTuple):
    """Most matches fit one image by chance, which the other images show before any fit."""

    least_poses: int = 150
    scored_share: float = 0.6
    glanced_share: float = 0.3
    """The fit's score keeps the first share, and a glance of the verifier beside it the second share of those."""
    width_radii: float = 0.05
    varied_share: float = 0.35
    """Of variations, after two steps of their fit."""


class Stereo(NamedTuple):
    """The matching of corners between images, which tells at what distances to search."""

    side_px: int = 1300
    least_side_px: int = 1200
    """Larger images are reduced to the first, from the smallest halving that has the second."""
    corners: int = 1000
    corners_across: int = 90
    reach_px: int = 3
    step_px: float = 0.8
    nearest_baselines: float = 0.7
    least_likeness: float = 0.75
    hopeless_likeness: float = 0.4
    """Of a patch's correlation: above the first it matches, and below the second no further view is tried."""
    least_matches: int = 12
    neighbours: int = 10
    least_backers: int = 4
    backing_share: float = 0.03
    """A corner counts if so many of its neighbours are within this share of its depth; twice that if far aside."""
    lenders: int = 6
    """An edge borrows its depth from one of so many corners near it."""
    least_strength: float = 0.55


class Together(NamedTuple):
    """The last fit to several plain cameras. Its widths are shares of a chosen pose's error."""

    touch_sizes: float = 0.08
    """Another part hides a point only if it is so far in front of it."""
    rim_px: float = 0.75
    rim_facing: float = 0.6
    """A round silhouette has a rim if, so far inside it, the surface faces the camera by less than this cosine."""
    rim_weight: float = 0.1
    rim_supports: tuple[float, float] = (0.28, 0.42)
    """A rim has that weight if its samples match no better than the first, and counts in full from the second on."""
    rounds: tuple[Round, ...] = (
        Round(widest=1.0, narrowest=0.33, outline_samples=250, rays=0, starts=6),
        Round(widest=0.4, narrowest=0.0, outline_samples=400, rays=0),
    )
    steps: int = 17
    reach_errors: float = 5.0
    slack_errors: float = 4.0
    """Edges are sought so far from the outline, and the start holds the pose within about so far."""
    far_errors: float = 1.2
    """A fit that moves so far has not yet arrived."""
    most_aligning: int = 16
    aligning_samples: int = 120
    aligning_widths: tuple[float, ...] = (1.0, 1.0, 0.8, 0.8, 0.6, 0.6, 0.5, 0.5, 0.4, 0.4, 0.4, 0.4, 0.4, 0.4)
    """So many poses correct the cameras, with a step at each of these widths."""
    calibration_px: float = 0.5
    """How far an image is usually displaced."""


class Appeal(NamedTuple):
    """A pose that the verifier doubts is fitted at full resolution, and gains by the edges that it alone explains."""

    sure_chance: float = 0.6
    least_sure: int = 6
    """So many poses that are this likely make a heap, unless they rest on one plane."""
    least_odds: float = -2.2
    most_poses: int = 48
    most_rivals: int = 3
    """So many of the other poses above these odds are tried, and only a few for one spot."""
    error_gain: float = 1.5
    rounds: tuple[Round, ...] = (
        Round(widest=1.3, narrowest=0.3, outline_samples=150, rays=0, starts=12),
        Round(widest=0.5, narrowest=0.0, outline_samples=200, rays=0),
    )
    """Such a pose is farther off than a sure one, so its fit is wider."""
    samples: int = 300
    beside_px: float = 2.5
    drop_px: float = 12.0
    """A sample counts if, so far to its outer side, the part's depth drops by this; and if no sure part is so near."""
    match_px: float = 0.6
    rim_match_px: float = 0.9
    reach_px: float = 10.0
    usual_support: float = 0.2
    odds_per_support: float = 10.0
    """Wrong poses reach the first by chance, and a pose gains this for what it has beyond."""


LANDMARKS, RESTING, TILES, STEREO = Guidance(), Resting(), Tiles(), Stereo()
SIFTING, TOGETHER, APPEAL, CLIMB = Sifting(), Together(), Appeal(), Climb()
