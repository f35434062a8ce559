"""The options of a run, checked against its problem, and the work that they make of a trial."""

import os
import re
import secrets
import shutil
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from bostrat.errors import SpecError, logger, remedy
from bostrat.problem import Problem, Trial
from bostrat.problem.outcomes import BOUND, VERDICTS
from bostrat.problem.trials import NOISE_SUFFIX, WALL_TIME
from bostrat.run.options import Cluster, Options
from bostrat.run.redaction import Redactor, hide_credentials
from bostrat.run.template import PROVIDED, CommandTemplate, Template
from bostrat.run.worker.folder import TrialFolder
from bostrat.run.worker.function import Call, IsolatedCall, ObjectiveFunction
from bostrat.run.worker.output import OutputFormat
from bostrat.run.worker.program import Program
from bostrat.run.worker.task import Work
from bostrat.spec import located

Loader = Callable[[], ObjectiveFunction]


class Evaluator:
    """Turns trials into work for a worker: a function's call or a command line."""

    def __init__(self, options: Options, problem: Problem, directory: Path, load: Loader | None) -> None:
        """`load` gives the function, unless there is a command. Paths are relative to `directory`."""
        self.options, self.directory, self.load = options, directory, load
        self.folder = directory / os.path.expanduser(options.folder) if options.folder else None  # noqa: PTH111
        self.redact = Redactor(options.env.values())
        self._run_id = secrets.token_hex(8)
        self._parallel = bool(options.executor) or (options.workers or 1) > 1
        self.in_process = load is not None and not (self._parallel or options.timeout or options.env)
        if sys.platform == "win32" and not self.in_process:
            raise SpecError("commands, time-outs and workers need Linux or macOS; on Windows use WSL")
        if options.stop and (reason := _why_never_stopped(problem)):
            raise SpecError(f"{reason}; remove this", ("stop",))
        if isinstance(options.executor, Cluster):
            with located("executor"):
                options.executor.check_installed()
        # A function's process serves many trials, so nothing of one trial can be in its environment.
        allowed = dict.fromkeys(["worker"] if load else [*problem.parameters, *PROVIDED])
        self._env = {}
        for name, source in options.env.items():
            try:
                self._env[name] = Template(source, allowed)
            except SpecError as error:
                raise SpecError(self.redact(error.message), ("env", name)) from None
        if load is None:
            with located("command"):
                self._command = CommandTemplate(options.command, problem)
                self._check_program()
            named = self._command.names.union(*(text.names for text in self._env.values()))
            with located("result_file"):
                self._result_file = self._read_result_file(allowed, named - problem.parameters.keys())
            self._form = _read_format(options, problem)
            _warn_of_unused(problem, named)

    def work(self, trial: Trial, worker: int, folder: TrialFolder) -> Work:
        options = self.options
        if self.load is None:
            return self._program(trial, worker, folder)
        # Another's process cannot be killed or given variables, and a cluster's may run several trials.
        if options.timeout or isinstance(options.executor, Cluster) or (options.executor and options.env):
            return IsolatedCall(self.load, self.function_env(worker), self._run_id)
        return Call(self.load, owns_process=not (self.in_process or options.executor))

    @property
    def warm_up(self) -> Callable[[], object]:
        """What a local worker can do while it waits for its first trial."""
        if self.load and not self.options.timeout:
            return Call(self.load, owns_process=True).warm_up
        return os.getpid

    @property
    def command_template(self) -> list[str]:
        """The command's arguments, with the placeholders that they hold."""
        return self._command.fill({name: f"{{{name}}}" for name in self._command.names})

    def command_line(self, trial: Trial, folder: TrialFolder) -> list[str]:
        """The arguments of a trial's command on the first worker, fit to be shown."""
        arguments = self._program(trial, 0, folder).arguments
        return [hide_credentials(argument, self.options.env) for argument in arguments]

    def function_env(self, worker: int) -> dict[str, str]:
        return self._filled_env({"worker": worker}) if self.load else {}

    def _program(self, trial: Trial, worker: int, folder: TrialFolder) -> Program:
        provided = (trial.id, worker, folder.path, folder.checkpoint, folder.settings, folder.result)
        values = dict(zip(PROVIDED, provided, strict=True)) | trial.params
        result_file = self._result_file and self._result_file.fill(values)
        return Program(
            self._command.fill(values),
            self.directory,
            {"PYTHONUNBUFFERED": "1"} | self._filled_env(values),  # or progress would arrive at the end
            self._form,
            self.directory / result_file if result_file else None,
        )

    def _filled_env(self, values: dict[str, Any]) -> dict[str, str]:
        return {name: value for name, text in self._env.items() if (value := text.fill(values)) is not None}

    def _check_program(self) -> None:
        """Only where it would run here: a cluster's machines may have other programs."""
        program = self._command.program.fill({})
        if program is None or self.options.executor or "PATH" in self._env:
            return
        if not shutil.which(self.directory / program if os.sep in program else program):
            hint = "install it, or give its path"
            if (self.directory / program).is_file():
                hint = "start it as ./NAME once it is executable, or put its interpreter before it"
            elif "=" in program:
                hint = "set variables under `env`"
            raise SpecError(f"there is no program {program!r}; {hint}")

    def _read_result_file(self, allowed: Collection[str], provided: set[str]) -> Template | None:
        if self.options.result_file is None:
            return Template("{result}", allowed) if "result" in provided else None
        text = Template(self.options.result_file, allowed)
        if self._parallel and text.names.isdisjoint(PROVIDED):
            hint = "put {folder}, {id} or {worker} in its path"
            raise SpecError(f"workers would overwrite each other's; {hint}")
        return text


def _why_never_stopped(problem: Problem) -> str | None:
    name, *others = problem.objectives
    if problem.explores:
        return "no trial is hopeless when you explore"
    if others:
        return "trials can be stopped early on one objective only"
    if name in problem.formulas or problem.all_outcomes[name].type == "binary":
        return "a formula, or a pass or fail, has no intermediate values to stop a trial by"
    return None


def _warn_of_unused(problem: Problem, named: set[str]) -> None:
    if named.isdisjoint({"settings", "folder"}) and (
        unused := problem.space.free.keys() - named - {*problem.contexts}
    ):
        logger.warning("the command is never told %s", ", ".join(f"{{{name}}}" for name in sorted(unused)))


def _read_format(options: Options, problem: Problem) -> OutputFormat:
    known = [
        *problem.all_outcomes,
        *problem.contexts,
        *(name + NOISE_SUFFIX for name in problem.all_outcomes),
    ]
    measured = [name for name in problem.measured if name != WALL_TIME]
    missing = [name for name in measured if name not in options.patterns]
    for name in options.patterns:
        if name not in known and missing:  # with every outcome given, it is an extra measurement
            raise SpecError(f"not an outcome; {remedy(name, missing)}", ("patterns", name))
    patterns = {name: re.compile(pattern) for name, pattern in options.patterns.items()}
    progress = re.compile(options.progress) if options.progress else None
    first = problem.all_outcomes[(measured or problem.measured)[0]]
    words = [*first.words, *(VERDICTS if first.type == "binary" else ())]
    in_words = re.compile("|".join([BOUND.pattern, *map(re.escape, words)]), re.IGNORECASE)
    return OutputFormat(problem.measured, patterns, progress, measured, in_words)
