"""The estimator's settings. Lengths are in the part's radius, its `size`, or the capture's measured noise."""

from typing import NamedTuple


class Resolution(NamedTuple):
    """The search halves each image until the part's size is under `most_size_px`, so resolution does not matter."""

    most_size_px: float = 60.0
    most_slender_size_px: float = 50.0
    """With depth, for a slender part. Its length already spans many pixels."""
    least_size_px: float = 30.0
    most_doubled_pixels: int = 1_400_000
    """Beside depth, a picture of at most so many pixels is doubled for a smaller part, whose edges crowd each other."""
    least_side_px: int = 48
    least_convergence_deg: float = 8.0
    """Cameras that converge by less do not show how far away the parts are."""
    stereo_side_px: int = 2600
    """Without depth, the distance is first found in images no larger than this."""


class Ballot(NamedTuple):
    reference_step_radii: float
    """The spacing of the points that collect votes."""
    poses_each: int
    kept_share: float
    """So many of the poses go on in a large scene."""


class Voting(NamedTuple):
    small_parts: Ballot = Ballot(reference_step_radii=0.45, poses_each=12, kept_share=0.12)
    large_parts: Ballot = Ballot(reference_step_radii=0.36, poses_each=8, kept_share=0.25)
    """Narrow faces vote only for parts that are small in the image. They add many points, so fewer must do."""
    step_radii: float = 0.09
    """The scene is thinned to this, and distances are compared in such steps."""
    pair_step_radii: float = 0.12
    many_pairs: int = 500_000
    """Second points are thinned to this step: on the surface, and on edges beside a picture if the part has so many."""
    model_step_radii: float = 0.117
    near_edge_radii: float = 0.25
    """Only points so near an edge collect votes."""
    near_face_radii: float = 0.1
    """Only edges so near a face vote for a sheet. The wires of a basket lie in its plane, and would drown it."""
    far_medians: float = 1.2
    """Beyond so many times their median distance, they are spaced evenly in the image, and no longer in space."""
    agreeing_radii: float = 0.45
    agreeing_radians: float = 0.7
    agreement_power: float = 0.3
    """Poses in one such cell agree, and the best one's votes grow by this power of their number."""
    common_pairs: int = 500
    """A pair that the largest table holds more often than this votes only now and then. Smaller ones allow fewer."""


class Screening(NamedTuple):
    """One round, in which poses are fitted, then ranked, and the best go on."""

    widths: tuple[float, ...]
    """How far a match may lie at each step."""
    samples: int
    survivors: int
    apart: float
    """Nearer poses count as one."""


class Retries(NamedTuple):
    """How the best poses start again. A fit often rests beside the truth, so the verifier chooses among small moves."""

    apart_radii: float
    tremble_radii: tuple[float, ...]
    most_trembled: int
    judged_trembles: int
    """The verifier sees only so many of a pose's trembles, which the fit scores best."""


class Search(NamedTuple):
    anchors: int = 3
    anchors_with_depth: int = 2
    """Parts are looked for from so many viewpoints. The others only confirm."""
    narrow_gap_px: int = 3
    """Beside depth, templates are tried only in its gaps, if these reach farther than this from any reading."""
    most_narrow_radius_px: float = 80.0
    """Beside a larger part, a face that is a few pixels wide is mostly a wire, so it casts no votes."""
    most_references: int = 20000
    voted_poses: int = 3000
    """At least so many go on."""
    matched_poses: int = 1500
    resting_poses: int = 2000
    rank_power: float = 0.2
    """A pose's score is divided by this power of its rank among its neighbours."""
    rounds: tuple[Screening, ...] = (
        Screening(widths=(0.12, 0.09, 0.065, 0.045), samples=32, survivors=500, apart=0.1),
        Screening(widths=(0.05, 0.045, 0.04), samples=48, survivors=250, apart=0.08),
        Screening(widths=(0.04, 0.03, 0.02, 0.02, 0.015, 0.01), samples=128, survivors=200, apart=0.04),
    )
    """In radii."""
    sifted_steps: int = 2
    sifted_share: float = 0.5
    """With depth, only this share of the first round's poses go on after so many steps and a glance."""
    template_widths: tuple[float, ...] = (0.09, 0.065, 0.045)
    """A matched template is fitted to its own image, so that the other images show its distance more sharply."""
    plain_widths: tuple[float, ...] = (0.09, 0.075, 0.06, 0.05, 0.04, 0.03)
    plain_samples: int = 64
    """Edges alone hold a pose less firmly than depth does, so without depth these serve for the first round's fit."""
    range_shakes_radii: tuple[float, ...] = (-0.6, -0.25, 0.25, 0.6)
    slips_across: tuple[float, ...] = (0.35, 0.7)
    slips_along: tuple[float, ...] = (0.12, 0.25)
    """With depth, a slender part is also moved either way by these shares of its width and of its length."""
    variation_rounds: int = 2
    first_variation_rounds: int = 1
    varied_share: float = 0.1
    varied_poses: int = 30
    """So many of the best start again: shaken, turned over, and one part further on."""
    varied_each_likely: int = 2
    likely_apart_radii: float = 1.0
    """With depth, so many more for each likely one, lest the clear parts of a heap take all the places."""
    retries: Retries = Retries(apart_radii=0.3, tremble_radii=(0.06, 0.03), most_trembled=100, judged_trembles=5)
    slender_retries: Retries = Retries(0.2, tremble_radii=(0.1, 0.06, 0.03), most_trembled=200, judged_trembles=10)
    """With depth. A slender part's fit often rests half its width aside."""
    most_last_varied: int = 150
    last_varied_odds: float = -6.0
    last_variations: int = 5
    """At the end so many poses above these odds start again, and so many variations of each go on."""
    champion_odds: float = 1.0
    champion_lead_odds: float = 6.0
    """With depth, a pose is left as it is if one above the first odds, on the same surface, leads it by the second."""
    trembles: int = 16
    trembled_odds: float = -5.0
    tremble_widths: tuple[float, ...] = (0.025, 0.02, 0.015, 0.01)
    shakes: int = 6
    shake_radii: float = 0.08
    shake_radians: float = 0.15
    plausible_odds: float = -5.0
    survivor_range: tuple[float, float] = (0.4, 4)
    """Poses with these log odds survive, within these multiples of a round's `survivors`, so that a heap has room."""
    spot_radii: float = 0.25
    most_in_spot: int = 8
    """So that one clear part's echoes cannot fill the list."""


class Thrift(NamedTuple):
    """What the search with depth leaves out, since it would hardly change the outcome."""

    new_start: float = 0.08
    new_variation: float = 0.05
    """A pose repeats a known one if no entry of its rotation, nor of its shift in radii, differs by more."""
    unfitted_odds: float = -3.5
    """Only above these odds is a start of the finest fit also judged as it is."""
    trembles_apart_radii: float = 0.015
    rising_odds: float = 1.5
    """Each further round of trembles asks so much more of a pose."""


class NearSearch(NamedTuple):
    """Around a start that is given. Lengths are in its expected error."""

    poses: int = 48
    scatter: float = 0.6
    turns_deg: tuple[float, float] = (5, 15)
    """The expected turn follows from the expected error, within these bounds."""
    size_searches: float = 4.0
    """Images are halved as for a part of this size, at most."""
    rounds: tuple[Screening, ...] = (
        Screening(widths=(0.8, 0.6, 0.5, 0.4, 0.3, 0.2), samples=48, survivors=10, apart=0.3),
        Screening(widths=(0.3, 0.2, 0.2, 0.1, 0.1, 0.08), samples=128, survivors=4, apart=0.3),
    )
    """The last width of each serves for the score."""


class Choice(NamedTuple):
    right_diameters: float = 0.1
    """A pose is right if no vertex is farther off than this, as in BOP."""
    tight_diameters: float = 0.025
    """Among right poses of one instance, the likeliest to be within this is kept."""
    same_diameters: float = 0.005
    """A turn that moves the surface by less is a symmetry, whether or not it is declared."""
    look_alike_diameters: float = 0.03
    """A turn that moves the surface by less cannot be told from the images, and is no error of the pose."""
    look_alike_mean_sizes: float = 0.04
    """It must also move the surface by less than this on average."""
    touch_sizes: float = 0.08
    """A point so near a part's surface is on it."""
    score_widths: tuple[float, float] = (0.0, 0.035)
    """In radii. A round, shiny part has no sharp outline, so the fit's score is also taken at a wider match."""
    score_in_right: float = 0.5
    score_in_tight: float = 3.5
    """What that score adds to the two log odds. The second decides among rivals."""
    most_score: float = 3.0
    """A look-alike in a clean scene scores high too, so more than this does not make a pose likelier to be right."""
    unconfirmed_odds: float = 6.0
    """What it loses if only one of several plain cameras has it in view, so that nothing confirms its distance."""
    least_read_share: float = 0.1
    unread_odds: float = 1.0
    """What it loses if less of it has depth, and there is no second viewpoint. Real floors have many such gaps."""
    edge_on_share: float = 0.5
    edge_on_odds: float = 1.0
    """What it loses beside depth if it shows less than this share of the mean silhouette. Such a pose fits any rim."""
    alone_odds: float = 0.9
    company_odds: tuple[float, float] = (0.6, 1.8)
    """What it loses beside depth if no other pose has the first odds. From the second on it loses nothing."""
    through_rays: int = 2000
    through_sizes: float = 0.5
    most_through_share: float = 0.3
    """No pose stands if depth reads so far behind so much of it. The verifier misses this on faces seen at a slant."""
    least_odds: float = -5.0
    least_plain_odds: float = -4.0
    """A pose that the verifier thinks less of is not judged again beside the others. The second is without depth."""
    distinct_radii: float = 0.1
    """Nearer poses are judged as one."""
    background_spots: int = 9
    background_apart_radii: float = 0.6
    background_range_ratio: float = 1.5
    """Only spots at about a pose's distance say how well it could fit by chance. Far clutter fits almost anything."""
    context_share: float = 0.8
    """Of a pose's final odds. The rest are the verifier's own, since real scenes are laid out unlike simulated ones."""
    least_company_chance: float = 0.15
    """A less likely pose neither hides nor blocks another."""
    unseen_peers: float = 0.5
    """Averages over a part's other poses count so many more at zero, so that one doubtful pose says little."""
    odds_of_any_part: float = 1.5
    """The verifier's odds are against a near miss. Against there being no part at all, they are higher by this."""
    within_share: float = 0.6
    """A pose lies within another if that explains this share of its surface."""
    rival_share: float = 0.35
    """Two poses that explain this share of the same surface cannot both be right."""


class Support(NamedTuple):
    """The search for the plane under the parts."""

    reach_radii: float = 4.0
    """Only readings so near a likely pose count."""
    most_readings: int = 10000
    tested_readings: int = 1200
    least_readings: int = 30
    trials: int = 400
    tolerance_sizes: float = 0.05
    tolerance_noises: float = 4.0
    """A reading is on the plane within either of these."""
    beneath_tolerances: float = 3.0
    beneath_cost: float = 3.0
    """A reading so far beneath it outweighs so many on it."""
    least_facing: float = 0.25
    resting_sizes: float = 0.12
    """A corner so near the plane rests on it."""
    usual_share: float = 0.5
    """A plane that only resting parts show counts as if at most this share of the readings lay on it."""
    tall_sizes: float = 0.5
    flush_share: float = 0.55
    flush_odds: float = 4.0
    """What a pose loses if it rises so high above the floor, but this share of what it shows is level with that."""


class Sizes(NamedTuple):
    """With depth, a part's size is tried in steps. Odds are the mean of the verifier's two."""

    smaller: tuple[float, ...] = (0.92, 0.88)
    larger: tuple[float, ...] = (1.08, 1.12)
    step_odds: float = 1.0
    """Each further step must gain so much."""
    least_poses: int = 4
    most_poses: int = 8
    apart_radii: float = 1.0
    least_odds: float = -2.0
    clear_odds: float = 9.0
    """One pose that fits so well shows that the mesh has the right size."""
    widths: tuple[float, ...] = (0.1, 0.08, 0.06, 0.045, 0.03, 0.02, 0.015, 0.01)
    least_gain_odds: float = 2.5
    dissenting_share: float = 0.35
    """All but this share of the poses must gain so much."""
    doubt_odds: float = 0.5
    """What a resized part's poses lose, since they may lie on a similar part that is not listed."""


class Polish(NamedTuple):
    """The last fit of a chosen pose, and the refinement of a pose that is given."""

    error_radii: float = 0.012
    """How far off a chosen pose is, but at least `least_error_px`."""
    least_error_px: float = 1.5
    clear_odds: float = 9.0
    """A pose whose log odds of being tight are lower gets a second, wider try."""
    most_loss_odds: float = 3.0
    """A fit that loses more of those odds has slipped, and is undone."""
    screened_share: float = 0.15
    """Of a given pose's error, after screening."""
    second_lead_odds: float = 1.0
    """A given pose's second try also knows the edge shifts, so it stands even if it seems this much worse."""
    least_showing_poses: int = 5
    """So many poses that are more likely tight than not reveal the edge shifts."""
    most_shift_px: float = 1.0
    usual_shift_px: float = 0.5
    """A larger shift of a pose's own has taken up errors of the mesh, so its second try gets one of the usual size."""
    same_place_radii: float = 0.03


class Round(NamedTuple):
    """One round of refinement. Widths are shares of the start's error; a hypothesis is fitted from `starts` places."""

    widest: float
    narrowest: float
    outline_samples: int
    rays: int
    survivors: int = 1
    starts: int = 1


class Descent(NamedTuple):
    """The refinement, at full resolution. Its widths narrow until they reach each cue's measured scatter."""

    usual: tuple[Round, ...] = (
        Round(widest=1.0, narrowest=0.4, outline_samples=160, rays=500, survivors=2, starts=4),
        Round(widest=0.5, narrowest=0.2, outline_samples=250, rays=1000),
        Round(widest=0.25, narrowest=0.0, outline_samples=400, rays=2000),
        Round(widest=0.1, narrowest=0.0, outline_samples=800, rays=6000),
    )
    with_depth: tuple[Round, ...] = (
        Round(widest=1.0, narrowest=0.3, outline_samples=120, rays=400, starts=2),
        Round(widest=0.3, narrowest=0.0, outline_samples=250, rays=1500),
        Round(widest=0.1, narrowest=0.0, outline_samples=450, rays=9000),
    )
    thorough: tuple[Round, ...] = (
        Round(widest=1.0, narrowest=0.3, outline_samples=120, rays=400, survivors=4, starts=20),
        Round(widest=0.5, narrowest=0.15, outline_samples=160, rays=400, survivors=2),
        Round(widest=0.25, narrowest=0.1, outline_samples=250, rays=800),
        *usual[2:],
    )
    narrowing_steps: int = 6
    steps_from_many: int = 11
    most_steps: int = 23
    settled_mm: float = 0.003
    least_samples: int = 20
    early_slack: float = 1 / 3
    """Of the start's error. Until the last round samples count as independent, and so must the start."""
    last_slack: float = 2.0
    unknown_shift_px: float = 1.5
    """How far bright regions may have grown; and how far once other parts have shown it."""
    known_shift_px: float = 0.1
    range_views: int = 4
    depth_bias_share: float = 0.002
    """Beside photographs from so many viewpoints, a depth image may be off by this share of the distance."""
    no_match: float = 0.1
    """The weight of a sample's matching nothing, where a clear match has 1."""
    overshoot: float = 3.5
    """Soft matches follow the pose, so a plain step falls short. Every other step is plain, and damps this."""


class QuickFit(NamedTuple):
    """The quick fit of many poses. Odds are logarithms, for one sample."""

    least_edge_px: float = 1.0
    least_surface_px: float = 2.0
    surface_noises: float = 4.0
    """The noise is measured in small flat patches, and is larger over a whole part."""
    shown_share: float = 0.6
    """So much of a true outline shows as an edge."""
    hidden_odds: float = -0.5
    on_surface_odds: float = 1.0
    on_curved_odds: float = 4.0
    in_front_odds: float = -0.8
    """Something may hide the part, but nothing can be seen behind it."""
    behind_odds: float = -3.0
    plain_weight: float = 0.5
    poor_aspect_cost: float = 0.4
    """A short outline, such as a sheet's from the side, fits many places."""
    overcount: float = 2.0
    """Neighbouring samples share their errors, so a given start counts for this much more."""
    stray_cost: float = 0.02
    longest_step_radii: float = 0.15
    step_gain: float = 1.3


class Edges(NamedTuple):
    slope_noises: float = 3.0
    """An edge is this many times as steep as the image's noise, or as that of its own shade if this is less."""
    noise_share: float = 0.25
    noise_share_with_depth: float = 0.5
    """So much of each shade counts as noise. The rest may be fine texture."""
    least_contrast: float = 0.01
    usual_contrast_share: float = 0.5
    """An edge with this share of the outline's usual contrast counts half."""
    crease_strength: float = 0.3
    wall_strength: float = 0.7
    """A crease, and the edge of a narrow wall, show less surely than a silhouette."""
    clipped: float = 0.97
    clipping_bias: float = 0.65
    """How much further a clipped region grows, in units of the fitted edge shift."""


class DepthReading(NamedTuple):
    """How depth is read. A depth in pixels is in their width at that distance."""

    stride_px: int = 2
    reaches_px: tuple[int, int] = (3, 1)
    """The first window gives the better normal. The second fits on a thin part, and between holes."""
    least_read_share: float = 0.65
    roughest_px: float = 1.0
    roughest_noises: float = 2.5
    """The first window is a plane if it is within either of these. The second must be flatter, in proportion."""
    least_edge_strength: float = 0.5
    least_facing: float = 0.25
    """The cosine beyond which readings are too grazing to trust."""
    step_px: float = 4.0
    """The least jump that shows an outline."""
    jump_px: float = 6.0
    """A jump that counts half as much as the largest."""


RESOLUTION, VOTING, SEARCH, NEAR, CHOICE = Resolution(), Voting(), Search(), NearSearch(), Choice()
POLISH, DESCENT, FIT, EDGES, SCAN = Polish(), Descent(), QuickFit(), Edges(), DepthReading()
GROUND, SIZES, THRIFT = Support(), Sizes(), Thrift()
