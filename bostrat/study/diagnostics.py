"""Whether the model can be trusted, in plain words. See docs/insight.md."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np
lazy from scipy import stats

from bostrat.display import Text, listed
from bostrat.problem import Integer, Problem, Real, Trial
from bostrat.problem.safety import Limit
from bostrat.problem.trials import breaches
from bostrat.strategy import Strategy
from bostrat.strategy.model import GaussianProcess
from bostrat.study import recommend
from bostrat.study.client import EngineClient

if TYPE_CHECKING:  # a dataclass reads its annotations, which would set off a lazy import of torch
    from bostrat.engine.analysis.cross_validation import Inspection

LEAST_RESULTS = 8
_IDLE_SHARE = 0.01
_TOLERATED_OUTLIERS = 0.01
"""The share of outliers up to which the model, which leaves them out, is still trusted."""
_SHORTEST = 0.02
_AT_BOUND, _INWARD = 0.01, 0.1

Kind = Literal[
    "accuracy", "unsafe", "drift", "uninformative", "overconfident", "underconfident", "odd", "rough",
    "unlearned", "refuted", "importance", "bound", "noise", "model",
]  # fmt: skip
_DISTRUST: tuple[Kind, ...] = ("unsafe", "drift", "uninformative", "overconfident")
_ADVICE: tuple[Kind, ...] = (*_DISTRUST, "odd", "underconfident", "rough", "unlearned", "bound")


@dataclass(frozen=True)
class Finding:
    """One thing that the checks of the model found.

    Attributes:
        kind: Which check it comes from.
        text: What was found, and often what to do.
        subjects: The ids of the trials, or the names of the parameters, that it is about.
    """

    kind: Kind
    text: str
    subjects: tuple[int | str, ...] = ()

    @property
    def needs_attention(self) -> bool:
        """Whether it calls for action."""
        return self.kind in _ADVICE


@dataclass(frozen=True)
class Diagnosis:
    """Whether a study's model can be trusted. As text, it is the verdict with every finding.

    Attributes:
        trusted: The answer; `None` if there is nothing to judge the model by.
        verdict: The same in words.
        findings: The grounds, with those that call for action first.
        inspections: The numbers behind them, by objective or outcome constraint.
    """

    trusted: bool | None
    verdict: str
    findings: tuple[Finding, ...] = ()
    inspections: dict[str, Inspection] = field(default_factory=dict, repr=False, compare=False)

    @property
    def summary(self) -> str:
        """The verdict, and only what calls for action."""
        return self._with(finding for finding in self.findings if finding.needs_attention)

    @property
    def warnings(self) -> tuple[str, ...]:
        """A bad verdict and its grounds, for any answer that rests on the model; otherwise nothing."""
        grounds = (finding.text for finding in self.findings if finding.kind in (*_DISTRUST, "odd"))
        return (self.verdict, *grounds) if self.trusted is False else ()

    def __str__(self) -> str:
        return self._with(self.findings)

    def _repr_html_(self) -> str:
        return Text(self)._repr_html_()

    def _with(self, findings: Iterable[Finding]) -> str:
        return "\n".join([self.verdict, *(f"  - {finding.text}" for finding in findings)])


def diagnose(engine: EngineClient) -> Diagnosis:
    problem, trials = engine.job.problem, engine.job.trials
    if problem.compared:
        return Diagnosis(None, "A model of comparisons has no measurements to be checked against.")
    unsafe = tuple(_breaches(problem, trials))
    enough = sum(trial.status == "completed" for trial in trials) >= LEAST_RESULTS
    inspections = engine.inspect(LEAST_RESULTS) if enough else {}
    if not (
        names := [name for name in problem.modelled_objectives if problem.all_outcomes[name].type != "binary"]
    ):
        return Diagnosis(None, "A model of passes and fails has no measurements to be checked against.")
    if unchecked := [name for name in names if name not in inspections]:
        verdict = f"The model cannot be checked until {unchecked[0]} has {LEAST_RESULTS} results that differ."
        return Diagnosis(False if unsafe else None, verdict, unsafe, inspections)
    findings: list[Finding] = []
    for name, found in inspections.items():
        findings += [*_predictions(name, found), *_outliers(problem, name, found)]
        findings += _lengthscales(name, found)
    for name in names:
        findings += _importance(name, inspections[name])
        if name in problem.objectives and not _is_led_by_a_bound(problem, name, trials):
            findings += _noise(problem, name, inspections[name])
    findings += [*unsafe, *_other_model(engine.job.strategy)]
    if list(problem.objectives) == [name] and inspections[name].informative and not problem.explores:
        findings += _bounds(engine, inspections[name])
    findings.sort(key=lambda finding: not finding.needs_attention)
    many = any(len(found.outliers) > _TOLERATED_OUTLIERS * len(found.ids) for found in inspections.values())
    if many or any(finding.kind in _DISTRUST for finding in findings):
        return Diagnosis(False, "Do not rely on the model's predictions yet.", tuple(findings), inspections)
    verdict = "The model can be trusted near the trials: it predicts results that it has not seen."
    return Diagnosis(True, verdict, tuple(findings), inspections)


def _breaches(problem: Problem, trials: Sequence[Trial]) -> Iterator[Finding]:
    """Those that noise cannot explain."""

    def is_clear(trial: Trial, limit: Limit) -> bool:
        return limit.excess(trial.values) > 3 * (problem.noise_level(limit.outcome) or 0)

    asked = (trial for trial in breaches(problem, trials) if not trial.added)
    if ids := tuple(each.id for each in asked if any(is_clear(each, limit) for limit in problem.limits)):
        yield Finding(
            "unsafe",
            f"A safety limit was broken in trial {listed(ids)}. The declared prior may be too "
            "bold: shorten its lengthscales, or raise its deviation.",
            ids,
        )


def _other_model(strategy: Strategy) -> Iterator[Finding]:
    if strategy.schedule or type(strategy.model) is not GaussianProcess:
        used = (strategy.schedule or strategy.model).label
        yield Finding("model", f"These checks are of the default GP, not of the {used} model.")


def _predictions(name: str, found: Inspection) -> Iterator[Finding]:
    count, inside = len(found.ids), int((np.abs(found.errors) < 1.96).sum())
    yield Finding(
        "accuracy",
        f"Left out one at a time, {inside} of {count} results of {name} fall in their 95% intervals. "
        f"The rank correlation is {found.rank_correlation:.2f}, and the log score is {found.log_score:+.2f} "
        "against no model.",
    )
    if found.drifts:
        yield Finding(
            "drift",
            f"The results of {name} drift: the order of the trials explains what their settings do not, "
            "so the model may credit the settings with it. Look for something that changes with time, such "
            "as an ageing reagent or a machine that warms up.",
        )
    elif found.lead < 0:
        yield Finding(
            "uninformative",
            f"The model cannot tell good settings for {name} from bad. Run more trials; if that does not "
            "help, look for noise, or for an influence that is not among the parameters.",
        )
    if inside < 0.85 * count and stats.binom.cdf(inside, count, 0.95) < 0.002:
        yield Finding(
            "overconfident",
            f"The model is over-confident about {name}: only {inside / count:.0%} of results fall in their "
            "95% intervals. If you declared the noise, raise it or let it be inferred.",
        )
    if np.mean(found.errors**2) < 0.3**2 and np.median(found.widths) > 0.1:
        yield Finding(
            "underconfident",
            f"The model is under-confident about {name}: its errors are far smaller than its intervals, "
            "which wastes trials. If you declared the noise, lower it or let it be inferred.",
        )


def _outliers(problem: Problem, name: str, found: Inspection) -> Iterator[Finding]:
    for trial, expected in found.outliers.items():
        value = f"{found.observed[found.ids == trial][0]:.4g}"
        has = f"{value} for {name}" if name in problem.all_outcomes else f"an excess of {value} over {name}"
        yield Finding(
            "odd",
            f"Trial {trial} has {has}, where its neighbours suggest {expected:.3g}. It may be a typo, a "
            "failed run or a narrow peak: correct it, or measure it again.",
            (trial,),
        )
    if found.refuted:
        text = f"A repeat refuted {name} in trial {listed(found.refuted)}, so it is left out."
        yield Finding("refuted", text, tuple(found.refuted))


def _lengthscales(name: str, found: Inspection) -> Iterator[Finding]:
    if short := tuple(each for each, length in found.lengthscales.items() if length < _SHORTEST):
        yield Finding(
            "rough",
            f"The lengthscale of {name} in {listed(short)} is at its lower limit: the model sees jumps "
            "between the closest trials. Allow for noise, use a log scale, or narrow the bounds.",
            short,
        )
    if found.unlearned:
        yield Finding(
            "unlearned",
            f"The results say nothing yet about how {name} depends on {listed(found.unlearned)}: the "
            "lengthscale has not moved from its start. Vary it.",
            tuple(found.unlearned),
        )


def _importance(name: str, found: Inspection) -> Iterator[Finding]:
    shares = sorted(found.importance.items(), key=lambda item: -item[1])
    shares = [(each, share) for each, share in shares if each not in found.unlearned]
    idle = tuple(each for each, share in shares if share < _IDLE_SHARE)
    active = [f"{each} ({share:.0%})" for each, share in shares if each not in idle]
    if active and found.informative:
        rest = f", and hardly on {listed(idle)}" if idle else ""
        yield Finding("importance", f"By the model, {name} depends on {listed(active)}{rest}.", idle)


def _is_led_by_a_bound(problem: Problem, name: str, trials: Sequence[Trial]) -> bool:
    """The best result is then no measurement that could flatter."""
    utility, ends = problem.objectives[name].utility, problem.all_outcomes[name].limits
    best = max((each for each in trials if name in each.values), key=lambda each: utility(each.values[name]))
    return name in best.censored or best.values[name] in ends


def _noise(problem: Problem, name: str, found: Inspection) -> Iterator[Finding]:
    if found.noise:
        luckiest = problem.objectives[name].utility(found.observed).argmax()
        observed, smoothed = found.observed[luckiest], found.smoothed[luckiest]
        yield Finding(
            "noise",
            f"The model puts the noise in {name} at {found.noise:.2g}. The best measurement, {observed:.4g} "
            f"in trial {found.ids[luckiest]}, probably flatters by {abs(observed - smoothed):.2g}.",
            (int(found.ids[luckiest]),),
        )


def _bounds(engine: EngineClient, found: Inspection) -> Iterator[Finding]:
    """Where the best point is at a bound, and the model gets worse away from it."""
    problem = engine.job.problem
    ((outcome, objective),) = problem.objectives.items()
    for best in recommend.best_points(engine, 1):
        matter = [name for name in best.params if found.importance.get(name, 0) >= _IDLE_SHARE]
        matter = [name for name in matter if name not in problem.contexts]
        inward = {name: _inward(problem, name, best.params[name]) for name in matter}
        if steps := {name: value for name, value in inward.items() if value is not None}:
            points = [best.params, *(problem.space.moved(best.params, {name: steps[name]}) for name in steps)]
            there, *inside = objective.utility(engine.estimate(points, [outcome]).centre[:, 0])
            for name in (name for name, value in zip(steps, inside, strict=True) if value < there):
                text = f"The best {name}, {best.params[name]:g}, is at a bound. Widen the range if you can."
                yield Finding("bound", text, (name,))


def _inward(problem: Problem, name: str, value: float) -> float | None:
    """A value a little way inside, if `value` is at a bound."""
    if not isinstance(parameter := problem.parameters[name], Real | Integer):
        return None
    place, step = parameter.encode([value]), max(_INWARD, 1 / (parameter.size - 1) if parameter.size else 0)
    at_bound = min(place.item(), 1 - place.item()) <= _AT_BOUND
    return parameter.decode(place + step * np.sign(0.5 - place))[0] if at_bound else None
