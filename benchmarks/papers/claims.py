"""Test what the papers claim for cost, safety, stopping, transfer and preferences."""

import argparse

from benchmarks.harness.report import print_environment
from benchmarks.papers import cost, preferences, safety, stopping, transfer

CLAIMS = {each.__name__.rpartition(".")[2]: each for each in (cost, stopping, safety, preferences, transfer)}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--claims", nargs="+", choices=CLAIMS, default=[*CLAIMS])
parser.add_argument("--seeds", type=int, help="how many; each claim has its own default")
parser.add_argument("--first-seed", type=int, default=0)
parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
args = parser.parse_args()
for claim in map(CLAIMS.get, args.claims):
    claim.report(range(args.first_seed, args.first_seed + (args.seeds or claim.SEEDS)), args.jobs)
print_environment()
