"""The likelihood of observed trials: a model's density mixed with that of guesses."""

from typing import Any

from ezdiffusion.engine.compiling import inlined
from ezdiffusion.engine.elementary import exp, log
from ezdiffusion.engine.lanes import Lanes, splat, where


@inlined
def with_guesses(of_model: Any, of_guess: Any, share: float) -> Any:
    """A density or a CDF of observed trials, from those of the model and of a guess."""
    return (1 - share) * of_model + share * of_guess


@inlined
def mix(value: Lanes, shift: Lanes, share: float, of_guess: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The log likelihood, and its derivatives by `value` and by the `share` of guesses.

    The model's density is `value` × exp(`shift`), and `of_guess` is the density of a guess.
    """
    if share > 0:
        factor = exp(shift)
        of_model = where(value > 0.0, value * factor, 0.0)
        mixture = with_guesses(of_model, of_guess, share)
        return log(mixture), (1 - share) * factor / mixture, (of_guess - of_model) / mixture
    return log(value) + shift, 1.0 / value, splat(0.0)
