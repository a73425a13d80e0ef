"""Fit one of the estimator's two verifiers to simulated scenes, or check it on new ones. No real image is used.

    cd benchmarks
    python -m verifier fit WORK_FOLDER [--without-depth] [--scenes 1000] [--steps 18000] [--afresh]
    python -m verifier check [--without-depth] [--scenes 80]

`fit` searches scenes with the present weights, and trains the verifier further on what it finds. It then fits the scout
that imitates it and the network that judges poses in context, calibrates on other scenes and parts, and replaces the
weights in src/posegauge/estimate/verify. It takes about an hour of CPU time, and resumes from what is in WORK_FOLDER.
A second run with more scenes learns from the mistakes of the first. --afresh starts from random weights. After a change
to the verifier's signs, give it with an empty folder, --no-search and 60 scenes, and then run again in full.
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


def fit(supply, scenes, steps, is_afresh):
    from verifier.context import case_of, fitted_context
    from verifier.fitting import trained_weights
    from verifier.scout import scout_weights

    # The estimator reads this same dictionary, so each step works with the weights of those before it.
    weights = fitted_weights(supply.has_depth)
    examples = joined_examples(supply.examples(TRAINING, number) for number in counted(scenes))
    weights |= trained_weights(examples, supply.has_depth, steps, None if is_afresh else weights)
    if supply.has_depth:
        weights |= scout_weights(examples, weights)
    del examples
    fitted_network.cache_clear()
    guessed = (supply.guesses(CONTEXT, number) for number in counted(min(scenes, CONTEXT_SCENES)))
    weights |= fitted_context([case_of(*each) for each in guessed if len(each[2].poses)], supply.has_depth)
    outcomes, _ = calibration.outcomes_of(supply.guesses(CALIBRATION, number) for number in counted(CALIBRATION_SCENES))
    weights |= calibration.fitted_chances(outcomes, supply.has_depth) | calibration.fitted_spreads(outcomes)
    np.savez(weights_file(supply.has_depth), **weights)


def check(supply, scenes):
    outcomes, wanted = calibration.outcomes_of(supply.guesses(CHECK, number) for number in counted(scenes))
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
    parser.add_argument("--afresh", action="store_true")
    parser.add_argument("--no-search", action="store_true")
    arguments = parser.parse_args()
    supply = Supply(not arguments.without_depth, arguments.folder, not arguments.no_search)
    if arguments.job == "fit":
        fit(supply, arguments.scenes or 1000, arguments.steps, arguments.afresh)
    else:
        check(supply, arguments.scenes or 80)
