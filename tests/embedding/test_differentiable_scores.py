import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import minimize

import syncrank_jax as sr
from tests.embedding.quick import quick_jit

N, ROWS = 12, 80
RANDOM = np.random.default_rng(0)
SKILL = np.linspace(-2, 2, N)
A = np.arange(ROWS) % N
B = (A + RANDOM.integers(1, N, ROWS)) % N
MARGIN = SKILL[A] - SKILL[B] + 0.3 * RANDOM.standard_normal(ROWS)
WEIGHT = RANDOM.uniform(0.5, 2, ROWS)


@quick_jit
def with_gradients(a, b, margin, weight, scale):
    def first(*values):
        margin, weight, scale = values
        result = sr.differentiable_scores(a, b, margin, weight, n=N, scale=scale)
        return result.scores[1], result

    return jax.grad(first, (0, 1, 2), has_aux=True)(margin, weight, scale)[::-1]


def maximiser(margin, weight, scale):
    def misfit(s):
        return -np.sum(weight * np.cos(np.pi * (s[A] - s[B] - margin) / scale))

    scores = minimize(misfit, SKILL, jac="3-point", tol=1e-10).x
    return scores - scores.mean()


def test_scores_and_gradients_are_those_of_the_stated_maximum():
    margin = np.where(np.arange(ROWS) % 10 == 0, -MARGIN, MARGIN)
    result, gradients = with_gradients(A, B, margin, WEIGHT, 5.0)
    assert result.converged
    np.testing.assert_allclose(result.scores, maximiser(margin, WEIGHT, 5.0), atol=1e-4)
    for which, gradient in enumerate(gradients):
        step = 1e-3 * RANDOM.standard_normal(gradient.shape)
        above, below = [margin, WEIGHT, 5.0], [margin, WEIGHT, 5.0]
        above[which], below[which] = above[which] + step, below[which] - step
        expected = (maximiser(*above) - maximiser(*below))[1] / 2
        np.testing.assert_allclose(np.sum(gradient * step), expected, rtol=1e-2)


def test_padding_may_hold_anything_and_absent_items_score_zero():
    is_padding = (A == 5) | (B == 5)
    weight = np.where(is_padding, 0, WEIGHT)
    result, gradients = with_gradients(A, B, MARGIN, weight, 5.0)
    junk = np.where(is_padding, -7, A), B, np.where(is_padding, np.nan, MARGIN)
    junk_result, junk_gradients = with_gradients(*junk, weight, 5.0)
    assert result.scores[5] == 0
    np.testing.assert_allclose(junk_result.scores, result.scores, atol=1e-5, equal_nan=False)
    np.testing.assert_allclose(junk_gradients[:2], gradients[:2], atol=1e-5, equal_nan=False)
    assert not np.any(np.array(gradients[:2])[:, is_padding])


def test_groups_that_never_meet_have_no_gradient():
    _, gradients = with_gradients(A, B, MARGIN, WEIGHT * (A % 2 == B % 2), 5.0)
    assert np.isnan(gradients[2])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"index_a": A + 1}, "between 0 and 11"),
        ({"margin": np.where(A == 3, np.inf, MARGIN)}, "finite margin"),
        ({"weight": -WEIGHT}, "not negative"),
        ({"scale": 0.0}, "positive"),
    ],
)
def test_bad_values_are_refused_or_under_jit_give_nan(change, message):
    arguments = {"index_a": A, "index_b": B, "margin": MARGIN, "weight": WEIGHT, "scale": 5.0}
    with pytest.raises(sr.InputError, match=message):
        sr.differentiable_scores(**(arguments | change), n=N)
    result, gradients = with_gradients(*(arguments | change).values())
    assert np.isnan(result.scores).all()
    assert np.isnan(gradients[0]).all()
    assert not result.converged


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"index_a": A[1:]}, "shape"),
        ({"index_b": 1.0 * B}, "integers"),
        ({"margin": np.ones((2, ROWS))}, "vmap"),
        ({"start": np.ones(3)}, "start"),
        ({"n": 0}, "n must be"),
    ],
)
def test_bad_shapes_and_types_are_refused(change, message):
    with pytest.raises(sr.InputError, match=message):
        sr.differentiable_scores(**{"index_a": A, "index_b": B, "margin": MARGIN, "n": N} | change)


def test_a_start_keeps_a_ladder_that_is_longer_than_a_turn():
    rungs = jnp.arange(N - 1)
    solve = quick_jit(
        lambda start: sr.differentiable_scores(
            rungs + 1, rungs, jnp.ones(N - 1), n=N, scale=3.0, start=start
        )
    )
    expected = np.arange(N) - (N - 1) / 2
    np.testing.assert_allclose(solve(expected + 0.1 * SKILL).scores, expected, atol=1e-4)
