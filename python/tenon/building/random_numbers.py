"""The builder's random numbers. Each draw returns the generator's next state, and its result."""

from collections.abc import Sequence

from tenon import syntax
from tenon.building.emitter import Dtype, Emitter, Operand, Size, callers_line, tensor_type
from tenon.building.value import Value

Draw = tuple[Value, Value]


class RandomNumbers(Emitter):
    def _draw(
        self,
        name: str,
        state: Operand,
        shape: Sequence[Size],
        dtype: Dtype,
        *numbers: Operand,
        **flags: str,
    ) -> Draw:
        operands = [self._tensor(state), *map(self._operand, numbers)]
        dynamic, known = self._mixed(shape)
        op = self._block.append(
            f"tenon.{name}",
            [*(each._native for each in operands), *dynamic],
            [operands[0].type, tensor_type(shape, dtype)],
            {"static_sizes": syntax.array(known), **flags},
            callers_line(),
        )
        op.verify()
        following, result = self._wrap(op.results)
        return following, result

    def seed(self, seed: Operand) -> Value:
        """The state after `torch.manual_seed(seed)`, for an int or a 0-d tensor of int64."""
        if not (value := self._operand(seed)).is_tensor:
            value = self._op("cast", value, type=tensor_type([], "int64"))
        return self._op("seed", value)

    def rand(self, state: Operand, shape: Sequence[Size], dtype: Dtype = "float32") -> Draw:
        return self._draw("rand", state, shape, dtype)

    def randn(
        self,
        state: Operand,
        shape: Sequence[Size],
        dtype: Dtype = "float32",
        pairwise: bool = False,
    ) -> Draw:
        return self._draw("randn", state, shape, dtype, **{"pairwise": "unit"} if pairwise else {})

    def randint(self, state: Operand, low: Operand, high: Operand, shape: Sequence[Size]) -> Draw:
        return self._draw("randint", state, shape, "int64", low, high)

    def bernoulli(self, state: Operand, shape: Sequence[Size], probability: Operand) -> Draw:
        chance = float(probability) if isinstance(probability, int) else probability
        return self._draw("bernoulli", state, shape, "bool", chance)

    def randperm(self, state: Operand, count: Size) -> Draw:
        return self._draw("randperm", state, [count], "int64")
