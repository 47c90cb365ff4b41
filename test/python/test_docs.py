import doctest
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.targets("cpu")

ROOT = Path(__file__).parents[2]


def test_reference_pages_are_current():
    for path, page in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert path.read_text() == page, f"{path.name} is stale: run ./dev docs"


def test_a_sample_of_the_coverage_page_is_true():
    sections = (ROOT / "docs/reference/coverage.md").read_text().split("\n## ")[1:]
    listed = {
        name: text.partition("\n")[0] for text in sections for name in re.findall(r"`(\w+)`", text)
    }
    found = runpy.run_path(str(ROOT / "docs/op_coverage.py"))["find_statuses"](every=25)
    assert len(found) > 16 and found.items() <= listed.items(), "it is stale: run ./dev docs"


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(
            f"docs/{x}.md"
            for x in ["pytorch", "export", "builder", "standalone", "language-models", "onnx"]
        ),
    ],
)
def test_examples_run(page, tmp_path):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    command = [sys.executable, "-W", "error::UserWarning:tenon.backend", "-c", "\n".join(examples)]
    subprocess.run(command, cwd=tmp_path, check=True)


def test_guide_to_a_new_op_quotes_the_source():
    page = (ROOT / "docs/new-op.md").read_text()
    quotes = re.findall(r"^\d\. [^`]*`(.*?)`.*?```\n(.*?)\n", page, re.DOTALL | re.MULTILINE)
    assert len(quotes) == 6
    for path, line in quotes:
        assert line.strip() in (ROOT / path).read_text(), path


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        prose = re.sub(r"(?s)```.*?```", "", page.read_text())
        for path, anchor in re.findall(r"\]\(([\w./-]*)(#[\w-]+)?\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            title = re.escape(anchor[1:]).replace(r"\-", "[ -]")
            assert not anchor or re.search(
                f"(?mi)^#+ {title}$", target.read_text().replace("`", "")
            ), anchor


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(f"docs/{name}.md" for name in ["placement", "architecture", "passes", "tutorial"]),
    ],
)
def test_commands_print_what_the_page_says(page, tmp_path):
    """`...` stands for any text, as in a doctest."""
    for folder in "build", "examples":
        (tmp_path / folder).symlink_to(ROOT / folder)
    environment = {**os.environ, "PATH": f"{ROOT}/build/bin:{os.environ['PATH']}"}
    examples = re.findall(r"^\$ ((?:.*\\\n)*.*)\n([^$`]*)", (ROOT / page).read_text(), re.MULTILINE)
    assert examples
    for command, expected in examples:
        printed = subprocess.run(
            f"({command}) 2>&1",
            shell=True,
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        ).stdout
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(expected, printed, flags), command
