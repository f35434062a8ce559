"""How `auto` chooses, and how any request for a recipe becomes a strategy with its reasons."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bostrat.display import listed
from bostrat.errors import SpecError
from bostrat.problem import Problem, Trial
from bostrat.spec import Spec, located
from bostrat.strategy.acquisition import CostAware
from bostrat.strategy.part import Part, Plugin
from bostrat.strategy.recipes import get_recipe, list_recipes, require_support
from bostrat.strategy.strategy import SLOTS, Strategy
from bostrat.strategy.tensor_api import TensorAPI
from bostrat.strategy.versions import describe_pins

LARGE_BATCH = 17


@dataclass(frozen=True)
class Situation:
    """All that `auto` looks at."""

    problem: Problem
    n: int
    """How many points are asked for."""
    trials: Sequence[Trial] = ()
    has_comparisons: bool = False
    has_borrowed: bool = False


@dataclass(frozen=True)
class Rule:
    recipe: str
    applies: Callable[[Situation], bool]
    condition: str
    merit: str
    options: Mapping[str, Any] = field(default_factory=dict)


_EXPLORE_THEN_EXPLOIT = {"spreads": (1.0, 0.3)}
_IMPROVEMENT = {"acquisition": "aei", "edge_cost": 1.0, "initial": 3, **_EXPLORE_THEN_EXPLOIT}

RULES = (
    Rule(
        "safeopt",
        lambda s: s.problem.safety is not None,
        "safety limits are declared",
        "it widens the safe set and optimises without leaving it",
    ),
    Rule(
        "eubo",
        lambda s: s.problem.compared,
        "the objective is judged by comparison",
        "the expected utility of the better option needs no measurement",
    ),
    Rule(
        "explore",
        lambda s: s.problem.explores,
        "the goal is to explore",
        "each point is chosen for what it adds to the map",
    ),
    Rule(
        "desirability",
        lambda s: s.problem.is_weighted,
        "the objectives have weights",
        "the search can aim at their most desirable trade-off",
        _EXPLORE_THEN_EXPLOIT,
    ),
    Rule(
        "bope",
        lambda s: len(s.problem.objectives) > 1 and s.has_comparisons,
        "results with several objectives have been compared",
        "the search can aim at the trade-off that you prefer",
    ),
    Rule(
        "ehvi",
        lambda s: len(s.problem.objectives) > 1,
        "there are several objectives",
        "expected hypervolume improvement has a closed form and fills the gaps in the front",
        _EXPLORE_THEN_EXPLOIT,
    ),
    Rule(
        "parego",
        lambda s: len(s.problem.objectives) > 1,
        "there are several objectives",
        "random scalarisations take little memory however many there are",
    ),
    Rule(
        "essi",
        lambda s: s.n >= LARGE_BATCH,
        f"the batch has {LARGE_BATCH} points or more",
        "one subspace per point keeps a batch diverse, and several are searched at once",
        {"per_round": 8, **_IMPROVEMENT},
    ),
    Rule(
        "mf-mes",
        lambda s: bool(s.problem.fidelities and s.problem.cost),
        "a fidelity and a cost are declared",
        "cheap evaluations are bought when they tell more per unit cost",
    ),
    Rule(
        "constrained-ei",
        lambda s: bool(s.problem.requirements),
        "there are outcome constraints",
        "LogEI times the chance of feasibility has narrow ridges, which a longer search can follow",
        {"iterations": 60, **_IMPROVEMENT},
    ),
    Rule(
        "pbgi",
        lambda s: bool(s.problem.cost) and not s.problem.declares_noise,
        "a cost is declared, but no noise",
        "the Gittins index weighs what a trial may gain against what it costs",
        {"initial": 3},
    ),
    Rule(
        "aei",
        lambda s: True,
        "there is one objective",
        "LogEI, discounted for noise and greedier on every second trial, suits noisy and exact results",
        _IMPROVEMENT,
    ),
)
"""The first rule that applies, and whose recipe can serve the problem, wins."""

_AUTO_SLOTS = ("design", "model", "search")
"""What `auto` lets users override: the slots that it does not choose itself."""


class Choice(Spec):
    """A strategy with its reasons.

    Attributes:
        strategy: What runs, with every option resolved.
        reason: Why, in words.
        ruled_out: The recipes that `auto` passed over, each with its reason.
    """

    strategy: Strategy
    reason: str
    ruled_out: dict[str, str] = {}

    @property
    def method(self) -> str:
        """The recipe's name, and each part that is not the one which that recipe has."""
        name = self.strategy.name
        named = get_recipe(name).strategy.filled if name in list_recipes() else {}
        others = [
            f"the {slot} {part.label}"
            for slot, part in self.strategy.filled.items()
            if named and part.label != getattr(named.get(slot), "label", None)
        ]
        return f"{name} with {listed(others)}" if others else name

    def __str__(self) -> str:
        lines = [f"Recipe: {self.method}", f"Why: {self.reason}"]
        if self.ruled_out:
            lines += ["Ruled out:", *(f"  {name}: {why}" for name, why in self.ruled_out.items())]
        lines.append("Settings:")
        for slot, part in self.strategy.filled.items():
            options = ", ".join(f"{key}={value}" for key, value in part.to_dict().items() if key != "name")
            lines.append(f"  {slot}: {part.name}" + (f" ({options})" if options else ""))
        return "\n".join([*lines, describe_pins(self.strategy.parts)])


class Auto(TensorAPI):
    """The rules of `auto`, for use on tensors.

    Args:
        options: Those of the design, the model and the search.
    """

    options: dict[str, Any] = {}

    def choose(self, situation: Situation) -> Choice:
        return choose(self, situation)


Request = str | Mapping[str, Any] | TensorAPI


def normalise(request: Request) -> dict[str, Any]:
    """A request as it is recorded: the name and the options that the user set."""
    if isinstance(request, Strategy):
        for path in request.import_paths:
            with located("recipe"):
                Plugin.check_path(path)
        return request.to_dict()
    request = request.options if isinstance(request, Auto) else request
    if not isinstance(request, str | Mapping):
        raise SpecError(f"expected a name, a mapping or a Strategy, got {request!r}", ("recipe",))
    fields = {"name": request} if isinstance(request, str) else {"name": "auto", **request}
    try:
        return dict(json.loads(json.dumps(fields, default=_plain)))
    except AttributeError, TypeError, ValueError:
        raise SpecError("options must be plain data; name a class by its import path", ("recipe",)) from None


def is_unchanged(request: Request, recorded: Mapping[str, Any]) -> bool:
    """Whether `request` is the `recorded` one. A whole strategy may since have gained options."""
    if normalise(request) == recorded:
        return True
    if not (
        isinstance(request, Strategy) and request.name == recorded["name"] and recorded.keys() >= SLOTS.keys()
    ):
        return False
    new, old = request.filled, Strategy.from_dict(recorded).filled
    # By fields as well, as a plug-in is recorded with the defaults that it had once imported.
    return new.keys() == old.keys() and all(new[at] == old[at] or Spec.__eq__(new[at], old[at]) for at in new)


def _plain(value: Any) -> Any:
    return value.to_dict() if isinstance(value, Part) else value.item()  # a NumPy scalar


def choose(request: Request, situation: Situation) -> Choice:
    """The strategy for `request`, or a refusal that names the recipes that would work."""
    options = {"name": request.name} if isinstance(request, Strategy) else normalise(request)
    with located("recipe"):
        if (name := str(options.pop("name"))) == "auto":
            choice = _apply_rules(situation, options)
        else:
            named = request if isinstance(request, Strategy) else get_recipe(name).strategy.override(options)
            choice = Choice(strategy=named, reason="it was asked for")
    require_support(choice.strategy, situation.problem, name)
    if situation.problem.fidelities and not choice.strategy.chooses_fidelity:
        reason = f"{choice.reason}; it evaluates at the target fidelity only"
        return choice.model_copy(update={"reason": reason})
    return choice


def _apply_rules(situation: Situation, options: Mapping[str, Any]) -> Choice:
    ruled_out = {}
    for rule in RULES:
        strategy = get_recipe(rule.recipe).strategy
        if not rule.applies(situation):
            ruled_out[rule.recipe] = f"only if {rule.condition}"
        elif objection := strategy.objection(situation.problem):
            ruled_out[rule.recipe] = objection
        else:
            break
    else:  # none can serve, and the first that applies says best why not
        rule = next(each for each in RULES if each.applies(situation))
        strategy = get_recipe(rule.recipe).strategy
    chosen, reason = strategy.override(rule.options), f"{rule.condition}, and {rule.merit}"
    if situation.problem.cost and isinstance(chosen.acquisition, CostAware):
        chosen = chosen.override({"per_cost": "cooled"})
        reason += "; a cost is declared, so cheap points are favoured, less as the budget runs down"
    if situation.has_borrowed and chosen.acquisition:
        chosen = chosen.override({"model": "multitask"})
        reason += "; results are borrowed, so the model covers their tasks too"
    chosen = chosen.override(options)
    fixed = {option for slot in _AUTO_SLOTS for option in (slot, *type(getattr(chosen, slot)).model_fields)}
    if others := sorted(options.keys() - fixed):
        message = f"auto may change recipe mid-run, so name one to set this, such as {strategy.name!r}"
        raise SpecError(message, (others[0],))
    return Choice(strategy=chosen, reason=reason, ruled_out=ruled_out)
