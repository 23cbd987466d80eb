"""A name has one meaning."""

import ast
from collections import Counter
from pathlib import Path

import syncd

MODULES = [ast.parse(path.read_text()) for path in Path(syncd.__file__).parent.rglob("*.py")]


def test_no_class_shares_its_name_with_another_type():
    statements = [statement for module in MODULES for statement in module.body]
    classes = [statement.name for statement in statements if isinstance(statement, ast.ClassDef)]
    aliases = {ast.unparse(each.targets[0]) for each in statements if isinstance(each, ast.Assign)}
    assert [name for name, times in Counter([*classes, *aliases]).items() if times > 1] == []
