"""Running the trials that a grid still lacks: planned, checked, compiled, then streamed."""

from collections import defaultdict
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import jax

from syncrank_jax.experiments.grid import Batch, Cell, Model
from syncrank_jax.experiments.progress import progress_bar
from syncrank_jax.experiments.resources import cores, memory_budget, require_memory
from syncrank_jax.experiments.runner import UNFINISHED, Runner, seed_key
from syncrank_jax.experiments.tally import Part
from syncrank_jax.sync.compiler import LARGEST_N_FOR_PLAIN_SUMS

_MOST_COMPILERS = 8


class Job(NamedTuple):
    batch: Batch
    numbers: range


def trial_key(seed: int, n: int, trial: int) -> jax.Array:
    """The key of one trial of a sweep, from which to draw its instance again.

    >>> import syncrank_jax as sr
    >>> key = sr.trial_key(seed=0, n=100, trial=7)
    >>> sr.spiked_model(key, n=100, sigma=3.0, shuffle=False).matrix.shape
    (100, 100)
    """
    return jax.random.fold_in(_size_key(seed, n), trial)


def _size_key(seed: int, n: int) -> jax.Array:
    return jax.random.fold_in(seed_key(seed), n)


def plan_jobs(model: Model, cells: list[Cell], done: list[int], trials: int) -> list[Job]:
    """Cover each cell's trials from its number `done` on. Cells that lag catch up first."""
    by_size = defaultdict(list)
    for cell, count in zip(cells, done, strict=True):
        by_size[cell.n].append((cell.level, count))
    return [
        Job(batch, range(start, stop))
        for n, levels in by_size.items()
        for start, stop in pairwise(sorted({count for _, count in levels} | {trials}))
        for batch in _batches_due(model, n, {level: count <= start for level, count in levels})
    ]


def _batches_due(model: Model, n: int, is_due: dict[float, bool]) -> list[Batch]:
    """Grouped as in an unbroken run where that wastes nothing, so that even the rounding agrees."""
    unbroken = [b for b in model.batches(n, list(is_due)) if any(map(is_due.get, b.levels))]
    if all(is_due[level] for batch in unbroken for level in batch.levels):
        return unbroken
    return model.batches(n, [level for level, due in is_due.items() if due])


def require_room(jobs: list[Job], memory: int | str | None) -> None:
    """Refuse, before any work, a cell whose single trial cannot fit."""
    budget = memory_budget(memory, jax.local_devices()[0])
    for batch, _ in jobs:
        require_memory(f"One trial at n = {batch.n:,}", batch.bytes, budget)


def run_jobs(
    model: Model, jobs: list[Job], seed: int, memory: int | str | None, progress: bool
) -> Generator[Part, None, None]:
    """Yield the results of each job in turn, in trial order."""

    def precision() -> AbstractContextManager[Any]:
        # Set either way, so that a seed gives the same noise whatever the caller's own setting.
        return jax.enable_x64(model.dtype == "complex128")

    def runner(batch: Batch, trial: Any, trials: int, lanes: int | None) -> Runner:
        @cache
        def second_pass(trials: int) -> Runner:
            return runner(batch, trial.second_pass(), trials, None)

        with precision():
            return Runner(
                trial,
                _size_key(seed, batch.n),
                batch.args,
                trials,
                lanes=lanes,
                memory=memory,
                bytes_per_trial=batch.bytes if trial is batch.trial else None,
                plain_sums=batch.length <= LARGEST_N_FOR_PLAIN_SUMS,
                second_pass=second_pass,
            )

    # Jobs with one trial function go to one thread, so that their program is compiled once.
    alike = defaultdict(list)
    for index, job in enumerate(jobs):
        alike[job.batch.trial].append((index, job.batch, len(job.numbers)))

    def prepare(group: list[tuple[int, Batch, int]]) -> dict[int, Runner]:
        return {
            index: runner(batch, batch.trial, size, batch.lanes) for index, batch, size in group
        }

    runners: dict[int, Runner] = {}
    with (
        progress_bar("Compiling", len(alike), progress) as advance,
        ThreadPoolExecutor(min(cores(), _MOST_COMPILERS)) as pool,
    ):
        for prepared in pool.map(prepare, alike.values()):
            runners |= prepared
            advance(1)

    work = sum(batch.cost * len(numbers) for batch, numbers in jobs)
    with progress_bar("Trials", work, progress) as advance:
        for index, (batch, numbers) in enumerate(jobs):
            first = numbers.start
            with closing(runners[index].stream(numbers)) as chunks:
                for chunk in chunks:
                    chunk.pop(UNFINISHED, None)
                    metrics = {name: rows[:, : len(batch.levels)] for name, rows in chunk.items()}
                    part = Part(batch.n, batch.levels, first, metrics)
                    yield part
                    first += part.trials
                    advance(batch.cost * part.trials)
