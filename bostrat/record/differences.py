"""How two descriptions of a study differ, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

_LISTED = 10


def differences(old: Any, new: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """A line per changed field of plain data, such as a problem's `to_dict()`."""
    if old == new:
        return
    where = ".".join(path)
    match path:
        case ("parameters", _) if old["type"] != new["type"]:
            yield f"{where}: from {_kind(old)} to {_kind(new)}"
        case ("parameters", _):
            yield from _by_key(_as_written(old), _as_written(new), path)
        case ("parameters", _, "values") | (
            "constraints" | "outcome_constraints" | "batch_constraints" | "start",
        ):
            yield f"{where}: {_list_changes(old, new)}"
        case ("candidates",):
            before, after = (f"{len(table):,} rows" if table else "nothing" for table in (old, new))
            yield f"{where}: from {before} to {after}"
        case _ if isinstance(old, Mapping) and isinstance(new, Mapping):
            yield from _by_key(old, new, path)
        case _:
            yield f"{where}: from {_shown(old)} to {_shown(new)}"


def _by_key(old: Mapping[str, Any], new: Mapping[str, Any], path: tuple[str, ...]) -> Iterator[str]:
    for key, value in {**old, **new}.items():
        where = ".".join(inner := (*path, key))
        if key in old and key in new:
            yield from differences(old[key], new[key], inner)
        elif isinstance(value, Mapping):
            yield f"{where}: {'added' if key in new else 'removed'}"
        else:
            yield f"{where}: {'set to' if key in new else 'no longer'} {_shown(value)}"


def _list_changes(old: list[Any], new: list[Any]) -> str:
    before, after = (dict.fromkeys(map(repr, items)) for items in (old, new))
    added = [item for item in after if item not in before]
    dropped = [item for item in before if item not in after]
    said = [f"{verb} {_listed(items)}" for verb, items in (("added", added), ("dropped", dropped)) if items]
    return "; ".join(said) or "reordered"


def _listed(items: list[str]) -> str:
    return ", ".join(items) if len(items) <= _LISTED else f"{len(items):,}"


def _as_written(parameter: Mapping[str, Any]) -> dict[str, Any]:
    """A parameter without what it remembers of earlier amendments, and what RDKit worked out."""
    written = {key: each for key, each in parameter.items() if key not in ("retired", "was", "molecules")}
    if "retired" in parameter:
        written["values"] = [value for value in parameter["values"] if value not in parameter["retired"]]
    return written


def _kind(parameter: Mapping[str, Any]) -> str:
    if parameter["type"] == "fixed":
        return f"fixed at {_shown(parameter['value'])}"
    return f"{parameter['type']} {_shown(parameter.get('bounds') or _as_written(parameter)['values'])}"


def _shown(value: Any) -> str:
    return "nothing" if value is None else f"{value!r:.200}"
