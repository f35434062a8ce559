"""bostrat and its peers behind one ask-and-tell interface. Peers run on their own defaults.

Each adapter imports its library when it is built, so a benchmark needs only those that it runs.
"""

from benchmarks.optimisers.ax import Ax
from benchmarks.optimisers.baybe import BayBE
from benchmarks.optimisers.bostrat import Bostrat
from benchmarks.optimisers.botorch import BoTorch
from benchmarks.optimisers.hebo import HEBO
from benchmarks.optimisers.interface import Optimiser, Timeable
from benchmarks.optimisers.optuna import TPE, Optuna
from benchmarks.optimisers.smac import SMAC
from benchmarks.optimisers.sobol import Sobol

__all__ = ["OPTIMISERS", "PEERS", "TIMEABLE", "Bostrat", "Optimiser", "Timeable"]

TIMEABLE: dict[str, type[Timeable]] = {"bostrat": Bostrat, "optuna": Optuna, "ax": Ax, "botorch": BoTorch}
OPTIMISERS: dict[str, type[Optimiser]] = {
    **TIMEABLE,
    "baybe": BayBE,
    "tpe": TPE,
    "sobol": Sobol,
    "hebo": HEBO,
    "smac": SMAC,
}
PEERS = [name for name in OPTIMISERS if name != "bostrat"]
