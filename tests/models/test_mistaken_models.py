"""A mistake in a user's own model is refused by name, and never gives a wrong number."""

import inspect
import math

import numba
import numpy as np
import polars as pl
import pytest
from helpers import EXAMPLE, study
from scipy import special

import ezdiffusion as ezd
from ezdiffusion import Parameter

LOG_TIME = Parameter("log_time", label="log time", bounds=(-5, 0))
SHARE = Parameter("share", label="share", link="logit", limits=(0, 1), bounds=(0.01, 0.99))


@numba.njit
def height(rt, p):
    return math.exp(-2 * (math.log(rt) - p.log_time) ** 2) / (rt * math.sqrt(math.pi / 2))


@numba.njit
def area(rt, p):
    return math.erfc((p.log_time - math.log(rt)) * math.sqrt(2)) / 2


class Small(ezd.Model):
    """A `share` of upper responses, and lognormal RTs whose log has an SD of 0.5."""

    parameters = (LOG_TIME, SHARE)

    @staticmethod
    def density(rt, upper, p):
        return (p.share if upper else 1 - p.share) * height(rt, p)

    @staticmethod
    def distribution(rt, upper, p):
        return (p.share if upper else 1 - p.share) * area(rt, p)

    @staticmethod
    def draw(rng, p):
        return math.exp(p.log_time + 0.5 * rng.standard_normal()), rng.random() < p.share

    @classmethod
    def starting_values(cls, initial, fixed, binned):
        return {"log_time": -0.7, "share": 0.7}


def changed(base=Small, **members):
    return type("Changed", (base,), members)


@pytest.fixture(scope="module")
def trials():
    return ezd.read(study())


@pytest.mark.parametrize(
    "name", ["contaminants", "share", "share_se", "probability", "lambda", "my name", "_x"]
)
def test_a_name_that_cannot_serve_is_refused(name):
    with pytest.raises(ezd.InputError, match=f"cannot have a parameter named '{name}'"):
        changed(parameters=(SHARE, Parameter(name, label="x", bounds=(0, 1))))


def test_no_keyword_or_column_can_be_a_parameter(trials):
    functions = [ezd.fit, ezd.fit_bayes, ezd.select, ezd.reliability, ezd.write_report]
    keywords = [x for f in (*functions, ezd.Population) for x in inspect.signature(f).parameters]
    columns = ezd.fit(trials, "simple").table.columns
    allowed = []
    for name in {*keywords, *columns} - {"options"}:
        if not name.startswith(ezd.Diffusion.table.names):
            try:
                changed(parameters=(Parameter(name, label="x", bounds=(0, 1)),))
            except ezd.InputError:
                continue
            allowed.append(name)
    assert allowed == []


@pytest.mark.parametrize(
    "fields",
    [
        {"link": "square"},
        {"link": "Log"},
        {"role": "nuisance"},
        {"bounds": (3, 0.05)},
        {"bounds": (0, math.inf)},
        {"link": "logit", "bounds": (0, 2)},
    ],
)
def test_a_parameter_that_contradicts_itself_is_refused(fields):
    with pytest.raises(ezd.InputError, match="of width"):
        Parameter("width", **{"label": "width", "bounds": (0, 1)} | fields)


@pytest.mark.parametrize(
    ("functions", "code"),
    [
        ({"density": lambda rt, upper, p: special.ndtr(rt)}, "cannot_compile"),
        ({"density": lambda rt, upper, p: p.shar}, "cannot_compile"),
        ({"density": lambda rt, upper, p: math.log(height(rt, p) + 1e-9)}, "bad_density"),
        ({"density": lambda rt, upper, p: height(rt, p)}, "not_the_integral"),
        (
            {
                "density": lambda rt, upper, p: height(rt, p),
                "distribution": lambda rt, upper, p: area(rt, p),
            },
            "total_probability",
        ),
        ({"draw": lambda rng, p: (rng.random() < p.share, rng.random())}, "draws_disagree"),
        ({"draw": lambda rng, p: (np.random.random(), True)}, "seed_ignored"),
    ],
)
def test_functions_that_are_wrong_are_refused(trials, functions, code):
    model = changed(**{name: staticmethod(x) for name, x in functions.items()})
    with pytest.raises(ezd.InputError) as in_fit:
        ezd.fit(trials, "full", model=model)
    with pytest.raises(ezd.InputError) as in_simulation:
        model(-1, 0.7, scale=1).simulate(5)
    assert in_fit.value.message.code == in_simulation.value.message.code == code


@pytest.mark.parametrize("starts", [{}, {"log_time": [-1, -2], "share": [0.5, 0.6, 0.7]}])
def test_starts_that_cannot_serve_are_refused(trials, starts):
    model = changed(starting_values=classmethod(lambda *_: starts))
    with pytest.raises(ezd.InputError, match=r"Changed\.starting_values"):
        ezd.fit(trials, "full", model=model)


def test_a_subclass_of_the_diffusion_model_cannot_change_its_density_in_vain():
    with pytest.raises(ezd.InputError, match="would ignore its own density"):
        changed(ezd.Diffusion, density=staticmethod(lambda rt, upper, p: 7.0))


def test_slopes_are_right_where_the_bounds_are_negative():
    x = np.random.default_rng(1).random(4000)
    rt, upper = Small(-1 - 0.8 * x, 0.7, scale=1).simulate(seed=1)
    trials = ezd.read(pl.DataFrame({"rt": rt, "correct": upper, "x": x}), screen=False)
    fit = ezd.fit(trials, "full", model=Small, log_time="~ x", share="~ 1", contaminants=0)
    # Log RT is normal, so least squares gives the same maximum.
    slope, intercept = np.polyfit(x, np.log(rt), 1)
    found = fit.coefficients
    expected = np.array([intercept, slope, upper.mean()])
    assert (np.abs(found["estimate"] - expected) < found["se"] / 50).all()


def test_estimates_that_break_a_joint_limit_are_flagged(trials):
    def joint_limits(cls, values):
        return [("share must be under 0.2", values["share"] >= 0.2)]

    model = changed(joint_limits=classmethod(joint_limits))
    with pytest.raises(ezd.InputError, match="share must be under"):
        model(-1, 0.7, scale=1)
    fit = ezd.fit(trials, "full", model=model)
    assert fit.table["flags"].str.contains("at a limit").all()
    assert not any("regularized" in warning for warning in fit.warnings)


def test_an_instance_and_a_misspelt_keyword_are_refused(trials):
    with pytest.raises(ezd.InputError, match="without parentheses"):
        ezd.fit(trials, "full", model=Small(-1, 0.7, scale=1))
    with pytest.raises(ezd.InputError, match="Did you mean 'drift'"):
        ezd.fit(trials, drfit=None)


def test_without_a_signed_parameter_each_stimulus_needs_its_own_cells():
    with pytest.raises(ezd.InputError, match="no signed parameter"):
        ezd.fit(ezd.read(EXAMPLE, stimulus="stimulus", upper="right"), "full", model=Small)
    trials = ezd.read(EXAMPLE, stimulus="stimulus", upper="right", by="stimulus")
    table = ezd.fit(trials, "full", model=Small, contaminants=0).table
    is_right = table["stimulus"] == "right"
    expected = np.where(is_right, table["accuracy"], 1 - table["accuracy"]).clip(0.01, 0.99)
    assert (np.abs(table["share"] - expected) < 0.002).all()


def test_a_density_that_rounding_leaves_just_below_zero_is_accepted():
    def density(rt, upper, p):
        return (p.share if upper else 1 - p.share) * height(rt, p) - 1e-30

    model = changed(density=staticmethod(density))(-1, 0.7, scale=1)
    assert model.simulate(5).rt.shape == (5,) and model.pdf(1e-4, True) == 0
