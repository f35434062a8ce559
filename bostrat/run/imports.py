"""Importing the code that a config names."""

import functools
import importlib
import importlib.util
import inspect
import pkgutil
import secrets
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from bostrat.errors import SpecError, remedy
from bostrat.files import require_file
from bostrat.run.worker.function import ObjectiveFunction, wants_trial

_FORMS = "train.py:objective or package.module:name"


def allow_imports_from(folder: Path) -> None:
    """As Python does for a script's folder. It lasts, since a function may import when it is called."""
    if (entry := str(folder.resolve())) not in sys.path:
        sys.path.insert(0, entry)


@dataclass(frozen=True)
class FunctionReference:
    """Loads a function by name, in whichever process needs it."""

    text: str
    """`file.py:name` or `package.module:name`."""
    folder: Path
    version: str = field(default_factory=secrets.token_hex)
    """A process imports once for each reading of a config, as the file may be edited between them."""

    def __call__(self) -> ObjectiveFunction:
        return _import_once(self)


@functools.lru_cache(maxsize=1)
def _import_once(reference: FunctionReference) -> ObjectiveFunction:
    allow_imports_from(reference.folder)
    source, _, name = reference.text.rpartition(":")
    if not source or not all(part.isidentifier() for part in name.split(".")):
        raise SpecError(f"{reference.text!r} names no function; write {_FORMS}")
    found: Any
    if source.endswith(".py"):
        found = _import_file(require_file(reference.folder / source))
    else:
        with _import_errors(source):
            found = importlib.import_module(source)
    for part in name.split("."):
        if not hasattr(found, part):
            functions = [each for each, _ in inspect.getmembers(found, callable) if not each.startswith("_")]
            hint = remedy(part, functions) if functions else "define it"
            raise SpecError(f"{source} has no {name!r}; {hint}")
        found = getattr(found, part)
    try:
        with suppress(ValueError):  # compiled functions may have no signature
            inspect.signature(found).bind({}, **({"trial": None} if wants_trial(found) else {}))
    except TypeError:
        raise SpecError(
            f"{name!r} must be a function of one argument, the dict of settings, and optionally of `trial`"
        ) from None
    return cast(ObjectiveFunction, found)


def import_plugin(path: str) -> None:
    with _import_errors(path):
        pkgutil.resolve_name(path)


def _import_file(path: Path) -> ModuleType:
    allow_imports_from(path.parent)
    # Pickle and dataclasses look a module up by name, but a file called random.py must not replace Python's.
    name = f"_bostrat_{path.stem}" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    with _import_errors(path.name):
        spec.loader.exec_module(module)
    return module


@contextmanager
def _import_errors(source: str) -> Iterator[None]:
    try:
        yield
    except SystemExit:
        raise SpecError(
            f"{source} exits when imported; move its script part under `if __name__ == '__main__':`"
        ) from None
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
        where = f" at {frames[0].filename}, line {frames[0].lineno}" if frames else ""
        hint = "install it or correct the name" if isinstance(error, ImportError) else "fix that first"
        raise SpecError(f"importing {source} raised {type(error).__name__}{where}: {error}; {hint}") from None
