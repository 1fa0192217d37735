"""What we print to be pasted does nothing else, and means the same in each shell."""

import html
import json
import re
import shutil
import subprocess
import sys
import tomllib

import polars as pl
import pytest
from helpers import CASES, study

from ezdiffusion.base.shell import as_options, split_settings

# An interactive bash or zsh also expands `!`.
SHELLS = {
    "bash": ["--norc", "-i"],
    "zsh": ["-f", "-i", "-s", "+o", "zle"],
    "pwsh": ["-NoProfile", "-Command", "-"],
}
TYPEABLE = [
    *("rt", "1.10", "007", "1kb", "-1.5", "--%", "", "a b", "f=left,j=right", "José", "=ls", "~"),
    *("$(touch RAN)", "`touch RAN`", "$HOME", "a;b", "a|b", "a&b", "a>b", "*", "{a,b}", "#a", "@a"),
    *("[Zone Type] ILIKE 'response%'", "a != 'b'", "!!", "a\\b", "it's", "it’s", "~ a * b"),
]
UNTYPEABLE = ["it's $(touch RAN)", "’; touch RAN; ’$", 'a "b"', "a”; touch RAN; “", "a\nb", "a \\"]


def arguments_in(shell, options, folder):
    """What a program receives when these options are pasted after it."""
    (folder / "show.py").write_text("import json, sys; json.dump(sys.argv[1:], open('seen', 'w'))")
    line = f"{sys.executable} show.py {options}\n"
    subprocess.run(
        [shell, *SHELLS[shell]],
        input=line.encode(),
        cwd=folder,
        capture_output=True,
        start_new_session=True,
        timeout=120,
    )
    assert not (folder / "RAN").exists()
    return json.loads((folder / "seen").read_text())


@pytest.fixture(params=SHELLS)
def shell(request, monkeypatch):
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.setenv("HISTFILE", "")
    monkeypatch.setenv("POWERSHELL_TELEMETRY_OPTOUT", "1")
    monkeypatch.setenv("POWERSHELL_UPDATECHECK", "Off")
    return request.param


def test_values_arrive_as_they_are(shell, tmp_path):
    expected = []
    for value in TYPEABLE:
        joined = value == "" or value.startswith("-")
        expected += [f"--by={value}"] if joined else ["--by", value]
    assert arguments_in(shell, as_options(by=TYPEABLE), tmp_path) == expected


@pytest.mark.parametrize("value", UNTYPEABLE)
def test_what_cannot_be_quoted_is_given_as_a_line_of_a_recipe(value):
    assert split_settings({"rt": "rt", "where": value}) == ("--rt rt", {"where": value})
    line = as_options(where=value).removeprefix("a recipe with ")
    assert tomllib.loads(line) == {"where": value}


def test_those_lines_are_harmless_in_a_shell_too(shell, tmp_path):
    options = " ".join(as_options(where=value) for value in UNTYPEABLE)
    assert arguments_in(shell, options, tmp_path).count("recipe") == len(UNTYPEABLE)


@pytest.mark.parametrize("name", ["cue$(touch RAN)", "cue's $(touch RAN)", 'cue "a"'])
def test_the_reports_command_repeats_the_analysis(cli, tmp_path, name):
    from ezdiffusion.cli import main

    data = pl.read_csv(CASES / "shell_in_header.csv").rename({"cue$(echo RAN)": name})
    data.write_csv("a.csv")
    assert main(["report", "a.csv", "--within", name]) == 0
    page = (tmp_path / "report.html").read_text("utf-8")
    command, recipe = map(html.unescape, re.findall(r"<pre>(.*?)</pre>", page, re.DOTALL))
    (tmp_path / "recipe.toml").write_text(recipe, "utf-8")
    words = arguments_in("bash", command.replace("FILES", "a.csv"), tmp_path)
    assert main([*words[1:], "--out", "again.html"]) == 0
    again = (tmp_path / "again.html").read_text("utf-8")
    tests = re.compile(r'id="table-tests".*?</table>', re.DOTALL)
    assert tests.search(again)[0] == tests.search(page)[0]


def test_the_printed_reading_can_be_pasted(cli, shell, tmp_path):
    from ezdiffusion.cli import main

    data = study().rename({"rt": "Reaction Time", "condition": "cue$(touch RAN)"})
    data.with_columns(pl.lit("response_key").alias("Zone Type")).write_csv("a.csv")
    first = cli("inspect a.csv --by 'cue$(touch RAN)' --missing=-1 --out first.toml")
    options = re.search("The whole reading: (.*)", first.err)[1]
    words = arguments_in(shell, options, tmp_path)
    assert main(["inspect", "a.csv", *words, "--out", "second.toml"]) == 0
    assert (tmp_path / "second.toml").read_text() == (tmp_path / "first.toml").read_text()


def test_an_empty_filter_can_be_pasted(cli):
    run = cli(f"inspect {as_options(where='')}", CASES / "practice_in_task.csv")
    assert "excluded" not in run.err and run.code == 0
