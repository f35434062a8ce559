"""Kernels as users write them, such as `rbf + periodic(hour) * linear`."""

from bostrat.errors import SpecError, remedy
from bostrat.problem.expression import Expression, parse

KERNELS = (
    *("rbf", "matern12", "matern32", "matern52", "periodic", "linear"),
    *("additive", "mahalanobis", "spherical", "fidelity"),
)


def parse_kernel(text: str) -> Expression:
    """A bare kernel is a "name" leaf, and one on chosen parameters is a call of them."""
    return parse(text, KERNELS)


def factors_of(kernel: Expression) -> list[Expression]:
    """The base kernels in it."""
    if kernel.operation in ("+", "*"):
        return [factor for operand in kernel.operands for factor in factors_of(operand)]
    if kernel.operation == "name" and kernel.value not in KERNELS:
        raise SpecError(f"unknown kernel {kernel.value!r}; {remedy(kernel.value, KERNELS)}")
    if kernel.operation not in ("name", *KERNELS) or any(
        each.operation != "name" for each in kernel.operands
    ):
        raise SpecError("write only sums and products of kernels, such as rbf + periodic(hour) * linear")
    return [kernel]
