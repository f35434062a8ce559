"""Benchmarks of bostrat and its peers: see `python -m benchmarks --help`. Some peers need Python 3.11."""

import os
import sysconfig

# Libraries read these once, on import, and subprocesses inherit them. Torch follows OpenMP's.
for _library in ("OMP", "MKL", "OPENBLAS"):
    os.environ[f"{_library}_NUM_THREADS"] = "1"
os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"

# As if the environment were activated: BoTorch needs `ninja` to compile its hypervolume kernel.
os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
