"""Each conversion is given to the tool itself, where that is a Python package."""

import numpy as np
import pytest
from helpers import margin
from numpy.testing import assert_allclose

import ezdiffusion as ezd

FULL = {
    "drift": 1.2,
    "boundary": 1.6,
    "nondecision": 0.4,
    "start": 0.45,
    "drift_sd": 1.0,
    "start_range": 0.5,
    "nondecision_range": 0.3,
}
RT, UPPER = np.tile([0.35, 0.45, 0.6, 0.9, 1.5], 2), np.repeat([True, False], 5)


def model_with(**change):
    """At the papers' scale, so that each test also converts the noise."""
    return ezd.Diffusion(**FULL | change, scale=1).rescaled(0.1)


@pytest.mark.parametrize(
    ("tool", "expected"),
    [
        ("hddm", {"a": 1.6, "z": 0.45, "sz": 0.5, "t": 0.4, "st": 0.3}),
        ("fast-dm", {"a": 1.6, "zr": 0.45, "szr": 0.5, "t0": 0.4, "st0": 0.3}),
        ("hssm", {"a": 0.8, "z": 0.45, "sz": 0.5, "t": 0.4, "st": 0.3}),
        ("ssm-simulators", {"a": 0.8, "z": 0.45, "sz": 0.4, "t": 0.4, "st": 0.15}),
        ("rtdists", {"a": 1.6, "z": 0.72, "sz": 0.8, "t0": 0.25, "st0": 0.3}),
    ],
)
def test_the_numbers_there_and_back(tool, expected):
    model = model_with()
    theirs = model.to(tool)
    assert {name: theirs[name] for name in expected} == pytest.approx(expected)
    assert_allclose(ezd.Diffusion.from_tool(tool, **theirs).pdf(RT, UPPER), model.pdf(RT, UPPER))


def test_hddm_gives_our_density():
    from hddm_wfpt import wfpt

    model = model_with()
    theirs = wfpt.pdf_array(
        np.where(UPPER, RT, -RT), **model.to("hddm"), err=1e-10, n_st=10, n_sz=10, simps_err=1e-8
    )
    assert_allclose(theirs, model.pdf(RT, UPPER), rtol=1e-5)


def test_hssm_gives_our_density():
    blackbox = pytest.importorskip(
        "hssm.likelihoods.blackbox", reason="HSSM is large, and comes with the benchmark extra"
    )
    model = model_with()
    theirs = model.to("hssm")
    logs = blackbox.logp_full_ddm(
        np.column_stack([RT, np.where(UPPER, 1, -1)]),
        *(theirs[name] for name in ("v", "a", "z", "t", "sz", "sv", "st")),
    )
    # HSSM leaves the error of its integrals at HDDM's default.
    assert_allclose(np.exp(logs), model.pdf(RT, UPPER), rtol=0, atol=1e-3)


def test_ssm_simulators_draws_from_our_distribution():
    from ssms.basic_simulators.simulator import simulator

    model, n, step = model_with(), 10_000, 1e-4
    theta = model.to("ssm-simulators")
    drawn = simulator(theta, model="full_ddm", n_samples=n, delta_t=step, random_state=1)
    rt, upper = drawn["rts"].ravel(), drawn["choices"].ravel() == 1
    found = [np.mean((rt < t) & (upper == side)) for t, side in zip(RT, UPPER, strict=True)]
    expected = model.cdf(RT, UPPER)
    # Its time steps act as if each boundary were 0.58 √step farther away.
    wider = model_with(boundary=FULL["boundary"] + 2 * 0.58 * np.sqrt(step))
    bias = np.abs(wider.cdf(RT, UPPER) - expected)
    assert (np.abs(found - expected) < margin(expected, n, len(RT)) + bias).all()


PYDDM_MODELS = [
    {"start_range": 0, "nondecision_range": 0},
    {"start_range": 0},
    {"nondecision_range": 0},
    {},
    {"contaminants": 0.2, "contaminant_rts": (0.2, 1.2)},
    {"contaminants": 0.2},
]


@pytest.mark.parametrize("change", PYDDM_MODELS)
def test_pyddm_gives_our_density(change):
    import pyddm

    model, step = model_with(drift_sd=0, **change), 0.0005
    solved = pyddm.gddm(**model.to("pyddm"), dx=0.001, dt=step, T_dur=3).solve()
    theirs = np.where(
        UPPER, *(solved.pdf(x)[np.rint(RT / step).astype(int)] for x in ("correct", "error"))
    )
    # Its solver is of first order, and this grid leaves errors of up to about 0.005.
    assert_allclose(theirs, model.pdf(RT, UPPER), rtol=0, atol=0.01)


@pytest.mark.parametrize("change", PYDDM_MODELS)
def test_pyddm_there_and_back(change):
    model = model_with(drift_sd=0, **change)
    back = ezd.Diffusion.from_tool("pyddm", **model.to("pyddm"))
    assert_allclose(back.pdf(RT, UPPER), model.pdf(RT, UPPER))


def test_the_names_of_pyddms_classes_are_accepted():
    numbers = {"drift": 2.4, "bound": 1.6, "noise": 2, "starting_position": -0.1, "sz": 0.8}
    model = ezd.Diffusion.from_tool("pyddm", **numbers, nondectime=0.4, halfwidth=0.15)
    assert_allclose(model.pdf(RT, UPPER), model_with(drift_sd=0).pdf(RT, UPPER))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nondectime": 0.3}, "not both"),
        ({"sz": 0.1}, "not both"),
        ({"starting_position": lambda x: x}, "starting_position can be a function only"),
        ({"drift": lambda t: t}, "drift must be a number"),
    ],
)
def test_what_cannot_come_from_pyddm_is_refused(change, message):
    with pytest.raises(ezd.InputError, match=message):
        ezd.Diffusion.from_tool("pyddm", **model_with(drift_sd=0).to("pyddm") | change)
