"""Benchmarks of bostrat and its peers. Each prints Markdown, and `COMMAND --help` lists its options."""

import argparse
import sys
from importlib import import_module
from typing import NamedTuple

from benchmarks.harness.arguments import add_store_arguments
from benchmarks.harness.store import Store


class Command(NamedTuple):
    module: str  # has `add_arguments(parser)`, `report(args, store)` and any `PACKAGES` to record
    summary: str
    folder: str | None = None  # of its results, if it shares another command's


COMMANDS = {
    "evaluations": Command("quality.evaluations", "how many times fewer evaluations than the peers"),
    "hidden-hartmann": Command("quality.hidden_hartmann", "regret among idle inputs", "evaluations"),
    "real": Command("quality.real", "one optimiser's runs on tables of real results"),
    "answers": Command("quality.answers.rates", "how often the best point, interval and verdict are right"),
    "recipes": Command("quality.recipes", "each recipe on a task that it is meant for"),
    "hunch": Command("knowledge.hunch", "what a good default gains, and a bad one costs"),
    "declarations": Command("knowledge.declarations", "what each thing that a user declares gains"),
    "molecules": Command("knowledge.molecules", "SMILES against one-hot and BayBE", "evaluations"),
    "orders": Command("knowledge.orders", "a permutation against random orders"),
    "latency": Command("speed.latency", "seconds for one ask, beside the peers"),
    "scale": Command("speed.scale", "time and memory on large problems"),
    "overhead": Command("speed.overhead", "starting up, and writing and reading a record"),
    "utilisation": Command("speed.utilisation", "how busy a run keeps its workers"),
    "interfaces": Command("speed.interfaces", "every recipe timed through Python and the command line"),
    "cost": Command("papers.cost", "what cost-aware recipes save"),
    "stopping": Command("papers.stopping", "how often the stopping rules are right"),
    "safety": Command("papers.safety", "how often safe recipes break the limit"),
    "preferences": Command("papers.preferences", "what comparisons gain, with a simulated judge"),
    "transfer": Command("papers.transfer", "what borrowed results gain"),
    "essi": Command("papers.essi", "the ESSI paper's comparison on CEC 2017"),
}


def main(words: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    parsers = {name: subparsers.add_parser(name, help=each.summary) for name, each in COMMANDS.items()}
    name = parser.parse_args(words[:1]).command

    # Only this command is imported: most need bostrat, which a peer's environment lacks.
    command, options = COMMANDS[name], parsers[name]
    module = import_module(f"benchmarks.{command.module}")
    options.description = module.__doc__
    module.add_arguments(options)
    add_store_arguments(options, timed=command.module.startswith("speed."))
    args = options.parse_args(words[1:])

    store = Store(
        command.folder or name,
        stored=args.stored,
        publish=args.publish,
        again=args.again,
        jobs=args.jobs,
        cached_peers=getattr(args, "cached_peers", False),
        packages=getattr(module, "PACKAGES", ()),
    )
    module.report(args, store)
    store.print_origins()


if __name__ == "__main__":
    main(sys.argv[1:])
