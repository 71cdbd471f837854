"""The arrays that every ranking method takes, and the sums over them that all methods share."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

_IN_RANGE: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Comparisons:
    """Row k says that item `index_a[k]` beat item `index_b[k]` by `margin[k]`.

    A negative margin is a loss and 0 is a draw. A weight counts repeats, so a row of weight 0 is
    padding; its indices must still be in range(n) and its margin finite. An item with no weight is
    padding too, and scores 0. Only `n` is static under `jit`.

    >>> rows = Comparisons(jnp.array([0, 1]), jnp.array([1, 2]), jnp.ones(2), jnp.ones(2), n=3)
    >>> rows.degrees().tolist()
    [1.0, 2.0, 1.0]
    """

    index_a: Array
    index_b: Array
    margin: Array
    weight: Array
    n: int = field(metadata={"static": True})
    home: Array | None = None
    """1 where the first item was at home, -1 where the second was, else 0. Given, it is fitted."""

    def with_rows(self, **columns: Array | None) -> "Comparisons":
        return replace(self, **columns)  # type: ignore[arg-type]

    def ends(self, values: Array) -> tuple[Array, Array]:
        """Return a value per item at the first and at the second end of each row."""
        values = jnp.asarray(values)
        return values.at[self.index_a].get(**_IN_RANGE), values.at[self.index_b].get(**_IN_RANGE)

    def differences(self, scores: Array) -> Array:
        first, second = self.ends(scores)
        return first - second

    def collect(self, at_first: Array, at_second: Array) -> Array:
        """Sum, for each item, values given at the two ends of each row."""
        return self._summed_at_first(at_first).at[self.index_b].add(at_second, **_IN_RANGE)

    def net(self, values: Array) -> Array:
        """Sum a value per row from each item's side: the transpose of `differences`."""
        return self._summed_at_first(values).at[self.index_b].subtract(values, **_IN_RANGE)

    def _summed_at_first(self, values: Array) -> Array:
        return jnp.zeros(self.n, values.dtype).at[self.index_a].add(values, **_IN_RANGE)

    def degrees(self) -> Array:
        return self.collect(self.weight, self.weight)

    def mean(self, values: Array) -> Array:
        return ratio(jnp.sum(self.weight * values), jnp.sum(self.weight))

    def sizes(self) -> Array:
        """Return each row's absolute margin, with 0 for padding."""
        return jnp.where(self.weight > 0, jnp.abs(self.margin), 0)

    def signs(self) -> "Comparisons":
        return self.with_rows(margin=jnp.sign(self.margin))

    def by_pair(self) -> "Comparisons":
        """Merge each pair's rows into one, with their total weight and their mean margin."""
        low, high = jnp.minimum(self.index_a, self.index_b), jnp.maximum(self.index_a, self.index_b)
        total = self.weight * jnp.where(self.index_a == low, self.margin, -self.margin)
        first_row = _first_of_its_pair(low, high)
        total, weight = (jnp.zeros_like(x).at[first_row].add(x) for x in (total, self.weight))
        return Comparisons(low, high, ratio(total, weight), weight, self.n)


def _first_of_its_pair(low: Array, high: Array) -> Array:
    """Return for each row the first one with the same two items. Sorting takes 20 times as long.

    The first row in each slot of a hash table settles its pair, and the other pairs hash again.
    """
    row, bits = jnp.arange(low.size, dtype=jnp.int32), low.size.bit_length() + 1
    u, v = low.astype(jnp.uint32), high.astype(jnp.uint32)

    def settle(state: tuple[Array, Array]) -> tuple[Array, Array]:
        first, factor = state
        slot = ((u * jnp.uint32(0x85EBCA6B) + v) * factor >> (32 - bits)).astype(jnp.int32)
        last = low.size - 1
        held = jnp.full(1 << bits, last, jnp.int32).at[slot].min(jnp.where(first < 0, row, last))
        rival = held[slot]
        is_same = (first < 0) & (low[rival] == low) & (high[rival] == high)
        return jnp.where(is_same, rival, first), factor * golden

    golden = jnp.uint32(0x9E3779B1)
    return lax.while_loop(lambda state: state[0].min() < 0, settle, (row * 0 - 1, golden))[0]


class Scores(NamedTuple):
    """The result of a ranking method on arrays."""

    scores: Array
    """(n,) higher is better; the mean is 0."""
    converged: Array


def ratio(top: Array, bottom: Array) -> Array:
    """Divide, giving 0 where `bottom` is 0."""
    return jnp.where(bottom == 0, 0, top / jnp.where(bottom == 0, 1, bottom))


def centred(scores: Array, present: Array) -> Array:
    """Shift the scores of the items that are present to mean 0, and give the others 0."""
    count = jnp.sum(present.astype(scores.dtype))
    return jnp.where(present, scores - ratio(jnp.sum(jnp.where(present, scores, 0)), count), 0)


def quantile(sizes: Array, weight: Array, share: Array | float) -> Array:
    """Return a weighted quantile of non-negative values, from above and within about 1%.

    It bisects the logarithm, since sorting a million rows costs as much as a whole fit.
    """
    largest, wanted = jnp.max(jnp.where(weight > 0, sizes, 0)), share * jnp.sum(weight)

    def halve(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        high, step = state
        lower = high * jnp.exp2(-step)
        enough = jnp.sum(jnp.where(sizes <= lower, weight, 0)) >= wanted
        return jnp.where(enough, lower, high), step / 2

    return lax.fori_loop(0, 12, halve, (largest, jnp.full_like(largest, 32)))[0]
