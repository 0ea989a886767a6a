"""The rules of docs/architecture.md, checked on the source."""

import ast
import graphlib
import re
from collections import Counter
from pathlib import Path

import mdlprior

PACKAGE = Path(mdlprior.__file__).parent
PAGE = (Path(__file__).parent.parent / "docs/architecture.md").read_text(encoding="utf-8")
LAYERS = re.findall(r"^\| `(\w+)(?:/|\.py)` \|", PAGE, re.MULTILINE)
SOURCES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): text
    for path in PACKAGE.rglob("*.py")
    for text in [path.read_text(encoding="utf-8")]
}
TREES = {name: ast.parse(text) for name, text in SOURCES.items()}
CLASSES = Counter(
    node.name.lstrip("_")
    for tree in TREES.values()
    for node in ast.walk(tree)
    if isinstance(node, ast.ClassDef)
)
# These read the user's arguments, which may be anything.
READERS = {"check", "named", "read_lists", "series_lists", "_plain"}


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("mdlprior"):
            for alias in node.names:
                whole = f"{node.module}.{alias.name}"
                yield whole if whole in TREES else node.module


def test_a_part_imports_only_from_those_listed_before_it():
    for name in TREES.keys() - {"mdlprior"}:
        layer = LAYERS.index(name.split(".")[1])
        for other in imports(TREES[name]):
            assert LAYERS.index(other.split(".")[1]) <= layer, f"{name} imports {other}"


def test_there_are_no_import_cycles():
    graph = {name: set(imports(tree)) for name, tree in TREES.items()}
    assert len([*graphlib.TopologicalSorter(graph).static_order()]) == len(TREES)


def test_no_class_name_is_used_twice():
    assert [name for name, count in CLASSES.items() if count > 1] == []


def test_only_the_reading_of_arguments_asks_for_our_own_classes():
    asked = [
        f"{name}.{function.name}: {ast.unparse(call)}"
        for name, tree in TREES.items()
        if name != "mdlprior.runtime.vectors"  # Numba's compiler hands it types to tell apart.
        for function in ast.walk(tree)
        if isinstance(function, ast.FunctionDef) and function.name not in READERS
        for call in ast.walk(function)
        if isinstance(call, ast.Call) and ast.unparse(call.func) in ("isinstance", "issubclass")
        if any(getattr(part, "id", "").lstrip("_") in CLASSES for part in ast.walk(call.args[1]))
    ]
    assert asked == []


def test_each_numeric_constant_has_a_comment():
    """On its line, below it as a docstring, or above the run of constants that it is in."""
    bare = []
    for name, tree in TREES.items():
        lines = SOURCES[name].splitlines()
        for node, following in zip(tree.body, [*tree.body[1:], None], strict=False):
            values = [getattr(part, "value", None) for part in ast.walk(node)]
            is_derived = any(isinstance(part, ast.Call | ast.List) for part in ast.walk(node))
            is_numeric = not is_derived and any(type(value) in (int, float) for value in values)
            if not (isinstance(node, ast.Assign) and is_numeric) or isinstance(following, ast.Expr):
                continue
            start = node.lineno - 1
            while lines[start - 1] and "  #" not in lines[start - 1]:
                start -= 1
            if "#" not in "".join(lines[start : node.end_lineno]):
                bare.append(f"{name}: {lines[node.lineno - 1]}")
    assert bare == []
