"""Formulas over sizes and other Python numbers, as `arith` ops."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import sympy
from torch.utils._sympy import functions

from tenon import syntax
from tenon._native import Value
from tenon.errors import UnsupportedError

#: For integers, and for floats.
_COMBINERS: dict[Any, tuple[str | None, str | None]] = {
    sympy.Add: ("addi", "addf"),
    sympy.Mul: ("muli", "mulf"),
    sympy.Max: ("maxsi", "maximumf"),
    sympy.Min: ("minsi", "minimumf"),
    sympy.And: ("andi", None),
    sympy.Or: ("ori", None),
    functions.Max: ("maxsi", "maximumf"),
    functions.Min: ("minsi", "minimumf"),
    functions.CleanDiv: ("divui", None),
    functions.FloorDiv: ("floordivsi", None),
    functions.CeilDiv: ("ceildivsi", None),
    functions.Mod: ("remui", None),
    functions.FloatTrueDiv: (None, "divf"),
    functions.IntTrueDiv: (None, "divf"),
}
_ROUNDINGS = {
    functions.TruncToInt: "trunc",
    functions.FloorToInt: "floor",
    functions.CeilToInt: "ceil",
    functions.RoundToInt: "roundeven",
}
_MATH = {
    functions.FloatPow: "powf",
    functions.TruncToFloat: "trunc",
    functions.OpaqueUnaryFn_sqrt: "sqrt",
    functions.OpaqueUnaryFn_exp: "exp",
    functions.OpaqueUnaryFn_log: "log",
}
#: The predicates of arith.cmpi and arith.cmpf.
_PREDICATES = {"==": (0, 1), "!=": (1, 13), "<": (2, 4), "<=": (3, 5), ">": (4, 2), ">=": (5, 3)}


class Sizes:
    """Equal formulas get one value, which tells the compiler that they are equal."""

    def __init__(self, emit: Callable[..., list[Value]], known: dict[sympy.Expr, Value]) -> None:
        self._emit, self.known = emit, known

    def evaluate(self, expr: sympy.Expr) -> Value:
        """An `index`, an `i1` or an `f64`."""
        if expr not in self.known:
            self.known[expr] = self._compute(expr)
        return self.known[expr]

    def _op(self, name: str, operands: Sequence[Value], type: str, **attributes: str) -> Value:
        return self._emit(name, operands, [type], attributes)[0]

    def _float(self, value: Value) -> Value:
        if value.type == "f64":
            return value
        return self._op("arith.sitofp", [self._op("arith.index_cast", [value], "i64")], "f64")

    def _compute(self, expr: sympy.Expr) -> Value:
        if expr.is_Integer:
            return self._op("arith.constant", [], "index", value=f"{expr} : index")
        if expr.is_Float:
            return self._op("arith.constant", [], "f64", value=syntax.attribute(float(expr)))
        if expr in (sympy.true, sympy.false):
            return self._op("arith.constant", [], "i1", value=syntax.attribute(bool(expr)))
        if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
            return self._combine(sympy.Mul, [self.evaluate(expr.base)] * int(expr.exp))
        if expr.func is functions.PythonMod:
            dividend, divisor = expr.args
            return self.evaluate(dividend - divisor * functions.FloorDiv(dividend, divisor))
        if expr.func is sympy.Piecewise and len(expr.args) == 2:
            (chosen, holds), (other, _) = expr.args
            values = [self.evaluate(each) for each in (holds, chosen, other)]
            return self._op("arith.select", values, values[1].type)
        if expr.func is sympy.Not:
            return self._op(
                "arith.xori", [self.evaluate(expr.args[0]), self.evaluate(sympy.true)], "i1"
            )
        if expr.func is sympy.Abs:
            return self.evaluate(sympy.Max(expr.args[0], -expr.args[0], evaluate=False))
        return self._apply(expr, [self.evaluate(each) for each in expr.args])

    def _apply(self, expr: sympy.Expr, operands: list[Value]) -> Value:
        if expr.func in _COMBINERS:
            return self._combine(expr.func, operands)
        if expr.func in (functions.ToFloat, functions.Identity):
            return self._float(operands[0]) if expr.func is functions.ToFloat else operands[0]
        if expr.func in _MATH:
            return self._op(f"math.{_MATH[expr.func]}", list(map(self._float, operands)), "f64")
        if expr.func in _ROUNDINGS:
            whole = self._op(f"math.{_ROUNDINGS[expr.func]}", [self._float(operands[0])], "f64")
            return self._op("arith.index_cast", [self._op("arith.fptosi", [whole], "i64")], "index")
        if not expr.is_Relational:
            raise UnsupportedError(f"the size {expr}")
        is_float = any(each.type == "f64" for each in operands)
        predicate = syntax.attribute(_PREDICATES[expr.rel_op][is_float])
        operands = list(map(self._float, operands)) if is_float else operands
        return self._op(
            "arith.cmpf" if is_float else "arith.cmpi", operands, "i1", predicate=predicate
        )

    def _combine(self, function: Any, operands: list[Value]) -> Value:
        name, for_floats = _COMBINERS[function]
        if not name or any(each.type == "f64" for each in operands):
            name, operands = for_floats, list(map(self._float, operands))
        if not name:
            raise UnsupportedError(f"{function} of floats")
        return functools.reduce(lambda x, y: self._op(f"arith.{name}", [x, y], x.type), operands)
