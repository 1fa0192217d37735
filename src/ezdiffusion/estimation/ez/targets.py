"""The summaries to which tied EZ is fitted, with their weights and their residuals."""

from dataclasses import dataclass, replace

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask, logit, matrix_times_vector
from ezdiffusion.engine.wiener import equations, truncated_equations
from ezdiffusion.engine.wiener.moments import cumulants, summary_covariance
from ezdiffusion.engine.wiener.truncated_moments import Edges
from ezdiffusion.estimation.ez import truncated
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS, Summaries


@dataclass(frozen=True)
class Targets:
    """What each cell's parameters are fitted to. The last axes are summaries or parameters.

    Attributes:
        observed: Its summaries.
        plain_ez: Its own EZ estimates.
        whitener: The matrix that makes its residuals independent, with variance 1.
        is_perfect: Whether it has no errors.
        edges: Where its RTs were truncated, if they were.
    """

    observed: Floats
    plain_ez: Floats
    whitener: Floats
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
            is_perfect=summaries.accuracy == 1,
            edges=edges,
        )

    def at(self, cells: Ints) -> "Targets":
        """The targets of some cells, as arrays whose first axes have the shape of `cells`."""
        return Targets(
            observed=self.observed[cells],
            plain_ez=self.plain_ez[cells],
            whitener=self.whitener[cells],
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
        drift, boundary, nondecision = np.moveaxis(parameters, -1, 0)
        boundary = np.where(boundary > 0, boundary, np.nan)
        if self.edges is None:
            of_mean, of_variance = _predictions(drift, boundary, nondecision)
        else:
            of_mean, of_variance = _truncated_predictions(drift, boundary, nondecision, self.edges)
        log_odds, rt_mean, log_variance = np.moveaxis(self.observed, -1, 0)
        accuracy_residual = log_odds - drift * boundary
        # If a cell has no errors, a predicted accuracy above its corrected accuracy is no misfit.
        weight = np.where(self.is_perfect & (accuracy_residual < -1e-6), 0.0, 1.0)
        residuals = np.stack(
            [accuracy_residual * weight, rt_mean - of_mean[0], log_variance - of_variance[0]],
            axis=-1,
        )
        # Each row has one summary's derivatives by drift, boundary and non-decision time.
        rows = [
            [boundary * weight, drift * weight, np.zeros_like(drift)],
            of_mean[1:],
            of_variance[1:],
        ]
        jacobian = np.moveaxis(np.array(rows), (0, 1), (-2, -1))
        return matrix_times_vector(self.whitener, residuals), self.whitener @ jacobian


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
        parameters = np.array([drift, boundary, nondecision])
        decisions = truncated_equations.decisions_at(parameters, edges, orders=2)
        predictions = truncated_equations.predictions(decisions, boundary, nondecision)
    return [
        [value, by_strength * boundary, by_strength * drift + by_log_boundary / boundary, by_time]
        for value, by_strength, by_log_boundary, by_time in predictions
    ]
