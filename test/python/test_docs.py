import re
import runpy
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_reference_pages_are_current():
    for path, page in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert path.read_text() == page, f"{path.name} is stale: run ./dev docs"


def test_readme_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    subprocess.run(
        [sys.executable, "-W", "error::UserWarning:tenon.backend", "-c", example], check=True
    )


def test_readme_commands_print_what_it_says():
    sessions = re.findall(
        r"^\$ (build/.*)\n([^$`]*)", (ROOT / "README.md").read_text(), re.MULTILINE
    )
    assert sessions
    for command, printed in sessions:
        assert subprocess.check_output(command.split(), cwd=ROOT, text=True) == printed
