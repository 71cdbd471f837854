"""Train a small network whose predicted margins pass through SyncRank.

The network sees a few statistics of each game, and predicts its margin. It is never shown a margin:
its only teacher is the true skill of the teams in past seasons, compared with SyncRank's scores.
"""

import jax
import jax.numpy as jnp
import optax

import syncrank_jax as sr

TEAMS, GAMES, STATISTICS, HIDDEN = 16, 120, 4, 16
SEASONS_PER_STEP, STEPS = 8, 100


def draw_season(key):
    """Two statistics tell of the gap in skill, each in its own way. The others are noise."""
    skill_key, pair_key, noise_key = jax.random.split(key, 3)
    skill = jax.random.normal(skill_key, (TEAMS,))
    a = jnp.arange(GAMES) % TEAMS
    b = (a + jax.random.randint(pair_key, (GAMES,), 1, TEAMS)) % TEAMS
    gap = skill[a] - skill[b]
    signal = jnp.stack([jnp.tanh(gap), -(gap**3) / 10, 0 * gap, 0 * gap], axis=1)
    return a, b, signal + 0.3 * jax.random.normal(noise_key, signal.shape), skill


def evaluate(network, key):
    """Return the squared error of one new season's scores, and their Kendall tau."""
    a, b, statistics, skill = draw_season(key)
    margin = jnp.tanh(statistics @ network["hidden"]) @ network["output"]
    scores = sr.differentiable_scores(a, b, margin, n=TEAMS, scale=16.0).scores
    return jnp.mean((scores - (skill - skill.mean())) ** 2), sr.kendall_tau(scores, skill)


def loss(network, key):
    seasons = jax.random.split(key, SEASONS_PER_STEP)
    errors, taus = jax.vmap(evaluate, (None, 0))(network, seasons)
    return errors.mean(), taus.mean()


@jax.jit
def train(key):
    """Return the network, and each step's tau on seasons that it had not yet seen."""
    hidden_key, output_key, steps_key = jax.random.split(key, 3)
    network = {
        "hidden": 0.5 * jax.random.normal(hidden_key, (STATISTICS, HIDDEN)),
        "output": 0.1 * jax.random.normal(output_key, (HIDDEN,)),
    }
    optimizer = optax.adam(0.03)

    def step(carry, key):
        network, state = carry
        gradient, tau = jax.grad(loss, has_aux=True)(network, key)
        updates, state = optimizer.update(gradient, state)
        return (optax.apply_updates(network, updates), state), tau

    start = network, optimizer.init(network)
    (network, _), taus = jax.lax.scan(step, start, jax.random.split(steps_key, STEPS))
    return network, taus


if __name__ == "__main__":
    _, taus = train(jax.random.key(0))
    print(f"tau on new seasons: {taus[0]:.3f} before, {taus[-1]:.3f} after")
