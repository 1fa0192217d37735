"""What an experiment records of simulated trials."""

from dataclasses import replace

import numpy as np

from ezdiffusion.data.sample import Sample


def as_recorded(decisions: Sample) -> Sample:
    """Apply the sample's window to its trials, of which each still has its decision and its RT."""
    window = decisions.window
    if not window.needs_correction:
        return decisions
    rt = decisions.rt
    is_silent = window.times_out(rt)
    correct = decisions.correct & ~is_silent
    if window.go_no_go:
        is_silent |= ~decisions.upper
        correct = np.asarray(is_silent == (decisions.stimulus == 0))
    is_within_cutoffs = (window.fastest <= rt) & (rt <= window.slowest)
    is_kept = np.where(is_silent, window.counts_timeouts, is_within_cutoffs)
    recorded = replace(decisions, rt=np.where(is_silent, np.inf, rt), correct=correct)
    return recorded.filter(is_kept).timeouts_apart()
