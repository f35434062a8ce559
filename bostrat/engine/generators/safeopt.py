"""SafeOpt (Sui et al. 2015; Berkenkamp et al. 2016) and StageOpt (Sui et al. 2018), as their code has them.

Departures: a continuous space is surveyed by fresh random points at each ask. Bounds are not intersected
over time, and the guarantee is the Bayesian one of `SafeSet`. Pending and failed points narrow the
widths that choose a point, but never widen the safe set. StageOpt switches at a set time only.
"""

from collections.abc import Iterator

import numpy as np
import torch

from bostrat.engine.candidates import Candidate
from bostrat.engine.models.safe_set import SafeSet
from bostrat.engine.step import Step
from bostrat.problem.expression import Array
from bostrat.problem.trials import budgeted

_MAX_SAFE, _MAX_UNSAFE = 1000, 256


def generate(step: Step, expand_for: int | None = None) -> Iterator[Candidate]:
    """SafeOpt, or else StageOpt, which only optimises after `expand_for` trials."""
    known = SafeSet(step)
    safe, unsafe = known.survey()
    assured = known.bound(safe, -1).max(initial=-np.inf) if len(safe) else -np.inf
    if not len(safe := safe[step.candidates.is_new(safe)]):
        return
    safe = safe[step.rng.permutation(len(safe))[: max(_MAX_SAFE, step.candidates.remaining)]]
    maximisers, expanding = known.bound(safe, 1) >= assured, expanders(known, safe, unsafe)
    while step.candidates.remaining and (free := step.candidates.is_new(safe)).any():
        unsettled = step.tensor(np.vstack([step.candidates.pending, step.data.failed]))
        with torch.no_grad():
            gp = known.gp
            gp = gp.condition_on_observations(unsettled, gp.marginals(unsettled)[0]) if len(unsettled) else gp
            std = gp.marginals(step.tensor(safe))[1].numpy(force=True)
        groups = [maximisers | expanding] if expand_for is None else [expanding, maximisers]
        group = next((each & free for each in groups if (each & free).any()), None)
        asked = len(budgeted(step.data.history)) + len(step.candidates.points)
        if group is None or (expand_for is not None and asked >= expand_for):
            hope = (known.bound(safe, 0) + known.beta * std[:, 0])[free]
            yield Candidate(safe[free][hope.argmax()])
        else:
            yield Candidate(safe[group][std[group].max(axis=1).argmax()])


@torch.no_grad()
def expanders(known: SafeSet, safe: Array, unsafe: Array) -> Array:
    """Which safe points would make another one safe, were they measured at their most favourable bound."""
    if not len(unsafe):
        return np.zeros(len(safe), dtype=bool)
    nearest = unsafe[np.argsort(-known.assurance(unsafe).min(axis=1))[:_MAX_UNSAFE]]
    gp = known.gp.subset_output(known.limited)
    cross = gp.covariance_between(known.step.tensor(safe), known.step.tensor(nearest))
    here, (mean, there) = known.marginals(safe)[1].T[known.limited, :, None], known.marginals(nearest)
    gain = cross / (here.square() + gp.noise[:, None, None])
    margin = known.margins(mean).T[:, None] + gain * known.beta * here
    remaining = (there.T[known.limited, None].square() - gain * cross).clamp_min(0).sqrt()
    return (margin > known.beta * remaining).all(0).any(-1).numpy(force=True)
