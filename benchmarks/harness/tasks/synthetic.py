"""Test functions with known optima, from BoTorch, BBOB and CEC. A `seed` picks where the optimum lies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from botorch.test_functions import multi_fidelity, multi_objective, synthetic
from botorch.test_functions.base import BaseTestProblem
from scipy import optimize, stats

from benchmarks.harness.tasks.parameters import Range
from benchmarks.harness.tasks.task import Row, Task, box
from benchmarks.harness.tasks.variants import hidden


def bbob(number: int, dim: int, seed: int = 0) -> Task:
    import ioh

    function = ioh.get_problem(number, instance=seed + 1, dimension=dim)
    name = f"BBOB {number} in {dim}"
    return Task(name, box([(-5.0, 5.0)] * dim), lambda row: [function(list(row))], function.optimum.y)


def cec2017(number: int, dim: int) -> Task:
    """By the organisers' numbering."""
    import minionpy

    function = minionpy.CEC2017Functions(number, dim)
    name = f"CEC 2017 F{number} in {dim}"
    return Task(name, box([(-100.0, 100.0)] * dim), lambda row: function([list(row)]), 100.0 * number)


def branin() -> Task:
    return _task("Branin", synthetic.Branin())


def hartmann(dim: int = 6) -> Task:
    return _task(f"Hartmann-{dim}", synthetic.Hartmann(dim))


def hidden_hartmann(dim: int, seed: int = 0) -> Task:
    return hidden(hartmann(), dim, seed)


def ackley(dim: int, seed: int = 0) -> Task:
    # On the usual box of ±32.768 the function is a plateau with one needle.
    return _task(f"Ackley-{dim}", _off_centre(synthetic.Ackley(dim, bounds=[(-7.5, 7.5)] * dim), seed))


def levy(dim: int, seed: int = 0) -> Task:
    return _task(f"Levy-{dim}", _off_centre(synthetic.Levy(dim), seed))


def rastrigin(dim: int, seed: int = 0) -> Task:
    return _task(f"Rastrigin-{dim}", _off_centre(synthetic.Rastrigin(dim), seed))


def gp_draw(dim: int, lengthscale: float, seed: int) -> Task:
    """From a Matérn-5/2 prior of unit variance on the unit cube, by random Fourier features."""
    rng, count = np.random.default_rng([seed, 3]), 2000
    waves = stats.multivariate_t(np.zeros(dim), df=5, seed=rng).rvs(count).reshape(count, dim) / lengthscale
    weights = rng.standard_normal((2, count)) / count**0.5

    def values(X: np.ndarray) -> np.ndarray:
        return np.cos(angles := X @ waves.T) @ weights[0] + np.sin(angles) @ weights[1]

    sample = stats.qmc.Sobol(dim, rng=rng).random(1024)
    starts = sample[values(sample).argsort()[:8]]
    least = min(optimize.minimize(values, start, bounds=[(0, 1)] * dim).fun for start in starts)
    return Task(f"GP draw in {dim}", box([(0.0, 1.0)] * dim), lambda row: [values(np.array(row))], least)


def styblinski_tang(dim: int) -> Task:
    return _task(f"Styblinski-Tang-{dim}", synthetic.StyblinskiTang(dim))


def michalewicz(dim: int) -> Task:
    return _task(f"Michalewicz-{dim}", synthetic.Michalewicz(dim))


def griewank(dim: int, seed: int = 0) -> Task:
    return _task(f"Griewank-{dim}", _off_centre(synthetic.Griewank(dim), seed))


def dixon_price(dim: int, seed: int = 0) -> Task:
    return _task(f"Dixon-Price-{dim}", _off_centre(synthetic.DixonPrice(dim), seed))


def powell(dim: int, seed: int = 0) -> Task:
    return _task(f"Powell-{dim}", _off_centre(synthetic.Powell(dim), seed))


def shekel(seed: int = 0) -> Task:
    return _task("Shekel", _off_centre(synthetic.Shekel(), seed))


def camel(seed: int = 0) -> Task:
    task = _task("Six-hump camel", _off_centre(synthetic.SixHumpCamel(), seed))
    return replace(task, optimum=-1.0316285)  # BoTorch's four decimals would make regret negative


def constrained_hartmann() -> Task:
    """Feasible in the unit ball, 8% of the box."""
    return _task("Constrained Hartmann-6", synthetic.ConstrainedHartmann(6))


def welded_beam() -> Task:
    """Four inputs and six constraints, some with heavy tails."""
    # The usual box is so large that a sample of 60 holds nothing feasible.
    function = synthetic.WeldedBeamSO(bounds=[(0.125, 0.6), (0.1, 10.0), (5.0, 10.0), (0.1, 1.0)])
    # BoTorch states 1.728, but SLSQP finds this at (0.168, 4.0671, 10, 0.168).
    return replace(_task("Welded beam", function), optimum=1.587077)


def gramacy() -> Task:
    return replace(_task("Gramacy", synthetic.ConstrainedGramacy()), optimum=0.599788)  # BoTorch rounds up


def spring() -> Task:
    """Three inputs and four constraints, with a small feasible region."""
    # The usual box reaches a wire of diameter 2, thicker than the coil, where a constraint has a pole.
    function = synthetic.TensionCompressionString(bounds=[(0.05, 0.2), (0.25, 1.3), (2.0, 15.0)])
    return replace(_task("Spring", function), optimum=0.012665)  # BoTorch's figure can be beaten


def branin_currin() -> Task:
    return _task("Branin-Currin", multi_objective.BraninCurrin())


def dtlz2(dim: int, objectives: int, seed: int = 0) -> Task:
    # The first inputs run along the front, and need their whole range.
    function = _off_centre(multi_objective.DTLZ2(dim, objectives), seed, first=objectives - 1)
    return _task(f"DTLZ2-{dim}, {objectives} objectives", function)


def zdt3(dim: int) -> Task:
    return _task(f"ZDT3-{dim}", multi_objective.ZDT3(dim))


def vehicle_safety() -> Task:
    return _task("Vehicle safety", multi_objective.VehicleSafety())


def car_side_impact() -> Task:
    return _task("Car side impact", multi_objective.CarSideImpact())


def multi_fidelity_hartmann() -> Task:
    return _last_is_fidelity(_task("Augmented Hartmann-6", multi_fidelity.AugmentedHartmann()), 1 / 27)


def multi_fidelity_branin() -> Task:
    return _last_is_fidelity(_task("Augmented Branin", multi_fidelity.AugmentedBranin()), 0.1)


def _last_is_fidelity(task: Task, lowest: float) -> Task:
    *_, last = task.parameters
    return replace(task, parameters=task.parameters | {last: Range(lowest, 1.0)}, fidelity=last)


def _task(name: str, function: BaseTestProblem) -> Task:
    """Wrap any of BoTorch's test functions that has real inputs and is minimised."""
    constraints = tuple(f"c{i}" for i in range(getattr(function, "num_constraints", 0)))

    def outcomes(row: Row) -> Sequence[float]:
        X = torch.tensor([row], dtype=torch.float64)
        values = function.evaluate_true(X).flatten().tolist()
        return values + (-function.evaluate_slack_true(X)).flatten().tolist() if constraints else values

    inputs = box(function.bounds.T.tolist())
    if not hasattr(function, "ref_point"):
        return Task(name, inputs, outcomes, function.optimal_value, constraints=constraints)
    objectives = tuple(f"y{i}" for i in range(function.num_objectives))
    reference = tuple(function.ref_point.tolist())
    return Task(name, inputs, outcomes, function.max_hv, objectives, constraints, reference)


def _off_centre(function: BaseTestProblem, seed: int, first: int = 0) -> BaseTestProblem:
    """Slide the box by 10 to 30% along each input from `first` on: some optimisers try the centre first."""
    rng = np.random.default_rng(seed)
    bounds = function.bounds[:, first:]
    shift = rng.uniform(0.1, 0.3, size=bounds.shape[1]) * rng.choice([-1, 1], size=bounds.shape[1])
    bounds += torch.from_numpy(shift) * (bounds[1] - bounds[0])
    return function
