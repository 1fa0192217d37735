import subprocess
import sys
import zipfile

import polars as pl
import pytest
from helpers import EXAMPLE, study
from polars.testing import assert_frame_equal

import ezdiffusion as ezd

DATA = study(subjects=["a", "b"])
TEXT = DATA.cast(pl.String)


def test_fit_has_the_documented_columns(cli):
    parameters = ("drift", "boundary", "nondecision")
    assert cli("fit --by condition", EXAMPLE).table.columns == [
        *("subject", "condition", "n_trials", "n_timeouts", "n_correct"),
        *("accuracy", "rt_mean", "rt_variance"),
        *(name + end for name in parameters for end in ("", "_se", "_lower", "_upper")),
        *("method", "scale", "flags"),
    ]


def test_a_terminal_gets_a_readable_table(cli, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "0.0999" in cli("calc --accuracy .802 --rt-variance .112 --rt-mean .723").out


def test_calc_on_a_table_repeats_fit(cli):
    cli("fit --by condition --out cells.csv", EXAMPLE)
    fitted = pl.read_csv("cells.csv")
    again = cli("calc cells.csv").table
    columns = ["subject", "condition", "drift", "boundary_lower", "nondecision_se"]
    assert_frame_equal(again[columns], fitted[columns])


@pytest.mark.parametrize(
    ("data", "line", "words"),
    [
        (DATA, "fit a.csv --rt rtt", ["a.csv", "'rtt'", "Did you mean 'rt'"]),
        (DATA, "fit a.csv --by conditon", ["Did you mean 'condition'"]),
        (DATA, 'fit a.csv --where "condition = easy"', ["'easy'"]),
        (DATA, "fit a.csv --where \"condition = 'esay'\"", ["keeps no row", "easy, hard"]),
        (DATA, "fit b.csv", ["b.csv", "a.csv"]),
        (DATA, "fit a.csv --out a.csv --force", ["input"]),
        (DATA, "fit a.csv --out b.doc", ["xlsx"]),
        (DATA, "power --effect-on nondecision --effect 30", ["0.03"]),
        (DATA.with_columns(correct=0), "report a.csv --correct correct", ["nothing to report"]),
        (DATA, "power --trials 10,x", ["--trials", "'10,x'"]),
        (DATA, "power --trials 10.5", ["--trials", "whole"]),
        (DATA, "power --pilot a.csv --population 2017", ["--pilot or --population"]),
        (DATA, "calc --accuracy x", ["--accuracy needs a number, not x", "--rt-mean 0.72"]),
        (DATA, "fit a.csv --scale 0", ["--scale"]),
        (DATA, "fit a.csv --methd ez", ["--method"]),
        (DATA, "calc --accuracy .8 --rt-variance 112000 --rt-mean 723", ["milliseconds"]),
        (DATA.clear(), "fit a.csv", ["a.csv", "empty"]),
        (
            TEXT.with_columns(TEXT["rt"].scatter(5, "slow")),
            "fit a.csv",
            ["a.csv, row 7", "'slow'", "--missing"],
        ),
        (
            TEXT.with_columns(TEXT["correct"].scatter(5, "2")),
            "fit a.csv",
            ["row 7", "1, 0, 2", "--correct"],
        ),
    ],
)
def test_mistakes_exit_2_with_cause_and_remedy(cli, data, line, words):
    data.write_csv("a.csv")
    run = cli(line)
    assert (run.code, run.out) == (2, "")
    assert [word for word in words if word not in run.err] == []


@pytest.mark.parametrize("kind", ["csv", "tsv", "xlsx", "parquet", "json"])
def test_outputs_are_whole_and_never_replaced_unasked(cli, kind):
    DATA.write_csv("a.csv")
    assert cli(f"fit a.csv --out b.{kind}").code == 0
    assert "--force" in cli(f"fit a.csv --out b.{kind}").err
    assert cli(f"fit a.csv --out b.{kind} --force").code == 0
    assert_frame_equal(
        cli(f"calc b.{kind}").table["subject", "drift"], cli("fit a.csv").table["subject", "drift"]
    )


def test_labels_stay_text(tmp_path):
    fit = ezd.fit(ezd.read(study(subjects=["=1+1", "{=2+2}", "<b>x</b>"])))
    fit.save(tmp_path / "a.xlsx")
    assert b"<f" not in zipfile.ZipFile(tmp_path / "a.xlsx").read("xl/worksheets/sheet1.xml")
    assert "<b>" not in fit._repr_html_()


def test_a_recipe_repeats_the_reading_and_options_win(cli):
    options = '--by condition --where "age > 20" --max-rt 1.5'
    assert "Candidate condition group" in cli(f"inspect {options} --out r.toml", EXAMPLE).err
    assert cli("fit --recipe r.toml", EXAMPLE).out == cli(f"fit {options}", EXAMPLE).out
    assert cli("fit --recipe r.toml --by stimulus", EXAMPLE).table.columns[1] == "stimulus"


@pytest.mark.parametrize(
    ("text", "cause"), [("version = 2", "Upgrade"), ("rtt = 'x'", "'rt'"), ("rt =", "TOML")]
)
def test_bad_recipes(cli, tmp_path, text, cause):
    (tmp_path / "r.toml").write_text(text)
    assert cause in cli("fit --recipe r.toml", EXAMPLE).err


@pytest.mark.parametrize("arguments", [["fit", EXAMPLE], ["--help"], ["fit", "--help"]])
def test_plain_ez_and_help_load_no_heavy_library(arguments):
    code = (
        "import sys; from ezdiffusion.cli import main; assert main(sys.argv[1:]) == 0;"
        "sys.exit(len({'numba', 'scipy', 'matplotlib', 'pandas'} & set(sys.modules)))"
    )
    run = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True)
    assert run.returncode == 0


@pytest.mark.parametrize(
    ("command", "phrases"),
    [
        ("fit", ['"~ 1" is one value for a subject', "simple takes 0.005", "--upper frees it"]),
        ("bayes", ['"~ 1" is one value for a subject', "it is 0.005 by default"]),
        ("simulate", ["MEAN,SD,LOW,HIGH"]),
    ],
)
def test_help_gives_each_parameter_with_its_unit_and_default(cli, command, phrases):
    text = " ".join(cli(f"{command} --help").out.replace("│", " ").split())  # at any width
    options = ["--" + name.replace("_", "-") + " " for name in ezd.Diffusion.table.names]
    wanted = [*options, *phrases, "in seconds", "share of boundary", "0.5 is unbiased"]
    assert [phrase for phrase in wanted if phrase not in text] == []


@pytest.mark.parametrize("study_name", ["power", "recover"])
def test_studies_have_the_same_defaults_as_in_python(cli, study_name):
    in_python = getattr(ezd, study_name)(replications=3).table
    typed = cli(f"{study_name} --replications 3").table
    assert_frame_equal(typed, in_python, check_dtypes=False)


@pytest.mark.parametrize("name", ["*", "^a.*$"])
@pytest.mark.parametrize(
    ("column", "line"),
    [
        ("condition", "fit"),
        ("condition", "compare --within 'NAME'"),
        ("condition", "select --within 'NAME' --repeats 1"),
        ("condition", "fit --drift '~ `NAME`'"),
        ("group", "compare --between 'NAME'"),
        ("age", "compare --covariate 'NAME'"),
        ("age", "fit --where '[NAME] > 30'"),
        ("rt", "fit --rt 'NAME'"),
        ("subject", "fit --subject 'NAME'"),
    ],
)
def test_columns_whose_names_look_like_patterns(cli, tmp_path, name, column, line):
    text = pl.read_csv(EXAMPLE / "*.csv").write_csv()
    (tmp_path / "plain.csv").write_text(text)
    (tmp_path / "odd.csv").write_text(text.replace(column, name, 1))
    plain = cli(line.replace("NAME", column), "plain.csv").table
    odd = cli(line.replace("NAME", name), "odd.csv").table
    assert odd.select(pl.selectors.float()).equals(plain.select(pl.selectors.float()))


def test_ez2_is_drawn_against_the_full_model_in_its_own_cells(cli, tmp_path):
    options = "--method ez2 --stimulus stimulus --figure agreement --plot a.png"
    assert "add the stimulus to --by" in cli(f"fit {EXAMPLE} {options}").err
    assert cli(f"fit {EXAMPLE} {options} --by stimulus").code == 0
    assert (tmp_path / "a.png").exists()
