"""Follow a ranking that drifts, in one `scan`, starting each day's solve from the day before."""

from functools import partial

import jax
import jax.numpy as jnp

import syncrank_jax as sr

ITEMS, DAYS, GAMES_PER_DAY = 60, 200, 600
DRIFT, NOISE, MEMORY = 0.01, 0.5, 0.8


@partial(jax.jit, static_argnames="warm")
def track(key, warm):
    """Return each day's Kendall tau against that day's truth, and the solver's steps."""

    def day(carry, key):
        angles, matrix, x = carry
        drift_key, pair_key, noise_key = jax.random.split(key, 3)
        angles += DRIFT * jax.random.normal(drift_key, (ITEMS,))
        a, b = jax.random.randint(pair_key, (2, GAMES_PER_DAY), 0, ITEMS)
        margins = angles[a] - angles[b] + NOISE * jax.random.normal(noise_key, a.shape)

        matrix = MEMORY * matrix + sr.Sparse(a, b, jnp.exp(1j * margins), ITEMS).dense()
        solution = sr.gpm(matrix, x0=x if warm else jnp.ones_like(x), tol=1e-2)
        tau = sr.kendall_tau(sr.phase_scores(solution.x), angles)
        return (angles, matrix, solution.x), (tau, solution.iterations)

    nothing, level = jnp.zeros((ITEMS, ITEMS), jnp.complex64), jnp.ones(ITEMS, jnp.complex64)
    start = jnp.linspace(0, jnp.pi, ITEMS), nothing, level
    return jax.lax.scan(day, start, jax.random.split(key, DAYS))[1]


if __name__ == "__main__":
    for name, warm in (("cold", False), ("warm", True)):
        taus, steps = track(jax.random.key(0), warm)
        print(f"{name} start: tau {taus.mean():.3f}, {steps.mean():.1f} steps a day")
