"""From files and frames to trials, with every row accounted for."""
