"""The one runner: many trials of a pure function, on every core, device and host."""

import math
import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from queue import SimpleQueue
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from threadpoolctl import threadpool_limits

from syncrank_jax.errors import InputError, whole_number
from syncrank_jax.experiments.hosts import share_between_hosts
from syncrank_jax.experiments.program import Program, Trial, compile_program
from syncrank_jax.experiments.progress import progress_bar
from syncrank_jax.experiments.resources import cores, memory_budget, require_memory

MOST_TRIALS = 2 * 10**9  # trial numbers are 32-bit
MOST_SEED = 2**32 - 1
UNFINISHED = "unfinished"
_MOST_LANES = 4096
_SECONDS_PER_CHUNK = 0.2  # long enough to hide the dispatch, short enough for Ctrl-C


def seed_key(seed: int) -> Array:
    """The key for a user's seed. JAX would silently wrap one beyond 32 bits."""
    return jax.random.key(whole_number("seed", seed, 0, MOST_SEED), impl="threefry2x32")


class Runner:
    """Compiles `trial(key, *args)`, and runs trial i with `fold_in(key, i)`.

    See `run_trials` for the arguments. An estimate of `bytes_per_trial` saves an accelerator one
    compilation. `plain_sums` makes sums much faster on a CPU, and suits vectors of up to some
    thousands of entries.

    Work that few trials need is best left to a `second_pass`. The trial then returns a dict of
    arrays of one shape, and flags under `UNFINISHED` the entries that it gave up on.
    `second_pass(count)` must return a runner for that many, whose results take their place.
    """

    def __init__(
        self,
        trial: Trial,
        key: Array,
        args: tuple[Any, ...],
        trials: int,
        *,
        lanes: int | None = None,
        memory: int | str | None = None,
        devices: list[jax.Device] | None = None,
        bytes_per_trial: int | None = None,
        plain_sums: bool = False,
        second_pass: "Callable[[int], Runner] | None" = None,
    ) -> None:
        if "rbg" in str(jax.random.key_impl(key)):
            raise InputError("With rbg keys, results would depend on the batch size. Use threefry.")
        devices = devices or jax.local_devices()
        budget = memory_budget(memory, devices[0])
        args = jax.tree.map(jnp.asarray, args)
        on_cpu = devices[0].platform == "cpu"

        def compiled(lanes: int, device: jax.Device) -> Program:
            return compile_program(trial, key, args, lanes, device, plain_sums)

        if lanes is None and not on_cpu:
            bytes_per_trial = bytes_per_trial or compiled(1, devices[0]).bytes
            lanes = _lanes_that_fit(bytes_per_trial, budget, trials / len(devices))
        self.lanes = whole_number("lanes", 1 if lanes is None else lanes, 1, 2**20)
        while self.lanes > 1 and compiled(self.lanes, devices[0]).bytes > budget:
            self.lanes //= 2
        self.program = compiled(self.lanes, devices[0])
        require_memory("One trial", self.program.bytes, budget)

        # One call keeps about one core busy, so CPUs get a thread a core, within their one memory.
        # Accelerators get a thread each.
        workers = len(devices)
        if on_cpu:
            workers = min(max(cores(), workers), budget // max(self.program.bytes, 1))
        places = [
            (compiled(self.lanes, device), jax.device_put((key, args), device))
            for device in devices[:workers]
        ]
        self.workers = workers
        self._idle: SimpleQueue[tuple[Program, Any]] = SimpleQueue()
        for worker in range(workers):
            self._idle.put(places[worker % len(places)])
        self._x64 = jnp.result_type(float) == jnp.float64
        self._chunk = self.lanes
        self._second_pass = second_pass

    def stream(self, numbers: range) -> Generator[Any, None, None]:
        """Yield the results of these trials in order, as chunks of NumPy arrays."""
        if jax.process_count() > 1:
            at_once = self.lanes * self.workers
            return share_between_hosts(self._stream_here, self.program.result, numbers, at_once)
        return self._stream_here(numbers)

    def collect(self, trials: int, progress: bool) -> Any:
        """The results of the first `trials`, stacked."""
        chunks = []
        with progress_bar("Trials", trials, progress) as advance:
            for chunk in self.stream(range(trials)):
                chunks.append(chunk)
                advance(len(jax.tree.leaves(chunk)[0]))
        return concatenate(chunks)

    def _stream_here(self, numbers: range | np.ndarray) -> Generator[Any, None, None]:
        pending: deque[tuple[np.ndarray, Future[Any]]] = deque()
        pool = ThreadPoolExecutor(self.workers)
        # LAPACK's own threads would spin against the workers, making trials 1,000 times slower.
        blas = threadpool_limits(1 if self.workers > 1 else None, "blas")
        try:
            while len(numbers) or pending:
                while len(numbers) and len(pending) < 2 * self.workers:
                    # Chunks shrink towards the end, so that all workers finish together.
                    fair_share = math.ceil(len(numbers) / (2 * self.workers * self.lanes))
                    count = min(self._chunk, fair_share * self.lanes)
                    chunk, numbers = _as_array(numbers[:count]), numbers[count:]
                    pending.append((chunk, pool.submit(self._run_chunk, chunk)))
                chunk, future = pending.popleft()
                rows = future.result()
                if self._second_pass and UNFINISHED in rows and rows[UNFINISHED].any():
                    wait([future for _, future in pending])  # the second pass needs their memory
                    _finish(self._second_pass(int(rows[UNFINISHED].sum())), chunk, rows)
                yield rows
        finally:
            pool.shutdown(cancel_futures=True)
            blas.restore_original_limits()

    def _run_chunk(self, numbers: np.ndarray) -> Any:
        program, (key, args) = place = self._idle.get()
        try:
            started, count = time.perf_counter(), len(numbers)
            padded = np.pad(numbers, (0, program.capacity - count), mode="edge")
            with jax.enable_x64(self._x64):  # the switch is local to each thread
                rows = program.call(key, padded, np.int32(count), args)
            rows = jax.tree.map(lambda leaf: np.asarray(leaf)[:count].copy(), rows)
            affordable = int(count * _SECONDS_PER_CHUNK / (time.perf_counter() - started))
            self._chunk = min(max(affordable // self.lanes, 1) * self.lanes, program.capacity)
            return rows
        finally:
            self._idle.put(place)


def _as_array(numbers: range | np.ndarray) -> np.ndarray:
    if isinstance(numbers, range):
        return np.arange(numbers.start, numbers.stop, dtype=np.int32)
    return numbers


def _finish(runner: Runner, numbers: np.ndarray, rows: dict[str, np.ndarray]) -> None:
    """Replace the unfinished entries of `rows` with those that `runner` finds."""
    again = np.flatnonzero(rows[UNFINISHED].reshape(len(numbers), -1).any(axis=1))
    redone = concatenate(list(runner._stream_here(numbers[again])))
    unfinished = rows[UNFINISHED][again]
    for name, values in rows.items():
        if name != UNFINISHED:
            values[again] = np.where(unfinished, redone[name], values[again])


def concatenate(chunks: list[Any]) -> Any:
    return jax.tree.map(lambda *parts: np.concatenate(parts), *chunks)


def _lanes_that_fit(bytes_per_trial: int, budget: int, wanted: float) -> int:
    """A power of two, so that runs of about the same length share a program."""
    fitting = max(budget // max(bytes_per_trial, 1), 1)
    return min(
        2 ** (fitting.bit_length() - 1), 2 ** (math.ceil(wanted) - 1).bit_length(), _MOST_LANES
    )


def run_trials(
    trial: Trial,
    key: Array | int,
    trials: int,
    *args: Any,
    lanes: int | None = None,
    memory: int | str | None = None,
    devices: list[jax.Device] | None = None,
    progress: bool = True,
) -> Any:
    """Run `trial(fold_in(key, i), *args)` for each i, and stack the results as NumPy arrays.

    The results do not depend on how the work is split between cores, devices or hosts.

    Args:
        trial: a pure, hashable function of one trial that returns a pytree of small arrays. Passing
            an equal one again, with `args` of the same shapes, compiles nothing.
        key: a JAX random key, or a seed.
        trials: how many to run.
        args: arrays or pytrees of arrays, the same for every trial.
        lanes: trials in one `vmap`. By default 1 on a CPU and as many as fit on an accelerator.
        memory: the budget for running trials on each device, as bytes or "2GB". By default half
            of its memory.
        devices: by default, every local one.
        progress: show progress on standard error.

    >>> import jax, syncrank_jax as sr
    >>> def squared_normal(key, scale):
    ...     return (scale * jax.random.normal(key)) ** 2
    >>> print(sr.run_trials(squared_normal, 0, 20_000, 2.0).mean().round())
    4.0
    """
    trials = whole_number("trials", trials, 1, MOST_TRIALS)
    key = key if isinstance(key, jax.Array) else seed_key(key)
    runner = Runner(trial, key, args, trials, lanes=lanes, memory=memory, devices=devices)
    return runner.collect(trials, progress)
