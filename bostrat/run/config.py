"""A run as one YAML file. See docs/cli.md."""

import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import Field

from bostrat.errors import SpaceExhausted, SpecError
from bostrat.problem import Params, Problem
from bostrat.problem.amendment import require_molecules, undescribed, with_recorded_molecules
from bostrat.problem.parameters.descriptors import names_sheet
from bostrat.problem.problem import Texts
from bostrat.record.amend import amendments
from bostrat.record.journal import Journal
from bostrat.record.store import Store
from bostrat.run.document import YamlDocument
from bostrat.run.evaluator import Evaluator
from bostrat.run.folders import default_folder
from bostrat.run.imports import FunctionReference, allow_imports_from, import_plugin
from bostrat.run.loop import require_budget
from bostrat.run.options import Options
from bostrat.run.provenance import changes
from bostrat.run.start import open_for_run
from bostrat.run.worker.folder import TrialFolder
from bostrat.sheets import read_candidates, read_descriptors, read_results
from bostrat.spec import Spec, located
from bostrat.strategy import Compute, Situation, choose, normalise
from bostrat.strategy.recipes import require_support
from bostrat.study import Study

_EXAMPLES = "`function: train.py:objective` or `command: python train.py --lr {lr}`"


class Settings(Spec):
    """The top-level keys."""

    problem: Problem
    """What varies, what is measured and what is wanted."""
    recipe: Any = "auto"
    """A name, or a name with options: `{name: turbo, regions: 3}`."""
    seed: int | None = Field(None, ge=0, strict=True)
    """By default the record's, or else drawn and recorded."""
    evaluate: Options | None = None
    """A function or a command, and its workers. `run` needs it."""
    record: str | None = Field(None, min_length=1)
    """The file that holds the run; by default `runs/<config name>.jsonl`."""
    borrow: Texts | None = None
    """Records or tables of related tasks."""
    threads: int | None = Field(None, strict=True)
    """For the model; by default the record's, or else 1."""
    device: str | None = None
    """`cpu`, `cuda` or `cuda:N`; by default the record's, or else `cpu`."""


class Config:
    """A validated config. Reading one runs no code and writes nothing."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._folder = self.path.parent.resolve()
        self._document = YamlDocument(self.path)
        with self._document.line_numbers():
            data = self._with_candidates(self._with_descriptors(self._document.data))
            self.settings = settings = Settings.from_dict(data)
            self.problem = problem = settings.problem
            self.choice = choose(
                settings.recipe, Situation(problem, problem.batch_size, has_borrowed=bool(settings.borrow))
            )
            Compute.from_dict(settings.model_dump(include=set(Compute.model_fields), exclude_none=True))
            self.record = self._resolve(settings.record or f"runs/{self.path.stem}.jsonl")
            with located("record"):
                _check_record_path(self.record)
            if undescribed(problem) and self._has_record():  # without RDKit, the record has the numbers
                self.problem = with_recorded_molecules(Study.load(self.record).problem, problem)
            with located("problem"):
                require_molecules(self.problem)

    def compare_with_record(self) -> tuple[int, list[str]]:
        """How many trials it holds, and how opening it would amend it. Raises if it holds another study."""
        if not self._has_record():
            return 0, []
        with Store(self.record).reading() as state:
            recipe = normalise(self.settings.recipe)
            return len(state.trials), amendments(state, self.problem, recipe, self.settings.seed, self.record)

    def import_code(self) -> Evaluator | None:
        """Import the recipe's plug-ins and the objective, and check `evaluate` if it is given."""
        self._import_plugins()
        with self._document.line_numbers():
            strategy = self.choice.strategy.loaded(trusted=True)
            require_support(strategy, self.problem, strategy.name)
        if (options := self.settings.evaluate) is None:
            return None
        with self._document.line_numbers(), located("evaluate"):
            if (options.function is None) == (options.command is None):
                raise SpecError(f"give one of the two: {_EXAMPLES}")
            load = None
            if options.function is not None:
                with located("function"):
                    (load := FunctionReference(options.function, self._folder))()
            return Evaluator(options, self.problem, self._folder, load)

    def open(self) -> Study:
        """Create or resume the record. Neither `evaluate` nor a budget is needed."""
        self._import_plugins()
        given, lenders = self.settings, self.read_lenders()
        study = Study(
            self.problem, given.recipe, given.seed, self.record, threads=given.threads, device=given.device
        )
        if given.borrow is not None:
            dropped = {task: list[Params]() for task in study.borrowed if task not in given.borrow}
            with study.transaction():
                for task, source in {**dropped, **lenders}.items():
                    study.borrow(source, task)
        return study

    def read_lenders(self) -> dict[str, Study | list[Params]]:
        """The related tasks. One whose file has gone is left out, if the record holds its copy."""
        if not self.settings.borrow:
            return {}
        copied = Study.load(self.record).borrowed if self._has_record() else {}
        trial_run, lenders = Study(self.problem), dict[str, Study | list[Params]]()
        for position, task in enumerate(self.settings.borrow):
            if (path := self._resolve(task)).exists() or task not in copied:
                with self._document.line_numbers(), located("borrow", position):
                    is_record = path.suffix == ".jsonl"
                    lenders[task] = Study.load(path) if is_record else read_results(path, self.problem)
                    trial_run.borrow(lenders[task], task)
        return lenders

    def _has_record(self) -> bool:
        return self.record.exists() and next(Journal(self.record).read(), None) is not None

    @contextmanager
    def start(
        self, *, keep_results: bool = False, retry_failed: bool = False
    ) -> Iterator[tuple[Study, Evaluator]]:
        """Claim and open the record, but only once nothing else stands in the way of a run.

        Args:
            keep_results: Let the record's results count, though `evaluate` has changed.
            retry_failed: Make its failed trials pending again.
        """
        with self._document.line_numbers():
            with located("problem"):
                require_budget(self.problem)
            if (evaluator := self.import_code()) is None:
                raise SpecError(f"a run needs an objective; add {_EXAMPLES}", ("evaluate",))
        with open_for_run(self.record, evaluator, self.open, keep_results, retry_failed) as study:
            yield study, evaluator

    def compare_evaluator(self, evaluator: Evaluator | None) -> list[str]:
        """How it differs from the one that gave the record's results."""
        return changes(evaluator, Study.load(self.record)) if evaluator and self._has_record() else []

    def first_command(self, evaluator: Evaluator | None) -> list[str] | None:
        """The command line of the first suggestion: the record's, or else what a new record would get."""
        if evaluator is None or evaluator.load:
            return None
        trials = Study.load(self.record).trials if self._has_record() else []
        if not (suggested := [trial for trial in trials if not trial.added]):
            try:
                suggested = Study(self.problem, self.settings.recipe, self.settings.seed).ask()
            except SpaceExhausted:  # under safety limits, with added results as the only start
                return None
        folder = (evaluator.folder or default_folder(self.record)) / "START" / str(suggested[0].id)
        return evaluator.command_line(suggested[0], TrialFolder(folder))

    def _import_plugins(self) -> None:
        allow_imports_from(self._folder)
        with self._document.line_numbers():
            for slot, part in self.choice.strategy.filled.items():
                for path in filter(None, (each.import_path for each in part.walk())):
                    with located("recipe", slot):
                        import_plugin(path)

    def _with_descriptors(self, data: Any) -> Any:
        """`data`, with the rows of each sheet of descriptors that it names in place of the name."""
        match data:
            case {"problem": {"parameters": {**parameters}} as problem}:
                for name, fields in parameters.items():
                    if isinstance(fields, Mapping) and names_sheet(path := fields.get("descriptors")):
                        values = listed if isinstance(listed := fields.get("values"), list) else []
                        with located("problem", "parameters", str(name), "descriptors"):
                            rows = read_descriptors(self._resolve(str(path)), str(name), values)
                        parameters[name] = {**fields, "descriptors": rows}
                return {**data, "problem": {**problem, "parameters": parameters}}
        return data

    def _with_candidates(self, data: Any) -> Any:
        """`data`, with the rows of the CSV file that it names in place of the name."""
        problem = data.get("problem") if isinstance(data, Mapping) else None
        if not isinstance(problem, Mapping) or not isinstance(problem.get("candidates"), str):
            return data
        with located("problem"):
            space = Problem.from_dict({**problem, "candidates": None}).space
            with located("candidates"):
                rows = read_candidates(self._resolve(problem["candidates"]), space)
        return {**data, "problem": {**problem, "candidates": rows}}

    def _resolve(self, path: str) -> Path:
        return self._folder / os.path.expanduser(path)  # noqa: PTH111 (Path's raises on an unknown user)


def _check_record_path(record: Path) -> None:
    """Only a path that can never be a file is refused; the journal reports the rest when it writes."""
    try:
        mode = record.stat().st_mode
    except FileNotFoundError:
        return
    except (OSError, ValueError) as error:
        raise SpecError(f"{error}; choose another path") from None
    if stat.S_ISDIR(mode):
        raise SpecError(f"{record} is a folder; name a file, such as runs/tune.jsonl")
