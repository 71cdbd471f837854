"""How a sweep covers the spiked model: its noise axes, its tolerances and its programs."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar

import jax
import numpy as np

from syncrank_jax.errors import InputError, one_of, whole_number
from syncrank_jax.experiments.grid import Batch, Cell, rounded
from syncrank_jax.experiments.spiked_layout import Layout, current_layout
from syncrank_jax.experiments.spiked_trial import Levels, SpikedTrial
from syncrank_jax.experiments.tightness import ESTIMATE_PRODUCTS
from syncrank_jax.models.spiked import tightness_scale
from syncrank_jax.sync.iteration import finest_tolerance
from syncrank_jax.sync.operators import LARGEST_FORMED_N

ESTIMATORS = ("gpm", "eigenvector", "plain-gpm", "sdp")
LARGEST_SIGMA = 1e20

_COARSEST_TOLERANCE = 1e-3
_TOLERANCE_OVER_NOISE = 0.02  # of sigma / sqrt(n), so that stopping adds under 0.1% to an error
_LARGEST_N_ALWAYS_STORED = 1000


@dataclass(frozen=True)
class SpikedSweep:
    """The settings of a sweep over `C = z z* + sigma W`. See `sweep` for their meaning."""

    name: ClassVar[str] = "spiked"

    estimator: str = "gpm"
    shared_noise: bool = True
    noise: str = "auto"
    dtype: str = "complex64"
    tol: float | None = None
    max_iter: int = 5000
    certify: bool = False

    def __post_init__(self) -> None:
        one_of("estimator", self.estimator, ESTIMATORS)
        one_of("noise", self.noise, ("auto", "stored", "lazy"))
        one_of("dtype", self.dtype, ("complex64", "complex128"))
        whole_number("max_iter", self.max_iter, 1, 10**9)
        if self.certify not in (True, False):
            raise InputError(f"certify must be True or False, not {self.certify!r}.")
        if self.estimator == "sdp" and self.noise == "lazy":
            raise InputError("The SDP needs stored noise. With lazy noise, use certify instead.")
        if self.tol is not None and not (isinstance(self.tol, Real) and 0 < self.tol < 1):
            raise InputError(f"tol must lie between 0 and 1, not {self.tol!r}.")
        if self.tol is not None and self.tol < (rounding := np.finfo(self.dtype).eps):
            raise InputError(
                f"tol is below the rounding of {self.dtype}, {rounding:.1e}, so no trial could "
                "reach it. Raise it, or use the dtype complex128."
            )

    def cell(self, n: int, axis: str, value: float) -> Cell:
        threshold = tightness_scale(n)
        if axis == "snr_db":
            sigma = 10 ** min(-value / 20, 300)
        else:
            sigma = value * {"sigma": 1, "c0": threshold}[axis]
        if sigma < 0:
            raise InputError(f"{axis} must not be negative, but is {value:g}.")
        if sigma > LARGEST_SIGMA:
            raise InputError(f"{axis} = {value:g} puts sigma above the limit, {LARGEST_SIGMA:g}.")
        level = rounded(sigma)
        columns = {
            "sigma": level,
            "snr_db": rounded(-20 * math.log10(sigma)) if sigma else math.inf,
            "c0": rounded(sigma / threshold),
            axis: value,
            "noise": "stored" if self._basis(n, level) is None else "lazy",
        }
        if certificate := self._certificate(n, self._basis(n, level)):
            columns["certificate"] = certificate
        return Cell(n, level, columns)

    def batches(self, n: int, levels: list[float]) -> list[Batch]:
        if self.dtype == "complex128" and jax.default_backend() == "tpu":
            raise InputError("A TPU has no complex128. Run this with JAX_PLATFORMS=cpu.")
        by_basis = defaultdict(list)
        for sigma in sorted(levels, reverse=True):
            by_basis[self._basis(n, sigma)].append(sigma)
        layout = current_layout()
        batches = []
        for basis, sigmas in by_basis.items():
            # The same size for all, so that they share a program.
            size = math.ceil(len(sigmas) / math.ceil(len(sigmas) / layout.levels_per_batch))
            groups = (sigmas[first : first + size] for first in range(0, len(sigmas), size))
            batches += [self._batch(n, group, size, basis, layout) for group in groups]
        return batches

    def tolerance(self, n: int, sigma: float) -> float:
        if self.tol is not None:
            return self.tol
        tolerance = min(_COARSEST_TOLERANCE, _TOLERANCE_OVER_NOISE * sigma / math.sqrt(n))
        return max(tolerance, finest_tolerance(n, self.dtype))

    def _batch(
        self, n: int, sigmas: list[float], size: int, basis: int | None, layout: Layout
    ) -> Batch:
        shares_draw = self.shared_noise and basis is None
        products = [sum(self._expected_steps(n, sigma)) for sigma in sigmas]
        products += [0.0] * (size - len(sigmas))
        shape = layout.arrange(n, products if shares_draw else products[:1])
        trial = SpikedTrial(n, self.estimator, self.shared_noise, self.dtype, basis, *shape)
        if certificate := self._certificate(n, basis):
            defers = layout.defers_sdp and certificate == "proof"
            trial = replace(trial, certificate=certificate, defers_sdp=defers)
        lanes = layout.trials_in_step(n) if size == 1 else None
        if size < trial.width:
            size = 1 << (size - 1).bit_length()  # a ragged product is slower than a padded one

        padded = sigmas + [0.0] * (size - len(sigmas))
        steps = np.array([self._expected_steps(n, sigma) for sigma in padded], np.int32)
        real = np.finfo(self.dtype).dtype
        tolerances = np.array([self.tolerance(n, sigma) for sigma in padded], real)
        columns: list[Any] = [np.array(padded, real), tolerances, *steps.T]
        args = (Levels(*columns), np.int32(self.max_iter))
        cost = n * float(steps.sum()) * (n + 200 if basis is None else 30 * basis)
        return Batch(n, sigmas, trial, args, trial.bytes_needed(size), cost, n, lanes)

    def _certificate(self, n: int, basis: int | None) -> str | None:
        if self.estimator == "sdp":
            return "proof"
        if not self.certify:
            return None
        return "proof" if basis is None and n <= LARGEST_FORMED_N else "estimate"

    def _basis(self, n: int, sigma: float) -> int | None:
        """The first capacity of the cell's lazy noise, or None where its noise is stored."""
        if self.estimator == "sdp":
            return None
        products = sum(self._expected_steps(n, sigma)) + ESTIMATE_PRODUCTS * self.certify
        capacity = 1 << math.ceil(math.log2(max(1.15 * products, 16)))
        # T products cost about n T^2 lazily and n^2 T stored; the two meet near T = n / 32.
        lazy_is_faster = n > _LARGEST_N_ALWAYS_STORED and capacity <= n / 32
        if self.noise == "lazy" or (self.noise == "auto" and lazy_is_faster):
            return min(capacity, n)
        return None

    def _expected_steps(self, n: int, sigma: float) -> tuple[float, float]:
        """The eigensolver's and the power method's products: a fit to measured counts."""
        level = min(max(sigma / math.sqrt(n), 1e-12), 0.99)
        digits = math.log10(1 / self.tolerance(n, sigma))
        # Below the transition, the eigenvector's error shrinks by `level` a step.
        eigenvector = 2 + (digits + math.log10(n) / 2) / -math.log10(level)
        under_pure_noise = digits * min(2.4 * n ** (1 / 3), 50)
        power = 2 + under_pure_noise * min(1.15 * level, 1) ** 4
        return min(eigenvector, under_pure_noise), power * (self.estimator != "eigenvector")
