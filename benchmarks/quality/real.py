"""Run the peers on the real tables and keep their traces. Finished runs are skipped, so it resumes."""

import argparse
import json
from importlib.metadata import version
from pathlib import Path
from time import process_time
from typing import Any

from benchmarks.harness.optimisers import OPTIMISERS, PEERS
from benchmarks.harness.report import progress
from benchmarks.harness.tasks.real import BUDGET, OBJECTIVES, Table, tables

TRACES = Path(__file__).parents[1] / "results" / "real"


def run(table: Table, name: str, seed: int) -> dict[str, Any]:
    """One run's results in order. One that crashes keeps those so far, with its error."""
    task, values, error = table.task(seed), [], None
    evaluate, start = task.evaluator(seed), process_time()
    optimiser = OPTIMISERS[name](task, seed, budget=BUDGET)
    try:
        for _ in range(BUDGET):
            ((trial, params),) = optimiser.ask(1).items()
            optimiser.tell(trial, outcomes := evaluate(params))
            values.append(list(outcomes.values()))
    except Exception as raised:
        error = f"{raised!r:.200}"
    seconds = round(process_time() - start, 1)
    return {
        "task": table.name,
        "seed": seed,
        "version": version(optimiser.package),
        "seconds": seconds,
        "error": error,
        "values": values,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the tables")
    parser.add_argument("--track", choices=OBJECTIVES, default="blind")
    parser.add_argument("--domain", help="only the tables of this domain")
    parser.add_argument("--seeds", type=int, default=1, help="how many")
    args = parser.parse_args()
    path = TRACES / args.track / f"{args.peer}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    done = {(each["task"], each["seed"]) for each in map(json.loads, path.read_text().splitlines())}
    for seed in range(args.seeds):
        for table in tables(args.data, args.track):
            if (table.name, seed) not in done and args.domain in (None, table.domain):
                trace = run(table, args.peer, seed)
                with path.open("a") as file:
                    file.write(json.dumps(trace, separators=(",", ":")) + "\n")
                progress(f"{args.peer}, {table.name}, seed {seed}: {trace['error'] or trace['seconds']}")


if __name__ == "__main__":
    main()
