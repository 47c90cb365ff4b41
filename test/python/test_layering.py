"""The libraries and the Python modules depend on each other as they say, and in no cycle."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.targets("cpu")

ROOT = Path(__file__).parents[2]


def read_libraries():
    """The library of each folder, and what each library depends on."""
    text = (ROOT / "lib/CMakeLists.txt").read_text()
    folders, dependencies = {"Runtime": "Runtime", "Runtime/CUDA": "Runtime"}, {"Runtime": set()}
    for declaration in re.findall(r"^tenon_library\((.*?)\)", text, re.DOTALL | re.MULTILINE):
        head, _, needed = declaration.partition("DEPENDS")
        name, folder, *rest = head.split()
        folders |= dict.fromkeys([folder, *(f"{folder}/{each}" for each in rest[1:])], name)
        dependencies[name] = set(needed.split())
    return folders, dependencies


def test_each_folder_includes_only_what_its_library_depends_on():
    folders, dependencies = read_libraries()
    graphlib.TopologicalSorter(dependencies).prepare()
    used = {name: set() for name in dependencies}
    for root in ROOT / "lib", ROOT / "include/tenon":
        for path in [*root.glob("*/**/*.h"), *root.glob("*/**/*.cpp")]:
            own = folders[str(path.parent.relative_to(root))]
            for name in re.findall(
                r'^#include "((?:tenon|\.\.)/.*)/\w+\.h"', path.read_text(), re.MULTILINE
            ):
                is_relative = name.startswith("..")
                folder = (
                    (path.parent / name).resolve().relative_to(root) if is_relative else name[6:]
                )
                used[own].add(folders[str(folder)])
    assert {name: needed - {name} for name, needed in used.items()} == dependencies


def test_python_modules_form_no_cycle():
    paths = {
        ".".join(path.relative_to(ROOT / "python").with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in (ROOT / "python/tenon").rglob("*.py")
    }

    def imported(path):
        """Under `TYPE_CHECKING` and in functions too."""
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    whole = f"{node.module}.{alias.name}"
                    yield whole if whole in paths or whole == "tenon._native" else node.module

    graph = {name: set(imported(path)) & paths.keys() for name, path in paths.items()}
    assert len(graph) > 40 and "tenon.building.value" in graph["tenon.building.emitter"]
    graphlib.TopologicalSorter(graph).prepare()
