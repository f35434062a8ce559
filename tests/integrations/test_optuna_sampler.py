"""The Optuna sampler: Optuna's own contract, then what that leaves out."""

import math
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import optuna
import pytest
import torch
from optuna.distributions import CategoricalDistribution, FloatDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.testing import pytest_samplers
from optuna.trial import TrialState, create_trial
from scipy.spatial.distance import pdist

import bostrat
from bostrat.engine.propose import Proposal
from bostrat.integrations.optuna import BostratSampler, apart
from bostrat.integrations.optuna.suggestions import Suggestion
from bostrat.problem.trials import Recheck
from bostrat.study.client import EngineClient

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
optuna.logging.set_verbosity(optuna.logging.ERROR)

UNIT = FloatDistribution(0, 1)
SQUARE = {"x": UNIT, "y": UNIT}


@pytest.mark.slow
class TestOptunasContract(
    pytest_samplers.BasicSamplerTestCase,
    pytest_samplers.RelativeSamplerTestCase,
    pytest_samplers.MultiObjectiveSamplerTestCase,
):
    @pytest.fixture
    def sampler(self):
        return lambda: BostratSampler(seed=0)


def new_study(*, recipe="auto", seed=0, **options):
    return optuna.create_study(sampler=BostratSampler(recipe=recipe, seed=seed), **options)


def run(objective, trials, **options):
    study = new_study(**options)
    study.optimize(objective, trials, catch=ArithmeticError)
    return study


def depth(x, y):
    return (x - 0.3) ** 2 + (y - 0.8) ** 2


def bowl(trial):
    return depth(trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1))


def with_results(study, function=depth, count=12):
    points = np.random.default_rng(0).random((count, 2)).tolist()
    study.add_trials(
        create_trial(params={"x": x, "y": y}, distributions=SQUARE, value=function(x, y)) for x, y in points
    )
    return study


def settings(trials):
    return [tuple(trial.params.values()) for trial in trials]


@pytest.fixture
def asks(monkeypatch):
    """Each snapshot that reaches the engine."""
    snapshots, ask = [], apart.ask
    monkeypatch.setattr(apart, "ask", lambda engine: snapshots.append(engine.job) or ask(engine))
    return snapshots


def statuses(snapshot):
    return [trial.status for trial in snapshot.trials]


@pytest.mark.parametrize(("recipe", "direction"), [("auto", "minimize"), ("ucb", "maximize")])
def test_it_suggests_what_bostrats_own_loop_does(recipe, direction):
    """So it has the same design, warm starts and seeds."""
    unit = {"type": "real", "bounds": [0, 1]}
    problem = {"parameters": {"x": unit, "y": unit}, "objectives": {"f": direction}}
    own = bostrat.Study(problem, recipe, seed=3)
    for _ in range(10):
        (trial,) = own.ask()
        own.tell(trial, depth(**trial.params))
    assert settings(run(bowl, 10, recipe=recipe, seed=3, direction=direction).trials) == settings(own.trials)


def test_a_pickled_study_goes_on_as_the_original_does():
    study = run(bowl, 7)
    copy = pickle.loads(pickle.dumps(study))
    for each in (study, copy):
        each.optimize(bowl, 2)
    assert settings(copy.trials) == settings(study.trials)


@pytest.mark.parametrize("recipe", ["sobol", {"name": "rembo", "embedding": {"dimensions": 1}}])
def test_the_design_and_the_embedding_outlast_reseeding(recipe):
    study = new_study(recipe=recipe)
    for _ in range(4):
        study.sampler.reseed_rng()  # as Optuna does before each trial under n_jobs
        study.optimize(bowl, 1)
    assert settings(study.trials) == settings(run(bowl, 4, recipe=recipe).trials)


def test_processes_without_a_seed_share_the_one_drawn_for_their_study(asks):
    storage = optuna.storages.InMemoryStorage()
    for name in ("one", "one", "another"):
        study = new_study(recipe="sobol", seed=None, study_name=name, storage=storage, load_if_exists=True)
        with_results(study, count=1).optimize(bowl, 1)
    first, second, other = (snapshot.study_seed for snapshot in asks)
    assert first == second != other


def test_a_repeat_is_suggested_and_the_engine_learns_that_it_was_one(asks, monkeypatch):
    study = with_results(new_study(recipe="sobol"), count=3)
    with monkeypatch.context() as patch:
        patch.setattr(
            EngineClient, "propose", lambda *_: Proposal([], [], {}, [], [Recheck(1, "to be sure")])
        )
        study.optimize(bowl, 1)
    study.optimize(bowl, 1)
    assert study.trials[3].params == study.trials[1].params
    assert [(each.repeat_of, each.why) for each in asks[-1].trials] == [(None, None)] * 3 + [
        (1, "to be sure")
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"recipe": "tubro"}, "did you mean 'turbo'"), ({"seed": -1}, "seed"), ({"device": "gpu"}, "device")],
)
def test_a_mistake_shows_before_any_trial(options, message):
    with pytest.raises(bostrat.BostratError, match=message):
        BostratSampler(**options)


def test_a_recipe_that_cannot_serve_the_study_is_refused():
    with pytest.raises(bostrat.BostratError, match="cannot handle several objectives"):
        run(lambda trial: (bowl(trial), 1.0), 2, recipe="turbo", directions=["minimize"] * 2)


def test_without_optuna_the_import_names_the_extra():
    script = "import sys; sys.modules['optuna'] = None; import bostrat.integrations.optuna"
    assert (
        "[optuna] extra"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )


# Outcomes


def test_several_objectives_follow_their_own_directions():
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        return x + (y - 0.2) ** 2, math.sqrt(x) - (y - 0.2) ** 2

    late = run(objective, 14, directions=["minimize", "maximize"]).trials[-5:]
    assert np.median([abs(trial.params["y"] - 0.2) for trial in late]) < 0.08
    assert np.ptp([trial.params["x"] for trial in late]) > 0.2


@pytest.mark.parametrize("by_function", [False, True])
def test_the_optimum_is_found_on_a_constraint(by_function):
    def objective(trial):
        value = bowl(trial)
        if not by_function:
            trial.set_constraint("any `name` <= at all", 0.6 - trial.params["x"])
        return value

    function = (lambda trial: [0.6 - trial.params["x"]]) if by_function else None
    study = optuna.create_study(sampler=BostratSampler(seed=0, constraints_func=function))
    study.optimize(objective, 14)
    assert study.best_params["x"] >= 0.6 and study.best_value < 0.095


def test_an_unset_constraint_is_met_unless_it_was_not_yet_in_use(asks):
    study = new_study(recipe="sobol")
    for limit in (None, 2.0, None, -math.inf, math.inf, None):
        trial = study.ask(SQUARE)
        if limit is not None:
            trial.set_constraint("c", limit)
        study.tell(trial, 1.0)
    assert [trial.values.get("c0") for trial in asks[-1].trials] == [None, 2, -2, -2, None]
    assert statuses(asks[-1]) == ["completed"] * 4 + ["failed"]


@pytest.mark.parametrize(("direction", "best"), [("minimize", 1), ("maximize", 3)])
def test_an_infinite_value_is_a_failure_or_else_the_best_so_far(asks, direction, best):
    study, worst = new_study(recipe="sobol", direction=direction), math.inf * (2 - best)
    for value in (1, 3, -worst, worst, 0):
        study.tell(study.ask(SQUARE), value)
    assert [trial.values.get("f0") for trial in asks[-1].trials] == [1, 3, best, None]
    assert statuses(asks[-1])[-1] == "failed"


def test_a_failure_counts_at_its_whole_suggestion_even_if_it_stopped_asking(asks):
    study = with_results(new_study(recipe="sobol"), count=2)
    trial = study.ask()
    trial.suggest_float("x", 0, 1)
    study.tell(trial, state=TrialState.FAIL)
    study.ask(SQUARE)
    assert statuses(asks[-1]) == ["completed", "completed", "failed"]
    assert settings(asks[-1].trials[-1:]) == [(trial.params["x"], trial.relative_params["y"])]


def test_a_broken_script_and_a_lost_worker_teach_nothing(asks):
    study = new_study(recipe="sobol")
    for value in (None, None, 1.0, None, None):
        study.tell(study.ask(SQUARE), value, TrialState.COMPLETE if value else TrialState.FAIL)
    optuna.storages.RetryHeartbeatStaleTrialCallback()(study, study.trials[-1])
    retry = study.ask(SQUARE)
    study.ask(SQUARE)
    assert retry.params == study.trials[4].params
    assert statuses(asks[-1]) == ["completed", "failed", "pending"]


def test_pruned_trials_of_every_bracket_reach_the_model_with_their_curves(asks):
    def objective(trial):
        value = bowl(trial)
        for step in range(1, 10):
            trial.report(value + 1 / step, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return value + 1 / 9

    study = run(objective, 16, study_name="brackets", pruner=optuna.pruners.HyperbandPruner(1, 9))
    pruned = study.get_trials(states=[TrialState.PRUNED])
    assert len(asks[-1].trials) == 15 and len(pruned) > 1
    stopped = asks[-1].trials[pruned[0].number]
    assert (stopped.status, dict(stopped.execution.curve)) == ("stopped", pruned[0].intermediate_values)
    assert study.best_value < 1 / 9 + 0.01


# Spaces


def test_any_name_choice_and_range_will_do():
    choices = [None, math.nan, 1, True, "", "a", math.inf]

    def objective(trial):
        trial.suggest_categorical("", choices)
        trial.suggest_int("status", 0, 2**62)
        trial.suggest_float("f0", 1, 1)
        trial.suggest_float("x1", 0.1, 1.0, step=0.3)
        return math.log(trial.suggest_int("id", 1, 10**6, log=True))

    study = run(objective, 12)
    assert all(
        trial.params.keys() - {"f0"} == trial.system_attrs["bostrat:suggestion"]["point"].keys()
        for trial in study.trials[1:]
    )
    assert all(type(trial.params["status"]) is int for trial in study.trials)
    assert study.best_params["id"] < 10


def test_a_finite_space_is_covered_before_anything_is_repeated():
    def objective(trial):
        if trial.suggest_categorical("kind", ["plain", "sized"]) == "plain":
            return 0.5
        return abs(trial.suggest_int("size", 0, 5) - 4)

    tried = settings(run(objective, 10).trials)
    assert len(set(tried[:7])) == 7 and len(tried) == 10


def test_conditional_parameters_are_modelled_where_they_apply(asks):
    def objective(trial):
        if trial.suggest_categorical("optimiser", ["adam", "sgd"]) == "adam":
            return 0.2 + trial.suggest_float("beta", 0, 1)
        layers = trial.suggest_int("layers", 1, 2)
        return 0.1 * (2 - layers) + sum(
            (trial.suggest_float(f"w{at}", 0, 1) - 0.7) ** 2 for at in range(layers)
        )

    study = run(objective, 25)
    assert study.best_value < 0.005
    assert [len(trial.params) for trial in asks[-1].trials] == [
        len(trial.params) for trial in study.trials[:-1]
    ]


def test_a_parameter_switched_by_a_real_is_still_optimised():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return (x - 0.7) ** 2 + ((trial.suggest_float("y", 0, 1) - 0.2) ** 2 if x > 0.4 else 0.1)

    assert run(objective, 18).best_value < 0.005


def test_a_range_may_depend_on_another_parameter():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return depth(x, trial.suggest_float("y", 0, x))

    study = run(objective, 18)
    assert all(trial.params["y"] <= trial.params["x"] for trial in study.trials)
    assert study.best_value < 0.135


def test_a_changed_script_keeps_the_old_results_and_searches_the_new_space(asks):
    def changed(trial):
        return depth(trial.suggest_float("x", 0.5, 2), 0.8) + (trial.suggest_float("z", 0, 1) - 0.2) ** 2

    study = with_results(new_study())
    study.optimize(changed, 14)
    assert min(trial.value for trial in study.trials[12:]) < 0.045
    assert [each.bounds for each in asks[-1].problem.parameters.values()] == [(0.5, 2), (0, 1)]
    assert statuses(asks[-1]).count("completed") == 25


@pytest.mark.parametrize("way", ["enqueued", "partial sampler", "single value"])
def test_the_other_parameters_suit_a_fixed_one(way):
    def valley(x, y):
        return (x - y) ** 2 + x

    study = with_results(new_study(), valley, 20)
    if way == "partial sampler":
        study.sampler = optuna.samplers.PartialFixedSampler({"x": 0.7}, study.sampler)
    for _ in range(3):
        if way == "enqueued":
            study.enqueue_trial({"x": 0.7})
        trial = study.ask({**SQUARE, "x": FloatDistribution(0.7, 0.7)} if way == "single value" else SQUARE)
        study.tell(trial, valley(**trial.params))
    assert trial.params == pytest.approx({"x": 0.7, "y": 0.7}, abs=0.06)


def test_the_other_parameters_suit_an_enqueued_category():
    space = {"kind": CategoricalDistribution(["a", "b"]), "x": UNIT}
    study = new_study()
    for kind, best, floor in (("a", 0.1, 0), ("b", 0.7, 1)):
        for x in (0, 0.2, 0.4, 0.6, 0.8, 1):
            value = floor + (x - best) ** 2
            study.add_trial(create_trial(params={"kind": kind, "x": x}, distributions=space, value=value))
    study.enqueue_trial({"kind": "b"})
    assert study.ask(space).params["x"] == pytest.approx(0.7, abs=0.05)


# Parallel trials


def test_enqueued_trials_and_unstored_suggestions_are_pending_to_other_workers(asks, tmp_path):
    url = f"sqlite:///{tmp_path / 'study.db'}"
    study = with_results(new_study(study_name="s", storage=url), count=5)
    half_asked = study.ask()
    half_asked.suggest_float("x", 0, 1)
    other = optuna.load_study(study_name="s", storage=url, sampler=BostratSampler(seed=0))
    trial = other.ask()
    study.enqueue_trial({"x": 0.25, "y": 0.75})
    bowl(trial)
    bowl(half_asked)
    pending = [each for each in asks[-1].trials if each.status == "pending"]
    assert settings(pending) == [*settings([half_asked]), (0.25, 0.75)]


@pytest.mark.parametrize("results", [1, 6])
def test_workers_that_suggest_at_the_same_moment_do_not_clash(asks, monkeypatch, tmp_path, results):
    def worker():
        storage = JournalStorage(JournalFileBackend(str(tmp_path / "study.log")))
        return new_study(study_name="s", storage=storage, load_if_exists=True)

    study, ask = with_results(worker(), count=results), apart.ask

    def overtaken(engine):
        """Another process, with the same seed and results, publishes the same point first."""
        monkeypatch.setattr(apart, "ask", ask)
        answer, rival = ask(engine), worker()
        point = dict(zip(SQUARE, answer.params.values(), strict=True))
        Suggestion(point).publish(rival, rival.ask())
        return answer

    monkeypatch.setattr(apart, "ask", overtaken)
    trial = study.ask(SQUARE)
    assert math.dist(trial.params.values(), Suggestion.of(study.trials[-1]).point.values()) > 0.01
    assert [snapshot.study_seed for snapshot in asks] == [0, 0]


def test_threads_get_distinct_points_and_keep_their_own_torch_settings():
    study, together, dtypes = with_results(new_study(), count=6), threading.Barrier(3, timeout=120), set()

    def objective(trial):
        value = bowl(trial)
        together.wait()
        return value

    with ThreadPoolExecutor(1) as pool:
        finished = pool.submit(study.optimize, objective, 3, n_jobs=3)
        while not wait([finished], timeout=0.001).done:
            dtypes.add(torch.get_default_dtype())
    finished.result()
    assert dtypes == {torch.float32}
    assert pdist(settings(study.trials[6:])).min() > 1e-3
