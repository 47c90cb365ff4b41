"""Runs the lit and the Python tests on each target that needs no GPU, and prints one total."""

import argparse
import importlib.util
import os
import platform
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).parent.parent
LIT = [sys.executable, "-c", "from lit.main import main; main()", "-sv"]
PYTEST = [sys.executable, "-m", "pytest", "-q"]
WORKERS = ["--numprocesses=auto", "--maxprocesses=8"] if importlib.util.find_spec("xdist") else []


def run(command, target):
    """The report's path is appended to `command`."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        # Processes that share the cores must not spin on them.
        environment = {**os.environ, "TENON_TEST_TARGET": target, "OMP_WAIT_POLICY": "passive"}
        status = subprocess.run([*command, report], cwd=ROOT, env=environment).returncode
        cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
    outcomes = [{child.tag for child in case} for case in cases]
    failed = sum(bool(tags & {"failure", "error"}) for tags in outcomes)
    skipped = sum("skipped" in tags for tags in outcomes)
    # A runner that crashed has failed, whatever it reported.
    return Counter(
        passed=len(cases) - failed - skipped, failed=max(failed, status != 0), skipped=skipped
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--execution", metavar="TARGET", help="only what runs on this target")
    chosen = parser.parse_args().execution
    total = Counter()
    for target in [chosen] if chosen else ["cpu", "cuda-emulated", "iree-cpu"]:
        folder = "build/test" if target == "cpu" and not chosen else "build/test/Execution"
        total += run([*LIT, folder, f"--param=target={target}", "--xunit-xml-output"], target)
        total += run([*PYTEST, *WORKERS, "--junit-xml"], target)
    if not chosen:
        for target in ["interpreter", *["qemu-neoverse-v1"] * (platform.machine() == "x86_64")]:
            execution = ["build/test/Execution", f"--param=target={target}"]
            total += run([*LIT, *execution, "--xunit-xml-output"], target)
        total += run([*PYTEST, "test/packaging", "--junit-xml"], "cpu")
    print(f"{total['skipped']} skipped or expected to fail")
    print(f"{total['passed']} passed, {total['failed']} failed")
    return bool(total["failed"])


if __name__ == "__main__":
    sys.exit(main())
