"""Models: from results to a posterior."""

from functools import cached_property
from typing import ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, model_validator
lazy from botorch.models.model import Model as BoTorchModel

from bostrat.errors import SpecError, remedy
from bostrat.problem import Problem
from bostrat.problem.expression import Expression
from bostrat.spec import Spec, located
from bostrat.strategy.kernel_grammar import factors_of, parse_kernel
from bostrat.strategy.part import Part, Plugin, Trait
lazy from bostrat.engine import external
lazy from bostrat.engine.models import botorch_models, forest, kernel_gp, mixture, multitask, per_outcome
lazy from bostrat.engine.models.fitted import FittedModel, fit_default
lazy from bostrat.engine.models.per_outcome import Dataset
lazy from bostrat.engine.step import Step
lazy from bostrat.engine.training import TrainingData

_MAX_KERNELS = 100


class GPPrior(Spec):
    """The prior of the default GP. Each pair is a log-normal's median, and the variance of its logarithm.

    Args:
        common_variance: That of the log lengthscales' common level, about one that grows as √dimensions.
        own_variance: The squared scale of the Student-t by which each strays from that level.
        own_degrees: Its degrees of freedom.
        short_precision: The further penalty on a log lengthscale below the usual level.
        task_lengthscale: The median lengthscale between tasks. At 1.5 their trends correlate by 0.8.
        lengthscale_ratio: How many times shorter the detail's lengthscales are than the trend's.
        detail_share: The detail's variance, as a share of the trend's.
        outputscale: The trend's variance.
        noise: The noise variance, where it is inferred.
    """

    common_variance: PositiveFloat = 2.0
    own_variance: PositiveFloat = 0.5
    own_degrees: PositiveFloat = 3.0
    short_precision: float = Field(4.0, ge=0)
    task_lengthscale: PositiveFloat = 1.5
    lengthscale_ratio: tuple[PositiveFloat, PositiveFloat] = (2.2, 1.0)
    detail_share: tuple[PositiveFloat, PositiveFloat] = (0.05, 4.0)
    outputscale: tuple[PositiveFloat, PositiveFloat] = (1.0, 4.0)
    noise: tuple[PositiveFloat, PositiveFloat] = (0.01, 9.0)


class Model(Part):
    """The base of the slot `model`. To bring a BoTorch model, subclass `PerOutcomeModel`.

    Args:
        warp: Choose a transform for each outcome; "power" takes that of Yeo and Johnson (2000).
        curve_points: How many points of each learning curve count as results at lower fidelities.
        noise_floor: The least noise variance, as a share of the outcome's variance.
        cold_every: Fits start from the last hyperparameters, which can stick, so one in this many also
            starts afresh.
        cold_growth: So does one whose data has grown by this factor since then.
        fit_iterations: The most steps of a fit.
        fit_rows: The most results that hyperparameters are fitted on.
        max_rows: The most results that the model is conditioned on.
        gp_prior: That of the default GP, which also models costs and failures, and makes what users see.

    Attributes:
        doubts_results: Whether a result may be wrong even where the rest show no noise.
        borrows: Whether it uses the results of related tasks.
    """

    draws_globally = True
    doubts_results: ClassVar[bool] = False
    borrows: ClassVar[bool] = False

    warp: bool | Literal["power"] = True
    curve_points: int = Field(0, ge=0, le=10)
    noise_floor: float = Field(1e-8, ge=1e-12, lt=1)
    cold_every: int = Field(5, ge=1)
    cold_growth: float = Field(1.15, ge=1)
    fit_iterations: int = Field(50, ge=1)
    fit_rows: int = Field(300, ge=10)
    max_rows: int = Field(1000, ge=10)
    gp_prior: GPPrior = Field(default_factory=GPPrior)

    def train(self, data: TrainingData, step: Step) -> FittedModel:
        """Return one model of all the outcomes, with the transforms on which it sees them.

        Args:
            data: The results, with the inputs in the unit cube and the outcomes in their own units.
            step: The ask in progress.
        """
        raise NotImplementedError(f"{self.label} must define train")


class PerOutcomeModel(Model):
    """A model that is fitted to one outcome at a time. If a fit fails, the default GP stands in."""

    def train(self, data: TrainingData, step: Step) -> FittedModel:
        return per_outcome.fit(self, data, step)

    def train_outcome(self, data: Dataset, step: Step) -> BoTorchModel:
        """Return a fitted BoTorch model whose posterior is Gaussian.

        Args:
            data: One outcome's tensors, transformed and standardised.
            step: The ask in progress.
        """
        raise NotImplementedError(f"{self.label} must define train_outcome")


class GaussianProcess(Model):
    """The default: an exact GP whose kernel is a smooth trend plus finer detail."""

    draws_globally = False

    name: Literal["gp"] = "gp"

    def train(self, data: TrainingData, step: Step) -> FittedModel:
        return fit_default(self, data, step)


class JointGP(Model):
    """One GP with correlations between the outcomes, by intrinsic coregionalisation (Bonilla et al. 2008)."""

    name: Literal["joint"] = "joint"
    max_rows: int = Field(300, ge=10)

    def train(self, data: TrainingData, step: Step) -> FittedModel:
        return botorch_models.joint(self, data, step)


class MultitaskGP(Model):
    """One GP over this task and the borrowed ones (Swersky et al. 2013).

    Args:
        borrowed_rows: The most results of related tasks that are modelled, shared evenly among them.
    """

    draws_globally = False
    borrows = True

    name: Literal["multitask"] = "multitask"
    borrowed_rows: int = Field(200, ge=30)

    def train(self, data: TrainingData, step: Step) -> FittedModel:
        return multitask.fit(self, data, step)


class Mixture(Model):
    """The normal with the mean and covariance of an even mixture of several models.

    Args:
        members: The models. The first chooses the transforms, and gives the lengthscales.
    """

    name: Literal["mixture"] = "mixture"
    max_rows: int = Field(300, ge=10)
    members: tuple[Model, ...] = Field(min_length=2)

    def train(self, data: TrainingData, step: Step) -> FittedModel:
        return mixture.fit(self.members, data, step)


class MapSaasGP(PerOutcomeModel):
    """A few sparse priors, each fitted by optimisation (Eriksson and Jankowiak 2021).

    Args:
        taus: How many levels of sparsity are averaged over.
    """

    name: Literal["map-saas"] = "map-saas"
    max_rows: int = Field(300, ge=10)
    taus: int = Field(4, ge=1)

    def train_outcome(self, data: Dataset, step: Step) -> BoTorchModel:
        return botorch_models.map_saas(self, data)


class SaasGP(PerOutcomeModel):
    """A sparse prior on the lengthscales, sampled by NUTS (Eriksson and Jankowiak 2021).

    Args:
        warmup: The steps before the first draw.
        draws: The steps after that.
        thinning: One draw in so many is kept.
    """

    extra = ("saasbo", {"jax": "jax", "numpyro": "numpyro"})

    name: Literal["saas"] = "saas"
    max_rows: int = Field(300, ge=10)
    warmup: int = Field(256, ge=1)
    draws: int = Field(128, ge=1)
    thinning: int = Field(16, ge=1)

    def train_outcome(self, data: Dataset, step: Step) -> BoTorchModel:
        return botorch_models.saas(self, data)


class KernelGP(PerOutcomeModel):
    """A GP with the kernel, prior and way of fitting that you choose (Rasmussen and Williams 2006).

    Args:
        kernel: Sums and products, such as `rbf + periodic(hour) * linear`. `search` grows one greedily.
        prior: On lengthscales: one that grows as √dimensions, or a fixed Gamma(2.4, 2.7).
        fit: By the posterior, the likelihood or the leave-one-out score, or by MCMC.
        fit_restarts: Further fits from random starts.
        chains: Each MCMC chain gives one model to average over.
        chain_steps: The steps of each chain.
        input_warp: Learn a Kumaraswamy warp of each ordered input (Snoek et al. 2014).
    """

    name: Literal["kernel"] = "kernel"
    fit_rows: int = Field(100, ge=10)
    max_rows: int = Field(300, ge=10)
    kernel: str = "matern52"
    prior: Literal["scaled", "gamma"] = "scaled"
    fit: Literal["map", "ml", "loo", "mcmc"] = "map"
    fit_restarts: int = Field(0, ge=0)
    chains: int = Field(8, ge=2, le=256)
    chain_steps: int = Field(20, ge=1)
    input_warp: bool = False

    @model_validator(mode="after")
    def _check_kernel(self) -> Self:
        with located("kernel"):
            if self.kernel != "search" and len(factors_of(parse_kernel(self.kernel))) > _MAX_KERNELS:
                raise SpecError(f"a kernel may have at most {_MAX_KERNELS} terms and factors")
        return self

    @cached_property
    def factors(self) -> list[Expression]:
        return [] if self.kernel == "search" else factors_of(parse_kernel(self.kernel))

    def objection(self, problem: Problem) -> str | None:
        for factor in self.factors:
            if "fidelity" in (factor.value, factor.operation) and not problem.fidelities:
                return f"it needs {Trait.FIDELITY.value}"
            if name := next(
                (each for each in factor.names if factor.operands and each not in problem.parameters), None
            ):
                return f"its kernel names {name!r}, which is no parameter; {remedy(name, problem.parameters)}"
        return None

    def train_outcome(self, data: Dataset, step: Step) -> BoTorchModel:
        return kernel_gp.fit(self, data, step)


class RobustGP(PerOutcomeModel):
    """A GP that finds outliers by relevance pursuit (Ament et al. 2024).

    Args:
        outliers: The largest share of the results that may be set aside.
    """

    doubts_results = True

    name: Literal["robust"] = "robust"
    max_rows: int = Field(300, ge=10)
    outliers: float = Field(0.2, gt=0, le=0.5)

    def train_outcome(self, data: Dataset, step: Step) -> BoTorchModel:
        return botorch_models.robust(self, data)


class RandomForest(PerOutcomeModel):
    """A random forest, whose trees' disagreement is the uncertainty, as in SMAC (Hutter et al. 2011).

    Args:
        trees: How many there are.
        feature_share: The share of the inputs that each split chooses among.
    """

    smooth = False
    extra = ("sklearn", {"sklearn": "scikit-learn"})

    name: Literal["forest"] = "forest"
    trees: int = Field(10, ge=2, le=1000)
    feature_share: float = Field(5 / 6, gt=0, le=1)

    def train_outcome(self, data: Dataset, step: Step) -> BoTorchModel:
        return forest.fit(self, data, step)


class ModelPlugin(Plugin, PerOutcomeModel):
    """A model of your own, or anything that makes a BoTorch model from `train_X` and `train_Y`."""

    adapts = True

    def train_outcome(self, data: Dataset, step: Step) -> BoTorchModel:
        return external.model(self, data)
