"""Parameters far beyond those of experiments, against adaptive quadrature."""

import numpy as np
import pytest

import ezdiffusion as ezd
from validation.extremes import errors, extreme_parameters

ORDINARY = {
    "drift": 0.0,
    "boundary": 2.0,
    "nondecision": 0.4,
    "start": 0.5,
    "drift_sd": 0.0,
    "start_range": 0.0,
    "nondecision_range": 0.0,
}


def assert_accurate(parameters):
    for upper in (False, True):
        found = errors(parameters, upper)
        assert {name: x for name, x in found.items() if not x < 1e-6} == {}


@pytest.mark.parametrize("drift", [300, -1000])
def test_a_window_that_holds_every_decision_has_a_flat_density(drift):
    change = {"drift": drift, "start_range": 0.9, "nondecision_range": 0.6}
    model = ezd.Diffusion(**ORDINARY | change, scale=1)
    assert [model.pdf(rt, drift > 0) for rt in (0.2, 0.5, 0.69)] == pytest.approx([1 / 0.6] * 3)


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(
            {"drift": 300, "start_range": 0.9, "nondecision_range": 0.6}, id="long window"
        ),
        pytest.param({"drift": -1000, "start_range": 1}, id="starts up to both boundaries"),
        pytest.param({"drift_sd": 500}, id="early decisions from rare drifts"),
        pytest.param({"drift": 400, "drift_sd": 25}, id="errors from rare drifts"),
        pytest.param({"drift": 2, "start": 1e-5, "start_range": 2e-5}, id="start at a boundary"),
    ],
)
def test_each_kind_of_extreme(change):
    assert_accurate(ORDINARY | change)


@pytest.mark.parametrize("seed", range(12))
def test_any_accepted_parameters(seed):
    assert_accurate(extreme_parameters(np.random.default_rng(seed)))


def test_a_start_too_near_a_boundary_to_compute_is_refused():
    with pytest.raises(ezd.InputError, match="start must lie between 1e-06 and"):
        ezd.Diffusion(**ORDINARY | {"start": 1e-12}, scale=1)
