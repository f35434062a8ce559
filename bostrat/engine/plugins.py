"""Code from outside the package: extras, and the user's own models and acquisitions."""

import importlib.util
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any

from bostrat.errors import BostratError
from bostrat.strategy import Strategy
from bostrat.strategy.parts import Plugin

_NONE: Mapping[str, Any] = {}


def require_extras(strategy: Strategy) -> None:
    for extra, modules in filter(None, (part.extra for part in strategy.filled.values())):
        if missing := [module for module in modules if not importlib.util.find_spec(module)]:
            raise BostratError(
                f"{strategy.name} needs {' and '.join(missing)}: install bostrat with its [{extra}] extra"
            )


def load(plugin: Plugin) -> Callable[..., Any]:
    try:
        factory: Callable[..., Any] = pkgutil.resolve_name(plugin.path)
    except Exception as error:
        raise BostratError(
            f"cannot import the plug-in {plugin.path!r}: {type(error).__name__}: {error}"
        ) from error
    if not callable(factory):
        raise BostratError(f"the plug-in {plugin.path!r} is not a class or function")
    return factory


def construct(
    plugin: Plugin,
    kind: type,
    *arguments: Any,
    needed: Mapping[str, Any] = _NONE,
    offered: Mapping[str, Any] = _NONE,
) -> Any:
    """Call a plug-in with the `needed` keywords, and with those `offered` that its signature names."""
    factory = load(plugin)
    signature = inspect.signature(factory)
    taken = {name: value for name, value in offered.items() if name in signature.parameters}
    try:
        made = factory(*arguments, **{**needed, **taken, **plugin.options})
    except TypeError as error:
        raise BostratError(f"cannot call the plug-in {plugin.path!r}: {error}") from error
    if not isinstance(made, kind):
        raise BostratError(
            f"the plug-in {plugin.path!r} gave a {type(made).__name__}, not a BoTorch {kind.__name__}"
        )
    return made
