"""Many trials: the grid, the runner and the result tables."""
