"""A strategy: one part in each slot."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, SerializeAsAny, ValidationInfo, field_validator, model_validator

from bostrat.errors import SpecError, remedy
from bostrat.problem import Problem
from bostrat.spec import Spec
from bostrat.strategy import parts

SLOTS: dict[str, type[parts.Part]] = {
    "design": parts.Design,
    "embedding": parts.Embedding,
    "model": parts.BaseModelPart,
    "region": parts.BaseRegion,
    "acquisition": parts.BaseAcquisition,
    "batch": parts.BaseBatch,
    "search": parts.Search,
    "schedule": parts.BaseSchedule,
}


class Strategy(Spec):
    """How points are proposed. A slot takes a part's name, a dict of its options, or an import path.

    Without an acquisition or a schedule, every point comes from the design.
    """

    name: str = "custom"
    design: parts.Design = Field(default_factory=parts.Design)
    embedding: parts.Embedding | None = None
    model: SerializeAsAny[parts.BaseModelPart] = Field(default_factory=parts.DenseModel)
    region: SerializeAsAny[parts.BaseRegion] = Field(default_factory=parts.WholeSpace)
    acquisition: SerializeAsAny[parts.BaseAcquisition | None] = Field(default_factory=parts.Improvement)
    batch: SerializeAsAny[parts.BaseBatch] = Field(default_factory=parts.Believer)
    search: parts.Search = Field(default_factory=parts.Search)
    schedule: SerializeAsAny[parts.BaseSchedule | None] = None

    @field_validator(*SLOTS, mode="before")
    @classmethod
    def _read_part(cls, given: Any, info: ValidationInfo) -> Any:
        slot = str(info.field_name)
        if not isinstance(fields := _expand(given), dict):
            return fields
        default = cls.model_fields[slot].get_default(call_default_factory=True)
        return SLOTS[slot].named({"name": default.name, **fields} if default else fields)

    @model_validator(mode="before")
    @classmethod
    def _imply_draws(cls, data: Any) -> Any:
        acquisition = _expand(data.get("acquisition")) if isinstance(data, Mapping) else None
        return {"batch": "draws", **data} if acquisition and _name(acquisition) == "thompson" else data

    @model_validator(mode="after")
    def _check_fit(self) -> Self:
        if self.name == "auto":
            raise SpecError("'auto' is the name of the selection rules; choose another", ("name",))
        if self.schedule and self.acquisition:
            raise SpecError("a schedule chooses its own points; set acquisition to null", ("schedule",))
        if isinstance(self.batch, parts.Draws) != isinstance(self.acquisition, parts.Thompson):
            raise SpecError("the batch rule 'draws' and the acquisition 'thompson' go together", ("batch",))
        if (needed := self.batch.acquisitions) and getattr(self.acquisition, "name", None) not in needed:
            raise SpecError(f"{self.batch.name!r} needs {' or '.join(needed)}; use 'believer'", ("batch",))
        if isinstance(self.batch, parts.MultiScale) and not isinstance(self.model, parts.DenseModel):
            raise SpecError("'msmr' stretches the lengthscales of the model 'gp', and no other", ("batch",))
        if self.embedding and (self.chooses_fidelity or not _sees_embeddings(self.model)):
            raise SpecError(
                "an embedding hides the parameters, so it takes no fidelity, and the model 'gp' "
                "or a 'kernel' that names none",
                ("embedding",),
            )
        return self

    @property
    def filled(self) -> dict[str, parts.Part]:
        return {slot: part for slot in SLOTS if (part := getattr(self, slot))}

    @property
    def plugins(self) -> list[parts.Plugin]:
        return [part for part in self.filled.values() if isinstance(part, parts.Plugin)]

    @property
    def chooses_fidelity(self) -> bool:
        return any(part.chooses_fidelity for part in self.filled.values())

    @property
    def smooth(self) -> bool:
        return all(part.smooth for part in self.filled.values())

    def objection(self, problem: Problem) -> str | None:
        """Why this strategy cannot serve `problem`, if it cannot."""
        if problem.safety and not isinstance(self.schedule, parts.Safe):
            return "it could leave the safe set"
        if problem.compared and (self.acquisition or isinstance(self.schedule, parts.Halving | parts.Parzen)):
            return f"it cannot handle {parts.Trait.COMPARED.value}"
        return next(filter(None, (part.objection(problem) for part in self.filled.values())), None)

    def override(self, options: Mapping[str, Any]) -> Strategy:
        """A copy with `options` applied. A key is a slot, or an option of the part in one slot."""
        slots = self.to_dict()
        for slot in options.keys() & SLOTS:
            given, current = _expand(options[slot]), slots[slot]
            same_part = (
                current and isinstance(given, dict) and given.get("name", current["name"]) == current["name"]
            )
            slots[slot] = current | given if same_part else given
        reslotted = Strategy.from_dict(slots)
        slots = reslotted.to_dict()
        known = {option: slot for slot in reslotted.filled for option in slots[slot] if option != "name"}
        for option in (key for key in options if key not in SLOTS):
            if option not in known:
                raise SpecError(
                    f"not an option of {self.name!r}; {remedy(option, [*known, *SLOTS])}", (option,)
                )
            slots[known[option]][option] = options[option]
        try:
            return Strategy.from_dict(slots)
        except SpecError as error:
            raise SpecError(error.message, error.path[1:]) from None  # the user wrote no slot


def _expand(given: Any) -> Any:
    if isinstance(given, parts.Part):
        return given.to_dict()
    if callable(given) and hasattr(given, "__qualname__"):
        given = f"{given.__module__}:{given.__qualname__}"
    if isinstance(given, str):
        given = {"path": given} if "." in given or ":" in given else {"name": given}
    if isinstance(given, Mapping):
        return {"name": "plugin", **given} if "path" in given else dict(given)
    return given


def _sees_embeddings(model: parts.BaseModelPart) -> bool:
    if isinstance(model, parts.KernelModel):
        return not any(factor.operands or factor.value == "fidelity" for factor in model.factors)
    return isinstance(model, parts.DenseModel)


def _name(part: Any) -> Any:
    return part.get("name") if isinstance(part, dict) else None
