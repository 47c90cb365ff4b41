"""Holds the interpreter and a target against eager on seeded programs, and shrinks each failure."""

import argparse
import faulthandler
import os
import sys
import warnings

import torch
from generator import Generator
from shrink import shrink


def check_seed(seed, target, shrinks=True):
    """Returns what went wrong and a small test that shows it, or None."""
    with warnings.catch_warnings(action="ignore"):
        program = Generator(seed, target).program()
        if not (failure := program.check()):
            return None
        if shrinks:
            program, failure = shrink(program)
        return f"seed {seed}: {failure[:500]}\n{program.as_test()}\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("end", type=int, help="one past the last seed")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--whole", action="store_true", help="do not shrink, which is slow on IREE")
    options = parser.parse_args()
    faulthandler.enable()
    os.environ["TENON_CACHE_MB"] = "0"
    torch.set_grad_enabled(False)
    seeds, failures = range(options.first, options.end), 0
    for seed in seeds:
        print(seed, end="\r", file=sys.stderr)
        if failure := check_seed(seed, options.target, not options.whole):
            print(failure, flush=True)
            failures += 1
    print(f"{len(seeds) - failures} passed, {failures} failed")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
