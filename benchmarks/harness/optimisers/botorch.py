"""A hand-written BoTorch loop."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from botorch.acquisition import AcquisitionFunction, LogExpectedImprovement, qLogNoisyExpectedImprovement
from botorch.acquisition.multi_objective import logei
from botorch.acquisition.multi_objective.objective import IdentityMCMultiOutputObjective
from botorch.acquisition.objective import GenericMCObjective
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf, optimize_acqf_discrete
from botorch.sampling import SobolQMCNormalSampler
from gpytorch.mlls import ExactMarginalLogLikelihood
from torch import Tensor

from benchmarks.harness.optimisers.sobol import Sobol
from benchmarks.harness.tasks import Params, Result, Task


class BoTorch(Sobol):
    """The loop of BoTorch's tutorials: a fresh `SingleTaskGP` and a log-improvement search at each step.

    It enumerates a table's rows. Elsewhere it relaxes integers and one-hot categories, and rounds.
    """

    package = "botorch"
    INITIAL_POINTS = 10
    SEARCH: ClassVar = {"num_restarts": 10, "raw_samples": 512, "options": {"maxiter": 200}}

    def __init__(self, task: Task, seed: int, *, budget: int | None = None, batch_size: int = 1) -> None:
        require_hypervolume_kernel(task)
        super().__init__(task, seed)
        self._used_model = True

    def add(self, results: Sequence[Result]) -> None:
        self._results += results

    def recommend(self) -> Params:
        if len(self._results) < self.INITIAL_POINTS:
            return super().recommend()
        model, X, _ = self._fit()
        return self._results[model.posterior(X).mean.argmax()][0]

    def drop(self, trial: int) -> None:
        del self._pending[trial]

    def used_model(self) -> bool:
        return self._used_model

    def _propose(self, n: int) -> list[Params]:
        task = self._task
        if len(self._results) < self.INITIAL_POINTS:
            self._used_model = False
            return super()._propose(n)
        if task.candidates:
            choices = task.encode(self._untried)
            X, _ = optimize_acqf_discrete(self._acquisition(n), q=n, choices=choices)
            return [self._untried[i] for i in torch.cdist(X, choices).argmin(dim=1)]
        cube = torch.tensor([[0.0], [1.0]], dtype=torch.float64).repeat(1, task.width)
        X, _ = optimize_acqf(self._acquisition(n), cube, q=n, sequential=True, **self.SEARCH)
        return task.decode(X)

    def _fit(self) -> tuple[SingleTaskGP, Tensor, Tensor]:
        task = self._task
        X = task.encode(params for params, _ in self._results)
        Y = X.new_tensor([[outcomes[name] for name in task.outcomes] for _, outcomes in self._results])
        Y[:, : len(task.objectives)] *= -1  # BoTorch maximises
        model = SingleTaskGP(X, Y)
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        return model, X, Y

    def _acquisition(self, n: int) -> AcquisitionFunction:
        task, m = self._task, len(self._task.objectives)
        model, X, Y = self._fit()
        if n == 1 and len(task.outcomes) == 1 and not self._pending and not task.noise:
            return LogExpectedImprovement(model, best_f=Y.max())

        # BoTorch smooths constraints for values of order one; on a larger scale its search crawls.
        scale = Y.std(dim=0)
        constraints = [lambda Z, i=i: Z[..., i] / scale[i] for i in range(m, len(task.outcomes))]
        settings = {
            "X_baseline": X,
            "X_pending": task.encode(self._pending.values()) if self._pending else None,
            "constraints": constraints or None,
            "sampler": SobolQMCNormalSampler(torch.Size([128])),
            "prune_baseline": True,
        }
        if m == 1:
            first = GenericMCObjective(lambda Z, X=None: Z[..., 0])
            return qLogNoisyExpectedImprovement(model, objective=first, **settings)
        return logei.qLogNoisyExpectedHypervolumeImprovement(
            model,
            ref_point=[-value for value in task.reference],
            objective=IdentityMCMultiOutputObjective(outcomes=list(range(m))),
            **settings,
        )


def require_hypervolume_kernel(task: Task) -> None:
    """Compile BoTorch's kernel ahead of any timing, and refuse to run a peer on the slower fallback."""
    if len(task.objectives) > 1:
        logei._try_load_fused_kernel()
        if logei._C is None:
            raise ImportError("BoTorch could not build its hypervolume kernel: install a C++ compiler.")
