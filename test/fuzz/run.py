"""Runs libFuzzer on each of Tenon's parsers at once. `./dev fuzz` builds them and calls this."""

import argparse
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build-sanitize"


def npy_seeds():
    for dtype in ["?", "u1", ">i4", "f2", "V2", ">c8", "f8"]:
        for order in "CF":
            numpy.save(file := io.BytesIO(), numpy.zeros((2, 3), dtype, order))
            yield file.getvalue()


def lit_files():
    return (path.read_bytes() for path in sorted(ROOT.glob("test/*/*.mlir")))


def literal_seeds():
    for text in lit_files():
        yield from re.findall(rb"--input '?([^\s']+=[^\s']*)", text)


def syntax_seeds():
    for text in lit_files():
        text = re.sub(rb"//.*", b"", text)
        aliases = b"".join(re.findall(rb"^!.*\n", text, re.MULTILINE))
        for function in re.findall(rb"^func.func.*?^}", text, re.MULTILINE | re.DOTALL):
            yield aliases + function


def start(name, seeds, seconds):
    folder = BUILD / "fuzz" / name
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    # A literal can ask for any amount of memory, and must be told that there is none.
    settings = "allow_user_poisoning=0:allocator_may_return_null=1:max_allocation_size_mb=32"
    flags = [
        f"-max_total_time={seconds}",
        "-timeout=30",
        "-max_len=2048",
        "-malloc_limit_mb=2000000000",
    ]
    return subprocess.Popen(
        [BUILD / f"bin/fuzz-{name}", "corpus", *flags],
        cwd=folder,
        env={**os.environ, "ASAN_OPTIONS": settings},
        stderr=(folder / "log").open("w"),
    )


def main():
    parsers = {"npy": npy_seeds, "literal": literal_seeds, "syntax": syntax_seeds}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=1200)
    parser.add_argument("--only", nargs="+", choices=parsers, default=parsers)
    options = parser.parse_args()
    runs = {name: start(name, parsers[name](), options.seconds) for name in options.only}
    for name, run in runs.items():
        log = BUILD / "fuzz" / name / "log"
        print(f"{name}:", f"a finding in {log}" if run.wait() else log.read_text().splitlines()[-1])
    return any(run.returncode for run in runs.values())


if __name__ == "__main__":
    sys.exit(main())
