"""Hyperband (Li et al. 2018) and BOHB (Falkner et al. 2018), for asks and tells in any order.

A trial's tag is its bracket, its rung, and the trial that it was promoted from or −1. A rung promotes once
all its results are in; meanwhile the next bracket starts.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from bostrat.engine.candidates import Candidate
from bostrat.engine.domain import Box
from bostrat.engine.fidelities import affordable, cheapest
from bostrat.engine.generators.design import design_points
from bostrat.engine.generators.tpe import best_by_density
from bostrat.engine.step import Step
from bostrat.engine.training import rank
from bostrat.problem import Trial
from bostrat.problem.expression import Array
from bostrat.strategy.generator import BOHB, Hyperband
from bostrat.strategy.state import State

_RUNGS = State("rungs", int, 0)


def bracket_sizes(rungs: int, bracket: int, eta: int) -> list[int]:
    """How many trials each rung gets, lowest first. Later brackets skip more of the low rungs."""
    halvings = rungs - 1 - bracket % rungs
    first = math.ceil(rungs / (halvings + 1) * eta**halvings)
    return [0] * (rungs - 1 - halvings) + [first // eta**rung for rung in range(halvings + 1)]


def brackets(part: Hyperband, step: Step, model: BOHB | None = None) -> Iterator[Candidate]:
    """New points come from the design or, with a `model`, mostly from that."""
    boxes = _rung_boxes(part, step)
    members: dict[tuple[int, ...], list[Trial]] = defaultdict(list)
    for trial in step.data.trials:
        members[trial.tag[:2]].append(trial)
    started = max((trial.tag[0] for trial in step.data.trials if trial.tag), default=-1)
    barren = 0
    for bracket in itertools.count():
        before, sizes = len(step.candidates.points), bracket_sizes(len(boxes), bracket, part.eta)
        lowest = sizes.count(0)
        if bracket < started or len(members[bracket, lowest]) >= sizes[lowest]:
            for rung in range(lowest + 1, len(boxes)):
                below, above = members[bracket, rung - 1], members[bracket, rung]
                if len(step.candidates.points) > before or any(trial.status == "pending" for trial in below):
                    break
                yield from _promoted(step, below, above, sizes[rung], boxes[rung], (bracket, rung))
        if bracket >= started:
            tag, box = (bracket, lowest, -1), boxes[lowest]
            for _ in range(min(sizes[lowest] - len(members[bracket, lowest]), step.candidates.remaining)):
                found = _by_density(model, step, boxes, box) if model else []
                yield from [Candidate(x, tag) for x in found] or design_points(step, 1, tag, box)
            barren = 0 if len(step.candidates.points) > before else barren + 1
        if not step.candidates.remaining or barren > len(boxes):
            return


def _rung_boxes(part: Hyperband, step: Step) -> list[Box]:
    """A box per rung, with the fidelity held at the target or at a power of η below it."""
    ((name, target),) = step.problem.fidelities.items()
    parameter, column = step.space.parameters[name], step.space.blocks[name].start
    start, end = cheapest(step)[column], step.domain.target[column]
    (least,) = parameter.decode(np.array([[start]]))
    # Fixed at the first ask, so that a raised budget does not renumber the rungs.
    rungs = step.state[_RUNGS] = step.state[_RUNGS] or _affordable_rungs(part, step)
    if parameter.text_levels or not 0 <= least < target:  # no resource to divide: even steps instead
        positions = np.linspace(start, end, min(parameter.size or 3, rungs + 1))[-rungs:]
    else:
        resources = target / float(part.eta) ** np.arange(rungs)[::-1]
        positions = parameter.encode(resources[resources >= least * (1 - 1e-9)])[:, 0]
    levels = dict.fromkeys([*parameter.snap(positions[:-1, None])[:, 0].tolist(), end])
    whole = Box.whole(step.space.width)
    return [whole.with_fixed_features(step.domain.fidelity, np.array(level)) for level in levels]


def _affordable_rungs(part: Hyperband, step: Step) -> int:
    """The most with which the first bracket reaches the target. Each rung costs about one trial there."""
    budget, at_target = step.problem.budget or math.inf, affordable(step, step.domain.target)
    rungs = part.max_rungs
    while rungs > 1 and (sum(bracket_sizes(rungs, 0, part.eta)) > budget or rungs > at_target):
        rungs -= 1
    return rungs


def _promoted(
    step: Step, below: list[Trial], above: list[Trial], size: int, box: Box, tag: tuple[int, int]
) -> Iterator[Candidate]:
    completed = [trial for trial in below if trial.status == "completed"]
    promoted = {trial.tag[2] for trial in above}
    if not completed or len(above) >= size:
        return
    for trial in rank(step.problem, completed)[:size]:
        X = np.where(box.fixed, box.lower, step.data.inputs([trial]))
        if trial.id not in promoted and step.domain.allows(X)[0]:
            yield Candidate(X[0], (*tag, trial.id))


def _by_density(part: BOHB, step: Step, boxes: list[Box], box: Box) -> list[Array]:
    """The point likeliest among good results relative to bad, at the highest rung with enough of both."""
    least = len(step.space.free)  # one more than the parameters that are modelled
    settled = [trial for trial in step.data.trials if trial.status != "pending"]
    X = step.data.inputs(settled)
    by_rung = [[settled[row] for row in np.flatnonzero(each.contains(X))] for each in boxes]
    enough = [rung for rung in by_rung if sum(trial.status == "completed" for trial in rung) >= least + 2]
    if not enough or step.rng.random() < part.random_share:
        return []
    ranked = rank(step.problem, [trial for trial in enough[-1] if trial.status == "completed"])
    X = step.data.inputs(ranked + [trial for trial in enough[-1] if trial.status != "completed"])
    count = max(least, int(part.good_share * len(X)))
    good, bad = X[:count], X[-max(least, len(X) - count) :]
    return list(best_by_density(part, step, good, bad, box, part.min_bandwidth))
