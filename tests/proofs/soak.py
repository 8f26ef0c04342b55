"""Run the proofs with larger counts than the tests use. The first failure ends the run."""

import argparse
import tempfile
import time
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

from tests.proofs import test_damage, test_interruptions, test_model, test_races
from tests.proofs.operations import EVERY_OPERATION


def proofs(scale, seed):
    """By name, functions that take an empty folder and count their outcomes."""
    return {
        "interruptions": [partial(test_interruptions.interrupt, each) for each in EVERY_OPERATION],
        "races": [partial(test_races.race, workers, rounds=15) for workers in test_races.POOLS]
        * scale,
        "compaction": [
            partial(test_races.race_compaction, workers, rounds=30) for workers in test_races.POOLS
        ]
        * scale,
        "overtaking": [partial(test_races.overtake, slow) for slow in test_races.OVERTAKEN],
        "model": [lambda folder: test_model.explore(20 * scale, 50, seed)],
        "objects": [
            partial(test_damage.damage_objects, make, flips=10, seed=seed + turn)
            for turn in range(scale)
            for make in test_damage.GRAPHS
        ],
        "stacks": [partial(test_damage.damage_stack, flips=200 * scale, seed=seed)],
        "deltas": [
            partial(test_damage.damage_deltas, make, flips=10, seed=seed + turn)
            for turn in range(scale)
            for make in test_damage.CHAINS
        ],
        "catalog": [
            partial(test_damage.damage_catalog, flips=200, seed=seed + turn)
            for turn in range(scale)
        ],
    }


def main():
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=proofs(1, 0), help="run just these")
    parser.add_argument("--scale", type=int, default=1, help="multiply the random trials")
    parser.add_argument("--seed", type=int, default=1, help="for the model and the damage")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", ".*(came with the tag|saved before)")
    for name, trials in proofs(options.scale, options.seed).items():
        if options.only and name not in options.only:
            continue
        start, outcomes = time.monotonic(), Counter()
        for trial in trials:
            with tempfile.TemporaryDirectory(prefix="graphstore-soak-") as folder:
                outcomes += trial(Path(folder).resolve())
        print(f"{name} ({time.monotonic() - start:.0f} s)")
        labels = {each: each if isinstance(each, str) else ": ".join(each) for each in outcomes}
        for outcome, label in sorted(labels.items(), key=lambda item: item[1]):
            print(f"{outcomes[outcome]:8,}  {label}", flush=True)


if __name__ == "__main__":
    main()
