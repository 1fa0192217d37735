"""Ordinary mistakes get an error with a remedy, and notes say only what is true."""

import pytest
from helpers import EXAMPLE

import ezdiffusion as ezd

MODEL = ezd.Diffusion(2, 1.2, 0.3, scale=1)


@pytest.mark.parametrize("study", ["simulate", "recover", "power"])
def test_a_model_is_not_a_population(study):
    with pytest.raises(ezd.InputError, match="takes a population, not a Diffusion"):
        getattr(ezd, study)(MODEL)


@pytest.mark.parametrize(
    "options",
    [
        {"effect": [0.01, 0.02]},
        {"effect_size": "medium"},
        {"effect_size": []},
        {"correlation": "high"},
        {"method": []},
    ],
)
def test_a_value_of_the_wrong_kind_is_refused_by_name(options):
    with pytest.raises(ezd.InputError) as caught:
        ezd.power(**options)
    assert [caught.value.message.option] == list(options)


def test_text_is_not_a_spread():
    with pytest.raises(ezd.InputError, match="drift must be a number"):
        ezd.Population(scale=1, drift="2,0.5", boundary=1, nondecision=0.3)


@pytest.mark.parametrize("candidate", [["drift", "boundary"], "drift,boundary", "+"])
def test_a_candidate_that_could_mean_two_things_is_refused(candidate):
    with pytest.raises(ezd.InputError, match="candidates="):
        ezd.select(ezd.read(EXAMPLE, by="condition"), within="condition", candidates=[candidate])


def test_power_says_so_if_the_effect_itself_is_not_tested():
    result = ezd.power(effect_on="drift_sd", participants=5, replications=2)
    codes = [note.code for note in result.notes]
    assert "effect_not_tested" in codes and "meaning_of_rates" not in codes
