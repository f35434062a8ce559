"""Arithmetic and logic over named columns: parsed into a small tree, never passed to `eval`."""

import ast
import functools
import re
import reprlib
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bostrat.errors import SpecError, remedy
from bostrat.limits import MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_LENGTH

Array = NDArray[Any]
Columns = Mapping[str, Array]

ROUNDING = 1e-13
"""Relative slack for floating-point error, so that 0.1 + 0.2 <= 0.3 holds as it does on paper."""
ORDERS = (...,)
"""Stands for the values of a permutation, which are too many to list."""


def _equal(left: Any, right: Any) -> Any:
    if all(np.asarray(side).dtype.kind == "f" for side in (left, right)):
        return np.isclose(left, right, rtol=ROUNDING, atol=0)
    return np.asarray(left, dtype=object) == np.asarray(right, dtype=object)


def _fold(operation: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *operands: functools.reduce(operation, operands)


COMPARISONS: dict[str, Callable[..., Any]] = {
    "==": _equal,
    "!=": lambda left, right: ~_equal(left, right),
    "<=": lambda left, right: (left <= right) | _equal(left, right),
    "<": lambda left, right: (left < right) & ~_equal(left, right),
}
_UNARY = {name: getattr(np, name) for name in "abs sqrt exp log log2 log10 sin cos tan floor ceil".split()}  # noqa: SIM905
_VARIADIC = {
    "min": _fold(np.minimum),
    "max": _fold(np.maximum),
    "nonzero": lambda *operands: sum(operand != 0 for operand in operands),
}
FUNCTIONS = (*_UNARY, *_VARIADIC)
_LOGIC = {"and": _fold(np.logical_and), "or": _fold(np.logical_or), "not": np.logical_not}
_ARITHMETIC = {
    "+": _fold(np.add),
    "-": np.negative,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "%": np.mod,
}
_OPERATIONS: dict[str, Any] = COMPARISONS | _UNARY | _VARIADIC | _LOGIC | _ARITHMETIC
_SYMBOLS: dict[type[ast.AST], str] = {
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "**",
    ast.Mod: "%",
    ast.And: "and",
    ast.Or: "or",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.LtE: "<=",
    ast.Lt: "<",
}
_MIRRORED: dict[type[ast.AST], str] = {ast.GtE: "<=", ast.Gt: "<"}
_SPELLINGS = {"^": "**", "≤": "<=", "≥": ">=", "−": "-", "×": "*", "\n": " ", "\r": " "}
_SPELLINGS |= {"#": "?"}  # an error, as a comment would silently drop the rest of `a <= batch #2`
_SPELLINGS |= {"true": " 1 ", "True": " 1 ", "false": " 0 ", "False": " 0 "}
_QUOTE_NAMES = "put names with spaces or signs in backticks"
_TOKEN = re.compile(
    r"(?P<literal>(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|(?:and|or|not)\b)"
    r"""|(?P<text>"[^"]*"|'[^']*')|`(?P<quoted>[^`]+)`|(?P<word>[^\W\d]\w*)|[\^≤≥−×\n\r#]"""
)


@dataclass(frozen=True)
class Expression:
    """A node: an operation on `operands`, or a "name" or "constant" leaf that holds `value`."""

    operation: str
    operands: tuple[Expression, ...] = ()
    value: Any = None

    def __call__(self, columns: Columns) -> Any:
        """The value for each row. Where it is undefined, such as log(-1), it is NaN."""
        with np.errstate(all="ignore"):
            return self._evaluate(columns)

    def __neg__(self) -> Expression:
        return Expression("-", (self,))

    def __sub__(self, other: Expression) -> Expression:
        return Expression("+", (*self.terms, *(-term for term in other.terms)))

    def __str__(self) -> str:
        """Text that `parse` reads as an equal expression."""
        if self.operation == "name":
            return f"`{self.value}`"
        if isinstance(self.value, str):
            return f"'{self.value}'" if '"' in self.value else f'"{self.value}"'
        if not self.operands:
            return f"({self.value!r})"
        if self.operation in FUNCTIONS:
            return f"{self.operation}({', '.join(map(str, self.operands))})"
        prefix = f"{self.operation} " if self.operation in ("-", "not") else ""
        return f"({prefix}{f' {self.operation} '.join(map(str, self.operands))})"

    def substituted(self, formulas: Mapping[str, Expression]) -> Expression:
        """This expression, with each of the `formulas` in place of its name."""

        def visit(node: Expression) -> Expression:
            if node.operation == "name":
                return formulas.get(node.value, node)
            return replace(node, operands=tuple(map(visit, node.operands)))

        if formulas.keys().isdisjoint(self.names):
            return self
        if next(islice((whole := visit(self)).walk(), MAX_EXPRESSION_LENGTH, None), None):
            raise SpecError("with its formulas written out, the expression is too long")
        return whole

    def _evaluate(self, columns: Columns) -> Any:
        if not self.operands:
            return columns[self.value] if self.operation == "name" else self.value
        return _OPERATIONS[self.operation](*(operand._evaluate(columns) for operand in self.operands)) * 1.0

    def size(self, columns: Columns) -> Any:
        """The value if nothing cancelled, which is what rounding errors are in proportion to."""
        with np.errstate(all="ignore"):
            match self.operation, self.operands:
                case "+" | "-" | "abs", operands:
                    return sum(operand.size(columns) for operand in operands)
                case "*", (left, right):
                    return left.size(columns) * right.size(columns)
                case "/", (left, right):
                    return left.size(columns) / np.abs(right(columns))
                case "sin" | "cos" | "tan" | "log" | "log2" | "log10", _:
                    return np.maximum(np.abs(self(columns)), 1)
        return np.abs(self(columns))

    def walk(self) -> Iterator[Expression]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(node.value for node in self.walk() if node.operation == "name"))

    @functools.cached_property
    def terms(self) -> tuple[Expression, ...]:
        """The addends of this expression."""
        return self.operands if self.operation == "+" else (self,)

    @functools.cached_property
    def has_constant_term(self) -> bool:
        """Whether a sum, `min` or `max` anywhere in it has an operand without names."""
        joins = (node for node in self.walk() if node.operation in ("+", "min", "max"))
        return any(not operand.names for node in joins for operand in node.operands)

    @property
    def is_condition(self) -> bool:
        return self.operation in COMPARISONS or self.operation in _LOGIC

    def check(self, known: Mapping[str, tuple[Any, ...] | None]) -> None:
        """Refuse unknown names and misused text. `known` gives the values of each text-valued name."""
        if unknown := [name for name in self.names if name not in known]:
            raise SpecError(f"unknown name {unknown[0]!r}; {remedy(unknown[0], known)}")
        if orders := [name for name in self.names if known[name] is ORDERS]:
            raise SpecError(
                f"{orders[0]!r} is an order, which no expression can use; list `candidates` instead"
            )

        def levels(node: Expression) -> tuple[Any, ...] | None:
            if node.operation == "name":
                return known[node.value]
            return (node.value,) if isinstance(node.value, str) else None

        for node in Expression("+", (self,)).walk():
            if not (texts := [operand for operand in node.operands if levels(operand)]):
                continue
            if node.operation not in ("==", "!="):
                raise SpecError(f"{texts[0].value!r} is not a number, so it can only be compared by == or !=")
            name, other = sorted(node.operands, key=lambda operand: operand.operation != "name")
            if name.operation != "name" or other.operands:
                raise SpecError(f"{texts[0].value!r} is not a number, so it cannot equal a formula")
            if other.operation == "constant" and other.value not in (allowed := levels(name) or ()):
                raise SpecError(f"{name.value!r} is never {other.value!r}; {remedy(other.value, allowed)}")


def parse(text: str, functions: Collection[str] = FUNCTIONS) -> Expression:
    """Read Python's syntax for arithmetic and logic, with `^` for powers and backticks round names."""
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise SpecError(f"an expression may have at most {MAX_EXPRESSION_LENGTH:,} characters")
    names: dict[str, str] = {}

    # Python sees placeholders only, so `lambda` is a fine name and µ is not normalised to μ.
    def substitute(token: re.Match[str]) -> str:
        if token["literal"] or token[0] in _SPELLINGS:
            return _SPELLINGS.get(token[0], f" {token[0]} ")
        if token["text"]:
            return f" {token['text'][1:-1]!r}"  # as typed: a backslash escapes nothing
        names[placeholder := f"_{len(names)}"] = token["quoted"] or token["word"]
        return f" {placeholder}"

    try:
        tree = ast.parse(_TOKEN.sub(substitute, text).strip(), mode="eval")
    except SyntaxError, ValueError:
        hint = "write == for equality" if re.search(r"[^<>=!]=[^=]", text) else "write * for products"
        raise SpecError(f"cannot read {reprlib.repr(text)}; {hint}, and {_QUOTE_NAMES}") from None
    except RecursionError, MemoryError:
        raise SpecError("the expression is too long; group its terms in brackets") from None
    return _convert(tree.body, names, functions, depth=0)


def _convert(node: ast.expr, names: Mapping[str, str], functions: Collection[str], depth: int) -> Expression:
    if depth > MAX_EXPRESSION_DEPTH:
        raise SpecError(f"an expression may be nested at most {MAX_EXPRESSION_DEPTH} deep")
    convert = functools.partial(_convert, names=names, functions=functions, depth=depth + 1)
    match node:
        case ast.Constant(value=str() as text):
            return Expression("constant", value=text)
        case ast.Constant(value=int() | float() as number) if number <= sys.float_info.max:
            return Expression("constant", value=float(number))
        case ast.Name(id=placeholder) if placeholder in names:
            return Expression("name", value=names[placeholder])
        case ast.UnaryOp(op=ast.UAdd()):
            return convert(node.operand)
        case ast.UnaryOp(op=ast.USub()):
            return -convert(node.operand)
        case ast.UnaryOp(op=ast.Not()):
            return Expression("not", (convert(node.operand),))
        case ast.BinOp(op=ast.Add() | ast.Sub()):
            terms = []  # flattened in a loop, so that a long sum is not a deep tree
            while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
                terms.append(convert(node.right) if isinstance(node.op, ast.Add) else -convert(node.right))
                node = node.left
            return Expression("+", (convert(node), *reversed(terms)))
        case ast.BinOp() if type(node.op) in _SYMBOLS:
            return Expression(_SYMBOLS[type(node.op)], (convert(node.left), convert(node.right)))
        case ast.BoolOp():
            return Expression(_SYMBOLS[type(node.op)], tuple(map(convert, node.values)))
        case ast.Compare() if all(type(op) in _SYMBOLS | _MIRRORED for op in node.ops):
            sides = [convert(side) for side in (node.left, *node.comparators)]
            links = tuple(
                Expression(_MIRRORED[kind], (right, left))
                if kind in _MIRRORED
                else Expression(_SYMBOLS[kind], (left, right))
                for kind, left, right in zip(map(type, node.ops), sides, sides[1:], strict=False)
            )
            return links[0] if len(links) == 1 else Expression("and", links)
        case ast.Call(func=ast.Name(id=placeholder), args=[_, *others], keywords=[]) if placeholder in names:
            function = names[placeholder]
            if function not in functions:
                raise SpecError(f"unknown function {function!r}; {remedy(function, functions)}")
            if function in _UNARY and others:
                raise SpecError(f"{function} takes one argument")
            return Expression(function, tuple(map(convert, node.args)))
    allowed = "numbers, names, + - * / ** %, functions, comparisons, and, or and not"
    raise SpecError(f"only {allowed} are allowed; {_QUOTE_NAMES}")
