"""The named recipes."""

from functools import cached_property, partial
from typing import Any

from bostrat.errors import SpecError, remedy
from bostrat.problem import Problem
from bostrat.strategy.strategy import Strategy


class Recipe:
    """A strategy under a name. `slots` are those in which it differs from the usual one."""

    def __init__(self, name: str, summary: str, /, **slots: Any) -> None:
        self.name, self.summary, self.slots = name, summary, slots

    @cached_property
    def strategy(self) -> Strategy:
        return Strategy.from_dict({**self.slots, "name": self.name})


def _named_after(slot: str, name: str, summary: str, **slots: Any) -> Recipe:
    """A recipe that has the name of its part in this slot."""
    return Recipe(name, summary, **{slot: name}, **slots)


_acquisition = partial(_named_after, "acquisition")
_batch = partial(_named_after, "batch")
_embedding = partial(_named_after, "embedding")
_model = partial(_named_after, "model")
_scheduled = partial(_named_after, "schedule", acquisition=None)


def _space_filling(name: str, summary: str) -> Recipe:
    return Recipe(name, summary, design={"name": name, "centre": False}, acquisition=None)


def _kernel(name: str, summary: str, **options: Any) -> Recipe:
    return Recipe(name, summary, model={"name": "kernel", **options})


_RECIPES = (
    _space_filling("sobol", "A scrambled Sobol sequence, without a model (Sobol 1967)"),
    _space_filling("lhs", "A Latin hypercube the size of the budget (McKay et al. 1979)"),
    _space_filling("random", "Uniform random points (Bergstra and Bengio 2012)"),
    Recipe("logei", "Log expected improvement (Ament et al. 2023)"),
    Recipe(
        "lognei",
        "Log expected improvement over an uncertain incumbent (Letham et al. 2019)",
        acquisition="qlognei",
    ),
    _acquisition("aei", "Log expected improvement, discounted for noise (Huang et al. 2006)"),
    _acquisition("ei", "Expected improvement with a margin (Jones et al. 1998)"),
    _acquisition("pi", "Probability of improvement with a margin (Kushner 1964)"),
    _acquisition("ucb", "Upper confidence bound (Srinivas et al. 2010)"),
    _acquisition("thompson", "Thompson sampling, one draw per point (Kandasamy et al. 2018)"),
    _acquisition("kg", "Knowledge gradient (Frazier et al. 2009; Balandat et al. 2020)"),
    _acquisition("mes", "Max-value entropy search (Wang and Jegelka 2017)"),
    _acquisition("gibbon", "A lower bound on max-value entropy search (Moss et al. 2021)"),
    _acquisition("pes", "Predictive entropy search (Hernández-Lobato et al. 2014)"),
    _acquisition("jes", "Joint entropy search (Hvarfner et al. 2022; Tu et al. 2022)"),
    _acquisition(
        "qlogei", "Monte Carlo log expected improvement of a batch (Ament et al. 2023)", batch="greedy"
    ),
    _acquisition(
        "qlognei", "A batch's improvement over an uncertain incumbent (Ament et al. 2023)", batch="greedy"
    ),
    Recipe("kriging-believer", "Pending points take their predicted values (Ginsbourger et al. 2010)"),
    Recipe("constant-liar", "Pending points take one fixed value (Ginsbourger et al. 2010)", batch="liar"),
    Recipe("local-penalization", "Pending points repel (González et al. 2016)", batch="penalization"),
    Recipe(
        "gp-bucb",
        "Batch upper confidence bound (Desautels et al. 2014)",
        acquisition={"name": "ucb", "beta": 4},
    ),
    Recipe(
        "essi", "Expected subspace improvement (Zhan et al. 2024)", region="subspaces", batch="independent"
    ),
    Recipe("constrained-ei", "Expected improvement times the chance of feasibility (Gardner et al. 2014)"),
    Recipe(
        "scbo",
        "Constrained Thompson sampling in a trust region (Eriksson and Poloczek 2021)",
        design={"initial": 10},
        region={"name": "trust", "weighted": False},
        acquisition={"name": "thompson", "candidates": "scbo"},
    ),
    _acquisition("ehvi", "Expected hypervolume improvement (Emmerich et al. 2006)"),
    _acquisition("nehvi", "Hypervolume improvement over an uncertain front (Daulton et al. 2021)"),
    _acquisition("parego", "A random Chebyshev scalarisation per point (Knowles 2006)"),
    _acquisition("desirability", "Improvement of weighted objectives (Derringer and Suich 1980)"),
    _acquisition("explore", "The points that teach the model most (Cohn 1996)"),
    Recipe(
        "turbo",
        "Thompson sampling in trust regions (Eriksson et al. 2019)",
        design={"name": "lhs", "initial": 10, "centre": False},
        region="trust",
        acquisition={"name": "thompson", "candidates": "turbo"},
    ),
    Recipe("saasbo", "A sparse prior sampled by NUTS (Eriksson and Jankowiak 2021)", model="saas"),
    _model("map-saas", "A few sparse priors, each fitted by optimisation (Eriksson and Jankowiak 2021)"),
    _acquisition("mf-kg", "Knowledge gradient per unit cost (Wu et al. 2019)", design={"initial": 12}),
    _acquisition(
        "mf-mes",
        "Max-value entropy per unit cost (Takeno et al. 2020; Moss et al. 2021)",
        design={"initial": 12},
    ),
    _scheduled("hyperband", "Brackets of successive halving (Li et al. 2018)"),
    _scheduled("bohb", "Hyperband with a density model (Falkner et al. 2018)"),
    Recipe(
        "fabolas",
        "Entropy search per unit cost, extrapolating in the fidelity (Klein et al. 2017)",
        design={"initial": 12},
        model={"name": "kernel", "kernel": "fidelity"},
        acquisition="mf-es",
    ),
    _acquisition(
        "boca",
        "A confidence bound, at the cheapest fidelity that is still in doubt (Kandasamy et al. 2017)",
        design={"initial": 12},
    ),
    _acquisition(
        "takg",
        "Knowledge gradient of whole learning curves per unit cost (Wu et al. 2019)",
        design={"initial": 12},
        model={"curve_points": 2},
    ),
    Recipe(
        "ei-per-cost",
        "Expected improvement per unit cost (Snoek et al. 2012)",
        acquisition={"name": "logei", "per_cost": "always"},
    ),
    _acquisition("pbgi", "The Pandora's box Gittins index (Xie et al. 2024)"),
    _acquisition("es", "Entropy search on representer points (Hennig and Schuler 2012)"),
    _scheduled("safeopt", "The most uncertain safe point that could win or widen the set (Sui et al. 2015)"),
    _scheduled("stageopt", "Widen the safe set first, then optimise inside it (Sui et al. 2018)"),
    _scheduled(
        "eubo",
        "Expected utility of the best option, from comparisons (Lin et al. 2022; Astudillo et al. 2023)",
        design={"initial": 4},
    ),
    _acquisition("bope", "Improvement of a utility that is learned by comparing outcomes (Lin et al. 2022)"),
    _model(
        "multitask", "One GP over this task and borrowed ones (Swersky et al. 2013)", design={"initial": 3}
    ),
    _embedding("rembo", "A random embedding, clipped to the bounds (Wang et al. 2016)", model="kernel"),
    _embedding(
        "alebo",
        "A random embedding that stays in bounds, with a Mahalanobis kernel (Letham et al. 2020)",
        design={"initial": 10},
        model={"name": "kernel", "kernel": "mahalanobis", "fit": "mcmc"},
    ),
    _kernel("additive", "A sum of effects of single inputs (Duvenaud et al. 2011)", kernel="additive"),
    _kernel(
        "linear", "A linear model on a sphere, for many inputs (Doumont et al. 2026)", kernel="spherical"
    ),
    _kernel("kernel", "A GP with the kernel, prior and fit that you choose (Rasmussen and Williams 2006)"),
    _kernel("kernel-search", "A kernel grown greedily, by BIC (Duvenaud et al. 2013)", kernel="search"),
    _kernel("mcmc", "Improvement averaged over sampled hyperparameters (Snoek et al. 2012)", fit="mcmc"),
    _kernel("input-warping", "A learned warp of each input (Snoek et al. 2014)", input_warp=True),
    Recipe(
        "robust",
        "A GP that finds outliers by relevance pursuit (Ament et al. 2024)",
        model={"name": "robust", "warp": False},
    ),
    _model("forest", "A random forest, as in SMAC (Hutter et al. 2011)", design={"initial": 10}),
    Recipe(
        "hebo",
        "Input and output warps, with a front of acquisitions (Cowen-Rivers et al. 2022)",
        model={"name": "kernel", "kernel": "matern32 + linear", "input_warp": True, "warp": "power"},
        batch="mace",
    ),
    _scheduled(
        "tpe", "The density of good results over that of bad (Bergstra et al. 2011)", design={"initial": 10}
    ),
    _batch("fq-ei", "A fast stand-in for the improvement of a batch (Zhan et al. 2023)"),
    _batch("msmr", "The best points under several lengthscales (Joy et al. 2020)"),
    _batch("mace", "Points from the front of three acquisitions (Lyu et al. 2018)"),
    _batch("pei", "Improvement, less where pending points correlate (Zhan et al. 2017)"),
    _batch("eimi", "Improvement, less what pending points will tell (after Li et al. 2016)"),
)
_CATALOGUE = {recipe.name: recipe for recipe in _RECIPES}
_BUILT_IN = frozenset({"auto", *_CATALOGUE})


def list_recipes() -> list[str]:
    """The names that `recipe=` accepts."""
    return ["auto", *_CATALOGUE]


def register_recipe(name: str, strategy: Strategy, summary: str = "") -> None:
    """Make a strategy available by name in this process. Records store it whole, so they open without it.

    Args:
        name: Any but that of a built-in recipe.
        strategy: What the name stands for.
        summary: A line for `bostrat recipes`.
    """
    if name in _BUILT_IN:
        raise SpecError(f"{name!r} is a built-in recipe; choose another name")
    if not isinstance(strategy, Strategy):
        raise SpecError(f"expected a bostrat.Strategy, got {strategy!r}")
    _CATALOGUE[name] = Recipe(name, summary, **dict(strategy))


def get_recipe(name: str) -> Recipe:
    if name not in _CATALOGUE:
        raise SpecError(f"there is no recipe {name!r}; {remedy(name, list_recipes())}")
    return _CATALOGUE[name]


def recipes_for(problem: Problem) -> list[str]:
    """The names of the recipes that can serve `problem`."""
    return ["auto", *(name for name, recipe in _CATALOGUE.items() if not recipe.strategy.objection(problem))]


def require_support(strategy: Strategy, problem: Problem, name: str) -> None:
    """Refuse a `problem` that the strategy of this `name` cannot serve, and name the recipes that can."""
    if objection := strategy.objection(problem):
        able = ", ".join(each for each in recipes_for(problem) if each != name)
        raise SpecError(f"{name!r} cannot serve this problem: {objection}. These can: {able}", ("recipe",))
