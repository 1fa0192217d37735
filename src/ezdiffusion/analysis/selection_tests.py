"""Ranking the candidates over all subjects, by the tests that `compare` makes by default.

Cross-validation judges each subject's fit by one method, so it rewards a parameter for making up for
what that method lacks. Here a candidate is charged for the evidence against what it ties, as a χ²,
and for what it frees.
"""

import numpy as np
from scipy import linalg, special

from ezdiffusion.analysis import judges
from ezdiffusion.analysis.candidates import Candidate, Formulas
from ezdiffusion.analysis.comparison import Asked, Comparison, compare_with
from ezdiffusion.analysis.consensus import Consensus
from ezdiffusion.analysis.verdicts import ALPHA
from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.data.trials import Trials
from ezdiffusion.design.blocks import Units, unit_matrix
from ezdiffusion.design.coding import sign_of_correct
from ezdiffusion.estimation.options import ModelOptions

# Fewer subjects say too little of a population, however clear each one's own effects are.
ENOUGH_SUBJECTS = 8
SMALLEST_P = 1e-300


def tests_for(
    trials: Trials, options: ModelOptions, asked: Asked, jobs: int | None
) -> Comparison | None:
    """The tests in the mixed model, or None if the study does not allow them."""
    if trials.sample.cells["subject"].n_unique() < ENOUGH_SUBJECTS:
        return None
    try:
        tests = compare_with(judges.fit_of_cells(trials, options, jobs), options, asked, jobs)
    except InputError:
        return None  # Cross-validation needs less, such as no crossed factors.
    return tests if tests.is_in_model else None


def costs_of_sets(tests: Comparison, factor: str, candidates: list[Candidate]) -> Floats:
    """The cheapest candidate frees just those parameters whose verdict is "effect"."""
    p = dict(tests.table.filter(effect=factor)["parameter", "p_adjusted"].iter_rows())
    table = tests.fit.spec.table
    for name in table.superseded:
        p.setdefault(name, min(p.get(quantity, 1.0) for quantity in table.derived))
    names = {name for candidate in candidates for name in candidate}
    if_tied = {name: _chi_square(p.get(name, 1.0)) for name in names}
    if_free = _chi_square(ALPHA)
    return np.array(
        [sum(if_free if x in candidate else if_tied[x] for x in names) for candidate in candidates]
    )


def costs_of_formulas(tests: Comparison, candidates: list[Formulas]) -> Floats:
    """The cheapest candidate is the simplest one whose formulas the tests do not reject.

    Each formula is tested against a mean of its own for every combination of the conditions.
    """
    judge = tests.judge
    assert isinstance(judge, Consensus)
    sample = tests.fit.sample
    _, cells = np.unique(sample.group_cells(tests.within), return_index=True)
    one_of_each = Units(np.zeros(0, np.int64), cells, {})
    costs = np.zeros(len(candidates))
    for k, candidate in enumerate(candidates):
        threshold = _chi_square(ALPHA / len(candidate))
        for name, formula in candidate.items():
            columns = unit_matrix(sample, formula, one_of_each).values
            codings = [columns]
            if tests.fit.spec.table[name].signed and judge.model.main.model.toward_upper:
                # The tested means point to the correct response, but the formula may point upward.
                codings.append(columns * sign_of_correct(sample)[cells, None])
            ruled_out = [linalg.null_space(x.T).T for x in codings]
            p = max(judge.p_of(name, rows) if len(rows) else 1.0 for rows in ruled_out)
            if _chi_square(p) > threshold:
                costs[k] += _chi_square(p)
            costs[k] += threshold * (columns.shape[1] - 1) / (len(cells) - 1)
    return costs


def _chi_square(p: float) -> float:
    return float(special.chdtri(1, max(p, SMALLEST_P)))
