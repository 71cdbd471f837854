"""SyncRank as a layer: arrays in, scores out, and derivatives in the margins and the weights."""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from syncrank_jax.errors import InputError, whole_number
from syncrank_jax.metrics import phase_scores
from syncrank_jax.ranking.comparisons import Comparisons, Scores, centred
from syncrank_jax.ranking.synchronise import (
    automatic_scale,
    embed,
    margin_unit,
    rough_scores,
    synchronise,
    to_phases,
)
from syncrank_jax.sync.inputs import known_true
from syncrank_jax.sync.power import gpm

_SCALES_PER_OCTAVE = 4
_MOST_ITEMS = 2**30


def differentiable_scores(
    index_a: ArrayLike,
    index_b: ArrayLike,
    margin: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    n: int,
    scale: ArrayLike | None = None,
    start: ArrayLike | None = None,
) -> Scores:
    """Score one connected group of items by SyncRank, under `jit`, `vmap`, `scan` and `grad`.

    The scores s maximise `sum(weight * cos(pi * (s[index_a] - s[index_b] - margin) / scale))`,
    have mean 0 and are in the margins' unit. They are differentiable in `margin`, `weight` and
    `scale`. The derivative is NaN if the solver did not converge or the items fall into groups
    that never meet. Under `jit`, where it cannot raise, bad input gives NaN scores.

    Args:
        index_a: (rows,) integers: the first item of each comparison.
        index_b: (rows,) integers: the second.
        margin: (rows,) by how much the first item won; negative if it lost.
        weight: (rows,) not negative; by default 1. A row of weight 0 is padding, and may hold
            anything. An item with no weight scores 0.
        n: the number of items. It is static under `jit`.
        scale: the margin that is half a turn: about the range of the scores. A larger one tends to
            least squares. By default it follows the data in steps of 19%, so pass a number where a
            loss must be continuous.
        start: (n,) scores to climb from, such as the last step's. It saves most of the work.

    >>> import jax, jax.numpy as jnp, syncrank_jax as sr
    >>> a, b, margin = jnp.array([0, 1, 0]), jnp.array([1, 2, 2]), jnp.array([1.0, 2.0, 3.0])
    >>> def first_score(margin):
    ...     return sr.differentiable_scores(a, b, margin, n=3).scores[0]
    >>> print(f"{first_score(margin):.2f}, {jax.grad(first_score)(margin)[0]:.2f}")
    1.33, 0.33
    """
    rows = _as_rows(index_a, index_b, margin, weight, whole_number("n", n, 1, _MOST_ITEMS))
    if scale is not None:
        scale = _shaped("scale", scale, ()).astype(rows.margin.dtype)
    if start is not None:
        start = _shaped("start", start, (rows.n,)).astype(rows.margin.dtype)
    for message, is_sound in _checks(rows, scale, start).items():
        if known_true(~is_sound):
            raise InputError(message)
    return _scores(rows, scale, start)


def _shaped(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Array:
    array = jnp.asarray(values)
    if array.shape != shape or jnp.iscomplexobj(array):
        found = f"{array.dtype} of shape {array.shape}"
        raise InputError(f"{name} must be real and of shape {shape}, not {found}.")
    return array


def _as_rows(
    index_a: ArrayLike, index_b: ArrayLike, margin: ArrayLike, weight: ArrayLike | None, n: int
) -> Comparisons:
    shape = jnp.asarray(margin).shape
    if len(shape) != 1 or shape == (0,):
        raise InputError(f"margin must be a non-empty vector, not of shape {shape}. Use jax.vmap.")
    a, b = _shaped("index_a", index_a, shape), _shaped("index_b", index_b, shape)
    if not (jnp.issubdtype(a.dtype, jnp.integer) and jnp.issubdtype(b.dtype, jnp.integer)):
        raise InputError(f"index_a and index_b must be integers, not {a.dtype} and {b.dtype}.")
    margin = _shaped("margin", margin, shape)
    if not jnp.issubdtype(margin.dtype, jnp.floating):
        margin = margin.astype(float)
    margin = margin.astype("float64" if margin.dtype == jnp.float64 else "float32")
    weight = jnp.ones_like(margin) if weight is None else _shaped("weight", weight, shape)
    return Comparisons(a, b, margin, weight.astype(margin.dtype), n)


def _is_usable(rows: Comparisons) -> Array:
    ends = jnp.stack([rows.index_a.astype(int), rows.index_b.astype(int)])
    return jnp.all((ends >= 0) & (ends < rows.n), axis=0) & jnp.isfinite(rows.margin)


@jax.jit
def _checks(rows: Comparisons, scale: Array | None, start: Array | None) -> dict[str, Array]:
    checks = {
        "Weights must be finite and not negative.": jnp.isfinite(rows.weight) & (rows.weight >= 0),
        f"A row with weight needs a finite margin and indices between 0 and {rows.n - 1}.": (
            _is_usable(rows) | (rows.weight == 0)
        ),
    }
    if scale is not None:
        checks["scale must be finite and positive."] = jnp.isfinite(scale) & (scale > 0)
    if start is not None:
        checks["start must be finite."] = jnp.isfinite(start)
    return jax.tree.map(jnp.all, checks)


@jax.jit
def _scores(given: Comparisons, scale: Array | None, start: Array | None) -> Scores:
    is_sound = jnp.all(jnp.array(list(_checks(given, scale, start).values())))
    # Multiplying by NaN, rather than selecting it, lets the gradient show bad input too.
    spoiled = jnp.where(is_sound, 1, jnp.nan).astype(given.margin.dtype)
    rows = given.with_rows(margin=given.margin * spoiled, weight=given.weight * spoiled)
    rows = _kept(rows, _is_usable(given) & (given.index_a != given.index_b) & is_sound)
    fixed = lax.stop_gradient(rows)
    degrees = fixed.degrees()
    present = degrees > 0
    if scale is None:
        scale = _stepped_scale(fixed, degrees)
    if start is None:
        turns = fixed.with_rows(margin=fixed.margin / lax.stop_gradient(scale))
        start = synchronise(turns, scale=1.0).scores * scale
    start = lax.stop_gradient(jnp.where(present, start, start[jnp.argmax(degrees)]))

    # Measuring each angle from its start keeps the cut of the circle where it was.
    origin = to_phases(start, scale)
    rows = _kept(rows, jnp.logical_and(*rows.ends(present)))
    climbed = gpm(embed(_with_absent_items_tied(rows, degrees), scale), x0=origin)
    scores = start + phase_scores(climbed.x * origin.conj()) * (scale / math.pi)
    return Scores(centred(scores, present) * spoiled, climbed.converged & is_sound)


def _kept(rows: Comparisons, keep: Array) -> Comparisons:
    """Turn the other rows into harmless padding."""
    columns = rows.index_a, rows.index_b, rows.margin, rows.weight
    a, b, margin, weight = (jnp.where(keep, column, 0) for column in columns)
    return Comparisons(a.astype(jnp.int32), b.astype(jnp.int32), margin, weight, rows.n)


def _stepped_scale(rows: Comparisons, degrees: Array) -> Array:
    """The automatic scale, rounded so that small changes leave it alone: it has no derivative."""
    unit = margin_unit(rows)
    scale = automatic_scale(rows, unit, rough_scores(rows, degrees, unit))
    return jnp.exp2(jnp.round(jnp.log2(scale) * _SCALES_PER_OCTAVE) / _SCALES_PER_OCTAVE)


def _with_absent_items_tied(rows: Comparisons, degrees: Array) -> Comparisons:
    """Let each item without weight draw with the busiest: a free phase would have no derivative."""
    items, hub = jnp.arange(rows.n, dtype=jnp.int32), jnp.argmax(degrees).astype(jnp.int32)
    tie = jnp.where(degrees[hub] > 0, degrees[hub] / rows.n, 1)
    return Comparisons(
        jnp.concatenate([rows.index_a, items]),
        jnp.concatenate([rows.index_b, jnp.full_like(items, hub)]),
        jnp.pad(rows.margin, (0, rows.n)),
        jnp.concatenate([rows.weight, jnp.where(degrees > 0, 0, tie)]),
        rows.n,
    )
