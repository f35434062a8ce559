"""A YAML 1.2 file as plain data, which can say on what line each field stands."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from bostrat.errors import BostratError, FieldPath, SpecError
from bostrat.files import read_bytes, require_file
from bostrat.limits import MAX_CONFIG_BYTES, MAX_CONFIG_DEPTH, MAX_CONFIG_EXPANSION

_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = ("timestamp", "value")
"""YAML 1.1 gave dates and `=` types of their own. Here they are text."""
_PLAIN_TAGS = {
    _TAG + name for name in ("map", "seq", "merge", "str", "int", "float", "bool", "null", *_TEXT_TAGS)
}
_ENV = re.compile(r"""((?:^|[{,])\s*["']?env["']?\s*:).*""")
_TOO_DEEP = f"this nests more than {MAX_CONFIG_DEPTH} deep, or an alias holds itself; flatten it"


class _Constructor(SafeConstructor):
    """A subclass, so that other users of ruamel.yaml keep their dates."""


for _name in _TEXT_TAGS:
    _Constructor.add_constructor(_TAG + _name, SafeConstructor.construct_yaml_str)


class YamlDocument:
    """The YAML file at `path`. Its content is in `data`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines = re.split(r"\r\n?|\n", _read_text(path))
        text = "\n".join(self._lines)
        yaml = YAML(typ="safe", pure=True)
        yaml.Constructor = _Constructor
        try:
            self._root: Node = yaml.compose(text)
            if self._root is None:
                raise self._error(0, "the file is empty; start with `problem:`")
            self._inspect(yaml.constructor)
            self.data: Any = yaml.constructor.construct_document(self._root)
        except MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except ReaderError as error:
            line = text.count("\n", 0, error.position)
            raise self._error(line, "a control character; remove it, and save the file as UTF-8") from None
        except RecursionError:
            raise self._error(yaml.reader.line, _TOO_DEEP) from None
        except (AssertionError, OverflowError, ValueError) as error:  # a bad %YAML version or \U escape
            raise self._error(yaml.reader.line, f"not valid YAML ({error})") from None

    @contextmanager
    def line_numbers(self) -> Iterator[None]:
        """Give any `SpecError` raised inside its file and line."""
        try:
            yield
        except SpecError as error:
            raise self._error(self._line_of(error.path), error) from None

    def _inspect(self, constructor: SafeConstructor) -> None:
        """Refuse what is not plain data, or too much of it, before any alias is written out."""
        stack: list[tuple[Node, FieldPath]] = [(self._root, ())]
        size = 0
        while stack:
            node, path = stack.pop()
            size += 1 + len(node.value)
            if size > MAX_CONFIG_EXPANSION:
                message = f"aliases expand to over {MAX_CONFIG_EXPANSION:,} characters; use fewer"
                raise self._error(self._line_of(path[:1]), SpecError(message, path[:1]))
            if len(path) > MAX_CONFIG_DEPTH:
                raise self._error(node.start_mark.line, _TOO_DEEP)
            if objection := _why_invalid(node, constructor):
                raise self._error(node.start_mark.line, SpecError(objection, path))
            if isinstance(node, MappingNode):
                self._check_keys(node, path)
                stack += [(child, (*path, pair[0].value)) for pair in node.value for child in pair]
            elif isinstance(node, SequenceNode):
                stack += [(child, (*path, position)) for position, child in enumerate(node.value)]

    def _check_keys(self, mapping: MappingNode, path: FieldPath) -> None:
        """ruamel.yaml lets a duplicate pass in a mapping that merges another."""
        lines: dict[str, int] = {}
        for key, _ in mapping.value:
            line = key.start_mark.line
            if not isinstance(key, ScalarNode):
                message = "a name cannot be a list or a mapping; put it in quotes"
                raise self._error(line, SpecError(message, path))
            if key.value in lines:
                message = f"already given on line {lines[key.value] + 1}; remove or rename one"
                raise self._error(line, SpecError(message, (*path, key.value)))
            lines[key.value] = line

    def _line_of(self, path: FieldPath) -> int:
        """The line of the field, or else of the nearest enclosing one that was written."""
        node, line = self._root, self._root.start_mark.line
        for step in path:
            children: dict[str, tuple[Node, Node]] = {}
            if isinstance(node, MappingNode):
                children = {key.value: (key, value) for key, value in node.value}
            elif isinstance(node, SequenceNode):
                children = {str(position): (item, item) for position, item in enumerate(node.value)}
            if str(step) not in children:
                break
            start, node = children[str(step)]
            line = start.start_mark.line
        return int(line)

    def _syntax_error(self, error: MarkedYAMLError) -> BostratError:
        found, opened = error.problem_mark.line, (error.context_mark or error.problem_mark).line
        if "\t" in self._lines[min(found, len(self._lines) - 1)]:
            return self._error(found, "YAML allows no tab here; use spaces")
        since = f" from line {opened + 1}" if opened != found else ""
        cause = f"{error.context}{since}, {error.problem}" if error.context else error.problem
        hint = "check the indentation and brackets, and quote text that holds : # or starts with a symbol"
        return self._error(found, f"not valid YAML ({cause}); {hint}")

    def _error(self, line: int, message: object) -> BostratError:
        """`line` counts from 0. It is quoted, which shows the value as it was typed."""
        line = min(line, len(self._lines) - 1)
        source = self._shown(line)
        quoted = f"\n    {source:.200}{'…' if len(source) > 200 else ''}" if source else ""
        return BostratError(f"{self.path}, line {line + 1}: {message}{quoted}")

    def _shown(self, line: int) -> str:
        """A line without what it has of an `env` block, whose values may be secrets."""
        depth = _indentation(self._lines[line])
        for above in reversed(self._lines[:line]):
            if above.strip() and _indentation(above) < depth:
                if _ENV.search(above):
                    return ""
                depth = _indentation(above)
        return _ENV.sub(r"\1 …", self._lines[line]).strip()


def _read_text(path: Path) -> str:
    try:
        return read_bytes(require_file(path), MAX_CONFIG_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SpecError(f"{path}, line {line}: this is not UTF-8 text; save the file as UTF-8") from None


def _indentation(line: str) -> int:
    """An item of a list may stand directly under its key."""
    return len(line) - len(line.lstrip(" \t-"))


def _why_invalid(node: Node, constructor: SafeConstructor) -> str | None:
    if node.tag not in _PLAIN_TAGS:
        return f"the tag {str(node.tag).replace(_TAG, '!!')} is not allowed; remove it, or quote the text"
    if isinstance(node, ScalarNode) and node.tag != _TAG + "merge":
        try:
            constructor.construct_object(node)
        except ValueError, LookupError:
            return f"{node.value!r:.50} is not a valid {str(node.tag).removeprefix(_TAG)}; put text in quotes"
    return None
