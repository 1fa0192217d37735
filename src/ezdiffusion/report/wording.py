"""Phrases that the findings, the threats and the methods paragraph share."""

import numpy as np

from ezdiffusion.data.window import Window


def series(words: list[str], conjunction: str) -> str:
    """Join words as in a sentence: 'a, b and c', or 'a, b or c'."""
    *others, last = words
    if not others:
        return last
    return f"{', '.join(others)} {conjunction} {last}"


def effect_name(factors: tuple[str, ...]) -> str:
    return " × ".join(factors)


def describe_deadline(window: Window) -> str:
    """Such as "1.5 s", or "between 1 and 1.5 s". Some trials must have a deadline."""
    finite = np.extract(np.isfinite(window.deadline), window.deadline)
    low = round(finite.min(), 3)
    high = round(finite.max(), 3)
    return f"{low:g} s" if low == high else f"between {low:g} and {high:g} s"


def describe_range(window: Window) -> str:
    """The RTs that could be in the data, such as "above 0.2 s and up to the deadline"."""
    limits = []
    if window.fastest > 0:
        limits.append(f"above {window.fastest:g} s")
    if np.any(window.slowest < window.deadline):
        limits.append(f"up to {window.slowest:g} s")
    if np.any(np.isfinite(window.deadline) & (window.deadline <= window.slowest)):
        limits.append("up to the deadline")
    return " and ".join(limits) or "of any length"
