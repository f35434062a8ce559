"""An Optuna study moved over to bostrat."""

import math

import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.trial import TrialState, create_trial

from bostrat import BostratError, Study
from bostrat.integrations.optuna import from_optuna
from tests.run.helpers import LINE

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
optuna.logging.set_verbosity(optuna.logging.ERROR)

SPACE = {"x": FloatDistribution(0, 1)}


def new_study(**options):
    return optuna.create_study(sampler=optuna.samplers.RandomSampler(0), **options)


def finish(study, state, value=None, curve=()):
    trial = study.ask(SPACE)
    for step, reported in enumerate(curve):
        trial.report(reported, step)
    study.tell(trial, value, state)


@pytest.mark.parametrize("problem", [None, LINE | {"objectives": {"value": "minimize"}}])
def test_each_state_keeps_its_meaning(problem):
    earlier = new_study()
    finish(earlier, TrialState.FAIL)
    finish(earlier, TrialState.COMPLETE, 0.5, [0.9, 0.5])
    finish(earlier, TrialState.PRUNED, curve=[0.1])
    finish(earlier, TrialState.PRUNED)
    finish(earlier, TrialState.FAIL)
    finish(earlier, TrialState.COMPLETE, math.inf, [1])
    earlier.tell(earlier.ask(), state=TrialState.FAIL)
    earlier.ask(SPACE)
    earlier.enqueue_trial({"x": 0.5})
    study = from_optuna(earlier, problem)
    assert [(each.label, each.values, each.execution and each.execution.curve) for each in study.trials] == [
        ("mishap", {}, None),
        ("completed", {"value": 0.5}, ((0, 0.9), (1, 0.5))),
        ("stopped", {}, ((0, 0.1),)),
        ("stopped", {}, None),
        ("failed", {}, None),
        ("failed", {}, None),
    ]
    assert [each.params for each in study.trials] == [each.params for each in earlier.trials[:6]]
    assert (study.best().id, study.budget_used, study.ask()[0].id) == (1, 0, 6)


def test_the_problem_is_worked_out_in_the_users_own_names():
    def objective(trial):
        rate = trial.suggest_float("learning rate", 1e-4, 1, log=True)
        trial.suggest_int("folds", 5, 5)
        layers = (
            trial.suggest_int("layers", 2, 8, step=2)
            if trial.suggest_categorical("net", [None, "mlp"])
            else 0
        )
        trial.set_constraint("too big", layers - 5)
        return rate, layers

    earlier = new_study(directions=["minimize", "maximize"])
    earlier.set_metric_names(["loss", "depth"])
    earlier.optimize(objective, 12)
    study = from_optuna(earlier)
    parameters = {
        "learning rate": {"type": "real", "bounds": [1e-4, 1], "log": True},
        "net": {"type": "categorical", "values": [None, "mlp"]},
        "layers": {"type": "integer", "bounds": [2, 8], "step": 2, "when": {"net": "mlp"}},
        "folds": {"type": "fixed", "value": 5},
    }
    outcomes = {
        "objectives": {"loss": "minimize", "depth": "maximize"},
        "outcome_constraints": ["`too big` <= 0"],
    }
    assert study.problem == Study({"parameters": parameters} | outcomes).problem
    assert [each.params for each in study.trials] == [each.params for each in earlier.trials]
    assert [each.values["too big"] for each in study.trials] == [
        each.values[1] - 5 for each in earlier.trials
    ]


def test_objectives_are_matched_by_name_and_must_point_the_same_way():
    earlier = new_study(directions=["minimize", "maximize"])
    finish(earlier, TrialState.COMPLETE, [1, 2])
    problem = LINE | {"objectives": {"gain": "maximize", "loss": "minimize"}}
    with pytest.raises(BostratError, match="the Optuna study's are"):
        from_optuna(earlier, problem)
    earlier.set_metric_names(["loss", "gain"])
    assert from_optuna(earlier, problem).trials[0].values == {"loss": 1, "gain": 2}


def test_a_second_call_adds_only_what_has_finished_since(tmp_path):
    earlier = new_study()
    running = earlier.ask(SPACE)
    finish(earlier, TrialState.COMPLETE, 1)
    from_optuna(earlier, LINE, record=tmp_path / "r.jsonl")
    earlier.tell(running, 2)
    study = from_optuna(earlier, LINE, record=tmp_path / "r.jsonl")
    assert [each.values["y"] for each in study.trials] == [1, 2]


def test_results_that_do_not_fit_are_named(tmp_path, caplog):
    earlier = new_study()
    earlier.add_trial(create_trial(params={"old": 0}, distributions={"old": SPACE["x"]}, value=1))
    with pytest.raises(BostratError, match=r"trial 0 \(x: .*none does"):
        from_optuna(earlier, LINE, record=tmp_path / "r.jsonl")
    assert list(tmp_path.iterdir()) == []
    finish(earlier, TrialState.COMPLETE, 2)
    assert [each.values for each in from_optuna(earlier, LINE).trials] == [{"y": 2}]
    assert "1 of Optuna's results do not fit the problem, such as trial 0" in caplog.text


@pytest.mark.parametrize(
    ("given", "message"), [("a.db", "expected an optuna.Study"), (new_study(), "problem=")]
)
def test_what_holds_no_trials_is_refused(given, message):
    with pytest.raises(BostratError, match=message):
        from_optuna(given)
