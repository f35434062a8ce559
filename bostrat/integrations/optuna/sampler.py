"""The sampler: Optuna's protocol, answered from the trials in its storage."""

import os
import secrets
import threading
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState
from pydantic import Field

from bostrat.engine.job import Job
from bostrat.errors import logger
from bostrat.integrations.optuna import apart, private
from bostrat.integrations.optuna.axes import Axis, Point
from bostrat.integrations.optuna.space import SearchSpace, decided
from bostrat.integrations.optuna.suggestions import Suggestion
from bostrat.integrations.optuna.translation import Translation
from bostrat.problem import Categorical
from bostrat.spec import Spec, Whole, located
from bostrat.strategy import Compute, Request, Situation, Strategy, choose, get_recipe, normalise
from bostrat.strategy.design import SpaceFilling
from bostrat.study.client import EngineClient

_LOCKS: dict[int, threading.Lock] = {}
"""Threads suggest one at a time, each knowing what the last one chose. Each process has a lock of its own, as
a forked child lacks the thread that may have held its parent's."""
_CLASH = 0.05
"""Suggestions made at the same moment clash if no setting differs by this share of its range."""
_ATTEMPTS = 8
_SEED_KEY = "bostrat:seed"


class _Options(Spec):
    seed: Whole | None = Field(None, ge=0)


class BostratSampler(BaseSampler):
    """An Optuna sampler that suggests trials with bostrat's engine. See docs/optuna.md.

    Args:
        recipe: The name of a recipe, that name with options, or a `Strategy`.
        seed: The seed of every random choice. By default one is drawn, and kept with the Optuna study.
        constraints_func: A function that gives a trial's constraint values, as for Optuna's own samplers.
            Constraints that are set by `trial.set_constraint` need none.
        threads: How many threads the model may use.
        device: Where the model runs: `cpu`, `cuda` or `cuda:N`.
    """

    def __init__(
        self,
        *,
        recipe: Request = "auto",
        seed: int | None = None,
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
        threads: int = 1,
        device: str = "cpu",
    ) -> None:
        self._recipe = recipe
        self._starts_at_centre = _before_any_problem(recipe).design.centre
        self._seed = _Options(seed=seed).seed
        self._constraints_func = constraints_func
        self._compute = Compute(threads=threads, device=device)
        self._states: dict[tuple[Any, ...], dict[str, Any]] = {}
        """The engine's warm starts and trust regions, for each study and shape of model."""
        self._inferred: dict[tuple[str, int], SearchSpace] = {}
        """The spaces that Optuna has been told of, until it asks for a point in them."""

    def reseed_rng(self) -> None:
        """Do nothing, as each trial draws from its own number, and the design must last for the study."""

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        """Return the parameters to suggest together, as the other trials show them.

        Args:
            study: The study that the sampler belongs to.
            trial: The trial that is being suggested.
        """
        space = self._inferred[study.study_name, trial.number] = SearchSpace.of(_others(study, trial))
        return {name: axis.distribution for name, axis in space.axes.items() if name not in space.pinned}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        """Return a value for each of these parameters that is switched on.

        Args:
            study: The study that the sampler belongs to.
            trial: The trial that is being suggested.
            search_space: The distributions by name, usually from `infer_relative_search_space`.
        """
        inferred = self._inferred.pop((study.study_name, trial.number), None)
        if not search_space:
            return {}
        space = (inferred or SearchSpace.of(_others(study, trial))).offering(search_space)
        # What is not asked for is fixed, as by `PartialFixedSampler`, presumably at its last value.
        withheld = {name: value for name, value in space.latest.items() if name not in search_space}
        point = self._suggest(study, trial, space, space.read(withheld | decided(trial)))
        return {name: space.axes[name].external(point[name]) for name in search_space if name in point}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        """Return the best value, given the rest, of a parameter that the suggestion lacks or misses.

        The suggestion misses a parameter if its value lies outside the range that is asked for.

        Args:
            study: The study that the sampler belongs to.
            trial: The trial that is being suggested.
            param_name: The name of the parameter.
            param_distribution: The range or choices that the objective asks for.
        """
        if param_distribution.single():
            return private.single_value(param_distribution)
        axis, others = Axis(param_name, param_distribution), _others(study, trial)
        if not any(param_name in other.params for other in others if other.state == TrialState.COMPLETE):
            return axis.external(self._first_value(axis, study, trial))
        earlier = Suggestion.of(trial)
        offered = earlier.point.get(param_name)
        if offered is not None and private.contains(param_distribution, offered):
            return axis.external(offered)
        space = SearchSpace.of(others).offering({param_name: param_distribution}).unconditional(param_name)
        held = {name: value for name, value in space.known(trial).items() if name != param_name}
        refused = earlier.refused or (None if offered is None else earlier.point)
        return axis.external(self._suggest(study, trial, space, held, refused)[param_name])

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        """Store the trial's constraint values, if there is a `constraints_func`.

        Args:
            study: The study that the sampler belongs to.
            trial: The trial that has ended.
            state: How it ended.
            values: Its objective values, if it has any.
        """
        if self._constraints_func is not None:
            private.process_constraints(self._constraints_func, study, trial, state)

    def _seed_of(self, study: Study) -> int:
        """A drawn seed is kept with the study, so that every process has the same design and embedding."""
        if self._seed is not None:
            return self._seed
        return int(private.setdefault_study_attr(study, _SEED_KEY, secrets.randbits(32)))

    def _first_value(self, axis: Axis, study: Study, trial: FrozenTrial) -> float:
        """For a parameter without results, which may be the first of a space that is not yet known."""
        if trial.number == 0 and self._starts_at_centre and not isinstance(axis.parameter, Categorical):
            return axis.middle
        entropy = [self._seed_of(study), trial.number, zlib.crc32(ascii(axis.name).encode())]
        rng = np.random.default_rng(entropy)
        value: float = axis.parameter.decode(axis.parameter.at(rng.random(1)))[0]
        return value

    def _suggest(
        self, study: Study, trial: FrozenTrial, space: SearchSpace, held: Point, refused: Point | None = None
    ) -> Point:
        """Publish a suggestion, and replace it if another process has meanwhile published the like.

        Each process looks after it writes, so of two that clash at least one notices.
        """
        if held.keys() >= space.axes.keys():
            return held
        with _LOCKS.setdefault(os.getpid(), threading.Lock()):
            known = Translation(space, held, study.directions, _others(study, trial))
            strategy = choose(self._recipe, Situation(known.problem, 1, known.trials)).strategy
            for _ in range(_ATTEMPTS):
                suggestion = replace(self._propose(study, trial, known, strategy), refused=refused)
                suggestion.publish(study, trial)
                if not _clashes(suggestion.point, known, now := _others(study, trial)):
                    break
                known = Translation(space, held, study.directions, now)
                # The two processes would otherwise step through the one design together.
                design = SpaceFilling(
                    name="random", initial=strategy.design.initial, centre=strategy.design.centre
                )
                strategy = strategy.model_copy(update={"design": design})
        return suggestion.point

    def _propose(
        self, study: Study, trial: FrozenTrial, known: Translation, strategy: Strategy
    ) -> Suggestion:
        problem, seed = known.problem, self._seed_of(study)
        shape = (study.study_name, tuple(known.space.axes), problem.space.width, problem.measured)
        # Optuna wants a value even when a finite space has none left, so the best is then tried again.
        for asked in (problem, problem.model_copy(update={"repeats": True})):
            job = Job(
                asked, strategy, known.trials, self._states.get(shape, {}), seed, trial.number, self._compute
            )
            answer = apart.ask(EngineClient(job, trusted=True))
            if answer.params is not None:
                break
        assert answer.params is not None
        self._states[shape] = answer.state
        for note in answer.fallbacks:
            logger.warning("%s", note)
        return Suggestion(known.point(answer.params), list(answer.tag), why=answer.why)


def _before_any_problem(recipe: Request) -> Strategy:
    """As much of the strategy as the request settles, so that a mistake shows before the first trial."""
    if isinstance(recipe, Strategy):
        return recipe
    options = normalise(recipe)
    name = str(options.pop("name"))
    with located("recipe"):
        return (Strategy() if name == "auto" else get_recipe(name).strategy).override(options)


def _others(study: Study, trial: FrozenTrial) -> list[FrozenTrial]:
    return [other for other in private.all_trials(study) if other.number != trial.number]


def _clashes(point: Point, known: Translation, now: Sequence[FrozenTrial]) -> bool:
    """Whether `point` is near one that was not known when it was chosen."""
    before = {other.number: other for other in known.others}
    news = [
        published
        for other in now
        if (seen := before.get(other.number)) is None or not seen.state.is_finished()
        if (published := Suggestion.of(other).point)
        and (seen is None or published != Suggestion.of(seen).point)
    ]
    X = known.encode([point, *news])
    return bool((np.abs(X[1:] - X[0]) < _CLASH).all(axis=1).any())
