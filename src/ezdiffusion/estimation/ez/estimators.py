"""The two methods that work from each cell's accuracy, RT mean and RT variance."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.data.sample import Sample
from ezdiffusion.estimation import flags, references
from ezdiffusion.estimation.estimates import Estimates
from ezdiffusion.estimation.estimator import Citation, Estimator, Spec
from ezdiffusion.estimation.ez import ez2, least_squares, truncated
from ezdiffusion.estimation.ez.closed_form import from_summaries
from ezdiffusion.estimation.ez.edges import edges_of
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS, summarise
from ezdiffusion.estimation.ez.targets import Targets
from ezdiffusion.estimation.flags import Flag
from ezdiffusion.models.ddm import Diffusion
from ezdiffusion.models.model import Model
from ezdiffusion.models.parameters import Table


class _FromSummaries(Estimator):
    """What the two methods share. Their equations are those of the diffusion model alone."""

    uses_each_trial = False

    def advice(self, model: type[Model]) -> Mapping[Flag, Message]:
        return {
            flags.PERFECT: Message("half_an_error", "EZ counts half an error"),
            flags.NEGATIVE: Message("try_cutoff", "try {--max-rt}"),
            flags.NO_SOLUTION: Message(
                "try_likelihood", "try {method} with {--upper}", method=Setting(method="simple")
            ),
        }

    def can_fit(self, model: type[Model]) -> bool:
        return model is Diffusion


class PlainEZ(_FromSummaries):
    """EZ in closed form or, if parameters are tied or fixed, by weighted least squares."""

    name = "ez"
    needs_checks = True

    def parameters(self, table: Table) -> list[str]:
        return list(EZ_PARAMETERS)

    def citation(self, model: type[Model]) -> Citation:
        return Citation(
            "the EZ-diffusion model (Wagenmakers et al., 2007), a powerful test of simple effects "
            "(van Ravenzwaaij et al., 2017)",
            (references.EZ_2007, references.POWER_2017),
        )

    def estimate(self, sample: Sample, spec: Spec) -> Estimates:
        summaries = summarise(sample, spec.pool_errors)
        edges = edges_of(sample, summaries, spec.pool_errors)
        if spec.parameters:
            estimates = least_squares.estimate(sample, summaries, edges, spec)
        elif edges is None:
            estimates = from_summaries(summaries, spec.intervals)
        else:
            estimates = truncated.estimate(summaries, edges, spec.intervals)
        notes = []
        if sample.response_coded:
            notes.append(Message("ez_coding", "In EZ, the upper boundary is the correct response."))
        if edges is not None:
            notes.append(truncated.NOTE)
        return replace(estimates, notes=tuple(notes))

    def prediction_error(
        self, sample: Sample, estimates: Estimates, source: Ints, spec: Spec
    ) -> Floats:
        """The deviance of each cell's summaries."""
        parameters = np.stack([estimates.values[name][source] for name in EZ_PARAMETERS], axis=-1)
        summaries = summarise(sample, spec.pool_errors)
        edges = edges_of(sample, summaries, spec.pool_errors)
        return Targets.of(summaries, edges).prediction_error(parameters)


class BiasedEZ(_FromSummaries):
    """EZ with a biased start, from the summaries of two stimuli."""

    name = "ez2"
    can_tie = False
    needs_both_stimuli = True

    def parameters(self, table: Table) -> list[str]:
        return [*EZ_PARAMETERS, "start"]

    def citation(self, model: type[Model]) -> Citation:
        return Citation(
            "the EZ-diffusion model with a biased starting point (Grasman et al., 2009)",
            (references.EZ2_2009,),
        )

    def in_own_cells(self, sample: Sample) -> Sample:
        return ez2.by_stimulus(sample)

    def estimate(self, sample: Sample, spec: Spec) -> Estimates:
        return ez2.estimate(sample, spec)
