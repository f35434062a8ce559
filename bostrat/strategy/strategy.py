"""A strategy: one part in each slot."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from bostrat.errors import SpecError, remedy
from bostrat.problem import Problem
from bostrat.spec import located
from bostrat.strategy.acquisition import Acquisition, Improvement, ThompsonSampling
from bostrat.strategy.batch import MSMR, BatchRule, KrigingBeliever, ThompsonDraws
from bostrat.strategy.design import POSITION, Design, SpaceFilling
from bostrat.strategy.embedding import Embedding
from bostrat.strategy.generator import Generator
from bostrat.strategy.model import GaussianProcess, KernelGP, Model
from bostrat.strategy.part import Part, Plugin, Trait, expanded
from bostrat.strategy.region import Region, WholeSpace
from bostrat.strategy.search import BoTorchSearch, Multistart, Search
from bostrat.strategy.tensor_api import TensorAPI
lazy from bostrat.strategy import auto, recipes

SLOTS: dict[str, type[Part]] = {
    "design": Design,
    "embedding": Embedding,
    "model": Model,
    "region": Region,
    "acquisition": Acquisition,
    "batch": BatchRule,
    "search": Search,
    "schedule": Generator,
}


class Strategy(TensorAPI):
    """How points are proposed. A slot takes a part, its name, a dict of its options, or an import path.

    Without an acquisition or a schedule, every point comes from the design.

    Args:
        name: What records and reports call it.
        design: The first points.
        embedding: A subspace for all points, if any.
        model: From results to a posterior.
        region: Where to search, and which results to fit.
        acquisition: What makes a point worth evaluating.
        batch: How to fill several places, given the pending points.
        search: How the acquisition is maximised.
        schedule: A generator that chooses its own points, in place of the acquisition.
    """

    name: str = "custom"
    design: Design = Field(default_factory=SpaceFilling)
    embedding: Embedding | None = None
    model: Model = Field(default_factory=GaussianProcess)
    region: Region = Field(default_factory=WholeSpace)
    acquisition: Acquisition | None = Field(default_factory=Improvement)
    batch: BatchRule = Field(default_factory=KrigingBeliever)
    search: Search = Field(default_factory=Multistart)
    schedule: Generator | None = None

    @classmethod
    def from_recipe(cls, name: str, /, **options: Any) -> TensorAPI:
        """The strategy of a named recipe. That of "auto" is chosen anew for the tensors of each call.

        Args:
            name: One of `bostrat.list_recipes()`.
            **options: As `override` takes them, such as `regions=2` or `model="forest"`.
        """
        if name == "auto":
            return auto.Auto(options=options)
        return recipes.get_recipe(name).strategy.override(options)

    def override(self, options: Mapping[str, Any]) -> Strategy:
        """A copy with `options` applied. A key is a slot, or an option of the part in one slot."""
        slots = dict(self)
        if "acquisition" in options and type(self.batch) in (KrigingBeliever, ThompsonDraws):
            del slots["batch"]  # the new acquisition implies one
        for slot in options.keys() & SLOTS:
            with located(slot):
                given, current = expanded(options[slot]), getattr(self, slot)
                slots[slot] = current.updated(given) if _adjusts(given, current) else given
        parts = (reslotted := self.from_dict(slots)).filled
        owners = {key: slot for slot, part in parts.items() for key in type(part).model_fields}
        del owners["name"]
        if unknown := [key for key in options if key not in SLOTS and key not in owners]:
            hint = remedy(unknown[0], [*owners, *SLOTS])
            raise SpecError(f"not an option of {self.name!r}; {hint}", (unknown[0],))
        for slot in {owners[key] for key in options.keys() - SLOTS}:
            own = {key: value for key, value in options.items() if owners.get(key) == slot}
            parts[slot] = parts[slot].updated(own)
        return self.from_dict(dict(reslotted) | parts)

    def objection(self, problem: Problem) -> str | None:
        """Why this strategy cannot serve `problem`, if it cannot."""
        claims = self.schedule.requires if self.schedule else ()
        if problem.safety and not (Trait.SAFETY in claims or isinstance(self.schedule, Plugin)):
            return "it could leave the safe set"
        if problem.compared and self.acquisition:
            return f"it cannot handle {Trait.COMPARED.value}"
        return next(filter(None, (part.objection(problem) for part in self.parts)), None)

    def loaded(self, trusted: Strategy | bool) -> Strategy:
        """This strategy with its plug-ins imported: all or none of them, or those of a `trusted` strategy."""
        vouching = trusted if isinstance(trusted, bool) else [*trusted.parts, *trusted.loaded(True).parts]
        parts = {slot: part.loaded(vouching) for slot, part in self.filled.items()}
        return self.from_dict(dict(self) | parts)

    def choose(self, situation: auto.Situation) -> auto.Choice:
        return auto.choose(self, situation)

    @staticmethod
    def lasting(recorded: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the parts' `recorded` states that outlive an amendment."""
        return {name: value for name, value in recorded.items() if name == POSITION.name}

    @property
    def filled(self) -> dict[str, Part]:
        """The part in each slot that has one."""
        return {slot: part for slot in SLOTS if (part := getattr(self, slot))}

    @property
    def parts(self) -> list[Part]:
        """Every part, nested ones included."""
        return [each for part in self.filled.values() for each in part.walk()]

    @property
    def import_paths(self) -> list[str]:
        """Those of the parts from outside the package."""
        return [part.import_path for part in self.parts if part.import_path]

    @property
    def chooses_fidelity(self) -> bool:
        """Whether its points may lie below the target fidelity."""
        return any(part.chooses_fidelity for part in self.parts)

    @property
    def smooth(self) -> bool:
        """Whether the search may follow gradients."""
        return all(part.smooth for part in self.parts)

    @property
    def borrows(self) -> bool:
        """Whether it uses the results of related tasks."""
        return any(isinstance(part, Model) and part.borrows for part in self.model.walk())

    @field_validator(*SLOTS, mode="before")
    @classmethod
    def _name_the_usual_part(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given := expanded(given), dict) or "name" in given:
            return given
        usual = cls.model_fields[str(info.field_name)].get_default(call_default_factory=True)
        return {"name": usual.name, **given} if usual else given

    @model_validator(mode="before")
    @classmethod
    def _imply_draws(cls, data: Any) -> Any:
        given = expanded(data.get("acquisition")) if isinstance(data, Mapping) else None
        name = given.get("name") if isinstance(given, dict) else getattr(given, "name", None)
        return {"batch": "draws", **data} if name == "thompson" else data

    @model_validator(mode="after")
    def _check_fit(self) -> Self:
        if self.name == "auto":
            raise SpecError("'auto' is the name of the selection rules; choose another", ("name",))
        if self.schedule and self.acquisition:
            raise SpecError("a schedule chooses its own points; set acquisition to null", ("schedule",))
        if any(isinstance(part, Plugin) and not part.factory for part in self.filled.values()):
            return self  # the rest is checked once they are imported
        if isinstance(self.batch, ThompsonDraws) != isinstance(self.acquisition, ThompsonSampling):
            raise SpecError("the batch rule 'draws' and the acquisition 'thompson' go together", ("batch",))
        if not self.batch.suits(self.acquisition):
            needed = self.batch.acquisitions
            raise SpecError(f"{self.batch.label!r} needs {' or '.join(needed)}; use 'believer'", ("batch",))
        if isinstance(self.batch, MSMR) and not isinstance(self.model, GaussianProcess):
            raise SpecError("'msmr' stretches the lengthscales of the model 'gp', and no other", ("batch",))
        if isinstance(self.search, BoTorchSearch) and not self.smooth:
            raise SpecError("'botorch' needs gradients, which a part lacks; use 'multistart'", ("search",))
        if self.embedding and (self.chooses_fidelity or not _sees_embeddings(self.model)):
            raise SpecError(
                "an embedding hides the parameters, so it takes no fidelity, and the model 'gp' "
                "or a 'kernel' that names none",
                ("embedding",),
            )
        return self


def _adjusts(given: Any, current: Part | None) -> bool:
    """Whether `given` has options for the current part, as against naming another."""
    if current is None or not isinstance(given, dict):
        return False
    return "name" not in given or (given["name"] == current.name and not current.import_path)


def _sees_embeddings(model: Model) -> bool:
    if isinstance(model, KernelGP):
        return not any(factor.operands or factor.value == "fidelity" for factor in model.factors)
    return isinstance(model, GaussianProcess)
