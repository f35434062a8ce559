"""Where a study stands, for `status`, the report and notebooks."""

from collections import Counter
from typing import get_args

from bostrat.problem.trials import Status, breaches, budgeted, costs
from bostrat.record.state import StudyState


def overview(state: StudyState) -> list[tuple[str, str]]:
    problem, trials = state.problem, state.trials
    tally = Counter(trial.status for trial in trials)
    counts = ", ".join(f"{tally[status]} {status}" for status in get_args(Status) if tally[status])
    spent = f"{sum(costs(problem, budgeted(trials))):g}" if problem.cost else ""
    failures = [f"trial {trial.id}, {trial.reason}" for trial in trials if trial.status == "failed"]
    fallbacks = Counter(note for _, note in state.fallbacks)
    rows = [
        ("Recipe", f"{state.choice.method}, seed {state.seed}"),
        ("Trials", counts or "none yet"),
        ("Queued", str(len(state.queue) or "")),
        ("Budget", f"{state.budget_used} of {problem.budget} used" if problem.budget else ""),
        ("Cost", f"{spent} of {problem.cost_budget:g}" if problem.cost_budget else spent),
        ("Limits broken", ", ".join(f"trial {trial.id}" for trial in breaches(problem, trials)[-20:])),
        ("Comparisons", str(len(state.comparisons) or "")),
        *(("Borrowed", f"{len(lent)} results of {task}") for task, lent in state.borrowed.items()),
        ("Last failure", failures[-1] if failures else ""),
        *((f"Amended before trial {first}", change) for first, change in state.amendments),
        *((f"Fallback ({times}×)", note) for note, times in fallbacks.items()),
        ("Ended", str(state.ending or "")),
    ]
    return [(heading, text) for heading, text in rows if text]
