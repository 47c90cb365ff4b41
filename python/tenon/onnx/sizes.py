"""Dynamic sizes as polynomials, so that the importer can tell when two of them are equal.

A symbol is a size of an input, a number that the data decides, or an operation that polynomials
lack, such as a quotient. A polynomial becomes `arith` ops where a tensor op first needs it.
"""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import sympy

from tenon import syntax
from tenon.building import Builder, Value
from tenon.building.emitter import callers_line, fail, locate

#: An int, or an expanded polynomial of SymPy's.
Size = Any

#: The predicates of `arith.cmpi`.
_PREDICATES = {"equal": 0, "less": 2, "at_least": 5}
#: Exporters write bounds above this for "to the end".
_UNBOUNDED = 2**62


def tidy(size: Size) -> Size:
    if not isinstance(size, sympy.Expr):
        return int(size)
    return int(size) if (size := sympy.expand(size)).is_Integer else size


def is_static(*sizes: Size) -> bool:
    return all(isinstance(tidy(size), int) for size in sizes)


class Sizes(Builder):
    def __init__(self) -> None:
        super().__init__()
        self._formulas: dict[Size, tuple[Any, ...]] = {}
        self._symbols: dict[tuple[Any, ...], Size] = {}
        self._values: dict[Size, Value] = {}
        #: Lower bounds of symbols, and of the other polynomials that are a tensor's size.
        self._least: dict[Size, int] = {}
        #: The symbols that have no formula, in order.
        self.leaves: list[Size] = []

    def is_visible(self, value: Value | None) -> bool:
        """Whether a value exists, and was not made in a region that is now closed."""
        return value is not None and value._block in self._blocks

    def new_size(self, value: Value, is_signed: bool = False) -> Size:
        """A symbol for an integer that only the running program knows."""
        self.leaves.append(symbol := sympy.Symbol(f"n{len(self.leaves)}", integer=True))
        self._values[symbol] = self._index(value)
        if not is_signed:
            self._least[symbol] = 0
        return symbol

    def _apply(self, name: str, *operands: Size, is_nonnegative: bool) -> Size:
        formula = (name, *map(tidy, operands))
        fresh = sympy.Symbol(f"{name}{len(self._symbols)}", integer=True)
        self._formulas[symbol := self._symbols.setdefault(formula, fresh)] = formula
        if is_nonnegative:
            self._least.setdefault(symbol, 0)
        return symbol

    def find_leaves(self, size: Size) -> set[Size]:
        found, pending = set(), set(getattr(size, "free_symbols", ()))
        while pending:
            found.add(symbol := pending.pop())
            for operand in self._formulas.get(symbol, ())[1:]:
                pending |= getattr(operand, "free_symbols", set()) - found
        return found - self._formulas.keys()

    def note_size(self, size: Size) -> None:
        """A tensor has this size, so it is not negative: 2 * n - 1 tells that n is at least 1."""
        if isinstance(size, int) or size in self._least:
            return
        self._least[size] = 0
        offset, term = size.as_coeff_Add()
        factor, symbol = term.as_coeff_Mul()
        if symbol.is_Symbol and factor > 0:
            least = -(int(offset) // int(factor))
            self._least[symbol] = max(least, self._least.get(symbol, least))

    @contextlib.contextmanager
    def own_facts(self) -> Iterator[None]:
        """What a branch or a loop's body shows of sizes does not hold after it."""
        before = dict(self._least)
        try:
            yield
        finally:
            self._least = before

    def is_at_least(self, size: Size, bound: Size) -> bool:
        """Whether that is sure before the program runs."""
        if isinstance(difference := tidy(size - bound), int):
            return difference >= 0
        offset, rest = difference.as_coeff_Add()
        if any(
            self._least.get(part, -1) >= 0 for part in (difference, *[rest] * bool(offset >= 0))
        ):
            return True
        if not difference.free_symbols <= self._least.keys():
            return False
        raised = difference.xreplace({n: n + self._least[n] for n in difference.free_symbols})
        factors = sympy.expand(raised).as_coefficients_dict().values()
        return bool(offset >= _UNBOUNDED or all(factor >= 0 for factor in factors))

    def is_less(self, lhs: Size, rhs: Size) -> bool | None:
        """None if only the running program can tell."""
        if self.is_at_least(lhs, rhs):
            return False
        return self.is_at_least(rhs, lhs + 1) or None

    def is_equal(self, lhs: Size, rhs: Size) -> bool | None:
        if tidy(lhs - rhs) == 0:
            return True
        return False if self.is_less(lhs, rhs) or self.is_less(rhs, lhs) else None

    def _are_nonnegative(self, *sizes: Size) -> bool:
        return all(self.is_at_least(size, 0) for size in sizes)

    def _choose(self, name: str, holds: bool | None, *operands: Size) -> Size:
        then, otherwise = map(tidy, operands[2:])
        if holds is not None or then == otherwise:
            return then if holds else otherwise
        return self._apply(name, *operands, is_nonnegative=self._are_nonnegative(then, otherwise))

    def if_less(self, lhs: Size, rhs: Size, then: Size, otherwise: Size) -> Size:
        return self._choose("less", self.is_less(lhs, rhs), lhs, rhs, then, otherwise)

    def if_equal(self, lhs: Size, rhs: Size, then: Size, otherwise: Size) -> Size:
        return self._choose("equal", self.is_equal(lhs, rhs), lhs, rhs, then, otherwise)

    def lesser(self, lhs: Size, rhs: Size) -> Size:
        if self.is_at_least(rhs, lhs) or self.is_at_least(lhs, rhs):
            return tidy(lhs if self.is_at_least(rhs, lhs) else rhs)
        return self._apply("minsi", lhs, rhs, is_nonnegative=self._are_nonnegative(lhs, rhs))

    def greater(self, lhs: Size, rhs: Size) -> Size:
        if self.is_at_least(rhs, lhs) or self.is_at_least(lhs, rhs):
            return tidy(rhs if self.is_at_least(rhs, lhs) else lhs)
        return self._apply(
            "maxsi", lhs, rhs, is_nonnegative=any(map(self._are_nonnegative, (lhs, rhs)))
        )

    def quotient(self, lhs: Size, rhs: Size) -> Size:
        """Rounded down, for a divisor that is not negative. One of 0 gives any number."""
        lhs, rhs = tidy(lhs), tidy(rhs)
        if is_static(lhs, rhs):
            return lhs // max(rhs, 1)
        offset, rest = sympy.sympify(lhs).as_coeff_Add() if is_static(rhs) else (0, lhs)
        exact, remainder = sympy.div(rest, rhs or 1)
        if remainder == 0 and all(x.is_Integer for x in exact.as_coefficients_dict().values()):
            return tidy(exact + (offset and int(offset) // max(rhs, 1)))
        divisor = self.greater(rhs, 1)
        return self._apply("floordivsi", lhs, divisor, is_nonnegative=self._are_nonnegative(lhs))

    def count_steps(self, distance: Size, step: Size) -> Size:
        """How many of 0, `step`, 2 * `step` and so on are below `distance`."""
        return self.quotient(self.greater(distance, 0) + step - 1, step)

    def _unclamp(self, size: Size) -> Size:
        """`min(n, 512)` is 1 just where `n` is."""
        name, *operands = self._formulas.get(size, ("",))
        limits = [each for each in operands if isinstance(each, int) and each > 1]
        return self._unclamp(sum(operands) - limits[0]) if name == "minsi" and limits else size

    def may_stretch(self, size: Size, target: Size) -> bool:
        """Whether a dynamic size may be 1 where the target is not."""
        is_alike = self._unclamp(size) == self._unclamp(target)
        return not is_static(size) and not is_alike and self.is_equal(size, 1) is None

    def _get_members(self, size: Size) -> set[Size]:
        name, *operands = self._formulas.get(size, ("",))
        return set(operands) if name == "broadcast" else {size}

    def broadcast_sizes(self, lhs: Size, rhs: Size) -> Size:
        if lhs == 1 or rhs == 1 or lhs == rhs:
            return rhs if lhs == 1 else lhs
        if is_static(lhs, rhs):
            fail(f"the sizes {lhs} and {rhs} do not broadcast")
        for one, other in (lhs, rhs), (rhs, lhs):
            if is_static(one) or one == self._unclamp(other):
                return one
        for one, other in (lhs, rhs), (rhs, lhs):
            if not self.may_stretch(one, other):
                return one
        members = sorted(self._get_members(lhs) | self._get_members(rhs), key=str)
        return self._apply("broadcast", *members, is_nonnegative=True)

    def _compare(self, name: str, lhs: Size, rhs: Size) -> Value:
        operands = [self.get_index(each)._native for each in (lhs, rhs)]
        predicate = {"predicate": syntax.attribute(_PREDICATES[name])}
        return self._emit("arith.cmpi", operands, ["i1"], predicate)

    def _combine(self, name: str, *operands: Value) -> Value:
        return self._emit(f"arith.{name}", [each._native for each in operands], ["index"])

    def _evaluate(self, name: str, *operands: Size) -> Value:
        values = list(map(self.get_index, operands))
        if name in _PREDICATES:
            return self._combine("select", self._compare(name, *operands[:2]), *values[2:])
        if name != "broadcast":
            return functools.reduce(functools.partial(self._combine, name), values)
        for size, value in zip(operands[1:], values[1:], strict=True):
            values[0] = self._combine("select", self._compare("equal", size, 1), values[0], value)
        return values[0]

    def _compute(self, size: Size) -> Value:
        if size in self._formulas:
            return self._evaluate(*self._formulas[size])
        # Fusion sees through products of sizes, and takes a sum for a size of its own.
        factor, powers = sympy.factor_list(size)
        if factor == 1 and powers == [(size, 1)]:
            return self._evaluate("addi", *size.args)
        factors = [base for base, power in powers for _ in range(power)]
        return self._evaluate("muli", *factors, *[factor] * (factor != 1))

    def get_index(self, size: Size) -> Value:
        if isinstance(size := tidy(size), int):
            return self._index(size)
        if not self.is_visible(self._values.get(size)):
            self._values[size] = self._compute(size)
        return self._values[size]

    def get_sizes(self, sizes: Sequence[Size]) -> list[int | Value]:
        """As the builder takes them."""
        return [size if is_static(size) else self.get_index(size) for size in map(tidy, sizes)]

    def _require(self, name: str, lhs: Size, rhs: Size, message: str) -> None:
        if is_static(lhs, rhs):
            fail(f"{message}: {lhs} and {rhs}")
        texts = {"kind": "size", "message": locate(message), "detail": "{} and {}"}
        attributes = {key: syntax.string(text) for key, text in texts.items()}
        values = self._compare(name, lhs, rhs), self.get_index(lhs), self.get_index(rhs)
        flags = {"equates": "unit"} if name == "equal" else {}
        operands = [each._native for each in values]
        self._block.append("tenon.check", operands, [], attributes | flags, callers_line()).verify()

    def require_equal(self, lhs: Size, rhs: Size, message: str) -> None:
        if not self.is_equal(lhs, rhs):
            self._require("equal", lhs, rhs, message)

    def require_at_least(self, size: Size, bound: Size, message: str) -> None:
        if not self.is_at_least(size, bound):
            self._require("at_least", size, bound, message)
