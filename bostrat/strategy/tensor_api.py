"""Strategies on tensors, by BoTorch's conventions. See docs/tensors.md."""

from typing import Any

lazy from botorch.acquisition import AcquisitionFunction
lazy from botorch.models.model import Model
lazy from torch import Tensor

from bostrat.spec import Spec
lazy from bostrat.engine import exposed, tensors
lazy from bostrat.strategy.auto import Choice, Situation


class TensorAPI(Spec):
    """What a strategy does with tensors. Everything is in the caller's units, and `Y` is maximised."""

    def propose(
        self,
        X: Tensor,
        Y: Tensor,
        bounds: Tensor,
        q: int = 1,
        state: dict[str, Any] | None = None,
        seed: int = 0,
        **more: Any,
    ) -> tuple[Tensor, dict[str, Any]]:
        """The next points to evaluate, `q × d`, and the state to pass to the next call.

        Args:
            X: `n × d` points that have been evaluated, in any order.
            Y: `n × m` results, a column per objective. A row with NaN is a failed evaluation.
            bounds: `2 × d` lower and upper bounds.
            q: How many points to propose.
            state: What the last call returned. It is plain JSON data.
            seed: The same seed, tensors and state give the same points.
            **more: Any of the following.

        Keyword Args:
            Yvar: `n × m` noise variances, if they are known.
            X_pending: `p × d` points that are still being evaluated.
            C: `n × k` values of outcome constraints, which hold at 0 or below.
            Cvar: Their noise variances, if they are known.
            ref_point: The worst value of each objective that is of interest.
            target_fidelities: For each column that is a fidelity, the value that counts.
            cost: A formula in `x0`, `x1` and so on, or the `n` costs that were measured.
            constraints: Formulas in `x0`, `x1` and so on that every point must meet.
            budget: How many points will be proposed in all.
            threads: How many torch may use. It is 1 by default.
        """
        return tensors.propose(
            self, tensors.TensorProblem.of(X, Y, bounds, more | {"state": state, "seed": seed}), q
        )

    def fit(self, X: Tensor, Y: Tensor, bounds: Tensor, **more: Any) -> Model:
        """The fitted BoTorch model, with an output for each column of `Y` and then of `C`.

        The arguments are those of `propose`. No outcome is warped, so that the posterior is Gaussian.
        """
        return exposed.fitted_model(tensors.TensorProblem.of(X, Y, bounds, more).job(self))

    def acquisition_function(self, X: Tensor, Y: Tensor, bounds: Tensor, **more: Any) -> AcquisitionFunction:
        """The BoTorch acquisition function over the whole space, with feasibility, failures and cost in it.

        The arguments are those of `propose`.
        """
        return exposed.StrategyAcquisition(tensors.TensorProblem.of(X, Y, bounds, more).job(self))

    def choose(self, situation: Situation) -> Choice:
        """The strategy that is to run in this `situation`, and why."""
        raise NotImplementedError
