"""bostrat and its peers behind one ask-and-tell interface. Peers run on their own defaults.

Each adapter imports its library when it is built, so a benchmark needs only those that it runs.
"""

from benchmarks.harness.optimisers.ax import Ax
from benchmarks.harness.optimisers.baybe import BayBE
from benchmarks.harness.optimisers.bostrat import Bostrat
from benchmarks.harness.optimisers.botorch import BoTorch
from benchmarks.harness.optimisers.hebo import HEBO
from benchmarks.harness.optimisers.interface import Optimiser, Timeable
from benchmarks.harness.optimisers.optuna import TPE, Optuna
from benchmarks.harness.optimisers.smac import SMAC
from benchmarks.harness.optimisers.sobol import Sobol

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
