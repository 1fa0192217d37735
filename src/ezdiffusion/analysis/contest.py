"""One ranking of `select`: for a factor within or between subjects, or for models given by formulas."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from ezdiffusion.analysis import remarks, selection_tests
from ezdiffusion.analysis.candidates import Candidate, Formulas, label
from ezdiffusion.analysis.comparison import Asked, Comparison
from ezdiffusion.analysis.ranking import Scores, ranked
from ezdiffusion.analysis.selection_between import score_between
from ezdiffusion.analysis.selection_within import score_within, specs_of_sets
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.data.sample import varies_within
from ezdiffusion.data.trials import Trials
from ezdiffusion.design.formulas import formulas_among
from ezdiffusion.estimation import preparation
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.options import ModelOptions


class Outcome(NamedTuple):
    """`disputes` has a note for each effect that depends on the model."""

    factor: str
    scores: Scores
    table: pl.DataFrame
    disputes: tuple[Message, ...] = ()


@dataclass(frozen=True)
class Contest:
    """What all rankings share.

    Attributes:
        spec: What is fitted to each subject, apart from what the candidates say.
        for_tests: The options of the tests that decide the overall rank, or None to make no tests.
    """

    trials: Trials
    spec: Spec
    for_tests: ModelOptions | None
    repeats: int
    seed: int

    def within(self, factor: str, candidates: list[Candidate]) -> Outcome:
        sample = self.trials.sample
        specs = specs_of_sets(sample, self.spec, factor, candidates)
        scores = score_within(sample, specs, [factor], repeats=self.repeats, seed=self.seed)
        return _of_sets(factor, candidates, scores, self._tests(self.trials, [factor], []))

    def between(self, factor: str, candidates: list[Candidate]) -> Outcome:
        scores = score_between(
            self.trials, self.spec, factor, candidates, repeats=self.repeats, seed=self.seed
        )
        return _of_sets(factor, candidates, scores, self._tests(self.trials, [], [factor]))

    def of_formulas(self, candidates: dict[str, Formulas]) -> Outcome:
        trials = self.trials
        specs = []
        for formulas in candidates.values():
            spec = replace(self.spec, parameters={**self.spec.parameters, **formulas})
            trials, spec = preparation.prepare(trials, spec, by_trial=False)
            specs.append(spec)
        # Preparing has spelled the formulas' columns as the trials do.
        respelled = [
            {name: formulas_among(spec.rules)[name] for name in formulas}
            for spec, formulas in zip(specs, candidates.values(), strict=True)
        ]
        used = {column for x in respelled for formula in x.values() for column in formula.columns}
        factors = [name for name in trials.sample.conditions if name in used]
        if not factors:
            raise InputError(
                "no_factor", "No candidate's formula names a column. Add one that does."
            )
        if between := [x for x in factors if not varies_within(trials.sample.cells, x)]:
            raise InputError(
                "formula_between_subjects",
                "Each subject has just one {name}, so it cannot stand in a candidate's formula. Use "
                "{remedy}, with sets of parameters as candidates.",
                name=between[0],
                remedy=Setting(between=between[0]),
            )
        scores = score_within(trials.sample, specs, factors, repeats=self.repeats, seed=self.seed)
        tests = self._tests(trials, factors, [])
        costs = selection_tests.costs_of_formulas(tests, respelled) if tests else None
        sizes = {name: sum(len(x.terms) for x in own.values()) for name, own in candidates.items()}
        factor = " and ".join(factors)
        return Outcome(factor, scores, ranked(factor, sizes, scores, costs))

    def _tests(self, trials: Trials, within: list[str], between: list[str]) -> Comparison | None:
        if self.for_tests is None:
            return None
        asked = Asked(within, between, covariate=[], adjust=[])
        return selection_tests.tests_for(trials, self.for_tests, asked, self.spec.jobs)


def _of_sets(
    factor: str, candidates: list[Candidate], scores: Scores, tests: Comparison | None
) -> Outcome:
    costs = selection_tests.costs_of_sets(tests, factor, candidates) if tests else None
    sizes = {label(candidate): len(candidate) for candidate in candidates}
    disputes = remarks.of_disputes(tests.table) if tests else []
    return Outcome(factor, scores, ranked(factor, sizes, scores, costs), tuple(disputes))
