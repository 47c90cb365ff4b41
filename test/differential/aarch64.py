"""The long checks of AArch64: tests and programs under QEMU, and Tenon's source for that family."""

import argparse
import concurrent.futures
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROCESSORS = "cortex-a53", "neoverse-v1"


def list_compilations():
    """Upstream's headers take most of the time, so the files of a folder in lib are one unit."""
    units = {}
    for entry in json.loads((ROOT / "build/compile_commands.json").read_text()):
        path = Path(entry["file"])
        if not path.is_relative_to(ROOT) or path.relative_to(ROOT).parts[0] in ("build", ".venv"):
            continue
        words = shlex.split(entry["command"])
        flags = [x for x in words if x.startswith(("-D", "-I", "-std="))]
        flags += [f"-isystem{words[n + 1]}" for n, x in enumerate(words) if x == "-isystem"]
        # The macros of <link.h> have the names of LLVM's constants.
        text = path.read_text()
        is_joined = path.is_relative_to(ROOT / "lib") and "<link.h>" not in text
        key = (path.parent, "\nusing namespace llvm;" in text) if is_joined else path
        units.setdefault(key, (flags, []))[1].append(path)
    for flags, (*others, last) in units.values():
        included = (f"-include{path}" for path in others)
        yield ["aarch64-linux-gnu-g++", "-fsyntax-only", "-w", *flags, *included, last]


def list_runs(programs):
    for target in (f"qemu-{name}" for name in PROCESSORS):
        lit = Path(sys.executable).with_name("lit")
        yield [lit, "-sv", "-j1", ROOT / "build/test/Execution", f"--param=target={target}"]
        yield [sys.executable, ROOT / "test/differential/sweep.py", 0, programs, "--target", target]


def run(command):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    print(
        "FAILED" if result.returncode else "passed", Path(command[0]).name, command[-1], flush=True
    )
    if result.returncode:
        print(result.stdout[-6000:], result.stderr[-6000:], flush=True)
    return result.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=2000, help="for each processor")
    parser.add_argument("--only", choices=["runs", "source"])
    options = parser.parse_args()
    commands = [] if options.only == "source" else list(list_runs(options.programs))
    commands += [] if options.only == "runs" else list_compilations()
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = list(pool.map(run, commands))
    print(f"{sum(outcomes)} passed, {outcomes.count(False)} failed")
    return not all(outcomes)


if __name__ == "__main__":
    sys.exit(main())
