"""Times single passes and whole pipelines on programs ten times apart in size."""

import re
import subprocess
import sys
from pathlib import Path

TOOL = Path(__file__).parent.parent / "build/bin/tensor-opt"
TYPE = "tensor<4xf32>"
ARGUMENTS = ", ".join(
    f"%{name}: {TYPE} {{tenon.device = #tenon.device<{device}>}}"
    for name, device in [("x", "cuda:0"), ("y", "cpu")]
)
MOST = 15


def body(count: int) -> list[str]:
    """Ends in `%v{count}`: identities, fused adds, transfers and branches in turn."""
    forms = [
        f"tenon.mul {{}}, %one : ({TYPE}, f64) -> {TYPE}",
        f"tenon.add {{}}, %x alpha %two : ({TYPE}, {TYPE}, f64) -> {TYPE}",
        f"tenon.to_device {{}} to <cuda:1> : {TYPE} -> {TYPE}",
        f"tenon.type_as {{}}, %x : ({TYPE}, {TYPE}) -> {TYPE}",
        f"arith.select %c, {{}}, %x : {TYPE}",
    ]
    return [
        "%one = arith.constant 1.0 : f64",
        "%two = arith.constant 2.0 : f64",
        f"%v0 = tenon.neg %x : ({TYPE}) -> {TYPE}",
        *(f"%v{n + 1} = {forms[n % len(forms)].format(f'%v{n}')}" for n in range(count)),
    ]


def function(header: str, lines: list[str], result: str, shape: str = TYPE) -> str:
    return "\n".join(
        [f"func.func {header} -> {shape} {{", *lines, f"return {result} : {shape}", "}\n"]
    )


def call(result: str, number: int, operand: str) -> str:
    return f"{result} = func.call @f{number}(%c, {operand}) : (i1, {TYPE}) -> {TYPE}"


def many_ops(count: int) -> str:
    return function(f"@main(%c: i1, {ARGUMENTS})", body(count), f"%v{count}")


def many_functions(count: int) -> str:
    """A chain of calls that two devices go down, so that each function is specialized."""
    parts = [
        function(f"@main(%c: i1, {ARGUMENTS})", [call("%a", 0, "%x"), call("%b", 0, "%y")], "%a")
    ]
    for number in range(count):
        last = number + 1 == count
        lines = body(20) + ([] if last else [call("%r", number + 1, "%v20")])
        parts.append(
            function(f"private @f{number}(%c: i1, %x: {TYPE})", lines, "%v20" if last else "%r")
        )
    return "".join(parts)


def many_layers(count: int) -> str:
    """A matmul, its epilogue, a softmax and a residual. No two layers have equal kernels."""
    matrix = "tensor<64x64xf32>"
    lines = []
    for n in range(count):
        lines += [
            f"%c{n} = arith.constant {n + 2}.0 : f64",
            f"%a{n} = tenon.matmul %v{n}, %w : ({matrix}, {matrix}) -> {matrix}",
            f"%b{n} = tenon.mul %a{n}, %c{n} : ({matrix}, f64) -> {matrix}",
            f"%s{n} = tenon.softmax %b{n} dim 1 : {matrix} -> {matrix}",
            f"%v{n + 1} = tenon.add %s{n}, %v{n} : ({matrix}, {matrix}) -> {matrix}",
        ]
    return function(f"@main(%v0: {matrix}, %w: {matrix})", lines, f"%v{count}", matrix)


def long_formula(count: int) -> str:
    """Elementwise ops, which fusion would put in one stage if it had no limit."""
    lines = [
        f"%v{n + 1} = tenon.{['add', 'mul'][n % 2]} %v{n}, %x : ({TYPE}, {TYPE}) -> {TYPE}"
        for n in range(count)
    ]
    return function(f"@main(%v0: {TYPE}, %x: {TYPE})", lines, f"%v{count}")


def many_updates(count: int) -> str:
    """Each argument is updated in place, as in an optimizer's step."""
    numbers = range(count)
    arguments = ", ".join(f"%x{n}: {TYPE}" for n in numbers)
    results = ", ".join(f"{TYPE} {{tenon.mutates = {n}}}" for n in numbers)
    lines = [f"%y{n} = tenon.neg %x{n} : {TYPE}" for n in numbers]
    returned = f"return {', '.join(f'%y{n}' for n in numbers)} : {', '.join([TYPE] * count)}"
    return "\n".join([f"func.func @main({arguments}) -> ({results}) {{", *lines, returned, "}"])


def seconds(source: str, flag: str) -> float:
    """Of the passes, without parsing and printing, at their best of five."""
    command = [str(TOOL), flag, "--mlir-timing", "--mlir-disable-threading", "--verify-each=false"]
    times = []
    for _ in range(5):
        run = subprocess.run(command, input=source, capture_output=True, text=True, check=True)
        rows = re.findall(r"([\d.]+) \(.*\)  (\S.*)", run.stderr)
        others = "Parser", "WarnOfUnknownAttributes", "Output", "Rest", "Total"
        times.append(sum(float(time) for time, name in rows if name not in others))
    return min(times)


ON_DEVICES = [(many_ops, 10_000, "ops"), (many_functions, 100, "functions")]
TO_COMPILE = [
    (many_layers, 30, "layers"),
    (long_formula, 2000, "elementwise ops"),
    (many_updates, 200, "updated arguments"),
]
PROGRAMS = {
    "--tenon-annotate-devices": ON_DEVICES,
    "--canonicalize": ON_DEVICES,
    "--tenon-to-llvm": TO_COMPILE,
    "--tenon-to-nvvm=keep_nvvm": TO_COMPILE,
}

if __name__ == "__main__":
    print("| passes | program | small, ms | ten times larger, ms | ratio |\n|---|---|--:|--:|--:|")
    ratios = []
    for flag, programs in PROGRAMS.items():
        for make, count, unit in programs:
            small, large = (seconds(make(size), flag) for size in (count, 10 * count))
            ratios.append(large / small)
            cells = f"{small * 1e3:.0f} | {large * 1e3:.0f} | {ratios[-1]:.1f}"
            print(f"| `{flag}` | {count:,} {unit} | {cells} |", flush=True)
    sys.exit(max(ratios) > MOST)
