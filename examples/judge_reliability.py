"""Learn how far to trust each judge, by differentiating through the ranking.

No true ranking is used. Each step ranks the items from half of the training rows, and asks how well
that predicts who won in the other half.
"""

import jax
import jax.numpy as jnp
import optax

import syncrank_jax as sr

ITEMS, TRAINING_ROWS, HELD_OUT_ROWS, STEPS = 40, 1200, 2000, 60
JUDGE_NOISE = jnp.array([0.2, 0.3, 2.0, 3.0, 3.0, 4.0, 4.0, 4.0])


def draw_rows(key, skill, count):
    pair_key, judge_key, noise_key = jax.random.split(key, 3)
    a, b = jax.random.randint(pair_key, (2, count), 0, ITEMS)
    judge = jax.random.randint(judge_key, (count,), 0, len(JUDGE_NOISE))
    margin = skill[a] - skill[b] + JUDGE_NOISE[judge] * jax.random.normal(noise_key, (count,))
    return a, b, margin, judge


def fit(logits, rows, used=1.0):
    a, b, margin, judge = rows
    weight = jax.nn.softmax(logits)[judge] * used
    return sr.differentiable_scores(a, b, margin, weight, n=ITEMS, scale=20.0).scores


def loss(logits, rows, key):
    a, b, margin, _ = rows
    used = jax.random.bernoulli(key, 0.5, margin.shape)
    scores = fit(logits, rows, used)
    surprise = jax.nn.softplus(-2 * jnp.sign(margin) * (scores[a] - scores[b]))
    return jnp.mean(surprise, where=~used)


@jax.jit
def train(key):
    """Return the learned trust, and the share of held-out pairs put in their true order."""
    skill_key, training_key, held_out_key, steps_key = jax.random.split(key, 4)
    skill = jax.random.uniform(skill_key, (ITEMS,), minval=-1, maxval=1)
    rows = draw_rows(training_key, skill, TRAINING_ROWS)
    a, b = jax.random.randint(held_out_key, (2, HELD_OUT_ROWS), 0, ITEMS)
    optimizer = optax.adam(0.1)

    def step(carry, key):
        logits, state = carry
        scores = fit(logits, rows)
        accuracy = jnp.mean((scores[a] > scores[b]) == (skill[a] > skill[b]), where=a != b)
        updates, state = optimizer.update(jax.grad(loss)(logits, rows, key), state)
        return (optax.apply_updates(logits, updates), state), accuracy

    logits = jnp.zeros(len(JUDGE_NOISE))
    start = logits, optimizer.init(logits)
    (logits, _), accuracies = jax.lax.scan(step, start, jax.random.split(steps_key, STEPS))
    return jax.nn.softmax(logits), accuracies


if __name__ == "__main__":
    trust, accuracies = train(jax.random.key(0))
    for noise, share in zip(JUDGE_NOISE, trust, strict=True):
        print(f"judge with noise {noise:.1f}: trust {share:.3f}")
    print(f"held-out accuracy: {accuracies[0]:.3f} before, {accuracies[-1]:.3f} after")
