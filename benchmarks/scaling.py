"""Times the placement analysis and canonicalization on programs ten times apart in size."""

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


def function(header: str, lines: list[str], result: str) -> str:
    return "\n".join(
        [f"func.func {header} -> {TYPE} {{", *lines, f"return {result} : {TYPE}", "}\n"]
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


def seconds(source: str, flag: str) -> float:
    """Of the pass alone, at its best of five."""
    command = [str(TOOL), flag, "--mlir-timing", "--mlir-disable-threading", "--verify-each=false"]
    times = []
    for _ in range(5):
        run = subprocess.run(command, input=source, capture_output=True, text=True, check=True)
        times += re.findall(r"([\d.]+) \(.*\)  (?:AnnotateDevices|Canonicalizer)", run.stderr)
    return min(map(float, times))


if __name__ == "__main__":
    print("| pass | program | small, ms | ten times larger, ms | ratio |\n|---|---|--:|--:|--:|")
    ratios = []
    for flag in ("--tenon-annotate-devices", "--canonicalize"):
        for make, count, unit in [(many_ops, 10_000, "ops"), (many_functions, 100, "functions")]:
            small, large = (seconds(make(size), flag) for size in (count, 10 * count))
            ratios.append(large / small)
            cells = f"{small * 1e3:.0f} | {large * 1e3:.0f} | {ratios[-1]:.1f}"
            print(f"| `{flag}` | {count:,} {unit} | {cells} |")
    sys.exit(max(ratios) > MOST)
