"""SyncRank proper: margins become angles, a solver synchronises them, and the circle is cut."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.ranking.comparisons import Comparisons, Scores, quantile, ratio
from syncrank_jax.ranking.cut import best_cut
from syncrank_jax.ranking.laplacian import fit_margins
from syncrank_jax.sync.eigenvector import leading_eigenvector
from syncrank_jax.sync.operators import Sparse, matmul
from syncrank_jax.sync.power import gpm

SOLVERS = ("eigenvector", "gpm", "sdp")


def margin_unit(rows: Comparisons) -> Array:
    """Return a large but ordinary margin: the 95th percentile of those that are not draws.

    It is at most 30 times their median, in case over 5% are wild, as codes like 9999 are.
    """
    sizes = rows.sizes()
    weight = jnp.where(sizes > 0, rows.weight, 0)
    shares = jnp.array([0.5, 0.95], sizes.dtype)
    median, high = lax.map(partial(quantile, sizes, weight), shares)
    unit = jnp.minimum(high, 30 * median)
    return jnp.where(unit > 0, unit, 1)


def rough_scores(rows: Comparisons, degrees: Array, unit: Array) -> Array:
    """Least squares on clipped margins. Their range says how wide the half circle must be."""
    clipped = rows.with_rows(margin=jnp.clip(rows.margin / unit, -1, 1))
    return fit_margins(clipped, degrees, ridge=0.0, tol=1e-3).scores * unit


def automatic_scale(rows: Comparisons, unit: Array, rough: Array) -> Array:
    """Return the margin that is half a turn: the range of the `rough` scores, if that is enough."""
    # Where the largest margin is common, as in win/loss data, it must stay well under a turn.
    least = jnp.where(unit >= jnp.max(rows.sizes()), 4, 1.5) * unit
    return jnp.maximum(least, jnp.ptp(rough))


def embed(rows: Comparisons, scale: Array) -> Sparse:
    """Return the Hermitian matrix in which a margin of `scale` is half a turn."""
    angles = rows.margin * (math.pi / scale)
    values = lax.complex(rows.weight * jnp.cos(angles), rows.weight * jnp.sin(angles))
    return Sparse(rows.index_a, rows.index_b, values, rows.n)


def to_phases(scores: Array, scale: Array) -> Array:
    angles = scores * (math.pi / scale)
    return lax.complex(jnp.cos(angles), jnp.sin(angles))


def softened(degrees: Array) -> Array:
    """Add the mean degree, which keeps an eigenvector from gathering on a few ill-joined items."""
    return degrees + ratio(jnp.sum(degrees), jnp.sum(jnp.sign(degrees)))


def spectral_phases(
    rows: Comparisons, scale: Array, normaliser: Array, **options: Any
) -> tuple[Array, Array]:
    """Return the leading eigenvector of the embedding over `normaliser`, and if it converged."""
    first, second = rows.ends(jnp.sqrt(normaliser))
    matrix = embed(rows.with_rows(weight=ratio(rows.weight, first * second)), scale)
    pair = leading_eigenvector(matrix, **options)
    return pair.vector, pair.converged


@partial(jax.jit, static_argnames=("solver", "scale"))
def synchronise(rows: Comparisons, *, solver: str = "gpm", scale: str | float = "auto") -> Scores:
    """Return SyncRank's scores, in the margins' unit, with no refinement.

    Args:
        solver: "eigenvector", "gpm" or "sdp".
        scale: the margin that is half a turn. "auto" takes it from the data; "paper" is the number
            of items less one, which suits margins that are differences of ranks.

    >>> a, b, margin = jnp.array([0, 1, 0]), jnp.array([1, 2, 2]), jnp.array([1.0, 2.0, 3.0])
    >>> fit = synchronise(Comparisons(a, b, margin, jnp.ones(3), n=3))
    >>> [round(score, 2) for score in fit.scores.tolist()]
    [1.33, 0.33, -1.67]
    """
    degrees = rows.degrees()
    present = degrees > 0
    count = jnp.sum(present.astype(degrees.dtype))
    unit = margin_unit(rows)
    rough = rough_scores(rows, degrees, unit)
    if scale == "auto":
        half_turn = automatic_scale(rows, unit, rough)
    else:
        is_paper = isinstance(scale, str)
        half_turn = jnp.maximum(count - 1, 1) if is_paper else jnp.full_like(unit, float(scale))

    if solver == "sdp":
        from syncrank_jax.sync.sdp import solve_sdp  # slow to import, and seldom needed

        relaxed = solve_sdp(embed(rows, half_turn))
        phases, converged = relaxed.x, relaxed.converged
    else:
        normaliser = degrees if scale == "paper" else softened(degrees)
        guess = to_phases(rough, half_turn)
        root = jnp.sqrt(normaliser * present.astype(degrees.dtype)).astype(guess.dtype)
        phases, converged = spectral_phases(rows, half_turn, normaliser, x0=guess * root)
        if solver == "gpm":
            # Along a long chain the eigenvector fades to rounding noise, and the guess is better.
            is_better = _misfit(rows, phases, half_turn) <= _misfit(rows, guess, half_turn)
            climbed = gpm(embed(rows, half_turn), x0=jnp.where(is_better, phases, guess))
            phases, converged = climbed.x, climbed.converged
    scores = best_cut(rows, jnp.angle(phases), present) * (half_turn / math.pi)
    return Scores(scores, converged | (count == 0))


def _misfit(rows: Comparisons, phases: Array, scale: Array) -> Array:
    """What synchronisation minimises, in a form that keeps its digits for small angles."""
    errors = rows.margin * (math.pi / scale) - rows.differences(jnp.angle(phases))
    return rows.mean(jnp.sin(errors / 2) ** 2)


def superiority(rows: Comparisons) -> Comparisons:
    """Replace each pair's result by the net number of third parties that lie between the two.

    Item k lies between i and j if i beat k and k beat j, on balance. Takes n x n memory.
    """
    pairs = rows.by_pair()
    a, b, signs = pairs.index_a, pairs.index_b, jnp.sign(pairs.margin)
    wins = jnp.zeros((rows.n, rows.n), signs.dtype)
    wins = wins.at[a, b].add(jnp.maximum(signs, 0)).at[b, a].add(jnp.maximum(-signs, 0))
    between = matmul(wins, wins)
    # The direct result counts as well, or neighbours in a perfect order would be level.
    offsets = between[a, b] - between[b, a] + signs
    return pairs.with_rows(margin=offsets, weight=jnp.sign(pairs.weight))
