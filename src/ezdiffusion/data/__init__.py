"""From files and frames to screened trials, with every row accounted for."""
