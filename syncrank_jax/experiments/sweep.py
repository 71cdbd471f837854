"""`sweep`: a Monte Carlo study over problem sizes and noise levels."""

import dataclasses
import json
import os
import warnings
from contextlib import ExitStack, closing
from typing import Any

import numpy as np
import pandas as pd

from syncrank_jax.errors import ConvergenceWarning, InputError, one_of, whole_number
from syncrank_jax.experiments.comparison_sweep import EroSweep, MunSweep
from syncrank_jax.experiments.folder import Folder
from syncrank_jax.experiments.grid import Model, Numbers, make_grid
from syncrank_jax.experiments.hosts import exchange, is_leader, on_leader
from syncrank_jax.experiments.runner import MOST_SEED, MOST_TRIALS
from syncrank_jax.experiments.schedule import plan_jobs, require_room, run_jobs
from syncrank_jax.experiments.spiked_sweep import SpikedSweep
from syncrank_jax.experiments.tally import Tally

MODELS: dict[str, Any] = {"spiked": SpikedSweep, "ero": EroSweep, "mun": MunSweep}
_MOST_PER_TRIAL_ROWS = 10**8


def sweep(
    n: Numbers,
    *,
    snr_db: Numbers | None = None,
    sigma: Numbers | None = None,
    c0: Numbers | None = None,
    eta: Numbers | None = None,
    trials: int = 1000,
    seed: int = 0,
    model: str = "spiked",
    out: str | os.PathLike[str] | None = None,
    per_trial: bool = False,
    memory: int | str | None = None,
    progress: bool = True,
    **settings: Any,
) -> pd.DataFrame:
    """Run `trials` noise realizations in every cell of a grid, on every core or device.

    Args:
        n: the numbers of items.
        snr_db: the noise levels, as `-20 log10(sigma)`. Give one of `snr_db`, `sigma` and `c0`.
        sigma: the noise levels themselves.
        c0: the noise levels, as `sigma / sqrt(n / ln n)`.
        eta: the noise levels of the models "ero" and "mun".
        trials: realizations in each cell.
        seed: with n and a trial's number, it fixes that trial's noise.
        model: the noise model: "spiked", "ero" or "mun".
        out: a folder in which results are stored as they finish. What it already holds of this
            sweep is not computed again.
        per_trial: return a row for each trial, in place of one for each cell.
        memory: the budget for running trials on each device, as bytes or "2GB". By default half
            of its memory.
        progress: show progress on standard error.
        **settings: the model's own. For "spiked": `estimator` ("gpm", "eigenvector", "sdp" or the
            paper's "plain-gpm"), `certify` (add the metrics `tight` and `gap`; False),
            `shared_noise` (one W for all levels of a trial; True), `noise` ("auto",
            "stored" or "lazy"), `dtype` ("complex64" or "complex128"), `tol` (by default 1e-3,
            and less as the noise shrinks) and `max_iter`. For "ero" and "mun": `estimator` (any of
            `METHODS`), `edge_probability` (1) and, for SyncRank, `solver`.

    Returns:
        A row for each cell, with `<metric>_mean` and `<metric>_se`. Trials that did not converge
        are in the means, are counted under `unconverged`, and raise a `ConvergenceWarning`.

    >>> import syncrank_jax as sr
    >>> table = sr.sweep(n=100, snr_db=[-10, 0], trials=200)
    >>> table.tau_mean.round(2).tolist()
    [0.93, 0.98]
    """
    study = _make_model(model, settings)
    if eta is not None and model == "spiked":
        raise InputError("eta is the noise level of the models ero and mun: choose one as model.")
    axis, cells = make_grid(study, n, {"snr_db": snr_db, "sigma": sigma, "c0": c0, "eta": eta})
    trials = whole_number("trials", trials, 1, MOST_TRIALS)
    seed = whole_number("seed", seed, 0, MOST_SEED)
    if per_trial and trials * len(cells) > _MOST_PER_TRIAL_ROWS:
        raise InputError(
            f"per_trial holds at most {_MOST_PER_TRIAL_ROWS:,} rows. Use out= instead."
        )
    require_room(plan_jobs(study, cells, [0] * len(cells), trials), memory)
    stored_settings = {"model": study.name, "seed": seed, **_as_json(study)}
    request = (stored_settings, cells, trials)
    if any(other != request for other in exchange(request)):
        raise InputError("The processes of this job were given different sweeps.")

    tally = Tally(cells, [trials] * len(cells), per_trial)
    folder = Folder(out) if out is not None and is_leader() else None

    def resume() -> list[int]:
        if folder is not None:
            folder.open(stored_settings, axis, cells, trials)
            for part in folder.parts():
                tally.add(part)
        return tally.counts.tolist()

    def finish() -> tuple[pd.DataFrame, int]:
        table = tally.table()
        if folder is not None:
            folder.write_summary(None if per_trial else table)
        return table, int(tally.unconverged.sum())

    with ExitStack() as stack:
        if folder is not None:
            stack.callback(folder.close)
        jobs = plan_jobs(study, cells, on_leader(resume), trials)
        for part in stack.enter_context(closing(run_jobs(study, jobs, seed, memory, progress))):
            if is_leader():
                tally.add(part)
            if folder is not None:
                folder.add(part)
        table, unconverged = on_leader(finish)

    if unconverged and is_leader():
        warnings.warn(
            f"{unconverged:,} of {trials * len(cells):,} trials did not converge. They are in the "
            "means, and counted in the column `unconverged`.",
            ConvergenceWarning,
            stacklevel=2,
        )
    table.attrs = {"settings": stored_settings, "axis": axis}
    return table


def _make_model(name: str, settings: dict[str, Any]) -> Model:
    make = MODELS[one_of("model", name, MODELS)]
    known = [field.name for field in dataclasses.fields(make)]
    for setting in settings:
        one_of(f"setting of the {name} model:", setting, known)
    if "dtype" in settings and not isinstance(settings["dtype"], str):
        settings["dtype"] = np.dtype(settings["dtype"]).name
    return make(**settings)


def _as_json(model: Any) -> dict[str, Any]:
    """The model's settings as they read back from a manifest."""
    return json.loads(json.dumps(dataclasses.asdict(model), default=lambda number: number.item()))
