"""Makes a program that fails smaller, for as long as it still does."""

from dataclasses import replace

import torch
from eager import EXACT
from program import NAME


def without_unused(program):
    used = set(program.outputs)
    for name, expression in reversed(program.steps.items()):
        if name in used:
            used.update(NAME.findall(expression))
    return replace(
        program,
        inputs={name: value for name, value in program.inputs.items() if name in used},
        steps={name: text for name, text in program.steps.items() if name in used},
    )


def resized(value, old, new, start):
    for dim, size in enumerate(value.shape if torch.is_tensor(value) else ()):
        value = value.narrow(dim, start, new).contiguous() if size == old else value
    return value


def smaller_programs(program):
    values, tolerances = program.in_eager()
    for name in program.steps:
        if program.outputs != [name]:
            yield replace(program, outputs=[name])
    for name in reversed(program.steps):
        if name not in program.outputs and tolerances[name] == EXACT:
            steps = {other: text for other, text in program.steps.items() if other != name}
            yield replace(program, steps=steps, inputs={**program.inputs, name: values[name]})
    if any(program.dynamic.values()):
        yield replace(program, dynamic={})
    if program.options:
        yield replace(program, options={})
    sizes = {n for value in program.inputs.values() for n in getattr(value, "shape", ()) if n > 1}
    for old in sorted(sizes, reverse=True):
        for new, start in [(old // 2, 0), (old - old // 2, old // 2), (old - 1, 0), (old - 1, 1)]:
            inputs = {name: resized(x, old, new, start) for name, x in program.inputs.items()}
            yield replace(program, inputs=inputs)


def shrink(program, check=lambda program: program.check()):
    """Returns the smallest program that it finds, and what `check` says is wrong with it."""
    failure = check(program)

    def try_out(candidate):
        try:
            candidate.in_eager()
        except Exception:
            return None
        found = check(candidate)
        # The stage that fails stays the same.
        return found if found and found.split(":")[0] == failure.split(":")[0] else None

    while True:
        for candidate in map(without_unused, smaller_programs(program)):
            if found := try_out(candidate):
                program, failure = candidate, found
                break
        else:
            return program, failure
