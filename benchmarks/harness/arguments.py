"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace


def add_store_arguments(parser: ArgumentParser, *, timed: bool) -> None:
    """Timings are always taken afresh, and one at a time."""
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--stored", action="store_true", help="run nothing; read benchmarks/results")
    mode.add_argument("--publish", action="store_true", help="keep the results in benchmarks/results")
    if timed:
        parser.set_defaults(again=True, jobs=1)
    else:
        parser.add_argument("--again", action="store_true", help="repeat runs that this code has made")
        parser.add_argument("--jobs", type=positive, default=1, help="runs at a time")


def add_cached_peers(parser: ArgumentParser) -> None:
    parser.add_argument("--cached-peers", action="store_true", help="run no peer; mark what is missing")


def add_seeds(parser: ArgumentParser, default: int | None) -> None:
    parser.add_argument("--seeds", type=positive, default=default, help="how many")
    parser.add_argument("--first-seed", type=int, default=0)


def chosen_seeds(args: Namespace, default: int = 0) -> range:
    """The seeds that the options of `add_seeds` name. `default` serves where those have none."""
    return range(args.first_seed, args.first_seed + (args.seeds or default))


def positive(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError("must be at least 1")
    return int(text)
