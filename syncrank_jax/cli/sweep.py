"""`syncrank sweep`: run a Monte Carlo grid."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from syncrank_jax.cli.arguments import parse_numbers, plain_option
from syncrank_jax.cli.launch import joined_job, resumable
from syncrank_jax.cli.output import Format, FormatOption, tell
from syncrank_jax.cli.results import draw_figures, print_sweep


def sweep(
    n: Annotated[
        str, plain_option("Numbers of items: 100,200 or 100:500:5.", "--n", metavar="LIST")
    ],
    snr_db: Annotated[
        str | None, plain_option("Noise as SNR in dB: --snr-db=-35:5:41.", metavar="LIST")
    ] = None,
    sigma: Annotated[str | None, plain_option("Noise as sigma.", metavar="LIST")] = None,
    c0: Annotated[
        str | None, plain_option("Noise as sigma / sqrt(n / ln n).", "--c0", metavar="LIST")
    ] = None,
    eta: Annotated[str | None, plain_option("Noise level of ero or mun.", metavar="LIST")] = None,
    edge_probability: Annotated[
        float | None, plain_option("For ero and mun, the share of pairs observed. Default: 1.")
    ] = None,
    trials: Annotated[int, typer.Option(help="Noise realizations in each cell.")] = 1000,
    seed: Annotated[int, typer.Option(help="With n and a trial's number, fixes its noise.")] = 0,
    out: Annotated[
        Path | None, plain_option("Folder for results and figures. The same command resumes.")
    ] = None,
    model: Annotated[str, typer.Option(help="The noise model: spiked, ero or mun.")] = "spiked",
    estimator: Annotated[
        str | None,
        plain_option(
            "gpm (default), eigenvector, sdp, or the paper's plain-gpm. "
            "For ero and mun, any method of `syncrank rank`.",
            "--estimator",
            "--method",
        ),
    ] = None,
    certify: Annotated[
        bool, plain_option("Add how often the SDP is tight, and the gap to its value.", "--certify")
    ] = False,
    solver: Annotated[
        str | None, plain_option("For SyncRank on ero and mun: eigenvector, gpm or sdp.")
    ] = None,
    shared_noise: Annotated[
        bool | None,
        plain_option(
            "Solve every level on one draw of the noise (default), or on one each.",
            "--shared-noise/--independent-noise",
        ),
    ] = None,
    noise: Annotated[
        str | None, plain_option("auto (default), stored, or lazy: sampled as it is needed.")
    ] = None,
    dtype: Annotated[str | None, plain_option("complex64 (default) or complex128.")] = None,
    tol: Annotated[
        float | None, plain_option("Relative residual. Default: 1e-3, and less at high SNR.")
    ] = None,
    max_iter: Annotated[int | None, plain_option("Most steps of a solver. Default: 5000.")] = None,
    memory: Annotated[
        str | None, plain_option("Budget on each device, such as 2GB. Default: half of it.")
    ] = None,
    distributed: Annotated[
        bool, plain_option("Join the other processes of a Slurm or TPU job.", "--distributed")
    ] = False,
    progress: Annotated[bool, typer.Option(help="Show progress on standard error.")] = True,
    format: FormatOption = Format.TABLE,
) -> None:
    """Measure ranking accuracy over n and noise, by Monte Carlo.

    A LIST is numbers (1,2,5) or start:stop:count (1:5:9). Give one of --snr-db, --sigma and --c0.
    """
    lists = {"n": n, "snr_db": snr_db, "sigma": sigma, "c0": c0, "eta": eta}
    grid = {
        name: parse_numbers(f"--{name.replace('_', '-')}", text)
        for name, text in lists.items()
        if text is not None
    }
    settings = {
        "estimator": estimator,
        "edge_probability": edge_probability,
        "certify": certify or None,
        "solver": solver,
        "shared_noise": shared_noise,
        "noise": noise,
        "dtype": dtype,
        "tol": tol,
        "max_iter": max_iter,
    }
    given: dict[str, Any] = grid | {k: value for k, value in settings.items() if value is not None}

    import pandas as pd

    from syncrank_jax.experiments.sweep import sweep as run

    given |= {"trials": trials, "seed": seed, "model": model, "memory": memory}
    with joined_job(distributed) as is_leader, nullcontext() if out is None else resumable():
        table = run(out=out, progress=progress, **given)
    if is_leader:
        print_sweep(table, format)
        if out is not None:
            tell(f"Wrote {out / 'summary.csv'}")
            # The folder may hold more than this run's cells. `load_sweep` would read every trial.
            whole_folder = pd.read_csv(out.expanduser() / "summary.csv")
            whole_folder.attrs = table.attrs
            draw_figures(whole_folder, out)
