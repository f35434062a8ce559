"""How trials are evaluated: a config's `evaluate` block, and the keywords of `optimize`."""

import importlib.util
import re
from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from bostrat.errors import SpecError
from bostrat.limits import MAX_WORKERS
from bostrat.spec import Number, Spec, Whole


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise SpecError(f"not a regular expression: {error}") from None
    return pattern


def _one_group(pattern: str) -> str:
    if re.compile(pattern).groups != 1:
        raise SpecError(r"put one group around the number, as in 'loss: (\S+)'; write any other as (?:...)")
    return pattern


def _value_group(pattern: str) -> str:
    if "value" not in re.compile(pattern).groupindex:
        raise SpecError(r"name the groups, as in 'epoch (?P<step>\d+) loss (?P<value>\S+)'")
    return pattern


def _as_text(given: Any) -> Any:
    """YAML reads an argument such as 8 as a number, and a bare {name} as a mapping."""
    if isinstance(given, Mapping):
        raise SpecError("put a placeholder in quotes, or YAML takes it for a mapping")
    return str(given) if type(given) in (int, float) or hasattr(given, "__fspath__") else given


Pattern = Annotated[str, AfterValidator(_compiles)]
Text = Annotated[str, BeforeValidator(_as_text)]


class Stop(Spec):
    """The rule that ends hopeless trials."""

    rule: Literal["median", "halving"]
    after: Whole = Field(5, gt=0)
    """How many trials must have reached a step before any is stopped there."""
    grace: Number = Field(0, ge=0)
    """No trial is stopped before this step."""
    eta: Number = Field(3, ge=1.1)

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, data: Any) -> Any:
        return {"rule": data} if isinstance(data, str) else data


class Cluster(Spec):
    dask: str | None = Field(None, min_length=1)
    """The address of a running scheduler."""
    slurm: dict[str, Any] | None = None
    """Options of `dask_jobqueue.SLURMCluster`."""

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if (self.dask is None) == (self.slurm is None):
            raise SpecError("give either {dask: ADDRESS} or {slurm: {memory: 4GB, ...}}")
        if self.slurm is not None and not (self.slurm.keys().isdisjoint({"processes", "n_workers"})):
            raise SpecError("each job is one worker; set their number with `workers`", ("slurm",))
        return self

    def check_installed(self) -> None:
        """Refuse a cluster whose libraries are missing."""
        needed = ["distributed"] if self.dask else ["dask_jobqueue", "cryptography"]
        if missing := [module for module in needed if importlib.util.find_spec(module) is None]:
            raise SpecError(f"this needs {missing[0]}; install bostrat with its [dask] extra")


class Options(Spec):
    """See docs/evaluate.md."""

    function: str | None = None
    command: Any = None
    patterns: dict[str, Annotated[Pattern, AfterValidator(_one_group)]] = {}
    progress: Annotated[Pattern, AfterValidator(_value_group)] | None = None
    result_file: Text | None = Field(None, min_length=1)
    env: dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], Text] = {}
    timeout: Number | None = Field(None, gt=0)
    stop: Stop | None = None
    workers: Whole | None = Field(None, gt=0, le=MAX_WORKERS)
    synchronous: bool = False
    executor: Any = None
    retries: Whole = Field(2, ge=0)
    patience: Whole = Field(5, ge=0)
    folder: Text | None = Field(None, min_length=1)

    @field_validator("env", mode="before")
    @classmethod
    def _check_env(cls, given: Any) -> Any:
        """The usual messages would show the values."""
        if isinstance(given, Mapping) and all(isinstance(_as_text(each), str) for each in given.values()):
            return given
        raise SpecError('give each variable as text, as in {MODE: fast, DEBUG: "true"}')

    @field_validator("executor")
    @classmethod
    def _check_executor(cls, given: Any) -> Any:
        if hasattr(given, "get_executor"):
            raise SpecError("a Dask client is no Executor; pass {'dask': client.scheduler.address}")
        return given if given is None or isinstance(given, Executor) else Cluster.from_dict(given)

    @field_validator("command")
    @classmethod
    def _check_command(cls, given: Any) -> Any:
        """Text, or a list whose items are arguments or groups of them."""

        def argument(item: Any) -> str:
            if not isinstance(text := _as_text(item), str):
                raise SpecError(f"an argument must be text, got {item!r:.200}; put it in quotes")
            return text

        if not isinstance(given, list | tuple):
            return None if given is None else argument(given)
        return [
            [*map(argument, item)] if isinstance(item, list | tuple) else argument(item) for item in given
        ]

    @model_validator(mode="after")
    def _check_command_options(self) -> Self:
        for name in ("patterns", "progress", "result_file"):
            if self.command is None and getattr(self, name):
                raise SpecError("only a command has this; a function returns its result", (name,))
        return self
