"""What every layer shares: errors, results, their views, output files and parallel work."""
