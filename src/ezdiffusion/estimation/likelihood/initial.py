"""The starting values, bounds and penalties of the searches, all based on EZ's estimates.

Arrays have the parameters on their last axis, on the scale of the search.
"""

from collections.abc import Mapping

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.data.sample import Sample, sorted_within
from ezdiffusion.engine.wiener import equations
from ezdiffusion.models import observation
from ezdiffusion.models.initial import InitialEstimates
from ezdiffusion.models.model import Model
from ezdiffusion.models.parameters import Table, for_search, unit_from_data

QUANTILES = np.array([0, 0.02, 0.05, 0.1, 0.5, 0.9, 1])
# The closer the .9 quantile of the RTs lies to the deadline, the more trials came after it. EZ's
# boundary is halved when that gap is this share of the distance between the .1 and .9 quantiles.
# The curve in `_widening` is within 5% of simulations that lose up to 30% of their trials.
ROOM_THAT_HALVES = 0.15
MOST_WIDENING = 2.5
# If the upper boundary is the correct response, a large bias is implausible, since a subject cannot
# know before the stimulus which response is correct. So the penalty on a bias is then tighter.
BIAS_PENALTY_UNDER_ACCURACY_CODING = 0.2  # as a share of the usual SD


def initial_estimates(
    sample: Sample, mirrored: Mask, fixed: Mapping[str, float]
) -> InitialEstimates:
    """EZ's estimates from each cell's RT quantiles.

    `mirrored` marks those of `sample.all_trials` on which drift changes sign.
    """
    timed = sample.shared_rts
    ordered = sorted_within(timed.rt, timed.cell)
    last = np.maximum(timed.sizes - 1, 0)
    at = timed.offsets[:-1, None] + (last[:, None] * QUANTILES).astype(int)
    quantiles = ordered[np.minimum(at, len(ordered) - 1)][sample.shared_rts_cell]
    fastest, first_2_percent, first_5_percent, fast, median, slow, slowest = quantiles.T[..., None]

    mean = (fast + median + slow) / 3
    sd = np.maximum((slow - fast) / 2.2, 0.03 * median)
    accuracy = _share_with_drift(sample, mirrored)
    drift, boundary, nondecision = equations.inverse(accuracy[:, None], mean, sd**2)
    omissions = np.zeros_like(drift)
    if not sample.window.go_no_go:
        widening = _widening(sample, fast, slow)
        drift = drift / widening
        boundary = boundary * widening
        # A generous guess at the share of late decisions is the share by which the boundary widens.
        timeouts = sample.n_timeouts / (sample.sizes + sample.n_timeouts).clip(1)
        omissions = np.maximum(timeouts[:, None] - (widening - 1), 0)
    fastest_decisions = fastest
    if fixed.get(observation.CONTAMINANTS.name) != 0:  # the fastest trials may then be guesses
        fastest_decisions = np.hstack([fastest, first_2_percent, first_5_percent, fast])
    return InitialEstimates(
        drift=drift,
        boundary=boundary,
        nondecision=nondecision,
        mean_rt=mean,
        fastest_rt=fastest,
        fast_rt=fast,
        slowest_rt=slowest,
        fastest_decisions=fastest_decisions,
        omissions=omissions,
    )


def _share_with_drift(sample: Sample, mirrored: Mask) -> Floats:
    """Each cell's share of the choices that a positive drift leads to. It is never 0 or 1."""
    trials = sample.all_trials
    with_drift = (trials.upper ^ mirrored) & trials.shows_choice
    choices = np.bincount(trials.cell, trials.shows_choice, len(sample))
    return np.asarray((np.bincount(trials.cell, with_drift, len(sample)) + 0.5) / (choices + 1))


def _widening(sample: Sample, fast: Floats, slow: Floats) -> Floats:
    """The factor by which each cell's boundary would be wider if its late RTs were not missing.

    Bounds and penalties are relative to that boundary, so without this a deadline would move them.
    `fast` and `slow` are the .1 and .9 quantiles of the RTs.
    """
    end = np.zeros(len(sample))
    if np.ndim(sample.window.end):
        np.maximum.at(end, sample.cell, sample.window.end)
    else:
        end[:] = sample.window.end
    room = end[:, None] - slow
    with np.errstate(invalid="ignore", divide="ignore"):
        widening = 1 + (ROOM_THAT_HALVES * (slow - fast) / room) ** 2
    return np.minimum(np.nan_to_num(widening, nan=1), MOST_WIDENING)


def starting_values(
    model: type[Model], initial: InitialEstimates, fixed: Mapping[str, float], binned: bool
) -> Floats:
    """The starting values of the searches, as an array of cells by starts by parameters."""
    given = {
        **model.table.defaults(),
        **observation.STARTING_VALUES,
        observation.OMISSIONS.name: initial.omissions,
        **model.starting_values(initial, fixed, binned),
    }
    if lacking := [name for name in model.table.names if name not in given]:
        raise InputError(
            "model_incomplete",
            "{model}.starting_values gives no value for {names}. Each parameter without a default needs one.",
            model=model.__name__,
            names=lacking,
        )
    values = [for_search(x, np.asarray(given[x.name], float)) for x in model.table]
    try:
        return _by_cell(values, initial)
    except ValueError:
        raise InputError(
            "unequal_starts",
            "{model}.starting_values must give each parameter one start, or as many as the others.",
            model=model.__name__,
        ) from None


def search_bounds(
    model: type[Model], initial: InitialEstimates, fixed: Mapping[str, float]
) -> tuple[Floats, Floats]:
    """The lower and the upper bounds, as cells by parameters."""
    bounds = model.search_bounds({x.name: x.bounds for x in model.table}, fixed)
    lower, upper = [], []
    for parameter in model.table:
        unit = unit_from_data(parameter, initial.boundary, initial.slowest_rt)
        lower.append(for_search(parameter, bounds[parameter.name][0] * unit))
        upper.append(for_search(parameter, bounds[parameter.name][1] * unit))
    return _by_cell(lower, initial)[:, 0], _by_cell(upper, initial)[:, 0]


def penalties(
    table: Table, initial: InitialEstimates, usable: Mask, response_coded: bool
) -> tuple[Floats, Floats]:
    """The centre and the precision of each parameter's normal penalty.

    The penalties are scaled to the study's own RTs, so that making every RT ten times longer only
    rescales the estimates. They are the same for all cells, and so favour no condition.
    """
    cells = usable
    if not usable.any():
        cells = np.ones(len(usable), bool)
    boundary = np.median(initial.boundary[cells])
    fast_rt = np.median(initial.fast_rt[cells])
    centres = np.zeros(len(table))
    precisions = np.zeros(len(table))
    for k, parameter in enumerate(table):
        if parameter.penalty is None:
            continue
        centre, sd = parameter.penalty
        if parameter.role == "bias" and not response_coded:
            sd *= BIAS_PENALTY_UNDER_ACCURACY_CODING
        unit = for_search(parameter, unit_from_data(parameter, boundary, fast_rt))
        centres[k] = centre * unit
        precisions[k] = 1 / (sd * unit) ** 2
    return centres, precisions


def _by_cell(values: list[Floats], initial: InitialEstimates) -> Floats:
    """The parameters' values on a last axis. A plain number is repeated for each cell."""
    shape = np.broadcast_shapes(initial.boundary.shape, *map(np.shape, values))
    return np.stack([np.broadcast_to(x, shape) for x in values], axis=-1)
