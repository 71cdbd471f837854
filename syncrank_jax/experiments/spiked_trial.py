"""One trial of the spiked model at several noise levels: draw, solve, measure."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax import metrics
from syncrank_jax.experiments.runner import UNFINISHED
from syncrank_jax.experiments.tightness import estimate_tightness, prove_tightness
from syncrank_jax.models.compression import compress
from syncrank_jax.models.lazy import LazyNoise
from syncrank_jax.models.spiked import Spiked, true_rank, true_signal
from syncrank_jax.models.stored import PairedNoise, SharedNoise, StoredNoise, draw_normals
from syncrank_jax.sync.eigenvector import RayleighAscent
from syncrank_jax.sync.iteration import choose, iterate_family
from syncrank_jax.sync.operators import Operator
from syncrank_jax.sync.planes import Planes
from syncrank_jax.sync.power import MomentumAscent, ShiftedPower

_START_STREAM = 2**31 + 1  # folded into a trial's key for the solver's starting vector


class Levels(NamedTuple):
    """An entry for each noise level. The expected steps only guide the order of work."""

    sigma: Array
    tol: Array
    eigenvector_steps: Array
    power_steps: Array


@dataclass(frozen=True)
class SpikedTrial:
    """The fields fix the compiled program; noise levels and stopping rules are its arguments."""

    n: int
    estimator: str
    shared_noise: bool
    dtype: str
    basis: int | None  # the capacity of lazy noise, or None for stored noise
    storage: type[StoredNoise]
    width: int  # noise levels in one product
    compression: int  # the most eigensolver products to make on a compressed model
    certificate: str | None = None  # how tightness is told: "proof" or "estimate"
    defers_sdp: bool = False  # leave the levels that are not plainly tight to a second pass

    def __call__(self, key: Array, levels: Levels, max_iter: Array) -> dict[str, Array]:
        """Each metric, with an entry for each noise level. List the highest level first."""
        if self.shares_draw(len(levels.sigma)):
            return self._solve(key, levels, max_iter)

        def alone(level: Levels) -> dict[str, Array]:
            # Keyed by the level's value, so that a cell's noise does not depend on the grid.
            bits = lax.bitcast_convert_type(level.sigma.astype(jnp.float32), jnp.uint32)
            own_key = key if self.shared_noise else jax.random.fold_in(key, bits)
            result = self._solve(own_key, jax.tree.map(jnp.atleast_1d, level), max_iter)
            return {name: values[0] for name, values in result.items()}

        return lax.map(alone, levels)

    def shares_draw(self, levels: int) -> bool:
        return self.shared_noise and self.basis is None and levels > 1

    def second_pass(self) -> "SpikedTrial":
        """The same trial with the SDP, or with a larger basis. Its draws are the same."""
        if self.basis is None:
            return replace(self, defers_sdp=False)
        return replace(self, basis=2 * self.basis)

    def bytes_needed(self, levels: int) -> int:
        """An estimate that needs no compilation."""
        real = jnp.dtype(self.dtype).itemsize // 2
        vectors = 30 * (levels if self.shares_draw(levels) else 1)
        if self.basis is not None:
            return real * self.n * (4 * self.basis + 2 * vectors)
        copies = 2 if self.storage in (StoredNoise, PairedNoise) else 6
        copies += 10 * (self.certificate == "proof")
        return real * self.n * (copies * self.n + vectors)

    def _noise(self, key: Array) -> Operator:
        if self.basis is not None:
            return LazyNoise(key, self.n, self.basis, self.dtype)
        return self.storage.of(draw_normals(key, self.n, jnp.finfo(self.dtype).dtype))

    def _head_start(
        self, noise: Operator, signal: Planes, start: Planes, levels: Levels, max_iter: Array
    ) -> tuple[RayleighAscent, Array]:
        """Each level's eigensolver, and the steps that it has taken on a compressed model."""

        def started(start: Planes, max_iter: Array) -> RayleighAscent:
            return jax.vmap(lambda tol: RayleighAscent.start(start, tol, max_iter))(levels.tol)

        if not (self.compression and isinstance(noise, SharedNoise)):
            return started(start, max_iter), jnp.zeros_like(levels.eigenvector_steps)
        products = jnp.minimum(jnp.max(levels.eigenvector_steps) + 2, self.compression)
        small = compress(noise, signal, start, products, self.compression)
        eigen, _ = iterate_family(
            lambda sigma: Spiked(small.signal, sigma, small.noise),
            levels.sigma,
            started(small.start, jnp.minimum(max_iter, products - 1)),
            (),
            2 * self.width,  # on so small a model, a step's cost is mostly its overhead
        )
        x, taken = small.expand(eigen.x), eigen.progress.iterations
        # The residual of the last step that the basis allows is understated, so it proves nothing.
        is_done = eigen.progress.converged & (taken < products - 1)
        again = jax.vmap(RayleighAscent.start)(x, levels.tol, max_iter - taken)
        done = again._replace(x=x, value=eigen.value, progress=eigen.progress)
        return jax.vmap(choose)(is_done, done, again), jnp.where(is_done, 0, taken)

    def _solve(self, key: Array, levels: Levels, max_iter: Array) -> dict[str, Array]:
        sigmas, tols, _, steps = levels
        noise = self._noise(key)
        signal = true_signal(self.n, noise.real_dtype)

        def member(sigma: Array) -> Spiked:
            return Spiked(signal, sigma, noise)

        start_key = jax.random.fold_in(key, _START_STREAM)
        start = Planes(*jax.random.uniform(start_key, (2, self.n), noise.real_dtype, -1, 1))
        eigen, head_start = self._head_start(noise, signal, start, levels, max_iter)
        eigen, memory = iterate_family(member, sigmas, eigen, noise.blank_memory(), self.width)
        x, converged = eigen.x.phase(), eigen.progress.converged
        iterations = jnp.zeros_like(eigen.progress.iterations)

        if self.estimator != "eigenvector":

            def start_power(x0: Planes, tol: Array) -> MomentumAscent | ShiftedPower:
                if self.estimator == "plain-gpm":
                    return ShiftedPower.start(x0, tol, max_iter, shift=0.0)
                return MomentumAscent.start(x0, tol, max_iter)

            power = jax.vmap(start_power)(eigen.x, tols)
            power, memory = iterate_family(member, sigmas, power, memory, self.width, steps)
            x, iterations = power.point.x, power.progress.iterations
            converged &= power.progress.converged

        tightness = {}
        if self.certificate is not None:
            if self.certificate == "proof":
                found = prove_tightness(signal, noise, sigmas, x, max_iter, self.defers_sdp)
            else:
                found, memory = estimate_tightness(signal, noise, sigmas, x, memory)
            tightness = {"tight": found.tight, "gap": found.gap}
            converged &= found.converged
            if self.estimator == "sdp":
                x, converged, tightness["gap"] = found.x, found.converged, found.x_gap
            if self.defers_sdp:
                tightness[UNFINISHED] = ~found.tight

        truth = signal.complex()
        eigenvector_overlap = jax.vmap(metrics.overlap, (0, None))(eigen.x.complex(), truth)
        result = jax.vmap(lambda x: _accuracy(x.complex(), truth))(x) | {
            "converged": converged,
            "iterations": iterations,
            "eigenvalue": eigen.value * eigen.progress.scale,
            "eigenvector_overlap_sq": eigenvector_overlap**2,
            "eigenvector_iterations": head_start + eigen.progress.iterations,
        }
        if self.basis is not None:
            result[UNFINISHED] = memory.overflowed[None]
        return result | tightness


def _accuracy(x: Array, signal: Array) -> dict[str, Array]:
    rank, truth = metrics.phases_to_ranks(x), true_rank(len(x))
    return {
        "tau": metrics.tau_of_places(rank[::-1]),
        "exact": metrics.exact_recovery(rank, truth),
        "overlap": metrics.overlap(x, signal),
        "max_displacement": metrics.max_displacement(rank, truth),
        "phase_distance": metrics.phase_distance(x, signal),
        "max_angle_error": metrics.max_angle_error(x, signal),
    }
