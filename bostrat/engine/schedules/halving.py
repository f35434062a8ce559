"""Hyperband (Li et al. 2018) and BOHB (Falkner et al. 2018), for asks and tells in any order.

A trial's tag is its bracket, its rung, and the trial that it was promoted from or −1. A rung promotes once
all its results are in; meanwhile the next bracket starts.
"""

import itertools
import math
from collections import defaultdict

import numpy as np

from bostrat.engine.design import fill_design
from bostrat.engine.evidence import rank
from bostrat.engine.fidelities import affordable, cheapest
from bostrat.engine.plan import Plan
from bostrat.engine.schedules.base import follow
from bostrat.engine.schedules.density import pick_by_density
from bostrat.engine.search.domain import Box
from bostrat.problem import Trial
from bostrat.strategy import parts

# BOHB's published defaults.
_RANDOM_SHARE, _GOOD_SHARE, _WIDENING, _MIN_BANDWIDTH = 1 / 3, 0.15, 3.0, 1e-3


def bracket_sizes(rungs: int, bracket: int, eta: int) -> list[int]:
    """How many trials each rung gets, lowest first. Later brackets skip more of the low rungs."""
    halvings = rungs - 1 - bracket % rungs
    first = math.ceil(rungs / (halvings + 1) * eta**halvings)
    return [0] * (rungs - 1 - halvings) + [first // eta**step for step in range(halvings + 1)]


@follow.register
def fill_brackets(part: parts.Halving, plan: Plan) -> None:
    boxes = _rung_boxes(part, plan)
    members: dict[tuple[int, ...], list[Trial]] = defaultdict(list)
    for trial in plan.trials:
        members[trial.tag[:2]].append(trial)
    started = max((trial.tag[0] for trial in plan.trials if trial.tag), default=-1)
    barren = 0
    for bracket in itertools.count():
        before, sizes = len(plan.picks), bracket_sizes(len(boxes), bracket, part.eta)
        lowest = sizes.count(0)
        if bracket < started or len(members[bracket, lowest]) >= sizes[lowest]:
            for rung in range(lowest + 1, len(boxes)):
                below = members[bracket, rung - 1]
                if len(plan.picks) > before or any(trial.status == "pending" for trial in below):
                    break
                _promote(plan, below, members[bracket, rung], sizes[rung], boxes[rung], (bracket, rung))
        if bracket >= started:
            for _ in range(min(sizes[lowest] - len(members[bracket, lowest]), plan.remaining)):
                tag = (bracket, lowest, -1)
                if not (part.name == "bohb" and _pick_by_model(plan, boxes, boxes[lowest], tag)):
                    fill_design(plan, 1, tag, boxes[lowest])
            barren = 0 if len(plan.picks) > before else barren + 1
        if not plan.remaining or barren > len(boxes):
            return


def _rung_boxes(part: parts.Halving, plan: Plan) -> list[Box]:
    """A box per rung, with the fidelity held at the target or at a power of η below it."""
    ((name, target),) = plan.problem.fidelities.items()
    parameter, column = plan.space.parameters[name], plan.space.blocks[name].start
    start, end = cheapest(plan)[column], plan.target[column]
    (least,) = parameter.decode(np.array([[start]]))
    # Fixed at the first ask, so that a raised budget does not renumber the rungs.
    rungs = plan.state["rungs"] = plan.state.get("rungs") or _affordable_rungs(part, plan)
    if parameter.text_levels or not 0 <= least < target:  # no resource to divide: even steps instead
        positions = np.linspace(start, end, min(parameter.size or 3, rungs + 1))[-rungs:]
    else:
        resources = target / float(part.eta) ** np.arange(rungs)[::-1]
        positions = parameter.encode(resources[resources >= least * (1 - 1e-9)])[:, 0]
    levels = dict.fromkeys([*parameter.snap(positions[:-1, None])[:, 0].tolist(), end])
    return [Box.whole(plan.space.width).holding(plan.fidelity, np.array(level)) for level in levels]


def _affordable_rungs(part: parts.Halving, plan: Plan) -> int:
    """The most with which the first bracket reaches the target. Each rung costs about one trial there."""
    rungs, budget = part.max_rungs, plan.problem.budget or math.inf
    while rungs > 1 and (
        sum(bracket_sizes(rungs, 0, part.eta)) > budget or rungs > affordable(plan, plan.target)
    ):
        rungs -= 1
    return rungs


def _promote(
    plan: Plan, below: list[Trial], above: list[Trial], size: int, box: Box, tag: tuple[int, int]
) -> None:
    completed, promoted = (
        [trial for trial in below if trial.status == "completed"],
        {trial.tag[2] for trial in above},
    )
    for trial in rank(plan.problem, completed)[:size] if completed and len(above) < size else ():
        X = np.where(box.held, box.lower, plan.rows([trial]))
        if trial.id not in promoted and plan.domain.allows(X)[0]:
            plan.pick(X[0], (*tag, trial.id))


def _pick_by_model(plan: Plan, boxes: list[Box], box: Box, tag: tuple[int, ...]) -> bool:
    """The point likeliest among good results relative to bad, at the highest rung with enough of both."""
    least = len(plan.space.free)  # one more than the parameters that are modelled
    settled = [trial for trial in plan.trials if trial.status != "pending"]
    X = plan.rows(settled)
    by_rung = [[settled[row] for row in np.flatnonzero(each.contains(X))] for each in boxes]
    enough = [
        trials for trials in by_rung if sum(trial.status == "completed" for trial in trials) >= least + 2
    ]
    if not enough or plan.rng.random() < _RANDOM_SHARE:
        return False
    ranked = rank(plan.problem, [trial for trial in enough[-1] if trial.status == "completed"])
    X = plan.rows(ranked + [trial for trial in enough[-1] if trial.status != "completed"])
    count = max(least, int(_GOOD_SHARE * len(X)))
    good, bad = X[:count], X[-max(least, len(X) - count) :]
    return pick_by_density(plan, good, bad, box, tag, narrowest=_MIN_BANDWIDTH, widening=_WIDENING)
