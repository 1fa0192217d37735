"""Finding the usual mistakes in a user's own model, before they can give wrong numbers."""

import keyword
from typing import TYPE_CHECKING
from weakref import WeakSet

import numpy as np
from numpy.typing import ArrayLike

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.models import observation
from ezdiffusion.models.declaration import (
    FUNCTIONS,
    FUNCTIONS_OF_TIME,
    TIMES,
    Declaration,
    varies_with_time,
)
from ezdiffusion.models.solvable import require_accurate, require_solvable

if TYPE_CHECKING:
    from ezdiffusion.models.model import Model

# A parameter's name becomes a keyword of the analyses, and a column of their tables.
TAKEN_NAMES = """
    accuracy adjust aic between bic bootstrap candidates chains contaminant_rts correct covariate draws
    flags force jobs likelihood loglik method model n_correct n_timeouts n_trials objective participants path
    pool_errors priors repeats retest rt rt_mean rt_variance scale seed subject table trials upper warmup
    student within
""".split()  # noqa: SIM905
COLUMN_SUFFIXES = ("_se", "_lower", "_upper")

DRAWS = 2000
# Two CDFs that should be the same may differ by this much. That is more than four standard errors
# of the simulated CDF, and far more than the error of the numerical integral.
MOST_DISAGREEMENT = 0.08
_CONSISTENT: WeakSet[type] = WeakSet()


def require_usable_declaration(model: "type[Model]", base: "type[Model]") -> None:
    """Refuse names that would clash with ours, and functions that would never be called."""
    names = [parameter.name for parameter in model.parameters]
    taken = {*TAKEN_NAMES, *dir(base), *(parameter.name for parameter in observation.PARAMETERS)}
    names += [quantity.name for quantity in model.derived]
    taken |= {name + suffix for name in names for suffix in COLUMN_SUFFIXES}
    for name in names:
        if name in taken or names.count(name) > 1:
            raise InputError(
                "parameter_name_taken",
                "{model} cannot have a parameter named '{name}', as that name is in use. Rename it.",
                model=model.__name__,
                name=name,
            )
        if not name.isidentifier() or keyword.iskeyword(name) or name.startswith("_"):
            raise InputError(
                "parameter_name_unusable",
                "{model} cannot have a parameter named '{name}'. Use letters, digits and _, begin "
                "with a letter, and avoid Python's own words.",
                model=model.__name__,
                name=name,
            )
    if varies_with_time(model) and not _has_own_kernels(model):
        require_solvable(model)
    ignored = [
        name for name in ("parameters", *FUNCTIONS, *FUNCTIONS_OF_TIME) if name in vars(model)
    ]
    if ignored and _has_own_kernels(model) and "kernels" not in vars(model):
        raise InputError(
            "kernels_inherited",
            "{model} inherits compiled kernels, which would ignore its own {names}. "
            "Make it a subclass of ezd.Model.",
            model=model.__name__,
            names=ignored,
        )


def require_consistent_functions(model: "type[Model]", row: ArrayLike) -> None:
    """Check once, at one row of parameters, that the three functions describe the same model."""
    if model in _CONSISTENT or _has_own_kernels(model):
        return
    rows = np.array([row], float)
    if varies_with_time(model):
        require_accurate(model, rows)
        _CONSISTENT.add(model)
        return
    cdfs = np.array([_checked_cdf(model, rows, upper) for upper in (False, True)])
    total = cdfs[:, -1].sum()
    if not 0 < total < 1.001:  # a total below 1 is a process that may never end
        fault = Message(
            "total_probability",
            "the two responses have a total probability of {total:.3g}. Multiply `density` and "
            "`distribution` by the probability of the response",
            total=total,
        )
        raise _refusal(model, rows, fault)
    _check_draws(model, rows, cdfs / total)
    _CONSISTENT.add(model)


def _has_own_kernels(model: "type[Model]") -> bool:
    return any("kernels" in vars(kind) for kind in model.__mro__ if kind is not Declaration)


def _checked_cdf(model: "type[Model]", rows: Floats, upper: bool) -> Floats:
    responses = np.full(len(TIMES), upper)
    log_density = np.empty(len(TIMES))
    cdf = np.empty(len(TIMES))
    model.kernels().log_density(TIMES, responses, rows, log_density)
    model.kernels().cdf(TIMES, responses, rows, cdf)
    is_bad = np.isnan(log_density) | (log_density == np.inf)
    if is_bad.any():
        fault = Message(
            "bad_density",
            "`density` is negative, infinite or NaN at an RT of {rt:.3g} s. It must give the density "
            "itself, not its log, and 0 for an impossible RT",
            rt=TIMES[is_bad.argmax()],
        )
        raise _refusal(model, rows, fault)
    integral = np.cumsum(np.exp(log_density) * np.gradient(TIMES))
    if not np.abs(integral - cdf).max() < MOST_DISAGREEMENT:
        fault = Message("not_the_integral", "`distribution` is not the integral of `density`")
        raise _refusal(model, rows, fault)
    return cdf


def _check_draws(model: "type[Model]", rows: Floats, cdfs: Floats) -> None:
    rt = np.empty((2, DRAWS))
    upper = np.empty((2, DRAWS), bool)
    for attempt in range(2):
        model.kernels().simulate(np.random.default_rng(0), rows, rt[attempt], upper[attempt])
    if not np.array_equal(rt[0], rt[1], equal_nan=True):
        fault = Message("seed_ignored", "`draw` ignores the seed. Take random numbers from `rng`")
        raise _refusal(model, rows, fault)
    for response in (False, True):
        drawn = np.sort(rt[0][upper[0] == response])
        share_by_then = np.searchsorted(drawn, TIMES) / DRAWS
        if not np.abs(share_by_then - cdfs[int(response)]).max() < MOST_DISAGREEMENT:
            fault = Message(
                "draws_disagree",
                "the trials of `draw` do not follow `distribution`. It must return the RT, and then "
                "whether the response is the upper one",
            )
            raise _refusal(model, rows, fault)


def _refusal(model: "type[Model]", rows: Floats, fault: Message) -> InputError:
    values = zip(model.parameters, rows[0], strict=False)
    return InputError(
        fault.code,
        "In the model {model}, {fault}. This was found with {values:50}.",
        model=model.__name__,
        fault=fault,
        values=[f"{parameter.name} = {value:.3g}" for parameter, value in values],
    )
