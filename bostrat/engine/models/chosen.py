"""Any model but the default, fitted to the same warped data as the dense GP."""

from botorch.models.model import Model

from bostrat.engine.models import custom, forest  # noqa: F401  # they register their parts
from bostrat.engine.models.dense import DenseGP
from bostrat.engine.models.gaps import UNSEEN
from bostrat.engine.models.stock import Output, fit_one, joint
from bostrat.engine.plan import Plan
from bostrat.strategy import parts


def fit_models(plan: Plan, key: str, dense: DenseGP, known_noise: list[bool]) -> list[Model]:
    """Models whose outputs, side by side, are those of `dense`."""
    if isinstance(part := plan.strategy.model, parts.JointModel):
        return [joint(part, dense)]
    outputs = (
        Output(
            key, at, dense.X[rows], dense.Y[rows][:, [at]], dense.Y_noise[rows][:, [at]] if known else None
        )
        for at, (known, rows) in enumerate(zip(known_noise, dense.Y_noise.T < UNSEEN, strict=True))
    )
    return [fit_one(part, plan, output) for output in outputs]
