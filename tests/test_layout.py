"""Imports run one way, through the layers that docs/architecture.md describes."""

import ast
import graphlib
from pathlib import Path

import adcompiler

PACKAGE = Path(adcompiler.__file__).parent
# Each may import only from itself and from those before it.
LAYERS = [
    "origins", "caches", "errors", "table", "support", "devices", "trees", "python", "ir",
    "frontend", "transform", "optimise", "backend", "driver", "runtime", "twin", "modes", "api",
    "parallel", "rules", "__init__", "cli", "__main__",
]  # fmt: skip
FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in FILES else node.module for name in names)


GRAPH = {name: set(imported(path)) & set(FILES) for name, path in FILES.items()}


def layer(module):
    return LAYERS.index((*module.split("."), "__init__")[1])


def test_imports_have_no_cycle():
    assert "adcompiler.api.derivatives" in GRAPH["adcompiler.api.jacobians"]
    graphlib.TopologicalSorter(GRAPH).prepare()


def test_no_layer_imports_a_later_one():
    edges = [(name, other) for name, others in GRAPH.items() for other in others]
    assert [(name, other) for name, other in edges if layer(other) > layer(name)] == []


def test_the_back_end_knows_nothing_of_the_front_end():
    users = {name for name, others in GRAPH.items() if any(".frontend" in o for o in others)}
    assert not [name for name in users if ".backend" in name or ".optimise" in name]


def test_few_files_lie_loose():
    assert len([path for path in PACKAGE.iterdir() if path.is_file()]) <= 8


def test_the_architecture_page_names_every_folder():
    page = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text(encoding="utf-8")
    folders = {path.parent.name for path in PACKAGE.rglob("__init__.py")} - {PACKAGE.name}
    assert [name for name in sorted(folders) if f"{name}/`" not in page] == []
