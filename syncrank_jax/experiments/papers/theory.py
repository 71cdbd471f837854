"""What the spiked model predicts, from an angle's variance of sigma^2 / 2n under small noise."""

import math

import numpy as np
from scipy.special import ndtr, ndtri

_SMALL_NOISE = 0.5  # of sqrt(n): as far as the first-order variance is drawn


def expected_tau(n: int, sigma: float) -> float:
    """Kendall's tau to first order in the noise, and NaN where the noise is not small."""
    if sigma > _SMALL_NOISE * math.sqrt(n):
        return math.nan
    apart = np.arange(1, n)
    in_order = ndtr(apart * math.pi / (n - 1) / (sigma / math.sqrt(n)))
    return float(np.average(in_order, weights=n - apart))


def exact_threshold(n: int) -> float:
    """The noise at which ln 2 neighbours are expected to swap, so half the orders are exact."""
    return math.pi / (n - 1) * math.sqrt(n) / -float(ndtri(math.log(2) / (n - 1)))
