"""The models."""

from functools import cached_property
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from bostrat.errors import SpecError, remedy
from bostrat.problem import Problem
from bostrat.problem.expression import Expression, parse
from bostrat.spec import located
from bostrat.strategy.parts.base import Part, Plugin, Trait

KERNELS = (
    *("rbf", "matern12", "matern32", "matern52", "periodic", "linear"),
    *("additive", "mahalanobis", "spherical", "fidelity"),
)
_MAX_KERNELS = 100


class BaseModelPart(Part):
    draws_globally = True
    doubts_results: ClassVar[bool] = False
    """Whether a result may be wrong even where the rest show no noise."""

    warp: bool | Literal["power"] = True
    """Choose a transform of each outcome by marginal likelihood; "power" takes Yeo and Johnson's."""
    curve_points: int = Field(0, ge=0, le=10)
    """How many points of each learning curve count as results at lower fidelities."""
    noise_floor: float = Field(1e-8, ge=1e-12, lt=1)
    """The least noise variance, as a share of the outcome's variance."""
    cold_every: int = Field(5, ge=1)
    """Fits start from the last hyperparameters, which can stick; one in this many also starts afresh."""
    fit_iterations: int = Field(50, ge=1)
    fit_rows: int = Field(300, ge=10)
    """The most results that hyperparameters are fitted on."""
    max_rows: int = Field(1000, ge=10)
    """The most results that the model is conditioned on."""


class DenseModel(BaseModelPart):
    draws_globally = False

    name: Literal["gp"] = "gp"


class JointModel(BaseModelPart):
    name: Literal["joint"] = "joint"
    max_rows: int = Field(300, ge=10)


class MapSaasModel(BaseModelPart):
    name: Literal["map-saas"] = "map-saas"
    max_rows: int = Field(300, ge=10)
    taus: int = Field(4, ge=1)


class SaasModel(BaseModelPart):
    extra = ("saasbo", ("jax", "numpyro"))

    name: Literal["saas"] = "saas"
    max_rows: int = Field(300, ge=10)
    warmup: int = Field(256, ge=1)
    draws: int = Field(128, ge=1)
    thinning: int = Field(16, ge=1)


class KernelModel(BaseModelPart):
    name: Literal["kernel"] = "kernel"
    fit_rows: int = Field(100, ge=10)
    max_rows: int = Field(300, ge=10)
    kernel: str = "matern52"
    """Sums and products, such as `rbf + periodic(hour) * linear`; `search` grows one greedily."""
    prior: Literal["scaled", "gamma"] = "scaled"
    """On lengthscales: one that grows as √dimensions, or a fixed Gamma(2.4, 2.7)."""
    fit: Literal["map", "ml", "loo", "mcmc"] = "map"
    fit_restarts: int = Field(0, ge=0)
    chains: int = Field(8, ge=2, le=256)
    """Each MCMC chain gives one model to average over."""
    chain_steps: int = Field(20, ge=1)
    input_warp: bool = False

    @model_validator(mode="after")
    def _check_kernel(self) -> Self:
        with located("kernel"):
            if self.kernel != "search" and len(_factors(parse_kernel(self.kernel))) > _MAX_KERNELS:
                raise SpecError(f"a kernel may have at most {_MAX_KERNELS} terms and factors")
        return self

    @cached_property
    def factors(self) -> list[Expression]:
        return [] if self.kernel == "search" else _factors(parse_kernel(self.kernel))

    def objection(self, problem: Problem) -> str | None:
        for factor in self.factors:
            if "fidelity" in (factor.value, factor.operation) and not problem.fidelities:
                return f"it needs {Trait.FIDELITY.value}"
            for name in (each.value for each in factor.operands if each.value not in problem.parameters):
                return f"its kernel names {name!r}, which is no parameter; {remedy(name, problem.parameters)}"
        return None


def parse_kernel(text: str) -> Expression:
    """A bare kernel is a "name" leaf, and one on chosen parameters is a call of them."""
    return parse(text, KERNELS)


def _factors(kernel: Expression) -> list[Expression]:
    if kernel.operation in ("+", "*"):
        return [factor for operand in kernel.operands for factor in _factors(operand)]
    if kernel.operation == "name" and kernel.value not in KERNELS:
        raise SpecError(f"unknown kernel {kernel.value!r}; {remedy(kernel.value, KERNELS)}")
    if kernel.operation not in ("name", *KERNELS) or any(
        each.operation != "name" for each in kernel.operands
    ):
        raise SpecError("write only sums and products of kernels, such as rbf + periodic(hour) * linear")
    return [kernel]


class RobustModel(BaseModelPart):
    doubts_results = True

    name: Literal["robust"] = "robust"
    max_rows: int = Field(300, ge=10)
    outliers: float = Field(0.2, gt=0, le=0.5)
    """The largest share of the results that may be set aside."""


class ForestModel(BaseModelPart):
    smooth = False
    extra = ("sklearn", ("sklearn",))

    name: Literal["forest"] = "forest"
    trees: int = Field(10, ge=2, le=1000)


class MultitaskModel(BaseModelPart):
    draws_globally = False

    name: Literal["multitask"] = "multitask"
    borrowed_rows: int = Field(200, ge=30)
    """The most results of related tasks that are modelled, shared evenly among them."""


class PluginModel(Plugin, BaseModelPart):
    name: Literal["plugin"] = "plugin"
