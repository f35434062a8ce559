"""What each command has to say, as text and as JSON."""

import shlex
from collections import Counter
from collections.abc import Sequence
from typing import get_args

from bostrat.cli.answers import model_checks, points_table, recommendation
from bostrat.cli.output import Report, table
from bostrat.errors import BostratError
from bostrat.problem import Ending, Trial
from bostrat.problem.front import best_observed
from bostrat.problem.trials import Status, budgeted, costs
from bostrat.run.config import Config
from bostrat.run.evaluator import Evaluator
from bostrat.strategy import Choice, get_recipe, list_recipes
from bostrat.strategy.auto import RULES
from bostrat.study import Study

_AUTO = "Chooses a recipe from the problem, and says why"


def summary(study: Study, ending: Ending) -> Report:
    """How a run ended, and what to take from it."""
    facts = _overview(study)
    ok = facts.data["counts"]["completed"] > 0
    key = "front" if len(study.problem.objectives) > 1 else "best"
    try:
        found = recommendation(study, warn=False)  # the checks follow
        found = Report(found.text, {key: found.data})
    except BostratError as error:
        found = Report(f"No recommendation: {error}", {key: None, "no_recommendation": str(error)})
    in_vain = not ok and ending.rule in ("budget", "cost_budget")
    ended = "every trial failed; fix the objective and run again with --retry-failed" if in_vain else ending
    state, checks = facts.text.removesuffix(f"\nEnded: {ending}"), model_checks(study)
    text = f"Finished: {ended}\n{state}\n\n{found.text}\n\n{checks.text}"
    return Report(text, {**facts.data, **found.data, "diagnosis": checks.data}, ok)


def verdict(config: Config, trials: int, changes: list[str], evaluator: Evaluator | None) -> Report:
    """That a config is valid, what it lacks for a run, and what it would do."""
    problem = config.problem
    needs = {"problem.budget": problem.is_limited, "evaluate": config.settings.evaluate}
    missing = [field for field, given in needs.items() if not (given or problem.compared)]
    evaluator_changes, command = config.compare_evaluator(evaluator), config.first_command(evaluator)
    lines = [
        f"{config.path} is valid" + (f", but `run` needs {' and '.join(missing)}." if missing else "."),
        f"Record: {config.record} ({f'{trials} trials so far' if trials else 'no trials yet'})",
        *(f"Would amend: {change}" for change in changes),
        *(f"Needs --keep-results or another record: {change}" for change in evaluator_changes),
        *([f"First command: {shlex.join(command)}"] if command else []),
        str(config.choice),
    ]
    data = {
        "ok": True,
        "run_needs": missing,
        "record": str(config.record),
        "trials": trials,
        "amendments": changes,
        "evaluate_changes": evaluator_changes,
        "first_command": command,
    }
    return Report("\n".join(lines), data | {"recipe": config.choice.strategy.name} | config.choice.to_dict())


def status(study: Study) -> Report:
    """Where a study stands, and its best measurements. It fits no model."""
    problem, facts = study.problem, _overview(study)
    best = best_observed(problem, study.trials)
    text = "`bostrat best` ranks the trials." if problem.compared else "Best observed: none yet"
    if best:
        rows = [(trial.id, _measured(trial, problem.measured), trial.params) for trial in best]
        points = points_table(problem, problem.measured, rows)
        text = f"Best observed (as measured, so noise flatters it; `bostrat best` uses the model):\n{points}"
    observed = [{"id": trial.id, "params": trial.params, "values": trial.values} for trial in best]
    return Report(f"{facts.text}\n\n{text}", facts.data | {"best_observed": observed})


def _measured(trial: Trial, outcomes: Sequence[str]) -> list[str]:
    return [f"{trial.values[name]:.6g}" if name in trial.values else "" for name in outcomes]


def recipes() -> Report:
    """Every recipe's name, with its summary."""
    summaries = {name: _AUTO if name == "auto" else get_recipe(name).summary for name in list_recipes()}
    data = [{"name": name, "summary": text} for name, text in summaries.items()]
    return Report(table(summaries.items()), data)


def recipe(name: str) -> Report:
    """A recipe's resolved settings, or the rules of `auto`."""
    if name == "auto":
        rules = [{"recipe": rule.recipe, "condition": rule.condition, "merit": rule.merit} for rule in RULES]
        listed = table((rule.recipe, f"if {rule.condition}: {rule.merit}") for rule in RULES)
        text = f"auto takes the first of these that applies and can serve the problem:\n{listed}"
        return Report(text, {"name": name, "summary": _AUTO, "rules": rules})
    found = get_recipe(name)
    text = str(Choice(strategy=found.strategy, reason=found.summary))
    return Report(text, {"name": name, "summary": found.summary, "strategy": found.strategy.to_dict()})


def _overview(study: Study) -> Report:
    problem, trials = study.problem, study.trials
    tally, charged = Counter(trial.status for trial in trials), budgeted(trials)
    counts = {state: tally[state] for state in get_args(Status)}
    spent = sum(costs(problem, charged)) if problem.cost else None
    lines = [f"{heading}: {text}" for heading, text in [("Record", study.record), *study.overview()]]
    data = {
        "record": str(study.record),
        "recipe": study.choice.strategy.name,
        "seed": study.seed,
        "counts": counts,
        "budget": problem.budget,
        "budget_used": len(charged),
        "cost_budget": problem.cost_budget,
        "cost_used": spent,
        "ended": study.ending and study.ending.rule,
        "comparisons": len(study.comparisons),
        "borrowed": study.borrowed,
        "amendments": [{"trial": first, "change": change} for first, change in study.amendments],
        "fallbacks": [{"trial": first, "note": text} for first, text in study.fallbacks],
    }
    return Report("\n".join(lines), data)
