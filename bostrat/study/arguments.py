"""A check that the public functions of a study share."""

import functools
import reprlib
from collections.abc import Callable
from typing import Any, cast

from bostrat.errors import BostratError
from bostrat.study.study import Study


def require_study(given: object) -> Study:
    """Refuse anything else, such as the path of a record."""
    if not isinstance(given, Study):
        raise BostratError(f"expected a Study, got {reprlib.repr(given)}; Study.load(path) opens a record")
    return given


def takes_study[Function: Callable[..., Any]](function: Function) -> Function:
    """Check the first argument, `study`, before the function runs."""

    @functools.wraps(function)
    def checked(study: object, *arguments: Any, **options: Any) -> Any:
        return function(require_study(study), *arguments, **options)

    return cast(Function, checked)
