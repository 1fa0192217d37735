"""Weights over the cells of a design, with which its means are compared."""

from collections.abc import Collection, Mapping

import numpy as np
from scipy import linalg

from ezdiffusion.base.arrays import Array, Floats

Levels = Mapping[str, list[str]]  # each factor's levels, in the order of the design's axes
Weights = Mapping[str, Floats]  # some factors' weights over their levels


def over_cells(levels: Levels, weights: Weights) -> Floats:
    """Rows of weights over all cells. A factor that has no weights of its own is averaged over."""
    rows: Array = np.ones((1, 1))
    for name, own in levels.items():
        rows = np.kron(rows, weights.get(name, np.full(len(own), 1 / len(own))))
    return rows


def of_effect(levels: Levels, factors: Collection[str]) -> Weights:
    """For each of these factors, orthonormal rows that span all the differences between its levels."""
    return {name: linalg.helmert(len(levels[name])) for name in factors}


def second_minus_first(levels: Levels, factors: Collection[str]) -> tuple[str, Weights] | None:
    """The label and the weights of an effect that is one number, since each factor has two levels.

    For an interaction, that number is a difference of differences.
    """
    if any(len(levels[name]) != 2 for name in factors):
        return None
    labels = [f"{levels[name][1]} - {levels[name][0]}" for name in factors]
    label = labels[0] if len(labels) == 1 else " × ".join(f"({x})" for x in labels)
    return label, dict.fromkeys(factors, np.array([-1.0, 1.0]))


def correlated_scores(within: Levels) -> list[tuple[tuple[str, ...], str | None, Weights]]:
    """What a covariate is correlated with: each difference between two conditions, and the mean.

    Each comes with its factors, the label of its contrast, and its weights.
    """
    scores: list[tuple[tuple[str, ...], str | None, Weights]] = []
    for name in within:
        if pair := second_minus_first(within, [name]):
            scores.append(((name,), *pair))
    return [*scores, ((), None, {})]
