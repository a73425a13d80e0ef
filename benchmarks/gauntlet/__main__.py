"""Put random cells with known truth through `posegauge evaluate`. Exits with 1 if a criterion is missed."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from . import bad, good
from .scoring import FAMILIES, OUTCOMES, means_held, missed_criteria, run_cell, share_of

GROUPS = {"bad": list(bad.FAMILIES), "good": list(good.FAMILIES)}
NAME_WIDTH = max(map(len, FAMILIES)) + len("good ")


def parse():
    parser = argparse.ArgumentParser("python -m gauntlet", description=__doc__, epilog=f"Families: {GROUPS}")
    parser.add_argument("families", nargs="*", metavar="FAMILY", help="names, or bad or good (default: all)")
    parser.add_argument("--cells", type=int, default=40, help="of each family (default: 40)")
    parser.add_argument("--first-seed", type=int, default=0, metavar="N")
    parser.add_argument("--seed", type=int, help="run this cell alone, and print its truth and the command's output")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each cell's files here")
    parser.add_argument("--executable", metavar="FILE", help="run this posegauge, in place of the one that imports")
    parser.add_argument("--jobs", type=int, default=1, help="processes (default: 1)")
    options = parser.parse_args()
    if unknown := set(options.families) - set(FAMILIES) - set(GROUPS):
        parser.error(f"no family is called {', '.join(sorted(unknown))}")
    if options.cells < 1:
        parser.error("--cells must be at least 1")
    return options


def row(name, results):
    shares = "".join(f"{share_of(results, outcome):>{len(outcome) + 2}.0%}" for outcome in OUTCOMES)
    return f"{name:<{NAME_WIDTH}}{len(results):>6}{shares}{means_held(results):>11.0%}"


def offenders(results):
    seeds = [f"{result.seed}:{result.outcome}" for result in results if result.offends]
    seeds += [f"{result.seed}:mean" for result in results if result.is_good and result.holds_mean is False]
    return " ".join(seeds)


def main():
    options = parse()
    families = [family for name in options.families or GROUPS for family in GROUPS.get(name, [name])]
    is_single = options.seed is not None
    seeds = [options.seed] if is_single else range(options.first_seed, options.first_seed + options.cells)
    results = []
    print(f"{'':<{NAME_WIDTH}} cells  {'  '.join(OUTCOMES)}  mean held  offending seeds")
    with ProcessPoolExecutor(options.jobs) as pool:
        for family in families:
            found = list(pool.map(partial(run_cell, family, keep=options.keep, executable=options.executable), seeds))
            print(row(f"{'good' if found[0].is_good else 'bad'} {family}", found), "", offenders(found), flush=True)
            if is_single:
                print(found[0].story)
            results += found
    for name, is_good in (("all bad", False), ("all good", True)):
        if members := [result for result in results if result.is_good == is_good]:
            print(row(name, members))
    missed = missed_criteria(results)
    print("\n".join(f"Missed: {sentence}" for sentence in missed) or "Every criterion is met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
