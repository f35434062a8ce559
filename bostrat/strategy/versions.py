"""The software and hardware that a proposal depends on."""

import functools
import platform
import re
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from pydantic import Field, field_validator

from bostrat.errors import SpecError
from bostrat.spec import Spec
from bostrat.strategy.part import Part

ENGINE_REVISION = 3
"""Raised with any change to the code that makes proposals, so that a replay can say why it differs."""

VALIDATED_ON = {
    "botorch": "0.19.0",
    "gpytorch": "1.16",
    "torch": "2.16.0",
    "scikit-learn": "1.10.0",
    "jax": "0.12.2",
    "numpyro": "0.23.0",
}
"""The versions on which the recipes' tests run. Each needs the first three, and those of its extras."""

_LIBRARIES = (*VALIDATED_ON, "linear_operator", "numpy", "scipy", "moocore", "jaxlib")


def describe_pins(parts: Iterable[Part]) -> str:
    """In a line, the version of each library on which a strategy with these parts was validated."""
    extras = (name for part in parts if part.extra for name in part.extra[1].values())
    names = dict.fromkeys(["botorch", "gpytorch", "torch", *extras])
    return "Validated on: " + ", ".join(_describe_pin(name) for name in names if name in VALIDATED_ON)


def _describe_pin(name: str) -> str:
    """Beside the installed version, if that is another."""
    pin, found = VALIDATED_ON[name], (_version(name) or "none").partition("+")[0]
    return f"{name} {pin}" if found == pin else f"{name} {pin} (installed: {found})"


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
    """What computed an ask.

    Attributes:
        python: Its version.
        processor: The system and the processor's model.
        packages: The versions of the numerical libraries, and of those that hold plug-ins.
        compute: The threads and the device.
        engine: The revision of bostrat's engine. It is 0 in a record of version 0.1.0.
    """

    python: str
    processor: str
    packages: dict[str, str]
    compute: Compute
    engine: int = 0

    @classmethod
    def current(cls, compute: Compute, import_paths: Iterable[str] = ()) -> Environment:
        """That of this process, with the packages of the plug-ins at `import_paths`."""
        modules = dict.fromkeys(re.split("[.:]", path)[0] for path in import_paths)
        names = ["bostrat", *_LIBRARIES, *(name for each in modules for name in _distributions(each))]
        packages = {name: version for name in names if (version := _version(name))}
        return cls(
            python=platform.python_version(),
            processor=_processor(),
            packages=packages,
            compute=compute,
            engine=ENGINE_REVISION,
        )

    def changes_to(self, other: Environment) -> dict[str, tuple[str, str]]:
        """What differs, as (here, there)."""
        before, after = self._flat(), other._flat()
        return {
            name: (was, after.get(name, "absent")) for name, was in before.items() if after.get(name) != was
        }

    def requirements(self) -> str:
        """A requirements file. bostrat and plug-ins are comments, as an index may hold namesakes."""
        lines = [
            f"# Python {self.python} on {self.processor}",
            f"# threads: {self.compute.threads}, device: {self.compute.device}",
        ]
        for name, version in self.packages.items():
            release, _, build = version.partition("+")
            line = f"{name}=={release}" if name in _LIBRARIES else f"# {name} {version}"
            lines.append(f"{line}  # the +{build} build" if build else line)
        return "\n".join(lines)

    def _flat(self) -> dict[str, str]:
        return {
            "python": self.python,
            "processor": self.processor,
            "device": self.compute.device,
            "the engine's revision": str(self.engine),
            **self.packages,
        }


def _version(name: str) -> str | None:
    """Of a distribution, or else of a module that is on the path without being installed."""
    return _installed(name) or str(getattr(sys.modules.get(name), "__version__", "")) or None


@functools.cache
def _installed(name: str) -> str | None:
    return next((each.version for each in metadata.distributions(name=name)), None)


@functools.cache
def _distributions(module: str) -> list[str]:
    return [module] if module in _LIBRARIES else metadata.packages_distributions().get(module, [module])


@functools.cache
def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")  # on Linux, platform.processor() does not name the model
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return f"{platform.system()} {platform.machine()} {model[1] if model else platform.processor()}".strip()
