"""Measured values with their errors, and the verdicts that they support."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

HOLDS, FAILS, UNDECIDED = "holds", "fails", "undecided"
ERRORS = 3  # standard errors between a value and a bound, for a verdict
_RESAMPLES = 400


class Estimate(NamedTuple):
    value: float
    error: float  # one standard error

    def __str__(self) -> str:
        if not (math.isfinite(self.value) and math.isfinite(self.error)):
            return "not measured"
        digits = max(-math.floor(math.log10(self.error or 1e-3)), 0)
        return f"{self.value:z,.{digits}f} ± {self.error:.{digits}f}"

    def within(self, low: float = -math.inf, high: float = math.inf) -> str:
        """The verdict on `low < truth < high`. NaN decides nothing."""
        least, most = self.value - ERRORS * self.error, self.value + ERRORS * self.error
        if low < least and most < high:
            return HOLDS
        return FAILS if most < low or high < least else UNDECIDED


def every(verdicts: Iterable[str]) -> str:
    """The verdict on all of several claims together. No evidence decides nothing."""
    found = set(verdicts)
    return FAILS if FAILS in found else HOLDS if found == {HOLDS} else UNDECIDED


def share(rate: float, trials: int) -> Estimate:
    """A proportion. The least error makes the rule of three of "never seen"."""
    return Estimate(rate, max(math.sqrt(rate * (1 - rate) / trials), 1 / trials))


def power_law(n: pd.Series, values: pd.Series, errors: pd.Series) -> tuple[float, Estimate]:
    """The a and b of `values = a n^b`, by least squares on logarithms.

    The exponent's error is the larger of what the points' errors and their scatter imply.
    """
    known = values.notna()
    if n[known].nunique() < 2:
        return math.nan, Estimate(math.nan, math.nan)
    x, y = np.log(n[known].to_numpy(float)), np.log(values[known].to_numpy(float))
    weights = (x - x.mean()) / np.sum((x - x.mean()) ** 2)
    exponent = weights @ y
    intercept = y.mean() - exponent * x.mean()
    scatter = np.sum((y - intercept - exponent * x) ** 2) / max(len(x) - 2, 1)
    variances = np.maximum((errors / values)[known].to_numpy(float) ** 2, scatter)
    return math.exp(intercept), Estimate(exponent, math.sqrt(weights**2 @ variances))


def crossing(levels: np.ndarray, results: np.ndarray, target: float) -> Estimate:
    """Where the mean of `results` (trials, rising levels) falls through `target`; else NaN.

    A trial's levels share their noise, so the error comes from resampling whole trials.
    """

    def level_of(means: np.ndarray) -> float:
        below = np.flatnonzero(means < target)
        if not len(below):
            return levels[-1]
        around = [below[0], max(below[0] - 1, 0)]
        return math.exp(np.interp(target, means[around], np.log(levels[around])))

    means = results.mean(axis=0)
    if not means[0] >= target > means[-1]:
        return Estimate(math.nan, math.nan)
    trials, value = len(results), level_of(means)
    draws = np.random.default_rng(0).integers(trials, size=(_RESAMPLES, trials))
    spread = np.std([level_of(results[draw].mean(axis=0)) for draw in draws], ddof=1)
    # Trials that all agree still place it only somewhere between two levels.
    spacing = value * np.diff(np.log(levels)).mean()
    return Estimate(value, max(float(spread), spacing / math.sqrt(12 * trials)))
