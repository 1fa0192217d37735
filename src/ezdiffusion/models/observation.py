"""How the observed trials differ from a model's own decisions. This applies to every model.

A share of the trials are contaminants: guesses at either response, at a time that is uniform over a
range. Another share are omissions, which get no response whatever the decision. The likelihood's
compiled form of this, with its derivatives, is `engine.mixture`; `engine.censoring` adds deadlines
and cut-offs.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.models.parameters import GroupPrior, Parameter, Table

CONTAMINANTS = Parameter(
    "contaminants",
    label="contaminants",
    meaning="the share of trials that are guesses",
    role="observation",
    unit="share",
    default=0.0,
    limits=(0.0, 1 - 1e-9),
    bounds=(1e-6, 0.4),
    penalty=(0.02, 0.05),
    prior=GroupPrior(ceiling=0.5, mean=-3.5, sd=1.0),
)
OMISSIONS = Parameter(
    "omissions",
    label="omissions",
    meaning="the share of trials with no response whatever the decision, as when attention lapses",
    role="observation",
    unit="share",
    default=0.0,
    limits=(0.0, 1 - 1e-9),
    bounds=(1e-6, 0.98),
    penalty=(0.01, 0.05),
    prior=GroupPrior(ceiling=0.98, mean=-4.0, sd=1.5, subject_sd=1.0),
)
PARAMETERS = (CONTAMINANTS, OMISSIONS)  # in arrays, these follow the model's own
STARTING_VALUES = {CONTAMINANTS.name: 0.02}
# A model without variabilities assumes this share. If it estimated the share, it would count as
# guesses the real trials that it fits badly. The share is small, since 0.02 already biases the
# estimates from clean data enough to spoil the intervals.
ASSUMED = {CONTAMINANTS.name: 0.005}
FASTEST_SIMULATED_GUESS = 0.1


def share_of_guesses(table: Table, rows: Floats) -> Floats:
    """The column of `rows` that holds the share of guesses."""
    return rows[..., table.index(CONTAMINANTS.name)]


def share_of_omissions(table: Table, rows: Floats) -> Floats:
    """The column of `rows` that holds the share of omissions."""
    return rows[..., table.index(OMISSIONS.name)]


def add_omissions(rng: np.random.Generator, rt: Floats, upper: Mask, share: Floats) -> None:
    """Take the response from some of the simulated trials, whose RT is then infinite."""
    if share.any():
        is_omitted = _pick_trials(rng, len(rt), share)
        rt[is_omitted] = np.inf
        upper[is_omitted] = False


def _pick_trials(rng: np.random.Generator, trials: int, share: Floats) -> Mask:
    """Pick trials at random. They are in equal, consecutive parts, one for each entry of `share`."""
    return rng.random(trials) < np.repeat(share, trials // len(share))


@dataclass(frozen=True)
class Observation:
    """The range of the guesses, in seconds. Its ends may be arrays, with a range for each trial.

    A guess is either response with equal chance, unless the task is `go_no_go` and has only one.
    """

    fastest_guess: Any
    slowest_guess: Any
    go_no_go: bool = False

    @classmethod
    def in_fits(cls, slowest_rt: Any, go_no_go: bool) -> "Observation":
        """The range that fits and their predictions assume: from 0 to the cell's slowest RT."""
        return cls(0.0, slowest_rt, go_no_go)

    @classmethod
    def in_simulations(cls, slow_rt: float) -> "Observation":
        """The range for simulated guesses, given an RT far in the population's slow tail."""
        return cls(FASTEST_SIMULATED_GUESS, FASTEST_SIMULATED_GUESS + slow_rt)

    @property
    def _share_of_response(self) -> float:
        return 1.0 if self.go_no_go else 0.5

    @property
    def guess_density(self) -> Any:
        """The density of a guess at one response, within the range."""
        return self._share_of_response / (self.slowest_guess - self.fastest_guess)

    def guess_cdf(self, rt: Any) -> Any:
        """The probability that a guess is one given response, and comes by that time."""
        return np.clip((rt - self.fastest_guess) * self.guess_density, 0, self._share_of_response)

    def log_density(self, of_model: Floats, rt: Floats, share: Any) -> Floats:
        """The log density of an observed trial, from that of the model."""
        if not np.any(share):
            return of_model
        inside = (self.fastest_guess <= rt) & (rt <= self.slowest_guess)
        with np.errstate(divide="ignore", invalid="ignore"):
            of_guess = np.log(share * inside * self.guess_density)
            return np.asarray(np.logaddexp(of_model + np.log1p(-share), of_guess))

    def cdf(self, of_model: Floats, rt: Floats, share: Any) -> Floats:
        """The CDF of an observed trial, from that of the model."""
        return np.asarray((1 - share) * of_model + share * self.guess_cdf(rt))

    def moments(self, components: Floats, share: Any) -> list[float]:
        """A response's probability, and the mean, variance and skew of its observed RTs.

        The rows of `components` are the probability, mean, variance and third cumulant of each
        component of the model's RTs. The guesses are one component more.
        """
        width = self.slowest_guess - self.fastest_guess
        of_guess = share * self._share_of_response
        guesses = [of_guess, self.fastest_guess + width / 2, width**2 / 12, 0]
        probabilities, *cumulants = components
        decisions = [(1 - share) * probabilities, *cumulants]
        weights, mean, variance, third = np.column_stack([decisions, guesses])
        probability = weights.sum()
        if not probability:
            return [0, np.nan, np.nan, np.nan]
        weights = weights / probability
        gap = mean - weights @ mean
        overall_variance = weights @ (variance + gap**2)
        skew = weights @ (third + 3 * variance * gap + gap**3) / overall_variance**1.5
        return [probability, weights @ mean, overall_variance, skew]

    def add_guesses(self, rng: np.random.Generator, rt: Floats, upper: Mask, share: Floats) -> None:
        """Replace some of the simulated trials by guesses."""
        if not share.any():
            return
        is_guess = _pick_trials(rng, len(rt), share)
        slowest = np.broadcast_to(self.slowest_guess, len(rt))[is_guess]
        rt[is_guess] = rng.uniform(self.fastest_guess, slowest)
        upper[is_guess] = rng.random(is_guess.sum()) < self._share_of_response
