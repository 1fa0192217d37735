"""The full model with weak normal penalties, which steady what few trials cannot tell.

Penalties are set in the study's own units of evidence and time, so that making every RT ten times
longer only rescales the estimates. They are the same for all cells, and so favour no condition.
"""

from functools import partial

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.data.sample import Sample
from ezdiffusion.estimation.interface import Estimates, Spec
from ezdiffusion.estimation.likelihood.fitting import fit_model
from ezdiffusion.estimation.likelihood.starts import Rough


def penalties(rough: Rough, usable: Mask, response_coded: bool) -> Floats:
    usable = usable | ~usable.any()
    a, fast = np.median(rough.boundary[usable]), np.median(rough.quantiles[3, usable])
    centres_and_sds = [
        (0, 10 / a),  # drift
        (a, a),  # boundary
        (0.8 * fast, fast),  # non-decision time
        (0.5, 0.25 if response_coded else 0.05),  # start: nobody leans far to the unseen answer
        (2.3 / a**2, 0.9 / a**2),  # drift SD, squared
        (0.09, 0.06),  # start range, squared
        (0.36 * fast, 0.2 * fast),  # non-decision range
        (0.02, 0.05),  # contaminants
    ]
    return np.array(centres_and_sds).T


def estimate(sample: Sample, spec: Spec) -> Estimates:
    return fit_model(sample, spec, {}, partial(penalties, response_coded=sample.response_coded))
