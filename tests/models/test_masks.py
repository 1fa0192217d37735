import numpy as np
import pytest
from numpy.testing import assert_allclose

import ezdiffusion as ezd

HIDDEN = np.array([False, True, False, False, True, False, False, False, False, False])
INPUTS = {
    "rt": np.linspace(0.5, 1.4, 10),
    "upper": np.arange(10) % 3 // 2,
    "p": np.linspace(0.1, 0.9, 10),
    "drift": np.linspace(-1, 2, 10),
    "boundary": np.linspace(1, 2, 10),
}
METHODS = {
    "pdf": ("rt", "upper"),
    "logpdf": ("rt", "upper"),
    "cdf": ("rt", "upper"),
    "quantile": ("p", "upper"),
    "probability": ("upper",),
}
EXTRAS = [{}, {"start_range": 0.2, "nondecision_range": 0.2, "contaminants": 0.05}]


def hide(values, code=-999):
    """With an impossible code under the mask, as a file's missing values often have."""
    return np.ma.masked_array(np.where(HIDDEN, code, values), HIDDEN)


def inputs_with_and_without(name):
    """One input masked, and the same inputs with those trials left out."""
    inputs = INPUTS if name in ("drift", "boundary") else INPUTS | {"drift": 1.0, "boundary": 1.5}
    kept = {key: x[~HIDDEN] if np.ndim(x) else x for key, x in inputs.items()}
    return inputs | {name: hide(inputs[name])}, kept


def call(method, inputs, extras, arguments):
    model = ezd.Diffusion(inputs["drift"], inputs["boundary"], 0.3, scale=1, **extras)
    return getattr(model, method)(*(inputs[name] for name in arguments))


@pytest.mark.parametrize("extras", EXTRAS)
@pytest.mark.parametrize("name", ["rt", "upper", "drift", "boundary"])
def test_masked_trials_do_not_count_in_loglik(name, extras):
    found, expected = (
        call("loglik", x, extras, ("rt", "upper")) for x in inputs_with_and_without(name)
    )
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("extras", EXTRAS)
@pytest.mark.parametrize(
    ("method", "name"), [(x, name) for x, names in METHODS.items() for name in (*names, "boundary")]
)
def test_masked_in_is_masked_out(method, name, extras):
    found, expected = (
        call(method, x, extras, METHODS[method]) for x in inputs_with_and_without(name)
    )
    assert np.array_equal(found.mask, HIDDEN) and np.isnan(found.data[HIDDEN]).all()
    assert_allclose(found.compressed(), expected, rtol=1e-6)


def test_a_parameters_mask_carries_over():
    model = ezd.Diffusion(1, hide(INPUTS["boundary"]), 0.3, scale=1)
    results = [
        *model.simulate(seed=1),
        *model.moments(),
        model.rescaled(0.1).boundary,
        ezd.Diffusion.from_tool("rtdists", **model.to("rtdists")).pdf(0.6, True),
    ]
    assert all(np.array_equal(x.mask, HIDDEN) for x in results)


def test_masks_broadcast_and_may_hide_everything():
    model = ezd.Diffusion(hide(INPUTS["drift"])[:, None], 1, 0.3, scale=1)
    assert np.array_equal(model.pdf(hide(INPUTS["rt"]), True).mask, HIDDEN[:, None] | HIDDEN)
    assert model.loglik(np.ma.masked_all(3), True) == 0
    assert ezd.Diffusion(1, 1, 0.3, scale=1).pdf(np.ma.masked, True) is np.ma.masked


def test_a_masked_code_does_not_hide_milliseconds():
    with pytest.warns(ezd.DataWarning, match="milliseconds"):
        ezd.Diffusion(1, 1, 0.3, scale=1).loglik(np.ma.masked_equal([0] + [600] * 20, 0), True)


def test_a_masked_summary_is_a_missing_one():
    found = ezd.ez(hide(np.full(10, 0.8), code=0.6), 0.11, 0.72)
    assert np.array_equal(np.isnan(found.drift), HIDDEN) and "missing" in found.flags[1]
    predicted = ezd.ez_forward(0.1, hide(np.full(10, 0.14)), 0.3, scale=0.1)
    assert all(np.array_equal(np.isnan(x), HIDDEN) for x in predicted)
