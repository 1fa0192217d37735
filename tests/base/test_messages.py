"""Messages are data, which the command line and Python each word for themselves."""

import ast
import pickle
import re
from string import Formatter

import pytest
from helpers import ROOT, study

import ezdiffusion as ezd
from ezdiffusion.base.messages import Command, Message, Option, Setting

SOURCE = ROOT / "src" / "ezdiffusion"
MODULES = sorted(path.relative_to(SOURCE).as_posix() for path in SOURCE.rglob("*.py"))


def test_each_audience_gets_its_own_words():
    message = Message(
        "example",
        "{n:trial(s)} in {names:2}; check {--rt-unit}, {--no-screen} or {command}, or add {choices}.",
        n=3,
        names=["{--a}", "b", "c"],
        command=Command("check"),
        choices=[Setting(by=["x y"]), Option("priors", "--prior")],
    )
    assert message == (
        "3 trials in {--a}, b and 1 more; check rt_unit=, screen=False or `ezd.check`, or add "
        "by='x y', priors=."
    )
    assert message.for_command_line() == (
        "3 trials in {--a}, b and 1 more; check --rt-unit, --no-screen or `ezdiffusion check`, or "
        'add --by "x y", --prior.'
    )
    copy = pickle.loads(pickle.dumps(ezd.InputError(message))).message  # noqa: S301
    assert (copy, copy.code, copy.option, copy.values["n"]) == (message, "example", "rt_unit", 3)


def test_an_error_names_the_keyword_in_python_and_the_option_in_a_shell(cli):
    data = study().with_columns(rt=study()["rt"] * 70)
    data.write_csv("a.csv")
    with pytest.raises(ezd.InputError, match="rt_unit=") as caught:
        ezd.read(data)
    assert "--" not in str(caught.value)
    assert "--rt-unit" in cli("fit a.csv").err


def faults(call):
    """What is wrong with the making of one message."""
    if len(call.args) == 1:
        if isinstance(call.args[0], ast.Constant | ast.JoinedStr | ast.BinOp):
            yield "it is only text"
        return
    template = call.args[1]
    if not isinstance(template, ast.Constant):
        yield "its template is not written out"
        return
    parts = list(Formatter().parse(template.value))
    if any(re.search(r"--[a-z]", text) for text, *_ in parts):
        yield "it spells an option for the command line alone"
    given = {keyword.arg for keyword in call.keywords}
    wanted = {field for _, field, _, _ in parts if field and not field.startswith("--")}
    if None not in given and wanted - given:
        yield f"it lacks {wanted - given}"


@pytest.mark.parametrize("module", [x for x in MODULES if x != "base/errors.py"])
def test_every_message_is_a_written_template_with_its_values(module):
    tree = ast.parse((SOURCE / module).read_text("utf-8"))
    calls = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("Message", "InputError")
    ]
    assert [(call.lineno, fault) for call in calls for fault in faults(call)] == []
