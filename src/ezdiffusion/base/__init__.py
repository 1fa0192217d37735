"""What every layer shares: errors, results, their views, output files, progress and threads."""
