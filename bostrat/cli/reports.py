"""What each command has to say, as text and as JSON."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from bostrat.cli.answers import model_checks, points_table, recommendation
from bostrat.cli.output import Report, table
from bostrat.cli.progress import desirabilities, shown_result
from bostrat.errors import BostratError
from bostrat.problem import Ending, Problem, Trial
from bostrat.problem.front import best_observed
from bostrat.problem.starts import BASELINE
from bostrat.problem.trials import Status, budgeted, costs, counting
from bostrat.reports.wording import has_one_answer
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
    key = "explored" if study.problem.explores else "best" if has_one_answer(study.problem) else "front"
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
    trials, lines = study.trials, [facts.text, ""]
    best = (
        counting(problem, trials)
        if problem.explores and problem.requirements
        else best_observed(problem, trials)
    )
    scores = (
        dict(zip(best, desirabilities(problem, trials, best), strict=True)) if problem.is_weighted else {}
    )
    best.sort(key=lambda trial: -scores.get(trial, 0))
    baseline = [trial for trial in trials if trial.why == BASELINE and trial.status == "completed"][-1:]
    if problem.compared:
        lines.append("`bostrat best` ranks the trials.")
    elif problem.explores:
        lines.append(
            "No point is best, as the aim is to explore. `bostrat best` says how well the model predicts."
        )
        lines += ["These met the outcome constraints:", _measured(problem, best, scores)] if best else []
    elif best:
        where = " in any context" * bool(problem.contexts)
        heading = f"Best observed{where} (as measured, so noise flatters it; `bostrat best` uses the model):"
        lines += [heading, _measured(problem, best, scores)]
    else:
        lines.append("Best observed: none yet")
    lines += ["The baseline:", _measured(problem, baseline, {})] if baseline else []

    def described(trial: Trial) -> dict[str, Any]:
        rarer = {"censored": trial.censored, "typed": trial.typed}
        fields = {"id": trial.id, "params": trial.params, "values": trial.values}
        fields |= {name: each for name, each in rarer.items() if each}
        return fields | ({"desirability": scores[trial]} if trial in scores else {})

    found = {
        "best_observed": list(map(described, best)),
        "baseline": described(baseline[0]) if baseline else None,
    }
    return Report("\n".join(lines), facts.data | found)


def _measured(problem: Problem, trials: Sequence[Trial], desirability: Mapping[Trial, float]) -> str:
    outcomes, rows = list(dict.fromkeys([*problem.criteria, *problem.measured])), []
    for trial in trials:
        cells = [shown_result(trial, name) for name in outcomes]
        rows.append(
            (trial.id, [*cells, f"{desirability[trial]:.3g}"] if desirability else cells, trial.params)
        )
    return points_table(problem, [*outcomes, "desirability"] if desirability else outcomes, rows)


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
        "queue": study.queue,
        "comparisons": len(study.comparisons),
        "borrowed": study.borrowed,
        "amendments": [{"trial": first, "change": change} for first, change in study.amendments],
        "fallbacks": [{"trial": first, "note": text} for first, text in study.fallbacks],
    }
    return Report("\n".join(lines), data)
