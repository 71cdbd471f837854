"""A Monte Carlo study of your own noise and metric: is the best item found under Cauchy noise?"""

import jax
import jax.numpy as jnp

import syncrank_jax as sr

N = 30


def trial(key, noise):
    angles = jnp.linspace(0, jnp.pi, N)
    errors = jnp.triu(noise * jax.random.cauchy(key, (N, N)), 1)
    solution = sr.gpm(jnp.exp(1j * (angles[:, None] - angles + errors - errors.T)))
    return {"found": sr.phases_to_ranks(solution.x)[-1] == 0, "converged": solution.converged}


if __name__ == "__main__":
    for noise in (0.01, 0.1, 0.3, 1.0):
        results = sr.run_trials(trial, 0, 1000, noise, progress=False)
        found, converged = results["found"].mean(), results["converged"].mean()
        print(f"noise {noise:.2f}: best item found in {found:.3f}, converged in {converged:.3f}")
