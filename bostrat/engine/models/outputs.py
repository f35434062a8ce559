"""The strategy's model of each objective and outcome constraint, with all that is declared of them."""

from dataclasses import replace

import torch

from bostrat.engine.models.censoring import uncensored
from bostrat.engine.models.composite import Composite
from bostrat.engine.models.dense.kernel import Hyperparameters
from bostrat.engine.models.fitted import FittedModel
from bostrat.engine.step import Step
from bostrat.engine.training import TrainingData, formula_inputs, formula_outputs


def fit_outputs(step: Step, data: TrainingData) -> FittedModel:
    """A formula's own fit lends only its lengthscales and its transform. Its values are worked out."""
    outcomes = [uncensored(step, data.X, each, f"{data.key} {at}") for at, each in enumerate(data.outcomes)]
    fitted = step.strategy.model.train(replace(data, outcomes=outcomes), step)
    if not (formulas := formula_outputs(step.problem)):
        return fitted
    names = formula_inputs(step.problem)
    count = len(outcomes) - len(names)
    model = Composite(
        fitted.model,
        {at: (formula, fitted.transforms[at]) for at, formula in formulas.items()},
        dict(zip(names, fitted.transforms[count:], strict=True)),
        step,
    )
    with torch.no_grad():
        values = model.outputs_at(step.tensor(data.X), fitted.values)
    kernel = Hyperparameters(*(each[:count] for each in vars(fitted.kernel).values()))
    return FittedModel(model, fitted.transforms[:count], kernel, values)
