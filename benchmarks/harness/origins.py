"""What made a result: the code, its libraries and the processor."""

import hashlib
import platform
import re
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path

OURS = "bostrat"
LIBRARIES = ("botorch", "gpytorch", "torch", "numpy", "scipy")

Origin = dict[str, str]


@cache
def current_origin(optimiser: str, *packages: str) -> Origin:
    """Of the results that `optimiser` would give here. `packages` are further ones to name."""
    try:
        origin = {name: version(name) for name in (_package(optimiser), *packages, *LIBRARIES)}
    except PackageNotFoundError as error:
        raise SystemExit(f"Install {error.name} to run {optimiser}, or print its stored results.") from None
    code = {"source": _source_digest()} if optimiser == OURS else {}
    return code | origin | {"python": platform.python_version(), "processor": _processor()}


def fingerprint(optimiser: str, origin: Origin) -> str:
    """Equal for results that may stand in for each other."""
    names = ("source", *LIBRARIES) if optimiser == OURS else (_package(optimiser),)
    # Builds of one release, such as torch's `+cpu`, count as the same.
    return "-".join(origin[name].partition("+")[0] for name in names)


def _package(optimiser: str) -> str:
    if optimiser == OURS:
        return OURS
    from benchmarks.harness.optimisers import OPTIMISERS  # loads torch, which a timed worker must not

    return OPTIMISERS[optimiser].package


def _source_digest() -> str:
    """A version number would miss an edit to the defaults."""
    spec = find_spec(OURS)
    assert spec and spec.origin
    paths = sorted(Path(spec.origin).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]


def _processor() -> str:
    info = Path("/proc/cpuinfo")  # on Linux, `platform` knows only the architecture
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return f"{model[1] if model else platform.processor() or platform.machine()} under {platform.system()}"
