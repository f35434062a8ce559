"""Commands with `{name}` placeholders. A template is split before any value is put in."""

import json
import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from bostrat.errors import SpecError, remedy
from bostrat.problem import Permutation, Problem

PROVIDED = ("id", "worker", "folder", "checkpoint", "settings", "result")
"""Placeholders beside the parameters. A parameter of the same name comes first."""

_TOKEN = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]")
_FLAG = re.compile(r"--?[^\W\d][^={}]*")
_SHELL = re.compile(r"(a|r?ba|da|fi|t?c|r?z|m?k|ya)?sh[\d.-]*")
_SHELL_SCRIPT_OPTION = re.compile(r"[-+][a-z]*c|--[a-z-]*command", re.IGNORECASE)
_RUNS_FILE = re.compile(
    r"(([-+][beElnuvx]+|[-+][beElnuvx]*[oO]\0\w+|--(login|noprofile|norc|posix)?)\0)+[^-+{\0][^{\0]*\0"
)
"""A shell's arguments that are surely options and then a file. An unknown option might take it as a value."""
_CODE_OPTION = re.compile(r"-[A-Za-z]{0,2}[ceE]|-batch|--?([Cc]ommand|eval|wrap)")
_ONE_LINERS = re.compile(r"[gmn]?awk|sed|jq|node")
"""These take code as a plain argument, or under an option of their own."""
_QUOTED = re.compile(r"""(['"])\{([^{}]+)\}\1""")
_OPERATOR = re.compile(r"\|\|?|&&?|<|\d?>>?|\d?>&\d")


class Template:
    """One argument, path or variable. As in `str.format`, a literal brace is doubled."""

    def __init__(self, source: str, allowed: Collection[str]) -> None:
        self.source = source
        self.names: set[str] = set()
        for token in _TOKEN.finditer(source):
            if token[1] in allowed:
                self.names.add(token[1])
            elif token[0] not in ("{{", "}}"):
                hint = f" ({remedy(token[1], allowed)})" if token[1] else ""
                raise SpecError(f"{token[0]} is not a placeholder{hint}; write a literal brace twice")

    def fill(self, values: Mapping[str, Any]) -> str | None:
        """`None` if it names a parameter that is switched off."""

        def replacement(token: re.Match[str]) -> str:
            return token[0][0] if token[1] is None else _as_argument(values[token[1]])

        return _TOKEN.sub(replacement, self.source) if self.names <= values.keys() else None


class CommandTemplate:
    """Groups of arguments. A group that names a parameter that is switched off is left out."""

    def __init__(self, template: str | Sequence[str | list[str]], problem: Problem) -> None:
        allowed = dict.fromkeys([*problem.parameters, *PROVIDED])
        conditional = {name for name, parameter in problem.parameters.items() if parameter.when}
        self._groups: list[list[Template]] = []
        for item in _split(template) if isinstance(template, str) else template:
            group = [Template(source, allowed) for source in ([item] if isinstance(item, str) else item)]
            if isinstance(item, str) and _is_value_of(item, conditional) and self._ends_in_flag():
                self._groups[-1] += group
            elif group:
                self._groups.append(group)
        self._arguments = [text for group in self._groups for text in group]
        if not self._arguments or self._arguments[0].names & conditional:
            raise SpecError("name the program to run, as in: python train.py --lr {lr}")
        self.names = {name for text in self._arguments for name in text.names}
        self.program = self._arguments[0]
        self._check_groups(problem)
        self._check_code(problem)

    def fill(self, values: Mapping[str, Any]) -> list[str]:
        """The arguments for these values of the placeholders."""
        groups = ([text.fill(values) for text in group] for group in self._groups)
        return [str(argument) for group in groups if None not in group for argument in group]

    def _ends_in_flag(self) -> bool:
        match self._groups[-1:]:
            case [[last]]:
                return bool(_FLAG.fullmatch(last.source))
        return False

    def _check_groups(self, problem: Problem) -> None:
        """Leaving a group out must not keep a parameter that is switched on from the program."""
        for group in self._groups:
            names = sorted({name for text in group for name in text.names if name in problem.parameters})
            for name in names[1:]:
                if problem.parameters[name].when != problem.parameters[names[0]].when:
                    raise SpecError(
                        f"{{{names[0]}}} and {{{name}}} are not switched on together, so they cannot share "
                        "an argument; separate them, or pass {settings}, a JSON file"
                    )

    def _check_code(self, problem: Problem) -> None:
        """No text may land in an argument that is run as code."""
        texts = {name for name, parameter in problem.parameters.items() if _may_be_text(parameter)}
        paths = {"folder", "checkpoint", "settings", "result"} - problem.parameters.keys()
        for argument in _shell_scripts(self._arguments):
            if name := min(argument.names & (texts | paths), default=None):
                raise SpecError(
                    f"a shell would run {{{name}}} as code; "
                    f"pass it after the script, as in: sh -c 'train \"$1\"' sh {{{name}}}"
                )
        for argument in _other_code(self._arguments):
            if name := min(argument.names & texts, default=None):
                raise SpecError(
                    f"{{{name}}} would be run as code in {argument.source!r:.200}; "
                    "move that code into a script, and give it the value as an argument or in {settings}"
                )
        for argument in self._arguments:  # quotes that reach the program show that it parses the argument
            for quote, name in _QUOTED.findall(argument.source):
                if name in texts and any(quote in value for value in _spellings(problem.parameters[name])):
                    raise SpecError(
                        f"a value of {{{name}}} would end the quotes around it in {argument.source!r:.200}; "
                        "give it as an argument of its own, or in {settings}"
                    )


def _shell_scripts(arguments: Sequence[Template]) -> Iterator[Template]:
    """The arguments that may be the script of a shell's `-c`.

    Which one it is depends on the shell's other options. But a script can read later arguments only
    through a `$`, so all from `-c` to the first `$` count, whatever options come before or between.
    """
    has_options = follows_shell = may_be_script = False
    for index, argument in enumerate(arguments):
        # A shell that is given a file hands all the rest to that file.
        if follows_shell and argument.source.startswith(("-", "+")):
            has_options |= not _RUNS_FILE.match("\0".join(each.source for each in arguments[index:]))
        may_be_script |= has_options and bool(_SHELL_SCRIPT_OPTION.match(argument.source))
        if may_be_script:
            yield argument
        may_be_script &= "$" not in _literal(argument.source)
        follows_shell = bool(_SHELL.fullmatch(PurePath(argument.source).name))


def _other_code(arguments: Sequence[Template]) -> Iterator[Template]:
    """Code for any other program, as in `python -c`, `su -c` or `sbatch --wrap`, and all that follows ssh."""
    previous, is_remote, is_one_liner = "", False, False
    for argument in arguments:
        takes_code = any(map(_CODE_OPTION.fullmatch, (previous, argument.source.partition("=")[0])))
        if is_remote or ((takes_code or is_one_liner) and _needs_quotes(_literal(argument.source))):
            yield argument
        previous = argument.source
        is_remote |= PurePath(previous).name == "ssh"
        is_one_liner |= bool(_ONE_LINERS.fullmatch(PurePath(previous).name))


def _is_value_of(argument: str, names: Collection[str]) -> bool:
    """Whether it is one of these placeholders, perhaps with a suffix as in `{size}px`, and no `key=value`."""
    token = _TOKEN.match(argument)
    return token is not None and token[1] in names and "=" not in _literal(argument)


def _literal(source: str) -> str:
    """With a plain word in the place of each placeholder."""
    return _TOKEN.sub(lambda token: "_" if token[1] else token[0], source)


def _as_argument(value: Any) -> str:
    return str(value) if isinstance(value, str | PurePath) else json.dumps(value, ensure_ascii=False)


def _needs_quotes(word: str) -> bool:
    return shlex.quote(word) != word


def _may_be_text(parameter: Any) -> bool:
    return any(map(_needs_quotes, _spellings(parameter)))


def _spellings(parameter: Any) -> Iterator[str]:
    if isinstance(parameter, Permutation):
        return map(_as_argument, [parameter.middle])
    return map(_as_argument, getattr(parameter, "values", None) or [getattr(parameter, "value", None)])


def _split(template: str) -> list[str]:
    """As a shell splits words. Placeholders stand aside meanwhile, as a name may hold spaces and quotes."""
    if "\0" in template:
        raise SpecError("a command cannot hold a null character")
    placeholders = iter([token[0] for token in _TOKEN.finditer(template) if token[1]])
    masked = _TOKEN.sub(lambda token: "\0" if token[1] else token[0], template)
    try:
        words = shlex.split(masked.replace("\\\n", " "))
    except ValueError as error:
        raise SpecError(f"{str(error).lower()}; mend the quotes, or write the command as a list") from None
    if operator := next(filter(_OPERATOR.fullmatch, words), None):
        raise SpecError(
            f"no shell runs the command, so {operator} would be an argument; "
            "move it into a script, or write the command as a list if that is meant"
        )
    return [re.sub("\0", lambda _: next(placeholders), word) for word in words]
