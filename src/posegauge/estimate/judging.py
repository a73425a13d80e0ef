"""Give a refined pose its confidence, and try again where that is low."""

from dataclasses import replace

from posegauge.estimate.options import DESCENT
from posegauge.estimate.parts.aspects import SAMPLES
from posegauge.estimate.refine.descent import Prior, Refined, refine_one
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.scene import PreparedCapture
from posegauge.estimate.search.trials import verified
from posegauge.estimate.verify.odds import lone_chance
from posegauge.geometry.poses import invert


def judged(scene: PreparedCapture, prepared: PreparedPart, refined: Refined) -> Refined:
    """With the probability that it is right, if no other pose is considered."""
    if refined.reason:
        return refined
    level, centred = scene.suited_to(prepared.model), refined.pose @ invert(prepared.centre_from_part)
    odds, tightness = verified(level, prepared, centred[None], SAMPLES)[0]
    return replace(refined, confidence=float(lone_chance(odds, scene.weights)), tightness=float(tightness))


def second_try(
    scene: PreparedCapture, prepared: PreparedPart, first: Refined, error_mm: float, prior: Prior, lead: float = 0.0
) -> Refined:
    """A thorough search at twice the first's `error_mm`. It stands unless the first is tighter by `lead`."""
    again = refine_one(scene.cues, prepared.model, first.pose[None], 2 * error_mm, prior, DESCENT.thorough)
    again = judged(scene, prepared, again)
    return again if again.tightness + lead > first.tightness else first
