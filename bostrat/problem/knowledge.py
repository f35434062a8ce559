"""What a problem declares that its user knows, and what follows from each, in plain words."""

from collections.abc import Iterator

from bostrat.display import listed
from bostrat.problem.outcomes import Outcome
from bostrat.problem.parameters import Params
from bostrat.problem.problem import Problem


def declarations(problem: Problem) -> Iterator[str]:
    """A sentence for each."""
    if problem.baseline:
        yield f"The defaults come first, as a baseline: {written(problem.baseline)}."
    if problem.start:
        yield f"{len(problem.start)} listed under `start` come before any that is chosen."
    if problem.hunches:
        levels = (f"{name} ({problem.parameters[name].confidence or 'medium'})" for name in problem.hunches)
        yield f"A model's search leans towards the default of {listed(levels)}, less as results come in."
    if problem.contexts:
        yield f"Given or observed, and never chosen: {listed(problem.contexts)}. Answers are for one context."
    for name, deviation in problem.tolerances.items():
        yield f"{name} is held with a deviation of {deviation:g}, so settings are judged on average."
    for name, parameter in problem.parameters.items():
        yield from (f"{name} {text}." for text in parameter.declarations())
    for name, outcome in problem.outcomes.items():
        yield from (f"{name} {text}." for text in _of_outcome(outcome))
    if problem.is_weighted:
        weights = (f"{name} ({each.weight or 1:g})" for name, each in problem.objectives.items())
        yield f"The answer is the most desirable point, by the weights of {listed(weights)}."
    if problem.explores:
        aim = (
            "varied settings that meet the constraints" if problem.requirements else "a good model everywhere"
        )
        yield f"The aim is {aim}, and no one point is best."
    for text in problem.batch_constraints:
        yield f"Every batch meets {text}."


def written(params: Params) -> str:
    """As in "a = 1 and b = 'x'"."""
    return listed(f"{name} = {value!r}" for name, value in params.items())


def _of_outcome(outcome: Outcome) -> Iterator[str]:
    low, high = outcome.bounds
    if outcome.formula is not None:
        yield f"is worked out as {outcome.formula}"
    if outcome.type == "binary":
        yield "is a pass or a fail, and the chance of a pass is modelled"
    if ends := [f"{word} {end:g}" for word, end in (("below", low), ("above", high)) if end is not None]:
        yield f"is never {' or '.join(ends)}, and no prediction is"
    if outcome.log:
        yield "is modelled on a log scale"
    if outcome.words:
        yield f"may be given as {listed(f'{word} (for {each})' for word, each in outcome.words.items())}"
