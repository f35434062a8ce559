"""A model."""

from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from gpytorch.kernels import RQKernel
from gpytorch.mlls import ExactMarginalLogLikelihood
from gpytorch.priors import LogNormalPrior

from bostrat import parts


class RationalQuadraticGP(parts.PerOutcomeModel):
    """A GP whose kernel is a mixture of many lengthscales."""

    def train_outcome(self, data: parts.Dataset, step: parts.Step) -> SingleTaskGP:
        kernel = RQKernel(ard_num_dims=data.X.shape[1], lengthscale_prior=LogNormalPrior(0.0, 1.0))
        model = SingleTaskGP(data.X, data.Y, data.Yvar, covar_module=kernel)
        likelihood = ExactMarginalLogLikelihood(model.likelihood, model)
        fit_gpytorch_mll(likelihood, optimizer_kwargs={"options": {"maxiter": self.fit_iterations}})
        return model
