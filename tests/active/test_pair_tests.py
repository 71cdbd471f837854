"""The sequential tests, against plain one-comparison-at-a-time versions."""

import math
from collections import Counter
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import rel_entr
from scipy.stats import chisquare

from syncrank_jax.active import draws, pair_law, pair_tests

ERROR = 0.05
ATC_LIMIT = math.ceil(math.log(2 / ERROR) / (2 * 0.125**2))


def atc_is_clear(u, w):
    return abs(w / u - 0.5) > math.sqrt(math.log(math.pi**2 * u**2 / (3 * ERROR)) / (2 * u))


def hoeffding_is_clear(u, w):
    return abs(w / u - 0.5) > math.sqrt(math.log(16 * u**2 / ERROR) / (4 * u))


def kl_is_clear(u, w):
    return u * rel_entr([w / u, 1 - w / u], 0.5).sum() > math.log(4.01 * u**2 / ERROR)


def one_at_a_time(is_clear, limit, flips):
    wins = 0
    for count, flip in enumerate(flips, 1):
        wins += flip
        if is_clear(count, wins) or count == limit:
            return flip if 2 * wins == count else 2 * wins > count, count
    raise AssertionError("too few flips")


def two_armed_lil_ucb(flips):
    def bonus(t):
        return 2 * 1.1 * math.sqrt(1.01 * math.log((math.log(1.01 * t) + 2) / ERROR) / (2 * t))

    pulls, rival, wins = 1, 1, flips[0]
    while pulls < 1 + 9 * rival and rival < 1 + 9 * pulls:
        if wins / pulls + bonus(pulls) > 0.5 + bonus(rival):
            pulls, wins = pulls + 1, wins + flips[pulls]
        else:
            rival += 1
    return pulls > rival, pulls


@pytest.mark.parametrize(
    ("rule", "reference"),
    [
        (
            pair_tests.stop_at(pair_tests.atc, partial(pair_tests.atc_limit, 0.125)),
            partial(one_at_a_time, atc_is_clear, ATC_LIMIT),
        ),
        (
            pair_tests.stop_at(pair_tests.hoeffding_lucb),
            partial(one_at_a_time, hoeffding_is_clear, 0),
        ),
        (pair_tests.stop_at(pair_tests.kl_lucb), partial(one_at_a_time, kl_is_clear, 0)),
        (pair_tests.lil_ucb, two_armed_lil_ucb),
    ],
    ids=["atc", "hoeffding", "kl", "lil"],
)
def test_blocks_stop_exactly_where_single_comparisons_would(rule, reference):
    p = np.repeat(np.float32([0, 0.2, 0.35, 0.62, 0.8, 1]), 4)

    def run(number, p):
        key = jax.random.fold_in(draws.light_key(jax.random.key(3)), number)
        blocks = jnp.arange(0, 8192, pair_tests.BLOCK)
        luck = jax.vmap(lambda done: draws.uniform(key, done, (pair_tests.BLOCK,)))(blocks)
        return *pair_tests.run_test(key, rule, p, jnp.float32(ERROR), 10**6), luck.ravel() < p

    answers, lengths, flips = jax.device_get(jax.jit(jax.vmap(run))(np.arange(len(p)), p))
    flips = flips.tolist()
    assert list(zip(answers, lengths, strict=True)) == [reference(row) for row in flips]


def test_quick_draws_are_uniform_and_independent():
    def by_step(key):
        return jax.vmap(lambda step: draws.uniform(key, step, (64,)))(jnp.arange(64))

    def by_key():
        return jax.vmap(by_step)(jax.random.split(draws.light_key(jax.random.key(0)), 64))

    cells = np.int32(np.asarray(jax.jit(by_key)()) * 32)
    for axis in range(3):  # neighbouring keys, steps and counters
        pairs = np.moveaxis(cells, axis, 0)
        assert (
            0.001 < chisquare(np.bincount((32 * pairs[::2] + pairs[1::2]).ravel())).pvalue < 0.999
        )


def exact_atc_law(p):
    """{(x wins, length): probability}, by following every tally."""
    law, going = Counter(), {0: 1.0}
    for count in range(1, ATC_LIMIT + 1):
        tallies = Counter()
        for wins, mass in going.items():
            tallies.update({wins + 1: mass * p, wins: mass * (1 - p)})
        going = {}
        for wins, mass in tallies.items():
            if atc_is_clear(count, wins) or count == ATC_LIMIT:
                share = (np.sign(2 * wins - count) + 1) / 2
                law.update({(True, count): mass * share, (False, count): mass * (1 - share)})
            else:
                going[wins] = mass
    return law


@pytest.mark.parametrize("p", [0.0, 0.25, 0.5, 0.6, 0.93, 1.0])
def test_the_tabulated_law_is_the_exact_one(p):
    law = pair_law.tabulate(pair_tests.atc, np.array([ERROR]), np.array([[ATC_LIMIT]]))
    size = 100_000
    won, lengths = jax.device_get(_on_a_grid(law, np.full(size, p, np.float32)))
    seen, exact = Counter(zip(won.tolist(), lengths.tolist(), strict=True)), exact_atc_law(p)
    assert max(abs(seen[end] / size - exact[end]) for end in seen.keys() | exact.keys()) < 3e-5


@jax.jit
def _on_a_grid(law, p):
    draws, variant = (jnp.arange(len(p)) + 0.5) / len(p), jnp.int32(0)
    won = draws < pair_law.win_probability(law, variant, p[:1])[0]
    return won, pair_law.lengths(law, variant, jnp.zeros(len(p), int), p, won, draws)
