"""What an estimator declares, and the `Spec` that it is asked to fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.base.messages import Message
from ezdiffusion.data.sample import Sample
from ezdiffusion.design.formulas import Rule, formulas_among
from ezdiffusion.estimation.derived import completed
from ezdiffusion.estimation.estimates import Estimates
from ezdiffusion.estimation.flags import Flag
from ezdiffusion.models.ddm import Diffusion
from ezdiffusion.models.model import Model
from ezdiffusion.models.parameters import Table


class Citation(NamedTuple):
    """`description` names the method in a methods section, and cites the `references`."""

    description: str
    references: tuple[str, ...]


@dataclass(frozen=True)
class Estimator:
    """A way of estimating. Other code asks what it can do, and never which one it is.

    Attributes:
        name: Its name for `--method`.
        uses_each_trial: Whether it works from each trial's likelihood, not from summaries of cells.
        can_tie: Whether it takes formulas and fixed values.
        needs_both_stimuli: Whether each subject must have seen two stimuli, which it tells apart.
        needs_both_responses: Whether it needs two timed responses, which a go/no-go task lacks.
        pools_subjects: Whether it fits all subjects at once. Their estimates are then shrunk toward
            each other, and must not be treated as independent.
        needs_checks: Whether it rests on the assumptions that `check` tests.
        second_opinion: The method with which a report compares this method's findings.
    """

    name: ClassVar[str]
    uses_each_trial: ClassVar[bool]
    can_tie: ClassVar[bool] = True
    needs_both_stimuli: ClassVar[bool] = False
    needs_both_responses: ClassVar[bool] = True
    pools_subjects: ClassVar[bool] = False
    needs_checks: ClassVar[bool] = False
    second_opinion: ClassVar[str] = "regularized"

    def can_fit(self, model: type[Model]) -> bool:
        return True

    def parameters(self, table: Table) -> list[str]:
        """The parameters that this method has. It assumes that any other is at its default."""
        return list(table.names)

    def fixed_by_default(self, table: Table) -> dict[str, float]:
        """The parameters that this method fixes unless the user frees them, with their values."""
        return {}

    def fixed_for_go_no_go(self, table: Table) -> dict[str, float]:
        """Further parameters that, in a go/no-go task, it estimates only if the user asks."""
        return {}

    def advice(self, model: type[Model]) -> Mapping[Flag, Message]:
        """What to do about a flag, where that depends on the method."""
        return {}

    def citation(self, model: type[Model]) -> Citation:
        raise NotImplementedError

    def in_own_cells(self, sample: Sample) -> Sample:
        """The trials, regrouped if this method splits cells, as ez2 does by stimulus."""
        return sample

    def estimate(self, sample: Sample, spec: "Spec") -> Estimates:
        raise NotImplementedError

    def prediction_error(
        self, sample: Sample, estimates: Estimates, source: Ints, spec: "Spec"
    ) -> Floats:
        """The deviance of each cell's trials under the estimates of cell number `source[cell]`."""
        raise NotImplementedError


@dataclass(frozen=True)
class Spec:
    """What to estimate, and how.

    Attributes:
        parameters: The parameters that the user fixed (at s = 1) or gave a formula.
        congruency: The column or expression that holds it, if that is not the trials' own.
        binned: Whether the likelihood is that of the counts between quantiles.
        pool_errors: Whether summaries take in the RTs of errors too.
        intervals: Whether to compute standard errors. Repeated fits, as in a bootstrap, skip them.
        jobs: The number of cores to use; None for all.
    """

    estimator: Estimator
    parameters: Mapping[str, float | Rule] = field(default_factory=dict)
    model: type[Model] = Diffusion
    congruency: str | None = None
    binned: bool = False
    pool_errors: bool = False
    intervals: bool = True
    jobs: int | None = None

    @property
    def table(self) -> Table:
        return self.model.table

    @property
    def rules(self) -> dict[str, Rule]:
        return {name: x for name, x in self.parameters.items() if not isinstance(x, float)}

    @property
    def fixed(self) -> dict[str, float]:
        return {name: x for name, x in self.parameters.items() if isinstance(x, float)}

    @property
    def tied(self) -> bool:
        """Whether a subject's cells are fitted together."""
        return bool(self.rules) or self.table.has_congruency

    def distinct_cells(self, sample: Sample) -> tuple[list[str], Ints]:
        """The conditions with which estimates can differ, and a cell for each set that shares them.

        Those are all conditions and all cells, except that a conflict model repeats its estimates.
        """
        named = {x for formula in formulas_among(self.rules).values() for x in formula.columns}
        apart = sample.apart_from_congruency(sample.conditions)
        conditions = [name for name in sample.conditions if name in apart or name in named]
        if conditions == sample.conditions:
            return conditions, np.arange(len(sample))
        largest_first = np.argsort(-sample.sizes, kind="stable")
        shared = sample.group_cells(["subject", *conditions])[largest_first]
        return conditions, largest_first[np.unique(shared, return_index=True)[1]]

    def estimate(self, sample: Sample) -> Estimates:
        return completed(self.estimator.estimate(sample, self), self.model)
