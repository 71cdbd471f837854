"""Sharing trials between the processes of a `jax.distributed` job."""

import math
import pickle
import time
from collections.abc import Callable, Generator, Iterator
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils

from syncrank_jax.errors import InputError

_SECONDS_PER_ROUND = 1.0
_LEAST_SHARE = 64
_MOST_BYTES_PER_SHARE = 2**22

Value = TypeVar("Value")


class LostProcessError(ConnectionError):
    """Another process of the job died or could not be reached."""


def is_leader() -> bool:
    """Whether this process is the one that writes and prints."""
    return jax.process_index() == 0


def share_between_hosts(
    stream_here: Callable[[range], Iterator[Any]], result: Any, numbers: range, at_once: int
) -> Generator[Any, None, None]:
    """Split trials into rounds. Each process runs its share of one, and all receive the whole.

    A share starts at the trials that a host runs `at_once`, since fewer would take as long.
    """
    trial_bytes = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(result))
    share = least = max(exchange(at_once))
    while numbers:
        share = min(share, math.ceil(len(numbers) / jax.process_count()))
        started = time.perf_counter()
        mine = list(stream_here(numbers[jax.process_index() * share :][:share]))
        shares, seconds = zip(*exchange((mine, time.perf_counter() - started)), strict=True)
        for chunks in shares:
            yield from chunks
        numbers = numbers[share * jax.process_count() :]
        # Slow trials still come several to a share, or most of a host's cores would stand idle.
        if max(seconds) < _SECONDS_PER_ROUND or share < _LEAST_SHARE:
            share = max(min(2 * share, _MOST_BYTES_PER_SHARE // trial_bytes), least)


def on_leader(action: Callable[[], Value]) -> Value:
    """Run `action` in the leading process alone, and give every process its result or error."""
    if jax.process_count() == 1:
        return action()
    outcome: Any = None
    if is_leader():
        try:
            outcome = action()
        except (InputError, OSError) as error:
            outcome = error
    outcome = exchange(outcome)[0]
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def exchange(value: Value) -> list[Value]:
    """Every process's `value`. The processes of one job trust each other, as JAX itself does."""
    if jax.process_count() == 1:
        return [value]
    payload = np.frombuffer(pickle.dumps(value), np.uint8)
    try:
        sizes = multihost_utils.process_allgather(np.int32(len(payload)))
        padded = np.zeros(4 ** math.ceil(math.log(max(sizes.max(), 4096) + 1, 4)), np.uint8)
        padded[: len(payload)] = payload  # few distinct lengths, so few compilations
        rows = multihost_utils.process_allgather(padded)
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        raise LostProcessError(
            "Another process of this job has stopped. Run the same command again to resume."
        ) from error
    return [pickle.loads(row[:size].tobytes()) for row, size in zip(rows, sizes, strict=True)]
