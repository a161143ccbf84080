"""What `lint-imports` doesn't see: circles inside a package, also through annotations, and names with two meanings."""

import ast
from collections import Counter
from pathlib import Path

import grimp
import networkx

import pyplyne


def test_no_modules_import_each_other_in_a_circle():
    imports = grimp.build_graph("pyplyne", cache_dir=None)
    # The root only lists the public names, which it loads on first use.
    inner = imports.modules - {"pyplyne"}
    graph = networkx.DiGraph((a, b) for a in inner for b in imports.find_modules_directly_imported_by(a) & inner)
    assert len(graph) > 100
    assert [circle for circle in networkx.strongly_connected_components(graph) if len(circle) > 1] == []


def test_each_class_name_has_one_meaning():
    trees = (ast.parse(file.read_text(encoding="utf-8")) for file in Path(pyplyne.__file__).parent.rglob("*.py"))
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
