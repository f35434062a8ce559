"""Whether the fields of a problem, each valid by itself, make sense together."""

from collections.abc import Iterable, Mapping
from typing import Any

from bostrat.errors import FieldPath, SpecError, remedy
from bostrat.problem.outcomes import Outcome
from bostrat.problem.problem import NOISE_SUFFIX, RESERVED_NAMES, Problem
from bostrat.problem.stopping_rules import Stopping
from bostrat.spec import located

_ONE_DIRECTION = "this needs one objective to minimise or maximise"


def check(problem: Problem) -> None:
    """Raise a `SpecError` for the first mistake."""
    for each in (
        _check_names,
        _check_roles,
        _check_objectives,
        _check_comparisons,
        _check_stopping,
        _check_safety,
    ):
        each(problem)
    _ = problem.starts, problem.batch_limits


def _check_names(problem: Problem) -> None:
    paths: dict[str, FieldPath] = dict.fromkeys(problem.all_outcomes, ("outcome_constraints",))
    paths |= {problem.measured_cost: ("cost",)} if problem.measured_cost else {}
    paths |= {name: ("parameters", name) for name in problem.parameters}
    paths |= {name: ("outcomes", name) for name in problem.outcomes}
    paths |= {name: ("objectives", name) for name in problem.objectives}
    taken = {*RESERVED_NAMES, *({*problem.objectives, *problem.outcomes} & problem.parameters.keys())}
    for name, path in paths.items():
        if not name.strip() or name in taken:
            raise SpecError(f"the name {name!r} is blank or already in use; choose another", path)
        if (
            name.endswith(NOISE_SUFFIX)
            and (outcome := name.removesuffix(NOISE_SUFFIX)) in problem.all_outcomes
        ):
            raise SpecError(f"{name!r} is where a result gives the noise of {outcome!r}; rename it", path)
    if not problem.space.free.keys() - problem.contexts:
        raise SpecError("nothing can vary; at least one parameter needs two values", ("parameters",))
    if not problem.inputs_of(problem.criteria):
        message = "nothing is measured; an objective or an outcome constraint must depend on a measurement"
        raise SpecError(message, ("objectives",))
    if isinstance(problem.noise, dict):
        _require_outcomes("noise", problem.noise, problem.inputs_of(problem.all_outcomes))
    if problem.cost_budget is not None and problem.cost is None:
        message = "a budget in cost needs `cost`: an expression or a measured outcome"
        raise SpecError(message, ("cost_budget",))


def _check_roles(problem: Problem) -> None:
    for name, parameter in problem.parameters.items():
        if parameter.when and (parameter.shared or name in problem.fidelities):
            message = "a fidelity or a shared parameter cannot be conditional"
            raise SpecError(message, ("parameters", name, "when"))
        roles = parameter.when or parameter.shared or parameter.confidence or name in problem.fidelities
        if parameter.context and (roles or name in problem.tolerances):
            message = "a context is not chosen, so it has no when, shared, confidence, fidelity or tolerance"
            raise SpecError(message, ("parameters", name, "context"))
    for name, target in problem.fidelities.items():
        if not (parameter := problem.parameters[name]).offers(target):
            message = f"{target!r} is not a value of {name}; did you mean {parameter.nearest(target)!r}?"
            raise SpecError(message, ("parameters", name, "fidelity"))


def _check_objectives(problem: Problem) -> None:
    for name, objective in problem.objectives.items():
        with located("objectives", name):
            if problem.explores != (objective.goal == "explore"):
                raise SpecError("either every objective is `explore` or none is; limit this one instead")
            if problem.is_weighted and len(problem.objectives) == 1:
                raise SpecError("a weight or an ideal needs several objectives; remove it")
            if problem.tolerances and objective.target is not None:
                miss = f"abs(`{name}` - {objective.target:g})"
                raise SpecError(f"under a tolerance, minimise an outcome with the formula {miss} instead")
            for field in ("target", "reference", "ideal"):
                value, outcome = getattr(objective, field), problem.all_outcomes[name]
                if outcome.log and value is not None and value <= 0:
                    raise SpecError("it must be positive on a log scale", (field,))


def _check_comparisons(problem: Problem) -> None:
    if problem.compared and (
        len(problem.all_outcomes) > 1 or problem.outcomes or problem.requirements or problem.safety
    ):
        raise SpecError(
            "an objective that is compared goes with no measured outcome; "
            "to weigh measured objectives by comparison, give each its direction",
            ("objectives",),
        )


def _check_stopping(problem: Problem) -> None:
    rules = problem.stopping
    with located("stopping"):
        for name in ("target", "confirm"):
            if len(problem.objectives) > 1 and getattr(rules, name) is not None:
                raise SpecError("this needs one objective", (name,))
        if rules.modelled and (problem.requirements or not _has_one_direction(problem)):
            raise SpecError(f"{_ONE_DIRECTION}, and no outcome constraint", (rules.modelled[0],))
        if rules.modelled and (problem.formulas or problem.contexts or problem.tolerances):
            message = "this rule allows for no formula, context or tolerance; use `no_progress`"
            raise SpecError(message, (rules.modelled[0],))
        if problem.explores and rules != Stopping(seconds=rules.seconds):
            raise SpecError("no result is better than another when you explore; use a budget or `seconds`")
        if problem.compared and rules != Stopping():
            raise SpecError("an objective that is compared has no results to judge")
        if rules.regret and problem.budget is None:
            raise SpecError("the risk is spread over the budget, so set one", ("regret",))
        if rules.confirm and problem.noise == "none":
            raise SpecError("without noise a repeat tells nothing", ("confirm",))
        if problem.budget and rules.reserved >= problem.budget:
            raise SpecError(f"it would take {rules.reserved} evaluations of {problem.budget}", ("confirm",))


def _check_safety(problem: Problem) -> None:
    if problem.safety is None:
        return
    for name in problem.parameters:
        if name in (*problem.contexts, *problem.tolerances, *problem.stated_hunches):
            message = "safety limits allow for no context, tolerance or confidence; remove it"
            raise SpecError(message, ("parameters", name))
    if problem.batch_constraints:
        raise SpecError("safety limits allow for no batch constraints; remove them", ("batch_constraints",))
    if any(problem.all_outcomes[name] != Outcome() for name in problem.criteria):
        message = "safety limits rest on the prior that you declare, and on nothing else; remove this"
        raise SpecError(message, ("outcomes",))
    if inferred := [name for name in problem.criteria if problem.noise_level(name) is None]:
        message = f"safety needs the noise of {inferred[0]!r}: none, or a standard deviation"
        raise SpecError(message, ("noise",))
    with located("safety"):
        if not _has_one_direction(problem):
            raise SpecError(_ONE_DIRECTION)
        _ = problem.limits, problem.safety.starts(problem.space)
        _require_outcomes("prior", problem.safety.prior, problem.criteria)
        for name in problem.criteria:
            with located("prior", name):
                if name not in problem.safety.prior:
                    raise SpecError("each outcome needs a deviation and a lengthscale")
                problem.safety.prior[name].unit_lengthscales(problem.space)


def _has_one_direction(problem: Problem) -> bool:
    return [each.goal for each in problem.objectives.values()] in (["minimize"], ["maximize"])


def _require_outcomes(field: str, given: Mapping[str, Any], outcomes: Iterable[str]) -> None:
    if unknown := sorted(given.keys() - outcomes):
        raise SpecError(f"unknown outcome; {remedy(unknown[0], outcomes)}", (field, unknown[0]))
