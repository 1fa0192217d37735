"""The paragraph for a paper's methods section, and its references."""

import numpy as np

from ezdiffusion import __version__
from ezdiffusion.analysis.comparison import Comparison
from ezdiffusion.analysis.consensus import Consensus
from ezdiffusion.analysis.statistics import F_TEST, PEARSON
from ezdiffusion.analysis.subject_means import OBSERVED_MEASURES
from ezdiffusion.analysis.verdicts import ALPHA, LEAKING
from ezdiffusion.base.messages import for_command_line
from ezdiffusion.data import screening
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.fit import Fit
from ezdiffusion.estimation.mixed.estimator import Mixed
from ezdiffusion.estimation.references import EZ_2007, RATCLIFF_2002
from ezdiffusion.report.analysis import Analysis
from ezdiffusion.report.tables import counted_timeouts, dropped_rows, notes_on_model, rows_read
from ezdiffusion.report.wording import describe_deadline, describe_range, series

TEST_NAMES = {
    F_TEST: "analysis of variance with the Greenhouse-Geisser correction",
    PEARSON: "Pearson's correlation",
}
CHECKS_APPLIED = (
    "We applied the three checks of Wagenmakers et al. (2007) with Bonferroni's correction, and "
    "compared EZ with a penalised fit of the full model (Ratcliff & Tuerlinckx, 2002)."
)
NO_CHECKS = "We compared the estimates with a penalised fit of the full model (Ratcliff & Tuerlinckx, 2002)."


def paragraph(analysis: Analysis) -> str:
    """How the data were screened, fitted and tested. Every number in it is also in a table."""
    fit = analysis.fit
    sentences = [*_data(fit), *_choice(analysis), *_estimation(fit), *_corrections(fit)]
    if analysis.has_second_opinion:
        sentences.append(NO_CHECKS if analysis.checks is None else CHECKS_APPLIED)
    if analysis.tests:
        sentences += _testing(analysis, analysis.tests)
    return " ".join(for_command_line(sentences))


def references(analysis: Analysis) -> list[str]:
    """The works that the paragraph cites, in alphabetical order."""
    spec = analysis.fit.spec
    cited = {*spec.estimator.citation(spec.model).references, RATCLIFF_2002}
    for rival in analysis.choice.rivals.rivals if analysis.choice.rivals else ():
        cited.update(rival.spec.estimator.citation(rival.spec.model).references)
    if analysis.checks is not None:
        cited.add(EZ_2007)
    return sorted(cited, key=str.casefold)


def _data(fit: Fit) -> list[str]:
    subjects = fit.table["subject"].n_unique()
    noun = "subject" if subjects == 1 else "subjects"
    trials = f"{len(fit.trials)} trials"
    if counted := counted_timeouts(fit):
        trials += f" with a response and {counted} without"
    sentences = [
        f"We analysed {trials} from {subjects} {noun}.",
        screening.describe(fit.trials.recipe),
    ]
    dropped = ", ".join(f"{rows} {reason}" for reason, rows in dropped_rows(fit).items())
    if dropped:
        sentences.append(f"Of {rows_read(fit)} rows in the raw data, we left out: {dropped}.")
    else:
        sentences.append("No row was left out.")
    return sentences


def _choice(analysis: Analysis) -> list[str]:
    if analysis.choice.rivals is None:
        return []
    rivals = analysis.choice.rivals.rivals
    models = series([x.spec.estimator.citation(x.spec.model).description for x in rivals], "and")
    sentences = [
        f"We fitted {models} to each subject by maximum likelihood, and went on with the "
        f"{rivals[0].spec.model.label}, whose summed AIC was lowest."
    ]
    return [*sentences, *(note for rival in rivals for note in rival.form())]


def _estimation(fit: Fit) -> list[str]:
    spec = fit.spec
    cells = series(fit.sample.apart_from_congruency(fit.sample.cells.columns), "and")
    sentences = [
        f"For each {cells} we estimated {_model_and_criterion(spec)}, with within-trial noise "
        f"s = {fit.scale:g}, in ezdiffusion {__version__}.",
        *notes_on_model(fit),
    ]
    if not spec.estimator.uses_each_trial:
        responses = "all" if spec.pool_errors else "correct"
        sentences.append(
            f"RT means and variances were those of {responses} responses, and perfect accuracy "
            "was counted as half an error."
        )
    return sentences


def _corrections(fit: Fit) -> list[str]:
    """How the deadline and the cut-offs entered the fit."""
    window = fit.sample.window
    if not window.needs_correction:
        return []
    sentences = []
    if np.isfinite(window.deadline).any():
        source = "" if fit.trials.recipe.deadline else ", judging by the slowest RTs"
        sentences.append(f"The deadline was {describe_deadline(window)}{source}.")
    if not fit.spec.estimator.uses_each_trial:
        solved = f"The equations were solved for the distribution of RTs {describe_range(window)}."
        return [*sentences, solved]
    if window.go_no_go:
        sentences.append(
            "A withheld response entered the likelihood as the probability of not reaching the go "
            "boundary in time."
        )
    elif window.counts_timeouts:
        sentences.append(
            "A time-out entered the likelihood as the probability of an omission, or else of no "
            "decision in time."
        )
    if window.fastest > 0 or np.isfinite(window.slowest) or not window.counts_timeouts:
        sentences.append(f"The likelihood was truncated to RTs {describe_range(window)}.")
    return sentences


def _model_and_criterion(spec: Spec) -> str:
    model = spec.estimator.citation(spec.model).description
    if spec.binned:
        return f"{model} by quantile maximum proportions"
    if spec.estimator.uses_each_trial and not spec.estimator.pools_subjects:
        return f"{model} by maximum likelihood"
    if spec.parameters and not spec.estimator.uses_each_trial:
        return f"{model} by weighted least squares"
    return model


def _testing(analysis: Analysis, tests: Comparison) -> list[str]:
    subjects = tests.table["n_subjects"][0]
    level = f"at α = {ALPHA:g} with Holm's correction over the parameters"
    if isinstance(tests.judge, Consensus):
        model = Mixed().citation(analysis.fit.spec.model).description
        free = [x.label for x in tests.judge.model.main.model.structure.table]
        sentences = [
            f"Effects were tested in {subjects} subjects by fitting {model}, {level}.",
            f"That model estimated {series(free, 'and')}.",
            "Its standard errors combined a jackknife over subjects with the model's own, and its "
            "degrees of freedom had the corrections of Welch and of Greenhouse and Geisser.",
        ]
        if tests.judge.estimates:
            for name in tests.judge.derived:
                label = analysis.fit.spec.table[name].label
                sentences.append(f"The {label} was tested on each subject's estimates.")
            sentences.append("Mean RT and accuracy were tested on each subject's means.")
    else:
        kinds = tests.table["test"].unique(maintain_order=True)
        names = " and ".join(TEST_NAMES.get(kind, f"{kind}-tests") for kind in kinds)
        sentences = [f"Effects were tested in {subjects} subjects by {names}, {level}."]
        if tests.table["parameter"].is_in(OBSERVED_MEASURES).all():
            sentences = [f"Mean RT and accuracy were tested in {subjects} subjects by {names}."]
    if tests.is_in_model and tests.table["p_ez"].count():
        sentences.append(
            "An effect on one of EZ's parameters also had to go the same way in the EZ estimates, "
            "and to be significant in them wherever the same factors affected another parameter "
            f"at p < {LEAKING:g}."
        )
    if tests.is_in_model and analysis.options["covariate"]:
        names = series(analysis.options["covariate"], "and")
        where = ", within groups" if tests.between else ""
        sentences.append(f"We correlated {names} with the model's true parameters{where}.")
    if adjusters := analysis.options["adjust"]:
        sentences.append(f"We held {series(adjusters, 'and')} constant.")
    return sentences
