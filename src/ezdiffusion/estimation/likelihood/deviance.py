"""How far trials lie from estimates that were made from other trials."""

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.data.sample import Sample
from ezdiffusion.design.blocks import one_block
from ezdiffusion.engine.likelihood import evaluate_units
from ezdiffusion.estimation.estimates import Estimates
from ezdiffusion.estimation.likelihood.packing import pack
from ezdiffusion.estimation.likelihood.searching import bound_model
from ezdiffusion.models.model import Model
from ezdiffusion.models.observation import ASSUMED, CONTAMINANTS, OMISSIONS
from ezdiffusion.models.parameters import for_search

# A new RT may be faster than a fit allows, and a new time-out may be a lapse. With no guesses or no
# omissions, that one trial would have a huge deviance, and every model would look equally bad.
LEAST_SHARE = ASSUMED[CONTAMINANTS.name]


def deviance(model: type[Model], sample: Sample, estimates: Estimates, source: Ints) -> Floats:
    """The deviance of each cell's trials under the estimates of cell number `source[cell]`."""
    table = model.table
    deviances = np.full(len(sample), np.nan)
    usable = estimates.has_estimate[source] & sample.has_trials_to_fit
    if not usable.any():
        return deviances
    rows = estimates.rows[source[usable]]
    shares = [CONTAMINANTS, OMISSIONS] if sample.window.counts_timeouts else [CONTAMINANTS]
    for parameter in shares:
        column = table.index(parameter.name)
        rows[:, column] = np.maximum(rows[:, column], LEAST_SHARE)
    rows = np.column_stack([for_search(x, values) for x, values in zip(table, rows.T, strict=True)])

    trials = sample.all_trials
    mirrored = np.zeros(len(trials.rt), bool)
    if estimates.mirrored:
        mirrored = np.asarray(trials.stimulus == 0)
    data, _ = pack(sample, one_block(sample, usable), mirrored, binned=False)
    data = data._replace(model=bound_model(model, fixed=table.names))
    deviances[usable] = -2 * evaluate_units(data, rows).loglik
    return deviances
