"""Everything public explains its arguments and its result, with an example that runs."""

import doctest
import inspect
import re
import shutil
from dataclasses import fields, is_dataclass
from functools import cached_property

import pytest
from helpers import ROOT

import ezdiffusion as ezd

# The hooks of a model's declaration have their example on the architecture page.
HOOKS = vars(ezd.Model.__mro__[1]).keys()
CLASSES = {name: x for name in ezd.__all__ if inspect.isclass(x := getattr(ezd, name))}
FUNCTIONS = {name: getattr(ezd, name) for name in ezd.__all__ if name not in CLASSES}
FUNCTIONS |= {f"plots.{name}": getattr(ezd.plots, name) for name in ezd.plots.__all__}


def members(kind):
    """The public methods and properties that a class does not inherit."""
    for name, member in vars(kind).items():
        if isinstance(member, classmethod | staticmethod):
            member = member.__func__
        is_override = any(hasattr(base, name) for base in kind.__mro__[1:])
        is_code = inspect.isfunction(member) or isinstance(member, property | cached_property)
        if is_code and not name.startswith("_") and not is_override and name not in HOOKS:
            yield name, member


MEMBERS = {f"{x}.{name}": member for x, kind in CLASSES.items() for name, member in members(kind)}
METHODS = {name: member for name, member in MEMBERS.items() if inspect.isfunction(member)}
PUBLIC = CLASSES | FUNCTIONS | MEMBERS


def described(text):
    return set(re.findall(r"^ +\**(\w+)(?: \(.*\))?: \S", text, re.MULTILINE))


@pytest.mark.parametrize("name", FUNCTIONS | METHODS)
def test_a_function_explains_its_arguments_and_its_result(name):
    function = PUBLIC[name]
    text, signature = inspect.getdoc(function), inspect.signature(function)
    assert signature.parameters.keys() - {"self", "cls"} - described(text) == set()
    assert "Returns:" in text or signature.return_annotation is None
    assert "Examples:" in text
    assert "Raises:" in text or name in METHODS


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_explains_its_attributes(name):
    kind = CLASSES[name]
    text = "\n".join(inspect.getdoc(base) or "" for base in kind.__mro__)
    names = [x.name for x in fields(kind)] if is_dataclass(kind) else getattr(kind, "_fields", [])
    assert {x for x in names if not x.startswith("_")} - described(text) == set()
    assert "Examples:" in kind.__doc__


@pytest.mark.parametrize("name", [x for x in PUBLIC if ">>>" in (PUBLIC[x].__doc__ or "")])
def test_an_example_runs(name, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {"ezd": ezd}, name, None, 0)
    report = []
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    doctest.DocTestRunner(optionflags=flags).run(example, out=report.append)
    assert not report, "".join(report)


def test_the_reference_page_lists_every_public_name():
    page = (ROOT / "docs" / "reference" / "python.md").read_text("utf-8")
    listed = set(re.findall(r"^::: .*\.(\w+)$", page, re.MULTILINE))
    assert set(ezd.__all__) - listed == set()
