"""The software and hardware that a proposal depends on."""

import functools
import platform
import re
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from pydantic import Field, field_validator

from bostrat.errors import SpecError
from bostrat.spec import Spec

VALIDATED_ON = {"botorch": "0.19.0", "gpytorch": "1.16", "torch": "2.16.0"}
"""The versions on which the recipes' tests and benchmarks ran."""

_NUMERICAL_PACKAGES = (
    "bostrat",
    "botorch",
    "gpytorch",
    "linear_operator",
    "torch",
    "numpy",
    "scipy",
    "moocore",
)
_SAAS_PACKAGES = ("jax", "jaxlib", "numpyro")


class Compute(Spec):
    """Where the engine runs. The result of a matrix product depends on both."""

    threads: int = Field(1, ge=1, le=1024)
    device: str = "cpu"

    @field_validator("device")
    @classmethod
    def _check_device(cls, device: str) -> str:
        if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
            raise SpecError(f"{device!r} is not a device; write cpu, cuda, or cuda:N for one GPU of several")
        return device


class Environment(Spec):
    python: str
    processor: str
    packages: dict[str, str]
    compute: Compute

    @classmethod
    def current(cls, compute: Compute) -> Environment:
        return cls(
            python=platform.python_version(), processor=_processor(), packages=_installed(), compute=compute
        )

    def changes_to(self, other: Environment) -> dict[str, tuple[str, str]]:
        """What differs, as (here, there)."""
        before, after = self._flat(), other._flat()
        return {
            name: (was, after.get(name, "absent")) for name, was in before.items() if after.get(name) != was
        }

    def requirements(self) -> str:
        """A requirements file. bostrat itself is a comment, as it is installed from its repository."""
        lines = [
            f"# Python {self.python} on {self.processor}",
            f"# threads: {self.compute.threads}, device: {self.compute.device}",
        ]
        for name, version in self.packages.items():
            release, _, build = version.partition("+")
            line = f"# bostrat {version}" if name == "bostrat" else f"{name}=={release}"
            lines.append(f"{line}  # the +{build} build" if build else line)
        return "\n".join(lines)

    def _flat(self) -> dict[str, str]:
        return {
            "python": self.python,
            "processor": self.processor,
            "device": self.compute.device,
            **self.packages,
        }


@functools.cache
def _installed() -> dict[str, str]:
    versions = {}
    for name in (*_NUMERICAL_PACKAGES, *_SAAS_PACKAGES):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


@functools.cache
def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")  # on Linux, platform.processor() does not name the model
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return f"{platform.system()} {platform.machine()} {model[1] if model else platform.processor()}".strip()
