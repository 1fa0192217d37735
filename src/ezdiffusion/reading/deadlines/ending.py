"""Deciding when the trials ended, and whether those that had no response are counted."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Mask
from ezdiffusion.base.messages import Message
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.unscreened import Unscreened
from ezdiffusion.data.window import Window
from ezdiffusion.reading import concerns, units
from ezdiffusion.reading.deadlines.given import may_infer, require_responses_in_time
from ezdiffusion.reading.deadlines.pools import only


class Ending(NamedTuple):
    """How the unscreened trials ended.

    Attributes:
        window: Their cut-offs and their deadline.
        no_response: The trials that had no response, even if their file gives them an RT.
        has_edge: Whether the RTs end abruptly, with too few time-outs to account for it.
    """

    window: Window
    no_response: Mask
    has_edge: bool
    notes: list[Message]
    warnings: list[Message]


def find_ending(unscreened: Unscreened, recipe: Recipe) -> Ending:
    sample = unscreened.sample
    no_response = np.isinf(sample.rt)
    responses = only(sample, ~no_response)
    if not recipe.rt_unit:
        units.require_one_unit(responses)
    require_responses_in_time(responses, recipe)
    warnings = concerns.about_withheld(sample, no_response, unscreened.has_one_key)
    window = replace(
        sample.window,
        fastest=recipe.min_rt or 0.0,
        slowest=recipe.max_rt or math.inf,
        counts_timeouts=sample.window.go_no_go,
    )
    if (
        may_infer(recipe)
        and (no_response.any() or unscreened.lacks_timeouts)
        and not warnings
        and len(responses.rt)
    ):
        if recipe.deadline is None:
            window = replace(window, deadline=float(responses.rt.max()))
        counts = window.go_no_go or (
            window.slowest > np.max(window.deadline) and not unscreened.lacks_timeouts
        )
        window = replace(window, counts_timeouts=bool(counts))
    warnings += concerns.about_one_common_rt(responses)
    return Ending(window, no_response, False, [], warnings)
