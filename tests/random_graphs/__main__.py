"""Checks many random graphs, and reports each fault on a graph that has been made small."""

import argparse
import faulthandler
import sys
from collections import Counter

from tests.random_graphs.compare import check_seed


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.random_graphs", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=10000, help="the number of seeds")
    arguments = parser.parse_args()
    faulthandler.enable()
    tally = Counter()
    for seed in range(arguments.first, arguments.first + arguments.count):
        # After a crash, this names the graph.
        print(f"seed {seed}", end="\r", file=sys.stderr, flush=True)
        if report := check_seed(seed, tally):
            tally["faults"] += 1
            print(report, flush=True)
    print(f"{arguments.count} graphs:", ", ".join(f"{n} {what}" for what, n in tally.items()))
    return 1 if tally["faults"] else 0


if __name__ == "__main__":
    sys.exit(main())
