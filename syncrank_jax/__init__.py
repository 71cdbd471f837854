"""Ranking from noisy pairwise comparisons, and Monte Carlo studies of it, in JAX."""

__version__ = "0.1.0"
