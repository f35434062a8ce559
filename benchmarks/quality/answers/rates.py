"""How often the best point, its interval and the verdict are right."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.harness.arguments import add_seeds, chosen_seeds
from benchmarks.harness.report import Cell, print_table
from benchmarks.harness.store import Measurement, Store
from benchmarks.harness.suites import SETS
from benchmarks.quality.answers.studies import KINDS, draw

Facts = dict[str, Any]

_POINTS = 20


def facts(kind: str, set_name: str, seed: int) -> Facts:
    """What one study says, beside the truth."""
    case = draw(kind, set_name, seed)
    study = case.study()
    best, diagnosis, points = (
        study.best(evaluated=kind != "fidelities"),
        study.diagnose(),
        case.points(_POINTS),
    )
    bands = np.array([(best.predicted, *best.interval), *study.predict(points).to_numpy()])
    return {
        "is best measurement": best.observed == min(trial.values["y"] for trial in study.trials),
        "repeats": sum(trial.repeat_of is not None for trial in study.trials),
        "trials": len(study.trials),
        "stretches": _stretches(
            case.truth(np.array([case.row(each) for each in (best.params, *points)])), bands
        ),
        "trusted": bool(diagnosis.trusted),
        "drift": any(finding.kind == "drift" for finding in diagnosis.findings),
    }


def _stretches(truth: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """By what factor about its centre each interval would just hold the truth."""
    centre, low, high = bands.T
    return np.abs(truth - centre) / np.maximum(np.where(truth > centre, high - centre, centre - low), 1e-300)


def _share(outcomes: Any) -> str:
    """With its standard error over studies."""
    return f"{np.mean(outcomes):.1%} ± {np.std(outcomes, ddof=1) / len(outcomes) ** 0.5:.1%}"


def _exact(found: dict[str, list[Facts]]) -> Iterator[list[Cell]]:
    for kind in ("rugged", "smooth"):
        if studies := found.get(kind):
            repeats, trials = (np.mean([each[name] for each in studies]) for name in ("repeats", "trials"))
            yield [kind, _share([each["is best measurement"] for each in studies]), repeats, trials]


def _intervals(found: dict[str, list[Facts]]) -> Iterator[list[Cell]]:
    for kind in ("even noise", "uneven noise", "fidelities"):
        if studies := found.get(kind):
            stretches = np.array([each["stretches"] for each in studies])
            for place, columns in (("recommended", stretches[:, :1]), ("random", stretches[:, 1:])):
                yield [kind, place, _share((columns <= 1).mean(axis=1)), 1 / np.quantile(columns, 0.95)]


def _verdicts(found: dict[str, list[Facts]]) -> Iterator[list[Cell]]:
    for kind in ("pure noise", "drift", "learnable"):
        if studies := found.get(kind):
            wrong = [each["trusted"] != (kind == "learnable") for each in studies]
            yield [kind, _share(wrong), _share([each["drift"] for each in studies])]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--set", choices=SETS, required=True)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=[*KINDS])
    add_seeds(parser, 200)


def report(args: Namespace, store: Store) -> None:
    seeds = chosen_seeds(args)
    found = {
        kind: store.results(Measurement.of(facts, kind=kind, set_name=args.set, seed=seed) for seed in seeds)
        for kind in args.kinds
    }
    print(f"The {args.set} set, seeds {seeds[0]} to {seeds[-1]}, with standard errors.\n")
    header = ["function", "`best()` is the best measurement", "repeats a run", "trials a run"]
    print_table("Exact results, with the noise left to be inferred:", header, _exact(found))
    header = ["results", "point", "holds the truth", "width over a calibrated one's"]
    print_table("The 95% interval:", header, _intervals(found))
    print_table("The verdict:", ["results", "wrong", "named as drift"], _verdicts(found))
