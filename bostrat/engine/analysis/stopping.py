"""The stopping rules that need a model. They use the default GP's ensemble, whatever the recipe."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import torch
from botorch.sampling.pathwise import draw_matheron_paths
from scipy import stats
from scipy.spatial.distance import cdist
from torch import Tensor

from bostrat.engine.acquisition.base import log_improvement
from bostrat.engine.acquisition.thompson import MAX_JOINT, draw
from bostrat.engine.analysis.ensemble import Component
from bostrat.engine.analysis.outputs import Output, Outputs
from bostrat.engine.isolation import isolated
from bostrat.engine.models.cost import log_cost_of
from bostrat.engine.models.dense.gp import DenseGP
from bostrat.engine.models.failure import FailureClassifier
from bostrat.engine.optim.score import Score, maximize
from bostrat.engine.step import Step
from bostrat.engine.training import informative
from bostrat.problem import Ending, Params
from bostrat.problem.expression import Array
from bostrat.problem.trials import counting

_FIRST_DRAWS, _GROWTH, _MAX_DRAWS = 16, 1.5, 1000
_CANDIDATES, _START_POINTS, _CLIMBS, _NEIGHBOURS = 2048, 5, 6, 16
_EARLY_STEPS, _GAP_RISK = 10, 0.1
_FEW_MEMBERS = 4


def verdict(outputs: Outputs, recommended: Params) -> Ending | None:
    """The first of the rules that is met."""
    job, rules = outputs.step.job, outputs.step.problem.stopping
    with isolated(job, draws_globally=True):
        step, (output,) = Step(job), outputs.objectives
        if not informative(step.problem, step.data.results):
            return None
        step.candidates.resize(1)
        if rules.price and most_gain_per_cost(step, output) <= rules.price:
            reason = f"no trial is expected to gain {rules.price:g} per unit of cost"
            return Ending(rule="price", reason=reason)
        if rules.regret_gap and _gap_has_closed(step, output):
            return Ending(rule="regret_gap", reason="the last result hardly changed the expected regret")
        if rules.regret and _is_near_optimal(step, output, step.space.encode([recommended])):
            chance = f"{100 * (1 - rules.risk):g}%"
            reason = f"the best point is within {rules.regret:g} of the optimum, {chance} surely"
            return Ending(rule="regret", reason=reason)
    return None


def most_gain_per_cost(step: Step, output: Output) -> float:
    """Xie et al. (2026) stop once this falls to the price.

    Departures: it is not averaged over steps, and each scale is taken as linear above the incumbent.
    """
    ensemble, start_points, log_cost = output.ensemble, _start_points(step, output), log_cost_of(step)
    failures, standards = _failures(step), []
    with torch.no_grad():
        for component in ensemble.components:
            best = ensemble.marginals(component, step.tensor(start_points))[0].amax(0)
            if output.exact:
                best.fill_(float(component.transform(_measured_at(output, start_points).max())))
            slope = component.transform.slope(component.transform.inverse(best.numpy(force=True)))
            standards.append((component, best, step.tensor(slope)))

    def log_gain(X: Tensor) -> Tensor:
        logs = []
        for component, best, slope in standards:
            mean, std = ensemble.marginals(component, X[:, 0])
            logs.append(log_improvement((mean - best) / std) + (std / slope).log())
        joined = torch.cat(logs, dim=-1)
        chance = failures.log_probability(X[:, 0]) if failures else 0
        return joined.logsumexp(-1) - math.log(joined.shape[-1]) - log_cost(X[:, 0]) + chance

    score = Score(log_gain)
    (found,) = maximize(step, score, step.search_bounds(), start_points, output.fit.lengthscale)
    return 0.0 if found is None else math.exp(score(step, found[None])[0])


def _is_near_optimal(step: Step, output: Output, x: Array) -> bool:
    """Wilson (2024). Half the risk is the model's, and half that of estimating it from draws at every step.

    Departures: only the recommended point is tested, and each draw is climbed by random local steps.
    """
    rules, budget, members = step.problem.stopping, step.problem.budget, output.ensemble.members
    assert rules.regret is not None and budget is not None
    candidate_set = _candidate_set(step, output)

    def misses() -> Iterator[bool]:
        """In growing blocks, as most checks end early and a block costs little more than one draw."""
        first = [members[at] for at in step.rng.permutation(len(members))[:_FEW_MEMBERS]]
        later = itertools.repeat((members, _MAX_DRAWS // 2))
        for chosen, total in itertools.chain([(first, _FIRST_DRAWS)], later):
            count = math.ceil(total / len(chosen))
            regrets = [draw_regrets(step, output, member, x, candidate_set, count) for member in chosen]
            yield from np.stack(regrets, axis=1).ravel() > rules.regret

    return is_rare(misses(), rules.risk / 2, rules.risk / 2 / max(budget - rules.after, 1))


def is_rare(misses: Iterator[bool], rate: float, risk: float) -> bool:
    """Whether draws miss at no more than `rate`, by Clopper–Pearson intervals; at the cap, by the share."""
    drawn = missed = 0
    for stage in itertools.count(1):
        total = min(round(_FIRST_DRAWS * _GROWTH ** (stage - 1)), max(_MAX_DRAWS, round(10 / rate)))
        if total == drawn:
            break
        missed, drawn = missed + int(sum(itertools.islice(misses, total - drawn))), total
        low, high = stats.binomtest(missed, drawn).proportion_ci(1 - risk / 11 * stage**-1.1)
        if high <= rate or low >= rate:
            return bool(high <= rate)
    return missed <= rate * drawn


@torch.no_grad()
def draw_regrets(
    step: Step, output: Output, member: Component, x: Array, candidate_set: Array, count: int
) -> Array:
    """How far each of `count` drawn functions rises above its value at `x`, in the user's units."""
    gp, box, listed = member.model, step.search_bounds(), step.domain.listed
    assert isinstance(gp, DenseGP)
    X = step.tensor(np.vstack([x, candidate_set]))
    if listed is not None and len(listed) <= MAX_JOINT:
        values = draw(gp, member.inputs(X), count)[..., 0]
    else:
        paths = draw_matheron_paths(gp.to_gpytorch(), torch.Size([count]))
        values = torch.cat([paths(member.inputs(chunk)) for chunk in X.split(1000)], dim=1)
    best, rows = values.max(1)
    places, there = X[rows], member.transform.inverse(values[:, 0].numpy(force=True))
    climbs = _CLIMBS if listed is None else 0  # a list has been drawn whole
    for _ in range(climbs):
        around = places.numpy(force=True).repeat(_NEIGHBOURS, axis=0)
        near, allowed = step.domain.project_to_feasible(step.domain.perturb(around, box), box)
        tried = step.tensor(np.where(allowed[:, None], near, around)).view(count, _NEIGHBOURS, -1)
        higher, rows = paths(member.inputs(tried)).max(1)
        places = torch.where((higher > best)[:, None], tried[torch.arange(count), rows], places)
        best = torch.maximum(best, higher)
    if output.exact:  # `x` is known, and an untried point has a roughness of its own
        untried = step.tensor(step.candidates.is_new(X.numpy(force=True))) > 0
        rough = values + member.noise(X)[:, 0].sqrt() * torch.randn_like(values)
        highest = rough.masked_fill(~untried, -torch.inf).amax(1)
        best = torch.maximum(highest, best) if listed is None else highest
        there = _measured_at(output, x)
    return np.asarray(member.transform.inverse(best.numpy(force=True)) - there)


def _gap_has_closed(step: Step, output: Output) -> bool:
    """Ishibashi et al. (2023), by each of a few members.

    Departure: the early gaps are recomputed under the latest hyperparameters.
    """
    share, members = step.problem.stopping.regret_gap, output.ensemble.members
    order, first = np.arange(len(output.fit.data)), step.strategy.design.initial + 1
    if len(order) < first + _EARLY_STEPS:
        return False
    X = step.tensor(_candidate_set(step, output)[:_CANDIDATES])

    def has_closed(member: Component) -> bool:
        gp, candidate_set = member.model, member.inputs(X)
        assert isinstance(gp, DenseGP)
        gap, automatic = regret_gap(gp, order, candidate_set)
        if isinstance(share, float):
            counts = range(first, first + _EARLY_STEPS)
            early = [regret_gap(gp, order[:count], candidate_set)[0] for count in counts]
            # A model that was sure from the start leaves nothing but rounding to take a share of.
            return gap <= max(share * float(np.median(early)), math.sqrt(step.strategy.model.noise_floor))
        return gap <= automatic

    return all(map(has_closed, members[:: math.ceil(len(members) / _FEW_MEMBERS)]))


@torch.no_grad()
def regret_gap(gp: DenseGP, rows: Array, candidate_set: Tensor) -> tuple[float, float]:
    """A bound on how much the last of `rows` changed the expected regret, and the automatic threshold."""
    before, after = (
        DenseGP(gp.X[each], gp.Y[each], gp.Y_noise[each], gp.hyper, gp.noise) for each in (rows[:-1], rows)
    )
    incumbents = torch.stack([each.X[each.Y.argmax()] for each in (before, after)])
    mean, std = (each[:, 0] for each in before.marginals(torch.cat([after.X, candidate_set])))
    n, noise = len(before.X), after.Y_noise[-1, 0]
    reach = math.sqrt(2 * math.log(gp.X.shape[1] * n**2 * math.pi**2 / (6 * _GAP_RISK))) * std
    kappa, variance = (mean + reach).max() - (mean - reach)[:n].max(), std[n].square()
    shift = variance * (after.Y[-1, 0] - mean[n]).square() / (variance + noise).square()
    divergence = (torch.log1p(variance / noise) - variance / (variance + noise) + shift) / 2
    posterior = after.latent(incumbents)
    (old, new), covariance = posterior.mean[:, 0], posterior.covariance()[0]
    spread = (covariance.trace() - 2 * covariance[0, 1]).clamp_min(1e-24).sqrt()
    upset = spread * log_improvement((old - new) / spread).exp()
    gap = (mean[before.Y.argmax()] - new).abs() + upset + kappa * (divergence / 2).sqrt()
    width = (-2 * variance * noise * math.log(_GAP_RISK)).sqrt() / (variance + noise)
    return float(gap), float((std[after.Y.argmax()] + kappa / 2) * width)


def _start_points(step: Step, output: Output) -> Array:
    """The tried points that look best, at the target fidelity if any are."""
    data = output.fit.data
    merits = data.outcome.values if output.exact else output.fit.marginals(data.X)[0]
    allowed = np.isin(data.ids, [trial.id for trial in counting(step.problem, step.data.trials)])
    return np.asarray(data.X[np.lexsort((-merits, ~allowed))[: min(_START_POINTS, allowed.sum() or 1)]])


def _candidate_set(step: Step, output: Output) -> Array:
    """Allowed points where a trial would probably complete: all of a list, or else near the best and afar."""
    start_points = _start_points(step, output)
    X = step.domain.candidate_set(start_points, _CANDIDATES, step.search_bounds())
    if failures := _failures(step):
        with torch.no_grad():
            X = X[(failures.log_probability(step.tensor(X)).exp() > 0.5).numpy(force=True)]
    return np.vstack([start_points, X[~(X[:, None] == start_points).all(axis=2).any(axis=1)]])


def _measured_at(output: Output, X: Array) -> Array:
    """The result nearest to each row."""
    return np.asarray(output.data.outcome.values[cdist(X, output.data.X).argmin(axis=1)])


def _failures(step: Step) -> FailureClassifier | None:
    return step.cached("failures", lambda: FailureClassifier.fit(step))
