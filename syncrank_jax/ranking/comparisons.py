"""The arrays that every ranking method takes, and the sums over them that all methods share."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax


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
        first, second = (
            jnp.asarray(values).at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
            for index in (self.index_a, self.index_b)
        )
        return first, second

    def differences(self, scores: Array) -> Array:
        first, second = self.ends(scores)
        return first - second

    def collect(self, at_first: Array, at_second: Array) -> Array:
        """Sum, for each item, values given at the two ends of each row."""
        sums = jnp.zeros(self.n, at_first.dtype)
        for index, values in ((self.index_a, at_first), (self.index_b, at_second)):
            sums = sums.at[index].add(values, mode="promise_in_bounds", wrap_negative_indices=False)
        return sums

    def net(self, values: Array) -> Array:
        """Sum a value per row from each item's side: the transpose of `differences`."""
        return self.collect(values, -values)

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
        low, high, total, weight = lax.sort((low, high, total, self.weight), num_keys=2)
        is_new = (low != jnp.roll(low, 1)) | (high != jnp.roll(high, 1))
        first_row = lax.cummax(jnp.where(is_new, jnp.arange(low.size, dtype=jnp.int32), 0))
        total, weight = (jnp.zeros_like(x).at[first_row].add(x) for x in (total, weight))
        return Comparisons(low, high, ratio(total, weight), weight, self.n)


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
