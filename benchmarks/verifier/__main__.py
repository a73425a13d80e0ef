"""Fit one of the estimator's two verifiers to simulated scenes, or check it on new ones. No real image is used.

    cd benchmarks
    python -m verifier fit WORK_FOLDER [--without-depth] [--scenes 1000] [--steps 18000] [--afresh | --touch-up]
    python -m verifier check [--without-depth] [--scenes 80]

`fit` searches scenes with the present weights, and trains the verifier further on what it finds. It then fits the scout
that imitates it and the network that judges poses in context, calibrates on other scenes and parts, and replaces the
weights in src/posegauge/estimate/verify. It takes about an hour of CPU time, and resumes from what is in WORK_FOLDER.
A second run with more scenes learns from the mistakes of the first. --afresh starts from random weights. After a change
to the verifier's signs, give it with an empty folder, --no-search and 60 scenes, and then run again in full.
--touch-up is for a few hundred scenes. It learns at half the rate, and keeps the context and the covariances.
"""

import argparse
from pathlib import Path

import numpy as np
from verifier import calibration
from verifier.examples import joined_examples
from verifier.supply import CALIBRATION, CHECK, CONTEXT, TRAINING, Supply

from posegauge.estimate.verify.network import fitted_network, fitted_weights, weights_file

# The verifier is surer of its own scenes than of new ones, so the context has others.
CONTEXT_SCENES, CALIBRATION_SCENES = 320, 140
TOUCH_UP_RATE_SHARE, TOUCH_UP_CALIBRATION_SCENES = 0.5, 50


def fit(supply, scenes, steps, is_afresh):
    from verifier.context import case_of, fitted_context

    weights = trained(supply, scenes, steps, is_afresh)
    guessed = (supply.guesses(CONTEXT, number) for number in counted(min(scenes, CONTEXT_SCENES)))
    weights |= fitted_context([case_of(*each) for each in guessed if len(each[2].poses)], supply.has_depth)
    outcomes, _ = outcomes_in(supply, CALIBRATION, CALIBRATION_SCENES)
    weights |= calibration.fitted_chances(outcomes) | calibration.fitted_spreads(outcomes)
    np.savez(weights_file(supply.has_depth), **weights)


def touch_up(supply, scenes, steps):
    weights = trained(supply, scenes, steps, rate_share=TOUCH_UP_RATE_SHARE)
    weights |= calibration.fitted_chances(outcomes_in(supply, CALIBRATION, TOUCH_UP_CALIBRATION_SCENES)[0])
    np.savez(weights_file(supply.has_depth), **weights)


def trained(supply, scenes, steps, is_afresh=False, rate_share=1.0):
    from verifier.fitting import trained_weights
    from verifier.scout import scout_weights

    # The estimator reads this same dictionary, so each step works with the weights of those before it.
    weights = fitted_weights(supply.has_depth)
    examples = joined_examples(supply.examples(TRAINING, number) for number in counted(scenes))
    weights |= trained_weights(examples, supply.has_depth, steps, None if is_afresh else weights, rate_share=rate_share)
    if supply.has_depth:
        weights |= scout_weights(examples, weights)
    fitted_network.cache_clear()
    return weights


def outcomes_in(supply, purpose, scenes):
    return calibration.outcomes_of(supply.guesses(purpose, number) for number in counted(scenes))


def check(supply, scenes):
    outcomes, wanted = outcomes_in(supply, CHECK, scenes)
    print(*calibration.report(outcomes, wanted, fitted_weights(supply.has_depth)), sep="\n")


def counted(count):
    for number in range(count):
        print(f"scene {number + 1}/{count}", flush=True)
        yield number


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["fit", "check"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--without-depth", action="store_true")
    parser.add_argument("--scenes", type=int)
    parser.add_argument("--steps", type=int, default=18000)
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--afresh", action="store_true")
    start.add_argument("--touch-up", action="store_true")
    parser.add_argument("--no-search", action="store_true")
    arguments = parser.parse_args()
    supply = Supply(not arguments.without_depth, arguments.folder, not arguments.no_search)
    if arguments.job == "check":
        check(supply, arguments.scenes or 80)
    elif arguments.touch_up:
        touch_up(supply, arguments.scenes or 200, arguments.steps)
    else:
        fit(supply, arguments.scenes or 1000, arguments.steps, arguments.afresh)
