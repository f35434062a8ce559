"""Values from a list that has no order."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from bostrat.display import listed
from bostrat.errors import SpecError, remedy
from bostrat.limits import MAX_CATEGORIES
from bostrat.problem.expression import Array
from bostrat.problem.parameters.descriptors import (
    MOST_COLUMNS,
    SMILES,
    fields_from,
    names_sheet,
    principal_components,
    read_sheet,
    standardised_distances,
)
from bostrat.problem.parameters.listed import Listed
from bostrat.problem.parameters.molecules import describe, distances, has_rdkit
from bostrat.problem.rows import as_rows
from bostrat.problem.values import Value, hashable, in_expression, is_sequence, plain
from bostrat.spec import IF_ANY, located


class Categorical(Listed):
    """One of a list of values without an order, which are modelled one-hot or by their descriptors.

    Attributes:
        values: The choices: text, numbers, booleans, null or lists. A table of `descriptors` or `smiles`
            gives them too.
        retired: Those of `values` that earlier results may have, but that are no longer suggested.
        descriptors: `smiles` if the values are molecules; a sheet's path or a table, with a row per value; or
            for each descriptor a number per value, in the order of `values` or keyed by value.
        smiles: The SMILES of each value, if the values are the molecules' names.
        molecules: RDKit's numbers for each SMILES. They are worked out once, and kept in the record.
        when: It exists only where this holds, as in `{optimizer: sgd}` or `layers >= 2`.
        shared: Whether every point of one batch has the same value.
        default: Its usual value, which the first trial has.
        confidence: How far the search leans towards the default. It is `medium` unless it is given.
        context: Whether it is given or observed, and never chosen.
    """

    ordered: ClassVar[bool] = False

    type: Literal["categorical"] = "categorical"
    values: tuple[Value, ...] = Field(min_length=1, max_length=MAX_CATEGORIES)
    descriptors: dict[str, tuple[float, ...]] | Literal["smiles"] = {}
    smiles: Annotated[dict[str, str], IF_ANY] = {}
    molecules: Annotated[dict[str, dict[str, float]], IF_ANY] = {}

    @model_validator(mode="before")
    @classmethod
    def _read_descriptors(cls, data: Any) -> Any:
        if not isinstance(data, Mapping) or not ("values" not in data or is_sequence(data["values"])):
            return data
        data = dict(data)
        if "values" in data and (data.get("smiles") or data.get("descriptors") is not None):
            with located("values"):
                data["values"] = plain(data["values"])
        with located("descriptors"):
            data |= _from_table(data.get("descriptors", {}), data.get("values"))
        if isinstance(smiles := data.get("smiles"), Mapping) and smiles:
            data = {"values": list(smiles)} | data | {"descriptors": data.get("descriptors") or SMILES}
            data["smiles"] = {_name(value): each or "" for value, each in smiles.items()}
        if isinstance(descriptors := data.get("descriptors"), Mapping) and "values" in data:
            data["descriptors"] = {
                name: _in_order(name, each, data["values"]) for name, each in descriptors.items()
            }
        return data if descriptors == SMILES else data | {"molecules": {}}

    @model_validator(mode="after")
    def _check_descriptors(self) -> Self:
        if self.descriptors == SMILES:
            return self._with_molecules()
        assert isinstance(self.descriptors, dict)
        if self.smiles:
            raise SpecError("give either these or numbers under `descriptors`, not both", ("smiles",))
        for name, column in self.descriptors.items():
            if len(column) != len(self.values):
                message = f"needs {len(self.values)} numbers, one per value, got {len(column)}"
                raise SpecError(message, ("descriptors", name))
        if self.descriptors and (twins := self._twins()):
            first, *others = (" and ".join(map(repr, group)) for group in twins)
            also = "".join(f", as do {group}" for group in others)
            message = f"{first} have the same descriptors{also}; add one that tells them apart"
            raise SpecError(message, ("descriptors",))
        return self

    def _with_molecules(self) -> Self:
        """With the numbers of just its own molecules. Without RDKit, a record has to supply them."""
        molecules = {}
        for position, value in enumerate(self.values):
            with located(*(("smiles", _name(value)) if self.smiles else ("values", position))):
                if (smiles := self.structure(value)) in self.molecules:
                    molecules[smiles] = self.molecules[smiles]
                elif not smiles or has_rdkit():
                    molecules[smiles] = dict(describe(smiles)) if smiles else {}
        vars(self)["molecules"] = molecules  # it is frozen only once it is built
        return self

    def structure(self, value: Any) -> str:
        """Return the SMILES of one of the values. That of null is empty, which is no molecule.

        Args:
            value: One of `values`.
        """
        if _name(value) in self.smiles:
            return self.smiles[_name(value)]
        if self.smiles and value is not None:
            hint = remedy(value, self.smiles.keys() - set(map(_name, self.values)))
            raise SpecError("this value needs its SMILES" + (f"; {hint}" if hint.endswith("?") else ""))
        if not isinstance(value, str | None):
            raise SpecError(f"{value!r} is not SMILES; map each value to its SMILES under `smiles`")
        return value or ""

    @cached_property
    def undescribed(self) -> list[Any]:
        """The molecules whose numbers are lacking, as RDKit is not installed."""
        molecules = self.values if self.descriptors == SMILES else ()
        return [value for value in molecules if self.structure(value) not in self.molecules]

    def declarations(self) -> list[str]:
        if not self.descriptors:
            return []
        if self.descriptors == SMILES:
            source = "the fragments and properties of its molecules"
        elif len(self.descriptors) > MOST_COLUMNS:
            source = f"the principal components of {len(self.descriptors)} descriptors"
        else:
            source = f"its descriptors ({listed(self.descriptors)})"
        return [f"is modelled by {source}, so one value's results speak for similar ones"]

    @property
    def width(self) -> int:
        return self._features.shape[1] if self.descriptors else len(self.values)

    @property
    def spread(self) -> float:
        return float(2 * self.levels().var(axis=0, ddof=1).sum())

    def position(self, block: Array) -> Array:
        if self.descriptors or self.retired:
            return super().position(block)
        return np.asarray(block.argmax(axis=1))

    def _twins(self) -> list[list[Any]]:
        """Each group of values that the descriptors do not tell apart."""
        groups: dict[tuple[float, ...], list[Any]] = {}
        for value, features in zip(self.values, self._table.tolist(), strict=True):
            groups.setdefault(tuple(features), []).append(value)
        return [group for group in groups.values() if len(group) > 1]

    @property
    def _table(self) -> Array:
        """A row of descriptors for each value."""
        assert isinstance(self.descriptors, dict)
        return np.array(list(self.descriptors.values())).T

    @cached_property
    def _features(self) -> Array:
        if not self.descriptors:
            return np.eye(len(self.values))
        if self.descriptors == SMILES:
            described = [self.molecules.get(self.structure(value), {}) for value in self.values]
            return principal_components(distances(described))
        if (table := self._table).shape[1] > MOST_COLUMNS:
            return principal_components(standardised_distances(table))
        spread = np.ptp(table, axis=0)
        return np.asarray((table - table.min(axis=0)) / np.where(spread > 0, spread, 1))


def _name(value: Any) -> str:
    """A value as the key of a JSON object."""
    return "null" if value is None else str(in_expression(value))


def _from_table(descriptors: Any, values: list[Any] | None) -> dict[str, Any]:
    """The fields that `descriptors` gives, if it is a table or the path of one."""
    if isinstance(descriptors, str) and descriptors.casefold() == SMILES:
        return {"descriptors": SMILES}
    if names_sheet(descriptors):
        return fields_from(read_sheet(descriptors), values)
    if hasattr(descriptors, "columns"):
        labelled = descriptors.index.name or descriptors.index.dtype.kind != "i"
        return fields_from(as_rows(descriptors.reset_index() if labelled else descriptors), values)
    if is_sequence(descriptors):
        return fields_from(as_rows(descriptors), values)
    if not isinstance(descriptors, Mapping):
        forms = "`smiles`, the path of a .csv or .xlsx file, or the numbers of each descriptor"
        raise SpecError(f"expected {forms}; got {descriptors!r:.200}")
    return {}


def _in_order(name: str, numbers: Any, values: list[Any]) -> Any:
    """One descriptor's numbers in the order of the `values`, if they are keyed by value."""
    if not isinstance(numbers, Mapping):
        return numbers
    keys = [hashable(value) if hashable(value) in numbers else in_expression(value) for value in values]
    if missing := [value for value, key in zip(values, keys, strict=True) if key not in numbers]:
        raise SpecError(f"there is no number for {missing[0]!r}", ("descriptors", name))
    return [numbers[key] for key in keys]
