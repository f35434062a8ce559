"""Whether a study should go on. See docs/stopping.md."""

from bostrat.problem import Ending, Problem
from bostrat.problem.front import best_observed, reaches_target, stalled_for
from bostrat.study import recommend
from bostrat.study.client import EngineClient

TIME = Ending(rule="seconds", reason="the time is up; run again to go on")
GAVE_UP = (
    "the search for a new point that meets the constraints gave up; some may remain. "
    "Narrow the bounds towards the allowed points, or set `repeats: true` to measure some again"
)


def exhaustion(problem: Problem, reason: str | None = None) -> Ending:
    if problem.safety:
        usual = "no further point is known to be safe; tell any pending results, or add a safe start"
        return Ending(rule="no_safe_point", reason=reason or usual)
    usual = "every allowed point has been suggested; set `repeats: true` to measure some again"
    return Ending(rule="exhausted", reason=reason or usual)


def spent_budget(problem: Problem, used: int, cost: float) -> Ending | None:
    if problem.budget and used + (reserved := problem.stopping.reserved) >= problem.budget:
        kept = f"the search is over, as `confirm` keeps {reserved} evaluations for its repeats"
        again = f"{kept}; a budget above {used + reserved} would let it go on"
        reason = again if reserved else "the budget is spent; raise it and run again to go on"
        return Ending(rule="budget", reason=reason)
    if problem.cost_budget and cost >= problem.cost_budget:
        return Ending(rule="cost_budget", reason="the cost budget is spent; raise it and run again to go on")
    return None


def met_rule(engine: EngineClient) -> Ending | None:
    """The first stopping rule that the results so far meet."""
    problem, trials = engine.job.problem, engine.job.trials
    rules = problem.stopping
    if not (best := best_observed(problem, trials)):
        return None
    # One lucky measurement is not enough, so under noise the model has to agree.
    if reaches_target(problem, best[0].values) and any(
        reaches_target(problem, each.predicted) for each in recommend.best_points(engine, 1)
    ):
        name = next(iter(problem.objectives))
        return Ending(rule="target", reason=f"{name} has reached the target of {rules.target:g}")
    initial = engine.job.strategy.design.initial
    if rules.no_progress and (since := stalled_for(problem, trials, initial)) >= rules.no_progress:
        return Ending(rule="no_progress", reason=f"the last {since} results brought no progress")
    if rules.modelled and sum(trial.status == "completed" for trial in trials) >= rules.after:
        return next((engine.verdict(each.params) for each in recommend.best_points(engine, 1)), None)
    return None
