"""The summaries to which tied EZ is fitted, with their weights and their residuals."""

from dataclasses import dataclass, replace

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask, expit, logit, matrix_times_vector
from ezdiffusion.engine.wiener import equations, truncated_equations
from ezdiffusion.engine.wiener.moments import cumulants, summary_covariance
from ezdiffusion.engine.wiener.truncated_moments import Edges
from ezdiffusion.estimation.ez import truncated
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS, Summaries

# A cell with no errors is fitted equally well by anything from half an error down to a tenth of
# that. This is the width of that range in log odds. If it had no end, a search could raise drift and
# boundary without limit, since the RTs of a few trials hardly restrain them.
PERFECT_RANGE = np.log(10)
# The RT mean and variance of a few trials stray far more often than normal variables do, so a
# prediction is scored by a t distribution with these degrees of freedom.
PREDICTION_DF = 10
# A prediction expects at least this many errors in a cell. Trials with no errors cannot tell smaller
# numbers apart, so a candidate must neither gain nor lose by where its search happened to stop.
LEAST_ERRORS = 1 / 3
# A search may not try greater log odds under a deadline, where the series would take seconds to sum.
MOST_LOG_ODDS = 100


@dataclass(frozen=True)
class Targets:
    """What each cell's parameters are fitted to. The last axes are summaries or parameters.

    Attributes:
        observed: Its summaries.
        plain_ez: Its own EZ estimates.
        whitener: The matrix that makes its residuals independent, with variance 1.
        trials: Its number of trials.
        is_perfect: Whether it has no errors.
        edges: Where its RTs were truncated, if they were.
    """

    observed: Floats
    plain_ez: Floats
    whitener: Floats
    trials: Floats
    is_perfect: Mask
    edges: Edges | None

    @classmethod
    def of(cls, summaries: Summaries, edges: Edges | None) -> "Targets":
        with np.errstate(invalid="ignore", divide="ignore"):
            accuracy = summaries.usable_accuracy
            variance = summaries.usable_variance
            if edges is None:
                drift, boundary, nondecision = equations.inverse(accuracy, summaries.mean, variance)
                kappa = cumulants(drift, boundary)
            else:
                own = truncated.solve(summaries, edges)
                drift, boundary, nondecision = own
                decisions = truncated_equations.decisions_at(own, edges, orders=4)
                kappa = truncated_equations.in_seconds(decisions, boundary)
            covariance = summary_covariance(accuracy, kappa, summaries.trials, summaries.timed)
            observed = np.stack([logit(accuracy), summaries.mean, np.log(variance)], axis=-1)
        # A cell with no estimate is not fitted, but its matrix must not stop the others' inversion.
        covariance[np.isnan(drift)] = np.eye(len(EZ_PARAMETERS))
        observed[np.isnan(drift)] = np.nan
        return cls(
            observed=observed,
            plain_ez=np.stack([drift, boundary, nondecision], axis=-1),
            whitener=np.linalg.inv(np.linalg.cholesky(covariance)),
            trials=summaries.trials,
            is_perfect=summaries.accuracy == 1,
            edges=edges,
        )

    def at(self, cells: Ints) -> "Targets":
        """The targets of some cells, as arrays whose first axes have the shape of `cells`."""
        return Targets(
            observed=self.observed[cells],
            plain_ez=self.plain_ez[cells],
            whitener=self.whitener[cells],
            trials=self.trials[cells],
            is_perfect=self.is_perfect[cells],
            edges=None if self.edges is None else self.edges.at(cells),
        )

    def as_held(self, parameters: Floats) -> "Targets":
        """The targets from which standard errors come; see `truncated_equations.as_held`."""
        assert self.edges is not None
        edges = truncated_equations.as_held(np.moveaxis(parameters, -1, 0), self.edges)
        return replace(self, edges=edges)

    def residuals(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Whitened residuals, and the derivatives of the whitened predictions."""
        drift, boundary, _ = np.moveaxis(parameters, -1, 0)
        of_mean, of_variance = self._rt_predictions(parameters)
        _, rt_mean, log_variance = np.moveaxis(self.observed, -1, 0)
        accuracy_residual, slope = self._accuracy_residual(drift * boundary)
        residuals = np.stack(
            [accuracy_residual, rt_mean - of_mean[0], log_variance - of_variance[0]], axis=-1
        )
        # Each row has one summary's derivatives by drift, boundary and non-decision time.
        rows = [
            [boundary * slope, drift * slope, np.zeros_like(drift)],
            of_mean[1:],
            of_variance[1:],
        ]
        jacobian = np.moveaxis(np.array(rows), (0, 1), (-2, -1))
        return matrix_times_vector(self.whitener, residuals), self.whitener @ jacobian

    def prediction_error(self, parameters: Floats) -> Floats:
        """The deviance of each cell's summaries, under parameters from other trials."""
        drift, boundary, _ = np.moveaxis(parameters, -1, 0)
        of_mean, of_variance = self._rt_predictions(parameters)
        _, rt_mean, log_variance = np.moveaxis(self.observed, -1, 0)
        # The mean is judged against the predicted spread of RTs, and not the observed one, which
        # would give a huge weight to a few trials that happen to lie close together.
        log_ratio = log_variance - of_variance[0]
        mean_residual = (rt_mean - of_mean[0]) * np.exp(log_ratio / 2)
        residuals = np.stack([np.zeros_like(drift), mean_residual, log_ratio], axis=-1)
        chi2 = (matrix_times_vector(self.whitener, residuals) ** 2).sum(axis=-1)
        # A wide spread would then excuse any mean, so the last term charges for its width.
        of_rts = (PREDICTION_DF + 2) * np.log1p(chi2 / PREDICTION_DF) - log_ratio
        return np.asarray(self._error_of_accuracy(drift * boundary) + of_rts)

    @np.errstate(invalid="ignore", divide="ignore")
    def _error_of_accuracy(self, predicted: Floats) -> Floats:
        """The binomial deviance of each cell's errors, under the `predicted` log odds."""
        predicted = np.minimum(predicted, logit(1 - LEAST_ERRORS / self.trials))
        # The errors are scored as they were counted, without the half error that estimation adds.
        if_perfect = -2 * np.log(expit(predicted))
        otherwise = _deviance(self.observed[..., 0], predicted)
        return np.asarray(self.trials * np.where(self.is_perfect, if_perfect, otherwise))

    def _rt_predictions(self, parameters: Floats) -> list[list[Floats]]:
        drift, boundary, nondecision = np.moveaxis(parameters, -1, 0)
        boundary = np.where(boundary > 0, boundary, np.nan)
        if self.edges is None:
            return _predictions(drift, boundary, nondecision)
        return _truncated_predictions(drift, boundary, nondecision, self.edges)

    def _accuracy_residual(self, predicted: Floats) -> tuple[Floats, Floats]:
        """The residual of the log odds, and how fast it falls as the `predicted` log odds rise.

        Once whitened and squared, it is the binomial deviance. With many errors that equals the
        plain difference of log odds, but with few the plain difference is far from normal.
        """
        observed = self.observed[..., 0]
        excused = np.where(self.is_perfect, np.clip(predicted - observed, 0, PERFECT_RANGE), 0)
        predicted = predicted - excused
        difference = observed - predicted
        variance = expit(observed) * expit(-observed)
        # The formulas lose their digits near a perfect fit, where the plain difference is exact.
        is_close = np.abs(difference) < 1e-5
        with np.errstate(invalid="ignore", divide="ignore"):
            residual = np.sign(difference) * np.sqrt(_deviance(observed, predicted) / variance)
            slope = (expit(observed) - expit(predicted)) / (variance * residual)
        # At the cell's own estimates the slope stays 1, so that they get plain EZ's intervals.
        is_flat = (excused > 1e-6) & (excused < PERFECT_RANGE)
        slope = np.select([is_flat, is_close], [0.0, 1.0], slope)
        return np.where(is_close, difference, residual), slope


def _deviance(observed: Floats, predicted: Floats) -> Floats:
    """The binomial deviance for each trial, from the observed and the predicted log odds."""
    accuracy = expit(observed)
    excess = predicted - observed
    with np.errstate(invalid="ignore"):  # a missing value stays missing, without a warning
        log_ratio = np.logaddexp(np.log1p(-accuracy), np.log(accuracy) + excess)
    return np.asarray(2 * (log_ratio - accuracy * excess))


def _predictions(drift: Floats, boundary: Floats, nondecision: Floats) -> list[list[Floats]]:
    """The RT mean and the log RT variance, each followed by its derivatives by the parameters."""
    mean, variance, third = cumulants(drift, boundary, orders=3)
    of_mean = [
        nondecision + mean,
        -drift * variance,
        (2 * mean - drift**2 * variance) / boundary,
        np.ones_like(drift),
    ]
    of_variance = [
        np.log(variance),
        -drift * third / variance,
        (4 - drift**2 * third / variance) / boundary,
        np.zeros_like(drift),
    ]
    return [of_mean, of_variance]


def _truncated_predictions(
    drift: Floats, boundary: Floats, nondecision: Floats, edges: Edges
) -> list[list[Floats]]:
    """As `_predictions`, for the RTs within the edges."""
    with np.errstate(all="ignore"):  # a search may try parameters that are impossible
        drift = np.where(np.abs(drift * boundary) < MOST_LOG_ODDS, drift, np.nan)
        parameters = np.array([drift, boundary, nondecision])
        decisions = truncated_equations.decisions_at(parameters, edges, orders=2)
        predictions = truncated_equations.predictions(decisions, boundary, nondecision)
    return [
        [value, by_strength * boundary, by_strength * drift + by_log_boundary / boundary, by_time]
        for value, by_strength, by_log_boundary, by_time in predictions
    ]
