"""The shape of the source. Deferred imports and those for type checking count like any other."""

import ast
import re
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
PACKAGE = CHECKOUT / "src" / "rulewright"


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


@pytest.fixture(scope="module")
def modules():
    return {module_name(path): ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}


def imports(tree):
    """Yield the name that each import binds, and the dotted name that it stands for."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.asname or alias.name, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "write imports in full"
            yield from ((a.asname or a.name, f"{node.module}.{a.name}") for a in node.names)


def import_circle(modules):
    def home(name):
        return name if name in modules else name.rpartition(".")[0]

    graph = {
        module: {home(name) for _, name in imports(tree)} - {module}
        for module, tree in modules.items()
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def borrowed_private_names(modules):
    for module, tree in modules.items():
        bound = dict(imports(tree))
        reached = [
            f"{bound[owner]}.{node.attr}"
            for node in ast.walk(tree)
            if isinstance(node, ast.Attribute) and (owner := ast.unparse(node.value)) in bound
        ]
        for name in (*bound.values(), *reached):
            if re.search(r"\._(?!_)", name) and name != "os._exit":  # Public, despite its name.
                yield module, name


def test_there_is_no_import_circle(modules):
    assert import_circle(modules) == []


def test_no_module_uses_anothers_private_name(modules):
    used = set(borrowed_private_names(modules))
    allowed = {(module, name) for module, name in used if module.endswith(".numba_internals")}
    assert sorted(used - allowed) == []


def test_the_checks_see_what_they_look_for():
    sources = {
        "p.a": "def f():\n    from p.b import _x",
        "p.b": "if TYPE_CHECKING:\n    from p import c\nc._y, c.__name__",
        "p.c": "import p.a",
    }
    modules = {name: ast.parse(source) for name, source in sources.items()}
    assert set(import_circle(modules)) == set(sources)
    assert list(borrowed_private_names(modules)) == [("p.a", "p.b._x"), ("p.b", "p.c._y")]


def test_only_one_module_reaches_into_numba(modules):
    documented = ("numba.core.event", "numba.core.errors")
    inside = {
        module
        for module, tree in modules.items()
        for _, name in imports(tree)
        if name.startswith("numba.core") and not name.startswith(documented)
    }
    assert inside == {"rulewright.kernels.compiling.numba_internals"}


def test_the_files_that_the_architecture_names_exist():
    page = (CHECKOUT / "docs" / "architecture.md").read_text("utf-8")
    paths = [
        path for path in re.findall(r"`([\w/]+/(?:\w+\.py)?|\w+\.py)`", page) if "NAME" not in path
    ]
    assert paths

    def exists(path):
        beside = "/" not in path and any(PACKAGE.rglob(path))
        return beside or (PACKAGE / path).exists() or (CHECKOUT / path).exists()

    assert [path for path in paths if not exists(path)] == []
