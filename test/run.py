"""Runs the lit and the Python tests, and prints one total."""

import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).parent.parent
SUITES = [
    [Path(sys.executable).with_name("lit"), "-sv", "build/test", "--xunit-xml-output"],
    [sys.executable, "-m", "pytest", "-q", "--junit-xml"],
]


def main():
    passed = failed = skipped = 0
    for command in SUITES:
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder) / "report.xml"
            status = subprocess.run([*command, report], cwd=ROOT, check=False).returncode
            cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
        outcomes = [{child.tag for child in case} for case in cases]
        failures = sum(bool(tags & {"failure", "error"}) for tags in outcomes)
        skips = sum("skipped" in tags for tags in outcomes)
        passed += len(cases) - failures - skips
        skipped += skips
        # A runner that crashed has failed, whatever it reported.
        failed += max(failures, status != 0)
    print(f"{passed} passed, {failed} failed" + (f", {skipped} skipped" if skipped else ""))
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
